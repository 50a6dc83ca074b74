"""What a caller of 0.1.0 could pass to a function of matmuls, before fusion changed its kernels."""

import numpy as np
import pytest

import lowtools
from linalg_programs import Code, Open
from lowtools.runtime.callees import callees_of, signature_of
from lowtools.runtime.temporaries import chosen_temporaries

PLAN = {"target": "sm_80", "tile": (16, 16, 16), "warps": (1, 1), "stages": 2}


def compiled(code, result):
    return lowtools.compile(code.finished(result), **PLAN)


def test_the_temporary_of_a_product_that_has_fused_may_be_passed():
    code = Code()
    x, gate, up = (code.argument((16, 16), "f16") for _ in range(3))
    kernel = compiled(code, (x @ gate) * (x @ up))
    ones = np.ones((16, 16), "f2")
    y, spare = np.zeros_like(ones), np.zeros_like(ones)
    assert kernel(ones, ones, ones, y, spare) is y and (y == 256).all()
    with pytest.raises(lowtools.Error, match=r"takes 3 arrays .*, not 6"):
        kernel(ones, ones, ones, y, spare, spare)
    (step,) = signature_of(callees_of(kernel.module)[0].steps).steps
    assert step.accumulators == 2


@pytest.mark.parametrize(
    ("offered", "chosen"),
    [
        ([((2, 3), "f16"), ((4, 3), "f16"), ((2, 3), "f16")], [1, 0]),
        ([((3, 4), "f16"), ((2, 3), "f32")], [None, None]),
        ([((5, 3), "f16"), ((2, 3), "f16")], [0, 1]),
    ],
    ids=["shared", "transposed or cast", "wrong"],
)
def test_which_temporaries_are_used(offered, chosen):
    assert chosen_temporaries([((4, 3), "f16"), ((2, 3), "f16")], offered) == chosen


def test_batches_that_join_the_rows_keep_their_letters():
    code = Code()
    x, w = code.argument((Open(2), Open(5), 16), "f16"), code.argument((16, 16), "f16")
    y = code.full([(x, 0), (x, 1), 16], 0, "f16")
    operands = [(x, ["d0", "d1", "d3"]), (w, ["d3", "d2"]), (y, ["d0", "d1", "d2"])]
    body = ["arith.mulf %a0, %a1 : f16", "arith.addf %a2, %r0 : f16"]
    (callee,) = callees_of(compiled(code, code.generic(4, operands, body, [3])).module)
    signature = signature_of(callee.steps)
    assert signature.call.view_bases and signature.arguments[0].axes[:2] == "bm"
