"""The BentoML service. `liptell serve` runs it; `LIPTELL_MODEL` names the model."""

import os

import bentoml

import liptell
from liptell.serving.app import Scorer, create_app

app = create_app(lambda: bentoml.get_current_service().scorer)


@bentoml.service(name="liptell", traffic={"timeout": 3600}, http={"host": "127.0.0.1"})
@bentoml.asgi_app(app)
class Service:
    def __init__(self) -> None:
        self.scorer = Scorer(liptell.load(os.environ.get("LIPTELL_MODEL", "champion")))

    @bentoml.on_shutdown  # type: ignore[untyped-decorator]
    def stop(self) -> None:
        self.scorer.close()
