"""What a PyTorch tensor means beyond its address and strides: lazy signs, wrappers and versions."""

import sys
from typing import Any

from lowdialect.errors import Error
from lowtools.runtime.device import FIRST_HIP


def is_torch(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def first_torch_gpu() -> int:
    """The ordinal of PyTorch's `cuda:0`. Its ROCm build calls AMD's GPUs `cuda` too."""
    return FIRST_HIP if sys.modules["torch"].version.hip else 0


def torch_stream(ordinal: int) -> int:
    """PyTorch's current stream on a GPU."""
    return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal % FIRST_HIP))


def check_plain(tensor: Any, name: str, *, may_be_on_cpu: bool = False) -> None:
    """Refuse a tensor whose values are not simply the bytes at its address."""
    torch = sys.modules["torch"]
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise Error(
            f"{name} is a {type(tensor).__name__}, a tensor subclass that defines its own "
            "operations; pass the plain tensor that holds its values"
        )
    if tensor.layout != torch.strided or tensor.is_nested:
        kind = "nested" if tensor.is_nested else str(tensor.layout).removeprefix("torch.")
        raise Error(f"{name} is a {kind} tensor; pass a dense one")
    if tensor.is_neg() or tensor.is_conj():
        kind, method = ("negated", "neg") if tensor.is_neg() else ("conjugated", "conj")
        raise Error(f"{name} is a lazily {kind} view; pass {name}.resolve_{method}(), a copy")
    if tensor.numel() and not _has_memory(tensor):
        raise Error(
            f"{name} has no memory of its own, as on the meta device, under torch.func or after "
            "its storage is freed; pass a tensor that holds its values"
        )
    if not (tensor.is_cuda or (may_be_on_cpu and tensor.is_cpu)):
        raise Error(f"{name} is on {tensor.device}; move it to a GPU")


def _has_memory(tensor: Any) -> bool:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    needed = (tensor.storage_offset() + last + 1) * tensor.element_size()
    try:
        return bool(tensor.data_ptr() and needed <= tensor.untyped_storage().nbytes())
    except RuntimeError:  # The wrappers of torch.func are plain `Tensor`s that have no storage.
        return False


def resolved(array: Any) -> Any:
    """An input, or a copy of it if PyTorch has yet to apply its sign."""
    return array.resolve_neg() if is_torch(array) and array.is_neg() else array


def mark_written(array: Any) -> None:
    """Bump the version counter, so that a backward pass that saved the old values fails."""
    if is_torch(array):
        sys.modules["torch"].autograd.graph.increment_version(array)
