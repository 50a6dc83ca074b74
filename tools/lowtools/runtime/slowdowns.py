"""Warnings of what `ptxas` finds slow in a kernel that is loaded onto a GPU.

The driver compiles the PTX, and says nothing. So `ptxas` runs too, once for each text.
"""

import os
import warnings

from lowdialect.errors import Error, Position, SourceWarning
from lowpasses.nvptx.emit import cubin
from lowtools.runtime import cache
from lowtools.runtime.image import Image


def warn_of_slowdowns(image: Image, position: Position | None = None) -> None:
    if not image.ptx or (ptxas := cubin.find_ptxas()) is None:
        return

    def find() -> list[str]:
        try:
            return list(cubin.assemble(image.ptx, image.processor).slowdowns)
        except Error:  # A toolkit may be too old for PTX that the driver takes.
            return []

    key = [image.ptx, image.processor, ptxas, os.path.getmtime(ptxas)]
    for message in cache.remembered("slowdowns", key, find):
        warnings.warn(SourceWarning(message, position), stacklevel=2)
