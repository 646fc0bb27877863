"""The retraining flow: each stage of dvc.yaml as a task, then the effects that DVC leaves out."""

from pathlib import Path

from prefect import flow, task
from prefect.futures import PrefectFuture

from liptell.core.errors import LiptellError
from liptell.core.layout import workspace_root
from liptell.registry.versions import Registry, Version
from liptell.workspace.challenge import challenge
from liptell.workspace.pipeline import dvc, stage_graph


@task(task_run_name="{stage}")
def reproduce(root: Path, stage: str) -> None:
    if not dvc(root, "repro", "--single-item", stage):
        raise LiptellError(f"The stage {stage} failed, so nothing was registered.")


@task
def register(root: Path) -> Version:
    """A candidate that has never been champion is judged again, since the champion may be new."""
    registry = Registry()
    if (known := registry.find(root)) and known.promotion and known.promotion.done:
        return known
    decision = challenge(root)
    return registry.register(root, decision.reasons, decision.champion)


@task
def promote(candidate: Version) -> str | None:
    return Registry().offer(candidate)


@flow
def retrain() -> tuple[Version, str | None]:
    """Returns the candidate and, if it did not become the champion, why not."""
    root = workspace_root()
    done: dict[str, PrefectFuture[None]] = {}
    for stage, needs in stage_graph(root).items():
        earlier = [done[need] for need in needs]
        done[stage] = reproduce.submit(root, stage, wait_for=earlier, return_state=False)
        # One at a time, since each uses every core. Only `result` makes a failure fail the flow.
        done[stage].result()
    candidate = register(root, wait_for=list(done.values()))
    return candidate, promote(candidate)
