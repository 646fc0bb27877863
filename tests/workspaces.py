"""A small demo workspace."""

from commands import call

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
