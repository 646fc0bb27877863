"""A small demo workspace."""

from commands import call
from ruamel.yaml import YAML

GIT_USER = {
    f"GIT_{role}_{what}": "test" for role in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}
# A third of the demo, with a gate to match: these tests are about the way there, not the model.
QUICK = {
    "speakers: 45": "speakers: 15",
    "epochs: 20": "epochs: 4",
    "epochs: 40": "epochs: 20",
    "fakes_per_video: 0": "fakes_per_video: 2",
    "max_originals: 150": "max_originals: 6",
    "epochs: 90": "epochs: 40",
    "min_videos: 20": "min_videos: 5",
    "min_auc: 0.9": "min_auc: 0.7",
    "min_recall: 0.7": "min_recall: 0.1",
    "max_false_alarm_rate: 0.15": "max_false_alarm_rate: 0.6",
    "max_calibration_error: 0.2": "max_calibration_error: 0.5",
    "videos: 12, max_auc_drop: 0.3, max_error_rise: 0.5": (
        "videos: 4, max_auc_drop: 1, max_error_rise: 1"
    ),
}


def edit(file, changes):
    text = file.read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    file.write_text(text)


def new_workspace(root):
    call("liptell", "init", root, "--preset", "demo", **GIT_USER)
    edit(root / "params.yaml", QUICK)
    return root


def tiny_workspace(root):
    """The least that goes through every stage, with a gate that anything passes. Committed."""
    call("liptell", "init", root, "--preset", "demo", **GIT_USER)
    params = YAML().load(root / "params.yaml")
    params["generate"]["demo"] = {"speakers": 15, "videos_per_speaker": 4}
    del params["families"]["avff"]
    params["families"]["x3a"]["finetune"].update(epochs=2, validations=1)
    gate = params["gate"]
    gate.update(min_videos=3, min_auc=0, min_recall=0, min_lead_over_shortcuts=-1)
    gate.update(max_false_alarm_rate=1, max_calibration_error=1, max_seconds_per_second=100)
    gate["slices"]["min_videos"] = 1000
    gate["stress"] = {"videos": 4, "max_auc_drop": 1, "max_error_rise": 1}
    gate["champion"] = dict.fromkeys(gate["champion"], 1)
    YAML().dump(params, root / "params.yaml")
    commit(root)
    return root


def commit(root):
    call("git", "add", ".", cwd=root)
    call("git", "commit", "--message", "Change", cwd=root, **GIT_USER)
