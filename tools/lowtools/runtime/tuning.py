"""Tuning: build the planner's best few plans, check and time each on a GPU, keep the fastest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import lru_cache, partial
from typing import Any

from rich.console import Console
from rich.progress import track
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowdialect.signature import Signature
from lowdialect.tile.attention import AttentionOp
from lowtools import text
from lowtools.cli.run import arrays, expectation
from lowtools.runtime import cache
from lowtools.runtime.cuda.arrays import DeviceArray
from lowtools.runtime.cuda.driver import device
from lowtools.runtime.cuda.launch import LoadedKernel, PreparedLaunch
from lowtools.runtime.cuda.timer import time_launches
from lowtools.runtime.keywords import Options
from lowtools.runtime.planned import load, plan
from lowtools.runtime.workers import build_all

Steps = Sequence[LoadedKernel]
"""The kernels of one source function, in order."""

CANDIDATES = 8
_PASSES = 3


def check_tunable(module: ModuleOp) -> None:
    for op in module.walk():
        if isinstance(op, AttentionOp):
            raise OpError(
                op, "only matmuls can be tuned; leave tuning out, and try tile and stages by hand"
            )


@lru_cache(maxsize=1024)
def tuned_plan(source: str, options: Options, executor: bool | Executor, ordinal: int = 0) -> str:
    """The planned IR of the winner, which is remembered on disk."""

    def tune() -> dict[str, Any]:
        plans = list(
            dict.fromkeys(plan(source, (*options, ("rank", n))) for n in range(CANDIDATES))
        )
        # This one names the axes as the source does, so the arrays are made from it.
        as_written = plan(source, tuple(({"swap": False} | dict(options)).items()))
        images = build_all([as_written, *plans], executor)
        built = list(_shown(images, len(plans) + 1, "compiling"))
        first, *candidates = (load(each, ordinal) for each in built)
        seconds = _Trial(source, first, dict(options)).race(candidates)
        return {"plan": plans[seconds.index(min(seconds))], "seconds": seconds}

    key = [source, sorted(map(repr, options)), device(ordinal).name]
    return str(cache.remembered("tuning", key, tune)["plan"])


def _shown(items: Any, total: int, doing: str) -> Iterator[Any]:
    console = Console(stderr=True)
    hidden = not console.is_terminal
    yield from track(
        items, f"tuning: {doing}", total, console=console, transient=True, disable=hidden
    )


class _Trial:
    """Random arrays for a source function, and what it makes of them."""

    def __init__(self, source: str, steps: Steps, options: dict[str, Any]) -> None:
        names = {kernel.abi.source for kernel in steps if kernel.abi}
        functions = [op for op in text.parse(source, "<source>").ops if isinstance(op, FuncOp)]
        functions = [op for op in functions if op.sym_name.data in names]
        if len(functions) != 1:
            raise Error(f"tuning takes one source function at a time, not {len(functions)}")
        signature = _signature(steps)
        function = functions[0]
        self._ordinal = steps[0].device.ordinal
        letters = "nmk" if options.get("swap") else "mnk"
        arguments = signature.arguments
        asked = dict(zip(letters, options.get("expect") or (), strict=False))
        sizes = arrays.choose_sizes(arguments, {}, asked | signature.static_sizes(), timed=True)
        written = {n for n, argument in enumerate(arguments) if argument.written}
        unread = expectation.overwritten_arguments(function, len(arguments)) & written
        self._arrays = arrays.make_arrays(arguments, sizes, {}, unread, seed=0)
        self._expected = expectation.expected_arrays(function, self._arrays, signature.call.returns)
        self._first = {n: self._arrays[n].copy() for n in written if n < len(self._expected)}
        self._noise = expectation.noise_of(function, arguments, sizes)
        self._on_gpu = [DeviceArray(array, self._ordinal) for array in self._arrays]

    @serialized  # Waiting for the GPU is an error while another thread captures a graph on it.
    def race(self, candidates: Sequence[Steps]) -> list[float]:
        """Each candidate's seconds. They take several turns, since the chip's clock drifts."""
        for rank, steps in enumerate(_shown(candidates, len(candidates), "checking")):
            self._check(steps, rank)
        turns = [*enumerate(candidates)] * _PASSES
        seconds = [0.0] * len(candidates)
        for rank, steps in _shown(turns, len(turns), "timing"):
            seconds[rank] += time_launches(partial(self._launch, steps), self._ordinal) / _PASSES
        return seconds

    def _launch(self, steps: Steps, stream: int) -> None:
        launches = _signature(steps).bind([array.placement.view() for array in self._on_gpu])
        for kernel, launch in zip(steps, launches, strict=True):
            PreparedLaunch(kernel, launch, stream)(self._on_gpu[0])

    def _check(self, steps: Steps, rank: int) -> None:
        for index, first in self._first.items():
            self._arrays[index][...] = first
            self._on_gpu[index] = DeviceArray(self._arrays[index], self._ordinal)
        self._launch(steps, 0)
        for index in self._first:
            found = self._on_gpu[index].copy_back()
            if expectation.compare(found, self._expected[index], self._noise).wrong:
                raise Error(f"the plan of rank={rank} gives a wrong result; please report this")


def _signature(steps: Steps) -> Signature:
    return Signature([kernel.abi for kernel in steps if kernel.abi])
