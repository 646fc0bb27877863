"""Made-up traffic for a running service."""

import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from liptell.core.errors import LiptellError, MediaError
from liptell.core.progress import track
from liptell.evaluation.shifts import SHIFTS, write_shifted
from liptell.forge.demo.performance import perform
from liptell.forge.demo.videos import METHODS
from liptell.media.encode import write_mp4
from liptell.media.find import find_videos
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Prediction
from liptell.serving.access import credentials

STRANGERS = 100_000
"""Drawn speakers from this number on are in no data set."""
CLIENTS = 2
LOG_SECONDS = 20


def send_rounds(
    url: str, paths: Sequence[Path], shifts: Sequence[str], count: int
) -> Iterator[tuple[str, list[str]]]:
    """For each shift, send `count` videos under it, and yield it with the predictions' ids."""
    if unknown := sorted(set(shifts) - {"none", *SHIFTS}):
        raise LiptellError(f"'{unknown[0]}' is not a shift. They are: none, {', '.join(SHIFTS)}.")
    videos, headers = find_videos(paths), credentials()
    if paths and len(videos) < count:
        raise LiptellError(f"A round is {count} videos, and there are only {len(videos)}.")
    with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as client:
        if not videos and not _ask(client, "GET", "/model")["model"]["demo"]:
            raise LiptellError("Drawn videos are for a demo model. Name the videos to send.")
        for number, shift in enumerate(shifts):
            first = STRANGERS + number * count
            drawn = range(first, first + count)
            chosen = random.Random(number).sample(videos, count) if videos else drawn
            with ThreadPoolExecutor(CLIENTS) as threads:
                sent = threads.map(partial(_send, client, shift), chosen)
                ids = list(track(sent, "Sending", count))
            yield shift, ids


def wait_until_logged(ids: list[str]) -> None:
    """The service writes its log after it has answered."""
    log, deadline = PredictionLog(), time.monotonic() + LOG_SECONDS
    while len(log.get_all(Prediction, ids)) < len(ids):
        if time.monotonic() > deadline:
            raise LiptellError(
                f"The predictions did not arrive in {log.address}. Set LIPTELL_LOG as the "
                "service has it."
            )
        time.sleep(0.2)


def _send(client: httpx.Client, shift: str, source: Path | int) -> str:
    """`source` is a file, or the number of a speaker to draw."""
    with TemporaryDirectory(prefix="liptell-replay-") as folder:
        video = source if isinstance(source, Path) else Path(folder, "drawn.mp4")
        if isinstance(source, int):
            write_mp4(video, *perform(source, 0, METHODS[source % len(METHODS)]))
        if shift != "none":
            try:
                write_shifted(video, shift, video := Path(folder, "shifted.mp4"))
            except MediaError as error:
                raise LiptellError(f"{source} cannot be shifted: {error}") from None
        with video.open("rb") as file:
            return str(_ask(client, "POST", "/predict", files={"video": file})["id"])


def _ask(client: httpx.Client, method: str, path: str, **content: Any) -> Any:
    try:
        response = client.request(method, path, **content)
    except httpx.TransportError as error:
        raise LiptellError(
            f"The service at {client.base_url} does not answer ({error}). `liptell up` starts it."
        ) from None
    if not response.is_success:
        raise LiptellError(f"The service answered {response.status_code}: {response.text[:300]}")
    return response.json()
