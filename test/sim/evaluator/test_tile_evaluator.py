"""The NumPy evaluator of tile programs, against direct NumPy."""

import re
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from lowdialect.dtypes import dtype_name
from lowdialect.errors import Error
from lowdialect.sim.evaluator.tiles import evaluate_kernel
from lowtools.text import parse, verify

NAMES = {"uint8": "ui8", "bool": "i1"}


def type_of(value):
    if not isinstance(value, np.ndarray):
        return "index" if isinstance(value, int) else "f32"
    return f"memref<{'?x' * value.ndim}{NAMES.get(str(value.dtype)) or dtype_name(value.dtype)}>"


def run(*lines, sizes=None, grid="%m: !tile.span<m> to %n", attributes="", **arguments):
    """The lines are a work item's, from line 3 on. %n is the last array's first size."""
    signature = ", ".join(f"%{name}: {type_of(value)}" for name, value in arguments.items())
    last = [name for name, value in arguments.items() if isinstance(value, np.ndarray)][-1]
    head = (
        f"func.func @f({signature}) attributes {{{attributes}}} {{\n"
        "%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index "
        f"%n = tile.dim %{last} {{axis = 0}} : index tile.grid {grid} {{"
    )
    body = [re.sub(r"<(\w+ x )", r"!tile.tile<\1", line) for line in lines]
    module = parse("\n".join((head, *body, "} return }")))
    verify(module)
    evaluate_kernel(module.body.block.first_op, list(arguments.values()), sizes)
    return arguments[last].tolist()


def ints(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize("sizes", [None, {"m": 48, "n": 128, "k": 40}])
def test_log_sum_exp_at_any_steps(sizes):
    module = parse((Path(__file__).parents[2] / "tile" / "log-sum-exp.mlir").read_text())
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 96)).astype(bfloat16)
    w = random.normal(size=(300, 96)).astype(bfloat16)
    out = np.zeros(200, np.float32)
    evaluate_kernel(module.body.block.first_op, [x, w, out], sizes)
    scores = x.astype(np.float64) @ w.astype(np.float64).T
    np.testing.assert_allclose(out, np.log(np.exp(scores).sum(axis=1)), rtol=1e-6)


def test_every_element_is_inside_since_nothing_is_padded():
    lines = ("%inside = tile.inside : <1 x m x i1>", "tile.store %inside, %out[%m]")
    assert run(*lines, sizes={"m": 2}, out=np.zeros(3, bool)) == [True] * 3


@pytest.mark.parametrize(
    ("query", "expected"),
    [("start", [0, 4, 8]), ("stop", [4, 8, 10]), ("size", [4, 4, 4]), ("number", [0, 1, 2])],
)
def test_what_a_span_knows(query, expected):
    out = run(
        f"%i = tile.{query} %m : index",
        "%t = tile.map %i : <1 x m x i32> { ^bb0(%e: i32): tile.yield %e : i32 }",
        "tile.store %t, %out[%m]",
        sizes={"m": 4},
        out=np.zeros(10, np.int32),
    )
    assert out == np.repeat(expected, 4)[:10].tolist()


@pytest.mark.parametrize(
    ("first", "loaded", "stored"),
    [(-2, [0, 0, 1], [3, 0, 0]), (2, [3, 0, 0], [0, 0, 1]), (-9, [0] * 3, [0] * 3)],
)
def test_outside_an_array_is_zero_and_is_not_written(first, loaded, stored):
    for source, target, expected in (("%s", "%m", loaded), ("%m", "%s", stored)):
        out = run(
            "%s = tile.range %first : !tile.span<m>",
            f"%t = tile.load %x[{source}] : <1 x m x i32>",
            f"tile.store %t, %out[{target}]",
            first=first,
            x=ints(1, 2, 3),
            out=ints(0, 0, 0),
        )
        assert out == expected


def test_a_gather_takes_the_low_bits_of_i64_and_keeps_its_place_among_the_axes():
    x = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    out = run(
        "%ids = tile.load %table[%m] : <1 x m x i32>",
        "%all = tile.range %c0 : !tile.span<3>",
        "%t = tile.load %x[%c1, %all, %ids] : <3 x m x i32>",
        "%u = tile.transpose %t : <m x 3 x i32>",
        "tile.store %u, %out[%m, %all]",
        table=np.array([2**32 + 3, -1, 4, 0]),
        x=x,
        out=np.ones((4, 3), np.int32),
    )
    assert out == [x[1, :, 3].tolist(), [0] * 3, [0] * 3, x[1, :, 0].tolist()]


def scatter(op, ids, sizes=None):
    return run(
        "%i = tile.load %ids[%m] : <1 x m x i32>",
        "%t = tile.iota : <1 x m x i32>",
        f"tile.{op} %t, %out[%i]",
        sizes=sizes,
        ids=ids,
        out=np.zeros_like(ids),
    )


def test_atomic_adds_may_meet_and_scatters_may_not():
    assert scatter("atomic_add", ints(0, 1, 1, 1, 1, -1), {"m": 3}) == [0, 4, 0, 0, 0, 0]
    assert scatter("store", ints(2, 0, 1)) == [1, 2, 0]
    with pytest.raises(Error, match="this scatter repeats an index"):
        scatter("store", ints(0, 1, 1))
    with pytest.raises(Error, match=r"item \(1\) writes out\[1\], which work item \(0\) writes"):
        scatter("store", ints(0, 1, 1), {"m": 2})


@pytest.mark.parametrize(
    ("shift", "line", "message"),
    [
        (-1, 4, r"item \(1\) reads x\[1\], which work item \(0\) writes"),
        (1, 5, r"item \(1\) writes out\[2\], which work item \(0\) reads"),
    ],
)
def test_a_race_through_two_views_of_one_array_is_located(shift, line, message):
    out = ints(1, 2, 3, 4)
    with pytest.raises(Error, match=message) as caught:
        run(
            "%i = tile.start %m : index %j = arith.addi %i, %shift : index "
            "%s = tile.range %j : !tile.span<m>",
            "%t = tile.load %x[%s] : <1 x m x i32>",
            "tile.store %t, %out[%m]",
            sizes={"m": 2},
            shift=shift,
            x=out[:],
            out=out,
        )
    assert caught.value.position.line == line
    assert caught.value.notes[0][0].line == 9 - line


def test_interleaved_views_do_not_race():
    both = ints(1, 2, 3, 4, 5, 6)
    copy = ("%t = tile.load %x[%m] : <1 x m x i32>", "tile.store %t, %out[%m]")
    assert run(*copy, sizes={"m": 1}, x=both[::-2], out=both[::2]) == [6, 4, 2]


def test_loops_and_branches_carry_tiles_between_bounds_from_data():
    out = run(
        "%next = arith.addi %g, %c1 : index",
        "%from = tile.load %starts[%g] : index",
        "%to = tile.load %starts[%next] : index",
        "%zero = tile.full {value = 0} : <1 x 1 x i32>",
        "%sum = tile.for %k: !tile.span<k = 2> = %from to %to carry(%acc = %zero) {",
        "  %t = tile.load %x[%k] : <1 x k x i32>",
        '  %part = tile.reduce %t {kind = "add", axis = 1} : <1 x 1 x i32>',
        "  %more = tile.map %acc, %part : <1 x 1 x i32> { ^bb0(%a: i32, %b: i32):",
        "    %c = arith.addi %a, %b : i32 tile.yield %c : i32 }",
        "  tile.yield %more : <1 x 1 x i32> }",
        "%count = tile.extract %sum : index",
        "%any = arith.cmpi sgt, %count, %c0 : index",
        "scf.if %any { scf.for %i = %c0 to %g step %c1 { tile.atomic_add %sum, %out[%g] } }",
        grid="%g: index to %n",
        starts=ints(0, 1, 4, 2, 5),
        x=np.array([1, 2, 200, 4, 5], np.uint8),
        out=ints(7, 7, 7, 7),
    )
    assert out == [7, 7 + 206, 7, 7 + 3 * 209]


def test_slices_repeats_and_integer_products():
    x = np.arange(-8, 8, dtype=np.int8).reshape(2, 8) * 15
    out = run(
        "%all = tile.range %c0 : !tile.span<8> %two = tile.range %c0 : !tile.span<2>",
        "%t = tile.load %x[%two, %all] : <2 x 8 x i8>",
        "%part = tile.slice %t {origin = [0, 3]} : <2 x 4 x i8>",
        "%wide = tile.repeat %part : <2 x 8 x i8>",
        "%rhs = tile.transpose %t : <8 x 2 x i8>",
        "%p = tile.dot %wide, %rhs : <2 x 2 x i32>",
        "tile.store %p, %out[%two, %two]",
        x=x,
        out=np.zeros((2, 2), np.int32),
    )
    assert out == (np.repeat(x[:, 3:7], 2, axis=1).astype(int) @ x.T).tolist()


@pytest.mark.parametrize(
    ("op", "x", "result", "expected"),
    [
        ("fptosi %e : f32 to i32", [-1.9, 3e9, -3e9, np.nan], "i32", [-1, 2**31 - 1, -(2**31), 0]),
        ("fptosi %e : f32 to i8", [300.0, -300.0], "i8", [127, -128]),
        ("truncf %e : f32 to f8E4M3FN", [1e3, -np.inf, 17.0], "f8E4M3FN", [448, -448, 16]),
        ("floordivsi %e, %s : i32", [7, -7], "i32", [2, -3]),
        ("muli %e, %s : i32", [2**30], "i32", [-(2**30)]),
        ("shrui %e, %s : i32", [-1], "i32", [2**29 - 1]),
        ("shrsi %e, %s : i32", [-9], "i32", [-2]),
    ],
)  # fmt: skip
def test_arithmetic_at_its_limits(op, x, result, expected):
    source = "i32" if isinstance(x[0], int) else "f32"
    out = run(
        f"%t = tile.load %x[%m] : <1 x m x {source}>",
        f"%u = tile.map %t, %three : <1 x m x {result}> {{ ^bb0(%e: {source}, %s: i32):",
        f"%r = arith.{op} tile.yield %r : {result} }}",
        "tile.store %u, %out[%m]",
        three=3,
        x=np.array(x, np.int32 if source == "i32" else np.float32),
        out=np.zeros(len(x), np.int32 if result[0] == "i" else np.float32),
    )
    assert out == expected


def test_an_index_wraps_at_32_bits():
    out = run(
        "%i = arith.muli %big, %big : index",
        "%t = tile.load %x[%i] : <1 x 1 x i32>",
        "tile.store %t, %out[%c0]",
        big=2**16,
        x=ints(5),
        out=ints(0),
    )
    assert out == [5]


def test_a_nan_wins_a_reduction_and_a_store_to_fp8_saturates():
    out = run(
        "%all = tile.range %c0 : !tile.span<2>",
        "%t = tile.load %x[%all, %m] : <2 x m x f32>",
        '%top = tile.reduce %t {kind = "max", axis = 0} : <1 x m x f32>',
        "tile.store %top, %out[%m]",
        x=np.array([[1, np.nan], [1e4, 2]], np.float32),
        out=np.zeros(2, float8_e4m3fn),
    )
    np.testing.assert_equal(out, [448, np.nan])


def test_axes_that_share_a_letter_share_a_size():
    with pytest.raises(Error, match="axis m is 3 in argument 1, but 2 in argument 0"):
        run(attributes='tile.axes = ["m", "m"]', x=ints(1, 2), out=ints(1, 2, 3))
