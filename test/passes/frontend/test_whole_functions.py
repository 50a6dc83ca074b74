"""What front ends print, blocks of real models, and random functions keep their meaning."""

from pathlib import Path

import numpy as np
import pytest

import lowtools
import random_linalg
from linalg_programs import Open, bert_block, llama_block
from lowdialect.dtypes import numpy_dtype
from lowpasses.frontend.layer import Layer
from random_linalg import assert_agrees, run_layer, source_function

INPUTS = Path(__file__).with_name("Inputs")
PRINTED = sorted(path.stem for path in INPUTS.glob("*.mlir") if path.stem[:3] in ("jax", "tor"))


def random_arguments(function, unknown=3):
    random = np.random.default_rng(0)

    def array(kind):
        shape = [unknown if size < 0 else size for size in kind.get_shape()]
        dtype = numpy_dtype(str(kind.element_type))
        values = (
            random.integers(-4, 5, shape) if dtype.kind == "i" else random.uniform(-1, 1, shape)
        )
        return np.asarray(values).astype(dtype)

    return [array(argument.type) for argument in function.args]


@pytest.mark.parametrize("name", PRINTED)
def test_what_front_ends_print_as_tile_programs(name):
    layer = Layer(function := source_function((INPUTS / f"{name}.mlir").read_text()))
    assert len(layer.kernels) == 1 + ("swiglu" in name)
    assert_agrees(function, random_arguments(function), lambda *x: run_layer(layer, x), 2e-2)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("torch-add-gelu", "gfx942"),
        ("torch-layernorm", "gfx942"),
        ("torch-linear-weights-embedded", "gfx942"),
        ("torch-qkv-heads", "sm_90a"),
    ],
)
def test_what_front_ends_print_in_the_simulator(name, target):
    """`low-run` takes any of the others there."""
    function = source_function(source := (INPUTS / f"{name}.mlir").read_text())
    kernel = lowtools.compile(source, target=target)
    assert_agrees(function, random_arguments(function), kernel, 2e-2)


def test_a_llama_block_in_the_simulator():
    code, source = llama_block(1, 24, 2, 1, 32, 64)
    kernel = lowtools.compile(source, target="sm_90a", compute_units=2)
    assert_agrees(source_function(source), code.inputs(), kernel, 2e-2)


@pytest.mark.parametrize(
    "block", [llama_block(Open(2), Open(19), 4, 2, 16, 40), bert_block(2, 19, 2, 16, 40)]
)
def test_blocks_as_tile_programs(block):
    code, source = block
    layer = Layer(function := source_function(source))
    assert_agrees(function, code.inputs(), lambda *arrays: run_layer(layer, arrays), 2e-2)


def test_random_functions_as_tile_programs():
    kinds = {kind for seed in range(20) for kind in random_linalg.check(seed)}
    assert kinds == {"map", "reduce", "product", "attention"}


@pytest.mark.parametrize(("seed", "target"), [(30, "sm_90a"), (31, "gfx942")])
def test_random_functions_in_the_simulator(seed, target):
    assert random_linalg.check(seed, target, most_steps=4)
