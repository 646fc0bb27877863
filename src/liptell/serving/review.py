"""The review page: one file that needs no other, for the service and for `liptell predict`."""

import base64
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from liptell.clips.clip import REASONS
from liptell.core.files import atomic

if TYPE_CHECKING:
    from liptell.inference.detector import Assessment

PARTS = Path(__file__).with_name("page")


def review_page(results: Sequence[dict[str, Any]] | None = None) -> str:
    """Without `results` it takes uploads."""
    page, style, script = (
        (PARTS / f"review.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    data = json.dumps({"reasons": REASONS, "results": results})
    return Template(page).substitute(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        data=data.replace("<", r"\u003c"),  # or a file name could end the element
    )


def write_review(page: Path, videos: Sequence[Path], assessments: Sequence[Assessment]) -> None:
    """The page plays the videos from where they are, and holds none of them."""
    results = [
        {
            "answer": each.answer.model_dump(),
            "timeline": each.timeline.model_dump() if each.timeline else None,
            "video": quote(os.fsencode(os.path.relpath(video, page.parent))),
        }
        for video, each in zip(videos, assessments, strict=True)
    ]
    with atomic(page) as draft:
        draft.write_text(review_page(results), "utf-8")


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
