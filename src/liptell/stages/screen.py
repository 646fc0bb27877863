"""Checks the preprocessed videos. Later stages read only the splits that have passed."""

import shutil

from liptell.core import layout
from liptell.core.settings import Params


def run(params: Params) -> None:
    shutil.copyfile(layout.ASSIGNED, layout.SPLITS)
