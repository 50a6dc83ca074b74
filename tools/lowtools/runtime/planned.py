"""Planned IR text as the key to a kernel: equal plans are compiled, stored and loaded once."""

import functools
from collections.abc import Hashable, Iterable
from dataclasses import asdict
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from lowdialect.algorithms.integers import round_up
from lowdialect.diagnostics import position_of
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowdialect.low import KernelDefOp
from lowdialect.sched.annotations import WHY
from lowtools import text
from lowtools.runtime import cache
from lowtools.runtime.arrays import HOST
from lowtools.runtime.gpus import device, load_kernel
from lowtools.runtime.image import Image
from lowtools.runtime.keywords import Options, compile_pass
from lowtools.runtime.launch import LoadedKernel
from lowtools.runtime.slowdowns import warn_of_slowdowns

_SIMULATED_TARGET = "sm_90a"


class _Printed(str):
    """IR text that keeps its module. That saves parsing, and has the source's locations."""

    module: ModuleOp

    def __reduce__(self) -> tuple[object, ...]:
        return str, (str(self),)


@serialized
def module_of(planned: str) -> ModuleOp:
    """A new module for what `plan` gave."""
    return (
        planned.module.clone() if isinstance(planned, _Printed) else text.parse(planned, "<plan>")
    )


def size_bucket(size: int) -> int:
    """What the planner is told of a size that is left to the launch. Near sizes share a plan."""
    return round_up(size, 16 if size <= 256 else 64)


def device_options(ordinal: int) -> dict[str, Hashable]:
    """The options that follow from where the arrays are."""
    if ordinal == HOST:
        return {"target": _SIMULATED_TARGET}
    gpu = device(ordinal)
    return {"target": gpu.target, **gpu.options}


@functools.lru_cache(maxsize=1024)
@serialized
def plan(source: str | ModuleOp, options: Options) -> str:
    """A module is left as it was, and is remembered by its identity."""
    module = text.parse(source, "<source>") if isinstance(source, str) else source.clone()
    text.verify(module)
    next(compile_pass(dict(options)).steps(module)).apply(Context(), module)
    for op in module.ops:
        op.attributes.pop(WHY, None)  # Its figures would tell equal plans apart.
    if isinstance(source, str):
        return text.print_ir(module)
    printed = _Printed(text.print_ir(module))
    printed.module = module
    return printed


def build(planned: str, options: Options = ()) -> list[dict[str, Any]]:
    """Each kernel's `Image`, as plain data. This may run in another process.

    With `options`, the text may be a source that is yet to be planned.
    """

    def make() -> list[dict[str, Any]]:
        return list(map(asdict, compiled_images(planned, options)))

    return list(cache.remembered("kernels", [planned, *options], make))


def compiled_images(planned: str, options: Options = ()) -> list[Image]:
    module = module_of(planned)
    compile_pass(dict(options)).apply(Context(), module)
    kernels = [op for op in module.ops if isinstance(op, KernelDefOp)]
    if not all(kernel.table.back_end for kernel in kernels):
        raise Error(f"a kernel for {kernels[0].processor.name} runs only in the simulator")
    return list(map(Image.of, kernels))


def load(images: Iterable[dict[str, Any]], ordinal: int, cubin: bytes = b"") -> list[LoadedKernel]:
    return [load_kernel(Image(**image), ordinal, cubin) for image in images]


@functools.cache
def loaded_kernels(planned: str, ordinal: int) -> list[LoadedKernel]:
    images = build(planned)
    kernels = load(images, ordinal)
    at = position_of(planned.module.ops.first) if isinstance(planned, _Printed) else None
    for image in images:
        warn_of_slowdowns(Image(**image), at)
    return kernels
