"""Evidently's workspace, in a folder or on a server: the panels, and the snapshots behind them."""

import os
import time
from pathlib import Path
from uuid import UUID

from evidently.core.report import Snapshot
from evidently.sdk.models import DashboardModel, DashboardPanelPlot, DashboardTabModel, PanelMetric
from evidently.sdk.panels import bar_plot_panel, line_plot_panel
from evidently.ui.workspace import RemoteWorkspace, Workspace, WorkspaceBase

from liptell.core.layout import DASHBOARD

PROJECT = "liptell"


class Dashboard:
    def __init__(self, root: Path, url: str | None = None) -> None:
        """Makes the project and its panels if they are not there. Edited panels are left alone."""
        secret = os.environ.get("EVIDENTLY_SECRET")
        self._workspace: WorkspaceBase = (
            _Server(url, secret, verify=False) if url else Workspace(str(root / DASHBOARD))
        )
        found = self._workspace.search_project(PROJECT)
        self._project = (found[0] if found else self._workspace.create_project(PROJECT)).id
        if not self._workspace.get_dashboard(self._project).panels:
            self._workspace.save_dashboard(self._project, _layout())

    def add(self, snapshot: Snapshot) -> None:
        self._workspace.add_run(self._project, snapshot)

    def prune(self, days: float) -> None:
        oldest = time.time() - days * 86_400
        for run in self._workspace.list_runs(self._project):
            if (run.int >> 80) / 1000 < oldest:  # a UUID of version 7 starts with its time
                self._workspace.delete_run(self._project, run)


class _Server(RemoteWorkspace):  # type: ignore[misc]
    """The server has these two calls, and Evidently's client lacks them."""

    def list_runs(self, project_id: str | UUID) -> list[UUID]:
        found = self._request(f"/api/projects/{project_id}/snapshots", "GET").json()
        return [UUID(each["id"]) for each in found]

    def delete_run(self, project_id: str | UUID, snapshot_id: str | UUID) -> None:
        self._request(f"/api/projects/{project_id}/{snapshot_id}", "DELETE")


def _layout() -> DashboardModel:
    def drift(title: str, group: str) -> DashboardPanelPlot:
        each = PanelMetric(metric="Drift", metric_labels={"group": group}, legend="{{column}}")
        return line_plot_panel(title, [each], "Over 1 is an alarm", "half")

    def level(metric: str, column: str, legend: str) -> PanelMetric:
        return PanelMetric(metric=metric, metric_labels={"column": column}, legend=legend)

    def rows(title: str, subject: str) -> DashboardPanelPlot:
        count = PanelMetric(metric="RowCount", tags=[subject], legend="videos")
        return bar_plot_panel(title, [count], size="half")

    shares = [
        PanelMetric(
            metric="CategoryCount",
            metric_labels={"value_type": "share", "categories": str([label])},
            legend=label,
        )
        for label in ("fake", "inconclusive")
    ]
    errors = [
        level("MeanValue", "missed", "of fakes, missed"),
        level("MeanValue", "accused", "of real videos, called fake"),
    ]
    medians = {
        "score": "Score",
        "bit_rate": "Bit rate, in kb/s",
        "bandwidth": "The sound's highest frequency, in kHz",
    }
    panels = [
        drift("Drift in the picture", "picture"),
        drift("Drift in the sound", "sound"),
        drift("Drift in verdicts and scores", "answers"),
        drift("Drift in embeddings", "embeddings"),
        line_plot_panel("Verdicts", shares, "As shares of the predictions", "half"),
        *(
            line_plot_panel(title, [level("MedianValue", name, "median")], size="half")
            for name, title in medians.items()
        ),
        rows("Predictions in each check", "traffic"),
        line_plot_panel("Mistakes", errors, "As shares of the videos with feedback", "half"),
        drift("Rise in mistakes", "performance"),
        rows("Predictions with feedback", "feedback"),
    ]
    tab = DashboardTabModel(title="General", panels=[panel.id for panel in panels])
    return DashboardModel(tabs=[tab], panels=panels)
