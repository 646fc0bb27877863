"""Versions with random weights, in a workspace's real registry."""

import json
import shutil

from samples import write_model

from liptell.registry import candidates, promotion
from liptell.registry.versions import Registry


def register(root, cut, reasons=(), split_by="speaker", demo=False):
    for folder in (root / "artifacts", root / "reports"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    write_model(root / "artifacts" / "model", cut, demo=demo)
    (root / "reports/evaluation.json").write_text(
        json.dumps({"split_by": split_by, "overall": {"auc": 1}})
    )
    (root / "reports/gate.json").write_text("{}")
    (root / "dvc.lock").write_text("stages: {preprocess: {deps: [{path: data, md5: abc.dir}]}}")
    (root / "reports/model-card.html").write_text(str(reasons))
    champion = Registry().champion()
    candidate = candidates.register(root, list(reasons), champion and champion.version)
    return candidate.version, promotion.offer(candidate)
