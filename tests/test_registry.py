"""The registry's rules, on MLflow's real SQLite store."""

import json
import shutil
import signal
import socket
import sys

import pytest
from commands import call
from registries import register
from samples import write_model
from workspaces import edit

import liptell
from liptell.cli import models
from liptell.registry import candidates, promotion
from liptell.registry.versions import Registry
from liptell.workspace import rollout
from liptell.workspace.create import create_workspace


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    """Creating MLflow's tables takes seconds, so each test starts from a copy."""
    root = tmp_path_factory.mktemp("template") / "w"
    create_workspace(root, "demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        Registry().versions()
    return root


@pytest.fixture
def root(empty_store, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(empty_store, tmp_path / "w"))
    return tmp_path / "w"


def champion():
    return Registry().get("champion").version


def test_only_a_candidate_that_passed_becomes_the_champion(root):
    with pytest.raises(liptell.LiptellError, match="No model is registered"):
        liptell.load()
    assert register(root, 1, ["AUC is low"]) == (1, "the gate refused it: AUC is low")
    with pytest.raises(liptell.LiptellError, match=r"no champion.*--model 1"):
        liptell.load()
    assert register(root, 2) == (2, None)
    register(root, 3, ["AUC is low"])
    assert [liptell.load(ref).card.calibration.cut for ref in ("champion", 1, "3")] == [2, 1, 3]
    assert liptell.load().info.version == 2


def test_promoting_a_refused_version_needs_a_reason_and_one_split_by_clip_never_is(root):
    register(root, 1, ["AUC is low"])
    register(root, 2, ["by clip"], split_by="clip")
    with pytest.raises(liptell.LiptellError, match="--reason"):
        promotion.promote(1)
    assert (
        promotion.promote(1, "it's better than nothing").promotion.reason
        == "it's better than nothing"
    )
    with pytest.raises(liptell.LiptellError, match="never promoted"):
        promotion.promote(2, "please")
    assert champion() == 1


def test_rollback_walks_back_and_a_rerun_does_not_undo_it(root):
    for cut in (1, 2, 3):
        register(root, cut)
    assert promotion.rollback().version == 2
    version, held_back = register(root, 3)
    assert (version, champion()) == (3, 2)
    assert "replaced" in held_back
    assert promotion.rollback().version == 1
    with pytest.raises(liptell.LiptellError, match=r"no champion before"):
        promotion.rollback()


def test_a_version_lists_its_videos_and_those_that_are_new(root, capsys):
    old = [("data/own/a.mp4", "real", "ann", "train"), ("data/own/b.mp4", "fake", "bob", "test")]
    register(root, 1, videos=old)
    added = [
        ("data/own/b.mp4", "real", "bob", "test"),
        ("data/own/broken.mp4", "fake", "ann", "train"),
        ("data/intake/inbox/monday/c.mp4", "fake", "=cy()", "train"),
    ]
    register(root, 2, videos=[old[0], *added])
    promotion.rollback()
    models.data("2", out=root / "videos.csv", as_json=True)
    assert [list(row.values()) for row in json.loads(capsys.readouterr().out)] == [
        ["intake/inbox/monday", 0, 1, 1, 1, 0, 0, 1],
        ["own", 2, 1, 2, 1, 1, 1, 2],
    ]
    assert "broken.mp4,fake,ann,,,unused,unreadable,True" in (root / "videos.csv").read_text()
    assert "c.mp4,fake,'=cy()," in (root / "videos.csv").read_text()
    with pytest.raises(liptell.LiptellError, match="already exists"):
        models.data("2", out=root / "videos.csv")


def test_a_deploy_command_that_keeps_failing_undoes_only_the_new_promotion(root, monkeypatch):
    monkeypatch.setattr(rollout, "package", lambda *_: "liptell:unbuilt")
    for cut in (1, 2):
        rollout.deploy(root, register(root, cut)[0])
    assert not Registry().champion().undeployed
    register(root, 3)
    with socket.socket() as deaf:  # bound, so no one else can have it, and not listening
        deaf.bind(("127.0.0.1", 0))
        url = f"url: http://127.0.0.1:{deaf.getsockname()[1]}"
        edit(root / "params.yaml", {"command: null": "command: ['false']", "url: null": url})
        for version in (3, 2):
            with pytest.raises(liptell.LiptellError, match=f"Deploying version {version} failed"):
                rollout.deploy(root, version)
            assert (champion(), Registry().champion().undeployed) == (2, True)


def test_a_refused_candidate_that_is_judged_again_keeps_its_number(root):
    register(root, 1, ["too slow"])
    assert register(root, 1) == (1, None)
    with Registry().report(Registry().get(1), "model-card.html") as card:
        assert card.read_text() == "()"


def test_a_candidate_is_not_promoted_over_a_champion_that_it_never_met(root):
    register(root, 1)
    register(root, 2, ["too slow"])
    assert "champion changed" in promotion.offer(candidates.register(root, [], None))
    assert champion() == 1


def test_a_demo_model_does_not_replace_a_real_one(root):
    register(root, 1)
    assert "demo" in register(root, 2, demo=True)[1]
    assert champion() == 1


def test_the_registry_survives_a_move_of_the_workspace(root, monkeypatch):
    register(root, 1)
    monkeypatch.chdir(moved := root.rename(root.with_name("moved")))
    register(moved, 2)
    assert [liptell.load(ref).card.calibration.cut for ref in (1, 2)] == [1, 2]
    assert not root.exists()


def test_a_folder_does_not_shadow_the_champion(root):
    register(root, 1)
    write_model(root / "champion", 5)
    assert [liptell.load(ref).card.calibration.cut for ref in ("champion", "./champion")] == [1, 5]


def test_an_export_knows_its_version_and_overwrites_nothing(root):
    register(root, 1)
    Registry().export("champion", root / "out")
    assert liptell.load(root / "out").info.version == 1
    with pytest.raises(liptell.LiptellError, match="already exists"):
        Registry().export(1, root / "out")


KILLED_PROMOTION = """
import os, signal, sys
from mlflow import MlflowClient
from liptell.registry import promotion
from liptell.registry.versions import Registry

writes = iter(range(int(sys.argv[1])))

def mortal(write):
    def counted(*arguments):
        if next(writes, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        write(*arguments)
    return counted

for name in ("set_model_version_tag", "set_registered_model_alias"):
    setattr(MlflowClient, name, mortal(getattr(MlflowClient, name)))
promotion.offer(Registry().get(2))
"""


@pytest.mark.parametrize(("writes", "serving"), [(0, 1), (1, 1), (2, 2)])
def test_a_promotion_that_is_killed_at_any_write_is_finished_by_the_next(root, writes, serving):
    register(root, 1)
    register(root, 2, ["too slow"])
    candidates.register(root, [], 1)
    call(sys.executable, "-c", KILLED_PROMOTION, writes, status=-signal.SIGKILL)
    assert liptell.load().card.calibration.cut == serving

    assert promotion.offer(candidates.decided(root, again=False)) is None
    assert (champion(), Registry().champion().undeployed) == (2, True)
    assert promotion.rollback().version == 1
    assert "replaced" in promotion.offer(candidates.decided(root, again=True))


def test_a_refused_candidate_is_judged_again_by_hand_or_for_a_new_champion(root):
    register(root, 1)
    register(root, 2)
    register(root, 3, ["too slow"])
    assert candidates.decided(root, again=False).version == 3
    assert candidates.decided(root, again=True) is None
    promotion.rollback()
    assert candidates.decided(root, again=False) is None


@pytest.mark.pipeline
def test_files_go_to_s3_from_when_it_is_named_and_earlier_ones_stay(root, s3, monkeypatch):
    register(root, 1)
    monkeypatch.setenv("MLFLOW_DEFAULT_ARTIFACT_ROOT", "s3://videos/mlflow")
    register(root, 2)
    assert s3.exists(f"videos/mlflow/{Registry().get(2).run_id}/artifacts/model/model.json")
    monkeypatch.delenv("MLFLOW_DEFAULT_ARTIFACT_ROOT")
    monkeypatch.chdir(root.rename(root.with_name("moved")))
    assert [liptell.load(ref).card.calibration.cut for ref in (1, 2)] == [1, 2]
