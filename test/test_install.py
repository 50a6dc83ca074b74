"""A wheel of this checkout holds everything, and compiles and runs kernels somewhere else."""

import os
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement

from manual import ROOT, snippets

PROGRAM = """
import numpy as np
import lowtools.language as ll

@ll.kernel
def matmul(x, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[m, k] @ w[k, n]
        out[m, n] = acc

out = np.zeros((16, 24), "f4")
matmul(np.ones((16, 32), "f2"), np.ones((32, 24), "f2"), out)
print(ll.__file__, out.sum(), sep="\\n")
"""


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


def output_of(installed, folder, *arguments):
    """-S leaves out the editable install, which would stand in for whatever the wheel lacks."""
    folders = [installed, sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    command = [sys.executable, "-S", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_it_runs_a_matmul_outside_the_checkout(installed, tmp_path):
    (tmp_path / "small.mlir").write_text(snippets("tutorial.md", "mlir")[0])
    printed = output_of(installed, tmp_path, installed / "bin/low-run", "small.mlir")
    assert printed.endswith(": ok\n")


def test_it_runs_a_language_kernel_outside_the_checkout(installed, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    home, total = output_of(installed, tmp_path, "program.py").splitlines()
    assert home.startswith(str(installed)) and float(total) == 16 * 24 * 32


def test_the_cuda_extra_allows_the_bindings_that_pytorch_pins(installed):
    (distribution,) = distributions(path=[str(installed)])
    (bindings,) = (r for r in map(Requirement, distribution.requires) if r.name == "cuda-bindings")
    assert "12.9.4" in bindings.specifier and "13.0.3" in bindings.specifier
