"""Imports go lowdialect <- lowpasses <- lowtools, and nothing loads before it is needed."""

import re
import subprocess
import sys

import pytest

from manual import ROOT


def packages_imported_by(path):
    """Wherever the import stands: in a function and under TYPE_CHECKING too."""
    return set(re.findall(r"^ *(?:from|import) (\w+)", path.read_text(), re.MULTILINE))


def loaded_by(program):
    command = [sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


@pytest.mark.parametrize(
    ("folder", "above"), [("lowdialect", {"lowpasses", "lowtools"}), ("passes", {"lowtools"})]
)
def test_no_layer_imports_one_above_it(folder, above):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths and [path for path in paths if above & packages_imported_by(path)] == []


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
