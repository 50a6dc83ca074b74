"""The manual's pages, and the fenced blocks in them."""

import re
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
FENCE = re.compile(r"^ *```([^\n]*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    kind: str
    """What follows the opening fence, such as `python` or `mlir excerpt`."""
    text: str


def page(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks(name):
    return [Block(kind, dedent(text)) for kind, text in FENCE.findall(page(name))]


def snippets(name, kind):
    return [block.text for block in blocks(name) if block.kind == kind]
