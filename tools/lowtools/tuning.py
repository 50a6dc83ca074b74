"""Tuning: build the planner's best few plans, check and time each on a GPU, keep the fastest."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from rich.console import Console
from rich.progress import track
from xdsl.dialects.func import FuncOp

from lowdialect.abi import Abi
from lowdialect.errors import Error
from lowtools import cache, text
from lowtools.cuda.arrays import DeviceArray
from lowtools.cuda.driver import device
from lowtools.cuda.launch import LoadedKernel, PreparedLaunch
from lowtools.cuda.timer import time_launches
from lowtools.planned import Options, build, load, plan
from lowtools.run import arrays, expectation

CANDIDATES = 8
_PASSES = 3


@lru_cache(maxsize=1024)
def tuned_plan(source: str, options: Options, executor: bool | Executor, ordinal: int = 0) -> str:
    """The planned IR of the winner, which is remembered on disk."""

    def tune() -> dict[str, Any]:
        plans = list(
            dict.fromkeys(plan(source, (*options, ("rank", n))) for n in range(CANDIDATES))
        )
        # This one names the axes as the source does, so the arrays are made from it.
        as_written = plan(source, tuple(({"swap": False} | dict(options)).items()))
        with _pool(executor) as pool:
            built = list(_shown(pool.map(build, [as_written, *plans]), len(plans) + 1, "compiling"))
        if len(built[0]) != 1:
            raise Error(f"tuning takes a source with one kernel, not {len(built[0])}; split it")
        kernels = [load(images, ordinal)[0] for images in built]
        seconds = _Trial(source, kernels[0], dict(options)).race(kernels[1:])
        return {"plan": plans[seconds.index(min(seconds))], "seconds": seconds}

    key = [source, sorted(map(repr, options)), device(ordinal).name]
    return str(cache.remembered("tuning", key, tune)["plan"])


@contextmanager
def _pool(executor: bool | Executor) -> Iterator[Executor]:
    if isinstance(executor, Executor):
        yield executor
        return
    with ProcessPoolExecutor(min(os.cpu_count() or 1, CANDIDATES + 1)) as pool:
        yield pool


def _shown(items: Any, total: int, doing: str) -> Iterator[Any]:
    console = Console(stderr=True)
    hidden = not console.is_terminal
    yield from track(
        items, f"tuning: {doing}", total, console=console, transient=True, disable=hidden
    )


class _Trial:
    """Random arrays for a source function, and what it makes of them."""

    def __init__(self, source: str, kernel: LoadedKernel, options: dict[str, Any]) -> None:
        abi, self._ordinal = _abi(kernel), kernel.device.ordinal
        functions = (op for op in text.parse(source, "<source>").ops if isinstance(op, FuncOp))
        function = next(op for op in functions if op.sym_name.data == abi.source)
        asked = dict(
            zip("nmk" if options.get("swap") else "mnk", options.get("expect") or (), strict=False)
        )
        sizes = arrays.choose_sizes(abi.arguments, {}, asked, timed=True)
        unread = expectation.overwritten_arguments(function, len(abi.arguments))
        self._written = [n for n, argument in enumerate(abi.arguments) if argument.written]
        self._arrays = arrays.make_arrays(
            abi.arguments, sizes, {}, unread & {*self._written}, seed=0
        )
        self._first = {index: self._arrays[index].copy() for index in self._written}
        self._expected = expectation.expected_arrays(function, self._arrays)
        self._noise = expectation.noise_of(function, abi.arguments, sizes)
        self._on_gpu = [DeviceArray(array, self._ordinal) for array in self._arrays]

    def race(self, kernels: Sequence[LoadedKernel]) -> list[float]:
        """Each kernel's seconds. They take several turns, since the chip's clock drifts."""
        for number, kernel in enumerate(_shown(kernels, len(kernels), "checking")):
            self._check(kernel, number)
        turns = [*enumerate(kernels)] * _PASSES
        seconds = [0.0] * len(kernels)
        for number, kernel in _shown(turns, len(turns), "timing"):
            seconds[number] += time_launches(partial(self._launch, kernel), self._ordinal) / _PASSES
        return seconds

    def _launch(self, kernel: LoadedKernel, stream: int) -> None:
        launch = _abi(kernel).bind([array.placement.view() for array in self._on_gpu])
        PreparedLaunch(kernel, launch, stream)(self._on_gpu[0])

    def _check(self, kernel: LoadedKernel, number: int) -> None:
        for index, first in self._first.items():
            self._arrays[index][...] = first
            self._on_gpu[index] = DeviceArray(self._arrays[index], self._ordinal)
        self._launch(kernel, 0)
        for index in self._written:
            self._on_gpu[index].copy_back()
            if expectation.compare(self._arrays[index], self._expected[index], self._noise).wrong:
                raise Error(f"the plan of rank={number} gives a wrong result; please report this")


def _abi(kernel: LoadedKernel) -> Abi:
    assert kernel.abi is not None
    return kernel.abi
