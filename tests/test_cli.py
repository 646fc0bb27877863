import json
import sys
import wave
from shutil import copyfile

import cv2
import pytest
from commands import call
from samples import preset, write_model

from liptell.core.settings import read_params
from liptell.datasets.manifest import read_manifest
from liptell.stages.configuration import family_configs
from liptell.workspace.create import create_workspace


@pytest.fixture
def workspace(tmp_path):
    create_workspace(tmp_path / "w", "small")
    return tmp_path / "w"


@pytest.mark.parametrize("name", ["demo", "small", "paper"])
def test_every_preset_is_valid(name):
    assert {"avff", "x3a"} <= set(family_configs(preset(name)))


def test_the_command_line_and_the_plan_stage_start_without_torch():
    code = "import sys, liptell.cli.app, liptell.stages.plan, liptell.detectors.avff.config"
    code += "; print(*sys.modules)"
    assert not {"torch", "pandas", "mlflow"} & set(call(sys.executable, "-c", code).stdout.split())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  min_auc:", "  min_acu:", "gate.min_acu: unknown key"),
        ("learning_rate: 5.0e-4", "learning_rate: -1", "families.avff.finetune.learning_rate"),
        ("  avff:", "  avf:", "no detector family 'avf'"),
        ("fps: 25", "fps: 30", "fps must divide 16000"),
        ("seed: 0\n\ngenerate", "seed: [\n\ngenerate", "not valid YAML"),
    ],
)
def test_a_mistake_in_params_is_named(workspace, old, new, message):
    params = workspace / "params.yaml"
    params.write_text(params.read_text().replace(old, new))
    assert message in call("liptell", "run", cwd=workspace, status=1).stderr


def test_commands_say_what_is_missing(tmp_path, workspace):
    assert "liptell init" in call("liptell", "run", cwd=tmp_path, status=1).stderr
    assert "already exists" in call("liptell", "init", workspace, status=1).stderr
    assert (
        "does not exist"
        in call("liptell", "data", "add", "nowhere", cwd=workspace, status=1).stderr
    )
    assert "liptell data add" in call("dvc", "repro", cwd=workspace, status=255).stderr


def test_data_add_copies_a_set_under_dvc(tmp_path, workspace, talking):
    (tmp_path / "my set").mkdir()
    copyfile(talking, tmp_path / "my set" / "a.mp4")
    (tmp_path / "my set" / "manifest.csv").write_text(
        f"path;label;room\na.mp4;REAL;2\n{talking};fake;3\n"
    )
    call("liptell", "data", "add", "../my set", cwd=workspace)
    assert (workspace / "data" / "my-set.dvc").exists()
    assert list(read_params(workspace / "params.yaml").datasets) == ["my-set"]
    assert "# the budget" in (workspace / "params.yaml").read_text()
    shown = json.loads(
        call("liptell", "data", "show", "data/my-set", "--json", cwd=workspace).stdout
    )
    assert shown == {
        "layout": "manifest",
        "videos": 2,
        "real": 1,
        "fake": 1,
        "speakers": 0,
        "missing_files": 0,
    }
    assert "already" in call("liptell", "data", "add", "../my set", cwd=workspace, status=1).stderr


def test_predict_goes_on_past_a_bad_file_and_exits_1(tmp_path, talking):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.mp4").touch()
    (tmp_path / "in" / "notes.txt").touch()
    copyfile(talking, tmp_path / "in" / "b.MP4")
    done = call(
        "liptell",
        "predict",
        "in",
        "--model",
        write_model(tmp_path / "m"),
        "--json",
        cwd=tmp_path,
        status=1,
    )
    failure, verdict = map(json.loads, done.stdout.splitlines())
    assert failure == {
        "path": "in/a.mp4",
        "error": {"code": "empty", "message": "the file is empty"},
    }
    assert verdict["score"] is not None


def test_forge_writes_a_set_that_can_be_added(tmp_path, talking):
    rows = [f"{copyfile(talking, tmp_path / f'{x}.mp4').name},real,{x},train" for x in "ab"]
    (tmp_path / "own.csv").write_text("\n".join(["path,label,speaker,split", *rows]))
    dubs = "--method", "dub", "--fakes-per-video", 1
    call("liptell", "forge", "own.csv", "--out", "made", *dubs, cwd=tmp_path)
    made = read_manifest(tmp_path / "made/manifest.csv").query("label == 'fake'")
    assert dict(zip(made["speaker"], made["donor"], strict=True)) == {"a": "b", "b": "a"}
    shown = json.loads(call("liptell", "data", "show", "made", "--json", cwd=tmp_path).stdout)
    assert (shown["real"], shown["fake"], shown["speakers"], shown["missing_files"]) == (2, 2, 2, 0)
    wrong = call(
        "liptell", "forge", talking, "--out", "x", "--method", "swap", cwd=tmp_path, status=1
    )
    assert "'vocoder'" in wrong.stderr


def test_inspect_writes_the_faces_and_the_sound(tmp_path, talking):
    assert "Warning" not in call("liptell", "inspect", talking, "--out", "out", cwd=tmp_path).stderr
    assert cv2.imread(str(tmp_path / "out" / "faces.png")).shape == (3 * 224, 5 * 224, 3)
    with wave.open(str(tmp_path / "out" / "audio.wav")) as audio:
        assert (audio.getnchannels(), audio.getframerate(), audio.getnframes()) == (1, 16000, 38400)
