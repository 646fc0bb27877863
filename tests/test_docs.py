"""What the docs show, against the product. test_install.py runs their `sh` blocks."""

import re
import shlex
from contextlib import redirect_stdout, suppress
from io import StringIO

import pytest
from dvc.cli import parse_args
from manual import PAGES, blocks, tokens
from ruamel.yaml import YAML
from samples import ROOT, preset
from typer.main import get_command

from liptell.cli.app import app
from liptell.core.settings import Params
from liptell.family.lookup import family_config

COMMAND = r"\s*(?:\w+=\S+ )*((?:liptell|dvc|make) .*?)(?: >.*| &|\).*)?$"
LIPTELL = get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands(code):
    for line in code.replace("\\\n", " ").splitlines():
        for part in re.split(r" && |; | \| |\$\(", line.removeprefix("$ ")):
            if found := re.match(COMMAND, part):
                yield shlex.split(found[1], comments=True)


def check_command(words, whole):
    """A synopsis, or a mention in a sentence, is not `whole`: it need only use the right names."""
    program, *arguments = words
    options = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(arguments))) - {"--help"}
    if program == "make":
        targets = re.findall(r"(?m)^(\w+):", (ROOT / "Makefile").read_text())
        assert {word for word in arguments if "=" not in word} <= set(targets), words
    elif program == "dvc":
        with redirect_stdout(StringIO()) as manual, suppress(SystemExit):
            parse_args(arguments if whole else [*arguments[:2], "--help"])
        assert whole or options <= set(re.findall(r"--?[\w-]+", manual.getvalue())), words
    else:
        command = LIPTELL
        while hasattr(command, "commands") and arguments and arguments[0] != "--help":
            assert arguments[0] in command.commands, words
            command = command.commands[arguments.pop(0)]
        known = {name for each in command.params for name in each.opts + each.secondary_opts}
        assert options <= known, words
        if whole and "--help" not in arguments:
            command.make_context(program, arguments)


@each_page
def test_its_commands_exist_and_take_what_they_are_given(page):
    for token in tokens(page):
        block = token.type == "code_block" or token.info in ("sh", "bash", "console")
        if block or token.type == "code_inline":
            for words in commands(token.content):
                check_command(words, block and not any("[" in word for word in words))


@pytest.mark.parametrize(
    ("line", "whole"),
    [
        ("liptell models undo", False),
        ("cd x && liptell build [--cuda]", False),
        ("$ liptell inspect call.mp4  # no --out", True),
        ("dvc metrics compare", False),
        ("dvc repro --again", False),
        ("dvc remote add store", True),
        ("make check", True),
    ],
)
def test_a_wrong_command_would_be_noticed(line, whole):
    (words,) = commands(line)
    with pytest.raises(Exception, match=r"assert|Missing|out|parser error"):
        check_command(words, whole)


def laid_over(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: laid_over(base.get(key), value) for key, value in changes.items()}


@each_page
def test_its_parts_of_params_are_valid(page):
    for part in map(YAML(typ="safe").load, blocks(page, "yaml")):
        if isinstance(part, dict) and set(part) <= set(Params.model_fields):
            small = preset("small")
            params = Params.model_validate(laid_over(small.model_dump(), part))
            for family in small.families:  # test_own_family.py trains the one that the docs add
                family_config(family, params.families[family], page)


def anchors(page):
    """As GitHub makes them."""
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_its_links_lead_somewhere(page):
    for token in tokens(page):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link and "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / (name or page.name)
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


@each_page
def test_it_does_not_send_anyone_to_an_index_for_liptell(page):
    by_name = r"(?m)(?:pip|pipx|uv tool) install (?:-\S+ )*[\"']?liptell(?:\[[\w,]*\])?(?:[\"'`]|$)"
    assert not re.search(by_name, page.read_text("utf-8"))
