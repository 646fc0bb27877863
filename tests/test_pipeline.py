"""The main job from end to end, through DVC, Prefect, MLflow and BentoML themselves."""

import json
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from commands import call, serving
from mlflow import MlflowClient
from samples import ROOT
from workspaces import GIT_USER, edit, new_workspace

from liptell.stages.examples import split_rows
from liptell.workspace.pipeline import stage_graph

pytestmark = pytest.mark.pipeline


def stages_run(root, *targets, **extra):
    return set(
        re.findall(
            r"Running stage '(.+)'", call("dvc", "repro", *targets, cwd=root, **extra).stdout
        )
    )


def test_the_flow_ran_a_task_for_each_stage(trained):
    graph = stage_graph(trained)
    assert graph["gate"] == ["calibrate", "plan", "trial"]
    assert "generate@demo" in graph["manifest"]
    assert "finetune@avff" in graph["calibrate"]
    with sqlite3.connect(trained / ".liptell/prefect/prefect.db") as database:
        tasks = dict(database.execute("select name, state_type from task_run"))
    assert {tasks[stage] for stage in graph} == {"COMPLETED"}


def test_the_champion_has_its_lineage_and_its_curves(trained):
    version = json.loads(call("liptell", "models", "show", "--json", cwd=trained).stdout)
    assert (
        version["lineage"]["commit"] == call("git", "rev-parse", "HEAD", cwd=trained).stdout.strip()
    )
    assert version["lineage"]["uncommitted_changes"]
    assert version["lineage"]["data_hash"] in (trained / "dvc.lock").read_text()
    assert version["evaluation"] == json.loads((trained / "reports/evaluation.json").read_text())
    client = MlflowClient(f"sqlite:///{trained}/.liptell/mlflow.db")
    assert "lineage/dvc.lock" in [
        f.path for f in client.list_artifacts(version["run_id"], "lineage")
    ]
    experiment = client.get_experiment_by_name("liptell").experiment_id
    runs = {run.info.run_name: run for run in client.search_runs([experiment])}
    assert runs["candidate-avff"].data.params["families.avff.finetune.epochs"] == "40"
    assert len(client.get_metric_history(runs["finetune-avff"].info.run_id, "val_auc")) == 6
    assert "test.shifted_audio_auc" in runs["pretrain-avff"].data.metrics


def test_the_model_met_no_test_speaker(trained):
    splits = pd.read_parquet(trained / "artifacts/splits.parquet")
    assert (splits.groupby("speaker")["split"].nunique() == 1).all()
    pretraining = json.loads((trained / "reports/avff/pretrain/metrics.json").read_text())
    assert pretraining["videos"] == len(splits.query("split == 'train' and label == 'real'"))


def test_forged_videos_stay_with_their_originals_and_out_of_the_test(trained, monkeypatch):
    monkeypatch.chdir(trained)
    train, test = split_rows("train"), split_rows("test")
    forged = train[train["source"] == "liptell-forge"]
    assert set(forged["label"]) == {"real", "fake"}
    assert not set(forged["speaker"]) & set(test["speaker"])
    assert set(test["source"]) == {"liptell-demo"}


@pytest.mark.slow
def test_crossval_gives_each_family_an_interval(copy):
    done = call("liptell", "crossval", "--folds", 2, "--family", "x3a", "--json", cwd=copy)
    result = json.loads(done.stdout)
    assert list(result) == ["x3a"]
    assert list(result["x3a"]) == ["overall", "1", "2"]
    assert result["x3a"]["overall"]["intervals"]["auc"][0] <= result["x3a"]["overall"]["auc"] <= 1


def test_a_clip_scores_the_same_from_the_store_its_file_and_http(trained):
    stored = pd.read_parquet(trained / "reports/verdicts.parquet").set_index("path")["score"]
    lines = call("liptell", "predict", *stored.index, "--json", cwd=trained).stdout.splitlines()
    verdicts = [json.loads(line) for line in lines]
    assert [verdict["score"] for verdict in verdicts] == pytest.approx(list(stored), abs=1e-3)
    assert verdicts[0]["model"] == {"family": "avff", "version": 1, "demo": True}
    assert stored.max() - stored.min() > 0.1

    with serving(cwd=trained) as client, ThreadPoolExecutor(4) as threads:

        def post(path):
            return client.post("/predict", files={"video": (trained / path).read_bytes()}).json()[
                "score"
            ]

        assert post(stored.index[0]) == pytest.approx(stored.iloc[0], abs=1e-3)
        assert list(threads.map(post, stored.index)) == pytest.approx(list(stored), abs=1e-3)


def test_evaluate_leaves_out_the_speakers_that_the_model_has_seen(trained, tmp_path):
    done = call(
        "liptell", "evaluate", "data/demo", "--json", "--report", tmp_path / "r.html", cwd=trained
    )
    result, pipeline = (
        json.loads(done.stdout),
        json.loads((trained / "reports/evaluation.json").read_text()),
    )
    assert result["overall"]["fake"] == 2 * pipeline["overall"]["fake"]  # the gate's speakers too
    assert set(result["slices"]) == {"method", "fake stream"}
    assert result["left_out_as_seen"] == 54
    assert "voice_clone" in (tmp_path / "r.html").read_text()


@pytest.mark.slow
def test_two_runs_from_scratch_give_the_same_model_and_metrics(trained, tmp_path):
    again = new_workspace(tmp_path / "again")
    call("dvc", "repro", "evaluate", cwd=again)
    for name in (
        "artifacts/model/weights.safetensors",
        "artifacts/model/model.json",
        "reports/evaluation.json",
    ):
        assert (again / name).read_bytes() == (trained / name).read_bytes()


def test_only_what_a_parameter_affects_is_repeated(copy):
    assert stages_run(copy) == {"plan"}
    call("git", "add", ".", cwd=copy)
    call("git", "commit", "-m", "First run", cwd=copy, **GIT_USER)
    edit(copy / "params.yaml", {"learning_rate: 1.0e-3": "learning_rate: 5e-4"})
    assert stages_run(copy, "finetune") == {"plan", "finetune@avff"}
    assert "best.val_loss" in call("dvc", "metrics", "diff", cwd=copy).stdout
    call("dvc", "plots", "show", cwd=copy)
    assert "reconstructions.png" in (copy / "dvc_plots/index.html").read_text()


@pytest.mark.parametrize(
    ("module", "change", "stale"),
    [
        (
            "media/track.py",
            {"SAME_FACE = 0.35": "SAME_FACE = 0.4"},
            {"preprocess", "forge", "trial", "gate", "evaluate", "reference", "report"},
        ),
        (
            "media/track.py",
            {"A steady track": "One steady track", "SAME_FACE =": "# Why\nSAME_FACE  ="},
            set(),
        ),
        ("serving/settings.py", {"2 * 2**30": "2**30"}, set()),
        (
            "detectors/avff/model.py",
            {"8192": "4096"},
            {"encode@avff", "finetune@avff", "calibrate", "trial", "evaluate", "reference"},
        ),
        (
            "detectors/x3a/finetuning.py",
            {"if whole:": "if whole is True:"},
            {"finetune@x3a", "trial"},
        ),
    ],
)
def test_only_what_an_edit_to_the_code_affects_is_stale(copy, tmp_path, module, change, stale):
    source = shutil.copytree(ROOT / "src", tmp_path / "src")
    edit(source / "liptell" / module, change)
    stages_run(copy, "plan", PYTHONPATH=str(source))
    assert set(json.loads(call("dvc", "status", "--json", cwd=copy).stdout)) == {"plan", *stale}


def test_a_refused_candidate_is_registered_and_the_run_exits_3(copy):
    edit(copy / "params.yaml", {"max_calibration_error: 0.5": "max_calibration_error: 0"})
    assert "calibration error is" in call("liptell", "run", cwd=copy, status=3).stdout
    (version,) = json.loads(call("liptell", "models", "list", "--json", cwd=copy).stdout)
    assert (version["passed"], version["aliases"]) == (False, [])


def test_bad_data_stops_the_run_and_a_bad_file_does_not(copy):
    folder = copy / "data" / "more"
    folder.mkdir()
    (folder / "broken.mp4").write_text("404")
    (folder / "manifest.csv").write_text("path,label,speaker,split\nbroken.mp4,maybe,x,test\n")
    call("liptell", "data", "add", folder, cwd=copy)
    done = call("liptell", "run", cwd=copy, status=1)
    assert "data/more/manifest.csv:2: 'maybe'" in done.stderr
    assert "stage preprocess" not in done.stderr

    edit(folder / "manifest.csv", {"maybe": "fake"})
    call("dvc", "repro", "preprocess", cwd=copy)
    failures = pd.read_csv(copy / "reports/failures.csv")
    assert failures[["path", "code"]].to_numpy().tolist() == [
        ["data/more/broken.mp4", "unreadable"]
    ]
