"""Loading a code object onto an AMD GPU, and launching its kernel."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Sequence
from typing import Any

from lowdialect.abi import LARGEST_GRID, BoundLaunch
from lowdialect.errors import Error
from lowdialect.targets.amdgpu.chips import CHIPS
from lowtools.runtime.hip.driver import HipDevice
from lowtools.runtime.image import Image
from lowtools.runtime.launch import LoadedKernel, Pointers, PreparedLaunch, pointers_to

# A dispatch packet counts the work-items along each axis, in 32 bits.
_MOST_WORK_ITEMS = 2**32 - 1


class HipKernel(LoadedKernel):
    """A kernel loaded on an AMD GPU."""

    device: HipDevice

    def __init__(self, image: Image, device: HipDevice) -> None:
        super().__init__(image, device)
        if self.resident:
            raise Error(
                f"{self.resident} blocks of this kernel wait on each other, and a launch by HIP "
                "does not promise to run them together"
            )
        self.kernarg_order = image.kernarg_order
        self._code_object = b64decode(image.code_object)  # HIP may read it after loading.
        doing = "loading the kernel's code object"
        if CHIPS[image.processor].is_generic:
            doing += f", which for {image.processor} needs ROCm 6.3 or later,"
        with device.current():
            module = device.checked(device.runtime.load_module(self._code_object), doing)
            found = device.runtime.get_function(module, image.name.encode())
            self.function = device.checked(found, "finding the kernel")

    def prepare(self, launch: BoundLaunch, stream: int) -> HipLaunch:
        return HipLaunch(self, launch, stream)


class HipLaunch(PreparedLaunch):
    """A prepared call of `hipModuleLaunchKernel`."""

    def __init__(self, kernel: HipKernel, launch: BoundLaunch, stream: int) -> None:
        limits = zip(LARGEST_GRID, kernel.block, strict=True)
        largest = [min(blocks, _MOST_WORK_ITEMS // threads) for blocks, threads in limits]
        for axis, blocks, most in zip("xyz", launch.grid, largest, strict=True):
            if blocks > most:
                raise Error(f"the grid has {blocks} blocks along {axis}, but HIP stops at {most}")
        super().__init__(kernel, launch, stream)
        self._kernel = kernel
        self._runtime = kernel.device.runtime
        self._pointers = self._in_kernarg_order(self._held)
        dynamic_lds = 0  # The code object states all the LDS that its kernel needs.
        self._arguments = kernel.function, *launch.grid, *kernel.block, dynamic_lds, stream

    def __call__(self, like: Any) -> None:
        if self._is_empty:
            return
        if not self._workspace and self._runtime.get_device() == (0, self._kernel.device.index):
            return self._launch_on(self._pointers)
        with self._device.current():
            self._launch_with_workspace(like)

    def _launch(self, held: Sequence[Any]) -> None:
        self._launch_on(self._in_kernarg_order(held))

    def _launch_on(self, pointers: Pointers) -> None:
        if status := self._runtime.launch(*self._arguments, pointers, None):
            self._device.checked((status,), "launching the kernel")

    def _in_kernarg_order(self, held: Sequence[Any]) -> Pointers:
        return pointers_to([held[index] for index in self._kernel.kernarg_order])
