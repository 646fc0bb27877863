"""The tables of the families' papers, as Markdown. Not a stage: each row trains what it needs."""

from collections.abc import Collection, Iterator

import pandas as pd

from liptell.clips.label import STREAMS, Stream
from liptell.core import layout
from liptell.core.settings import Params
from liptell.datasets import protocols
from liptell.family.lookup import paper_tables
from liptell.family.paper import Figure, Reading, Row, Table
from liptell.stages.crossval import Estimate, ablations, estimate, reseeded
from liptell.stages.rounds import LOGIT, STREAM_LOGITS, round_logits, verdicts

HEADINGS = {"auc": "AUC", "average_precision": "AP", "accuracy": "Accuracy"}


def needed_sources(params: Params) -> set[str]:
    tables = (table for family in params.families for table in paper_tables(family))
    return {row.data for table in tables for row in table.rows}


def left_empty(params: Params, sources: Collection[str]) -> Iterator[str]:
    """A line for each table that needs a data set other than these."""
    for family in params.families:
        for table in paper_tables(family):
            if lacking := {name for row in table.rows for name in _lacking(row, sources)}:
                yield f"{family}: {table.title} (needs {' and '.join(sorted(lacking))})"


def fill(params: Params, seeds: int) -> Iterator[str]:
    """Each table, as soon as it is done."""
    splits, variants = pd.read_parquet(layout.SPLITS), ablations(params)
    sources = set(splits["source"])
    for family in params.families:
        for table in paper_tables(family):
            names = [HEADINGS[figure] for figure in table.figures]
            lines = [["", *names, *(f"Paper's {name}" for name in names)]]
            lines.append(["---"] * len(lines[0]))
            for row in table.rows:
                recipe = variants.get(f"{family}: {row.ablation}" if row.ablation else family)
                if lacking := _lacking(row, sources):
                    ours = [f"needs {' and '.join(lacking)}"] * len(names)
                elif recipe and (found := _measure(row, reseeded(recipe, seeds), splits)):
                    ours = [_cell(found, figure, table) for figure in table.figures]
                else:
                    ours = ["no fakes to test" if recipe else "needs pretraining"] * len(names)
                papers = ("" if x is None else f"{x:.{_digits(table)}f}" for x in row.published)
                lines.append([row.name, *ours, *papers])
            body = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
            yield f"## {family}: {table.title}\n\n{body}\n"


def _lacking(row: Row, sources: Collection[str]) -> list[str]:
    return [name for name in (row.data, row.test_on) if name and name not in sources]


def _measure(row: Row, runs: list[Params], table: pd.DataFrame) -> Estimate | None:
    (family,), settings = runs[0].families, runs[0].split
    splits = protocols.one_source(table, row.data, row.holdout, settings, row.test_on)
    rounds = {row.ablation or row.test_on or row.data: splits}
    if row.leave_out:
        rounds = protocols.leave_one_out(table.assign(split=splits), "category", settings)
        if not set(row.leave_out) <= set(rounds):
            return None
        rounds = {name: rounds[name] for name in row.leave_out}
    parts = [
        pd.concat(
            read(round_logits(run, family, table.assign(split=each), name), row.reading, run)
            for run in runs
        )
        for name, each in rounds.items()
    ]
    return estimate(parts, runs[0])


def read(rows: pd.DataFrame, reading: Reading, params: Params) -> pd.DataFrame:
    """Verdicts. Every reading comes from one training, as in a paper that compares fusions."""

    def by_stream(stream: Stream, also: pd.Series[bool] | bool = False) -> pd.DataFrame:
        """It is not asked to find a fake that leaves it genuine."""
        asked = rows[(rows["label"] == "real") | (rows[f"{stream}_label"] == "fake") | also]
        return verdicts(asked, asked[STREAM_LOGITS[stream]], params)

    if reading == "model":
        return verdicts(rows, rows[LOGIT], params)
    if reading == "max":
        return verdicts(rows, rows[list(STREAM_LOGITS.values())].max(axis=1), params)
    if reading == "decisions":
        video, audio = (by_stream(stream, also=rows["split"] == "test") for stream in STREAMS)
        either = video["verdict"].mask(audio["verdict"] == "fake", "fake")
        return video.assign(verdict=either, score=(either == "fake").astype(float))
    return by_stream(reading)


def _cell(found: Estimate, figure: Figure, table: Table) -> str:
    value, low, high = (
        f"{x * 100 if table.percent else x:.{_digits(table)}f}"
        for x in (getattr(found, figure), *found.intervals[figure])
    )
    return f"{value} ({low}-{high})"


def _digits(table: Table) -> int:
    return 1 if table.percent else 4
