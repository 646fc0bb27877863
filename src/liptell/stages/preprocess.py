"""Turns every video into a clip in the store, and lists those that cannot be trained on."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from liptell.clips.clip import REASONS, Clip, Findings, seconds
from liptell.clips.facts import FileFacts
from liptell.clips.store import write_store
from liptell.core import layout
from liptell.core.errors import LiptellError, MediaError
from liptell.core.files import write_json
from liptell.core.progress import console, track
from liptell.core.settings import Params
from liptell.media.pool import ReaderPool
from liptell.stages.configuration import clip_spec, family_configs

COVERAGES = ("face_coverage", "speech_coverage")


def run(params: Params) -> None:
    paths = list(pd.read_parquet(layout.VALIDATED)["path"])
    spec = clip_spec(params, *family_configs(params).values())
    failures: list[tuple[str, str, str]] = []
    facts: list[dict[str, object]] = []

    def clips(pool: ReaderPool) -> Iterator[tuple[str, Clip]]:
        outcomes = track(pool.read_all(map(Path, paths), spec), "Preprocessing", len(paths))
        for path, outcome in zip(paths, outcomes, strict=True):
            if isinstance(outcome, MediaError) and outcome.code in ("crashed", "timeout"):
                outcome = pool.read(Path(path), spec)  # the machine may have been at fault
            if isinstance(outcome, MediaError):
                failures.append((path, outcome.code, outcome.message))
                continue
            if reason := outcome.findings.reason:
                failures.append((path, reason, REASONS[reason]))
            facts.append({"path": path, **_facts(outcome.findings)})
            yield path, outcome

    with ReaderPool(len(paths)) as pool:
        write_store(layout.CLIPS, spec, clips(pool))

    table = pd.DataFrame(facts, columns=["path", *FileFacts.model_fields, *COVERAGES])
    table.to_parquet(layout.FACTS, index=False)
    hours = float(table["duration"].sum()) / 3600
    megabytes = sum(file.stat().st_size for file in layout.CLIPS.iterdir()) / 1e6
    summary = {
        "videos": len(paths),
        "failed": len(failures),
        "hours": hours,
        "megabytes": megabytes,
    }
    write_json(layout.REPORTS / "preprocess.json", summary)
    pd.DataFrame(failures, columns=["path", "code", "message"]).to_csv(layout.FAILURES, index=False)
    console.print(
        f"{len(paths) - len(failures)} of {len(paths)} videos are usable ({megabytes:.0f} MB)."
    )
    if len(failures) == len(paths):
        raise LiptellError(f"No video is usable. {layout.FAILURES} gives the cause for each.")
    if failures:
        console.print(f"{layout.FAILURES} lists the others, with the cause of each.")


def _facts(findings: Findings) -> dict[str, object]:
    assert findings.facts
    spans = findings.face_spans, findings.speech_spans
    shares = (seconds(each) / findings.duration if each else 0.0 for each in spans)
    return findings.facts.model_dump() | dict(zip(COVERAGES, shares, strict=True))
