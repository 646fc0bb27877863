"""The compiled networks against the plain ones, and the benchmark."""

import copy
import json

import numpy as np
import pytest
import torch
from commands import call
from safetensors.torch import load_file
from samples import noise_clip, probe_config, scrambled, tiny_config, write_model

from liptell.bundle import WEIGHTS, read_card
from liptell.detectors.probe import model as probe_model
from liptell.family.lookup import family_class
from liptell.inference import runtime
from liptell.inference.ensemble import Ensemble, examine
from liptell.nn.device import best_device, has_bf16
from liptell.stages import precision

pytestmark = pytest.mark.slow

CHANGES = {
    "avff": {"backbone": {"width": 256, "depth": 1}},
    "x3a": {"backbone": {"video": "tiny", "audio": "L"}},
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "liptell"


def network_of(family, folder, monkeypatch):
    monkeypatch.setattr(probe_model, "WORTH_COMPILING", 0)
    config = (
        probe_config(folder)[0] if family == "probe" else tiny_config(family, **CHANGES[family])
    )
    torch.manual_seed(0)
    network = scrambled(family_class(family, "model")(config)).to(best_device())
    if family == "x3a":  # the smallest X3D that is not left alone would take a minute
        network.config = config.model_copy(
            update={"backbone": config.backbone.model_copy(update={"video": "XS"})}
        )
    return network


def distance(network, kind, seconds=(0.9, 2.3)):
    """The largest relative change in the embedding, over clips of several lengths."""
    runtime.accelerate(fast := copy.deepcopy(network), kind)
    clips = [noise_clip(network.config.input.view, i, each) for i, each in enumerate(seconds)]
    pairs = [(examine(fast, clip).embedding, examine(network, clip).embedding) for clip in clips]
    return max(np.linalg.norm(ours - plain) / np.linalg.norm(plain) for ours, plain in pairs)


@pytest.mark.parametrize("family", ["avff", "probe", "x3a"])
def test_each_precision_is_as_close_as_it_should_be(family, tmp_path, monkeypatch, cache, capfd):
    network = network_of(family, tmp_path, monkeypatch)
    assert distance(network, "fp32") < 1e-3
    assert "leaked semaphore" not in capfd.readouterr().err
    if network.device.type == "cpu":
        assert len(list(cache.glob("*/graph.xml"))) == len(network.heavy())
    if has_bf16(network.device):
        assert 1e-5 < distance(network, "bf16") < 0.05
    if has_bf16(network.device) and family == "avff":
        assert distance(network, "bf16") <= distance(network, "int8") < 0.1


def test_new_weights_are_compiled_anew_and_a_plain_processor_is_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "has_bf16", lambda _: False)
    network = network_of("probe", tmp_path, monkeypatch)
    assert distance(network, "int8") < 1e-3
    with torch.no_grad():
        network.face.embed.weight.neg_()
    assert distance(network, "int8") < 1e-3


@pytest.mark.skipif(not has_bf16(torch.device("cpu")), reason="needs a processor with bf16")
def test_calibration_keeps_the_lowest_precision_that_moves_no_score(tmp_path, monkeypatch):
    card = read_card(folder := write_model(tmp_path / "model", **CHANGES["avff"]))
    clips = {str(i): noise_clip(card.clip_spec.views[0], i) for i in range(3)}
    monkeypatch.setattr(precision, "open_store", lambda: clips)
    weights = load_file(folder / WEIGHTS)
    exact = Ensemble(card.members, weights, "fp32")
    logits = {path: exact.examine(clip).logit for path, clip in clips.items()}
    assert precision.lowest_precision(card, weights, logits) == "int8"
    assert precision.lowest_precision(card, weights, logits | {"2": logits["2"] + 0.2}) == "fp32"


class TwoFaced(torch.nn.Module):
    """It computes one thing while it is being exported and another afterwards."""

    def forward(self, x):
        return x + 1 if torch.compiler.is_exporting() else x + 2


def test_a_graph_that_comes_out_wrong_is_not_used(cache):
    assert runtime._Compiled(TwoFaced(), "forward", 0, "fp32")(torch.zeros(1, 3)).tolist() == [
        [2] * 3
    ]
    assert not list(cache.glob("*/graph.xml"))


def test_bench_gives_a_ratio():
    pytest.importorskip("decord")
    (result,) = json.loads(call("liptell", "bench", "preprocess_small", "--json").stdout)
    assert result["name"] == "preprocess_small"
    assert result["ratio"] == pytest.approx(result["baseline_s"] / result["ours_s"])
    assert "There are: avff_window" in call("liptell", "bench", "fast", status=1).stderr
