"""The NumPy evaluator of source functions, against direct NumPy."""

import itertools
import math

import numpy as np
import pytest
from ml_dtypes import bfloat16

from lowdialect.errors import Error
from lowdialect.sim.evaluator.function import evaluate
from lowtools.text import parse, verify


def function(arguments, *lines, returns=""):
    """A function whose body starts on line 2."""
    end = "}" if returns else "return }"
    module = parse("\n".join((f"func.func @f({arguments}) {returns} {{", *lines, end)))
    verify(module)
    return module.body.block.first_op


def matmul(a, b, c, maps="", before=""):
    op = f"linalg.matmul {maps} ins(%a, %b : {a}, {b}) outs(%c : {c})"
    return function(f"%a: {a}, %b: {b}, %c: {c}", before + op)


def elementwise(body, x, source="f32", result="f32"):
    """`body`, which defines %y from %x, at every element of `x`."""
    a, b = f"memref<?x{source}>", f"memref<?x{result}>"
    func = function(
        f"%a: {a}, %b: {b}",
        "linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], "
        f'iterator_types = ["parallel"]}} ins(%a : {a}) outs(%b : {b}) '
        f"{{ ^bb0(%x: {source}, %old: {result}):\n{body}\nlinalg.yield %y : {result} }}",
    )
    dtypes = {"f32": np.float32, "bf16": bfloat16, "f64": np.float64, "i8": np.int8, "i1": bool}
    out = np.zeros(len(x), dtypes[result])
    evaluate(func, [np.array(x, dtypes[source]), out])
    return out.tolist()


@pytest.mark.parametrize(
    "layouts", list(itertools.product(("mk", "km"), ("kn", "nk"), ("mn", "nm")))
)
def test_a_matmul_follows_its_maps_and_adds_to_its_output(layouts):
    rng = np.random.default_rng(1)
    a, b, c = (rng.integers(-4, 5, shape) for shape in ((3, 7), (7, 5), (3, 5)))
    stored = [
        (x if loops in ("mk", "kn", "mn") else x.T).astype(dtype)
        for x, loops, dtype in zip((a, b, c), layouts, (bfloat16, bfloat16, "f4"), strict=True)
    ]
    maps = ", ".join(f"affine_map<(m, n, k) -> ({x[0]}, {x[1]})>" for x in layouts)
    types = "memref<?x?xbf16>", "memref<?x?xbf16>", "memref<?x?xf32>"
    evaluate(matmul(*types, maps=f"indexing_maps = [{maps}]"), stored)
    assert np.array_equal(stored[2] if layouts[2] == "mn" else stored[2].T, a @ b + c)


def test_a_fill_hides_the_old_output_and_the_sum_is_rounded_once():
    fill = "%z = arith.constant 0.0 : bf16 linalg.fill ins(%z : bf16) outs(%c : memref<1x1xbf16>) "
    func = matmul("memref<1x3xbf16>", "memref<3x1xbf16>", "memref<1x1xbf16>", before=fill)
    c = np.full((1, 1), np.nan, bfloat16)
    evaluate(func, [np.ones((1, 3), bfloat16), np.array([[256], [1], [-256]], bfloat16), c])
    assert c.item() == 1


def test_rounding_to_bf16_does_not_pass_through_a_tie():
    tie, nudge = 1 + 2**-8, 2**-40
    values = [tie + nudge, tie, tie - nudge, -tie - nudge, 1e300, math.inf]
    narrowed = elementwise("%y = arith.truncf %x : f64 to bf16", values, "f64", "bf16")
    assert narrowed == [1 + 2**-7, 1, 1, -1 - 2**-7, math.inf, math.inf]


def test_an_empty_k_adds_nothing():
    c = np.full((2, 2), 3, "f4")
    func = matmul(*["memref<?x?xf32>"] * 3)
    evaluate(func, [np.ones((2, 0), "f4"), np.ones((0, 2), "f4"), c])
    assert (c == 3).all()


def test_unsigned_casts():
    cast = "{cast = #linalg.type_fn<cast_unsigned>}"
    c = np.zeros((1, 1), "i4")
    func = matmul("memref<1x1xi8>", "memref<1x1xi8>", "memref<1x1xi32>", maps=cast)
    evaluate(func, [np.array([[-1]], "i1"), np.array([[2]], "i1"), c])
    assert c.item() == 510


def test_a_batched_layer_on_tensors_returns_its_result():
    x, w, bias, y = (f"tensor<{shape}xf32>" for shape in ("2x3x4", "2x4x5", "5", "2x3x5"))
    func = function(
        f"%x: {x}, %w: {w}, %bias: {bias}",
        f"%e = tensor.empty() : {y}",
        f"%b = linalg.broadcast ins(%bias : {bias}) outs(%e : {y}) dimensions = [0, 1]",
        f"%p = linalg.batch_matmul ins(%x, %w : {x}, {w}) outs(%b : {y}) -> {y}",
        f"%t = linalg.tanh ins(%p : {y}) outs(%e : {y}) -> {y}",
        f"return %t : {y}",
        returns=f"-> {y}",
    )
    rng = np.random.default_rng(2)
    arrays = [rng.standard_normal(shape, "f4") for shape in ((2, 3, 4), (2, 4, 5), (5,))]
    (result,) = evaluate(func, arrays)
    np.testing.assert_allclose(result, np.tanh(arrays[0] @ arrays[1] + arrays[2]), atol=1e-6)


def test_elementwise_maps_permute_and_broadcast():
    a, b, c = "memref<4x2x3xf32>", "memref<3xf32>", "memref<3x4x2xf32>"
    maps = ", ".join(f"affine_map<(i, j, k) -> ({x})>" for x in ("k, i, j", "j", "j, k, i"))
    func = function(
        f"%a: {a}, %b: {b}, %c: {c}",
        f"linalg.elementwise kind=#linalg.elementwise_kind<sub> indexing_maps = [{maps}]",
        f"ins(%a, %b : {a}, {b}) outs(%c : {c})",
    )
    x, y = np.arange(24, dtype="f4").reshape(4, 2, 3), np.array([100, 200, 300], "f4")
    out = np.zeros((3, 4, 2), "f4")
    evaluate(func, [x, y, out])
    for i, j, k in np.ndindex(2, 3, 4):
        assert out[j, k, i] == x[k, i, j] - y[j]


ONE = "%one = arith.constant 1.0 : f32\n"
THREE = "%three = arith.constant 3 : i8\n"
NAN = math.nan


@pytest.mark.parametrize(
    ("body", "types", "x", "y"),
    [
        ("%y = math.erf %x : f32", "f32 f32", [0.5], [math.erf(0.5)]),
        ("%y = math.rsqrt %x : f32", "f32 f32", [4], [0.5]),
        ("%y = math.round %x : f32", "f32 f32", [2.5, -2.5, 0.4], [3, -3, 0]),
        (ONE + "%y = arith.maximumf %x, %one : f32", "f32 f32", [0, 2, NAN], [1, 2, NAN]),
        (ONE + "%y = arith.maxnumf %x, %one : f32", "f32 f32", [0, 2, NAN], [1, 2, 1]),
        (ONE + "%y = arith.cmpf one, %x, %one : f32", "f32 i1", [0, 1, NAN], [1, 0, 0]),
        (ONE + "%y = arith.cmpf ugt, %x, %one : f32", "f32 i1", [0, 2, NAN], [0, 1, 1]),
        (
            ONE + "%c = arith.cmpf olt, %x, %one : f32\n%y = arith.select %c, %x, %one : f32",
            "f32 f32",
            [-3, 3],
            [-3, 1],
        ),
        (THREE + "%y = arith.divsi %x, %three : i8", "i8 i8", [-7, 7], [-2, 2]),
        (THREE + "%y = arith.muli %x, %three : i8", "i8 i8", [100], [44]),
        (THREE + "%y = arith.cmpi ult, %x, %three : i8", "i8 i1", [-1, 2], [0, 1]),
        (THREE + "%y = arith.cmpi slt, %x, %three : i8", "i8 i1", [-1, 4], [1, 0]),
        ("%y = arith.sitofp %x : i1 to f32", "i1 f32", [1, 0], [-1, 0]),
        ("%y = arith.uitofp %x : i1 to f32", "i1 f32", [1, 0], [1, 0]),
        (
            "%i = linalg.index 0 : index\n%y = arith.index_cast %i : index to i8",
            "i8 i8",
            [9, 9],
            [0, 1],
        ),
    ],
)
def test_scalar_ops(body, types, x, y):
    assert elementwise(body, x, *types.split()) == pytest.approx(y, nan_ok=True)


@pytest.mark.parametrize(
    ("shapes", "dtype", "message"),
    [
        ([(2, 3), (3, 4)], "f4", "takes 3 arguments, but got 2"),
        ([(2, 3), (3, 4), (2, 4)], "f2", "argument 0 is .* its array is float16"),
        ([(2, 3), (3, 5), (2, 4)], "f4", r"argument 1 is .* shape \(3, 5\)"),
        ([(2, 3), (6, 4), (2, 4)], "f4", "loop d2 is 6 in operand 1, but 3"),
    ],
)
def test_arrays_that_do_not_fit(shapes, dtype, message):
    func = matmul("memref<?x?xf32>", "memref<?x4xf32>", "memref<?x4xf32>")
    with pytest.raises(Error, match=message):
        evaluate(func, [np.zeros(shape, dtype) for shape in shapes])


def test_an_unknown_op_is_located_and_leaves_the_outputs_alone():
    func = function(
        "%c: memref<2xf32>, %v: f32",
        "linalg.fill ins(%v : f32) outs(%c : memref<2xf32>)",
        '"test.op"() : () -> ()',
    )
    c = np.zeros(2, "f4")
    with pytest.raises(Error, match=r"cannot evaluate test\.op") as caught:
        evaluate(func, [c, 1.0])
    assert caught.value.position.line == 3
    assert not c.any()


def test_any_other_reduction_runs_in_order():
    func = function(
        "%a: memref<2xf32>, %c: memref<f32>",
        "linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], "
        'iterator_types = ["reduction"]} ins(%a : memref<2xf32>) outs(%c : memref<f32>) {',
        "^bb0(%x: f32, %m: f32): %y = arith.subf %x, %m : f32 linalg.yield %y : f32 }",
    )
    evaluate(func, [np.array([10, 100], "f4"), total := np.ones((), "f4")])
    assert total == 100 - (10 - 1)
