"""The main job from end to end, through DVC, Prefect, MLflow and BentoML themselves."""

import json
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import call, serving
from mlflow import MlflowClient
from samples import ROOT, preset

from liptell.core import layout
from liptell.core.settings import read_params
from liptell.forge.demo.videos import perform
from liptell.media.encode import write_mp4
from liptell.registry.versions import Registry
from liptell.stages.examples import split_rows
from liptell.workspace.challenge import challenge
from liptell.workspace.pipeline import stage_graph

pytestmark = pytest.mark.pipeline

GIT_USER = {
    f"GIT_{role}_{what}": "test" for role in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}
# A third of the demo, with a gate to match: these tests are about the way there, not the model.
QUICK = {
    "speakers: 45": "speakers: 15",
    "epochs: 20": "epochs: 4",
    "epochs: 40": "epochs: 20",
    "fakes_per_video: 0": "fakes_per_video: 2",
    "max_originals: 150": "max_originals: 6",
    "epochs: 90": "epochs: 40",
    "min_videos: 20": "min_videos: 5",
    "min_auc: 0.9": "min_auc: 0.7",
    "min_recall: 0.7": "min_recall: 0.1",
    "max_false_alarm_rate: 0.15": "max_false_alarm_rate: 0.6",
    "max_calibration_error: 0.2": "max_calibration_error: 0.5",
    "videos: 12, max_auc_drop: 0.3, max_error_rise: 0.5": (
        "videos: 4, max_auc_drop: 1, max_error_rise: 1"
    ),
}


def edit(file, changes):
    text = file.read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    file.write_text(text)


def new_workspace(root):
    call("liptell", "init", root, "--preset", "demo", **GIT_USER)
    edit(root / "params.yaml", QUICK)
    return root


def stages_run(root, *targets, **extra):
    return set(
        re.findall(
            r"Running stage '(.+)'", call("dvc", "repro", *targets, cwd=root, **extra).stdout
        )
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = new_workspace(tmp_path_factory.mktemp("pipeline") / "a workspace")
    assert "Version 1 is the champion." in call("liptell", "run", cwd=root).stdout
    return root


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy", ignore=shutil.ignore_patterns(".liptell"))


def test_the_flow_ran_a_task_for_each_stage(trained):
    graph = stage_graph(trained)
    assert graph["gate"] == ["plan", "trial"]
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


def test_with_real_videos_only_it_trains_on_forged_ones_and_says_so(copy):
    manifest = pd.read_csv(copy / "data/demo/manifest.csv").query("label == 'real'")
    manifest.assign(path="demo/" + manifest["path"]).to_csv(copy / "data/reals.csv", index=False)
    params = copy / "params.yaml"
    edit(
        params,
        {"data/demo/manifest.csv": "data/reals.csv", "max_originals: 6": "max_originals: 20"},
    )
    params.write_text(re.sub(r"  avff:.*?  x3a:", "  x3a:", params.read_text(), flags=re.S))
    call("dvc", "repro", cwd=copy)
    evaluation = json.loads((copy / "reports/evaluation.json").read_text())
    assert evaluation["forged"] == evaluation["overall"]["fake"] + evaluation["overall"]["real"] > 0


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


def test_two_runs_from_scratch_give_the_same_model_and_metrics(trained, tmp_path):
    again = new_workspace(tmp_path / "again")
    call("dvc", "repro", cwd=again)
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
            {"preprocess", "forge", "evaluate"},
        ),
        (
            "media/track.py",
            {"A steady track": "One steady track", "SAME_FACE =": "# Why\nSAME_FACE  ="},
            set(),
        ),
        ("serving/app.py", {"2 * 2**30": "2**30"}, set()),
        (
            "detectors/avff/model.py",
            {"8192": "4096"},
            {"encode@avff", "finetune@avff", "calibrate", "evaluate"},
        ),
        ("detectors/x3a/finetuning.py", {"if whole:": "if whole is True:"}, {"finetune@x3a"}),
    ],
)
def test_only_what_an_edit_to_the_code_affects_is_stale(copy, tmp_path, module, change, stale):
    source = shutil.copytree(ROOT / "src", tmp_path / "src")
    edit(source / "liptell" / module, change)
    stages_run(copy, "plan", PYTHONPATH=str(source))
    assert set(json.loads(call("dvc", "status", "--json", cwd=copy).stdout)) == {"plan", *stale}


def test_a_refused_candidate_is_registered_and_the_run_exits_3(copy):
    edit(copy / "params.yaml", {"min_videos: 5": "min_videos: 500"})
    assert "too little data" in call("liptell", "run", cwd=copy, status=3).stdout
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


@pytest.fixture
def retrain(copy, monkeypatch):
    """Runs stages in this process on one family of the copy, and gives the gate's reasons."""
    monkeypatch.chdir(copy)

    def run(family, *stages, **gate):
        params = read_params()
        changes = {"families": {family: params.families[family]}}
        params = params.model_copy(update=changes | {"gate": params.gate.model_copy(update=gate)})
        for stage in (*stages, "calibrate", "trial", "gate"):
            arguments = [family] if stage in ("encode", "pretrain", "finetune") else []
            import_module(f"liptell.stages.{stage}").run(params, *arguments)
        return json.loads(layout.GATE.read_text())["reasons"]

    return run


def test_the_gate_refuses_a_model_trained_on_shuffled_labels(retrain):
    splits = pd.read_parquet(layout.SPLITS)
    learned, columns = (
        splits["split"].isin(["train", "val"]),
        ["label", "video_label", "audio_label"],
    )
    splits.loc[learned, columns] = (
        splits[learned].sample(frac=1, random_state=0)[columns].to_numpy()
    )
    splits.to_parquet(layout.SPLITS)
    pd.read_parquet(layout.FORGED_TABLE)[:0].to_parquet(layout.FORGED_TABLE)
    # With true labels, the same recipe passed this gate to become the champion.
    assert retrain("avff", "finetune")[0].startswith("AUC is 0.")


def test_the_gate_refuses_a_split_with_a_leaked_speaker(retrain):
    splits = pd.read_parquet(layout.SPLITS)
    leaked = splits.query("split == 'gate'").iloc[0]
    splits.loc[leaked.name, "split"] = "train"
    splits.to_parquet(layout.SPLITS)
    (reason,) = retrain("avff")
    assert f"1 of the speakers that it is judged on, such as '{leaked['speaker']}'" in reason


def test_the_gate_refuses_a_model_that_learned_only_planted_leading_silence(retrain):
    """All of the videos are genuine. Those called fake begin with 0.3 s of faint hiss."""
    for number, row in enumerate(pd.read_csv("data/demo/manifest.csv").itertuples()):
        frames, sound = perform(number // 6, number % 6, "", 1.4)
        hiss = np.random.default_rng(number).normal(size=len(sound))
        sound = sound + 0.01 * hiss
        if row.label == "fake":
            sound[:4800] = 3e-4 * hiss[:4800]
        write_mp4(Path("data/demo", row.path), frames, sound)
    manifest = pd.read_csv("data/demo/manifest.csv").drop(columns="method")
    manifest = manifest.assign(video_label="real", audio_label=manifest["label"])
    manifest.to_csv("data/demo/manifest.csv", index=False)
    pd.read_parquet(layout.FORGED_TABLE)[:0].to_parquet(layout.FORGED_TABLE)
    # Windows seldom take in the start, so this model reads whole waveforms, as the paper's does.
    whole = "frames: 8, sampling: whole, audio_seconds: 1.2,"
    edit(layout.PARAMS, {"epochs: 4\n": "epochs: 32\n", "frames: 8,": whole})

    preparation = ("manifest", "validate", "split", "preprocess", "screen", "audit")
    stress = preset("demo").gate.stress
    reasons = retrain("x3a", *preparation, "finetune", stress=stress)
    assert json.loads(layout.AUDIT.read_text())["culprits"][0] == "leading_silence"
    assert not any(reason.startswith("AUC") for reason in reasons)  # it looks good
    assert any(reason.startswith("silence") for reason in reasons), reasons


def test_a_set_too_small_for_a_gate_split_is_judged_out_of_fold(retrain):
    retrain("x3a", "split", "screen", "finetune", min_videos=12, folds=2)
    splits, trial = pd.read_parquet(layout.SPLITS), pd.read_parquet(layout.TRIAL)
    assert "gate" not in set(splits["split"])
    assert sorted(trial.query("_stress == ''")["path"]) == sorted(
        splits.query("split == 'train'")["path"]
    )
    assert not trial["_seen"].any()


def test_a_candidate_worse_than_the_champion_is_refused_and_the_champion_stays(trained, tmp_path):
    root = shutil.copytree(trained, tmp_path / "copy")
    with chdir(root):
        trial = pd.read_parquet(layout.TRIAL)
        assert challenge(root).passed
        trial.assign(score=1 - trial["score"]).to_parquet(layout.TRIAL)
        decision = challenge(root)
        assert decision.champion == 1
        assert "against the champion's" in decision.reasons[0]
        assert "against the champion" in layout.MODEL_CARD.read_text()
        layout.GATE.write_text(decision.model_dump_json())
        candidate = Registry().register(root, decision.reasons, decision.champion)
        assert "refused" in Registry().offer(candidate)
        assert (candidate.version, Registry().champion().version) == (2, 1)
