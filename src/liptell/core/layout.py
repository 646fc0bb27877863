"""Where things are in a workspace, relative to its root. `dvc.yaml` names the same paths."""

import os
from pathlib import Path

from liptell.core.errors import LiptellError

PARAMS = Path("params.yaml")
DATA = Path("data")
INTAKE = DATA / "intake"
"""The data set that the flow fills. It is in the pipeline without being listed in params.yaml."""
INTAKE_MANIFEST = DATA / "intake.csv"
INTAKE_FEEDBACK = INTAKE / "feedback"
"""The videos that came from the prediction log, each under its id."""

ARTIFACTS = Path("artifacts")
PLAN = ARTIFACTS / "plan"
MANIFEST = ARTIFACTS / "manifest.parquet"
VALIDATED = ARTIFACTS / "validated.parquet"
ASSIGNED = ARTIFACTS / "assigned.parquet"
CLIPS = ARTIFACTS / "clips"
FACTS = ARTIFACTS / "facts.parquet"
SPLITS = ARTIFACTS / "splits.parquet"
"""The assigned splits, once `screen` has checked the videos in them."""
FORGED_TABLE = ARTIFACTS / "forged" / "manifest.parquet"
FORGED_CLIPS = ARTIFACTS / "forged" / "clips"
FEATURES = ARTIFACTS / "features"
PRETRAINED = ARTIFACTS / "pretrained"
FINETUNED = ARTIFACTS / "finetuned"
MODEL = ARTIFACTS / "model"
SHORTCUTS = ARTIFACTS / "shortcuts.parquet"
REPORT_DATA = ARTIFACTS / "report.json"

REPORTS = Path("reports")
FAILURES = REPORTS / "failures.csv"
VALIDATION = REPORTS / "validation.json"
SCREENING = REPORTS / "screening.json"
AUDIT = REPORTS / "audit.json"
CALIBRATION = REPORTS / "calibration.json"
TRIAL = REPORTS / "trial.parquet"
"""The candidate's verdicts on the videos that the gate judges, as they are and under stress."""
VERDICTS = REPORTS / "verdicts.parquet"
MODEL_CARD = REPORTS / "model-card.html"
"""The report, with the checks that only `liptell run` makes. It is not a stage's output."""
EVALUATION = REPORTS / "evaluation.json"
GATE = REPORTS / "gate.json"
REFERENCE = REPORTS / "reference.parquet"
"""What drift is measured from."""

STATE = Path(".liptell")
"""What is neither in git nor in DVC: the embedded registry, Prefect's records, checkpoints."""
REFUSAL = STATE / "refusal.txt"
"""Why the last stage refused its input. DVC does not pass on how a stage ended."""
RESTORED_CODE = STATE / "code"
"""In a restored workspace: liptell as it was, which the stages then run."""
DASHBOARD = STATE / "evidently"


def find_workspace() -> Path | None:
    """The workspace that the current folder is in."""
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((f for f in folders if (f / PARAMS).is_file() and (f / ".dvc").is_dir()), None)


def workspace_root() -> Path:
    if root := find_workspace():
        return root
    raise LiptellError(
        "This folder is not in a liptell workspace. Make one with `liptell init DIR`."
    )


def state_folder() -> Path:
    """For a service's jobs and log: the workspace's, or outside one the user's."""
    return Path(os.environ.get("LIPTELL_STATE") or (find_workspace() or Path.home()) / STATE)
