"""Planned IR text as the key to a kernel: equal plans are compiled, stored and loaded once."""

import functools
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from xdsl.context import Context

from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowdialect.low import KernelDefOp
from lowpasses.compile import CompilePass
from lowpasses.plan.why import WHY
from lowtools import text
from lowtools.runtime import cache
from lowtools.runtime.cuda.driver import device
from lowtools.runtime.cuda.image import Image
from lowtools.runtime.cuda.launch import LoadedKernel
from lowtools.runtime.keywords import Options, compile_pass
from lowtools.runtime.slowdowns import warn_of_slowdowns


@functools.lru_cache(maxsize=1024)
@serialized
def plan(source: str, options: Options) -> str:
    module = text.parse(source, "<source>")
    text.verify(module)
    next(compile_pass(dict(options)).steps(module)).apply(Context(), module)
    for op in module.ops:
        op.attributes.pop(WHY, None)  # Its figures would tell equal plans apart.
    return text.print_ir(module)


def build(planned: str) -> list[dict[str, Any]]:
    """Each kernel's `Image`, as plain data. This may run in another process."""

    def make() -> list[dict[str, Any]]:
        module = text.parse(planned, "<plan>")
        CompilePass().apply(Context(), module)
        kernels = [op for op in module.ops if isinstance(op, KernelDefOp)]
        if not all(kernel.table.back_end == "nvptx" for kernel in kernels):
            raise Error(f"a kernel for {kernels[0].processor.name} runs only in the simulator")
        return [asdict(Image.of(kernel)) for kernel in kernels]

    return list(cache.remembered("kernels", [planned], make))


def load(images: Iterable[dict[str, Any]], ordinal: int, cubin: bytes = b"") -> list[LoadedKernel]:
    return [LoadedKernel(Image(**image), device(ordinal), cubin) for image in images]


@functools.cache
def loaded_kernels(planned: str, ordinal: int) -> list[LoadedKernel]:
    images = build(planned)
    kernels = load(images, ordinal)
    for image in images:
        warn_of_slowdowns(Image(**image))
    return kernels
