"""Stock `xdsl-opt` finds this package through its entry point, and pays only for what it uses."""

import os
import re
import subprocess
import sys
from pathlib import Path

import lowtools
from examples.hand_written import EXAMPLES


def xdsl_opt(*arguments, text=None):
    """Gives the output, and the modules that the run imported."""
    command = [Path(sys.executable).with_name("xdsl-opt"), *arguments]
    environment = os.environ | {"PYTHONVERBOSE": "1"}
    run = subprocess.run(
        command, input=text, capture_output=True, text=True, env=environment, check=True
    )
    return run.stdout, set(re.findall(r"^import '([\w.]+)'", run.stderr, re.MULTILINE))


def test_it_compiles_a_matmul_to_the_same_ptx():
    path = EXAMPLES / "matmul.mlir"
    ptx, _ = xdsl_opt(path, "-f", "low", "-p", "low-compile{target=sm_90a}", "-t", "ptx")
    assert "wgmma.mma_async" in ptx
    assert ptx.strip() == lowtools.compile(path, target="sm_90a").assembly.strip()


def test_other_input_loads_none_of_our_dialects():
    _, modules = xdsl_opt(text="%c = arith.constant 1 : i32")
    assert "lowtools.universe" in modules
    ours = {name for name in modules if name.startswith(("lowdialect.", "lowpasses", "numpy"))}
    assert ours <= {"lowdialect.errors", "lowdialect.lazy"}


def test_low_text_loads_only_its_dialect_and_its_vendor():
    output, modules = xdsl_opt(text=(EXAMPLES / "saxpy.loom").read_text())
    assert "fma_rn_f32 %a, %x_i, %y_i" in output
    assert {"lowdialect.low", "lowdialect.targets.nvptx"} <= modules
    assert not modules & {"lowdialect.sched", "lowdialect.targets.amdgpu", "lowpasses"}
