import json

import numpy as np
import pytest
from safetensors.torch import load_file, save_file
from samples import write_model, write_video

import liptell
from liptell.forge.demo.performance import perform

SURE_FAKE, SURE_REAL = -3.0, 3.0


@pytest.fixture(scope="module")
def mostly_faceless(tmp_path_factory):
    frames, _ = perform(0, 0, "")
    return write_video(tmp_path_factory.mktemp("v") / "v.mp4", frames[:22] + [0 * frames[0]] * 38)


def test_a_verdict_has_the_documented_fields(tmp_path, talking):
    verdict = liptell.load(write_model(tmp_path / "m", SURE_REAL)).predict(talking).model_dump()
    assert 0 < verdict.pop("score") < verdict.pop("threshold")
    assert verdict == {
        "path": str(talking),
        "label": "real",
        "video_score": None,
        "audio_score": None,
        "segments": [],
        "duration": 2.4,
        "analysed": pytest.approx(2.28, abs=0.1),
        "reason": None,
        "warnings": [],
        "model": {"family": "avff", "version": None, "demo": False},
    }


def test_a_video_that_was_only_partly_examined_is_never_real(tmp_path, mostly_faceless):
    verdict = liptell.load(write_model(tmp_path / "m", SURE_REAL)).predict(mostly_faceless)
    assert (verdict.label, verdict.score, verdict.reason) == ("inconclusive", None, "no_face")


def test_evidence_in_the_examined_part_still_makes_a_fake(tmp_path, mostly_faceless):
    verdict = liptell.load(write_model(tmp_path / "m", SURE_FAKE)).predict(mostly_faceless)
    assert (verdict.label, verdict.reason) == ("fake", "no_face")
    assert [(s.start, s.end, s.modality) for s in verdict.segments] == [(0.08, 0.8, "both")]


def test_silence_is_never_scored_and_a_demo_model_always_says_so(tmp_path):
    detector = liptell.load(write_model(tmp_path / "m", SURE_FAKE, demo=True))
    verdict = detector.predict(write_video(tmp_path / "v.mp4", sound=[]))
    assert (verdict.label, verdict.reason, verdict.analysed) == ("inconclusive", "no_audio", 0)
    assert verdict.model.demo
    assert "demo model" in verdict.warnings[0]


def test_a_model_with_streams_judges_the_one_that_is_there(tmp_path):
    silent = write_video(tmp_path / "v.mp4", sound=[])
    fake, unsure = (
        liptell.load(write_model(tmp_path / str(cut), cut, ["x3a"])).predict(silent)
        for cut in (SURE_FAKE, SURE_REAL)
    )
    assert (fake.label, fake.reason, fake.audio_score) == ("fake", "no_audio", None)
    assert fake.video_score == pytest.approx(fake.score)
    assert {segment.modality for segment in fake.segments} == {"video"}
    assert (unsure.label, unsure.reason) == ("inconclusive", "no_audio")


def test_sound_that_never_comes_with_a_face_is_no_evidence_of_a_fake(tmp_path):
    faceless = write_video(tmp_path / "v.mp4", np.zeros((60, 160, 160, 3), np.uint8))
    verdict = liptell.load(write_model(tmp_path / "m", SURE_FAKE, ["x3a"])).predict(faceless)
    assert (verdict.label, verdict.reason, verdict.audio_score) == ("inconclusive", "no_face", None)


def test_a_fusion_is_one_model(tmp_path, talking):
    verdict = liptell.load(write_model(tmp_path / "m", SURE_REAL, ["avff", "x3a"])).predict(talking)
    assert (verdict.label, verdict.model.family) == ("real", "avff+x3a")
    assert None not in (verdict.video_score, verdict.audio_score)


def test_a_muted_microphone_is_no_evidence_of_a_fake(tmp_path):
    hiss = write_video(tmp_path / "v.mp4", sound=np.random.default_rng(0).normal(0, 0.003, 38400))
    verdict = liptell.load(write_model(tmp_path / "m", SURE_FAKE)).predict(hiss)
    assert (verdict.label, verdict.reason) == ("inconclusive", "no_speech")


def test_a_joint_model_does_not_call_real_a_face_that_is_mostly_silent(tmp_path):
    frames, sound = perform(0, 0, "")
    hush = np.random.default_rng(0).normal(0, 0.001, 3 * len(sound))
    path = write_video(tmp_path / "v.mp4", frames * 4, np.concatenate([sound, hush]))
    verdict = liptell.load(write_model(tmp_path / "m", SURE_REAL)).predict(path)
    assert (verdict.label, verdict.reason) == ("inconclusive", "no_speech")


def test_scoring_twice_gives_one_score_since_dropout_is_off(tmp_path, talking):
    detector = liptell.load(write_model(tmp_path / "m"))
    assert detector.predict(talking) == detector.predict(talking)


def test_an_unreadable_file_raises_alone_and_is_a_failure_in_a_batch(tmp_path, talking):
    detector = liptell.load(write_model(tmp_path / "m"))
    with pytest.raises(liptell.MediaError):
        detector.predict(tmp_path / "missing.mp4")
    failure, verdict = detector.predict_all([tmp_path / "missing.mp4", talking])
    assert (failure.error.code, verdict.path) == ("not_found", str(talking))


def test_a_damaged_or_newer_model_folder_is_refused(tmp_path, talking):
    folder = write_model(tmp_path / "m")
    weights, card = folder / "weights.safetensors", folder / "model.json"
    save_file({name: value * float("nan") for name, value in load_file(weights).items()}, weights)
    with pytest.raises(liptell.LiptellError, match="not a number"):
        liptell.load(folder).predict(talking)
    weights.write_bytes(b"cut")
    with pytest.raises(liptell.LiptellError, match="cannot be read"):
        liptell.load(folder)
    card.write_text(json.dumps(json.loads(card.read_text()) | {"format": 2}))
    with pytest.raises(liptell.LiptellError, match="Upgrade liptell"):
        liptell.load(folder)
