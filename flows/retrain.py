"""The retraining flow: each stage of dvc.yaml as a task, then the effects that DVC leaves out.

Every step looks at what is there before it acts, so a run finishes what another left undone.
Steps that need torch import it themselves, so that a run with nothing to do is soon over.
"""

from datetime import timedelta
from pathlib import Path
from typing import Any

from prefect import State, flow, get_run_logger, task
from prefect.runtime import flow_run

from liptell.core.layout import workspace_root
from liptell.registry import candidates, promotion
from liptell.registry.versions import CHAMPION, Registry, Version
from liptell.workspace import changes, intake, leftovers, pipeline, remote
from liptell.workspace.flow import may_pass, turn
from liptell.workspace.summary import Summary, report_crash


def worth_retrying(_task: object, _run: object, state: State[Any]) -> bool:
    """A person at a terminal would rather see the error than wait."""
    return flow_run.parameters["unattended"] and may_pass(state.data)


def log() -> pipeline.Log:
    return get_run_logger().info if flow_run.parameters["unattended"] else None


step = task(retries=3, retry_delay_seconds=[10, 60, 300], retry_condition_fn=worth_retrying)
take_in = step(intake.take_in)


@step
def pull(root: Path, unattended: bool) -> None:
    remote.pull(root, unattended, log())


@step
def reproduce(root: Path, stage: str) -> None:
    pipeline.reproduce(root, stage, log())


@step
def register(root: Path) -> Version:
    from liptell.workspace.challenge import challenge

    decision = challenge(root)
    return candidates.register(root, decision.reasons, decision.champion)


@step
def build(root: Path, version: int) -> str:
    from liptell.workspace import rollout

    return rollout.package(root, version)


@step
def promote(candidate: Version) -> str | None:
    return promotion.offer(candidate)


@step
def deploy(root: Path, version: int) -> None:
    from liptell.workspace import rollout

    rollout.deploy(root, version)


@step
def push(root: Path) -> list[str]:
    return remote.push(root, log())


@flow(on_crashed=[report_crash])
def retrain(unattended: bool = True, cooldown_hours: float = 0) -> State[Any]:
    """Take in new data, train, gate, register, build, promote, deploy and push."""
    root = workspace_root()
    with Summary() as summary, turn(root) as ours:
        if not ours:
            return summary.end("Skipped", "Another run is under way in this workspace.")
        registry = Registry()
        leftovers.clear_stale_lock(root)
        pull(root, unattended)
        summary.intake = take_in(root)

        done: dict[str, State[None]] = {}

        def run(stage: str, needs: list[str]) -> None:
            """One at a time, since each uses every core. Only `result` fails the flow."""
            earlier = [done[need] for need in needs if need in done]
            named = reproduce.with_options(task_run_name=stage)
            done[stage] = named(root, stage, wait_for=earlier, return_state=True)
            done[stage].result()

        run(pipeline.PLAN, [])
        stale = pipeline.stale_stages(root)
        if stale and (until := registry.cooling_until(timedelta(hours=cooldown_hours))):
            return summary.end("CoolingDown", f"Training waits until {until:%F %H:%M} UTC.")
        for stage, needs in stale.items():
            run(stage, needs)
        if stale:
            pipeline.require_up_to_date(root, log())
        if unattended:
            changes.require_finished(changes.unfinished(root))

        known = candidates.decided(root, again=not unattended)
        summary.candidate = candidate = known or register(root, wait_for=list(done.values()))
        try:
            held_back = promotion.objection(candidate, registry.champion())
            if promoting := not held_back and CHAMPION not in candidate.aliases:
                summary.notes.append(f"Built {build(root, candidate.version)}.")
                held_back = promote(candidate)
            if (champion := registry.champion()) and champion.undeployed:
                deploy(root, champion.version)
            state = summary.conclude(not known, promoting, held_back)
        finally:  # a version is worth keeping even if it could not be put in service
            summary.notes += push(root)
        return state
