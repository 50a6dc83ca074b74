"""What a launch derives and checks for a function: sizes, views, guards and constants."""

import pickle

import numpy as np
import pytest

import lowtools
from lowdialect.formulas import evaluate_formula
from lowtools.text import print_ir
from random_linalg import assert_agrees, source_function

TAIL = """
!rows = tensor<?x4xf32>
func.func private @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
func.func @tail(%x: tensor<?x?xf32>, %head: tensor<?xf32>) -> !rows {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  %all = tensor.dim %flat, %c0 : tensor<?xf32>
  %skipped = tensor.dim %head, %c0 : tensor<?xf32>
  %is_short = arith.cmpi slt, %skipped, %all : index
  cf.assert %is_short, "the head must leave a tail"
  %left = arith.subi %all, %skipped : index
  %tail = tensor.extract_slice %flat[%skipped] [%left] [1] : tensor<?xf32> to tensor<?xf32>
  %doubled = func.call @twice(%tail) : (tensor<?xf32>) -> tensor<?xf32>
  %count = arith.divsi %left, %c4 : index
  %rows = tensor.expand_shape %doubled [[0, 1]] output_shape [%count, 4] : tensor<?xf32> into !rows
  %weights = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%weights : tensor<4xf32>) outs(%rows : !rows) {
  ^bb0(%w: f32, %v: f32):
    %whole = arith.index_cast %left : index to i32
    %length = arith.sitofp %whole : i32 to f32
    %r = math.fma %v, %w, %length : f32
    linalg.yield %r : f32
  } -> !rows
  return %y : !rows
}
"""


@pytest.fixture(scope="module")
def tail():
    return lowtools.compile(TAIL, target="sm_80")


def arrays(rows, columns, skipped):
    return np.arange(rows * columns, dtype="f4").reshape(rows, columns), np.zeros(skipped, "f4")


@pytest.mark.parametrize("sizes", [(5, 7, 3), (2, 4, 0)])
def test_sizes_and_offsets_follow_from_the_arguments(tail, sizes):
    function = source_function(TAIL).next_op
    assert_agrees(function, arrays(*sizes), pickle.loads(pickle.dumps(tail)), 0)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((2, 4, 8), "cf.assert on line 14 fails for these arrays: the head must leave a tail"),
        ((2, 4, 1), "expand_shape on line 19 fails for these arrays: an axis of .* cannot be cut"),
    ],
)
def test_guards_are_checked_at_launch(tail, sizes, message):
    with pytest.raises(lowtools.Error, match=message):
        tail(*arrays(*sizes))


def test_a_tensor_that_is_reshaped_must_be_dense(tail):
    x, head = arrays(4, 8, 0)
    with pytest.raises(lowtools.Error, match="x must be dense"):
        tail(x[:, :4], head)


def test_a_result_that_is_passed_must_have_its_size(tail):
    out = np.zeros((2, 4), "f4")
    assert tail(*arrays(3, 4, 4), out) is out
    with pytest.raises(lowtools.Error, match=r"y has shape \[3, 4\], .* must have \[2, 4\]"):
        tail(*arrays(3, 4, 4), np.zeros((3, 4), "f4"))


def test_a_module_that_has_lost_a_constant_is_refused(tail):
    lines = print_ir(tail.module).splitlines()
    kernel = lowtools.compile("\n".join(x for x in lines if "memref.global" not in x))
    with pytest.raises(lowtools.Error, match=r"no memref\.global @tail_kernel_weights"):
        kernel(*arrays(3, 4, 4))


@pytest.mark.parametrize("formula", ["size(1, 0)", "open(0, 0)", "2 ** 3", "1 +", "'a'"])
def test_a_damaged_formula_is_an_error(formula):
    with pytest.raises(lowtools.Error, match="is damaged"):
        evaluate_formula(formula, [(4,)])
