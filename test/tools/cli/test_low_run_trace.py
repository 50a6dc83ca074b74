"""`--trace`, with the simulator in the place of a GPU. Its clock counts a warp's instructions."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import example_kernels
import lowtools
import products
from lowdialect import sched
from lowpasses.sched.stamp import StampPass
from lowtools import text
from lowtools.cli.run import driver, run, traced, trial
from lowtools.cli.run.devices import Gpu
from lowtools.report.measurement import read_log
from manual import ROOT

SOURCE = products.source((128, 16, 320))
PLAN = "tile=64,16,64 warps=4,1 stages=3 cluster=1,1,1 split_k=1 schedule=grouped grid=1,1"
TWO_STEPS = """
!t = memref<16x16xf16>
func.func @twice(%a: !t, %b: !t, %c: !t) {
  linalg.matmul ins(%a, %a : !t, !t) outs(%b : !t)
  linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t)
  return
}"""


class SimulatedGpu(Gpu):
    name = "a simulated GPU"
    options = {"target": "sm_90a"}  # noqa: RUF012

    def __init__(self, ordinal):
        pass

    def run(self, kernel, arrays, scalars, grid):
        kernel.simulate(*arrays)

    def run_warm(self, kernel, arrays, logs):
        kernel.simulate(*(each.copy() for each in arrays), *logs)

    def time(self, kernel, arrays, scalars, grid):
        return 1.25e-6 if "%clock" in kernel.assembly else 1e-6


@pytest.fixture
def trace(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(driver, "Gpu", SimulatedGpu)
    monkeypatch.setattr(traced, "StampPass", partial(StampPass, capacity=256))
    monkeypatch.setattr(trial.Trial, "_further_runs", lambda *_: None)

    def call(source, *flags):
        Path("in.mlir").write_text(source)
        return run(["in.mlir", "--device", "cuda", "--trace", *flags]), *capsys.readouterr()

    return call


def runs_of(out, place, op):
    return [int(count) for count in re.findall(rf"^  {place} +{op} +(\d+) ", out, re.MULTILINE)]


def test_counts_every_op_of_each_role_and_draws_the_epilogue(trace):
    status, out, err = trace(SOURCE, "-O", PLAN, "--trace-file", "page.html")
    assert (status, err) == (0, "")
    assert "the traced run agrees with NumPy" in out and "when traced (+25.0%)" in out
    # The block takes two tiles of five steps. The pipeline's fill has some of the multiplies.
    assert runs_of(out, "loop", "copy_a") == [10]
    assert sum(runs_of(out, "(?:before the )?loop", "mma")) == 10
    assert runs_of(out, "loop", "mma") == runs_of(out, "loop", "release @operands") != []
    assert runs_of(out, "after the loop", "copy_out0") == [2]
    page = Path("page.html").read_text()
    titles = re.findall(r"<h2>([^<]*)", page)
    assert titles[:4] == [
        *("Measured", "Measured epilogue", "Measured loop", "Op schedule, as the model has it")
    ]
    assert {*re.findall(r'class="name"[^>]*>(warps? [\d-]+)', page)} == {"warp 0", "warps 4-7"}
    assert "copy_out0, run 1, after the loop" in page


def test_later_work_items_are_one_bar_each(trace):
    status, out, _ = trace(SOURCE, "-O", PLAN, "--trace-items", "1")
    assert status == 0 and runs_of(out, "loop", "copy_a") == [5]
    assert "a work item without stamps, run 0" in Path("trace.html").read_text()


def test_each_warpgroup_has_its_lane(trace):
    plan = "tile=128,16,64 warps=8,1 stages=3 cluster=1,1,1 split_k=1 schedule=dynamic"
    status, out, _ = trace(SOURCE, "-O", plan)
    assert status == 0 and Path("trace.html").exists()
    assert re.findall(r"^  (warps [\d-]+):", out, re.MULTILINE) == ["warps 4-7", "warps 8-11"]


def test_traces_a_tile_program_with_numbers_on_a_target_with_no_rings(trace):
    status, out, err = trace(example_kernels.rms_norm().ir(), "--target", "sm_80", "--size", "m=5")
    assert (status, err) == (0, "")
    assert "the traced run agrees with NumPy" in out and re.search(r"warps? 0.*: \d+ cycles", out)


def test_traces_each_kernel_of_a_source_that_has_several(trace):
    status, out, err = trace(TWO_STEPS)
    assert (status, err) == (0, "")
    assert len(re.findall(r"^@\w+, block 0,0$", out, re.MULTILINE)) == 2 and "ran no op" not in out


def test_refuses_a_block_outside_the_grid(trace):
    status, out, err = trace(SOURCE, "-O", PLAN, "--trace-block", "1")
    assert status == 1 and "block 1,0 is not in the grid" in out and "nothing to draw" in err
    assert not Path("trace.html").exists()


def test_refuses_instructions(trace):
    status, _, err = trace((ROOT / "test/released/Inputs/sm_90a-f32.low.mlir").read_text())
    assert status == 1 and re.match(r"in.mlir:\d+:\d+: error: --trace times the ops of a sch", err)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--trace", "add --device cuda"),
        ("--trace-block 1", "add --trace"),
        ("--device cuda --trace --trace-block 1,2,3", "takes X or X,Y"),
        ("--device cuda --trace --trace-file missing/page.html", "its folder does not exist"),
    ],
)
def test_refuses_flags(capsys, flags, message):
    assert run(["in.mlir", *flags.split()]) == 1
    assert message in capsys.readouterr().err


def test_a_full_log_is_cut_and_a_clock_may_wrap():
    module = text.parse(SOURCE)
    text.run_pipeline(module, f"low-compile{{target=sm_90a until=sched {PLAN}}}")
    (stamped,) = StampPass(capacity=6).stamp(module)
    assert any(isinstance(op, sched.StampOp) for op in module.walk())
    kernel = lowtools.compile(module)
    log = np.zeros(stamped.program.body.args[stamped.log].type.get_shape(), np.int32)
    shapes = (128, 320), (16, 320), (128, 16)
    # The simulator faults on a store past the log.
    kernel(*(example_kernels.normal(*shape) for shape in shapes), log)
    groups = read_log(stamped, log, 6)
    assert [(len(group.spans), group.is_cut) for group in groups] == [(5, True)] * 2
    log[:, 1::2] -= log[0, 5]
    assert read_log(stamped, log, 6) == groups
