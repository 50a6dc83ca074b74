"""What `low-run` does beyond its first run: other sizes, exact sums, and code that never ran."""

import re
from pathlib import Path

import numpy as np
import pytest
from xdsl.context import Context

import products
from lowdialect.abi import DYNAMIC, Abi, ArrayArgument
from lowdialect.signature import Signature
from lowpasses.compile import CompilePass
from lowtools import text
from lowtools.cli.run import run
from lowtools.reference import arrays, exact, expectation
from sampling import slow

INPUTS = Path(__file__).parent / "Inputs"
ANY_SIZE = products.source((0, 0, 0), dynamic="mnk")
HOPPER = "target=sm_90a tile=64,64,32 warps=4,1 stages=2 cluster=1,1,1"
ATTENTION = """
!t = memref<?x1x?x64xbf16>
func.func @attention(%q: !t, %k: !t, %v: !t, %out: !t) {
  tile.attention %q, %k, %v, %out {causal = true}
  return
}"""


@pytest.fixture
def low_run(tmp_path, capsys):
    """Gives the status, stdout and stderr."""

    def call(source, *flags):
        (path := tmp_path / "in.mlir").write_text(source)
        return run([str(path), *flags]), *capsys.readouterr()

    return call


def test_a_wrong_steady_loop_fails(low_run):
    status, out, err = low_run((INPUTS / "wrong-steady-loop.mlir").read_text())
    assert status == 1 and "MISMATCH with a long loop" in out
    assert re.search(r"note: in the run with a long loop, m=256 n=128 k=\d+", err)


def test_a_loop_that_given_sizes_never_enter_is_named(low_run):
    source = (INPUTS / "wrong-steady-loop.mlir").read_text()
    status, out, _ = low_run(source, "--size", "m=8,n=8,k=192")
    missed = re.findall(r"never ran: (.*) at \S+:(\d+):\d+", out)
    lines = [(kind, source.splitlines()[int(line) - 1]) for kind, line in missed]
    assert status == 0 and "long loop" not in out
    assert [(kind, re.search(r"scf\.\w+", line)[0]) for kind, line in lines] == [
        ("the loop", "scf.for"),
        ("the else side of the branch", "scf.if"),
    ]


def test_a_loop_of_plain_blocks_is_named(low_run):
    flags = [
        "--target",
        "gfx942",
        "-O",
        "tile=64,64,32 schedule=none split_k=1",
        "--size",
        "m=8,n=8",
    ]
    assert "never ran: the loop" in low_run(ANY_SIZE, *flags, "--size", "k=32")[1]
    assert "every loop and branch ran" in low_run(ANY_SIZE, *flags)[1]


@pytest.mark.slow
def test_an_fp8_kernel_that_drops_a_step_fails(low_run):
    source = (INPUTS / "fp8-drops-a-step.mlir").read_text()
    status, out, _ = low_run(source)
    assert status == 1 and "MISMATCH with the same sizes" in out


@pytest.mark.parametrize(
    "options",
    [
        f"{HOPPER} schedule=grouped grid=7,1 split_k=1",
        slow(f"{HOPPER} schedule=dynamic grid=2,1"),
        slow("target=sm_80 tile=64,64,32 stages=2 split_k=2 schedule=none"),
    ],
)
def test_the_runs_reach_all_of_a_kernel(low_run, options):
    status, out, _ = low_run(ANY_SIZE, "-O", options)
    assert status == 0 and "every loop and branch ran" in out
    assert set(re.findall(r"on integers: max error (\S+)", out)) == {"0"}


@pytest.mark.slow
def test_the_runs_reach_all_of_stream_k_but_its_time_out(low_run):
    status, out, _ = low_run(ANY_SIZE, "-O", f"{HOPPER} schedule=stream_k grid=3,1")
    assert status == 0
    assert re.findall(r"never ran: (.*) at ", out) == ["the then side of the branch"]


def test_attention_runs_at_other_lengths(low_run):
    status, out, _ = low_run(
        ATTENTION, "-O", "target=sm_80 tile=32,32,64 grid=2,1", "--size", "b=1,m=20"
    )
    assert status == 0 and "agrees with NumPy for a long loop" in out and "integers" not in out


@pytest.mark.slow
def test_a_block_that_skips_its_second_item_fails(low_run):
    module = text.parse(ANY_SIZE)
    plan = {"tile": (64, 64, 32), "schedule": "grouped", "grid": (13, 1), "split_k": 1}
    CompilePass(target="sm_80", until="sched", **plan).apply(Context(), module)
    once = "%once = arith.constant 1 : index\n%end = arith.minsi {0}, %once : index\n"
    edited, count = re.subn(
        r"(?m)^(.*scf\.for %step\S* = \S+ to )(\S+)",
        lambda found: f"{once.format(found[2])}{found[1]}%end",
        text.print_ir(module),
    )
    status, out, _ = low_run(edited)
    assert count == 1 and status == 1 and "MISMATCH with several items for a block" in out


@pytest.mark.slow
def test_a_run_that_is_left_out_is_named(low_run, monkeypatch):
    monkeypatch.setattr("lowtools.cli.run.trial._AFFORDABLE_STEPS", 0)
    status, out, _ = low_run(ANY_SIZE, "-O", f"{HOPPER} schedule=grouped split_k=1")
    assert status == 0 and re.search(r"left out.*several items for a block, m=\d+", out)


@pytest.mark.parametrize(("dtype", "out"), [("f8E5M2", "bf16"), ("f16", "f16"), ("f32", "f32")])
@pytest.mark.parametrize("shape", [(1, 1, 262144), (16, 8, 262144), (1, 1, 67), (3, 2, 7)])
def test_any_lost_step_shows(shape, dtype, out):
    source = text.parse(products.source(shape, dtype=dtype, out=out)).body.block.first_op
    layouts = zip("abc", (dtype, dtype, out), ("mk", "nk", "mn"), strict=True)
    arguments = tuple(
        ArrayArgument(n, t, x, (DYNAMIC,) * 2, (DYNAMIC, 1), 16, n == "c") for n, t, x in layouts
    )
    sizes = dict(zip("mnk", shape, strict=True))
    a, b, c = made = arrays.make_arrays(arguments, sizes, {}, {2}, seed=0)
    assert exact.fill_factors(Signature([Abi(arguments, (), ())]), made, 0, on_gpu=True) == [True]
    total = a.astype("f4") @ b.astype("f4").T
    noise = expectation.noise_of(source, arguments, sizes, has_exact_sums=True)
    expected = total.astype(c.dtype)
    assert (expected == total).all() and np.abs(total).max() < 32

    def fails(got):
        return expectation.compare(got.astype(c.dtype), expected, noise).wrong

    assert not fails(total)
    for tile_k in (16, 64, 128):
        starts = range(0, shape[2], tile_k)
        for start in {*starts[:: len(starts) // 50 + 1], starts[len(starts) // 2 - 1], starts[-1]}:
            lhs, rhs = (each[:, start : start + tile_k].astype("f4") for each in (a, b))
            assert fails(total - lhs @ rhs.T), (tile_k, start)
