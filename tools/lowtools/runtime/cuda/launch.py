"""Loading a kernel onto an NVIDIA GPU, and launching it."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any

from lowdialect.abi import LARGEST_GRID, Abi, BoundLaunch, Kind, TensorMap, Value
from lowdialect.dtypes import bit_width
from lowdialect.errors import Error
from lowtools.runtime.cuda.clearing import clearing_image
from lowtools.runtime.cuda.driver import CudaDevice, checked, driver
from lowtools.runtime.image import Image
from lowtools.runtime.launch import LoadedKernel, PreparedLaunch, pointers_to

_SHORT_RUN = 128
_LONG_RUN = 256


class CudaKernel(LoadedKernel):
    """A kernel loaded on an NVIDIA GPU. Given no cubin, the driver compiles the PTX."""

    device: CudaDevice

    def __init__(self, image: Image, device: CudaDevice, cubin: bytes = b"") -> None:
        super().__init__(image, device)
        self.cluster = image.cluster
        self.shared_bytes = image.shared_bytes
        cu = driver()
        with device.current():
            module = checked(
                cu.cuModuleLoadData(cubin or image.ptx.encode() + b"\0"), "loading the kernel's PTX"
            )
            found = cu.cuModuleGetFunction(module, image.name.encode())
            self.function = checked(found, "finding the kernel")
            most = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            outcome = cu.cuFuncSetAttribute(self.function, most, self.shared_bytes)
            checked(outcome, "reserving shared memory")
        # Loaded now, so that the first launch of a kernel that was built ahead does not stall.
        self.clearer = _clearing_kernel(device) if _overlaps_with_counters(image.abi) else None

    def prepare(self, launch: BoundLaunch, stream: int) -> CudaLaunch:
        return CudaLaunch(self, launch, stream)

    def check_resident(self, stream: int) -> None:
        """Refuse a kernel whose blocks wait on each other, unless the stream's SMs hold them."""
        cu = driver()
        num_sms = self.device.sms_of(stream)
        count = cu.cuOccupancyMaxActiveBlocksPerMultiprocessor
        outcome = count(self.function, prod(self.block), self.shared_bytes)
        room = checked(outcome, "counting resident blocks") * num_sms
        if (blocks := prod(self.cluster)) > 1:
            config = self.config(self.cluster, stream)
            outcome = cu.cuOccupancyMaxActiveClusters(self.function, config)
            room = min(room, checked(outcome, "counting resident clusters") * blocks)
        if self.resident > room:
            raise Error(
                f"{self.resident} blocks of this kernel wait on each other, but the stream's "
                f"{num_sms} SMs of {self.device.name} hold only {room} at once; compile it again "
                "from its source or its plan, which gives blocks that need not run together"
            )

    def config(
        self,
        grid: Sequence[int],
        stream: int,
        *,
        overlapping: bool = False,
        cooperative: bool = False,
    ) -> Any:
        cu = driver()
        config = cu.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = grid
        config.blockDimX, config.blockDimY, config.blockDimZ = self.block
        config.sharedMemBytes = self.shared_bytes
        config.hStream = stream
        attributes = []
        if overlapping:
            attribute = cu.CUlaunchAttribute()
            attribute.id = (
                cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            )
            attribute.value.programmaticStreamSerializationAllowed = 1
            attributes.append(attribute)
        if cooperative:
            attribute = cu.CUlaunchAttribute()
            attribute.id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
            attribute.value.cooperative = 1
            attributes.append(attribute)
        if attributes:
            config.attrs = attributes
            config.numAttrs = len(attributes)
        return config


class CudaLaunch(PreparedLaunch):
    """A prepared call of `cuLaunchKernelEx`."""

    def __init__(self, kernel: CudaKernel, launch: BoundLaunch, stream: int) -> None:
        for axis, blocks, most in zip("xyz", launch.grid, LARGEST_GRID, strict=True):
            if blocks > most:
                raise Error(f"the grid has {blocks} blocks along {axis}, but CUDA stops at {most}")
        super().__init__(kernel, launch, stream)
        self._kernel = kernel
        self._pointers = pointers_to(self._held)
        overlaps = kernel.abi is not None and kernel.abi.overlaps_launch
        # A cooperative launch starts all its blocks together, whatever else the GPU is running.
        cooperative = kernel.resident >= prod(launch.grid)
        self._config = kernel.config(
            launch.grid, stream, overlapping=overlaps, cooperative=cooperative
        )
        if kernel.clearer:
            self._clearing = kernel.clearer.config((1, 1, 1), stream, overlapping=True)
        self._driver = driver()
        in_context = int(self._driver.cuCtxGetCurrent()[1]) == int(kernel.device.context)
        self._is_direct = in_context and not (self._workspace or kernel.resident)
        self._arguments = self._config, kernel.function, ctypes.addressof(self._pointers), 0

    def __call__(self, like: Any) -> None:
        if self._is_empty:
            return
        if self._is_direct and not self._driver.cuLaunchKernelEx(*self._arguments)[0]:
            return
        # A launch fails, and does nothing, unless the kernel's context is the current one.
        with self._kernel.device.current():
            if self._kernel.resident:  # Each time, since a new stream may reuse an old handle.
                self._kernel.check_resident(self.stream)
            self._launch_with_workspace(like)

    def _encode(self, value: Value) -> Any:
        return _encode_tensor_map(value) if isinstance(value, TensorMap) else super()._encode(value)

    def _launch(self, held: Sequence[Any]) -> None:
        self._launch_kernel(self._kernel, self._config, held)

    def _clear(self, address: ctypes.c_uint64, words: int) -> None:
        if clearer := self._kernel.clearer:
            self._launch_kernel(clearer, self._clearing, [address, ctypes.c_uint32(words)])
        else:
            super()._clear(address, words)

    def _launch_kernel(self, kernel: CudaKernel, config: Any, held: Sequence[Any]) -> None:
        pointers = pointers_to(held)
        address = ctypes.addressof(pointers)
        outcome = self._driver.cuLaunchKernelEx(config, kernel.function, address, 0)
        checked(outcome, "launching the kernel")


def _overlaps_with_counters(abi: Abi | None) -> bool:
    if abi is None or not abi.overlaps_launch:
        return False
    return any(parameter.kind is Kind.COUNTERS for parameter in abi.parameters)


@cache
def _clearing_kernel(device: CudaDevice) -> CudaKernel:
    return CudaKernel(clearing_image(device.target), device)


def _encode_tensor_map(value: TensorMap) -> Any:
    if not prod(value.shape):
        return (ctypes.c_uint8 * 128)()  # No map can be empty, and no copy will use this one.
    cu = driver()
    rank = len(value.shape)
    element = f"CU_TENSOR_MAP_DATA_TYPE_UINT{bit_width(value.dtype)}"
    swizzle = f"CU_TENSOR_MAP_SWIZZLE_{f'{value.swizzle}B' if value.swizzle else 'NONE'}"
    outcome = cu.cuTensorMapEncodeTiled(
        getattr(cu.CUtensorMapDataType, element),
        rank,
        value.address,
        [cu.cuuint64_t(size) for size in value.shape],
        # A vector has no such strides, but the driver refuses an empty list.
        [cu.cuuint64_t(stride) for stride in value.strides[1:] or [0]],
        [cu.cuuint32_t(size) for size in value.box],
        [cu.cuuint32_t(1)] * rank,
        cu.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(cu.CUtensorMapSwizzle, swizzle),
        getattr(cu.CUtensorMapL2promotion, f"CU_TENSOR_MAP_L2_PROMOTION_L2_{_fetched(value)}B"),
        cu.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    return checked(outcome, f"describing an array of shape {list(value.shape[::-1])} to TMA")


def _fetched(value: TensorMap) -> int:
    """The bytes that the cache fetches for a miss.

    In a matrix, or a batch of them, the next box goes on along the same rows. An H100's memory is
    some 4% faster in long runs. With more axes, as in attention, a row may end with its box.
    """
    is_matrix = len(value.shape) in (2, 3) and value.swizzle == _SHORT_RUN
    return _LONG_RUN if is_matrix and value.strides[1] % _LONG_RUN == 0 else _SHORT_RUN
