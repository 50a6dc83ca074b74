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


RIVAL = """
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition
from xdsl.universe import Universe

@irdl_op_definition
class TheirLoadOp(IRDLOperation):
    name = "tile.load"

UNIVERSE = Universe(all_dialects={"tile": lambda: Dialect("tile", [TheirLoadOp])})
"""
THEIR_OP = '"tile.load"() : () -> ()'


def tool(name, *arguments, text=THEIR_OP, **variables):
    command = [Path(sys.executable).with_name(name), *arguments]
    environment = os.environ | variables
    run = subprocess.run(command, input=text, capture_output=True, text=True, env=environment)
    return run.returncode, run.stdout, run.stderr


def test_another_package_keeps_its_dialect_but_not_in_low_opt(tmp_path):
    (tmp_path / "rival.py").write_text(RIVAL)
    (record := tmp_path / "rival-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: rival\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[xdsl.universe]\nrival = rival:UNIVERSE\n")
    path = os.pathsep.join(filter(None, (str(tmp_path), os.environ.get("PYTHONPATH"))))
    status, out, err = tool("xdsl-opt", PYTHONPATH=path)
    assert (status, err) == (0, "") and THEIR_OP in out
    ours = (EXAMPLES / "attention.mlir").read_text()
    status, _, err = tool("xdsl-opt", "-f", "low", text=ours, PYTHONPATH=path)
    assert status and "both rival and lowdialect have a dialect named tile" in err
    status, out, _ = tool("low-opt", text=ours, PYTHONPATH=path)
    assert status == 0 and "tile.attention" in out


def test_an_unregistered_op_with_one_of_our_names_gets_a_way_out():
    flag = "--allow-unregistered-dialect"
    status, _, err = tool("xdsl-opt", flag)
    assert status and err.endswith("if you mean another, set LOWDIALECT_HIDE=tile\n")
    status, out, err = tool("xdsl-opt", flag, LOWDIALECT_HIDE="tile")
    assert (status, err) == (0, "") and THEIR_OP in out


def test_a_driver_that_registers_one_of_our_names_is_told_whose_it_is():
    code = (
        "from xdsl.xdsl_opt_main import xDSLOptMain\n"
        "xDSLOptMain(args=[]).ctx.register_dialect('sched', lambda: None)"
    )
    status, _, err = tool("python", "-c", code)
    assert status and "lowdialect has a dialect named sched" in err
