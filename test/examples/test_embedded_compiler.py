"""examples/embed installs as a package of its own, and passes its own lit suite."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fork_server
from examples.hand_written import EXAMPLES
from lowpasses.nvptx.emit.cubin import assemble
from sim.small_kernels import needs_ptxas

EMBED = EXAMPLES / "embed"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a command where the example is installed, and gives its output."""
    home = tmp_path_factory.mktemp("embed")
    folders = [home / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    paths = {"PATH": folders, "PYTHONPATH": [home, *filter(None, [os.environ.get("PYTHONPATH")])]}
    environment = os.environ | {name: os.pathsep.join(map(str, p)) for name, p in paths.items()}

    def run(*command):
        done = subprocess.run(
            command, cwd=home, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    offline = ("--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", home, EMBED)
    tools = [*fork_server.TOOLS, *(path.name for path in (home / "bin").iterdir())]
    environment["PATH"] = fork_server.start(environment, tools) + os.pathsep + environment["PATH"]
    return run


def test_its_lit_suite_passes(shell):
    count = len(list((EMBED / "test").glob("*.mlir")))
    assert f"Passed: {count} " in shell("lit", "-v", EMBED / "test")


def test_its_kernel_runs_on_several_blocks(shell):
    x, y = ",".join(["0.5"] * 300), ",".join(str(n / 256 - 0.25) for n in range(300))
    found = shell("pointwise-run", EMBED / "test" / "blend.mlir", "--", x, y)
    assert [*map(float, found.split(","))] == pytest.approx([min(n / 256, 1) for n in range(300)])


@needs_ptxas
def test_its_own_row_assembles(shell):
    ptx = shell(
        "pointwise-opt", EMBED / "test" / "blend.mlir", "-p", "pointwise-to-low", "-t", "ptx"
    )
    assert assemble(ptx, "sm_90a").registers
