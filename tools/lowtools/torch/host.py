"""Tensors on the CPU as NumPy arrays over the same memory, which is what the simulator takes."""

from typing import Any

import torch

from lowdialect.dtypes import dtype_name, numpy_dtype, size_of
from lowtools.runtime.tensors import check_plain

_WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def hosted(value: Any, name: str = "a tensor") -> Any:
    """Also the items of a list. Anything but a tensor on the CPU stays as it is."""
    if isinstance(value, list):
        return [hosted(each, name) for each in value]
    if not (isinstance(value, torch.Tensor) and value.is_cpu):
        return value
    check_plain(value, name, may_be_on_cpu=True)
    dtype = dtype_name(value.dtype)
    # PyTorch does not know NumPy's bf16 and fp8.
    return value.detach().view(_WORDS[size_of(dtype)]).numpy().view(numpy_dtype(dtype))


def torch_dtype(dtype: str) -> Any:
    return getattr(torch, numpy_dtype(dtype).name)
