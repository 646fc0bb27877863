"""The monitoring flow: one drift check, its summary, and an event if it finds drift."""

from prefect import flow
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.events import emit_event

from liptell.core.layout import workspace_root
from liptell.monitoring.check import Check
from liptell.workspace.monitor import check_drift


@flow
def monitor() -> Check:
    check = check_drift(workspace_root())
    moved = [finding.words for finding in check.moved]
    create_markdown_artifact("\n\n- ".join([check.summary, *moved]), key="drift-check")
    if check.to_label:
        rows = [each.model_dump() for each in check.to_label]
        create_table_artifact(rows, "to-label", "The predictions most worth labelling")
    if check.outcome == "drift":
        emit_event(
            "liptell.drift.detected",
            resource={"prefect.resource.id": f"liptell.model.{check.version}"},
            payload={"version": check.version, "summary": check.summary, "moved": moved},
        )
    return check
