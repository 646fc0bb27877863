"""The gate on models that were really trained, on good data and on spoilt."""

import json
import shutil
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import preset
from workspaces import edit

from liptell.core import layout
from liptell.core.settings import read_params
from liptell.forge.demo.performance import perform
from liptell.media.encode import write_mp4
from liptell.registry import candidates, promotion
from liptell.registry.versions import Registry
from liptell.stages import evaluate
from liptell.workspace.challenge import challenge

pytestmark = pytest.mark.pipeline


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
        candidate = candidates.register(root, decision.reasons, decision.champion)
        assert "refused" in promotion.offer(candidate)
        assert (candidate.version, Registry().champion().version) == (2, 1)

        # A champion that is out of reach for a while costs a candidate only that run.
        (root / ".liptell/mlflow" / Registry().champion().run_id).rename(tmp_path / "away")
        decision = challenge(root)
        assert "could not be loaded" in decision.reasons[-1]
        candidates.register(root, decision.reasons, decision.champion)
        assert not candidates.decided(root, again=False)


def test_with_real_videos_only_it_trains_on_forged_ones_and_says_so(retrain):
    for file in (layout.ASSIGNED, layout.SPLITS):
        pd.read_parquet(file).query("label == 'real'").to_parquet(file)
    edit(layout.PARAMS, {"max_originals: 6": "max_originals: 16"})
    retrain("x3a", "audit", "forge", "finetune", min_videos=2)
    evaluate.run(read_params())
    evaluation = json.loads(layout.EVALUATION.read_text())
    assert evaluation["forged"] == evaluation["overall"]["fake"] + evaluation["overall"]["real"] > 0
    assert set(pd.read_parquet(layout.TRIAL)["source"]) == {"liptell-forge"}
