"""The list in docs/python.md is what the packages export, and all that the guides import."""

import ast
import inspect
import re
from dataclasses import fields
from importlib import import_module
from importlib.util import find_spec

import pytest

import lowtools
from lowdialect import limits
from lowpasses.compile import CompilePass
from lowtools import universe
from manual import PAGES, ROOT, page, snippets

SECTION = page("python.md").partition("## What is public")[2]
PUBLIC = {
    module: set(re.findall(r"`(\w+)`", names))
    for module, names in re.findall(r"^\| `(low[\w.]+)` \|(.*)", SECTION, re.MULTILINE)
    if module != "lowtools.torch" or find_spec("torch")
}


def listed_under(label):
    """The quoted words in the first row that starts with a link of this text."""
    row, *_ = re.findall(rf"^\| \[{re.escape(label)}\][^|]*\|(.*)", SECTION, re.MULTILINE)
    return re.findall("`(.*?)`", row)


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
    programs = [text for name in PAGES for text in snippets(name, "python")]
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


@pytest.mark.parametrize("name", sorted(PUBLIC["lowtools"] - {"Error", "Kernel"}))
def test_the_listed_arguments_are_those_of_the_call(name):
    parameters = inspect.signature(getattr(lowtools, name)).parameters.values()
    bare = [inspect.Parameter(each.name, each.kind) for each in parameters]
    (listed,) = listed_under(f"`{name}`")
    assert f"({listed})" == str(inspect.Signature(bare))


@pytest.mark.parametrize("tool", ["opt", "run", "fit"])
def test_the_listed_flags_are_those_of_the_help(tool, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [f"low-{tool}", "--help"])
    with pytest.raises(SystemExit):
        import_module(f"lowtools.cli.{tool}").main()
    spellings = re.findall(r"^  (-.*?)(?:  |$)", capsys.readouterr().out, re.MULTILINE)
    flags = {word.rstrip(",") for word in " ".join(spellings).split() if word.startswith("-")}
    assert set(listed_under(f"`low-{tool}`")) == flags
    assert [flag for flag in flags if f"`{flag}" not in page("commands.md")] == []


def test_the_listed_passes_options_and_formats_are_those_that_exist():
    options = {field.name for field in fields(CompilePass)}
    assert set(listed_under("Options")) == options
    assert [name for name in options if f"`{name}`" not in page("options.md")] == []
    assert set(listed_under("Passes")) == set(universe.PASSES)
    assert set(listed_under("Output formats")) == {"mlir", *universe.TARGETS}
