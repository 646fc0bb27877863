"""What must hold of every family."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import clock_clip, noise_clip, preset, probe_config, tiny_config

from liptell.clips.label import Label
from liptell.family.contract import GPU_BATCHES
from liptell.family.lookup import family_class, family_config, family_names
from liptell.inference.ensemble import build_network, examine
from liptell.nn.batching import Batcher
from liptell.training.batches import Batches, Examples
from liptell.training.loop import take_step

CPU = torch.device("cpu")
LABELS = [Label(False), Label(True, True, True, ((0.4, 1.2),))]


def trained(family, config, steps):
    torch.manual_seed(0)
    phase = family_class(family, "finetuning")(config, {})
    clips = {str(i): noise_clip(config.input.view, i) for i in range(2)}
    with torch.no_grad():
        clips = {
            key: replace(clip, features=phase.network.encode(clip)) for key, clip in clips.items()
        }
    batches = Batches(Examples(clips, list(clips), LABELS), phase.sampler, 2, seed=0)
    phase.begin([batches[0]])
    optimizer = phase.optimizer()
    losses = [take_step(phase, optimizer, [batches[0]], CPU)["loss"] for _ in range(steps)]
    return phase.network.eval(), clips["1"], losses


@pytest.fixture(scope="module", params=family_names())
def subject(request, tmp_path_factory):
    family = request.param
    config = (
        probe_config(tmp_path_factory.mktemp("encoders"))[0]
        if family == "probe"
        else tiny_config(family)
    )
    return family, config, *trained(family, config, steps=20)


def test_training_lowers_the_loss(subject):
    losses = subject[-1]
    assert np.mean(losses[-5:]) < 0.9 * losses[0]


def test_stored_weights_and_a_bare_clip_give_the_score_that_training_saw(subject):
    family, config, network, clip, _ = subject
    restored = build_network(
        family, family_config(family, config.model_dump(mode="json"), ""), network.state_dict()
    )
    served = examine(restored, replace(clip, features={}))
    assert served.logit == pytest.approx(examine(network, clip).logit, abs=1e-4)


@pytest.mark.parametrize("seconds", [0.56, 2.0, 9.04])
def test_any_length_is_examined_from_end_to_end(subject, seconds):
    _, config, network, *_ = subject
    for trace in examine(network, noise_clip(config.input.view, 0, seconds)).traces.values():
        assert np.isfinite(trace.timeline).sum() == round(seconds * 25)


def test_silence_after_the_speech_and_the_gain_change_no_score(subject):
    _, config, network, *_ = subject
    clip = noise_clip(config.input.view, 0)
    padded = replace(
        clip,
        audio=np.pad(clip.audio * 2, (0, 48000)),
        findings=clip.findings.model_copy(update={"duration": 5}),
    )
    assert examine(network, padded).logit == pytest.approx(examine(network, clip).logit, abs=1e-3)


def test_the_embedding_has_one_length_whichever_streams_were_examined(subject):
    _, config, network, *_ = subject
    clip = noise_clip(config.input.view, 0)
    mute = replace(clip, findings=clip.findings.model_copy(update={"speech_spans": ()}))
    whole, other = examine(network, clip), examine(network, noise_clip(config.input.view, 1))
    assert not np.allclose(whole.embedding, other.embedding)
    assert (examine(network, mute) or other).embedding.shape == whole.embedding.shape


def test_sharing_batches_changes_no_score(subject):
    _, config, network, *_ = subject
    clips = [noise_clip(config.input.view, seed, 1.2) for seed in range(6)]
    sizes = []
    batcher = Batcher(lambda calls: (sizes.append(calls), time.sleep(0.1)))  # so that they gather

    def shared(clip):
        with batcher.sharing():
            return examine(network, clip).logit

    with ThreadPoolExecutor(len(clips)) as threads:
        together = list(threads.map(shared, clips))
    assert max(sizes) > 1
    assert together == pytest.approx([examine(network, clip).logit for clip in clips], abs=2e-3)


def test_nothing_to_examine_gives_no_evidence(subject):
    _, config, network, *_ = subject
    clip = noise_clip(config.input.view, 0)
    empty = clip.findings.model_copy(update={"face_spans": (), "speech_spans": ()})
    assert examine(network, replace(clip, findings=empty)) is None


@pytest.mark.parametrize(("fusion", "expected"), [("or", 0.6), ("max", 0.5), ("decision", 0.982)])
def test_x3a_fusions(fusion, expected):
    model = family_class("x3a", "model")(tiny_config("x3a", fusion=fusion))
    assert 1 / (1 + np.exp(-model.fuse([1e-4, np.log(0.25)]))) == pytest.approx(expected, abs=1e-3)


def test_x3a_as_published_reads_128_frames_and_the_whole_waveform():
    config = family_config("x3a", preset("paper").families["x3a"], "")
    network, seen = family_class("x3a", "model")(config).eval(), []
    network.x3d.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].shape))
    network.aasist.first_norm.register_forward_pre_hook(lambda _, x: seen.append(x[0].shape[-1]))
    assert np.isfinite(examine(network, noise_clip(config.input.view, 0, seconds=1.2)).logit)
    assert seen == [(1, 128, 224, 224, 3), (19200 - 128) // 3]


def test_x3a_reads_stretches_of_unlike_lengths_in_a_gpus_larger_batches(monkeypatch):
    config = tiny_config("x3a", input={"sampling": "whole"})
    network = family_class("x3a", "model")(config).eval()
    clip = clock_clip(config.input.view, spans=[(0, 0.8), (1.6, 3)])
    expected, plain = examine(network, clip).logit, network.in_batches
    monkeypatch.setattr(network, "in_batches", lambda *x: plain(*x[:-1], x[-1] * GPU_BATCHES))
    assert examine(network, clip).logit == pytest.approx(expected)


def test_x3a_trains_on_whole_videos_too():
    losses = trained(
        "x3a", tiny_config("x3a", input={"sampling": "whole", "audio_seconds": 3}), 10
    )[-1]
    assert min(losses[1:]) < losses[0]


def test_the_probes_synchrony_head_is_used_only_if_validation_gains_by_it(tmp_path):
    config = probe_config(tmp_path)[0]
    phase, clip = (
        family_class("probe", "finetuning")(config, {}).eval(),
        noise_clip(config.input.view, 0),
    )
    for gain, outputs in ((0.01, {"video", "audio"}), (0.1, {"video", "audio", "both"})):
        phase.adapt(lambda gain=gain: -gain * (phase.network.sync_offset == -3).item())
        assert set(examine(phase.network, clip).traces) == outputs


def test_time_that_is_not_examined_makes_the_probe_no_surer(tmp_path):
    config = probe_config(tmp_path)[0]
    network, clip = family_class("probe", "model")(config).eval(), noise_clip(config.input.view, 0)
    network.audio_change.judge[-2].bias.data.fill_(20)
    padded = replace(clip, findings=clip.findings.model_copy(update={"duration": 60}))
    assert examine(network, padded).logit == examine(network, clip).logit


def test_reading_the_probes_heads_in_blocks_changes_no_logit(tmp_path, monkeypatch):
    config = probe_config(tmp_path)[0]
    network, clip = trained("probe", config, 2)[0], noise_clip(config.input.view, 0, 13)
    network.sync_offset.fill_(0)
    whole = examine(network, clip)
    monkeypatch.setattr("liptell.detectors.probe.model.BLOCK_FRAMES", 50)
    for name, trace in examine(network, clip).traces.items():
        np.testing.assert_allclose(trace.timeline, whole.traces[name].timeline, atol=1e-4)
