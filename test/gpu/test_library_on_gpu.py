"""The library's kernels are right on a GPU, on a seeded sweep of ragged shapes."""

import numpy as np
import pytest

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
