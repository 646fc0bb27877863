"""Checking for drift, and making some."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from liptell.cli.options import Json
from liptell.core.layout import PARAMS, workspace_root

if TYPE_CHECKING:
    from liptell.monitoring.check import Check

DEMO_ROUNDS = ["none", "none", "telephone", "re-encoded"]

app = typer.Typer()


@app.command()
def monitor(as_json: Json = False) -> None:
    """Check the predictions since the last check for drift, and the feedback for mistakes."""
    check = _check(workspace_root())
    print(check.model_dump_json() if as_json else _describe(check))


@app.command()
def replay(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Videos to send. By default, drawn ones."),
    ] = None,
    shift: Annotated[
        list[str] | None,
        typer.Option(
            help="none, re-encoded, downscaled, telephone or muted. Each is a round. "
            f"By default: {', '.join(DEMO_ROUNDS)}."
        ),
    ] = None,
    url: Annotated[str | None, typer.Option(help="By default, that of `liptell up`.")] = None,
    check: Annotated[bool, typer.Option(help="Check for drift after each round.")] = True,
) -> None:
    """Send normal and then shifted traffic to the service, to see monitoring react."""
    from liptell.core.settings import read_params
    from liptell.workspace.addresses import SERVICE, addresses
    from liptell.workspace.replay import send_rounds, wait_until_logged

    root = workspace_root()
    url = url or addresses(root).get(SERVICE, "http://127.0.0.1:3000")
    count = read_params(root / PARAMS).monitor.min_window
    for name, ids in send_rounds(url, paths or [], shift or DEMO_ROUNDS, count):
        print(f"Sent {len(ids)} videos: {'as they are' if name == 'none' else name}.", flush=True)
        if check:
            wait_until_logged(ids)
            print(_describe(_check(root), suggestions=3) + "\n", flush=True)


def _check(root: Path) -> Check:
    """A temporary Prefect server would take the flow's event, and no one would hear of it."""
    from liptell.core.progress import console
    from liptell.workspace.addresses import PREFECT, addresses
    from liptell.workspace.flow import run_flow
    from liptell.workspace.monitor import check_drift

    if PREFECT in addresses(root):
        check: Check = run_flow(root, "monitor").result()
    elif (check := check_drift(root)).outcome == "drift":
        console.print("No Prefect server is up or named, so no event was sent.")
    return check


def _describe(check: Check, suggestions: int | None = None) -> str:
    lines = [check.summary, *(f"  {finding.words}" for finding in check.moved)]
    if result := check.performance:
        figures = {
            "AUC": result.auc,
            "recall": result.recall,
            "false alarms": result.false_alarm_rate,
        }
        lines.append(
            f"By the feedback on {result.real} real and {result.fake} fake videos: "
            + ", ".join(f"{name} {x:.3f}" for name, x in figures.items() if x is not None)
        )
    if check.to_label:
        lines.append("Most worth labelling:")
        lines += [
            f"  {each.id}  {each.label:4}  {each.score:.3f}  {', '.join(each.shows)}".rstrip()
            for each in check.to_label[:suggestions]
        ]
    if check.earlier:
        earlier = _describe(check.earlier.model_copy(update={"performance": None}))
        lines.append(f"\nAt {check.earlier.at:%Y-%m-%d %H:%M} UTC: {earlier}")
    return "\n".join(lines)
