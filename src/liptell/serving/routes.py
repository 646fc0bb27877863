"""The routes that need the token."""

import asyncio
from collections.abc import Coroutine
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from liptell.monitoring.records import Id
from liptell.serving import metrics
from liptell.serving.access import TOKEN, check_token
from liptell.serving.refusals import RefusedError, documented
from liptell.serving.schemas import Job, LoggedVerdict, ServedModel, Truth
from liptell.serving.uploads import FIELD, chunks

if TYPE_CHECKING:
    from liptell.serving.engine import Engine


MAX_JSON_BYTES = 4096
UNKNOWN = "Nothing has this id. It may have expired, or been deleted."

WithTimeline = Annotated[bool, Query(description="Add the scores over time to the verdict.")]
bearer = HTTPBearer(auto_error=False, description=f"The value of {TOKEN}, if that is set.")


def _body(kind: str, schema: dict[str, Any]) -> dict[str, Any]:
    """For the OpenAPI document. The routes read their own bodies, since FastAPI sets no limit."""
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema}}}}


VIDEO = _body(
    "multipart/form-data",
    {
        "type": "object",
        "required": [FIELD],
        "properties": {FIELD: {"type": "string", "format": "binary"}},
    },
)


async def _authorize(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]
) -> None:
    check_token(given.credentials if given else None, request.app.state.settings)


router = APIRouter(dependencies=[Depends(_authorize)], responses=documented(401, 403))


@router.post("/predict", openapi_extra=VIDEO, responses=documented(408, 413, 422, 429, 503, 504))
async def predict(request: Request, timeline: WithTimeline = False) -> LoggedVerdict:
    """Judge a video, and wait for the verdict."""
    engine = _engine(request)
    with (
        engine.requests.take(request.app.state.settings.max_requests),
        metrics.stage_seconds.labels("total").time(),
        ExitStack() as cleanup,
    ):
        with metrics.stage_seconds.labels("upload").time():
            upload = await engine.uploads.receive(request, cleanup)
        verdict = await _while_connected(request, engine.predict(upload, cleanup))
    return verdict.shown(timeline)


@router.post(
    "/jobs", status_code=202, openapi_extra=VIDEO, responses=documented(408, 413, 422, 429, 503)
)
async def submit(request: Request, response: Response) -> Job:
    """Hand in a long video. Its verdict is then at `/jobs/{id}`."""
    engine = _engine(request)
    room = request.app.state.settings.max_jobs - len(engine.jobs.unfinished())
    with engine.submissions.take(room), ExitStack() as cleanup:
        job = await engine.submit(await engine.uploads.receive(request, cleanup), cleanup)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.get("/jobs/{id}", responses=documented(404, 422, 503))
async def job(request: Request, id: Id, timeline: WithTimeline = False) -> Job:  # noqa: A002
    """A job's progress and, once it has ended, its verdict or error."""
    if not (job := _engine(request).jobs.get(id)):
        raise RefusedError(404, "not_found", UNKNOWN)
    return job.model_copy(update={"verdict": job.verdict and job.verdict.shown(timeline)})


@router.post(
    "/feedback",
    openapi_extra=_body("application/json", Truth.model_json_schema()),
    responses=documented(404, 408, 413, 422, 503),
)
async def feedback(request: Request) -> Truth:
    """Give a prediction its true label, in place of any that it had."""
    truth = Truth.model_validate_json(b"".join([x async for x in chunks(request, MAX_JSON_BYTES)]))
    if not await _engine(request).recorder.feedback(truth):
        raise RefusedError(404, "not_found", UNKNOWN)
    return truth


@router.delete("/predictions/{id}", status_code=204, responses=documented(404, 422, 503))
async def delete(request: Request, id: Id) -> None:  # noqa: A002
    """Delete all that is kept under an id. If it is a job's, that is stopped."""
    engine = _engine(request)
    if not engine.jobs.delete(id) | await engine.recorder.delete(id):
        raise RefusedError(404, "not_found", UNKNOWN)


@router.get("/model")
async def model(request: Request) -> ServedModel:
    """What is being served."""
    return _engine(request).describe()


def _engine(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


async def _while_connected[T](request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Work for a caller who has hung up is stopped."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, listening = asyncio.create_task(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
    finally:
        listening.cancel()
        working.cancel()
        await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    return working.result()
