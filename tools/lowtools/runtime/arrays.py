"""Arrays on a GPU: PyTorch's, CuPy's, and our own for when there is neither."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from lowdialect.abi import ArrayView
from lowdialect.dtypes import dtype_name, numpy_dtype
from lowdialect.errors import Error
from lowtools.arguments import check_type
from lowtools.runtime.device import FIRST_HIP, describe_place
from lowtools.runtime.device import HOST as HOST
from lowtools.runtime.gpus import device
from lowtools.runtime.tensors import check_plain, first_torch_gpu
from lowtools.runtime.tensors import is_torch as is_torch

_ALLOCATION_ALIGNMENT = 256

_plain_tensor_types: dict[type, int] = {}
"""PyTorch's `Tensor` and `Parameter`, once they are seen, and the ordinal of their first GPU."""


class Placement(NamedTuple):
    """Where an array lies, as cheaply as its library tells it. Launches are cached under this."""

    ordinal: int
    address: int
    dtype: object
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def view(self) -> ArrayView:
        return ArrayView(self.address, dtype_name(self.dtype), tuple(self.shape), self.strides)


class DeviceArray:
    """A copy of a NumPy array on a GPU, with the same strides."""

    def __init__(self, host: NDArray[Any], ordinal: int = 0) -> None:
        self._host = host
        self.shape = host.shape
        self.dtype = host.dtype
        self._device = gpu = device(ordinal)
        strides = tuple(stride // host.itemsize for stride in host.strides)
        if min(strides, default=0) < 0:
            raise Error("an array with negative strides cannot be put on a GPU; copy it")
        self._size = ArrayView(0, "i8", host.shape, host.strides).end + host.itemsize - 1
        self._size *= bool(host.size)
        with gpu.current():
            memory = gpu.checked(gpu.calls.allocate(max(self._size, 1)), "allocating GPU memory")
            weakref.finalize(self, gpu.calls.free, memory)
            outcome = gpu.calls.upload(memory, host.ctypes.data, self._size)
            gpu.checked(outcome, "copying to the GPU")
        self.placement = Placement(ordinal, int(memory), host.dtype, host.shape, strides)

    def copy_back(self) -> NDArray[Any]:
        """Wait for the GPU, and overwrite the NumPy array, which this gives."""
        gpu = self._device
        with gpu.current():
            gpu.checked(gpu.calls.synchronize(), "running the kernel")
            outcome = gpu.calls.download(self._host.ctypes.data, self.placement.address, self._size)
            gpu.checked(outcome, "copying from the GPU")
        return self._host


def uploaded(arguments: Sequence[NDArray[Any]], ordinal: int) -> list[DeviceArray | NDArray[Any]]:
    """A copy of each NumPy array on a GPU. NumPy scalars stay as they are."""
    return [DeviceArray(x, ordinal) if isinstance(x, np.ndarray) else x for x in arguments]


@contextmanager
def scratch_copy(view: ArrayView, ordinal: int) -> Iterator[ArrayView]:
    """A copy of an array on its GPU, with the same strides and alignment."""
    size = view.end - view.address
    offset = view.address % _ALLOCATION_ALIGNMENT
    gpu = device(ordinal)
    with gpu.current():
        gpu.checked(gpu.calls.synchronize(), "waiting for the GPU")
        memory = gpu.checked(gpu.calls.allocate(offset + size + 1), "allocating GPU memory")
        try:
            copy = view._replace(address=int(memory) + offset)
            if size:
                gpu.checked(gpu.calls.copy(copy.address, view.address, size), "copying an array")
            yield copy
        finally:
            gpu.calls.free(memory)


def is_cupy(array: Any) -> bool:
    return "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray)


def placement_of(array: Any, name: str = "an argument") -> Placement:
    """Where an array lies. Refuses one whose values are not simply those at its address."""
    if is_torch(array):
        check_plain(array, name)
        torch = sys.modules["torch"]
        first = first_torch_gpu()
        _plain_tensor_types.update({torch.Tensor: first, torch.nn.Parameter: first})
        ordinal = first + array.get_device()
        return Placement(ordinal, array.data_ptr(), array.dtype, array.shape, array.stride())
    if isinstance(array, DeviceArray):
        return array.placement
    if is_cupy(array):
        ordinal = array.device.id + FIRST_HIP * sys.modules["cupy"].cuda.runtime.is_hip
        address = array.data.ptr
    else:
        check_numpy(array, name, "a NumPy, PyTorch or CuPy array")
        ordinal = HOST
        address = array.ctypes.data
    if any(stride % array.itemsize for stride in array.strides):
        raise Error(f"the strides of {name}, {array.strides}, split elements; copy the array")
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return Placement(ordinal, address, array.dtype, array.shape, strides)


def check_numpy(array: Any, name: str, wanted: str) -> None:
    check_type(name, array, np.ndarray, wanted)
    if type(array) is not np.ndarray and isinstance(array, np.matrix | np.ma.MaskedArray):
        kind = "an np.matrix" if isinstance(array, np.matrix) else "a masked array"
        raise Error(f"{name} is {kind}, which has its own arithmetic; pass np.asarray({name})")


def fingerprint(array: Any, name: str) -> tuple[Any, ...]:
    """The fields of `placement_of`, quickly, as the key to a launch that it has checked."""
    if (first := _plain_tensor_types.get(type(array))) is not None:
        try:
            address = array.data_ptr()
            if address and array.is_cuda and not (array.is_neg() or array.is_conj()):
                return first + array.get_device(), address, array.dtype, array.shape, array.stride()
        except RuntimeError:
            pass  # It has no storage or no strides, which `placement_of` explains.
    return placement_of(array, name)


def common_device(placements: tuple[tuple[Any, ...], ...]) -> int:
    """The ordinal that all these placements or fingerprints share."""
    if len(ordinals := {int(placement[0]) for placement in placements}) > 1:
        places = map(describe_place, sorted(ordinals))
        raise Error(f"the arrays are on {' and '.join(places)}; move them all to one")
    return ordinals.pop() if ordinals else HOST


def current_stream(array: Any, ordinal: int) -> int:
    """The stream on which the array's own library would run an operation now."""
    if ordinal != HOST and is_torch(array):
        # As `torch_stream`, but every launch comes by here, and a call costs time.
        return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal % FIRST_HIP))
    if is_cupy(array):
        return int(sys.modules["cupy"].cuda.get_current_stream(ordinal % FIRST_HIP).ptr)
    return 0


def using_stream(array: Any, stream: int | None) -> AbstractContextManager[object]:
    """Makes `stream`, if there is one, the current stream of the array's library."""
    if stream is not None and is_torch(array):
        cuda = sys.modules["torch"].cuda
        own = (
            cuda.ExternalStream(stream, array.device)
            if stream
            else cuda.default_stream(array.device)
        )
        return cast(AbstractContextManager[object], cuda.stream(own))
    if stream is not None and is_cupy(array):
        return _cupy_stream(array, stream)
    return nullcontext()


@contextmanager
def _cupy_stream(array: Any, stream: int) -> Iterator[None]:
    # CuPy keeps a current stream for each device, and sets that of the current device.
    with array.device, sys.modules["cupy"].cuda.ExternalStream(stream):
        yield


def scalar_like(array: Any, value: float) -> Any:
    """A new f32 array with no axes, in the same library and place, filled in stream order."""
    if is_torch(array):
        return array.new_full((), value, dtype=sys.modules["torch"].float32)
    if is_cupy(array):
        with array.device:
            return sys.modules["cupy"].full((), value, np.float32)
    host = np.array(value, np.float32)
    return DeviceArray(host, array.placement.ordinal) if isinstance(array, DeviceArray) else host


def is_array(array: Any) -> bool:
    return is_torch(array) or isinstance(array, np.ndarray | DeviceArray) or is_cupy(array)


def empty_like(array: Any, shape: tuple[int, ...], dtype: str | None = None) -> Any:
    """A new array in the same library and place, of `dtype` or else of the same type."""
    if is_torch(array):
        if dtype is None:
            return array.new_empty(shape)
        return array.new_empty(shape, dtype=getattr(sys.modules["torch"], numpy_dtype(dtype).name))
    if isinstance(array, DeviceArray):
        host = np.empty(shape, numpy_dtype(dtype or dtype_name(array.placement.dtype)))
        return DeviceArray(host, array.placement.ordinal)
    element = numpy_dtype(dtype) if dtype else array.dtype
    if is_cupy(array):
        with array.device:
            return sys.modules["cupy"].empty(shape, element)
    return np.empty(shape, element)
