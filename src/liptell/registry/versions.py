"""Model versions, and the `champion` alias that says which one is served."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel

from liptell.bundle import CARD, WEIGHTS, read_card
from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.files import atomic, digest, require_unused
from liptell.core.schema import Record
from liptell.core.settings import read_params
from liptell.registry.lineage import Lineage, read_lineage
from liptell.registry.recipe import RECIPE, write_recipe
from liptell.registry.tracking import connect, tracked_run

NAME = "liptell"
CHAMPION = "champion"
MAX_REASONS = 25
"""A tag's length is limited. The model card has them all."""


class Promotion(Record):
    at: datetime
    previous: int | None
    """The champion before it. MLflow keeps no history of an alias."""
    reason: str | None
    done: bool = False
    """Set once the alias has moved. The record comes first, so that a rollback always has it."""
    deployed: bool = False


class Version(Record):
    version: int
    aliases: list[str]
    created: datetime
    run_id: str
    family: str
    demo: bool
    evaluation: dict[str, Any]
    passed: bool
    reasons: list[str]
    compared_with: int | None = None
    """The champion when the gate last judged it."""
    lineage: Lineage
    promotion: Promotion | None = None
    """The latest."""

    @property
    def was_champion(self) -> bool:
        return bool(self.promotion and self.promotion.done)


class Registry:
    def __init__(self) -> None:
        self._client = connect()

    def versions(self) -> list[Version]:
        page = self._client.search_model_versions(f"name = '{NAME}'", max_results=1000)
        found = list(page)
        while page.token:
            page = self._client.search_model_versions(
                f"name = '{NAME}'", 1000, page_token=page.token
            )
            found += page
        aliases = self._aliases()
        return sorted((_describe(each, aliases) for each in found), key=lambda v: v.version)

    def get(self, ref: str | int) -> Version:
        """The version with this number or alias."""
        versions = self.versions()
        for version in versions:
            if str(ref) in (str(version.version), *version.aliases):
                return version
        if not versions:
            raise LiptellError(
                "No model is registered yet. `liptell run` trains and registers one."
            )
        if ref == CHAMPION:
            raise LiptellError(
                "There is no champion: no version has passed the gate. Name a version by its "
                f"number, as in `--model {versions[-1].version}`."
            )
        raise LiptellError(
            f"'{ref}' is not a version, an alias or a model folder. See `liptell models list`."
        )

    def number(self, alias: str) -> int:
        """As `get`, but cheap enough to ask again and again."""
        return self._aliases().get(alias) or self.get(alias).version

    def champion(self) -> Version | None:
        return self.get(CHAMPION) if CHAMPION in self._aliases() else None

    def find(self, root: Path) -> Version | None:
        """The version that is the very same result as the pipeline's candidate."""
        query = f"name = '{NAME}' and tag.identity = '{_identity(root)}'"
        same = self._client.search_model_versions(query)
        return self.get(same[0].version) if same else None

    def decided(self, root: Path, again: bool) -> Version | None:
        """The pipeline's candidate, unless the gate has yet to judge it against today's champion.

        `again` gives one that was never champion another chance: it may have been timed badly.
        """
        known, champion = self.find(root), self.champion()
        if not known or known.was_champion or known == champion:
            return known
        return None if again or known.compared_with != (champion and champion.version) else known

    def cooling_until(self, cooldown: timedelta) -> datetime | None:
        """When the newest version will be this old, if it is not yet."""
        ends = [version.created + cooldown for version in self.versions()]
        return ends[-1] if cooldown and ends and ends[-1] > datetime.now(UTC) else None

    def register(self, root: Path, reasons: list[str], compared_with: int | None) -> Version:
        """Register the candidate with the gate's `reasons` to refuse it, if there are any.

        If it is there already, only its decision and its model card are renewed.
        """
        facts: dict[str, Any] = {"passed": not reasons, "reasons": reasons[:MAX_REASONS]}
        facts["compared_with"] = compared_with
        if known := self.find(root):
            self._client.log_artifact(known.run_id, str(root / layout.MODEL_CARD), "reports")
            for name, value in facts.items():
                self._client.set_model_version_tag(
                    NAME, str(known.version), name, json.dumps(value)
                )
            return self.get(known.version)

        model, evaluation = root / layout.MODEL, json.loads((root / layout.EVALUATION).read_bytes())
        card = read_card(model)
        facts |= {"family": card.family, "demo": card.demo, "evaluation": evaluation}
        facts["lineage"] = read_lineage(root).model_dump()
        with tracked_run(self._client, f"candidate-{card.family}") as run:
            run.log_params(read_params(root / layout.PARAMS).model_dump(mode="json"))
            run.log_metrics(evaluation["overall"])
            self._client.log_artifacts(run.id, str(model), "model")
            self._client.log_artifacts(run.id, str(root / layout.REPORTS), "reports")
            for file in ("dvc.yaml", "dvc.lock", layout.PARAMS):
                self._client.log_artifact(run.id, str(root / file), "lineage")
            with TemporaryDirectory() as scratch:
                write_recipe(root, Path(scratch, RECIPE))
                self._client.log_artifact(run.id, str(Path(scratch, RECIPE)), "lineage")
        if not self._model():
            self._client.create_registered_model(NAME)
        source = f"{self._client.get_run(run.id).info.artifact_uri}/model"
        tags = {name: json.dumps(value) for name, value in facts.items()}
        tags["identity"] = _identity(root)
        return self.get(self._client.create_model_version(NAME, source, run.id, tags).version)

    def offer(self, candidate: Version) -> str | None:
        """Promote a new candidate if it has earned it. Returns why not, if it was not promoted."""
        with self._turn:
            if not (objection := self.objection(self.get(candidate.version))):
                self.promote(candidate.version)
        return objection

    def objection(self, candidate: Version) -> str | None:
        """Why it should not be the champion."""
        champion = self.champion()
        if CHAMPION in candidate.aliases:
            return None
        if not candidate.passed:
            return "the gate refused it: " + "; ".join(candidate.reasons)
        if candidate.demo and champion and not champion.demo:
            return "a demo model does not replace a real one"
        if candidate.was_champion:
            return "it was replaced as champion, and only `liptell models promote` brings it back"
        if candidate.compared_with != (champion.version if champion else None):
            return "the champion changed while it was being compared; run again"
        return None

    def promote(self, ref: str | int, reason: str | None = None) -> Version:
        with self._turn:
            self._settle()
            version = self.get(ref)
            if CHAMPION in version.aliases:
                return version
            if version.evaluation["split_by"] == "clip":
                raise LiptellError(
                    f"Version {version.version} was split by clip, so it is never promoted."
                )
            if not version.passed and not (reason and reason.strip()):
                raise LiptellError(
                    f"The gate refused version {version.version}: {'; '.join(version.reasons)}. "
                    "To promote it anyway, give a --reason, which is recorded."
                )
            previous = self._aliases().get(CHAMPION)
            record = Promotion(at=datetime.now(UTC), previous=previous, reason=reason)
            self._record(version.version, record)
            self._client.set_registered_model_alias(NAME, CHAMPION, str(version.version))
            self._settle()
        return self.get(version.version)

    def rollback(self) -> Version:
        """Make the champion before this one the champion again."""
        with self._turn:
            self._settle()
            champion = self.get(CHAMPION)
            if not (champion.promotion and champion.promotion.previous):
                raise LiptellError(f"There was no champion before version {champion.version}.")
            self._client.set_registered_model_alias(
                NAME, CHAMPION, str(champion.promotion.previous)
            )
        return self.get(CHAMPION)

    def undeployed(self) -> int | None:
        """The champion, if no run has deployed it since its promotion."""
        champion = self.champion()
        waiting = champion and champion.promotion and not champion.promotion.deployed
        return champion.version if champion and waiting else None

    def note_deployed(self, number: int, deployed: bool = True) -> None:
        with self._turn:
            self._settle()
            if promotion := self.get(number).promotion:
                self._record(number, promotion.model_copy(update={"deployed": deployed}))

    def export(self, ref: str | int, folder: Path) -> Version:
        """Write a version as a model folder that needs no registry."""
        require_unused(folder)
        version = self.get(ref)
        source = self._client.get_model_version_download_uri(NAME, str(version.version))
        with atomic(folder.resolve()) as draft:
            for name in (CARD, WEIGHTS):
                download_artifacts(
                    f"{source}/{name}", dst_path=str(draft), tracking_uri=self._client.tracking_uri
                )
            read_card(draft).model_copy(update={"version": version.version}).write(draft)
        return version

    def report(self, version: Version, name: str) -> AbstractContextManager[Path]:
        """A temporary copy of a file from the version's `reports` folder."""
        return self._copy(version, f"reports/{name}")

    def recipe(self, version: Version) -> AbstractContextManager[Path]:
        return self._copy(version, f"lineage/{RECIPE}")

    @contextmanager
    def _copy(self, version: Version, path: str) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            yield Path(self._client.download_artifacts(version.run_id, path, folder))

    def _settle(self) -> None:
        """Note that the champion's promotion took place, which a killed one may not have done."""
        if (champion := self.champion()) and champion.promotion and not champion.was_champion:
            self._record(champion.version, champion.promotion.model_copy(update={"done": True}))

    def _record(self, number: int, promotion: Promotion) -> None:
        self._client.set_model_version_tag(
            NAME, str(number), "promotion", promotion.model_dump_json()
        )

    def _model(self) -> RegisteredModel | None:
        return next(iter(self._client.search_registered_models(f"name = '{NAME}'")), None)

    def _aliases(self) -> dict[str, int]:
        model = self._model()
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    @cached_property
    def _turn(self) -> FileLock:
        """An alias has no compare-and-swap, so those who move it from a workspace take turns."""
        return FileLock(layout.workspace_root() / layout.STATE / "champion.lock")


def _identity(root: Path) -> str:
    files = layout.MODEL / WEIGHTS, layout.MODEL / CARD, layout.EVALUATION, layout.GATE
    return digest(*(root / file for file in files))


def _describe(version: ModelVersion, aliases: dict[str, int]) -> Version:
    return Version(
        version=int(version.version),
        aliases=[alias for alias, number in aliases.items() if number == int(version.version)],
        created=datetime.fromtimestamp(version.creation_timestamp / 1000, UTC),
        run_id=version.run_id,
        **{
            name: json.loads(tag)
            for name, tag in version.tags.items()
            if name in Version.model_fields
        },
    )
