"""How often the drift check alarms on resampled windows of real clips, shifted and not.

    python tests/measure_drift.py MODEL_FOLDER TALKS_FOLDER GRID_FOLDER --cache FILE

Each clip is scored once a condition, into the cache; an interrupted run goes on from there. Exits
with 1 if a figure that has a bound misses it.
"""

import json
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from liptell.core.settings import read_params
from liptell.datasets.manifest import read_manifest
from liptell.evaluation.shifts import write_shifted
from liptell.inference.detector import Detector
from liptell.monitoring.drift import compare
from liptell.monitoring.embeddings import with_embedding_signals
from liptell.monitoring.mix import mixed, usual_share
from liptell.monitoring.records import Prediction, new_id
from liptell.monitoring.signals import observations

PRESET = Path(__file__).parents[1] / "src/liptell/workspace/presets/small.yaml"
GRID_CLIPS, SHIFTED_CLIPS, REFERENCE = 155, 300, 130
SHIFTS = ("re-encoded", "telephone", "muted")
BOUNDS = {
    **dict.fromkeys(["unshifted", "unshifted, other speakers"], (0, 0.02)),
    **dict.fromkeys(["re-encoded", "telephone", "a third muted", "new source"], (0.95, 1)),
}


def choose_clips(talks, grid):
    sentences = read_manifest(grid / "manifest.csv").sample(GRID_CLIPS, random_state=0)
    clips = pd.concat([read_manifest(talks / "manifest.csv"), sentences.assign(source="grid")])
    return clips.sample(frac=1, random_state=0).reset_index(drop=True)


def score(model, clips, cache):
    """For each condition, the clips' observations under the clips' index."""
    cache.touch()
    done = {(c, p): entry for c, p, entry in map(json.loads, cache.read_text().splitlines())}
    wanted = {"none": clips["path"]} | dict.fromkeys(SHIFTS, clips["path"][:SHIFTED_CLIPS])
    missing = [(c, p) for c, paths in wanted.items() for p in paths if (c, p) not in done]
    with ProcessPoolExecutor() as pool, cache.open("a", buffering=1) as file:
        for key, entry in zip(missing, pool.map(partial(_predict, model), missing), strict=True):
            done[key] = entry
            file.write(json.dumps([*key, entry]) + "\n")
    return {
        condition: observations(Prediction(**done[condition, path]) for path in paths).join(
            clips[["label", "speaker", "source"]]
        )
        for condition, paths in wanted.items()
    }


def _predict(model, key, detectors={}):  # noqa: B006, one for each process
    import torch

    from liptell.media.read import read_clip

    torch.set_num_threads(1)
    detector = detectors.get(model) or detectors.setdefault(model, Detector(model))
    condition, path = key[0], Path(key[1])
    with tempfile.TemporaryDirectory() as folder:
        if condition != "none":
            write_shifted(path, condition, path := Path(folder, "shifted.mp4"))
        assessment = detector.assess(read_clip(path, detector.card.clip_spec), "")
    return Prediction.of(new_id(), assessment).model_dump(mode="json")


def trials(tables, seed, windows, size):
    """One cut's windows, each as (condition, reference, window)."""
    rng, clean = np.random.default_rng(seed), tables["none"]

    def draw(table, count):
        return table.sample(count, replace=count > len(table), random_state=rng)

    def mix(shifted, others, share):
        count = rng.binomial(size, share)
        part = draw(shifted, count)
        return pd.concat([part, draw(others.drop(part.index, errors="ignore"), size - count)])

    reference = draw(clean, REFERENCE)
    pool = {name: table.drop(reference.index, errors="ignore") for name, table in tables.items()}
    talks = clean[clean["source"] != "grid"]
    speakers = rng.permutation(talks["speaker"].unique())
    held = talks["speaker"].isin(speakers[: round(0.4 * len(speakers))])
    sources = sorted(clean["source"].unique())
    for number in range(windows):
        yield "unshifted", reference, draw(pool["none"], size)
        for name in ("re-encoded", "telephone"):
            yield name, reference, draw(pool[name], size)
        yield "a third muted", reference, mix(pool["muted"], pool["none"], 1 / 3)
        source = sources[number % len(sources)]
        new, without = clean[clean["source"] == source], reference[reference["source"] != source]
        yield "new source", without, draw(new, size)
        known = pool["none"][pool["none"]["source"] != source]
        yield "a third from a new source", without, mix(new, known, 1 / 3)
        yield "a third by telephone", reference, mix(pool["telephone"], pool["none"], 1 / 3)
        yield "unshifted, other speakers", talks[held], draw(talks[~held], size)
    new = {name: table[table.index.isin(talks.index[~held])] for name, table in tables.items()}
    for _ in range(windows):
        yield "re-encoded, other speakers", talks[held], draw(new["re-encoded"], size)
        third = mix(new["telephone"], new["none"], 1 / 3)
        yield "a third by telephone, other speakers", talks[held], third


def measure_cut(tables, windows, size, seed):
    min_effect, results = read_params(PRESET).monitor.min_effect, []
    for condition, reference, window in trials(tables, seed, windows, size):
        thinned = mixed(reference, usual_share(reference, window))  # as a version's first window
        both = with_embedding_signals(thinned, window.reset_index(drop=True))
        moved = [each.signal for each in compare(*both, min_effect) if each.moved]
        results.append((condition, seed, bool(moved), moved))
    return results


def main(
    model: Path,
    talks: Path,
    grid: Path,
    cache: Annotated[Path, typer.Option()],
    first_seed: int = 1000,
    cuts: int = 50,
    windows: int = 1000,
    size: int = 100,
):
    tables = score(model, choose_clips(talks, grid), cache)
    measure = partial(measure_cut, tables, windows // cuts, size)
    with ProcessPoolExecutor() as pool:
        rows = [
            row for cut in pool.map(measure, range(first_seed, first_seed + cuts)) for row in cut
        ]
    missed = False
    table = pd.DataFrame(rows, columns=["condition", "cut", "alarm", "moved"])
    for condition, part in table.groupby("condition", sort=False):
        rate, by_cut = part["alarm"].mean(), part.groupby("cut")["alarm"].mean()
        low, high = BOUNDS.get(condition, (0, 1))
        missed |= not low <= rate <= high
        causes = Counter(part["moved"].sum()).most_common(5)
        print(
            f"{condition:36} {rate:6.1%} of {len(part)}, by cut {by_cut.min():.0%} to "
            f"{by_cut.max():.0%}: " + ", ".join(f"{k} {n / len(part):.0%}" for k, n in causes)
        )
    sys.exit(int(missed))


if __name__ == "__main__":
    typer.run(main)
