"""Maps on integers, positions and scalars, and the reductions and broadcasts beside them."""

import math
import re

import numpy as np
import pytest

from kernels.fragment_kernels import TARGETS, fragment, run
from lowdialect.dtypes import dtype_name, numpy_dtype
from lowdialect.errors import Error
from lowdialect.layout import fragments
from lowdialect.targets import target_named

SHAPE = (32, 16)
LEAST = -(2**31)
GREATEST = 2**31 - 1
each_target = pytest.mark.parametrize("target", TARGETS)


def mapped(target, regions, tiles, scalars=(), use="coalesced"):
    """For each (dtype, ops) region, its `%r` of elements `%a`, `%b` and scalars `%s`, `%t`."""
    shape = SHAPE if not tiles else tiles[0].shape
    arguments = {f"in{n}": each for n, each in enumerate((*tiles, *scalars))}
    body = []
    operands = []
    elements = []
    for number, tile in enumerate(tiles):
        dtype = dtype_name(tile.dtype)
        body.append(
            f"%x{number} = sched.read(%in{number}[%c0, %c0]) : {fragment(shape, dtype, use)}"
        )
        operands.append(f"%x{number}")
        elements.append(f"%{'ab'[number]}: {dtype}")
    for number, scalar in enumerate(scalars):
        operands.append(f"%in{len(tiles) + number}")
        elements.append(f"%{'st'[number]}: {'f32' if isinstance(scalar, float) else 'i32'}")
    listed = f"({', '.join(operands)})" if operands else ""
    for number, (dtype, ops) in enumerate(regions):
        arguments[f"out{number}"] = np.zeros(shape, numpy_dtype(dtype))
        body.append(f"""
            %y{number} = sched.map{listed} : {fragment(shape, dtype, use)} {{
            ^bb0({", ".join(elements)}):
              {ops}
              sched.yield %r : {dtype}
            }}
            sched.write(%y{number}, %out{number}[%c0, %c0])""")
    kernel = run(target, "\n".join(body), arguments)
    return [arguments[f"out{number}"] for number in range(len(regions))], kernel


def check(target, cases, *tiles, scalars=(), use="coalesced"):
    """`cases` maps a region's ops to what it should give."""
    regions = [("f32" if want.dtype.kind == "f" else "i32", ops) for ops, want in cases.items()]
    results, kernel = mapped(target, regions, tiles, scalars, use)
    for (ops, want), result in zip(cases.items(), results, strict=True):
        np.testing.assert_array_equal(result, want.astype(result.dtype), err_msg=ops)
    return kernel


def pairs(values, dtype):
    """Two tiles that hold each pair of 16 values."""
    return [np.tile(grid, (2, 1)).astype(dtype) for grid in np.meshgrid(values, values)]


def as_bit(test):
    return f"{test} %r = arith.extui %p : i1 to i32"


INTEGERS = [LEAST, LEAST + 1, -(2**30) - 5, -300, -7, -1, 0, 1, 2, 7, 31, 200, 2**24 + 1, 2**30]
INTEGERS += [GREATEST - 1, GREATEST]


@each_target
def test_integers_wrap_and_round_as_in_numpy(target):
    a, b = pairs(INTEGERS, "i4")
    shift = "%k = arith.constant 31 : i32 %n = arith.andi %b, %k : i32"
    functions = {"addi": np.add, "subi": np.subtract, "muli": np.multiply, "xori": np.bitwise_xor}
    functions |= {"ori": np.bitwise_or, "minsi": np.minimum, "maxsi": np.maximum}
    cases = {f"%r = arith.{name} %a, %b : i32": each(a, b) for name, each in functions.items()}
    cases |= {
        f"{shift} %r = arith.shli %a, %n : i32": a << (b & 31),
        f"{shift} %r = arith.shrsi %a, %n : i32": a >> (b & 31),
        f"{shift} %r = arith.shrui %a, %n : i32": a.view("u4") >> (b & 31).view("u4"),
        "%n = arith.trunci %a : i32 to i8 %r = arith.extsi %n : i8 to i32": a.astype("i1"),
        "%r = arith.sitofp %a : i32 to f32": a.astype("f4"),
        as_bit("%p = arith.cmpi ult, %a, %b : i32"): a.view("u4") < b.view("u4"),
        as_bit(
            "%k = arith.constant 9 : i32 %n = arith.addi %a, %k : i32 "
            "%p = arith.cmpi slt, %n, %b : i32"
        ): a + 9 < b,
    }
    check(target, cases, a, b)


@each_target
def test_integers_divide_as_in_python(target):
    a, b = pairs(INTEGERS, "i4")
    wide = a.astype("i8")
    cases = {
        f"%k = arith.constant {k} : i32 %r = arith.floordivsi %a, %k : i32": wide // k
        for k in (1, 8, 7, -3)
    }
    zero = "%z = arith.constant 0 : i32 %p = arith.cmpi eq, %b, %z : i32"
    by_tile = f"{zero} %q = arith.floordivsi %a, %b : i32 %r = arith.select %p, %z, %q : i32"
    cases[by_tile] = np.where(b, wide // np.where(b, b, 1), 0)
    cases["%r = arith.floordivsi %a, %s : i32"] = wide // -5
    check(target, cases, a, b, scalars=[-5])


FLOATS = [np.nan, np.inf, -np.inf, 0, -0.0, 0.7, -2.5, 3e9, -3e9, 1e-3, 17, 19, 460, 470, 6e4, 1e-5]


@each_target
def test_comparisons_of_floats_combine(target):
    a, b = pairs(FLOATS, "f4")
    unordered = np.isnan(a) | np.isnan(b)
    both = "%u = arith.cmpf ult, %a, %b : f32 %v = arith.cmpf {}, %a, %s : f32"
    cases = {
        as_bit("%p = arith.cmpf uno, %a, %b : f32"): unordered,
        as_bit("%p = arith.cmpf ord, %a, %a : f32"): a == a,
        as_bit("%p = arith.cmpf une, %a, %b : f32"): a != b,
        "%r = arith.fptosi %a : f32 to i32": np.nan_to_num(a.astype("f8"))
        .clip(LEAST, GREATEST)
        .astype("i4"),
    }
    for predicate, v in (("ogt", a > 0.5), ("ugt", ~(a <= 0.5))):
        u = ~(a >= b)
        for name, want in (("andi", u & v), ("ori", u | v), ("xori", u ^ v)):
            cases[as_bit(f"{both.format(predicate)} %p = arith.{name} %u, %v : i1")] = want
    check(target, cases, a, b, scalars=[0.5])


@pytest.mark.parametrize("target", ["sm_80", *TARGETS])
def test_rounding_to_fp8_saturates(target):
    a = np.ldexp(np.arange(-256, 256) / 32, np.arange(512) % 37 - 22).astype("f4").reshape(SHAPE)
    a[0] = FLOATS
    cases = {
        f"%n = arith.truncf %a : f32 to {dtype} %r = arith.extf %n : {dtype} to f32": (
            a.clip(-largest, largest).astype(numpy_dtype(dtype)).astype("f4")
        )
        for dtype, largest in (("f8E4M3FN", 448), ("f8E5M2", 57344), ("f8E4M3FNUZ", 240))
    }
    check(target, cases, a)


@each_target
def test_math_functions_and_rounding_agree_with_numpy(target):
    a = np.random.default_rng(0).uniform(0.01, 6, SHAPE).astype("f4")
    functions = {"exp": np.exp, "exp2": np.exp2, "log": np.log, "log2": np.log2, "sqrt": np.sqrt}
    functions |= {"rsqrt": lambda x: x**-0.5, "tanh": np.tanh, "erf": np.vectorize(math.erf)}
    cases = {f"%r = math.{name} %a : f32": function(a) for name, function in functions.items()}
    for dtype in ("f16", "bf16"):
        ops = f"%n = arith.truncf %a : f32 to {dtype} %r = arith.extf %n : {dtype} to f32"
        cases[ops] = a.astype(numpy_dtype(dtype)).astype("f4")
    results, _ = mapped(target, [("f32", ops) for ops in cases], [a])
    for (ops, want), result in zip(cases.items(), results, strict=True):
        np.testing.assert_allclose(result, want, rtol=2e-6, atol=1e-6, err_msg=ops)


POSITION = "%i = sched.position 0 : i32 %j = sched.position 1 : i32"


@pytest.mark.each_value_once
@each_target
@pytest.mark.parametrize("use", ["acc", "coalesced"])
@pytest.mark.parametrize("limit", [3, GREATEST, LEAST])
def test_positions_compare_with_any_scalar(target, use, limit):
    i, j = np.indices(SHAPE)
    behind = f"{POSITION} %k = arith.addi %i, %t : i32 %d = arith.subi %k, %j : i32"
    cases = {
        f"{behind} %r = arith.muli %d, %j : i32": (i - 5 - j) * j,
        as_bit(f"{behind} %p = arith.cmpi slt, %d, %s : i32"): i - 5 - j < limit,
        as_bit(f"{POSITION} %p = arith.cmpi sge, %s, %j : i32"): limit >= j,
    }
    check(target, cases, scalars=[limit, -5], use=use)


def test_a_causal_mask_is_one_comparison_with_an_immediate_for_each_element():
    a = np.ones((32, 64), "f4")
    i, j = np.indices(a.shape)
    ops = f"""{POSITION} %m = arith.addi %i, %s : i32 %n = arith.addi %j, %t : i32
        %p = arith.cmpi sle, %n, %m : i32 %z = arith.constant 0.0 : f32
        %r = arith.select %p, %a, %z : f32"""
    kernel = check("sm_90a", {ops: a * (j + 3 <= i + 9)}, a, scalars=[9, 3], use="acc")
    assert 0 < len(re.findall(r"setp\.le\.s32 .*, -?\d+;", kernel.assembly)) <= 32
    assert len(re.findall(r"(add|sub)\.s32", kernel.assembly)) < 16


def test_an_op_on_scalars_is_emitted_once():
    a = np.ones(SHAPE, "f4")
    ops = "%e = math.exp2 %s : f32 %r = arith.mulf %a, %e : f32"
    assert check("sm_90a", {ops: a * 8}, a, scalars=[3.0]).assembly.count("ex2.") == 1


@each_target
def test_map_if_changes_a_carried_tile_only_where_its_condition_holds(target):
    tile = fragment(SHAPE, "i32", "acc")
    body = f"""
        %c1 = arith.constant 1 : index
        %never = arith.constant false
        %zero = sched.zero : {tile}
        %sum = scf.for %k = %c0 to %stop step %c1 iter_args(%x = %zero) -> ({tile}) {{
          %bit = arith.andi %k, %c1 : index
          %odd = arith.cmpi eq, %bit, %c1 : index
          %y = sched.map_if "odd"(%odd, %x, %k) : {tile} {{
          ^bb0(%a: i32, %s: i32):
            %j = sched.position 1 : i32
            %n = arith.muli %j, %s : i32
            %r = arith.addi %a, %n : i32
            sched.yield %r : i32
          }}
          %z = sched.map_if "never"(%never, %y) : {tile} {{
          ^bb0(%a: i32):
            %r = arith.subi %a, %a : i32
            sched.yield %r : i32
          }}
          scf.yield %z : {tile}
        }}
        sched.write(%sum, %out[%c0, %c0])"""
    out = np.zeros(SHAPE, "i4")
    run(target, body, {"stop": 6, "out": out})
    np.testing.assert_array_equal(out, np.indices(SHAPE)[1] * (1 + 3 + 5))


@pytest.mark.each_value_once
@each_target
@pytest.mark.parametrize(
    ("dtype", "kind", "function"),
    [
        ("i32", "add", np.add),
        ("i32", "min", np.minimum),
        ("f32", "maximum", np.maximum),
        ("f32", "minimum", np.minimum),
    ],
)
def test_reductions_of_integers_and_of_nan_cross_warps(target, dtype, kind, function):
    x = np.random.default_rng(0).integers(-(2**24), 2**24, SHAPE).astype(numpy_dtype(dtype))
    if dtype == "f32":
        x[19, 3] = np.nan
    body = f"""
        %t = sched.read(%x[%c0, %c0]) : {fragment(SHAPE, dtype)}
        %a = sched.convert(%t) : {fragment(SHAPE, dtype, "acc")}
        %r = sched.reduce(%a) {{kind = "{kind}", axis = 0}} : {fragment((1, 16), dtype, "col")}
        %b = sched.broadcast(%r) : {fragment(SHAPE, dtype, "acc")}
        sched.write(%b, %out[%c0, %c0])"""
    out = np.zeros_like(x)
    run(target, body, {"x": x, "out": out})
    np.testing.assert_array_equal(out, np.broadcast_to(function.reduce(x), SHAPE))


@each_target
@pytest.mark.parametrize("times", [2, 16])
def test_a_broadcast_repeats_columns(target, times):
    wide = fragments.coalesced((16, 96), 8, target_named(target).wave_size, 2)
    narrow = fragments.mapped(wide, lambda step: (step[0], step[1] // times))
    x = np.arange(np.prod(narrow.shape), dtype="i4").reshape(narrow.shape)
    body = f"""
        %t = sched.read(%x[%c0, %c0]) : {fragment(x.shape, "i32", f"layout<{narrow}>")}
        %b = sched.broadcast(%t) : {fragment(wide.shape, "i32")}
        sched.write(%b, %out[%c0, %c0])"""
    out = np.zeros(wide.shape, "i4")
    run(target, body, {"x": x, "out": out})
    np.testing.assert_array_equal(out, np.repeat(x, times, axis=1))


@pytest.mark.parametrize(
    ("dtype", "ops", "message"),
    [
        ("i32", "%r = arith.divsi %a, %a : i32", "arith.divsi cannot be applied to each element"),
        (
            "i32",
            "%n = arith.trunci %a : i32 to i8 %m = arith.addi %n, %n : i8 "
            "%r = arith.extsi %m : i8 to i32",
            "arith.addi takes i32, not i8",
        ),
        ("i32", "%r = sched.position 2 : i32", "axes 0 and 1, not 2"),
    ],
)
def test_what_a_region_cannot_hold_is_refused(dtype, ops, message):
    with pytest.raises(Error, match=message):
        mapped("sm_90a", [(dtype, ops)], [np.zeros(SHAPE, "i4")])
