"""No slow path is silent, and an error about a traced kernel points at its Python line."""

import json
import linecache
import re

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

import example_kernels
import lowtools
import lowtools.language as ll
import tracing
from example_kernels import array, normal, printed
from lowdialect import sched
from lowdialect.errors import Error
from lowpasses.compile import CompilePass
from lowtools.cli import opt, run


@pytest.fixture
def notes(tmp_path, capsys):
    """Those of `-t report`, on IR text."""

    def report(ir, options="target=sm_90a"):
        (path := tmp_path / "in.mlir").write_text(ir)
        assert opt.run([str(path), "-p", f"low-compile{{{options}}}", "-t", "report"]) == 0
        (kernel,) = json.loads(capsys.readouterr().out)["kernels"]
        return [note for note in kernel["notes"] if "no tile map" not in note]

    return report


@ll.kernel
def gathered(x, ids, w, out):
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            acc += x[ids[m], k] @ w[k, n]
        out[m, n] = acc


@ll.kernel
def in_place(x, w):
    for m in ll.grid(x.shape[0]):
        x[m, :] = x[m, :] @ w[:, :]


def test_a_kernel_on_the_fast_path_has_no_notes(notes):
    assert notes(example_kernels.matmul().ir()) == []
    assert notes(example_kernels.attention().ir()) == []


def test_each_load_that_is_no_bulk_copy_has_its_reason(notes):
    ids = array(np.arange(40), "i4")
    found = notes(gathered.ir(normal(70, 88), ids, normal(88, 24), normal(40, 24, dtype="f4")))
    assert "tile.load of %x goes by registers: no copy atom gathers" in found
    assert "tile.load of %ids goes by registers: no product reads it from shared memory" in found
    assert not any("%w" in note for note in found)


def test_an_operand_that_the_kernel_writes(notes):
    found = notes(in_place.ir(normal(70, 64), normal(64, 64)))
    assert "tile.load of %x goes by registers: the kernel writes its array" in found


def test_an_array_that_tma_cannot_take(notes):
    found = notes(example_kernels.matmul().ir(), "target=sm_90a align=4,16,16")
    assert any(note.startswith("tile.load of %x goes by cp_async: %x is aligned") for note in found)
    assert "tile.load of %w goes by cp_async: tma needs structure=warp_specialized" in found
    assert "tile.dot of %acc goes by mma_sync: wgmma needs structure=warp_specialized" in found


def test_an_atom_that_an_edit_chose(notes):
    plan = {"target": "sm_90a", "tile": (64, 64, 64), "cluster": (1, 1, 1)}
    ir = printed(example_kernels.matmul().ir(), **plan, until="inferred")
    ir = re.sub(r'\{atom = "tma", buffer = "x".*\}', '{atom = "cp_async"}', ir)
    assert notes(ir) == ["tile.load of %x goes by cp_async: the IR states that atom"]


@pytest.mark.parametrize(
    "call, note",
    [
        (example_kernels.dequantised_matmul, "tile.convert.*: a computed operand is multiplied"),
        (example_kernels.column_sums, r"tile.reduce.*: \d+ warps share each line"),
    ],
)
@pytest.mark.every_other
def test_each_trip_through_shared_memory_has_its_reason(notes, call, note):
    (trip,) = (
        each for each in notes(call().ir(), "target=sm_80") if "goes through shared memory" in each
    )
    assert re.match(note, trip)


def test_a_step_down_from_modulo_has_its_reason(notes):
    ir = printed(example_kernels.attention().ir(), target="sm_90a", tile=(64, 64), until="logical")
    starved = re.sub(r"(sched.kernel .* attributes \{)", r"\1sched.registers = 64, ", ir)
    (note,) = notes(starved)
    assert note.startswith("a loop steps down from modulo to identity: no schedule within")


@pytest.mark.parametrize("flags", [[], ["--show-schedule"]])
def test_low_run_shows_the_reasons_once(tmp_path, capsys, flags):
    ir = in_place.ir(normal(16, 32), normal(32, 32))
    (path := tmp_path / "in.mlir").write_text(ir.replace("memref<?x", "memref<16x"))
    assert run.run([str(path), "--target", "sm_90a", *flags]) == 0
    assert capsys.readouterr().out.count("note: tile.load of %x goes by registers: the kernel") == 1


def line_of(error):
    return linecache.getline(error.position.file, error.position.line).strip()


def test_the_planner_points_at_the_grid():
    with pytest.raises(Error, match="bytes of shared memory") as caught:
        example_kernels.matmul().check(tile=(128, 128, 64), stages=9)
    assert line_of(caught.value) == "for m, n in ll.grid(*out.shape):"


def test_inference_points_at_the_product():
    with pytest.raises(Error, match="a product of i8 has a K of at most") as caught:
        in_place.compile(normal(70, 1040, dtype="i1"), normal(1040, 1040, dtype="i1"))
    assert line_of(caught.value) == "x[m, :] = x[m, :] @ w[:, :]"


def test_the_checker_points_at_the_load_whose_slot_is_never_released():
    arrays = normal(70, 88), normal(88, 40), normal(70, 40)
    module = ModuleOp([tracing.traced(tracing.matmul, *arrays).clone()])
    CompilePass(target="sm_90a", until="sched").apply(Context(), module)
    for op in [op for op in module.walk() if isinstance(op, sched.ReleaseOp)]:
        Rewriter.erase_op(op)
    with pytest.raises(Error, match="deadlock") as caught:
        lowtools.compile(module)
    assert line_of(caught.value) == "acc += x[m, k] @ w[k, n]"


@ll.kernel
def shifted(x):
    for m in ll.grid(x.shape[0], size=(32,)):
        following = x[m.ids + 32]
        x[m] = following


def test_the_simulator_points_at_both_sides_of_a_race():
    with pytest.raises(Error, match="race") as caught:
        shifted(normal(100, dtype="f4"))
    lines = {linecache.getline(at.file, at.line).strip() for at, _ in caught.value.notes if at}
    assert lines | {line_of(caught.value)} == {"following = x[m.ids + 32]", "x[m] = following"}


@pytest.mark.slow
def test_a_lone_warpgroup_has_its_reason(notes):
    @ll.kernel
    def column_peaks(x, w, out):
        for m, n in ll.grid(x.shape[0], w.shape[1]):
            out[m.index, n] = ll.max(x[m, :] @ w[:, n], axis=0)

    ir = column_peaks.ir(normal(256, 64), normal(64, 64), array(np.zeros((4, 64)), "f4"))
    assert "one warpgroup computes the whole tile: a reduction runs along m" in notes(ir)
