"""The operator that runs a region, `torch.ops.lowdialect.region`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from lowpasses.arrays import WIDEST_ACCESS
from lowtools.runtime.arrays import HOST
from lowtools.runtime.kernel import compile
from lowtools.runtime.planned import device_options
from lowtools.runtime.program import LoadedProgram
from lowtools.runtime.tensors import first_torch_gpu
from lowtools.torch.compiler.sizes import evaluated
from lowtools.torch.compiler.source import RegionSource
from lowtools.torch.host import hosted


class CompiledRegion:
    """A region's kernels on one device. Rows of another alignment get kernels of their own."""

    def __init__(self, source: RegionSource, device: Any) -> None:
        self.source = source
        self._ordinal = HOST if device.type == "cpu" else first_torch_gpu() + device.index
        self._by_alignment: dict[tuple[int, ...], Any] = {}
        self._by_sizes: dict[tuple[int, ...], Any] = {}

    def options(self, sizes: tuple[int, ...]) -> dict[str, Any]:
        """Those of `low-compile`, for these values of the symbols."""
        align = self.source.alignments(sizes)
        return device_options(self._ordinal) | ({"align": align} if align else {})

    def compiled(self, sizes: tuple[int, ...]) -> Any:
        if (found := self._by_sizes.get(sizes)) is None:
            if (align := self.source.alignments(sizes)) not in self._by_alignment:
                options = self.options(sizes)
                self._by_alignment[align] = (
                    compile(self.source.ir, **options)
                    if self._ordinal == HOST
                    else LoadedProgram(self.source.ir, tuple(options.items()), self._ordinal)
                )
            found = self._by_sizes[sizes] = self._by_alignment[align]
        return found

    def new_results(self, inputs: Sequence[Any]) -> list[Any]:
        known = dict(zip(self.source.symbols, inputs[0].shape, strict=False))
        return [
            inputs[0].new_empty([evaluated(size, known) for size in shape], dtype=dtype)
            for shape, dtype in self.source.results
        ]

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        run = self.compiled(tuple(inputs[0].shape[:-1]) if self.source.symbols else ())
        inputs = [
            each
            if each.is_contiguous() and not each.data_ptr() % WIDEST_ACCESS
            else each.clone(memory_format=torch.contiguous_format)
            for each in inputs
        ]
        if self._ordinal != HOST:
            return list(run(inputs))
        made = run(*hosted(inputs))
        results = self.new_results(inputs)
        for out, array in zip(hosted(results), made if results[1:] else [made], strict=True):
            np.copyto(out, array)
        return results


REGIONS: dict[str, CompiledRegion] = {}
"""By a hash of the source and the device."""

# `custom_op` would add checks that cost more host time than the launch.
_library = torch.library.Library("lowdialect", "FRAGMENT")
_library.define(
    "region(str name, Tensor[] inputs) -> Tensor[]", tags=[torch.Tag.needs_contiguous_strides]
)
_library.impl("region", lambda name, inputs: REGIONS[name](inputs), "CompositeExplicitAutograd")
torch.library.register_fake(
    "lowdialect::region", lambda name, inputs: REGIONS[name].new_results(inputs), lib=_library
)
