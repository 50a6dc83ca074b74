"""What loading and launching a kernel involve under any driver: checks, numbers and workspace."""

from __future__ import annotations

import ctypes
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from math import prod
from typing import Any, NamedTuple, TypeAlias

from lowdialect.abi import BoundLaunch, Kind, Value, Workspace
from lowdialect.algorithms.integers import round_up
from lowdialect.errors import Error
from lowtools.runtime.device import Device
from lowtools.runtime.image import Image
from lowtools.runtime.tensors import is_torch, torch_stream

_SCRATCH_ALIGNMENT = 256

Pointers: TypeAlias = "ctypes.Array[ctypes.c_void_p]"


class Scratch(NamedTuple):
    """Memory for the workspaces of launches on one stream, in place of an array's allocator."""

    address: int
    size: int


class LoadedKernel(ABC):
    """A kernel loaded on a GPU."""

    def __init__(self, image: Image, device: Device) -> None:
        if not device.runs(image.processor):
            raise Error(
                f"{device.name} cannot run a kernel for {image.processor}; "
                f"use target={device.target}"
            )
        if image.shared_bytes > device.shared_bytes:
            raise Error(
                f"the kernel needs {image.shared_bytes} bytes of shared memory, but {device.name} "
                f"has {device.shared_bytes}; compile with shared_bytes={device.shared_bytes}"
            )
        self.device = device
        self.abi = image.abi
        self.block = image.block
        self.resident = image.abi.resident if image.abi else 0

    @abstractmethod
    def prepare(self, launch: BoundLaunch, stream: int) -> PreparedLaunch: ...


class PreparedLaunch(ABC):
    """A launch on particular arrays and one stream, with all checks and encoding done."""

    def __init__(self, kernel: LoadedKernel, launch: BoundLaunch, stream: int) -> None:
        self._device = kernel.device
        self.stream = stream
        self._is_empty = not prod(launch.grid)
        self._workspace = {
            n: v for n, v in enumerate(launch.parameters) if isinstance(v, Workspace)
        }
        with kernel.device.current():
            self._held = [self._encode(value) for value in launch.parameters]
        parameters = zip(kernel.abi.parameters if kernel.abi else (), self._held, strict=False)
        self._numbers = [(p.argument, held) for p, held in parameters if p.kind is Kind.NUMBER]
        self._patching = threading.Lock()

    @abstractmethod
    def __call__(self, like: Any) -> None:
        """`like` is one of the arrays, or a `Scratch`."""

    @abstractmethod
    def _launch(self, held: Sequence[Any]) -> None:
        """Launch with these encoded parameters. The device is current."""

    def with_numbers(self, like: Any, bits: Mapping[int, int]) -> None:
        """Launch with other numbers: the bits of each, by its place among the arguments."""
        # The driver copies the parameters during the launch, while other threads may run.
        with self._patching:
            for argument, held in self._numbers:
                held.value = bits[argument]
            self(like)

    def _encode(self, value: Value) -> Any:
        """The driver reads as many bytes as the parameter has, and the low ones come first."""
        return ctypes.c_uint64(value if isinstance(value, int) else 0)

    def _launch_with_workspace(self, like: Any) -> None:
        with ExitStack() as stack:
            held = list(self._held)
            for index, workspace in self._workspace.items():
                held[index] = ctypes.c_uint64(stack.enter_context(self._borrow(workspace, like)))
                if isinstance(like, Scratch):
                    taken = round_up(workspace.size, _SCRATCH_ALIGNMENT)
                    like = Scratch(like.address + taken, like.size - taken)
                if workspace.zeroed and workspace.size:
                    self._clear(held[index], workspace.size // 4)
            self._launch(held)

    def _clear(self, address: ctypes.c_uint64, words: int) -> None:
        outcome = self._device.calls.fill_words_on_stream(address.value, 0, words, self.stream)
        self._device.checked(outcome, "clearing the workspace")

    @contextmanager
    def _borrow(self, workspace: Workspace, like: Any) -> Iterator[int]:
        """Memory in the stream's order: two streams share none, and a graph keeps its own."""
        size = max(workspace.size, 1)
        gpu = self._device
        if isinstance(like, Scratch) and size <= like.size:
            yield like.address
            return
        if is_torch(like) and self.stream == torch_stream(gpu.ordinal):
            # PyTorch's allocator is in stream order too, and adds no nodes to a graph.
            tensor = like.new_empty(size, dtype=sys.modules["torch"].uint8)
            yield tensor.data_ptr()
            return
        outcome = gpu.calls.allocate_on_stream(size, self.stream)
        memory = gpu.checked(outcome, "allocating the workspace")
        try:
            yield int(memory)
        finally:
            gpu.calls.free_on_stream(memory, self.stream)


def pointers_to(held: Sequence[Any]) -> Pointers:
    addresses = (int(h.getPtr()) if hasattr(h, "getPtr") else ctypes.addressof(h) for h in held)
    return (ctypes.c_void_p * len(held))(*addresses)
