"""Request bodies: counted as they arrive, and for a video written straight to its file."""

import asyncio
import fcntl
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from liptell.core.layout import state_folder
from liptell.monitoring.records import new_id
from liptell.serving.refusals import RefusedError

FIELD = "video"
PATIENCE_SECONDS = 30
MIN_BYTES_A_SECOND = 20_000
"""An upload may fall `PATIENCE_SECONDS` behind this rate, or be silent for as long."""
MAX_NAME = 255

NO_FILE = f"Upload one video as a file, in the multipart field `{FIELD}`. URLs are never fetched."


class Upload(NamedTuple):
    id: str
    name: str
    path: Path


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    too_large = RefusedError(413, "too_large", f"The body may be at most {limit} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    stream, received, start = request.stream(), 0, time.monotonic()
    while True:
        behind = time.monotonic() - start - received / MIN_BYTES_A_SECOND
        try:
            chunk = await asyncio.wait_for(anext(stream, b""), PATIENCE_SECONDS - max(behind, 0))
        except TimeoutError:
            raise RefusedError(408, "stalled", "The upload is too slow, or has stopped.") from None
        if not chunk:
            return
        if (received := received + len(chunk)) > limit:
            raise too_large
        yield chunk


class Uploads:
    """A folder of videos on their way. Each is locked by its process, so any other is litter."""

    def __init__(self, limit: int) -> None:
        self._folder, self._limit = state_folder() / "uploads", limit
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    async def receive(self, request: Request, cleanup: ExitStack) -> Upload:
        """The file lasts until `cleanup` is closed."""
        kind, options = parse_options_header(request.headers.get("content-type"))
        if kind.lower() != b"multipart/form-data" or b"boundary" not in options:
            raise RefusedError(422, "bad_request", NO_FILE)
        path = self._folder / new_id()
        cleanup.callback(path.unlink, missing_ok=True)
        file = cleanup.enter_context(path.open("xb"))
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            form = _Form(options[b"boundary"], file)
            async for chunk in chunks(request, self._limit):
                form.write(chunk)
        except FormParserError:
            raise RefusedError(422, "bad_request", "The multipart body is malformed.") from None
        if len(form.names) != 1:
            raise RefusedError(422, "bad_request", NO_FILE)
        if not form.complete:
            raise RefusedError(422, "bad_request", "The multipart body is cut short.")
        return Upload(path.name, form.names[0], path)

    def sweep(self) -> None:
        """Delete what a killed process left."""
        for path in self._folder.iterdir():
            with suppress(OSError), path.open("r+b") as file:
                if path.stat().st_mtime < time.time() - 1:  # or its lock may be about to be taken
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()


class _Form:
    """Writes the file in `FIELD` and drops every other part. Starlette's parser would spool it to
    a file with no name, which a decoder could read only after a second copy."""

    def __init__(self, boundary: bytes, file: BinaryIO) -> None:
        self.names: list[str] = []
        self.complete = False
        self._file, self._wanted = file, False
        self._header, self._value = bytearray(), bytearray()
        self.write = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, a, b: self._header.extend(data[a:b]),
                "on_header_value": lambda data, a, b: self._value.extend(data[a:b]),
                "on_header_end": self._read_header,
                "on_part_data": self._take,
                "on_part_end": lambda: setattr(self, "_wanted", False),
                "on_end": lambda: setattr(self, "complete", True),
            },
        ).write

    def _read_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            options = parse_options_header(bytes(self._value))[1]
            if options.get(b"name") == FIELD.encode() and b"filename" in options:
                self.names.append(options[b"filename"].decode(errors="replace")[:MAX_NAME])
                self._wanted = True
        self._header.clear()
        self._value.clear()

    def _take(self, data: bytes, start: int, end: int) -> None:
        if self._wanted:
            self._file.write(data[start:end])
            self._file.flush()
