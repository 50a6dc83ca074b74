"""A kernel keeps within the `shared_bytes` of a device that has less than its target."""

import pytest

import attentions
import products
from lowdialect import low

LIMIT = 90_000


def shared_bytes(kernel):
    return low.storage_layout(kernel._first_kernel).totals["workgroup"]


@pytest.mark.parametrize(
    ("options", "dynamic"),
    [
        ("target=sm_90a tile=128,256,32", ""),  # Staging slots would take the rest.
        ("target=sm_90a tile=128,128,64 swap=true balance=true", "m"),  # So would a trimmed ring.
        ("target=sm_100a tile=128,256,64", ""),
    ],
)
def test_a_matmul_keeps_within_the_limit(options, dynamic):
    shape = 136, 256, 128
    kernel = products.compile_and_check(shape, f"{options} shared_bytes={LIMIT}", dynamic=dynamic)
    assert LIMIT // 2 < shared_bytes(kernel) <= LIMIT


def test_attention_keeps_within_the_limit():
    arrays = attentions.operands(queries=128, keys=64, depth=128)
    options = "target=sm_90a tile=128,32,128 stages=2"
    assert shared_bytes(attentions.check(arrays, f"{options} shared_bytes={LIMIT}")) <= LIMIT
    assert shared_bytes(attentions.compiled(arrays, options)) > LIMIT
