"""The workflow that users copy: its own commands, on a fresh clone of a workspace."""

import json
import re
import shutil

import pytest
from commands import call
from markdown_it import MarkdownIt
from ruamel.yaml import YAML
from samples import ROOT
from workspaces import commit, edit

WORKFLOW = ROOT / "docs" / "metrics.yml"
NAME = "```\r@everyone | <img src=x>\n# [dub](y)"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_finds_nothing():
    assert not call("actionlint", WORKFLOW).stdout


@pytest.mark.pipeline
def test_it_compares_what_was_pushed_and_keeps_text_as_text(copy, tmp_path):
    call("dvc", "remote", "add", "--default", "store", tmp_path / "remote", cwd=copy)
    commit(copy)
    call("dvc", "push", cwd=copy)
    base = call("git", "rev-parse", "HEAD", cwd=copy).stdout.strip()
    edit(copy / "params.yaml", {"false_alarm_rate: 0.04": "false_alarm_rate: 0.05"})
    figures = json.loads((file := copy / "reports/evaluation.json").read_text())
    figures["overall"]["auc"] = 0.125
    file.write_text(json.dumps(figures | {"slices": {"method": {NAME: {"auc": 1}}}}))
    call("dvc", "commit", "--force", "evaluate", cwd=copy)
    commit(copy)
    call("git", "clone", copy, clone := tmp_path / "clone")

    steps = YAML(typ="safe").load(WORKFLOW)["jobs"]["diff"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps)
    (lines,) = (step["run"] for step in steps if step.get("name") == "Compare")
    compare = "bash", "-eo", "pipefail", "-c", lines
    runner = {"cwd": clone, "BASE": base, "RUNNER_TEMP": str(tmp_path)}
    assert "Run: dvc push" in call(*compare, status=1, **runner).stdout
    call("dvc", "push", "evaluate", cwd=copy)
    call(*compare, **runner)
    (comment,) = MarkdownIt().parse((tmp_path / "comment.md").read_bytes().decode())
    assert comment.type == "code_block"
    assert re.search(r"calibration.false_alarm_rate +0.04 +0.05", comment.content)
    assert re.search(r"reports/evaluation.json +overall.auc +[\d.]+ +0.125 ", comment.content)
    assert "<img src=x>" in comment.content
