"""From the pipeline's candidate to a version, with the gate's decision and all that made it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient

from liptell.bundle import CARD, WEIGHTS, read_card
from liptell.core import layout
from liptell.core.files import digest
from liptell.core.settings import read_params
from liptell.registry.lineage import read_lineage
from liptell.registry.recipe import RECIPE, write_recipe
from liptell.registry.tracking import tracked_run
from liptell.registry.versions import Registry, Version

MAX_REASONS = 25
"""A tag's length is limited. The model card has them all."""


def decided(root: Path, again: bool) -> Version | None:
    """The candidate's version, unless the gate has yet to judge it against today's champion.

    `again` gives one that was never champion another chance: it may have been timed badly.
    """
    registry = Registry()
    known, champion = registry.find(_identity(root)), registry.champion()
    if not known or known.was_champion or known == champion:
        return known
    return None if again or known.compared_with != (champion and champion.version) else known


def register(root: Path, reasons: list[str], compared_with: int | None) -> Version:
    """Register the candidate with the gate's `reasons` to refuse it, if there are any.

    If it is there already, only its decision and its model card are renewed.
    """
    registry, identity = Registry(), _identity(root)
    decision = {
        "passed": not reasons,
        "reasons": reasons[:MAX_REASONS],
        "compared_with": compared_with,  # last: a renewal that is cut short is done again
    }
    if known := registry.find(identity):
        registry.client.log_artifact(known.run_id, str(root / layout.MODEL_CARD), "reports")
        registry.tag(known.version, **decision)
        return registry.get(known.version)

    card = read_card(root / layout.MODEL)
    evaluation = json.loads((root / layout.EVALUATION).read_bytes())
    with tracked_run(registry.client, f"candidate-{card.family}") as run:
        run.log_params(read_params(root / layout.PARAMS).model_dump(mode="json"))
        run.log_metrics(evaluation["overall"])
        _store_files(root, registry.client, run.id)
    return registry.add(
        run.id,
        identity,
        family=card.family,
        demo=card.demo,
        evaluation=evaluation,
        lineage=read_lineage(root).model_dump(),
        **decision,
    )


def _store_files(root: Path, client: MlflowClient, run: str) -> None:
    client.log_artifacts(run, str(root / layout.MODEL), "model")
    client.log_artifacts(run, str(root / layout.REPORTS), "reports")
    with TemporaryDirectory() as scratch:
        write_recipe(root, recipe := Path(scratch, RECIPE))
        for file in ("dvc.yaml", "dvc.lock", layout.PARAMS, layout.SPLITS, recipe):
            client.log_artifact(run, str(root / file), "lineage")


def _identity(root: Path) -> str:
    """The same only for the very same result."""
    files = layout.MODEL / WEIGHTS, layout.MODEL / CARD, layout.EVALUATION, layout.GATE
    return digest(*(root / file for file in files))
