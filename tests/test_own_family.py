"""The family that the manual shows, as a folder in a workspace."""

import importlib.util
import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from commands import call
from ruamel.yaml import YAML
from safetensors.torch import save_file
from samples import ROOT, write_model
from test_families import trained
from workspaces import edit

import liptell
import liptell.detectors
from liptell.bundle import CARD, WEIGHTS, Member, read_card
from liptell.clips.spec import ClipSpec
from liptell.core import layout
from liptell.core.settings import read_params
from liptell.family.lookup import as_trained, family_class
from liptell.family.own import KEPT, keep
from liptell.registry.recipe import write_recipe
from liptell.stages import fingerprint, plan
from liptell.stages.configuration import family_configs
from liptell.workspace.bento import _gather
from liptell.workspace.create import create_workspace

PAGE = (ROOT / "docs" / "jobs" / "own-detector.md").read_text()
MODEL, FINETUNING = (Path("detectors/cadence", name) for name in ("model.py", "finetuning.py"))


def start_afresh():
    """As a new process in the working folder would."""
    for name in [name for name in sys.modules if name.startswith("liptell.detectors.cadence")]:
        del sys.modules[name]
    importlib.invalidate_caches()
    importlib.reload(liptell.detectors)
    fingerprint._read.cache_clear()


@pytest.fixture
def root(tmp_path, monkeypatch):
    create_workspace(root := tmp_path / "w", "demo")
    monkeypatch.chdir(root)
    for name, code in re.findall(r"(?ms)^`(detectors/\S+)`.*?```python\n(.*?)```", PAGE):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(code)
    params = YAML().load(layout.PARAMS)
    params["families"].update(YAML().load(re.search(r"(?s)```yaml\n(.*?)```", PAGE)[1])["families"])
    YAML().dump(params, layout.PARAMS)
    start_afresh()
    yield root
    monkeypatch.undo()
    start_afresh()


@pytest.fixture
def model(root, tmp_path):
    config = family_configs(read_params())["cadence"]
    network, _, losses = trained("cadence", config, steps=20)
    assert np.mean(losses[-5:]) < 0.5 * losses[0]
    folder = write_model(tmp_path / "model")
    save_file({f"cadence.{k}": v for k, v in network.state_dict().items()}, folder / WEIGHTS)
    member = Member(
        family="cadence", code=keep("cadence"), config=config.model_dump(), share=1, typical_real=0
    )
    spec = ClipSpec(views=(config.input.view,), jpeg_quality=90)
    read_card(folder).model_copy(update={"members": [member], "clip_spec": spec}).write(folder)
    return folder


def test_a_model_keeps_its_answers_after_an_edit_and_in_a_bento(model, talking, tmp_path):
    shutil.rmtree(KEPT)  # as in a fresh clone
    verdict = liptell.load(model).predict(talking)
    assert (verdict.model.family, verdict.reason) == ("cadence", None)
    edit(MODEL, {"return self.head(": "return 5 + self.head("})
    start_afresh()
    _gather(context := tmp_path / "bento", str(model), gpu=False)
    script = "import liptell, sys; print(liptell.load(sys.argv[1]).predict(sys.argv[2]).score)"
    packed = call(sys.executable, "-c", script, model, talking, cwd=context)
    assert float(packed.stdout) == pytest.approx(verdict.score, abs=1e-4)

    shutil.rmtree(KEPT)
    with pytest.raises(liptell.LiptellError, match="code of 'cadence' that it was trained with"):
        liptell.load(model)


def test_a_running_process_finds_the_first_code_that_a_stage_keeps(root):
    assert not importlib.util.find_spec("liptell.detectors.absent")  # Python notes what it lacks
    script = "from liptell.family.own import keep; print(keep('cadence'))"
    code = call(sys.executable, "-c", script).stdout.strip()
    assert family_class(as_trained("cadence", code), "config").__name__ == "Config"


def test_an_edit_changes_only_the_plans_that_it_affects(root):
    def changed_by(file, changes):
        plan.run(read_params())
        before = {file: file.read_bytes() for file in layout.PLAN.iterdir()}
        edit(file, changes)
        start_afresh()
        plan.run(read_params())
        return {file.stem for file, content in before.items() if file.read_bytes() != content}

    training = {"finetune-cadence", "calibrate", "trial"}
    assert changed_by(FINETUNING, {".any()": ".all()"}) == training
    scoring = {"encode-cadence", "evaluate", "reference"}
    assert changed_by(MODEL, {"stride=4": "stride=2"}) == training | scoring
    write_recipe(root, recipe := root / "recipe.zip")
    assert zipfile.ZipFile(recipe).read(str(MODEL)) == MODEL.read_bytes()
    with pytest.raises(liptell.LiptellError, match=r"finetuning\.py imports its family by name"):
        changed_by(FINETUNING, {"from .model": "from liptell.detectors.cadence.model"})


def test_a_model_folder_brings_no_code_of_its_own(root, model, monkeypatch):
    card = json.loads((model / CARD).read_text())
    for name in ("params.yaml", ".dvc", "detectors", ".liptell"):
        (root / name).rename(model / name)
    monkeypatch.chdir(model)
    start_afresh()
    for member in ({}, {"code": None}, {"family": "..family", "code": None}, {"code": "/../.."}):
        (model / CARD).write_text(json.dumps(card | {"members": [card["members"][0] | member]}))
        with pytest.raises(liptell.LiptellError, match=r"no detector family|is not here"):
            liptell.load(model)
    assert not any("cadence" in name for name in sys.modules)
