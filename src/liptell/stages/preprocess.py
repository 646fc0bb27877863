"""Turns every video into a clip in the store, and lists those that cannot be trained on."""

import json

import pandas as pd

from liptell.clips.clip import REASONS, Findings, seconds
from liptell.clips.facts import FileFacts
from liptell.clips.marks import FINGERPRINTS
from liptell.clips.shards import Shards
from liptell.clips.store import stored_findings
from liptell.clips.update import stamp
from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.files import write_json
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.datasets.manifest import USE
from liptell.media.pool import ReaderPool
from liptell.stages.configuration import clip_spec, family_configs, pretraining_spec
from liptell.stages.reading import update_clips

FACTS = [
    "path",
    *FileFacts.model_fields,
    "face_coverage",
    "speech_coverage",
    *FINGERPRINTS.values(),
]


def run(params: Params) -> None:
    table = pd.read_parquet(layout.VALIDATED, columns=["path", USE])
    paths = table["path"].tolist()
    spec = clip_spec(params, *family_configs(params).values())
    fewer_views = dict.fromkeys(table["path"][table[USE] == "pretrain"], pretraining_spec(params))
    recorded = json.loads((layout.PLAN / "preprocess.json").read_bytes())
    plan = stamp(recorded["code"], recorded["libraries"])  # each video's views are added to it
    with ReaderPool() as pool:
        errors = update_clips(layout.CLIPS, paths, spec, plan, pool, fewer_views)

    causes = {path: (error.code, error.message) for path, error in errors.items()}
    rows, store = [], Shards(layout.CLIPS)
    for path, arrays in store.skim("findings", *FINGERPRINTS.values()).items():
        findings = stored_findings(arrays)
        if findings.reason:
            causes[path] = findings.reason, REASONS[findings.reason]
        rows.append(
            (path, *_facts(findings), *(arrays[f].tobytes() for f in FINGERPRINTS.values()))
        )
    facts = pd.DataFrame(rows, columns=FACTS)
    facts.to_parquet(layout.FACTS, index=False)

    megabytes = store.nbytes / 1e6
    summary = {
        "videos": len(paths),
        "failed": len(causes),
        "hours": float(facts["duration"].sum()) / 3600,
        "megabytes": megabytes,
    }
    write_json(layout.REPORTS / "preprocess.json", summary)
    failures = [(path, *causes[path]) for path in paths if path in causes]
    pd.DataFrame(failures, columns=["path", "code", "message"]).to_csv(layout.FAILURES, index=False)
    console.print(
        f"{len(paths) - len(failures)} of {len(paths)} videos are usable ({megabytes:.0f} MB)."
    )
    if len(failures) == len(paths):
        raise LiptellError(f"No video is usable. {layout.FAILURES} gives the cause for each.")
    if failures:
        console.print(f"{layout.FAILURES} lists the others, with the cause of each.")


def _facts(findings: Findings) -> list[object]:
    assert findings.facts
    spans = findings.face_spans, findings.speech_spans
    coverages = (seconds(each) / findings.duration if each else 0.0 for each in spans)
    return [*findings.facts.model_dump().values(), *coverages]
