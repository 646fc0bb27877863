"""Published weights give, in our networks, what they give in the reference code."""

import re

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from samples import probe_config, scrambled, tiny_config

from liptell.core.errors import LiptellError
from liptell.core.settings import Weights
from liptell.detectors.avff.backbone import Backbone, audio_patches
from liptell.detectors.avff.finetuning import Finetuning
from liptell.detectors.avff.pretraining import Pretraining
from liptell.detectors.avff.published import load_audio_encoder, load_video_encoder
from liptell.detectors.probe.model import Model as Probe
from liptell.detectors.x3a.aasist import Aasist
from liptell.detectors.x3a.x3d import X3d
from liptell.nn.transformer import Transformer
from liptell.nn.vit_weights import IMAGENET_MEAN, IMAGENET_STD
from liptell.nn.weights import renamed

VIT = {
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 256,
    "layer_norm_eps": 1e-6,
}
RAW = tiny_config(backbone={"pixels": "raw"})


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def random_video(*shape):
    return torch.randint(256, (*shape, 3), dtype=torch.uint8)


def imagenet(video):
    return ((video / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)).movedim(
        -1, -3
    )


@pytest.mark.parametrize(("size", "name"), [("full", "AASIST"), ("L", "AASIST-L")])
def test_aasist_matches_its_reference_outputs(shared, size, name):
    expected = {k: torch.from_numpy(v) for k, v in np.load(shared / "aasist/expected.npz").items()}
    network, key = Aasist(size).eval(), name.lower().replace("-", "_")
    network.load_published(Weights(path=shared / "aasist" / f"{name}.pth"))
    close(network.embed(expected["waveform"]), expected[f"{key}_embedding"])
    close(network(expected["waveform"]), expected[f"{key}_logits"])


@pytest.mark.parametrize(
    ("size", "published", "unused"), [("full", 297_866, 512), ("L", 85_306, 272)]
)
def test_aasist_has_the_published_parameters_less_the_unused_norms(size, published, unused):
    assert sum(p.numel() for p in Aasist(size).parameters()) == published - unused


@pytest.mark.parametrize(("size", "depth"), [("M", 2.2), ("L", 5.0)])
def test_x3d_matches_pytorchvideo(tmp_path, monkeypatch, size, depth):
    # pytorchvideo's imports call this, which torch has since removed.
    monkeypatch.setattr(torch.jit, "script", lambda function: function, raising=False)
    from pytorchvideo.models.x3d import create_x3d

    reference = create_x3d(input_clip_length=4, input_crop_size=64, depth_factor=depth)
    video = random_video(2, 4, 64, 64)
    scaled = ((video / 255 - 0.45) / 0.225).permute(0, 4, 1, 2, 3)
    for module in scrambled(reference).modules():
        if isinstance(module, torch.nn.BatchNorm3d):
            module.train().momentum = 1  # real statistics keep 55 layers' output at a sane size
    reference(scaled)
    reference.eval()
    torch.save({"model_state": reference.state_dict()}, tmp_path / "x3d.pyth")
    network = X3d(size).eval()
    network.load_published(Weights(path=tmp_path / "x3d.pyth"))
    expected = reference.blocks[5].pool(torch.nn.Sequential(*reference.blocks[:5])(scaled))
    assert expected.std() > 0.05
    close(network(video, per_frame=False)[:, 0], expected.flatten(1))


def videomae(folder):
    config = transformers.VideoMAEConfig(
        **VIT, image_size=32, use_mean_pooling=False, decoder_num_hidden_layers=1
    )
    reference = transformers.VideoMAEForPreTraining(config)
    for name, parameter in scrambled(reference).named_parameters():
        if re.search(r"(key|k_proj)\.bias", name):
            parameter.zero_()  # VideoMAE's files have none
    reference.save_pretrained(folder)
    return reference.videomae


def timm_blocks(tensors):
    """Hugging Face's names for a ViT's blocks, as timm has them."""
    tensors = renamed(
        tensors,
        {
            r"^(videomae\.)?encoder\.layer": "blocks",
            r"^(videomae\.)?layernorm": "norm",
            r"layernorm_before": "norm1",
            r"layernorm_after": "norm2",
            r"attention\.output\.dense": "attn.proj",
            r"attention\.attention": "attn",
            r"intermediate\.dense": "mlp.fc1",
            r"output\.dense": "mlp.fc2",
        },
    )
    for name in [name for name in tensors if re.match(r"blocks.*query", name)]:
        parts = [tensors.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        tensors[name.replace("query", "qkv")] = torch.cat(parts)
    return tensors


def video_features(source, video):
    backbone = Backbone(RAW.input, RAW.backbone)
    load_video_encoder(backbone.video_encoder, source)
    return backbone(*backbone.patches(torch.randn(len(video), RAW.input.samples(16)), video))[
        1
    ].flatten(1, 2)


def test_a_videomae_encoder_gives_its_own_features(tmp_path):
    reference, video = videomae(tmp_path), random_video(2, 16, 32, 32)
    close(
        video_features(Weights(path=tmp_path), video), reference(imagenet(video)).last_hidden_state
    )


def test_the_same_in_marlins_layout_which_reads_plain_pixels(tmp_path):
    reference, video = videomae(tmp_path), random_video(2, 16, 32, 32)
    marlin = {
        r"^videomae.*projection": "patch_embedding.projection",
        "fc1": "layers.0.linear",
        "fc2": "layers.1.linear",
    }
    torch.save(
        renamed(timm_blocks(load_file(tmp_path / "model.safetensors")), marlin),
        tmp_path / "marlin.pt",
    )
    expected = reference((video / 255).movedim(-1, -3)).last_hidden_state
    close(video_features(Weights(path=tmp_path / "marlin.pt"), video), expected)


@pytest.mark.parametrize("layout", ["ast", "audiomae"])
def test_an_audio_encoder_gives_its_own_features(tmp_path, capsys, layout):
    """AST is compared where its patches do not overlap, and without its two extra tokens."""
    bands = 12 if layout == "ast" else 8
    config = transformers.ASTConfig(
        **VIT, num_mel_bins=16 * bands, max_length=128, frequency_stride=16, time_stride=16
    )
    reference = scrambled(transformers.ASTModel(config))
    reference.save_pretrained(tmp_path)
    if layout == "audiomae":
        tensors = timm_blocks(load_file(tmp_path / "model.safetensors"))
        own = {name: tensors.pop(name) for name in list(tensors) if name.startswith("embeddings")}
        table = own["embeddings.position_embeddings"]
        time_first = table[:, 2:].unflatten(1, (bands, 8)).transpose(1, 2).flatten(1, 2)
        tensors |= {
            "cls_token": own["embeddings.cls_token"],
            "pos_embed": torch.cat([table[:, :1], time_first], dim=1),
            "patch_embed.proj.weight": own[
                "embeddings.patch_embeddings.projection.weight"
            ].mT.contiguous(),
            "patch_embed.proj.bias": own["embeddings.patch_embeddings.projection.bias"],
        }
        save_file(tensors, tmp_path / "model.safetensors")

    reference.embeddings.register_forward_hook(lambda _module, _inputs, tokens: tokens[:, 2:])
    spectrogram, encoder = torch.randn(2, 128, 16 * bands), Transformer(256, (8, bands), 64, 2, 2)
    load_audio_encoder(encoder, (8, bands), Weights(path=tmp_path))
    expected = reference(spectrogram).last_hidden_state.unflatten(1, (bands, 8)).transpose(1, 2)
    close(encoder(audio_patches(spectrogram).flatten(1, 2)), expected.flatten(1, 2))
    load_audio_encoder(Transformer(256, (16, 2), 64, 2, 2), (16, 2), Weights(path=tmp_path))
    assert f"resized from (8, {bands}) to (16, 2)" in capsys.readouterr().err


def test_both_stages_of_avff_start_from_the_configured_weights(tmp_path):
    reference = videomae(tmp_path)
    config = tiny_config(backbone={"pixels": "raw", "video_weights": {"path": tmp_path}})
    for backbone in (Pretraining(config).backbone, Finetuning(config, {}).network.backbone):
        close(backbone.video_encoder.norm.weight, reference.layernorm.weight)


@pytest.mark.parametrize(
    ("width", "depth", "message"),
    [
        (64, 3, "blocks.2.* is missing"),
        (64, 1, "blocks.1.* is not expected"),
        (32, 2, r"\(64,.*not \(32,"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, width, depth, message):
    videomae(tmp_path)
    with pytest.raises(LiptellError, match=message):
        load_video_encoder(Transformer(1536, (8, 2, 2), width, depth, 2), Weights(path=tmp_path))


def test_a_checkpoint_that_holds_code_is_not_run(tmp_path):
    torch.save({"model": Weights(path="x")}, tmp_path / "objects.pt")
    with pytest.raises(LiptellError, match="saved as safetensors"):
        X3d("tiny").load_published(Weights(path=tmp_path / "objects.pt"))


@pytest.mark.parametrize("content", [b"", b"hello", torch.ones(1), {"epoch": 3}])
def test_a_file_without_weights_is_named(tmp_path, content):
    file = tmp_path / "other.pt"
    file.write_bytes(content) if isinstance(content, bytes) else torch.save(content, file)
    with pytest.raises(LiptellError, match=r"other\.pt (cannot be read|holds no tensors)"):
        X3d("tiny").load_published(Weights(path=file))


def test_the_probes_encoders_match_transformers(tmp_path):
    config, references = probe_config(tmp_path)
    probe, video, audio = Probe(config), random_video(3, 56, 56), torch.randn(16000)
    probe.load_frozen()
    hidden = references["face"](imagenet(video), output_hidden_states=True).hidden_states
    for ours, theirs in zip(probe.face.layers(video), hidden[1:3], strict=True):
        close(ours.flatten(1, 2), theirs[:, 1:])
    scaled = (audio - audio.mean()) / audio.std(correction=0)
    hidden = references["speech"].wav2vec2(scaled[None], output_hidden_states=True).hidden_states
    close(probe.speech.layers(audio[None])[1][0].T, hidden[0][0])
