"""`POST /predict`, as an ASGI app for the BentoML service to mount.

It is not a BentoML API method, because those fetch any URL given in place of a file and read
uploads of any size into memory.
"""

import hmac
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Message

from liptell.inference.detector import Detector
from liptell.inference.verdict import Failure, Verdict
from liptell.media.pool import ReaderPool
from liptell.serving.access import TOKEN, is_loopback

MAX_UPLOAD_BYTES = 2 * 2**30
CODES = {401: "unauthorized", 413: "too_large"}


class Scorer:
    """Decodes uploads side by side in worker processes, and runs the model on one at a time."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._pool = ReaderPool()
        self._turn = threading.Lock()

    def __call__(self, upload: BinaryIO, name: str) -> Verdict | Failure:
        with tempfile.NamedTemporaryFile(prefix="liptell-upload-") as file:
            shutil.copyfileobj(upload, file)
            file.flush()
            outcome = self._pool.read(Path(file.name), self._detector.card.clip_spec)
        with self._turn:
            return self._detector.assess(outcome, name).answer

    def close(self) -> None:
        self._pool.close()


def create_app(scorer: Callable[[], Scorer], max_upload_bytes: int = MAX_UPLOAD_BYTES) -> Starlette:
    async def predict(request: Request) -> Response:
        _authorize(request)
        async with _limited(request, max_upload_bytes).form(max_files=1, max_fields=8) as form:
            upload = form.get("video")
            if not isinstance(upload, UploadFile):
                raise HTTPException(
                    422, "Upload the video as a file, in the multipart field `video`."
                )
            answer = await run_in_threadpool(scorer(), upload.file, upload.filename or "")
        return JSONResponse(answer.model_dump(), 422 if isinstance(answer, Failure) else 200)

    return Starlette(
        routes=[Route("/predict", predict, methods=["POST"])],
        exception_handlers={HTTPException: _refusal},
    )


def _authorize(request: Request) -> None:
    if token := os.environ.get(TOKEN):
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(
            given.encode("latin-1"), token.encode()
        ):
            raise HTTPException(401, "Send the API token as `Authorization: Bearer TOKEN`.")
    elif not is_loopback(request.scope["server"][0]):
        # However the service was started, and whatever it is bound to.
        raise HTTPException(401, f"Without {TOKEN}, this service answers only on loopback.")


def _limited(request: Request, limit: int) -> Request:
    """The request, with its body counted as it arrives. Starlette's own limit answers in text."""
    too_large = HTTPException(413, f"An upload may be at most {limit} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise too_large
        return message

    return Request(request.scope, receive)


def _refusal(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    problem = {"code": CODES.get(error.status_code, "bad_request"), "message": error.detail}
    headers = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else error.headers
    return JSONResponse({"path": None, "error": problem}, error.status_code, headers)
