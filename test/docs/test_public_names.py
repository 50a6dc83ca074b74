"""The list in docs/python.md is what the packages export, and all that the guides import."""

import ast
import re
from importlib import import_module
from importlib.util import find_spec

import pytest

from lowdialect import limits
from manual import PAGES, ROOT, page, snippets

SECTION = page("python.md").partition("## What is public")[2]
PUBLIC = {
    module: set(re.findall(r"`(\w+)`", names))
    for module, names in re.findall(r"^\| `(low[\w.]+)` \|(.*)", SECTION, re.MULTILINE)
    if module != "lowtools.torch" or find_spec("torch")
}


def test_the_listed_names_exist():
    listed = [(module, name) for module, names in PUBLIC.items() for name in names]
    assert (
        listed and [each for each in listed if not hasattr(import_module(each[0]), each[1])] == []
    )


# These two also export their other ops, for our own passes.
@pytest.mark.parametrize("package", sorted(PUBLIC.keys() - {"lowdialect.low", "lowdialect.sched"}))
def test_a_package_exports_what_is_listed(package):
    assert set(import_module(package).__all__) == PUBLIC[package]


def test_the_manual_and_the_embedded_compiler_import_only_what_is_public():
    pages = [name for name in PAGES if name != "architecture.md"]  # It is about the internals.
    programs = [text for name in pages for text in snippets(name, "python")]
    programs += [path.read_text() for path in ROOT.glob("examples/embed/*/*.py")]
    imported = {
        f"{node.module}.{alias.name}"
        for program in programs
        for node in ast.walk(ast.parse(program))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("low")
        for alias in node.names
    }
    public = {f"{module}.{name}" for module, names in PUBLIC.items() for name in names}
    assert imported and imported - public - {*PUBLIC} == set()


def test_the_listed_variables_are_those_that_are_read():
    read = {each.variable for each in vars(limits).values() if isinstance(each, limits.Limit)}
    for folder in ("lowdialect", "passes", "tools"):
        for path in (ROOT / folder).rglob("*.py"):
            read.update(re.findall(r'"(LOWDIALECT_\w+)"', path.read_text()))
    assert set(re.findall(r"LOWDIALECT_\w+", SECTION)) == read
