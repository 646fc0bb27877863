"""The one shape of every error that the service gives."""

from typing import Any

from liptell.core.schema import Published
from liptell.inference.verdict import Problem

MEANINGS = {
    401: "The token is missing or wrong.",
    403: "A page of another site made the request.",
    404: "Nothing has this id.",
    408: "The upload stalled.",
    413: "The body is too large.",
    422: "The request is malformed, or the video cannot be read.",
    429: "The service is full. Try again after `Retry-After` seconds.",
    503: "A disk or bucket is not available. Try again after `Retry-After` seconds.",
    504: "The video took too long, and the work was stopped. Submit it as a job.",
}
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "2"},
    503: {"Retry-After": "10"},
}


class Refusal(Published):
    path: str | None
    """The upload's file name, if the fault is in the video."""
    error: Problem


class RefusedError(Exception):
    def __init__(self, status: int, code: str, message: str, path: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.refusal = Refusal(path=path, error=Problem(code=code, message=message))


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refusal, "description": MEANINGS[status]} for status in statuses}
