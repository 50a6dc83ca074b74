"""The two places where a kernel can run. Both leave their results in the NumPy arrays."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from xdsl.ir import Block

from lowdialect.errors import Error
from lowdialect.sim.evaluator.scalars import Array
from lowdialect.sim.grid import Settings
from lowtools.runtime.arrays import DeviceArray, uploaded
from lowtools.runtime.gpus import device
from lowtools.runtime.kernel import Kernel
from lowtools.runtime.timer import time_launches

_PATIENCE = 1.0
"""Seconds before a simulation shows its progress."""


class Simulator:
    """The CPU simulator, which also records the code that ran."""

    name = "the simulator"

    def __init__(self) -> None:
        self.entered: set[Block] = set()
        """The blocks of IR that any run has reached."""

    @property
    def options(self) -> dict[str, object]:
        """What `low-compile` assumes of this device, unless it is told otherwise."""
        return {"target": "sm_90a"}

    def run(
        self,
        kernel: Kernel,
        arrays: Sequence[Array],
        scalars: Sequence[int],
        grid: list[int] | None,
    ) -> None:
        with _progress() as advance:
            settings = Settings(on_progress=advance, on_block=self.entered.add)
            kernel.simulate(*arrays, *scalars, grid=grid, settings=settings)


class Gpu:
    """A GPU. Arrays are copied to it and back."""

    def __init__(self, ordinal: int = 0) -> None:
        self._device = device(ordinal)
        self.name = self._device.name

    @property
    def options(self) -> dict[str, object]:
        return {"target": self._device.target, **self._device.options}

    def run(
        self,
        kernel: Kernel,
        arrays: Sequence[Array],
        scalars: Sequence[int],
        grid: list[int] | None,
    ) -> None:
        copies = self._upload(arrays)
        kernel(*copies, *scalars, grid=grid)
        for copy in copies:
            if isinstance(copy, DeviceArray):
                copy.copy_back()

    def run_warm(self, kernel: Kernel, arrays: Sequence[Array], logs: Sequence[Array]) -> None:
        """Fill `logs`, the last arguments, in a launch that follows another on the same arrays.

        So it finds the caches as a timed launch does. `arrays` stay as they are.
        """
        copies = self._upload(arrays)
        discarded = self._upload(logs)
        kept = [DeviceArray(log, self._device.ordinal) for log in logs]
        kernel(*copies, *discarded)
        kernel(*copies, *kept)
        for copy in kept:
            copy.copy_back()

    def time(
        self,
        kernel: Kernel,
        arrays: Sequence[Array],
        scalars: Sequence[int],
        grid: list[int] | None,
    ) -> float:
        """The seconds that a launch takes. The NumPy arrays stay as they are."""
        copies = self._upload(arrays)
        return time_launches(
            lambda stream: kernel(*copies, *scalars, grid=grid, stream=stream), self._device.ordinal
        )

    def _upload(self, arrays: Sequence[Array]) -> list[DeviceArray | Array]:
        if not arrays:
            raise Error("a kernel needs at least one buffer to run on a GPU; give one with --input")
        return uploaded(arrays, self._device.ordinal)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None] | None]:
    """On a terminal, a bar that appears once the run proves long, and vanishes at its end."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    start = time.monotonic()
    task = bar.add_task("simulating")

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if time.monotonic() - start > _PATIENCE:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
