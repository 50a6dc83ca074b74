"""Kernels, each written once over a few tile primitives. None names a chip."""

from typing import TYPE_CHECKING

from lowdialect.lazy import lazy_exports

if TYPE_CHECKING:
    from lowpasses.kernels.builder import Slot
    from lowpasses.kernels.fragments import FragmentBuilder

__all__ = ["FragmentBuilder", "Slot"]

__getattr__ = lazy_exports(
    __name__,
    {"FragmentBuilder": "lowpasses.kernels.fragments", "Slot": "lowpasses.kernels.builder"},
)
