"""Tuning: build the planner's best few plans, check and time each on a GPU, keep the fastest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from rich.console import Console
from rich.progress import track
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from lowdialect.abi import ArrayView, Given
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowdialect.signature import Signature
from lowdialect.sim.evaluator.scalars import Array
from lowdialect.targets.chips import target_named
from lowdialect.tile.attention import AttentionOp
from lowdialect.tile.control import GridOp
from lowtools import text
from lowtools.reference import arrays, expectation
from lowtools.reference.source import Plan
from lowtools.reference.tile_program import reference_of
from lowtools.runtime import cache
from lowtools.runtime.arrays import DeviceArray, scratch_copy, uploaded
from lowtools.runtime.device import FIRST_HIP
from lowtools.runtime.gpus import device
from lowtools.runtime.keywords import Options
from lowtools.runtime.launch import LoadedKernel
from lowtools.runtime.planned import load, plan
from lowtools.runtime.timer import time_launches
from lowtools.runtime.workers import build_all

Steps = Sequence[LoadedKernel]
"""The kernels of one source function, in order."""

CANDIDATES = 8
_PASSES = 3

_winners: WeakKeyDictionary[ModuleOp, dict[tuple[Options, int], int]] = WeakKeyDictionary()


def check_tunable(module: ModuleOp) -> None:
    for op in module.walk():
        if isinstance(op, AttentionOp):
            raise OpError(
                op, "only matmuls can be tuned; leave tuning out, and try tile and stages by hand"
            )


def first_gpu_for(target: str | None) -> int:
    return FIRST_HIP if target and target_named(target).vendor == "amdgpu" else 0


@lru_cache(maxsize=1024)
def tuned_plan(source: str, options: Options, executor: bool | Executor, ordinal: int = 0) -> str:
    """The planned IR of the winner, which is remembered on disk."""

    def tune() -> dict[str, Any]:
        plans = list(_best_plans(source, options))
        # This one names the axes as the source does, so the arrays are made from it.
        as_written = plan(source, tuple(({"swap": False} | dict(options)).items()))
        first, *candidates = _loaded([as_written, *plans], executor, ordinal)
        seconds = _Trial(source, first, dict(options)).race(candidates, plans)
        return {"plan": plans[seconds.index(min(seconds))], "seconds": seconds}

    key = [source, sorted(map(repr, options)), device(ordinal).name]
    return str(cache.remembered("tuning", key, tune)["plan"])


def tuned_on(
    given: Sequence[Given],
    source: ModuleOp,
    options: Options,
    executor: bool | Executor,
    ordinal: int,
) -> str:
    """As `tuned_plan`, but timed on one call's arguments, with copies of those that are written.

    A tile program's work may follow from its data and its numbers, which random ones would miss.
    """

    def tune() -> dict[str, Any]:
        ranks = _best_plans(source, options)
        seconds = _race_on(given, _loaded(list(ranks), executor, ordinal), ordinal)
        return {"rank": list(ranks.values())[seconds.index(min(seconds))], "seconds": seconds}

    winners = _winners.setdefault(source, {})
    if (options, ordinal) not in winners:
        key = [text.print_ir(source), sorted(map(repr, options)), device(ordinal).name]
        winners[options, ordinal] = cache.remembered("tuning", key, tune)["rank"]
    return plan(source, _with_rank(options, winners[options, ordinal]))


def _with_rank(options: Options, rank: int) -> Options:
    return *options, ("rank", rank)


def _best_plans(source: str | ModuleOp, options: Options) -> dict[str, int]:
    """Each with the first rank that gives it."""
    ranks: dict[str, int] = {}
    for rank in range(CANDIDATES):
        ranks.setdefault(plan(source, _with_rank(options, rank)), rank)
    return ranks


def _loaded(plans: Sequence[str], executor: bool | Executor, ordinal: int) -> list[Steps]:
    built = list(_shown(build_all(plans, executor), len(plans), "compiling"))
    return [load(each, ordinal) for each in built]


def _timed(
    candidates: Sequence[Steps], launch: Callable[[Steps, int], None], ordinal: int
) -> list[float]:
    """Each candidate's seconds. They take several turns, since the chip's clock drifts."""
    turns = [*enumerate(candidates)] * _PASSES
    seconds = [0.0] * len(candidates)
    for rank, steps in _shown(turns, len(turns), "timing"):
        seconds[rank] += time_launches(partial(launch, steps), ordinal) / _PASSES
    return seconds


@serialized  # Waiting for the GPU is an error while another thread captures a graph on it.
def _race_on(given: Sequence[Given], candidates: Sequence[Steps], ordinal: int) -> list[float]:
    signature = _signature(candidates[0])
    signature.bind(given)
    with ExitStack() as stack:
        copies = [
            stack.enter_context(scratch_copy(each, ordinal))
            if argument.written and isinstance(each, ArrayView)
            else each
            for argument, each in zip(signature.arguments, given, strict=True)
        ]
        return _timed(candidates, partial(_launch, copies), ordinal)


def _launch(given: Sequence[Given], steps: Steps, stream: int) -> None:
    for kernel, launch in zip(steps, _signature(steps).bind(given), strict=True):
        kernel.prepare(launch, stream)(None)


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
        self._reference = reference = reference_of(functions[0], signature)
        self._ordinal = steps[0].device.ordinal
        letters = "nmk" if options.get("swap") else "mnk"
        arguments = signature.arguments
        asked = dict(zip(letters, options.get("expect") or (), strict=False))
        asked |= signature.static_sizes()
        defaults = reference.default_sizes(timed=True)
        sizes = arrays.choose_sizes(arguments, {}, asked, timed=True, defaults=defaults)
        sizes = signature.derived_sizes(sizes)
        self._inputs = reference.make_arrays(sizes, {}, seed=0)
        self._first = {n: self._inputs[n].copy() for n, x in enumerate(arguments) if x.written}
        self._expected: list[Array] = []
        self._noise = reference.noise(arguments, sizes) + expectation.precision_noise(options)
        self._on_gpu = uploaded(self._inputs, self._ordinal)

    @serialized  # Waiting for the GPU is an error while another thread captures a graph on it.
    def race(self, candidates: Sequence[Steps], plans: Sequence[str]) -> list[float]:
        """Each candidate's seconds."""
        for rank, steps in enumerate(_shown(candidates, len(candidates), "checking")):
            self._check(steps, plans[rank], rank)
        return _timed(candidates, self._launch, self._ordinal)

    def _launch(self, steps: Steps, stream: int) -> None:
        on_gpu = self._on_gpu
        given = [x.placement.view() if isinstance(x, DeviceArray) else x.item() for x in on_gpu]
        _launch(given, steps, stream)

    def _check(self, steps: Steps, planned: str, rank: int) -> None:
        """Evaluating is slow, so it is done again only for a program that may see its tile."""
        found = self._results(steps)
        if not (self._expected and self._agrees(found)):
            self._expected = self._reference.expected(self._inputs, _tile_plan(planned))
            if not self._agrees(found):
                raise Error(f"the plan of rank={rank} gives a wrong result; please report this")

    def _results(self, steps: Steps) -> dict[int, Array]:
        """What a launch on the inputs leaves in each output."""
        outputs = {n: DeviceArray(self._inputs[n], self._ordinal) for n in self._first}
        for index, output in outputs.items():
            self._on_gpu[index] = output
        self._launch(steps, 0)
        found = {index: output.copy_back().copy() for index, output in outputs.items()}
        for index, first in self._first.items():
            self._inputs[index][...] = first
        return found

    def _agrees(self, found: Mapping[int, Array]) -> bool:
        """Temporaries come last, and the source does not say what they hold."""
        pairs = ((found[n], wanted) for n, wanted in enumerate(self._expected) if n in found)
        return not any(expectation.compare(*pair, self._noise).wrong for pair in pairs)


def _tile_plan(planned: str) -> Plan:
    """The plan of a tile program; empty for any other source."""
    grids = (op for op in text.parse(planned, "<plan>").walk() if isinstance(op, GridOp))
    return next((vars(grid.plan) for grid in grids if grid.plan), {})


def _signature(steps: Steps) -> Signature:
    return Signature([kernel.abi for kernel in steps if kernel.abi])
