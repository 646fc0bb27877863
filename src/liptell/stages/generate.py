"""Draws a set of demo videos."""

from liptell.core import layout
from liptell.core.settings import Params
from liptell.forge.demo.videos import write_demo_set


def run(params: Params, name: str) -> None:
    size = params.generate[name]
    write_demo_set(layout.DATA / name, size.speakers, size.videos_per_speaker)
