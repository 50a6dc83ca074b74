"""The library of kernels, in the tile language, a kernel to a file."""

from typing import TYPE_CHECKING

from lowdialect.lazy import lazy_exports

if TYPE_CHECKING:
    from lowpasses.builder.fragments import FragmentBuilder
    from lowpasses.builder.kernel import Slot

__all__ = ["FragmentBuilder", "Slot"]

__getattr__ = lazy_exports(
    __name__,
    {"FragmentBuilder": "lowpasses.builder.fragments", "Slot": "lowpasses.builder.kernel"},
)
