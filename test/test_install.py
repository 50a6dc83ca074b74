"""A wheel of this checkout holds everything, and compiles and runs a matmul somewhere else."""

import os
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement

from manual import ROOT, snippets


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    home = tmp_path_factory.mktemp("install")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home]
    subprocess.run(build, cwd=ROOT, check=True)
    offline = ["--no-index", "--no-deps", "--no-compile", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", home / "site"]
    subprocess.run([*install, *home.glob("*.whl")], check=True)
    return home / "site"


@pytest.mark.parametrize("package", ["lowdialect", "passes/lowpasses", "tools/lowtools"])
def test_the_wheel_has_every_file(installed, package):
    def files(folder):
        paths = (path.relative_to(folder) for path in folder.rglob("*.*"))
        return {path for path in paths if "__pycache__" not in path.parts}

    assert files(installed / (ROOT / package).name) == files(ROOT / package)


def test_it_runs_a_matmul_outside_the_checkout(installed, tmp_path):
    (tmp_path / "small.mlir").write_text(snippets("tutorial.md", "mlir")[0])
    # -S leaves out the editable install, which would stand in for whatever the wheel lacks.
    folders = [installed, sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    command = [sys.executable, "-S", installed / "bin/low-run", "small.mlir"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.endswith(": ok\n"), done.stdout + done.stderr


def test_the_cuda_extra_allows_the_bindings_that_pytorch_pins(installed):
    (distribution,) = distributions(path=[str(installed)])
    (bindings,) = (r for r in map(Requirement, distribution.requires) if r.name == "cuda-bindings")
    assert "12.9.4" in bindings.specifier and "13.0.3" in bindings.specifier
