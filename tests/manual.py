"""The code in the README and in docs/. Blocks tagged `sh` are run; see test_install.py."""

import shlex

from markdown_it import MarkdownIt
from samples import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def tokens(page):
    """With the parts of each paragraph, heading and table cell."""
    for token in MarkdownIt().enable("table").parse(page.read_text("utf-8")):
        yield token
        yield from token.children or ()


def blocks(page, *tags):
    return [each.content for each in tokens(page) if each.type == "fence" and each.info in tags]


def script(page):
    """Its `sh` blocks, and the `python` blocks that stand on their own, in order."""
    steps = []
    for token in tokens(page):
        if token.info == "sh":
            steps.append(token.content)
        elif token.info == "python" and token.content.startswith("import liptell\n"):
            steps.append(f"python -c {shlex.quote(token.content)}\n")
    return "".join(steps)
