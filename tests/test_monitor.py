import time
from datetime import UTC, datetime

import pytest
from evidently.ui.workspace import Workspace
from samples import preset
from traffic import predictions, reference

from liptell.core.errors import LiptellError
from liptell.core.layout import DASHBOARD
from liptell.monitoring.check import check
from liptell.monitoring.dashboard import Dashboard
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Feedback

REFERENCES = {1: reference(), 2: reference(version=2, bandwidth=4000)}
OTHER = {"real": "fake", "fake": "real"}


class Monitored:
    """A log and a dashboard. A window is 40 predictions."""

    def __init__(self, root):
        self.root, self.log = root, PredictionLog(str(root / "log"))

    def add(self, entries):
        for entry in entries:
            self.log.add(entry)
        return entries

    def tell(self, entries, wrong=False):
        for each in entries:
            label = OTHER[each.label] if wrong else each.label
            self.log.add(Feedback(id=each.id, at=datetime.now(UTC), label=label))

    def check(self, **settings):
        params = preset("demo")
        monitor = params.monitor.model_copy(update={"min_window": 40} | settings)
        params = params.model_copy(update={"monitor": monitor})
        return check(self.log, REFERENCES.get, Dashboard(self.root), params)

    def snapshots(self):
        workspace = Workspace(str(self.root / DASHBOARD))
        (project,) = workspace.list_projects()
        runs = sorted(workspace.list_runs(project.id))
        return [workspace.get_run(project.id, run).tags for run in runs]


@pytest.fixture
def monitored(tmp_path):
    return Monitored(tmp_path)


def test_too_few_predictions_are_not_called_steady_and_wait_for_more(monitored):
    assert monitored.check().outcome == "too_few"
    monitored.add(predictions(39, bandwidth=4000))
    result = monitored.check()
    assert (result.outcome, result.findings) == ("too_few", [])
    assert "39 new predictions of version 1, and a check needs 40" in result.summary
    assert monitored.snapshots() == []

    monitored.add(predictions(1))
    result = monitored.check()
    assert (result.outcome, result.predictions) == ("drift", 40)
    assert [each.signal for each in result.moved] == ["bandwidth"]
    assert len(result.to_label) == 20

    again = monitored.check()
    assert (again.outcome, again.predictions) == ("too_few", 0)
    assert again.earlier.model_dump() == result.model_dump()
    assert monitored.snapshots() == [["traffic", "version 1", "drift"]]


def test_after_a_change_of_model_only_its_predictions_meet_its_reference(monitored):
    monitored.add(predictions(60) + predictions(10, 1, version=2, bandwidth=4000))
    assert monitored.check().outcome == "too_few"
    monitored.add(predictions(30, 2, version=2, bandwidth=4000))
    result = monitored.check()
    assert result.summary == (
        "No drift in 40 new predictions of version 2. 60 of other versions were left out."
    )
    assert (result.outcome, result.to_label) == ("no_drift", [])


def test_a_model_with_no_version_has_no_reference(monitored):
    monitored.add(predictions(1, version=None))
    with pytest.raises(LiptellError, match="no version"):
        monitored.check()


def test_feedback_is_judged_when_it_arrives_and_only_once(monitored):
    monitored.tell(monitored.add(predictions(30, version=2)), wrong=True)
    sent = monitored.add(predictions(80))
    assert monitored.check().performance is None

    monitored.tell(sent[:40])
    result = monitored.check()
    assert (result.outcome, result.performance.auc) == ("too_few", 1)

    monitored.tell([each for each in sent[40:] if each.label == "real"], wrong=True)
    result = monitored.check()
    assert (result.outcome, [each.signal for each in result.moved]) == ("drift", ["missed"])
    assert result.moved[0].words.startswith("A true fake was missed in")
    assert result.performance.recall < 0.7

    assert monitored.check().outcome == "too_few"
    assert [tags[0] for tags in monitored.snapshots()] == ["traffic", "feedback", "feedback"]


def test_few_fakes_are_no_drift_but_a_rise_from_there_is(monitored):
    for seed in range(2):
        monitored.add(predictions(100, seed, fake_share=0.02))
        assert monitored.check().outcome == "no_drift"
    monitored.add(predictions(100, 2, fake_share=0.5))
    assert "verdict" in [each.signal for each in monitored.check().moved]
    monitored.add(predictions(100, 3, fake_share=0.5))
    assert monitored.check(fake_share=0.5).outcome == "no_drift"


def test_a_flood_of_fakes_is_drift_from_the_first_window_on(monitored):
    monitored.add(predictions(100, fake_share=0.98))
    assert "verdict" in [each.signal for each in monitored.check().moved]


def test_a_window_in_which_nothing_could_be_examined_is_drift(monitored):
    blank = {"label": "inconclusive", "reason": "no_video", "score": None, "embedding": None}
    sent = predictions(40, width=0, height=0, video_codec="", sample_rate=0)
    monitored.add([each.model_copy(update=blank) for each in sent])
    result = monitored.check()
    assert {"verdict", "reason", "frame_size"} <= {each.signal for each in result.moved}
    assert result.to_label == []


def test_old_snapshots_are_pruned(monitored):
    monitored.add(predictions(40))
    monitored.check()
    between = time.time()
    monitored.add(predictions(40, version=2, bandwidth=4000))
    monitored.check()
    Dashboard(monitored.root).prune((time.time() - between) / 86_400)
    assert monitored.snapshots() == [["traffic", "version 2"]]
