"""The BentoML service. `liptell serve` runs it, and `liptell build` packs it with a model."""

import os
from pathlib import Path

import bentoml
import click

from liptell.core.errors import LiptellError
from liptell.serving.access import check_start
from liptell.serving.app import create_app
from liptell.serving.settings import packed_settings, read_settings

# Before torch is imported. Its threads would spin while they wait, on cores that decoders need.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
settings = read_settings(**packed_settings(Path(__file__).parent))


@bentoml.service(
    name="liptell",
    http={"host": "127.0.0.1"},
    resources={"gpu": 1} if settings.gpu else {},
    # The app has its own: BentoML's timeout leaves the work running, and its metrics are labelled
    # by path, so they would grow with every job.
    traffic={"timeout": 24 * 3600},
    metrics={"enabled": False},
)
@bentoml.asgi_app(create_app(settings))
class Service:
    @bentoml.on_deployment  # type: ignore[untyped-decorator]
    def check() -> None:
        """Before the address is bound. A worker that fails later is only started again."""
        command = click.get_current_context(silent=True)
        try:
            check_start(settings, (command and command.params.get("host")) or "127.0.0.1")
        except LiptellError as error:
            raise SystemExit(f"Error: {error}") from None
