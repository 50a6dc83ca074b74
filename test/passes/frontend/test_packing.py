"""`linalg.pack` and `unpack`, and casts of whole tensors."""

import numpy as np
import pytest

from lowdialect.sim.evaluator.function import evaluate
from lowpasses.frontend.layer import Layer
from random_linalg import assert_agrees, run_layer, source_function

REPACKED = """
!plain = tensor<5x4x7xf32>
!tiled = tensor<{tiled}xf32>
func.func @f(%x: !plain, %tiles: !tiled) -> (!tiled, !plain) {{
  %pad = arith.constant 9.0 : f32
  %p = linalg.pack %x padding_value(%pad : f32) {how} into %tiles : !plain -> !tiled
  %twice = arith.addf %tiles, %tiles : !tiled
  %u = linalg.unpack %twice {how} into %x : !tiled -> !plain
  return %p, %u : !tiled, !plain
}}
"""
TURNED = "outer_dims_perm = [2, 0, 1] inner_dims_pos = [2, 0] inner_tiles = [4, 2]"


def arguments(function):
    random = np.random.default_rng(0)
    return [random.uniform(-9, 9, each.type.get_shape()).astype("f4") for each in function.args]


def assert_compiles_right(source):
    layer = Layer(function := source_function(source))
    assert_agrees(function, arguments(function), lambda *arrays: run_layer(layer, arrays), 0)


def test_the_evaluator_packs_as_numpy_does():
    function = source_function(REPACKED.format(tiled="2x3x4x4x2", how=TURNED))
    x, tiles = arguments(function)
    packed, unpacked = evaluate(function, [x, tiles])
    padded = np.pad(x, [(0, 1), (0, 0), (0, 1)], constant_values=9)
    assert (packed == padded.reshape(3, 2, 4, 2, 4).transpose(3, 0, 2, 4, 1)).all()
    assert (unpacked == 2 * tiles.transpose(1, 4, 2, 0, 3).reshape(6, 4, 8)[:5, :, :7]).all()


@pytest.mark.parametrize(
    ("tiled", "how"), [("2x3x4x4x2", TURNED), ("5x2x7x2", "inner_dims_pos = [1] inner_tiles = [2]")]
)
def test_packing_compiles(tiled, how):
    assert_compiles_right(REPACKED.format(tiled=tiled, how=how))


def test_integer_casts_of_whole_tensors_compile():
    assert_compiles_right("""
    !f = tensor<9xf32>
    func.func @f(%x: !f) -> !f {
      %size = linalg.abs ins(%x : !f) outs(%x : !f) -> !f
      %product = arith.mulf %size, %x : !f
      %word = arith.fptosi %product : !f to tensor<9xi32>
      %byte = arith.trunci %word overflow<nsw> : tensor<9xi32> to tensor<9xi8>
      %y = arith.uitofp %byte : tensor<9xi8> to !f
      return %y : !f
    }""")
