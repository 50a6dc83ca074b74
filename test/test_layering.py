"""Imports go lowdialect <- lowpasses <- lowtools with no cycle, and nothing loads needlessly."""

import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter

import pytest

from manual import ROOT


def sources_of(*packages):
    """The text of each module, by its name."""
    return {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path.read_text()
        for package in packages
        for path in package.rglob("*.py")
    }


SOURCES = sources_of(ROOT / "lowdialect", ROOT / "passes/lowpasses", ROOT / "tools/lowtools")


def modules_in(package):
    return {name for name in SOURCES if f"{name}.".startswith(f"{package}.")}


def imported_under(node, modules):
    """What may load at run time: by an import anywhere, or by its name in a string.

    An import under `if TYPE_CHECKING` loads nothing, so two classes may name each other's type.
    """
    match node:
        case ast.If(test=ast.Name("TYPE_CHECKING")):
            return
        case ast.Import():
            yield from (alias.name for alias in node.names)
        case ast.ImportFrom():
            assert not node.level, "imports are absolute"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules else node.module
        case ast.Constant(str(text)) if "." in text:
            yield text.partition(":")[0]
    for child in ast.iter_child_nodes(node):
        yield from imported_under(child, modules)


def cycle_among(sources):
    graph = {
        name: set(imported_under(ast.parse(text), sources)) & sources.keys()
        for name, text in sources.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


def loaded_by(program):
    command = [sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


@pytest.mark.parametrize(
    ("package", "above"), [("lowdialect", "lowpasses|lowtools"), ("lowpasses", "lowtools")]
)
def test_no_layer_names_one_above_it(package, above):
    """Not in an import, a string or a comment."""
    modules = modules_in(package)
    assert modules and [name for name in modules if re.search(above, SOURCES[name])] == []


@pytest.mark.parametrize(
    ("lower", "higher"),
    [
        ("lowpasses.builder", ["tile", "plan", "roles", "sched", "select"]),
        ("lowpasses.tile", ["plan", "roles"]),
        ("lowpasses.plan", ["roles"]),
        ("lowpasses.sched", ["tile", "plan", "roles"]),
        ("lowtools.text", ["runtime", "cli"]),
        ("lowtools.reference", ["runtime", "cli"]),
        ("lowtools.runtime", ["cli"]),
    ],
)
def test_no_folder_imports_one_that_is_built_on_it(lower, higher):
    above = {name for each in higher for name in modules_in(f"{lower.split('.')[0]}.{each}")}
    trees = [ast.parse(SOURCES[name]) for name in modules_in(lower)]
    imported = {name for tree in trees for name in imported_under(tree, SOURCES)}
    assert trees and above and imported & above == set()


def test_no_modules_import_each_other():
    assert cycle_among(SOURCES) is None


@pytest.mark.parametrize(
    "back",
    [
        "import p.a",
        "from p import a",
        "def late():\n    from p.a import x",
        "import_module('p.a')",
    ],
)
def test_a_cycle_is_found_however_it_is_written(back):
    assert cycle_among({"p": "", "p.a": "from p.b import y", "p.b": back})


def test_the_targets_are_data_and_load_neither_the_ir_nor_the_simulator():
    modules = modules_in("lowdialect.targets")
    rows = "[table.rows for table in lowdialect.targets.sets.all_descriptor_sets()]"
    loaded = loaded_by(f"import {', '.join(modules)}\n{rows}")
    assert modules <= loaded and not loaded & {"xdsl", "lowdialect.sim"}


def test_the_algorithms_load_no_xdsl():
    paths = (ROOT / "lowdialect/algorithms").rglob("[!_]*.py")
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths}
    loaded = loaded_by(f"import {', '.join(modules)}")
    assert modules <= loaded and "xdsl" not in loaded


def test_the_top_level_exports_load_lazily():
    loaded = loaded_by("import lowdialect, lowpasses, lowtools")
    assert not loaded & {
        "xdsl",
        "numpy",
        "rich",
        "lowdialect.algorithms",
        "lowtools.runtime.kernel",
    }


def test_the_checker_imports_nothing_of_the_wait_deriver():
    sources = [ROOT / "lowdialect/algorithms/checker", ROOT / "passes/lowpasses/sched/checking"]
    deriver = r"from (lowdialect\.(algorithms\.sync|sched\.control)|lowpasses\.sched\.tracing)"
    paths = [path for folder in sources for path in folder.glob("*.py")]
    assert paths and [path for path in paths if re.search(deriver, path.read_text())] == []
