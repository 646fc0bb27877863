"""Moving the `champion` alias, and the record of each move."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from filelock import FileLock

from liptell.core.errors import LiptellError
from liptell.core.layout import STATE, workspace_root
from liptell.registry.versions import CHAMPION, NAME, Promotion, Registry, Version


def objection(candidate: Version, champion: Version | None) -> str | None:
    """Why it should not be the champion."""
    if CHAMPION in candidate.aliases:
        return None
    if not candidate.passed:
        return "the gate refused it: " + "; ".join(candidate.reasons)
    if candidate.demo and champion and not champion.demo:
        return "a demo model does not replace a real one"
    if candidate.was_champion:
        return "it was replaced as champion, and only `liptell models promote` brings it back"
    if candidate.compared_with != (champion and champion.version):
        return "the champion changed while it was being compared; run again"
    return None


def offer(candidate: Version) -> str | None:
    """Promote a new candidate if it has earned it. Returns why not, if it was not promoted."""
    with _turn() as registry:
        candidate = registry.get(candidate.version)
        if not (why_not := objection(candidate, registry.champion())):
            _promote(registry, candidate, None)
    return why_not


def promote(ref: str | int, reason: str | None = None) -> Version:
    with _turn() as registry:
        _promote(registry, registry.get(ref), reason)
        return registry.get(CHAMPION)


def rollback() -> Version:
    """Make the champion before this one the champion again."""
    with _turn() as registry:
        champion = registry.get(CHAMPION)
        if not (previous := champion.promotion and champion.promotion.previous):
            raise LiptellError(f"There was no champion before version {champion.version}.")
        _amend(registry, registry.get(previous), deployed=False, restored=True)
        registry.client.set_registered_model_alias(NAME, CHAMPION, str(previous))
        return registry.get(previous)


def note_deployed(number: int) -> None:
    with _turn() as registry:
        _amend(registry, registry.get(number), deployed=True)


def _promote(registry: Registry, version: Version, reason: str | None) -> None:
    if CHAMPION in version.aliases:
        return
    if version.evaluation["split_by"] == "clip":
        raise LiptellError(f"Version {version.version} was split by clip, so it is never promoted.")
    if not version.passed and not (reason and reason.strip()):
        raise LiptellError(
            f"The gate refused version {version.version}: {'; '.join(version.reasons)}. "
            "To promote it anyway, give a --reason, which is recorded."
        )
    previous = registry.aliases().get(CHAMPION)
    record = Promotion(at=datetime.now(UTC), previous=previous, reason=reason)
    registry.tag(version.version, promotion=record)
    registry.client.set_registered_model_alias(NAME, CHAMPION, str(version.version))
    _amend(registry, registry.get(version.version), done=True)


def _amend(registry: Registry, version: Version, **changes: bool) -> None:
    if version.promotion:  # none if its alias was set in MLflow itself
        registry.tag(version.version, promotion=version.promotion.model_copy(update=changes))


@contextmanager
def _turn() -> Iterator[Registry]:
    """An alias has no compare-and-swap, so those who move it from a workspace take turns."""
    with FileLock(workspace_root() / STATE / "champion.lock"):
        registry = Registry()
        if (champion := registry.champion()) and not champion.was_champion:
            _amend(registry, champion, done=True)  # its promotion was killed at the last step
        yield registry
