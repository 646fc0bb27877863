"""Writes tests/stored/VERSION.tar.xz: a tiny workspace with a sample of each stored format.

Run it for each release, and never again for one that is out: test_stored.py opens them all.
The model has random weights, and the one video is drawn.
"""

import shutil
import sqlite3
import tarfile
from contextlib import chdir, closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from safetensors.torch import save_file
from samples import ROOT, preset, scrambled, tiny_config

import liptell
from liptell.bundle import WEIGHTS, Calibration, Member, ModelCard, speaker_mark
from liptell.clips.store import ClipStore
from liptell.clips.update import stamp, update_shards
from liptell.core import layout
from liptell.core.files import write_json
from liptell.datasets.layouts import read_dataset
from liptell.evaluation.results import tabulate
from liptell.evaluation.robustness import STRESS
from liptell.family.lookup import family_class, family_config
from liptell.forge.demo.performance import perform
from liptell.media.encode import write_mp4
from liptell.media.pool import ReaderPool
from liptell.monitoring.check import Check
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Deletion, Feedback, Prediction, Shadow, time_of
from liptell.monitoring.signals import observations
from liptell.registry import candidates, promotion
from liptell.registry.tracking import PATH_COLUMNS
from liptell.serving.jobs import Jobs
from liptell.serving.schemas import LoggedVerdict
from liptell.serving.uploads import Upload
from liptell.stages.configuration import clip_spec
from liptell.stages.reading import update_clips
from liptell.workspace.create import create_workspace
from liptell.workspace.data import add_dataset
from liptell.workspace.sources import open_source

ID, WAITING = "019b76daa800" + "a" * 20, "019b76daa801" + "b" * 20
VIDEO, EMPTY = "data/calls/call.mp4", "data/calls/empty.mp4"
MANIFEST = """path,label,speaker,donor,method,audio_label,fake_segments,room
call.mp4,fake,Zoë,bob,dub,fake,0.2-0.6,2
empty.mp4,real,bob,,,,,3
"""
KEPT = ("params.yaml", "data/calls.csv", "data/calls/call.mp4", ".dvc/config")
KEPT += (layout.MODEL, layout.CLIPS, layout.FEATURES, layout.STATE)


def write_data(folder):
    folder.mkdir()
    write_mp4(folder / "call.mp4", *perform(0, 0, "", 1.4))
    (folder / "empty.mp4").write_text("404")
    (folder / "manifest.csv").write_text(MANIFEST, "utf-8")
    with open_source(str(folder)) as source:
        add_dataset(Path.cwd(), source, read_dataset(folder), "calls", "all")


def write_model():
    """Of every family. Returns the probe, which has features to store."""
    probe = preset("small").families["probe"]
    probe["input"]["size"] = 56
    probe["backbone"]["face"] |= {"width": 8, "heads": 1, "layers": 1}
    probe["backbone"]["speech"] |= {"channels": 8, "width": 16}
    configs = {
        "avff": tiny_config(backbone={"width": 8, "depth": 1}),
        "probe": family_config("probe", probe, "the sample"),
        "x3a": tiny_config("x3a"),
    }
    torch.manual_seed(0)
    networks = torch.nn.ModuleDict({f: family_class(f, "model")(c) for f, c in configs.items()})
    for tensor in scrambled(networks).state_dict().values():
        if tensor.is_floating_point():
            tensor.mul_(8).round_().div_(8)  # so that it compresses
    layout.MODEL.mkdir(parents=True)
    save_file(networks.state_dict(), layout.MODEL / WEIGHTS)
    ModelCard(
        members=[
            Member(family=family, config=config.model_dump(), share=1 / 3, typical_real=-1)
            for family, config in configs.items()
        ],
        clip_spec=clip_spec(preset("demo"), *configs.values()),
        calibration=Calibration(slope=1, intercept=0, cut=-9, fake_share=0.5, false_alarm_rate=0.1),
        demo=True,
        seen_speakers=[speaker_mark("bob")],
    ).write(layout.MODEL)
    return networks["probe"]


@torch.inference_mode()
def write_stores(spec, probe):
    with ReaderPool(1) as pool:
        update_clips(layout.CLIPS, [VIDEO, EMPTY], spec, "a plan", pool)
    clip = ClipStore(layout.CLIPS)[VIDEO]
    stamps = {VIDEO: stamp("a plan")}
    update_shards(layout.FEATURES / "probe", spec, stamps, lambda _: [dict(probe.encode(clip))])
    return clip


def write_registry(card, assessment):
    """Version 1 passed the gate. Version 2 did not, and was promoted by hand."""
    layout.REPORTS.mkdir()
    rows = read_dataset(Path("data/calls.csv")).table
    rows.assign(split=["gate", "train"], _why="", _dataset="calls").to_parquet(layout.SPLITS)
    layout.FAILURES.write_text(f"path,code,message\n{EMPTY},unreadable,it is no video\n")
    tabulate(rows[:1], [assessment], card).assign(**{STRESS: ""}).to_parquet(layout.TRIAL)
    seen = observations([Prediction.of(ID, assessment)])
    seen.assign(label="fake", speaker=0).to_parquet(layout.REFERENCE)
    layout.MODEL_CARD.write_text("<h1>A model card</h1>")
    layout.GATE.write_text("{}")
    Path("dvc.lock").write_text("stages: {preprocess: {deps: [{path: data, md5: abc.dir}]}}")
    (code := Path("../liptell/__init__.py").resolve()).parent.mkdir()
    code.write_text('"""In a real recipe, all of liptell is here."""\n')
    with patch.object(liptell, "__file__", str(code)):
        write_json(layout.EVALUATION, {"split_by": "speaker", "overall": {"auc": 0.9}})
        promotion.offer(candidates.register(Path.cwd(), [], None))
        write_json(layout.EVALUATION, {"split_by": "speaker", "overall": {"auc": 0.6}})
        candidates.register(Path.cwd(), ["AUC is 0.600"], 1)
    promotion.promote(2, "a trial")
    with closing(sqlite3.connect(layout.STATE / "mlflow.db", isolation_level=None)) as database:
        for table, column in (*PATH_COLUMNS, ("experiments", "artifact_location")):
            update = f"update {table} set {column} = replace({column}, ?, '/elsewhere')"
            database.execute(update, (str(Path.cwd()),))
        database.execute("vacuum")


def write_log_and_jobs(assessment):
    log, jobs, at = PredictionLog(), Jobs(), time_of(ID)
    log.add(Prediction.of(ID, assessment))
    log.add(Shadow.of(ID, assessment))
    log.add(Feedback(id=ID, at=at, label="fake", approved=True, speaker="Zoë"))
    log.add(Check(id=WAITING, at=at, outcome="no_drift", summary="No drift.", through=ID))
    log.add(Deletion(id=WAITING))
    log.add_video(ID, Path(EMPTY))
    for id_ in (ID, WAITING):
        jobs.add(Upload(id_, "call.mp4", Path(shutil.copy(EMPTY, "upload"))))
    with jobs.claim() as (job, _):
        verdict = LoggedVerdict.of(ID, assessment)
        jobs.update(job, status="done", progress=1, attempts=1, verdict=verdict)


def main():
    (file := ROOT / "tests" / "stored" / f"{version('liptell')}.tar.xz").parent.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        create_workspace(root := Path(scratch, "workspace"), "demo")
        with chdir(root), tarfile.open(file, "w:xz") as archive:
            write_data(Path(scratch, "calls"))
            probe = write_model()
            detector = liptell.load(layout.MODEL)
            assessment = detector.assess(write_stores(detector.card.clip_spec, probe), VIDEO)
            write_registry(detector.card, assessment)
            write_log_and_jobs(assessment)
            for path in sorted(p for top in map(Path, KEPT) for p in (top, *top.rglob("*"))):
                if path.is_file() and path.suffix != ".lock" and path.name != "lock":
                    assert scratch.encode() not in path.read_bytes(), path
                    archive.add(path)
    print(f"Wrote {file}: {file.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
