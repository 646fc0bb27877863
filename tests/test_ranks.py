"""Training under torchrun, with two processes that talk over the loopback address."""

import math
import os
import socket
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import psutil
import pytest
import torch
from commands import assert_they_end
from samples import noise_clip, preset, probe_config, tiny_config
from servers import free_ports, in_own_network
from test_training import EXAMPLES, Line
from torch.optim.optimizer import register_optimizer_step_pre_hook

from liptell.clips.label import Label
from liptell.core.errors import LiptellError
from liptell.core.settings import Torchrun
from liptell.family.lookup import family_class
from liptell.nn import ranks
from liptell.stages import plan
from liptell.training import loop
from liptell.training.batches import Batches, Examples
from liptell.training.job import Job
from liptell.training.torchrun import on_every_rank
from liptell.training.validation import adapted_ranking, held_out_losses

ONE_STEP = {"max_steps": 1, "batch_size": 4, "accumulate": 2, "validations": 1}
# Adam's first step is as large for a gradient that is all rounding, and would move validation.
ONE_STEP["learning_rate"] = 1e-12
SIX_STEPS = {"max_steps": 6, "batch_size": 2, "validations": 3}
ABLATED = {"contrast": "window", "masks": "random", "fill": "mask_token"}
LABELS = [
    *[Label(False)] * 2,
    Label(True, True, False, ((0.4, 1.2),)),
    Label(True, False, True),
    Label(True, False, False),
]


def pretraining(**schedule):
    config = tiny_config(pretrain=schedule)
    clips = {str(i): noise_clip(config.input.view, i) for i in range(4)}
    examples = Examples(clips, list(clips), [Label(False)] * 4)
    build = partial(family_class("avff", "pretraining"), config)
    return Job(build, examples, partial(held_out_losses, examples=examples), 0)


def finetuning(family, config):
    build = partial(family_class(family, "finetuning"), config, {})
    clips = {str(i): noise_clip(config.input.view, i) for i in range(len(LABELS))}
    with torch.no_grad():
        encode = build().network.encode
        clips = {key: replace(clip, features=encode(clip)) for key, clip in clips.items()}
    examples = Examples(clips, list(clips), LABELS)
    return Job(build, examples, partial(adapted_ranking, examples=examples), 0)


@patch.object(loop, "has_bf16", lambda _: False)  # its rounding could hide a fault
@patch.object(loop, "MAX_GRADIENT_NORM", math.inf)  # so could clipping, if it is one of scale
@patch("liptell.detectors.probe.finetuning.SOLVED_ON", 64)
def first_step(job, folder):
    """The gradients of a job's only step, its buffers after it, and its figures."""
    gradients = []

    def note(optimizer, *_):
        gradients[:] = [p.grad for group in optimizer.param_groups for p in group["params"]]

    with register_optimizer_step_pre_hook(note):
        phase, progress = job.run(Torchrun(), folder, print)
    return {"gradients": gradients, "buffers": list(phase.buffers()), "row": progress.best_row}


def broken_and_resumed(job, folder):
    validations = [job.validate]  # there is no second one
    broken = replace(job, validate=lambda phase: validations.pop()(phase))
    with pytest.raises(IndexError):
        broken.run(Torchrun(), folder / "broken", print)
    return [vars(job.run(Torchrun(), folder / name, print)[1]) for name in ("broken", "whole")]


def examples_read():
    read = []
    Batches(EXAMPLES, lambda *_: lambda: read.append(1) or {}, 8, seed=0)[0]
    return len(read)


def listening():
    """The addresses at which this rank, its torchrun and the run listen."""
    rank = psutil.Process()
    sockets = [
        each for process in (rank, *rank.parents()[:2]) for each in process.net_connections()
    ]
    return sorted({each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN})


def on_a_rank(jobs, folder, _log):
    results = {name: first_step(job, folder / name) for name, job in jobs.items()}
    results["resumed"] = broken_and_resumed(pretraining(**SIX_STEPS), folder)
    results["read"], results["listening"] = examples_read(), listening()
    torch.save(results, folder / f"rank-{ranks.rank()}.pt")


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    probe = probe_config(tmp_path_factory.mktemp("encoders"))[0]
    probe = probe.model_copy(update={"finetune": probe.finetune.model_copy(update=ONE_STEP)})
    return {
        "avff pretraining": pretraining(**ONE_STEP),
        "avff ablated": pretraining(**ONE_STEP, **ABLATED),
        "avff": finetuning("avff", tiny_config(finetune=ONE_STEP)),
        "x3a": finetuning("x3a", tiny_config("x3a", finetune=ONE_STEP)),
        "probe": finetuning("probe", probe),
    }


@pytest.fixture(scope="module")
def two_ranks(jobs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    job = partial(on_a_rank, jobs, folder)
    with patch.dict(os.environ, GLOO_SOCKET_IFNAME="the-clusters"):
        on_every_rank(job, Torchrun(processes=2), folder / "run", print)
    return [torch.load(folder / f"rank-{rank}.pt") for rank in range(2)]


@pytest.mark.parametrize("name", ["avff pretraining", "avff ablated", "avff", "x3a", "probe"])
def test_two_ranks_give_the_gradients_of_one_process(jobs, two_ranks, tmp_path, name):
    one, two = first_step(jobs[name], tmp_path), two_ranks[0][name]
    torch.testing.assert_close(two, two_ranks[1][name], rtol=0, atol=0)
    assert [x is None for x in two["gradients"]] == [x is None for x in one["gradients"]]
    pairs = [
        (a, b) for a, b in zip(one["gradients"], two["gradients"], strict=True) if a is not None
    ]
    size = math.hypot(*(a.norm() for a, _ in pairs))
    gap = math.hypot(*((a - b).norm() for a, b in pairs)) / size
    print(f"{name}: off by {gap:.1e} of the gradient's length")
    rounding = 2e-3 if name == "x3a" else 1e-5  # batch norm sums long runs, each way in its order
    assert gap < rounding
    for ours, theirs in pairs:
        assert (ours - theirs).norm() < 10 * rounding * ours.norm() + 1e-6 * size
    torch.testing.assert_close(two["buffers"], one["buffers"], rtol=1e-4, atol=1e-5)
    assert two["row"] == pytest.approx(one["row"], rel=1e-3, abs=1e-5)


def test_resuming_is_exact_on_two_ranks(two_ranks):
    for resumed, whole in (rank["resumed"] for rank in two_ranks):
        assert resumed["step"] == 6
        torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_a_rank_reads_only_its_share_of_a_batch(two_ranks):
    assert [rank["read"] for rank in two_ranks] == [4, 4]


def test_one_node_listens_on_loopback_alone(two_ranks):
    assert [rank["listening"] for rank in two_ranks] == [["127.0.0.1"]] * 2


def ever_worse(phase):
    assert listening() == ["127.0.0.1"]  # which is the nodes' `address`
    return {"objective": phase.level.item()}


def test_two_nodes_stop_early_together_and_log_each_row_once(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    nodes = Torchrun(other_nodes=["sh -c"], address=f"127.0.0.1:{free_ports(1)[0]}")
    job, rows = Job(partial(Line, patience=2), EXAMPLES, ever_worse, 0), []
    phase, progress = in_own_network(job.run, nodes, tmp_path, rows.append)
    assert [row["step"] for row in rows] == [1, 2, 3]
    assert rows == progress.history
    assert phase.level.item() == rows[0]["val_objective"]
    assert [file.name for file in tmp_path.iterdir()] == ["state.pt"]


def fail_on_the_second(log):
    log({"pid": os.getpid()})
    torch.distributed.barrier()
    if ranks.rank():
        raise LiptellError("The second rank's own words.")
    torch.distributed.barrier()


def test_one_ranks_error_ends_the_run_and_is_all_that_is_said(tmp_path, capfd):
    processes = []

    def note(row):
        processes.append(psutil.Process(row["pid"]))

    with pytest.raises(LiptellError, match=r"^The second rank's own words\.$"):
        on_every_rank(fail_on_the_second, Torchrun(processes=2), tmp_path, note)
    assert len(processes) == 2
    assert_they_end(processes)
    assert "Traceback" not in capfd.readouterr().err


def test_a_node_that_cannot_be_reached_is_named(tmp_path):
    nodes = Torchrun(other_nodes=["false"], address=f"127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(LiptellError, match=r"node 1 \(`false`\) ended with status 1"):
        in_own_network(on_every_rank, print, nodes, tmp_path, print)


def test_an_address_that_cannot_serve_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for host, cause in (("127.0.0.1", "in use"), ("localhost", "no other node can reach")):
            nodes = Torchrun(other_nodes=["false"], address=f"{host}:{taken.getsockname()[1]}")
            with pytest.raises(LiptellError, match=cause):
                on_every_rank(print, nodes, tmp_path, print)


def test_a_batch_that_cannot_be_shared_is_refused_before_any_work():
    with pytest.raises(LiptellError, match=r"avff\.pretrain\.batch_size is 16.* 3 processes"):
        plan.run(preset("demo").model_copy(update={"torchrun": Torchrun(processes=3)}))
