"""Versions with random weights, in a workspace's real registry."""

import json
import shutil

import pandas as pd
from samples import write_model

from liptell.core import layout
from liptell.registry import candidates, promotion
from liptell.registry.versions import Registry


def register(root, cut, reasons=(), split_by="speaker", demo=False, videos=()):
    for folder in (root / "artifacts", root / "reports"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    write_model(root / "artifacts" / "model", cut, demo=demo)
    (root / "reports/evaluation.json").write_text(
        json.dumps({"split_by": split_by, "overall": {"auc": 1}})
    )
    rows = pd.DataFrame(videos, columns=["path", "label", "speaker", "split"], dtype=str)
    rows.assign(method="", source="", _why="", _dataset="own").to_parquet(root / layout.SPLITS)
    (root / layout.FAILURES).write_text("path,code\ndata/own/broken.mp4,unreadable\n")
    (root / "reports/gate.json").write_text("{}")
    (root / "dvc.lock").write_text("stages: {preprocess: {deps: [{path: data, md5: abc.dir}]}}")
    (root / "reports/model-card.html").write_text(str(reasons))
    champion = Registry().champion()
    candidate = candidates.register(root, list(reasons), champion and champion.version)
    return candidate.version, promotion.offer(candidate)
