"""The library's kernels are right on a GPU, on a seeded sweep of ragged shapes."""

import numpy as np
import pytest

import lowtools
from library_calls import MAKERS, attention, drawn

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.gpu


def to_device(array):
    """With the same strides."""
    words = torch.from_numpy(array.view(f"i{array.itemsize}"))
    copy = torch.empty_strided(words.shape, words.stride(), dtype=words.dtype, device="cuda")
    return copy.copy_(words).view(getattr(torch, array.dtype.name))


def to_host(tensor):
    return tensor.float().cpu().numpy()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("maker", MAKERS)
def test_a_kernel_is_right(maker, seed):
    drawn(maker, seed).check(to_device, to_host, target="sm_80" if seed % 4 == 3 else None)


@pytest.mark.parametrize("seed", range(8, 32))
def test_attention_is_right_with_any_of_its_arguments(seed):
    drawn(attention, seed).check(to_device, to_host)


@pytest.mark.parametrize("maker", MAKERS)
def test_a_kernel_takes_cupy_arrays(maker):
    cupy = pytest.importorskip("cupy")
    calls = (drawn(maker, seed) for seed in range(50))

    def has_plain_types(call):
        arrays = (
            x for x in (*call.arguments, *call.keywords.values()) if isinstance(x, np.ndarray)
        )
        return all(x.dtype.kind in "fiu" for x in arrays)

    if (call := next(filter(has_plain_types, calls), None)) is None:
        pytest.skip("CuPy has no arrays of fp8")
    call.check(cupy.asarray, cupy.asnumpy)


def test_wild_indices_write_nothing_outside_the_result():
    wild = torch.tensor([2**31 - 1, -(2**31), 150, -1, 1000, 7], dtype=torch.int32, device="cuda")
    x = torch.ones(200, 64, dtype=torch.float16, device="cuda")
    guarded = torch.full((3, 200, 64), 5.0, dtype=torch.float16, device="cuda")
    lowtools.grouped_matmul(x, x[:64].expand(6, 64, 64).contiguous(), wild, out=guarded[1])
    assert set(guarded[::2].unique().tolist()) == {5}
    assert set(guarded[1].unique().tolist()) <= {0, 64}
    pages = x[:32].view(2, 1, 16, 64)
    table = wild.expand(6, 6).contiguous()
    out = lowtools.attention(x[:6, None, None], pages, pages, key_lengths=wild, page_table=table)
    assert not out.any()


def test_repeated_calls_see_new_values_in_views_and_in_copies():
    q = torch.empty(2, 8, 1, 64, dtype=torch.float16, device="cuda")
    k = torch.empty(2, 2, 2000, 64, dtype=torch.float16, device="cuda")
    kept = []
    for step in range(6):
        q.normal_()
        k.normal_()
        out, lse = lowtools.attention(q, k, k, return_lse=True)
        keys = k.float().repeat_interleave(4, 1)
        scores = q.float() @ keys.mT / 8
        torch.testing.assert_close(out.float(), scores.softmax(-1) @ keys, atol=2e-3, rtol=0)
        torch.testing.assert_close(lse, scores.logsumexp(-1), atol=1e-3, rtol=0)
        copied = q.transpose(0, 1)
        torch.testing.assert_close(lowtools.softmax(copied), copied.softmax(-1))
        kept += [out] * (step == 3)  # Later results get other addresses.
