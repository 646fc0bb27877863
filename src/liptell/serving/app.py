"""The ASGI app that the BentoML service mounts.

Its routes are not BentoML API methods, because those fetch any URL given in place of a file, read
uploads of any size into memory, and run on after they have timed out.
"""

import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute, Match
from starlette.types import Receive, Scope, Send

from liptell.monitoring.log import LogError
from liptell.serving import metrics
from liptell.serving.access import check_address
from liptell.serving.refusals import HEADERS, RefusedError
from liptell.serving.review import review_page
from liptell.serving.routes import router
from liptell.serving.settings import Settings

logger = logging.getLogger(__name__)


class _Nowhere(BaseRoute):
    """BentoML passes on only what some route matches, and answers the rest in plain text.

    As the last partial match, this leaves BentoML its own routes, and a wrong method its 405.
    """

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return Match.PARTIAL if scope["type"] == "http" else Match.NONE, {}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        raise RefusedError(404, "not_found", "There is no such route. /openapi.json lists them.")


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        """No request is answered, /readyz included, until this has yielded."""
        # With it comes torch, which BentoML's supervisor and its builds can do without.
        from liptell.serving.engine import Engine

        with ExitStack() as cleanup:
            app.state.engine = Engine(settings, cleanup)
            async with app.state.engine.running():
                yield

    async def guard(request: Request) -> None:
        check_address(request, settings)

    app = FastAPI(
        title="liptell",
        summary="Judges whether the face or the voice in a video is fake.",
        version="1",
        lifespan=lifespan,
        dependencies=[Depends(guard)],
        openapi_url=None,  # with it go the pages that load their scripts from other hosts
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings = settings
    app.include_router(router)
    page = review_page()

    @app.get("/", include_in_schema=False)
    async def review() -> Response:
        return HTMLResponse(page, headers={"X-Frame-Options": "DENY"})

    @app.get("/openapi.json", include_in_schema=False)
    @app.get("/docs.json", include_in_schema=False)  # where BentoML's tools look for it
    async def document() -> Response:
        return JSONResponse(app.openapi())

    @app.get("/metrics", include_in_schema=False)
    async def measurements() -> Response:
        return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)

    app.router.routes.append(_Nowhere())
    expected = RefusedError, RequestValidationError, ValidationError, HTTPException
    for kind in (*expected, ClientDisconnect, LogError, OSError, Exception):
        app.add_exception_handler(kind, _refuse)
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    refused = _as_refusal(error)
    metrics.refusals.labels(refused.status, refused.refusal.error.code).inc()
    headers = error.headers if isinstance(error, HTTPException) else HEADERS.get(refused.status)
    return JSONResponse(refused.refusal.model_dump(), refused.status, headers)


def _as_refusal(error: Exception) -> RefusedError:
    """The operator's paths and addresses go to the log, not to the caller."""
    match error:
        case RefusedError():
            return error
        case RequestValidationError() | ValidationError():
            faults = (
                f"{'.'.join(map(str, x['loc'])) or 'body'}: {x['msg']}" for x in error.errors()
            )
            return RefusedError(422, "bad_request", "; ".join(faults))
        case HTTPException():
            return RefusedError(error.status_code, "bad_request", error.detail)
        case ClientDisconnect():
            return RefusedError(499, "disconnected", "The caller hung up.")
        case LogError() | OSError():
            logger.error(error)
            cause = getattr(error, "strerror", None) or "the prediction log cannot be reached"
            return RefusedError(503, "unavailable", f"The service's storage failed: {cause}.")
    return RefusedError(500, "internal", "The service failed. Its log says why.")
