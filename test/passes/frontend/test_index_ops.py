"""The ops of `affine` and `index` that compute indices, against NumPy."""

import numpy as np
import pytest

import lowtools
from lowdialect.sim.evaluator.function import evaluate
from lowpasses.frontend.layer import Layer
from random_linalg import run_layer, source_function

# Fills an array with `%r`, a function of the indices `%i` and `%j` and of the sizes `%m` and `%n`.
FILLED = """
!t = tensor<?x?xi32>
func.func @f(%like: !t) -> !t {{
  %zero = index.constant 0
  %one = index.constant 1
  %three = index.constant 3
  %m = tensor.dim %like, %zero : !t
  %n = tensor.dim %like, %one : !t
  %y = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}} outs(%like : !t) {{
  ^body(%old: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    {}
    %word = index.casts %r : index to i32
    linalg.yield %word : i32
  }} -> !t
  return %y : !t
}}
"""
M, N = 5, 27
ROW, COLUMN = np.indices((M, N))
CASES = {
    "%r = affine.min affine_map<(d)[s] -> (9, d + 2, s * 3)>(%j)[%i]": (
        np.minimum(9, np.minimum(COLUMN + 2, ROW * 3))
    ),
    "%r = affine.max affine_map<(d)[s] -> (0, d - s)>(%j)[%m]": np.maximum(0, COLUMN - M),
    "%r = affine.linearize_index disjoint [%i, %j] by (%m, %n) : index": ROW * N + COLUMN,
    "%r = affine.linearize_index [%j, %i, %one] by (%m, 2) : index": (COLUMN * M + ROW) * 2 + 1,
    "%r, %b, %c = affine.delinearize_index %j into (9, 2, %m) : index, index, index": (
        np.unravel_index(COLUMN, (9, 2, M))[0]
    ),
    "%a, %r, %c = affine.delinearize_index %j into (2, %m) : index, index, index": (
        np.unravel_index(COLUMN, (9, 2, M))[1]
    ),
    "%a, %r = affine.delinearize_index %j into (4) : index, index": COLUMN % 4,
    "%a, %b = affine.delinearize_index %j into (4) : index, index %r = index.mul %a, %b": (
        COLUMN // 4 * (COLUMN % 4)
    ),
    "%d = index.sub %i, %j %r = index.floordivs %d, %three": (ROW - COLUMN) // 3,
    "%d = index.sub %i, %j %r = index.rems %d, %three": np.fmod(ROW - COLUMN, 3),
    "%c = index.cmp sgt(%i, %j) %r = arith.select %c, %m, %n : index": np.where(ROW > COLUMN, M, N),
}


@pytest.mark.parametrize("body", CASES)
def test_compiler_and_evaluator_agree_with_numpy(body):
    function = source_function(FILLED.format(body))
    like = np.zeros((M, N), "i4")
    np.testing.assert_array_equal(evaluate(function, [like])[0], CASES[body])
    np.testing.assert_array_equal(run_layer(Layer(function), [like])[0], CASES[body])


@pytest.mark.parametrize("target", ["sm_90a", "gfx942"])
def test_sizes_may_be_computed_by_affine_ops(target):
    kernel = lowtools.compile(
        """
        !t = tensor<?xf32>
        func.func @f(%x: !t) -> !t {
          %zero = index.constant 0
          %n = tensor.dim %x, %zero : !t
          %fours, %rest = affine.delinearize_index %n into (4) : index, index
          %size = affine.min affine_map<()[a, b] -> (a + b, 8)>()[%fours, %rest]
          %head = tensor.extract_slice %x[0] [%size] [1] : !t to !t
          %y = linalg.negf ins(%head : !t) outs(%head : !t) -> !t
          return %y : !t
        }""",
        target=target,
    )
    for length, kept in ((11, 5), (40, 8)):
        x = np.arange(length, dtype="f4")
        np.testing.assert_array_equal(kernel(x), -x[:kept])


def test_a_basis_that_varies_by_element_is_refused():
    function = source_function(
        FILLED.format("%a, %r = affine.delinearize_index %j into (%i) : index, index")
    )
    with pytest.raises(lowtools.Error, match="divide by positive sizes only"):
        Layer(function)
