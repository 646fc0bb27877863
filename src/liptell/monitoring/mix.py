"""Matching the reference to the share of fakes in traffic. Data sets hold far more than that."""

import pandas as pd

from liptell.core.errors import LiptellError

MIN_REFERENCE = 20
CLEARLY_FEWER = 0.3


def usual_share(reference: pd.DataFrame, window: pd.DataFrame) -> float:
    """From a version's first window, if that holds clearly fewer fakes than the reference.

    More than the reference are never taken as usual.
    """
    fake, flagged = reference["label"] == "fake", reference["verdict"] == "fake"
    own, recall, false_alarms = fake.mean(), flagged[fake].mean(), flagged[~fake].mean()
    judged = window["verdict"][window["verdict"] != "inconclusive"]
    if len(judged) < MIN_REFERENCE or not recall > false_alarms:
        return float(own)
    found = ((judged == "fake").mean() - false_alarms) / (recall - false_alarms)
    least = min(max(1 - (~fake).sum() / MIN_REFERENCE, 0), own)  # that leaves reference enough
    return float(max(found, least) if found < own - CLEARLY_FEWER else own)


def mixed(reference: pd.DataFrame, share: float) -> pd.DataFrame:
    """As many of its videos as can have this share of fakes."""
    wanted = {"fake": share, "real": 1 - share}
    classes = {label: reference[reference["label"] == label] for label in wanted}
    size = min(len(classes[label]) / part for label, part in wanted.items() if part)
    kept = pd.concat(classes[label].head(round(size * part)) for label, part in wanted.items())
    if len(kept) < MIN_REFERENCE:
        raise LiptellError(
            f"The version's reference has {len(kept)} videos at a share of fakes of {share:.2g}, "
            f"and a check needs {MIN_REFERENCE}. Train on more data, or hold more of it out."
        )
    return kept.sort_index()
