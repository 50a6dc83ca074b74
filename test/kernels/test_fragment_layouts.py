"""Kernels that mix layouts, in the simulator: conversions, and reductions along either axis."""

import random
from dataclasses import replace

import numpy as np
import pytest
from xdsl.dialects.builtin import MemRefType, ModuleOp, UnknownLoc, f16, f32
from xdsl.ir import Block

import lowtools
from layouts import random_fragment
from lowdialect import sched
from lowdialect.layout.fragments import collapsed
from lowdialect.records import attributes_of
from lowdialect.sched import Fragment, Launch, RoleConfig
from lowdialect.sched.fragment_layouts import layout_of
from lowdialect.sched.fragment_steps import BroadcastOp, ConvertOp, ReduceOp, Reducing
from lowdialect.targets import target_named
from lowpasses.kernels import FragmentBuilder

TARGETS = ["sm_90a", "gfx942", "gfx1100"]


def run(target, warps, body, x, out_shape):
    """The kernel `body(b, x, out)`, and what it writes."""
    types = [MemRefType(f16, x.shape), MemRefType(f32, out_shape)]
    b = FragmentBuilder(Block(arg_types=types).args, UnknownLoc())
    with b.role("all", RoleConfig(warps)):
        body(b, *b.arguments)
    launch = Launch(target, (1, 1), ("mn", "pq"), (16, 16))
    kernel = lowtools.compile(ModuleOp([b.finish("k", launch)]))
    out = np.full(out_shape, np.nan, "f4")
    kernel(x, out)
    return kernel, out


def numbered(shape):
    return np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape).astype("f2") % 2048


def converted(target, warps, *fragments):
    def body(b, x, out):
        (tile,) = b.step(sched.ReadOp, "read", x, 0, 0, gives=fragments[:1])
        for number, fragment in enumerate(fragments[1:]):
            (tile,) = b.step(ConvertOp, f"convert{number}", tile, gives=[fragment])
        b.step(sched.WriteOp, "write", tile, out, 0, 0)

    x = numbered((fragments[0].rows, fragments[0].cols))
    kernel, out = run(target, warps, body, x, x.shape)
    np.testing.assert_array_equal(out, x)
    return kernel.assembly


@pytest.mark.each_value_once
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(8))
def test_any_layout_converts_to_any_other(target, seed):
    choose = random.Random(seed)
    shape = (16, choose.choice([32, 96]))
    lanes = target_named(target).wave_size
    first = random_fragment(choose, shape, lanes, 2)
    second = random_fragment(choose, shape, lanes, 2, first.digits("warp").bits)
    third = random_fragment(choose, shape, lanes, 2)
    types = (choose.choice(["f32", "f16"]) for _ in range(3))
    layouts = zip(types, (first, second, third), strict=True)
    converted(target, (2, 1), *(Fragment(*shape, t, "stated", each) for t, each in layouts))


@pytest.mark.parametrize("target", TARGETS)
def test_the_named_layouts_convert_among_three_warps(target):
    uses = [("f32", "coalesced"), ("f32", "acc"), ("f16", "rhs"), ("f16", "lhs"), ("f32", "acc")]
    converted(target, (1, 3), *(Fragment(48, 96, *use) for use in uses))


def test_a_conversion_takes_the_cheapest_way():
    acc = Fragment(16, 16, "f32", "acc")
    within_lanes = converted("sm_90a", (1, 1), acc, Fragment(16, 16, "f16", "lhs"))
    by_shuffles = converted("sm_90a", (1, 1), acc, Fragment(16, 16, "f32", "coalesced"))
    assert "shfl.sync.bfly" not in within_lanes and within_lanes.count("shfl") == 1
    assert by_shuffles.count("shfl") > 1 and "st.shared" not in by_shuffles


def test_a_coalesced_fragment_moves_sixteen_bytes_at_a_time():
    assembly = converted("sm_90a", (4, 1), Fragment(16, 128, "f32", "coalesced"))
    assert assembly.count("ld.global") == assembly.count("ld.global.v4.b32") == 2
    assert assembly.count("st.global") == assembly.count("st.global.v4.b32") == 4


@pytest.mark.each_value_once
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("use", "warps"), [("acc", (2, 3)), ("acc", (1, 1)), ("coalesced", (4, 1))]
)
def test_a_reduction_along_either_axis_broadcasts_back(target, axis, use, warps):
    x = numbered((32, 48))
    whole = Fragment(*x.shape, "f32", use)
    mma = target_named(target).mma_atoms[0].layouts[0]
    line = collapsed(layout_of(whole, mma, warps), axis)
    reduced = Fragment(*line.shape, "f32", "stated", line)
    if use == "acc":
        reduced = replace(reduced, use=("col", "row")[axis], layout=None)

    def body(b, x, out):
        (tile,) = b.step(sched.ReadOp, "read", x, 0, 0, gives=[whole])
        (total,) = b.step(ReduceOp, "sum", tile, gives=[reduced])
        total.owner.attributes |= attributes_of(Reducing("add", axis))
        (wide,) = b.step(BroadcastOp, "spread", total, gives=[whole])
        b.step(sched.WriteOp, "write", b.apply("less", lambda t, s: t - s, tile, wide), out, 0, 0)

    _, out = run(target, warps, body, x, x.shape)
    np.testing.assert_array_equal(out, x - x.astype("f4").sum(axis, keepdims=True))


@pytest.mark.parametrize("target", TARGETS)
def test_shares_finish_across_warps(target):
    x = numbered((32, 64))

    def body(b, x, out):
        (tile,) = b.step(sched.ReadOp, "read", x, 0, 0, gives=[Fragment(32, 64, "f32", "acc")])
        peak = b.reduce("peak", "max", b.reduce("own", "max", tile, shares=True))
        b.step(sched.WriteOp, "write", peak, out, 0, 0)

    _, out = run(target, (2, 2), body, x, (32, 1))
    np.testing.assert_array_equal(out, x.max(1, keepdims=True))
