"""Results, laid out for a terminal."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from liptell.clips.clip import REASONS, Findings, seconds
from liptell.evaluation.trust import in_plain_words
from liptell.family.evidence import Modality
from liptell.inference.timeline import Timeline
from liptell.inference.verdict import Failure, Segment, Verdict

if TYPE_CHECKING:
    import pandas as pd

    from liptell.bench.timing import Result
    from liptell.monitoring.comparison import Comparison
    from liptell.monitoring.records import Feedback, Prediction
    from liptell.registry.versions import Version
    from liptell.stages.crossval import Results

COLOURS = {"real": "green", "fake": "red", "inconclusive": "yellow", "error": "magenta"}
STREAMS: dict[Modality, str] = {"video": "face", "audio": "voice", "both": "together"}
BARS, BARS_A_LINE = "▁▂▃▄▅▆▇█", 50

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def show_answer(answer: Verdict | Failure, timeline: Timeline | None) -> None:
    if isinstance(answer, Failure):
        label, score, notes = "error", "", [answer.error.message]
    else:
        label, score = answer.label, _number(answer.score)
        notes = [f"{answer.reason}: {REASONS[answer.reason]}"] if answer.reason else []
        if answer.segments:
            notes.append("at " + ", ".join(map(_segment, answer.segments)))
        notes += answer.warnings
    name = answer.path if answer.path.isprintable() else repr(answer.path)
    console.print(Text.assemble((f"{label:12}", f"bold {COLOURS[label]}"), f" {score:5}  {name}"))
    if timeline and isinstance(answer, Verdict):
        for stream, name in STREAMS.items():
            if stream in timeline.scores:
                console.print(f"{'':20}{name:9}", _bars(timeline, stream, answer.segments), sep="")
    for note in notes:
        console.print(f"{'':20}{note}", style="dim")


def _bars(timeline: Timeline, stream: Modality, segments: list[Segment]) -> Text:
    """Taller is more suspicious, red was judged fake, and a dot was not examined."""
    scores, bars = timeline.scores[stream], Text()
    stride = math.ceil(len(scores) / BARS_A_LINE)
    for first in range(0, len(scores), stride):
        start, end = first * timeline.step, (first + stride) * timeline.step
        flagged = any(
            each.start < end and start < each.end and each.modality in (stream, "both")
            for each in segments
        )
        seen = [score for score in scores[first : first + stride] if score is not None]
        bar = BARS[round(max(seen) * (len(BARS) - 1))] if seen else "·"
        bars.append(bar, COLOURS["fake"] if flagged else "dim")
    return bars


def show_figures(evaluation: dict[str, Any], demo: bool) -> None:
    result = evaluation["overall"]
    who = "unseen speakers" if evaluation["split_by"] == "speaker" else "speakers SEEN in training"
    low, high = (round(x, 2) for x in result["intervals"].get("auc", (0, 0)))
    doubt = f" ({low:.2f}-{high:.2f})" if low < high else ""  # resampling a perfect AUC gives none
    console.print(
        f"{result['real']} real and {result['fake']} fake videos "
        f"of {evaluation['speakers']} {who}: "
        f"AUC {_number(result['auc'])}{doubt}, recall {_number(result['recall'])}, "
        f"false alarms {_number(result['false_alarm_rate'])}, "
        f"inconclusive {_number(result['inconclusive'])}"
    )
    if streams := evaluation["stream_auc"]:
        console.print(
            "Each stream alone: " + ", ".join(f"{k} AUC {v:.3f}" for k, v in streams.items())
        )
    if placed := evaluation["localisation"]:
        console.print(
            f"Localisation: AP@0.5 {placed['ap_50']:.3f}, AP@0.75 {placed['ap_75']:.3f}, "
            f"AR@10 {placed['ar_10']:.3f}"
        )
    if forged := evaluation["forged"]:
        console.print(f"{forged} of them are FORGED, which says little about fakes made otherwise.")
    if unnamed := evaluation["unnamed_speakers"]:
        console.print(f"{unnamed} of them name no speaker; the model may have seen those people.")
    lines = ["Not at all on real video: it has seen only drawn faces."] if demo else []
    console.print("\n  ".join(["How far to trust it:", *(lines or in_plain_words(evaluation))]))


def show_findings(findings: Findings, files: list[Path]) -> None:
    console.print(
        f"{seconds(findings.spans):.2f} s of {findings.duration:.2f} s have a face and speech."
    )
    if findings.reason:
        console.print(
            f"It would never be called real ({findings.reason}): {REASONS[findings.reason]}."
        )
    for line in (*findings.warnings, *(f"Wrote {file}" for file in files)):
        console.print(line)


def show_versions(versions: list[Version]) -> None:
    table = Table("version", "aliases", "family", "created (UTC)", "test AUC", "gate", box=None)
    for version in versions:
        table.add_row(
            str(version.version),
            ", ".join(version.aliases),
            version.family + (" (demo)" if version.demo else ""),
            f"{version.created:%Y-%m-%d %H:%M}",
            _number(version.evaluation["overall"]["auc"]),
            "passed" if version.passed else "refused",
        )
    console.print(table if versions else "No model is registered yet.")


def show_version(version: Version) -> None:
    made, promotion = version.lineage, version.promotion
    commit = (made.commit or "none")[:12] + ", with changes" * made.uncommitted_changes
    facts = {
        "version": ", ".join([str(version.version), *version.aliases]),
        "family": version.family,
        "created": f"{version.created:%Y-%m-%d %H:%M} UTC",
        "gate": "passed" if version.passed else "refused: " + "; ".join(version.reasons),
    }
    if promotion and promotion.done:
        over = f", over version {promotion.previous}" if promotion.previous else ""
        why = f", because: {promotion.reason}" if promotion.reason else ""
        facts["promoted"] = f"{promotion.at:%Y-%m-%d %H:%M} UTC{over}{why}"
    facts |= {"commit": commit, "data": made.data_hash, "liptell": made.liptell}
    for name, fact in (facts | {"MLflow run": version.run_id}).items():
        console.print(f"{name:11} {fact}")
    show_figures(version.evaluation, version.demo)


def show_videos(version: Version, counts: pd.DataFrame) -> None:
    table = Table(box=None, pad_edge=False)
    for name in counts:
        table.add_column(name, justify="left" if name == "data" else "right", overflow="fold")
    for row in counts.itertuples(index=False):
        table.add_row(*map(str, row))
    console.print(table)
    if before := version.compared_with:
        console.print(f"New videos are those that version {before} lacked, or labelled otherwise.")


def show_estimates(results: Results) -> None:
    table = Table("model", "round", "AUC (95% interval)", "AP", "accuracy", "balanced", box=None)
    for model, rounds in results.items():
        for name, each in rounds.items():
            if each:
                low, high = each.intervals["auc"]
                rest = each.average_precision, each.accuracy, each.balanced_accuracy
                area = f"{each.auc:.3f} ({low:.3f}-{high:.3f})"
                table.add_row(model if name == "overall" else "", name, area, *map(_number, rest))
    console.print(table)


def show_predictions(predictions: list[Prediction], truths: dict[str, Feedback]) -> None:
    for each in predictions:
        line = f"{each.id}  {each.at:%Y-%m-%d %H:%M}  {each.label:12} {_number(each.score):5}"
        if truth := truths.get(each.id):
            line += f"  feedback: {truth.label}" + (", approved" if truth.approved else "")
        console.print(line)
    if not predictions:
        console.print("There are none.")


def show_comparison(comparison: Comparison) -> None:
    labels, known = ("real", "fake", "inconclusive"), comparison.with_feedback
    table = Table("", "model", *labels, "false alarms", "missed fakes", box=None)
    for name, side in (("served", comparison.served), ("shadow", comparison.challenger)):
        table.add_row(
            name,
            f"{side.model.family} {side.model.version or ''}",
            *(str(side.labels.get(label, 0)) for label in labels),
            f"{side.false_alarms} of {known.get('real', 0)}",
            f"{side.missed_fakes} of {known.get('fake', 0)}",
        )
    console.print(table)
    console.print(
        f"They disagree on {len(comparison.disagreements)} of {comparison.videos} videos, and "
        f"their scores differ by {_number(comparison.score_difference)} on average. "
        "Errors are counted where there is feedback."
    )


def show_timings(results: list[Result]) -> None:
    columns = "ours (s)", "baseline (s)", "ratio", "against it, tuned", "of the hardware's limit"
    table = Table("work", *columns, box=None)
    for each in results:
        tuned = f"{each.tuned_s / each.ours_s:.1f}x" if each.tuned_s else "-"
        times = map(_number, (each.ours_s, each.baseline_s))
        table.add_row(each.name, *times, f"{each.ratio:.1f}x", tuned, f"{each.share_of_limit:.0%}")
    console.print(table)


def _segment(segment: Segment) -> str:
    return f"{segment.start:.1f}-{segment.end:.1f} s ({segment.modality})"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
