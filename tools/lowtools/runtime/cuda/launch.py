"""Loading a kernel onto a GPU, and launching it."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from math import prod
from typing import Any, TypeAlias

from lowdialect.abi import LARGEST_GRID, BoundLaunch, Kind, TensorMap, Workspace
from lowdialect.dtypes import bit_width
from lowdialect.errors import Error
from lowtools.runtime.cuda.arrays import current_stream, is_torch
from lowtools.runtime.cuda.clearing import clearing_image
from lowtools.runtime.cuda.driver import Device, checked, driver
from lowtools.runtime.cuda.image import Image

Pointers: TypeAlias = "ctypes.Array[ctypes.c_void_p]"


class LoadedKernel:
    """A kernel loaded on a GPU. Given no cubin, the driver compiles the PTX, with no toolkit."""

    def __init__(self, image: Image, device: Device, cubin: bytes = b"") -> None:
        self.device = device
        self.abi = image.abi
        self.block = image.block
        self.cluster = image.cluster
        self.shared_bytes = image.shared_bytes
        self.resident = image.abi.resident if image.abi else 0
        self._check_fits(image.processor)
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

    def _check_fits(self, processor: str) -> None:
        device = self.device
        if device.target != processor and processor.endswith("a"):
            raise Error(
                f"{device.name} cannot run a kernel for {processor}; use target={device.target}"
            )
        if self.shared_bytes > device.shared_bytes:
            raise Error(
                f"the kernel needs {self.shared_bytes} bytes of shared memory, but {device.name} "
                f"has {device.shared_bytes}; compile with shared_bytes={device.shared_bytes}"
            )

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


class PreparedLaunch:
    """A launch on particular arrays and one stream, with all checks and encoding done."""

    def __init__(self, kernel: LoadedKernel, launch: BoundLaunch, stream: int) -> None:
        for axis, blocks, most in zip("xyz", launch.grid, LARGEST_GRID, strict=True):
            if blocks > most:
                raise Error(f"the grid has {blocks} blocks along {axis}, but CUDA stops at {most}")
        self._kernel = kernel
        self._stream = stream
        self._is_empty = not prod(launch.grid)
        self._workspace = {
            n: v for n, v in enumerate(launch.parameters) if isinstance(v, Workspace)
        }
        with kernel.device.current():
            self._held = [_encode(value) for value in launch.parameters]
        self._pointers = _pointers_to(self._held)
        parameters = zip(kernel.abi.parameters if kernel.abi else (), self._held, strict=False)
        self._numbers = [(p.argument, held) for p, held in parameters if p.kind is Kind.NUMBER]
        self._patching = threading.Lock()
        self._overlaps = kernel.abi is not None and kernel.abi.overlaps_launch
        # A cooperative launch starts all its blocks together, whatever else the GPU is running.
        cooperative = kernel.resident >= prod(launch.grid)
        self._config = kernel.config(
            launch.grid, stream, overlapping=self._overlaps, cooperative=cooperative
        )
        if self._overlaps and any(workspace.zeroed for workspace in self._workspace.values()):
            self._clearer = _clearing_kernel(kernel.device)
            self._clearing = self._clearer.config((1, 1, 1), stream, overlapping=True)
        self._driver = driver()
        in_context = int(self._driver.cuCtxGetCurrent()[1]) == int(kernel.device.context)
        self._is_direct = in_context and not (self._workspace or kernel.resident)
        self._arguments = self._config, kernel.function, ctypes.addressof(self._pointers), 0

    def __call__(self, like: Any) -> None:
        """`like` is one of the arrays."""
        if self._is_empty:
            return
        if self._is_direct and not self._driver.cuLaunchKernelEx(*self._arguments)[0]:
            return
        # A launch fails, and does nothing, unless the kernel's context is the current one.
        with self._kernel.device.current():
            if self._kernel.resident:  # Each time, since a new stream may reuse an old handle.
                self._kernel.check_resident(self._stream)
            self._launch_with_workspace(like)

    def with_numbers(self, like: Any, bits: Mapping[int, int]) -> None:
        """Launch with other numbers: the bits of each, by its place among the arguments."""
        # The driver copies the parameters during the launch, while other threads may run.
        with self._patching:
            for argument, held in self._numbers:
                held.value = bits[argument]
            self(like)

    def _launch_with_workspace(self, like: Any) -> None:
        with ExitStack() as stack:
            held = list(self._held)
            for index, workspace in self._workspace.items():
                held[index] = ctypes.c_uint64(stack.enter_context(self._borrow(workspace, like)))
                if workspace.zeroed and workspace.size:
                    self._clear(held[index], workspace.size // 4)
            self._launch(self._kernel, self._config, _pointers_to(held))

    def _clear(self, address: ctypes.c_uint64, words: int) -> None:
        if self._overlaps:
            held = [address, ctypes.c_uint32(words)]
            return self._launch(self._clearer, self._clearing, _pointers_to(held))
        outcome = self._driver.cuMemsetD32Async(address.value, 0, words, self._stream)
        checked(outcome, "clearing the workspace")

    def _launch(self, kernel: LoadedKernel, config: Any, pointers: Pointers) -> None:
        address = ctypes.addressof(pointers)
        outcome = self._driver.cuLaunchKernelEx(config, kernel.function, address, 0)
        checked(outcome, "launching the kernel")

    @contextmanager
    def _borrow(self, workspace: Workspace, like: Any) -> Iterator[int]:
        """Memory in the stream's order: two streams share none, and a graph keeps its own."""
        size = max(workspace.size, 1)
        cu = self._driver
        if is_torch(like) and self._stream == current_stream(like, self._kernel.device.ordinal):
            # PyTorch's allocator is in stream order too, and adds no nodes to a graph.
            tensor = like.new_empty(size, dtype=sys.modules["torch"].uint8)
            yield tensor.data_ptr()
            return
        memory = checked(cu.cuMemAllocAsync(size, self._stream), "allocating the workspace")
        try:
            yield int(memory)
        finally:
            cu.cuMemFreeAsync(memory, self._stream)


@cache
def _clearing_kernel(device: Device) -> LoadedKernel:
    return LoadedKernel(clearing_image(device.target), device)


def _pointers_to(held: Sequence[Any]) -> Pointers:
    addresses = (int(h.getPtr()) if hasattr(h, "getPtr") else ctypes.addressof(h) for h in held)
    return (ctypes.c_void_p * len(held))(*addresses)


def _encode(value: int | TensorMap | Workspace) -> Any:
    """The driver reads as many bytes as the parameter has, and the low ones come first."""
    if not isinstance(value, TensorMap):
        return ctypes.c_uint64(value if isinstance(value, int) else 0)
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
        [cu.cuuint64_t(stride) for stride in value.strides[1:]],
        [cu.cuuint32_t(size) for size in value.box],
        [cu.cuuint32_t(1)] * rank,
        cu.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(cu.CUtensorMapSwizzle, swizzle),
        cu.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        cu.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    return checked(outcome, f"describing an array of shape {list(value.shape[::-1])} to TMA")
