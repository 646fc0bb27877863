"""Each stage and command at one size and at ten times it, for docs/speed.md.

python tests/measure_growth.py [videos|celebrities|seconds|uploads|megabytes|rows|files|...]...

Each is timed in a fresh process that has imported everything, so only its work counts. Memory is
the most that this process grew by; that of the decoders, which have their own, is not counted.
"""

import gc
import multiprocessing
import os
import pkgutil
import re
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import chdir
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from commands import call, serving
from dvc.cli import main as dvc
from registries import register
from ruamel.yaml import YAML
from samples import noise_clip, write_model
from tables import verdicts
from traffic import predictions, reference

import liptell
from liptell.cli.app import app
from liptell.clips.marks import FINGERPRINTS, MARK_BITS
from liptell.clips.spec import ClipSpec, View
from liptell.clips.store import ClipStore, clip_arrays
from liptell.clips.update import update_shards
from liptell.core import layout
from liptell.core.progress import console
from liptell.datasets.published import CATEGORIES
from liptell.forge.demo.performance import perform
from liptell.media.encode import write_mp4
from liptell.monitoring.log import HOUR, PredictionLog
from liptell.monitoring.records import Prediction, time_of
from liptell.registry import candidates
from liptell.registry.tracking import connect
from liptell.registry.versions import NAME, Registry
from liptell.workspace.create import create_workspace
from liptell.workspace.intake import INBOX, take_in
from liptell.workspace.pipeline import stage_graph

IMPORTED = re.compile(r"liptell\.(cli|stages|detectors|evaluation|forge|workspace|validation)")
LAZY = ["torch._dynamo", "sklearn.ensemble", "sklearn.manifold", "mlflow.store.db.utils"]
MODEL = f"--model {layout.MODEL}"


def draw(count, epochs):
    """Have the workspace draw so many videos, of 2.4 s. Training's steps grow with them."""
    params = YAML().load(layout.PARAMS)
    params["generate"]["demo"]["speakers"] = count // 6
    params["gate"]["min_videos"] = 3
    params["gate"]["stress"]["videos"] = max(count // 15, 4)
    avff, x3a = params["families"].values()
    for schedule in (avff["pretrain"], avff["finetune"], x3a["finetune"]):
        schedule.update(epochs=epochs, validations=1)
    YAML().dump(params, layout.PARAMS)
    connect()


def videos(count):
    draw(count, epochs=3)
    for stage in stage_graph(Path.cwd()):
        yield stage, "stage " + stage.replace("@", " ")
    yield "liptell forge, on a tenth", "forge data/demo --split gate --fakes-per-video 2 --out new"
    yield "liptell predict", f"predict data/demo {MODEL}"
    yield "liptell evaluate", f"evaluate data/demo {MODEL}"
    call("dvc", "commit", "--force")
    yield "liptell crossval", "crossval --folds 2"
    version = candidates.register(Path.cwd(), [], None).version
    yield "liptell models data", f"models data {version} --out videos.csv"
    yield "liptell models restore", f"models restore {version} --out ../restored"


def celebrities(count):
    """Drawn videos that pass for FakeAVCeleb's, in each of its categories."""
    draw(count, epochs=1)
    call("dvc", "repro", "generate")
    table = pd.read_csv(manifest := layout.DATA / "demo/manifest.csv")
    fake = table["label"] == "fake"
    table.loc[fake, "category"] = list(islice(cycle(CATEGORIES.values()), fake.sum()))
    table.assign(source="fakeavceleb").to_csv(manifest, index=False)
    call("dvc", "commit", "--force", "generate")
    call("dvc", "repro", "encode")
    yield "liptell tables", "tables"


def seconds(length):
    """Of one drawn video."""
    layout.ARTIFACTS.mkdir()
    write_model(layout.MODEL, cut=-100, families=("avff", "x3a"))
    frames, sound = perform(0, 0, "", 3)
    write_mp4(Path("long.mp4"), frames * (length // 3), np.tile(sound, length // 3))
    yield "liptell predict", f"predict long.mp4 {MODEL}"
    yield "liptell inspect", "inspect long.mp4 --out seen"
    yield "liptell forge", "forge long.mp4 --out forged --max-seconds 3"
    with serving(*MODEL.split(), cwd=Path.cwd()) as client:
        yield "POST /predict", partial(post, client.base_url, Path("long.mp4"), 1)


def uploads(count):
    """Of 2.4 s, from four clients."""
    layout.ARTIFACTS.mkdir()
    write_model(layout.MODEL, families=("avff", "x3a"))
    write_mp4(video := Path("short.mp4"), *perform(0, 0, ""))
    with serving(*MODEL.split(), cwd=Path.cwd()) as client:
        post(client.base_url, video, 4)
        yield "POST /predict", partial(post, client.base_url, video, count)


def post(url, video, count):
    def once(_):
        client.post("/predict", files={"video": video.read_bytes()}).raise_for_status()

    client = httpx.Client(base_url=url, timeout=60, trust_env=False)
    with client, ThreadPoolExecutor(4) as clients:
        list(clients.map(once, range(count)))


def megabytes(size):
    """Of weights, which are exported to OpenVINO the first time. A block of each stream is 6.3."""
    layout.ARTIFACTS.mkdir()
    write_model(layout.MODEL, backbone={"width": 256, "depth": round(size / 6.3) - 1})
    yield "liptell build", f"build {MODEL}"
    yield "liptell serve, until it is ready", start_serving


def start_serving():
    with serving(*MODEL.split(), cwd=Path.cwd()) as client:
        client.get("/readyz").raise_for_status()


def write_set(folder, count):
    """Files that are not videos, 20 to a speaker. Three in four are fake, in one of five ways."""
    rows = []
    for i in range(count):
        path, method = folder / f"id{i // 20}" / f"{i}.mp4", f"method{i % 5}" * (i % 4 > 0)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(i))
        label, spans = ("fake", f"{i % 97 / 10}-10") if method else ("real", "")
        rows.append((path.relative_to(folder), label, path.parent.name, method, spans))
    columns = ["path", "label", "speaker", "method", "fake_segments"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "manifest.csv", index=False)


def rows(count):
    """Of a manifest. What decoding and scoring would give is made up."""
    write_set(layout.DATA / "demo", count)
    layout.ARTIFACTS.mkdir()
    yield "liptell data show", "data show data/demo"
    yield from ((stage, f"stage {stage}") for stage in ("manifest", "validate", "split"))

    rng = np.random.default_rng(0)
    facts = pd.DataFrame([each.facts.model_dump() for each in predictions(1000)])
    facts = facts.sample(count, replace=True, random_state=0)
    facts = facts.assign(duration=rng.uniform(2, 20, count), face_coverage=1, speech_coverage=1)
    for stream, column in FINGERPRINTS.items():  # 8 marks each
        facts[column] = list(
            map(bytes, rng.integers(256, size=(count, MARK_BITS[stream]), dtype="B"))
        )
    facts.assign(path=pd.read_parquet(layout.ASSIGNED)["path"].array).to_parquet(layout.FACTS)
    layout.FAILURES.write_text("path,code,message\n")
    yield from ((stage, f"stage {stage}") for stage in ("screen", "audit"))

    write_model(layout.MODEL)
    for split, file in {"gate": layout.TRIAL, "test": layout.VERDICTS}.items():
        table = pd.read_parquet(layout.SPLITS, filters=[("split", "==", split)])
        table = table.sort_values("label", ascending=False, ignore_index=True)
        real = (table["label"] == "real").sum()
        scored = verdicts(rng.beta(1, 4, real), rng.beta(4, 1, len(table) - real))
        proposals = [[(score, 1.0, 9.0)] * (score > 0.5) for score in scored["score"].tolist()]
        scored.assign(**table, duration=10, proposals=proposals).to_parquet(file)
    yield "gate", "stage gate"
    yield "report, with all of evaluate's figures", "stage report"


def files(count):
    """Under DVC, which looks at each for every stage that depends on `data`."""
    write_set(Path("new"), count)
    params = YAML().load(layout.PARAMS)
    params.update(generate={}, datasets={})
    YAML().dump(params, layout.PARAMS)
    yield "liptell data add", "data add new"
    assert not app(["stage", "plan"], standalone_mode=False)
    yield "dvc repro manifest", "dvc repro --single-item manifest"
    yield "the same, unchanged", "dvc repro --single-item manifest"
    write_set(Path("inbox/monday"), count)
    yield "taking in a batch", take_inbox
    yield "the same, with nothing new", take_inbox


def take_inbox():
    os.environ[INBOX] = "inbox"
    assert not take_in(Path.cwd()).refused


def clips(count):
    """Tiny ones, about 100 to a shard. At ten times, not all shards stay open."""
    yield "writing the store", partial(write_store, count)
    yield "the same, with 1% more", partial(write_store, count + count // 100)
    yield "reading it, shuffled", read_store


def write_store(count):
    arrays = clip_arrays(noise_clip(view := View(fps=4, size=16), 0, 0.5))

    def make(keys):
        return (arrays | {"audio": np.full(500, int(key), np.int32)} for key in keys)

    stamps = {str(i): str(i) for i in range(count)}
    update_shards(layout.CLIPS, ClipSpec(views=(view,), jpeg_quality=None), stamps, make, 400_000)


def read_store():
    store = ClipStore(layout.CLIPS)
    for key in np.random.default_rng(0).permutation(list(store)).tolist():
        store[key]


def logged(count):
    """Predictions, ten a second until now."""
    register(Path.cwd(), 0)
    reference().to_parquet(layout.REFERENCE)
    connect().log_artifact(Registry().get(1).run_id, str(layout.REFERENCE), "reports")
    texts = cycle((each.id, each.model_dump_json()) for each in predictions(2000))
    now, log = time.time_ns() // 10**6, Path(PredictionLog().address, Prediction.kind)
    for age, (old, text) in enumerate(islice(texts, count)):
        id_ = f"{now - 100 * age:012x}{old[12:]}"
        (hour := log / f"{time_of(id_):{HOUR}}").mkdir(parents=True, exist_ok=True)
        (hour / f"{id_}.json").write_text(text.replace(old, id_))
    yield "liptell log list", "log list"
    yield "liptell monitor", "monitor"


def versions(count):
    """In the registry."""
    register(Path.cwd(), 0)
    first = (client := connect()).get_model_version(NAME, "1")
    for _ in range(count - 1):
        client.create_model_version(NAME, first.source, first.run_id, first.tags)
    yield "liptell models list", "models list"
    yield "liptell models promote", "models promote 2"
    yield "liptell doctor", "doctor"


USUAL = {
    videos: 30,
    celebrities: 60,
    seconds: 12,
    uploads: 20,
    megabytes: 25,
    rows: 20_000,
    files: 2000,
    clips: 6000,
    logged: 20_000,
    versions: 30,
}


def timed(folder, work):
    """Seconds and megabytes. `work` is a function, or a command line of liptell or DVC."""
    os.chdir(folder)
    os.environ |= dict.fromkeys(("XDG_CACHE_HOME", "BENTOML_HOME"), str(folder.parent))
    os.dup2(os.open("output.txt", os.O_WRONLY | os.O_CREAT), 1)
    console.quiet = True
    gc.freeze()
    began, held = time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if callable(work):
        work()
    elif work.startswith("dvc "):
        assert not dvc(work.split()[1:])
    else:
        assert not app(work.split(), standalone_mode=False)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - held
    return time.perf_counter() - began, grown / 1000


def measure(axis, size, context):
    with tempfile.TemporaryDirectory() as scratch:
        create_workspace(folder := Path(scratch, "workspace"), "demo")
        with chdir(folder):
            for title, work in axis(size):
                with ProcessPoolExecutor(1, context) as fresh:
                    yield title, fresh.submit(timed, folder, work).result()


def main(names):
    context = multiprocessing.get_context("forkserver")
    ours = (module.name for module in pkgutil.walk_packages(liptell.__path__, "liptell."))
    context.set_forkserver_preload([*filter(IMPORTED.match, ours), *LAZY])
    print("| Of | Work | Seconds | At ten times | Ratio | MB | At ten times |\n" + "|---" * 7 + "|")
    for axis, size in USUAL.items():
        if axis.__name__ in names or not names:
            usual = dict(measure(axis, size, context))
            for title, (took, grown) in measure(axis, 10 * size, context):
                before, held = usual[title]
                print(
                    f"| {size:,} {axis.__name__} | {title} | {before:.2f} | {took:.2f} "
                    f"| {took / before:.1f} | {held:.0f} | {grown:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
