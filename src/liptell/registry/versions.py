"""The model's versions in MLflow: what is known of each, and its files."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from pydantic_core import to_json

from liptell.bundle import CARD, WEIGHTS, read_card
from liptell.core.errors import LiptellError
from liptell.core.files import atomic, require_unused
from liptell.core.layout import SPLITS
from liptell.core.schema import Record
from liptell.registry.lineage import Lineage
from liptell.registry.recipe import RECIPE
from liptell.registry.tracking import connect

NAME = "liptell"
CHAMPION = "champion"


class Promotion(Record):
    at: datetime
    previous: int | None
    """The champion before it. MLflow keeps no history of an alias."""
    reason: str | None
    done: bool = False
    """Set once the alias has moved. The record comes first, so that a rollback always has it."""
    deployed: bool = False
    restored: bool = False
    """Whether a rollback has since brought it back."""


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

    @property
    def undeployed(self) -> bool:
        """Whether it has not been put in service since it last became the champion."""
        return bool(self.promotion and not self.promotion.deployed)


class Registry:
    def __init__(self) -> None:
        self.client = connect()

    def versions(self) -> list[Version]:
        page = self.client.search_model_versions(f"name = '{NAME}'", max_results=1000)
        found = list(page)
        while page.token:
            page = self.client.search_model_versions(
                f"name = '{NAME}'", 1000, page_token=page.token
            )
            found += page
        aliases = self.aliases()
        return sorted((_describe(each, aliases) for each in found), key=lambda v: v.version)

    def get(self, ref: str | int) -> Version:
        """The version with this number or alias."""
        aliases = self.aliases()
        if (number := str(aliases.get(str(ref), ref))).isdecimal():
            try:
                return _describe(self.client.get_model_version(NAME, number), aliases)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
        if not (versions := self.versions()):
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
        return self.aliases().get(alias) or self.get(alias).version

    def champion(self) -> Version | None:
        return self.get(CHAMPION) if CHAMPION in self.aliases() else None

    def aliases(self) -> dict[str, int]:
        model = self._model()
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def find(self, identity: str) -> Version | None:
        same = self.client.search_model_versions(f"name = '{NAME}' and tag.identity = '{identity}'")
        return self.get(same[0].version) if same else None

    def cooling_until(self, cooldown: timedelta) -> datetime | None:
        """When the newest version will be this old, if it is not yet."""
        ends = [version.created + cooldown for version in self.versions()]
        return ends[-1] if cooldown and ends and ends[-1] > datetime.now(UTC) else None

    def add(self, run: str, identity: str, **facts: object) -> Version:
        """A version of the model in a run's files. `facts` are fields of `Version`."""
        if not self._model():
            self.client.create_registered_model(NAME)
        source = f"{self.client.get_run(run).info.artifact_uri}/model"
        tags = _as_tags(facts) | {"identity": identity}
        return self.get(self.client.create_model_version(NAME, source, run, tags).version)

    def tag(self, number: int, **facts: object) -> None:
        for name, tag in _as_tags(facts).items():
            self.client.set_model_version_tag(NAME, str(number), name, tag)

    def export(self, ref: str | int, folder: Path) -> Version:
        """Write a version as a model folder that needs no registry."""
        require_unused(folder)
        version = self.get(ref)
        source = self.client.get_model_version_download_uri(NAME, str(version.version))
        with atomic(folder.resolve()) as draft:
            for name in (CARD, WEIGHTS):
                download_artifacts(
                    f"{source}/{name}", dst_path=str(draft), tracking_uri=self.client.tracking_uri
                )
            read_card(draft).model_copy(update={"version": version.version}).write(draft)
        return version

    def report(self, version: Version, name: str) -> AbstractContextManager[Path]:
        """A temporary copy of a file from the version's `reports` folder."""
        return self._copy(version, f"reports/{name}")

    def recipe(self, version: Version) -> AbstractContextManager[Path]:
        return self._copy(version, f"lineage/{RECIPE}")

    def splits(self, version: Version) -> AbstractContextManager[Path]:
        return self._copy(version, f"lineage/{SPLITS.name}")

    @contextmanager
    def _copy(self, version: Version, path: str) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            yield Path(self.client.download_artifacts(version.run_id, path, folder))

    def _model(self) -> RegisteredModel | None:
        return next(iter(self.client.search_registered_models(f"name = '{NAME}'")), None)


def _as_tags(facts: dict[str, object]) -> dict[str, str]:
    return {name: to_json(value).decode() for name, value in facts.items()}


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
