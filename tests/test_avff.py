"""AVFF against the paper, and against each fault found in public re-implementations of it."""

import copy

import numpy as np
import pytest
import torch
from samples import noise_clip, preset, tiny_config
from torch.nn import functional
from transformers.audio_utils import mel_filter_bank

from liptell.clips.label import Label
from liptell.clips.windows import Window, sliding_windows
from liptell.detectors.avff.backbone import Backbone, audio_patches, video_patches
from liptell.detectors.avff.config import SLICES, Config
from liptell.detectors.avff.correspondence import correspondence_trials
from liptell.detectors.avff.finetuning import Finetuning
from liptell.detectors.avff.model import Model, PatchReduction
from liptell.detectors.avff.pretraining import Pretraining, contrastive_loss
from liptell.detectors.avff.reconstruction import Critic, draw_masks, masked
from liptell.metrics.ranking import auc
from liptell.nn.augment import augment_audio, augment_video
from liptell.nn.spectrogram import LogMel
from liptell.training.batches import Batches, Examples
from liptell.training.loop import take_step

PAPER = Config(**preset("paper").families["avff"])
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def batch_for(phase, config, size=4):
    clips = {str(i): noise_clip(config.input.view, i) for i in range(size)}
    examples = Examples(clips, list(clips), [Label(i % 2 == 1) for i in range(size)])
    return Batches(examples, phase.sampler, size, seed=0)[0]


def paper_mel():
    return LogMel(PAPER.input.samples(16), PAPER.input.audio_steps, PAPER.input.mels)


def test_the_paper_preset_has_the_papers_tokens():
    assert audio_patches(torch.zeros(1, 768, 128)).shape == (1, 8, 384 // 8, 256)
    assert video_patches(torch.zeros(1, 16, 224, 224, 3)).shape == (1, 8, 1568 // 8, 1536)


def test_a_slice_is_a_stretch_of_time_in_both_streams():
    steps = torch.arange(768)[None, :, None].expand(1, 768, 128)
    frames = torch.arange(16).view(1, 16, 1, 1, 1).expand(1, 16, 32, 32, 3)
    slices = torch.arange(SLICES).view(1, SLICES, 1, 1)
    assert (audio_patches(steps) // 96 == slices).all()
    assert (video_patches(frames) // 2 == slices).all()


def test_a_video_patch_is_a_square_of_the_picture():
    video = torch.rand(1, 16, 48, 48, 3)
    assert torch.equal(video_patches(video)[0, 1, 5], video[0, 2:4, 16:32, 32:48].flatten())


@pytest.mark.parametrize("seconds", [0.21, 1.61, 2.81, 3.15])
def test_the_spectrogram_keeps_time_to_the_last_slice(seconds):
    click = torch.zeros(1, PAPER.input.samples(16))
    click[0, round(seconds * 16000)] = 1
    step = paper_mel()(click)[0].exp().sum(-1).argmax()
    assert (step + 0.5) * 3.2 / 768 == pytest.approx(seconds, abs=0.003)


@pytest.mark.parametrize("mels", range(16, 129, 16))
def test_mel_filters_are_the_usual_ones_and_none_is_empty(mels):
    filters = LogMel(16000, 128, mels).filters
    assert filters.numpy() == pytest.approx(
        mel_filter_bank(len(filters), mels, 0, 8000, 16000), abs=1e-4
    )
    assert (filters.sum(0) > 0.1).all()


def test_loudness_does_not_reach_the_model():
    audio = torch.randn(1, PAPER.input.samples(16))
    torch.testing.assert_close(paper_mel()(audio), paper_mel()(audio / 50), atol=1e-3, rtol=0)


def test_a_score_does_not_depend_on_the_rest_of_the_batch():
    config = tiny_config()
    phase = Finetuning(config, {}).eval()
    batch, model = batch_for(phase, config), phase.network
    together = model(*model.backbone.patches(batch["audio"], batch["video"]))
    alone = model(*model.backbone.patches(batch["audio"][2:3], batch["video"][2:3]))
    torch.testing.assert_close(alone, together[2:3], atol=1e-5, rtol=0)
    assert (together[2] - together[1]).abs().max() > 1e-4


@pytest.mark.parametrize("learned", [True, False])
def test_patch_reduction_does_not_erase_normalised_features(learned):
    features = functional.layer_norm(torch.randn(2, 32, 64), [64])
    first, second = PatchReduction(32, learned)(features)
    assert first.shape == (64,)
    assert (first - second).abs().mean() > 1e-3


def test_the_cross_modal_networks_work_a_slice_at_a_time():
    config = tiny_config()
    backbone = Backbone(config.input, config.backbone)
    a = torch.randn(2, SLICES, 2, 64)
    assert backbone.a2v(a).shape == (2, SLICES, 4, 64)
    torch.testing.assert_close(backbone.a2v(a[:, ::2]), backbone.a2v(a)[:, ::2])


def test_stage_two_starts_from_all_that_stage_one_shared():
    config = tiny_config()
    learned = Pretraining(config).learned()
    start = Finetuning(config, learned).network.backbone.state_dict()
    assert "a2v.recount.weight" in learned
    assert all(torch.equal(start[name], learned[name]) for name in start)


def test_each_sample_has_its_own_complementary_masks():
    audio, video = draw_masks(64, True, CPU)
    assert (audio.sum(1) == 4).all()
    assert torch.equal(video, ~audio)
    assert len(audio.unique(dim=0)) > 20
    audio, video = draw_masks(64, False, CPU)
    assert (video.sum(1) == 4).all()
    assert (audio & video).any()


@pytest.mark.parametrize("masks", ["complementary", "random"])
@pytest.mark.parametrize("fill", ["cross_modal", "mask_token"])
def test_a_decoder_sees_only_the_visible_slices(masks, fill):
    phase = Pretraining(tiny_config(pretrain={"masks": masks, "fill": fill}))
    a, v = (torch.randn(8, SLICES, tokens, 64, requires_grad=True) for tokens in (2, 4))
    (mask_a, mask_v), (audio, _) = phase.rebuild(a, v)
    gradients = torch.autograd.grad(audio.square().sum(), (a, v), materialize_grads=True)
    used_a, used_v = (gradient.abs().sum((2, 3)) > 0 for gradient in gradients)
    assert torch.equal(used_a, ~mask_a)
    assert torch.equal(used_v, mask_a & ~mask_v & (fill == "cross_modal"))


def test_the_reconstruction_loss_is_on_masked_patches_only():
    config = tiny_config()
    phase = Pretraining(config).eval()
    batch = batch_for(phase, config)
    torch.manual_seed(1)
    losses = phase(batch)
    torch.manual_seed(1)
    patches = phase.backbone.patches(batch["audio"], batch["video"])
    (_, mask), (_, rebuilt) = phase.rebuild(*phase.backbone(*patches))
    expected = (rebuilt.flatten(0, 1) - patches[1][mask]).square().mean()
    torch.testing.assert_close(losses["video_reconstruction"], expected)
    assert torch.equal(masked(patches[1], mask).flatten(0, 1), patches[1][mask])


def test_the_critic_and_the_generator_get_the_papers_gradients():
    critic = Critic(256, 32).eval()
    plain = copy.deepcopy(critic)
    rebuilt, original = torch.randn(5, 256, requires_grad=True), torch.randn(5, 256)
    critic(rebuilt, original, 0.1).backward()

    def d(patches):
        return plain.mlp(patches).mean() * plain.scale

    torch.testing.assert_close(rebuilt.grad, torch.autograd.grad(0.1 * -d(rebuilt), rebuilt)[0])
    (d(rebuilt.detach()) - d(original)).backward()
    for ours, theirs in zip(critic.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)
    assert torch.linalg.matrix_norm(critic.mlp[0].weight, 2).item() == pytest.approx(1, abs=0.1)


def test_the_contrastive_loss_is_symmetric_infonce():
    a, v = functional.normalize(torch.randn(2, 6, 1, 16), dim=-1)
    logits = a[:, 0] @ v[:, 0].T / 0.05
    expected = -(logits.log_softmax(0).diag().mean() + logits.log_softmax(1).diag().mean()) / 2
    torch.testing.assert_close(contrastive_loss(a, v, 0.05), expected)


def test_augmentation_moves_nothing_in_time():
    video = torch.arange(16, dtype=torch.uint8).view(1, 16, 1, 1, 1).expand(32, 16, 8, 8, 3)
    assert torch.equal(augment_video(video), video)
    audio = torch.randn(32, 4000)
    assert (functional.cosine_similarity(augment_audio(audio), audio) > 0.99).all()


def test_a_flip_or_greying_holds_for_the_whole_window():
    video = torch.randint(256, (1, 1, 8, 8, 3), dtype=torch.uint8).expand(32, 16, 8, 8, 3)
    augmented = augment_video(video)
    assert (augmented == augmented[:, :1]).all()
    assert len(augmented.unique(dim=0)) == 4


def test_training_and_scoring_see_the_same_pixels():
    config = tiny_config()
    phase, clip = Finetuning(config, {}), noise_clip(config.input.view, 0)
    trained_on = phase.sampler(clip, Label(False), np.random.default_rng(0))()["video"][0]
    scored = sliding_windows(clip.findings.spans, config.input.view, 16, 1)
    assert any(np.array_equal(trained_on, window.video(clip)) for window in scored)


@torch.no_grad()
def test_the_papers_score_is_the_mean_logit_of_windows_an_eighth_apart():
    config = tiny_config(aggregation="mean")
    model, view = Model(config).eval(), config.input.view
    clip = noise_clip(view, 0, seconds=1.76)
    logits = model(
        *model.backbone.tensors(clip, [Window(view, range(22), i, 16) for i in (0, 2, 4, 6)])
    )
    assert model.examine(clip).logit == pytest.approx(logits.diff().mean().item(), abs=1e-6)


def trained_parts(phase, config):
    phase(batch_for(phase, config))["loss"].backward()
    moved = (n for n, p in phase.named_parameters() if p.grad is not None and p.grad.any())
    return {part for name in moved for part in name.split(".")}


@pytest.mark.parametrize(
    ("switch", "trained", "untouched"),
    [
        ({}, {"a2v", "v2a", "audio_decoder", "video_decoder", "critics"}, {"mask_token"}),
        ({"contrast": "window"}, {"audio_encoder", "video_encoder"}, {"mask_token"}),
        (
            {"reconstruction_weight": 0, "adversarial_weight": 0},
            {"video_encoder"},
            {"a2v", "video_decoder"},
        ),
        ({"adversarial_weight": 0}, {"video_decoder"}, {"critics"}),
        ({"fill": "mask_token"}, {"mask_token"}, {"a2v", "v2a"}),
        ({"masks": "random"}, {"mask_token", "a2v"}, set()),
    ],
)
def test_pretraining_ablations(switch, trained, untouched):
    config = tiny_config(pretrain=switch)
    parts = trained_parts(Pretraining(config), config)
    assert trained <= parts
    assert not untouched & parts


@pytest.mark.parametrize(
    ("switch", "width", "trained", "untouched"),
    [
        ({}, 256, {"a2v", "v2a", "reduce_audio", "reduce_video"}, set()),
        ({"features": "unimodal"}, 128, {"video_encoder"}, {"a2v", "v2a"}),
        ({"features": "cross_modal"}, 128, {"a2v", "v2a"}, set()),
        ({"reduction": "mean"}, 256, {"a2v"}, {"reduce_audio", "reduce_video"}),
        ({"agreement": True}, 320, {"a2v"}, set()),
    ],
)
def test_classifier_ablations(switch, width, trained, untouched):
    config = tiny_config(classifier={"agreement": False} | switch)
    phase = Finetuning(config, {})
    parts = trained_parts(phase, config)
    assert phase.network.head[0].in_features == width
    assert trained <= parts
    assert not untouched & parts


def test_one_stream_alone_cannot_pass_the_correspondence_trials():
    shape = tiny_config().input
    clips = [noise_clip(shape.view, i, seconds=1.04 + 0.4 * i) for i in range(6)]

    def audio_only(clip, windows):
        cues = [
            [[window.start + len(window.stretch) + window.audio(clip).std()]] for window in windows
        ]
        return torch.tensor(cues), torch.ones(len(windows), 1, 1, dtype=torch.float64)

    trials = correspondence_trials(audio_only, shape, clips, ["one"] * 6)
    assert {name: auc(*scores) for name, scores in trials.items()} == {
        "other_audio": 0.5,
        "shifted_audio": 0.5,
    }


def test_the_paper_preset_trains_in_both_stages_and_scores():
    small_batches = {"batch_size": 1, "accumulate": 1}
    config = PAPER.model_copy(
        update={
            name: getattr(PAPER, name).model_copy(update=small_batches)
            for name in ("pretrain", "finetune")
        }
    )
    pretraining = Pretraining(config)
    finetuning = Finetuning(config, pretraining.learned())
    for phase, backbone in (
        (pretraining, pretraining.backbone),
        (finetuning, finetuning.network.backbone),
    ):
        before = backbone.video_encoder.embed.weight.clone()
        losses = take_step(phase, phase.optimizer(), [batch_for(phase, config, 1)], CPU)
        assert np.isfinite(list(losses.values())).all()
        assert not torch.equal(before, backbone.video_encoder.embed.weight)
    with torch.no_grad():
        assert np.isfinite(
            finetuning.network.eval().examine(noise_clip(config.input.view, 0)).logit
        )
