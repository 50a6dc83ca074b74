"""Which kernels a function is cut into. Nothing is planned here, so sizes are those of models."""

from pathlib import Path

import numpy as np
import pytest

from linalg_programs import Code, bert_block, llama_block
from lowpasses.frontend.attention import last_key
from lowpasses.frontend.layer import Layer
from lowpasses.frontend.matmuls import as_matmul
from random_linalg import assert_agrees, run_layer, source_function

INPUTS = Path(__file__).with_name("Inputs")


def outline(layer):
    """For each kernel: its kind, and how many reductions and stores it has."""
    kinds = ("matmul" if as_matmul(each) else each.form.kind for each in layer.kernels)
    counts = ((len(each.nest.folds), len(each.nest.stores)) for each in layer.kernels)
    return [f"{kind} {folds} {stores}" for kind, (folds, stores) in zip(kinds, counts, strict=True)]


def cut(code, *results, modest=False):
    """The outline, once the kernels are seen to be right."""
    layer = Layer(function := source_function(code.finished(*results)), modest=modest)
    assert_agrees(function, code.inputs(), lambda *arrays: run_layer(layer, arrays), 1e-2)
    return outline(layer)


NORM, LINEAR, ROTARY, ATTENTION = "reduce 1 1", "matmul 1 1", "map 0 2", "attention 2 1"


def test_a_llama_block():
    layer = Layer(source_function(llama_block(1, 4096, 32, 8, 128, 14336)[1]))
    before = [NORM, LINEAR, "product 2 2", ROTARY, ROTARY]
    assert outline(layer) == [*before, ATTENTION, LINEAR, NORM, "product 2 1", LINEAR]
    assert last_key(layer.kernels[5].nest.folds[-1]) is not None
    # Ten arrays pass between the kernels, and the function has one result.
    assert len(layer.allocated) == 4 + 1


def test_a_bert_block():
    layer = Layer(source_function(bert_block(64, 197, 12, 64, 3072)[1]))
    norm = "reduce 2 1"
    assert outline(layer) == ["product 3 3", ATTENTION, LINEAR, norm, LINEAR, LINEAR, norm]


def test_what_mlir_has_fused_gives_the_same_kernels():
    """The file is this block, generalised and with its elementwise ops fused by MLIR 22."""
    code, source = llama_block(2, 24, 4, 2, 32, 96)
    fused = Layer(source_function((INPUTS / "fused-llama.mlir").read_text()))
    function = source_function(source)
    assert outline(fused) == outline(Layer(function))
    assert_agrees(function, code.inputs(), lambda *arrays: run_layer(fused, arrays), 2e-2)


def test_a_rotary_embedding_is_one_kernel():
    code = Code()
    x, cos, sin = (code.argument(shape, "f16") for shape in ((3, 5, 16), (5, 16), (5, 16)))
    turned = x.sliced(2, 8, 8).apply("arith.negf").beside(x.sliced(2, 0, 8), 2)
    assert cut(code, x * cos + turned * sin) == [ROTARY]


def test_an_epilogue_has_several_outputs():
    code = Code()
    y = code.argument((20, 16), "f16") @ code.argument((16, 24), "f16")
    assert cut(code, y, y.apply("math.tanh").T) == ["product 1 2"]


def test_a_norm_stores_its_residual():
    code = Code()
    total = code.argument((5, 40), "f32") + code.argument((5, 40), "f32")
    mean = (total * total).mean()
    assert cut(code, total, total * mean.apply("math.rsqrt"), mean) == ["reduce 1 3"]


def test_a_few_long_rows_are_reduced_in_two_steps(monkeypatch):
    monkeypatch.setattr("lowpasses.frontend.worth._LAUNCH", 16)
    monkeypatch.setattr("lowpasses.frontend.worth._LONG_ROW", 64)
    code = Code()
    x = code.argument((2, 35, 3), "f32")
    assert cut(code, x.reduced("addf", 1, [1, 2])) == ["reduce 1 1", "reduce 1 1"]


def test_products_are_computed_straight_into_a_concatenation():
    code = Code()
    parts = [code.argument((20, 16), "f16") @ code.argument((16, n), "f16") for n in (8, 24)]
    assert cut(code, parts[0].beside(parts[1], 1)) == [LINEAR, LINEAR]


def test_no_product_is_computed_twice():
    code = Code()
    y = code.argument((20, 16), "f16") @ code.argument((16, 20), "f16")
    assert cut(code, y + y.T, y.spread(0, 3)) == [LINEAR, "map 0 1", "map 0 1"]


@pytest.mark.parametrize(("rows", "kernels"), [(128, ["product 1 1"]), (129, ["map 0 1", LINEAR])])
def test_weights_are_converted_in_the_product_only_if_one_tile_uses_them(rows, kernels):
    code = Code()
    y = code.argument((rows, 16), "f16") @ code.argument((16, 8), "i8").to("f16")
    assert cut(code, y) == kernels


def test_attention_takes_any_function_of_the_scores_unless_it_is_modest():
    code = Code()
    q, k, v = (code.argument((2, length, 16), "f16") for length in (20, 40, 40))
    capped = (q @ k.T * 0.5).apply("math.tanh") * 4 + code.argument((20, 40), "f16")
    out = capped.softmax() @ v
    assert cut(code, out) == [ATTENTION]
    assert ATTENTION not in cut(code, out, modest=True)


def test_weights_that_are_no_softmax_are_no_attention():
    code = Code()
    q, k, v = (code.argument((2, 16, 16), "f16") for _ in range(3))
    powers = (q @ k.T * 0.25).apply("math.exp")
    by_column = powers / powers.reduced("addf", 0, [1], keep=True)
    by_others = powers / powers.T.reduced("addf", 0, [2], keep=True)
    assert ATTENTION not in cut(code, by_column @ v, by_others @ v)


@pytest.mark.parametrize(("ahead", "fill", "skips"), [(5, -np.inf, True), (-20, -60000, False)])
def test_keys_are_skipped_only_where_that_changes_nothing(ahead, fill, skips):
    """A row that a finite mask hides altogether is the mean of all the values."""
    code = Code()
    q, k, v = (code.argument((40, 16), "f16") for _ in range(3))
    rows, columns = (code.positions([40, 40], axis) for axis in range(2))
    scores = columns.compare("sgt", rows + ahead).where(code.full([40, 40], fill, "f16"), q @ k.T)
    out = scores.softmax() @ v
    assert cut(code, out) == [ATTENTION]
    (kernel,) = Layer(source_function(code.finished(out))).kernels
    assert (last_key(kernel.nest.folds[-1]) is not None) == skips
