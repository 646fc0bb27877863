"""The videos that `preprocess` found unusable."""

import pandas as pd

from liptell.core import layout


def failures() -> pd.DataFrame:
    """Each one's `code` and `message`, by path."""
    return pd.read_csv(layout.FAILURES, dtype=str, keep_default_na=False).set_index("path")
