"""What each release stored, as make_stored.py wrote it, opened whole by today's code."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from samples import ROOT

import liptell
from liptell.bundle import speaker_mark
from liptell.clips.shards import Shards, read_ledgers
from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.settings import read_params
from liptell.datasets.layouts import read_dataset
from liptell.evaluation.robustness import untouched
from liptell.monitoring.check import Check
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Deletion, Feedback, Prediction, Shadow
from liptell.monitoring.signals import observations
from liptell.registry import promotion
from liptell.registry.versions import Registry
from liptell.registry.videos import videos_of
from liptell.serving.jobs import Jobs
from liptell.stages.configuration import family_configs

ID, WAITING = "019b76daa800" + "a" * 20, "019b76daa801" + "b" * 20
VIDEO = "data/calls/call.mp4"


@pytest.fixture(
    autouse=True,
    params=sorted(ROOT.glob("tests/stored/*.tar.xz")),
    ids=lambda file: file.name.removesuffix(".tar.xz"),
)
def _workspace(request, tmp_path, monkeypatch):
    """Not where it was made."""
    shutil.unpack_archive(request.param, tmp_path / "a workspace")
    monkeypatch.chdir(tmp_path / "a workspace")


def logged():
    return PredictionLog().get(Prediction, ID)


def assert_it_judges_as_it_did(detector, clip):
    now, then = Prediction.of(ID, detector.assess(clip, VIDEO)), logged()
    for name in ("label", "score", "video_score", "audio_score", "threshold", "embedding"):
        assert getattr(now, name) == pytest.approx(getattr(then, name), abs=1e-3), name


def test_the_model_folder_gives_the_stored_clip_the_score_that_it_did():
    detector = liptell.load(layout.MODEL)
    assert detector.info.model_dump() == {"family": "avff+probe+x3a", "version": None, "demo": True}
    assert detector.card.seen_speakers == [speaker_mark("bob")]
    assert_it_judges_as_it_did(detector, ClipStore(layout.CLIPS)[VIDEO])


def test_the_clip_store():
    store = ClipStore(layout.CLIPS)
    ((key, clip),) = store.items()
    assert (key, clip.findings.reason, clip.findings.facts) == (VIDEO, None, logged().facts)
    assert len(clip.audio) == pytest.approx(1.4 * 16000, abs=640)
    for view in store.spec.views:
        crops = clip.frames[view].decode(range(len(clip.frames[view].offsets) - 1))
        assert crops.shape == (18, view.size, view.size, 3)
        assert crops.std() > 10
    (ledger,) = read_ledgers(layout.CLIPS).values()
    assert [code for code, _ in ledger.failures.values()] == ["unreadable"]
    assert store.spec == liptell.load(layout.MODEL).card.clip_spec


def test_the_feature_store():
    features = Shards(folder := layout.FEATURES / "probe")[VIDEO]
    assert {each.dtype for each in features.values()} == {np.dtype("float16")}
    clip = ClipStore(layout.CLIPS, features=[folder])[VIDEO]
    assert set(clip.features) == set(features)
    assert_it_judges_as_it_did(liptell.load(layout.MODEL), clip)


def test_params_and_the_manifest_that_it_lists():
    params = read_params()
    assert list(family_configs(params)) == ["avff", "x3a"]
    table = read_dataset(params.datasets["calls"].manifest).table
    columns = ["path", "label", "speaker", "donor", "method", "fake_segments", "room"]
    assert table[columns].to_numpy().tolist() == [
        [VIDEO, "fake", "zoë", "bob", "dub", "0.2-0.6", "2"],
        ["data/calls/empty.mp4", "real", "bob", "", "", "", "3"],
    ]


def test_the_registry():
    first, second = (registry := Registry()).versions()
    assert (first.passed, first.was_champion, first.aliases) == (True, True, [])
    assert (second.reasons, second.aliases) == (["AUC is 0.600"], ["champion"])
    assert (second.promotion.reason, second.compared_with) == ("a trial", 1)
    assert (first.evaluation["overall"]["auc"], first.lineage.data_hash) == (0.9, "abc.dir")
    for version in (first, second):
        assert_it_judges_as_it_did(liptell.load(version.version), ClipStore(layout.CLIPS)[VIDEO])
    with registry.report(first, layout.REFERENCE.name) as file:
        reference, today = pd.read_parquet(file), observations([logged()])
        pd.testing.assert_frame_equal(reference[today.columns], today, check_dtype=False)
    with registry.report(first, layout.TRIAL.name) as file:
        trial = untouched(pd.read_parquet(file))[["path", "verdict", "score"]]
        assert trial.to_numpy().tolist() == [[VIDEO, "fake", logged().score]]
    with registry.recipe(first) as file, ZipFile(file) as recipe:
        assert recipe.read("params.yaml") == layout.PARAMS.read_bytes()
        assert {"dvc.lock", "data/calls.dvc", ".liptell/code/liptell/__init__.py"} <= set(
            recipe.namelist()
        )
    assert videos_of(second)[["path", "split", "why", "new"]].to_numpy().tolist() == [
        [VIDEO, "gate", "", False],
        ["data/calls/empty.mp4", "unused", "unreadable", False],
    ]
    assert promotion.rollback().version == 1


def test_the_prediction_log():
    log = PredictionLog()
    kinds = Prediction, Shadow, Feedback, Check, Deletion
    entries = [each for kind in kinds for each in log.read(kind)]
    for entry in entries:
        (file,) = Path(log.address, entry.kind).glob("2026-01-01T00/*.json")
        assert json.loads(file.read_bytes()).items() <= entry.model_dump(mode="json").items()
    prediction, shadow, feedback, check, deletion = entries
    assert (prediction.label, prediction.score) == ("fake", shadow.score)
    assert (feedback.id, feedback.approved, feedback.speaker) == (ID, True, "Zoë")
    assert (check.outcome, check.through, deletion.id) == ("no_drift", ID, WAITING)
    assert log.get_video(ID, kept := Path("kept"))
    assert kept.read_text() == "404"


def test_the_jobs():
    done = Jobs().get(ID)
    assert (done.status, done.verdict.score) == ("done", logged().score)
    assert done.verdict.segments
    assert set(done.verdict.timeline.scores) == {"video", "audio"}
    with Jobs().claim() as (job, upload):
        assert (job.id, job.status, job.path) == (WAITING, "queued", "call.mp4")
        assert upload.path.read_text() == "404"
