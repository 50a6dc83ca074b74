"""Opening a GPU and loading a kernel onto it, by the driver that its ordinal belongs to."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from lowtools.runtime.cuda.driver import CudaDevice
from lowtools.runtime.device import FIRST_HIP, Device
from lowtools.runtime.hip.driver import HipDevice

if TYPE_CHECKING:
    from lowtools.runtime.image import Image
    from lowtools.runtime.launch import LoadedKernel


@cache
def device(ordinal: int) -> Device:
    return CudaDevice(ordinal) if ordinal < FIRST_HIP else HipDevice(ordinal)


def load_kernel(image: Image, ordinal: int, cubin: bytes = b"") -> LoadedKernel:
    from lowtools.runtime.cuda.launch import CudaKernel
    from lowtools.runtime.hip.launch import HipKernel

    gpu = device(ordinal)
    if isinstance(gpu, HipDevice):
        return HipKernel(image, gpu)
    assert isinstance(gpu, CudaDevice)
    return CudaKernel(image, gpu, cubin)
