"""Each `arith` and `math` op, against the evaluator."""

import numpy as np
import pytest

import lowtools
from linalg_programs import Code
from lowdialect.sim.evaluator.function import evaluate
from lowpasses.frontend.layer import Layer
from random_linalg import run_layer, source_function

UNARY = """log log10 log1p expm1 sinh cosh cbrt asin acos atan asinh acosh atanh erfc sin cos
floor ceil trunc round roundeven"""
CORNERS = [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 0.49999997, 1e-6, -1e-9, 8388607.5, 3e7]


def test_the_functions_of_floats_in_the_simulator():
    values = np.array([*CORNERS, np.inf, -np.inf, np.nan, *np.linspace(-1, 1, 63) ** 3 * 30], "f4")
    others = np.random.default_rng(0).permutation([*range(-4, 5), *np.linspace(-3, 3, 71)])
    code = Code()
    x, y, angle = (code.argument(values.shape, "f32") for _ in range(3))
    results = {
        name: (angle if name in ("sin", "cos") else x).apply(f"math.{name}")
        for name in UNARY.split()
    }
    for name in ("math.atan2", "math.powf", "arith.remf"):
        results[name] = code.map(f"{name} %a0, %a1 : f32", "f32", y, angle if "rem" in name else x)
    results["clampf"] = code.map("math.clampf %a0 to [%a1, %a2] : f32", "f32", x, y, y + 1)
    for name in ("isnan", "isinf", "isfinite"):
        results[name] = code.map(f"math.{name} %a0 : f32", "i1", x)
    source = code.finished(*results.values())
    arrays = [values, others.astype("f4"), (np.linspace(-1, 1, 80) ** 7 * 1e5).astype("f4")]
    found = lowtools.compile(source, target="sm_80")(*arrays)
    for name, got, expected in zip(
        results, found, evaluate(source_function(source), arrays), strict=True
    ):
        relative = 1e-5 if name == "math.powf" else 4e-6
        absolute = 0 if name in ("log1p", "expm1", "sinh", "atan", "asinh", "atanh") else 1e-6
        np.testing.assert_allclose(got, expected, rtol=relative, atol=absolute, err_msg=name)


@pytest.mark.parametrize("dtype", ["i8", "i32"])
def test_the_functions_of_integers(dtype):
    code = Code()
    x, y, shift = (code.argument((200,), dtype) for _ in range(3))
    binary = "addi muli divsi divui remsi remui ceildivsi floordivsi maxui minui maxsi xori"
    results = {n: code.map(f"arith.{n} %a0, %a1 : {dtype}", dtype, x, y) for n in binary.split()}
    for name in ("shli", "shrsi", "shrui"):
        results[name] = code.map(f"arith.{name} %a0, %a1 : {dtype}", dtype, x, shift)
    results |= {name: x.compare(name, y) for name in ("ult", "sge")}
    results["uitofp"] = code.map(f"arith.uitofp %a0 : {dtype} to f32", "f32", x)
    results["trunci"] = code.map(f"arith.trunci %a0 : {dtype} to i1", "i1", x)
    results["sitofp"] = code.map("arith.sitofp %a0 : i1 to f32", "f32", results["ult"])
    limits = np.iinfo(kind := dtype.replace("i", "int"))
    random = np.random.default_rng(0)
    first, second = random.integers(limits.min + 1, limits.max, (2, 200)).astype(kind)
    amounts = random.integers(0, limits.bits, 200).astype(kind)
    arrays = [first, second >> amounts | 1, amounts]
    function = source_function(code.finished(*results.values()))
    found = run_layer(Layer(function), arrays)
    for name, got, expected in zip(results, found, evaluate(function, arrays), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-7 * (name == "uitofp"), err_msg=name)


MASKED_ARGMAX = """
!t = tensor<4x8xf32>
func.func @f(%a: !t, %first: i32) -> tensor<4xi64> {
  %ramp = tensor.generate {
  ^bb0(%i: index, %j: index):
    %whole = arith.index_cast %j : index to i32
    %step = arith.sitofp %whole : i32 to f32
    tensor.yield %step : f32
  } : !t
  %is_large = arith.cmpf ogt, %a, %ramp : !t
  %kept = arith.select %is_large, %a, %ramp : tensor<4x8xi1>, !t
  %row = arith.index_cast %first : i32 to index
  %moved = tensor.extract_slice %a[%row, 0] [1, 8] [1, 1] : !t to tensor<8xf32>
  %x = tensor.insert_slice %moved into %kept[%row, 0] [1, 8] [1, 1] : tensor<8xf32> into !t
  %least = arith.constant dense<0xFF800000> : tensor<4xf32>
  %zeros = arith.constant dense<0> : tensor<4xi64>
  %top, %where = linalg.reduce ins(%x, %x : !t, !t)
      outs(%least, %zeros : tensor<4xf32>, tensor<4xi64>) dimensions = [1]
    (%v: f32, %unused: f32, %best: f32, %place: i64) {
      %j = linalg.index 1 : index
      %here = arith.index_cast %j : index to i64
      %larger = arith.maximumf %v, %best : f32
      %wins = arith.cmpf ogt, %v, %best : f32
      %chosen = arith.select %wins, %here, %place : i64
      linalg.yield %larger, %chosen : f32, i64
    }
  return %where : tensor<4xi64>
}
"""


def test_an_argmax_of_masked_rows_of_which_data_picks_one():
    a = np.random.default_rng(1).uniform(-20, 9, (4, 8)).astype("f4")
    masked = np.maximum(a, np.arange(8))
    masked[2] = a[2]
    function = source_function(MASKED_ARGMAX)
    arrays = [a, np.array(2, "i4")]
    for (found,) in (run_layer(Layer(function), arrays), evaluate(function, arrays)):
        np.testing.assert_array_equal(found, masked.argmax(axis=1))
    assert len(set(masked.argmax(axis=1))) > 1
