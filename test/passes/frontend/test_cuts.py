"""Where a function is cut into kernels."""

import re

from linalg_programs import Code, Open, llama_block
from lowpasses.frontend.layer import Layer
from lowtools import text
from lowtools.runtime.planned import plan
from random_linalg import source_function


def kernels_of(source):
    return Layer(source_function(source)).kernels


def test_attention_is_found_where_a_reshape_hides_a_batch_of_one():
    code = Code()
    q, k, v = (code.argument((1, 24, 16), "bf16") for _ in range(3))
    powers = (q @ k.T).apply("math.exp")
    totals = powers.reduced("addf", 0, [2]).joined(0, 1).cut(0, 1, 24, 1)
    assert [x.form.kind for x in kernels_of(code.finished((powers / totals) @ v))] == ["attention"]


def test_decoding_keeps_narrow_products_apart_so_that_they_can_split_k():
    kernels = kernels_of(llama_block(16, 1, 32, 8, 128, 14336)[1])
    products = [each.nest for each in kernels if each.form.kind == "product"]
    assert [nest.loops[-1].extent for nest in products if len(nest.folds) > 1] == [14336]


def test_short_maps_of_one_array_share_a_launch():
    code = Code()
    x = code.argument((8, 32), "f32")
    assert len(kernels_of(code.finished(x.sliced(1, 0, 16) + 1, x.sliced(1, 16, 16) * 2))) == 1


def test_a_result_with_static_rows_is_aligned_whatever_the_arguments_are():
    code = Code()
    x = code.argument((Open(2), Open(3), 8), "f32")
    layer = Layer(source_function(code.finished(x + 1)))
    assert sorted(layer.alignments(layer.kernels[0], [4]))[-2:] == [4, 16]


def test_a_plan_with_more_axes_than_the_alphabet_reads_back():
    code = Code()
    arrays = [code.argument((2, 2, 2, 2), "f32") for _ in range(8)]
    planned = plan(code.finished(arrays[0] + 1), (("target", "sm_80"),))
    assert re.search(r"\\C[0-9A-F]\\[89AB]", planned)  # A letter beyond ASCII, escaped.
    text.verify(text.parse(planned))
