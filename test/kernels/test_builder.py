"""Kernels from the public builder mean what their Python says."""

import operator

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, UnknownLoc, f16, f32
from xdsl.ir import Block

import attentions
import lowtools
import products
from lowdialect import sched
from lowdialect.sched import Fragment, Launch, RoleConfig, Storage, Tile
from lowpasses.kernels import FragmentBuilder, Slot
from lowpasses.select.machine import Machine

TILE = Fragment(16, 16, "f32", "acc")
TARGETS = ["sm_90a", "gfx942", "gfx1100"]


def builder(element=f32):
    types = [MemRefType(element, [DYNAMIC_INDEX, 16]), MemRefType(f32, [DYNAMIC_INDEX, 16])]
    return FragmentBuilder(Block(arg_types=types).args, UnknownLoc())


def compiled(b, target):
    launch = Launch(target, (1, 1), ("mn", "pn"), (16, 16))
    return lowtools.compile(ModuleOp([b.finish("k", launch)]))


def output(body, rows, target="sm_90a", given=None):
    """What `body(b, x, out)` leaves in an `out` of zeros."""
    given = np.zeros((1, 16), "f4") if given is None else given
    b = builder(f16 if given.dtype == "f2" else f32)
    b.buffer("staged", Tile(16, 16, "f32"), Storage(slots=1))
    with b.role("all", RoleConfig()):
        body(b, *b.arguments)
    out = np.zeros((rows, 16), "f4")
    compiled(b, target)(given, out)
    return out


def ones(b):
    return b.apply("one", lambda z: z + 1.0, b.zero(16, 16))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("strategy", ["modulo", "greedy"])
def test_a_loop_reads_what_its_last_iteration_wrote(target, strategy):
    def body(b, _, out):
        with b.loop("j", 0, b.size(out, 0, "p") // 16 - 1, strategy=strategy) as j:
            (tile,) = b.step(sched.ReadOp, "read", out, j * 16, 0, gives=[TILE])
            more = b.apply("add", lambda v: v + 1.0, tile)
            b.step(sched.WriteOp, "write", more, out, j * 16 + 16, 0)

    assert output(body, 640, target)[::16, 0].tolist() == list(range(40))


def test_the_last_write_to_a_tile_wins():
    """The first write waits for a load, so a free scheduler would put it last."""

    def body(b, x, out):
        one = ones(b)
        with b.loop("j", 0, b.size(out, 0, "p") // 16, strategy="modulo") as j:
            (tile,) = b.step(sched.ReadOp, "read", x, j * 16, 0, gives=[TILE])
            b.step(sched.WriteOp, "first", tile, out, j * 16, 0)
            b.step(sched.WriteOp, "second", one, out, j * 16, 0)

    assert (output(body, 320, given=np.full((320, 16), 7, "f4")) == 1).all()


EXPRESSIONS = {
    "equal": lambda i: i == -2,
    "unequal": lambda i: i != 3,
    "equal truths": lambda i: (i < 0) == (i % 2 == 0),
    "a number as a condition": lambda i: i % 3,
    "quotient": lambda i: i // 4 == -1,
    "remainder": lambda i: i % 4 == 3,
    "odd divisor": lambda i: i // 3 * 5 + i % 3 < -8,
    "negative divisor": lambda i: i // -3 + i % -3 == 0,
    "run-time divisor": lambda i: (i * 3 - 1) // (i * 2 + 5) == 1,
    "constant dividend": lambda i: -7 // (i * 2 + 1) + 7 % (i * 2 + 1) > -2,
    "shift": lambda i: -i >> 1 == -2,
}


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_index_operators_agree_with_python(name, target):
    def body(b, _, out):
        tile = ones(b)
        with b.loop("i", -8, 8) as i:
            write = lambda: b.step(sched.WriteOp, "write", tile, out, (i + 8) * 16, 0)  # noqa: E731
            b.branch(EXPRESSIONS[name](i), write)

    expected = [bool(EXPRESSIONS[name](i)) for i in range(-8, 8)]
    assert output(body, 256, target)[::16, 0].tolist() == expected


def test_a_division_stays_unsigned_where_no_sign_can_occur():
    b = builder()
    rows = b.size(b.arguments[0], 0, "m")
    assert b.ssa((rows + 15) // 16).owner.name == "arith.divui"
    assert b.ssa((rows - 15).maximum(0) % 3).owner.name == "arith.remui"
    assert b.ssa((rows - 15) // 16).owner.name != "arith.divui"


@pytest.mark.parametrize("divide", [operator.floordiv, operator.mod])
@pytest.mark.parametrize("offset", [0, -1])
def test_dividing_by_zero_is_refused(divide, offset):
    with pytest.raises(lowtools.Error, match="divided by zero"):
        divide(builder().block_id(0) + offset, 0)


def test_python_cannot_decide_on_a_run_time_value():
    b = builder()
    for decide in (
        lambda: bool(b.block_id(0) == 0),
        lambda: b.block_id(0) == 0.0,
        lambda: b.apply("test", lambda x: x * (x == 0), b.zero(16, 16)),
    ):
        with pytest.raises(TypeError, match=r"run time|compares with an index"):
            decide()


def origin(b, x, row, col, is_static):
    """The same numbers, as constants or from the 16 rows of `x`."""
    zero = 0 if is_static else b.size(x, 0, "m") - 16
    return zero + row, zero + col


GIVEN = np.arange(1, 257, dtype="f4").reshape(16, 16)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("is_static", [True, False])
def test_a_tile_is_masked_at_the_near_edges(target, is_static):
    def body(b, x, out):
        (tile,) = b.step(sched.ReadOp, "read", x, *origin(b, x, -4, -8, is_static), gives=[TILE])
        b.step(sched.WriteOp, "write", tile, out, 16, 0)
        (whole,) = b.step(sched.ReadOp, "whole", x, 0, 0, gives=[TILE])
        b.step(sched.WriteOp, "clipped", whole, out, *origin(b, x, -3, -4, is_static))

    expected = np.zeros((32, 16), "f4")
    expected[20:, 8:] = GIVEN[:12, :8]
    expected[:13, :12] = GIVEN[3:, 4:]
    np.testing.assert_array_equal(output(body, 32, target, GIVEN), expected)


@pytest.mark.parametrize(
    ("target", "atom"), [("sm_80", "cp_async"), ("gfx950", ""), ("gfx1100", None)]
)
def test_a_copy_is_masked_at_the_near_edges(target, atom):
    """`out = identity @ rhs.T` brings the buffer back. No atom means a copy through registers."""
    types = [MemRefType(element, [DYNAMIC_INDEX, 32]) for element in (f16, f16, f32)]
    b = FragmentBuilder(Block(arg_types=types).args, UnknownLoc())
    *arrays, out = b.arguments
    for use in ("lhs", "rhs"):
        b.buffer(use, Tile(32, 32, "f16"), Storage(slots=1))
    with b.role("all", RoleConfig()):
        operands, shift = [], b.size(out, 0, "m") - 40
        for use, array, at in zip(("lhs", "rhs"), arrays, (0, shift), strict=True):
            slot = [Slot(use, 0)]
            if atom is None:
                staged = [Fragment(32, 32, "f16", "copy")]
                (data,) = b.step(sched.ReadOp, "read", array, at, at, gives=staged)
                b.step(sched.StoreOp, "store", data, writes=slot)
            else:
                b.step(sched.CopyInOp, "copy", array, at, at, writes=slot, atom=atom)
            gives = [Fragment(32, 32, "f16", use)]
            operands += b.step(sched.LoadOp, "load", 0, 0, reads=slot, gives=gives)
        zero = b.zero(32, 32)
        (product,) = b.step(sched.MmaOp, "mma", zero, *operands, gives=[zero.type])
        b.step(sched.WriteOp, "write", product, out, 0, 0)
    kernel = b.finish("k", Launch(target, (1, 1), ("mn",) * 3, (16,) * 3))
    given, result = np.arange(1024, dtype="f2").reshape(32, 32), np.zeros((32, 32), "f4")
    lowtools.compile(ModuleOp([kernel]))(np.eye(32, dtype="f2"), given, result)
    np.testing.assert_array_equal(result.T, np.pad(given[:24, :24], (8, 0)))


@pytest.fixture
def near_masks(monkeypatch):
    """The masks at a near edge that selection has emitted."""
    found, past_start = [], Machine.past_start

    def watched(*arguments):
        if (truth := past_start(*arguments)) is not True:
            found.append(truth)
        return truth

    monkeypatch.setattr(Machine, "past_start", watched)
    return found


@pytest.mark.parametrize(
    "options",
    [
        "target=sm_80 split_k=3",
        "target=sm_90a schedule=stream_k",
        "target=sm_90a schedule=dynamic",
        "target=gfx942 schedule=tile2d",
    ],
)
@pytest.mark.every_other
def test_a_matmul_pays_for_no_near_edge(near_masks, options):
    products.compiled((64, 64, 64), f"{options} tile=64,64,32 align=16,16,4", dynamic="mnk")
    assert not near_masks


def test_attention_pays_for_no_near_edge(near_masks):
    attentions.compiled(attentions.operands(200, 200), "target=sm_80", causal=True)
    assert not near_masks


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("predicate", ["ult", "uge"])
def test_an_unsigned_comparison_takes_a_negative_number_for_large(target, predicate):
    def body(b, _, out):
        with b.loop("j", 0, b.size(out, 0, "p") // 16) as j:
            test = arith.CmpiOp(b.ssa(j - 2), b.ssa(2), predicate)
            b.add(test)
            b.branch(
                b.index(test.result), lambda: b.step(sched.WriteOp, "w", ones(b), out, j * 16, 0)
            )

    below = [False, False, True, True, False]
    assert output(body, 80, target)[::16, 0].tolist() == [x == (predicate == "ult") for x in below]
