"""One launch: its blocks, the order in which their waves run, and deadlock reports."""

from __future__ import annotations

import random
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, product
from math import prod
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation

from lowdialect.abi import TensorMap
from lowdialect.algorithms.integers import Triple, ceil_div
from lowdialect.diagnostics import OpError
from lowdialect.garbage import rare_collections
from lowdialect.limits import SIMULATED_STEPS
from lowdialect.low import KernelDefOp
from lowdialect.low.storage import storage_layout
from lowdialect.sim.interpreter import Program
from lowdialect.sim.memory import GlobalMemory, LocalMemory
from lowdialect.sim.ordering import Clock, Fault, label
from lowdialect.sim.races import UnwrittenRead
from lowdialect.sim.vendors import wave_class_of
from lowdialect.sim.wave import RANK_SHIFT, TURN, Blocking, Cluster, Until, Wave, Workgroup

_PARAMETER_SPACE = 1 << 32
"""Where the made-up addresses of tensor maps begin."""
_DEFAULT_RESIDENT_BLOCKS = 132
"""One for each SM of an H100."""
_POLLING_ROUNDS = 200
"""Rounds after which a further cluster starts, in case those that run are polling for it."""
_LATE_WRITE_STEPS = 100_000
"""Steps spent in search of the write that a read has missed."""
_SAMPLE_SHARE = 100
"""A launch spends one in so many of its allowed steps before its length is forecast."""
_EARLY_TIMEOUTS = 1 / 8
"""Under a seed, the share of bounded waits that time out though other waves could still run."""
_FAULTED = Until(lambda: False, lambda: "a fault")


@dataclass(frozen=True)
class Settings:
    """How a simulated launch runs, and who watches it."""

    seed: int | None = None
    """Interleave resident waves at random. Without it, a cluster runs for as long as it can."""
    resident_blocks: int | None = None
    """How many blocks the device holds at once; by default 132, or all that wait on each other."""
    on_instruction: Callable[[Wave, Operation, Sequence[Any]], None] | None = None
    """Called with each instruction's operands, before it runs."""
    on_progress: Callable[[int, int], None] | None = None
    """Called with the clusters that have ended, and the clusters in all."""
    on_block: Callable[[Block], None] | None = None
    """Called with each block of the kernel's IR, when a wave first enters it."""


@dataclass(eq=False)
class _Task:
    wave: Wave
    steps: Blocking[None]
    waiting: Until = field(default=TURN)


class _Unstarted:
    """The clusters still to run, x fastest. They are only counted, since a grid may be huge."""

    def __init__(self, shape: Triple, cluster: Triple) -> None:
        self._cluster = cluster
        self._counts = [blocks // side for blocks, side in zip(shape, cluster, strict=True)]
        self._next = 0
        self._end = min(prod(self._counts), sys.maxsize)
        self._swapped: dict[int, int] = {}

    def __len__(self) -> int:
        return self._end - self._next

    def take(self, skip: int = 0) -> Triple:
        """Remove the cluster `skip` after the next, and give its first block. The next fills in."""
        position = self._next + skip
        first = self._swapped.pop(self._next, self._next)
        rank = self._swapped.get(position, position) if skip else first
        if skip:
            self._swapped[position] = first
        self._next += 1
        clusters_x, clusters_y, _ = self._counts
        x, y, z = self._cluster
        row, column = divmod(rank, clusters_x)
        layer, row = divmod(row, clusters_y)
        return column * x, row * y, layer * z


class Grid:
    """A simulated launch of `kernel` over `shape` workgroups of `block` threads.

    `resident` of the workgroups wait on each other, and so must run together.
    """

    def __init__(
        self,
        kernel: KernelDefOp,
        shape: Triple,
        block: Triple,
        parameters: Sequence[int | TensorMap],
        memory: GlobalMemory,
        settings: Settings,
        resident: int = 0,
    ) -> None:
        self.kernel = kernel
        self.shape = shape
        self.block = block
        self.threads = prod(block)
        self.wave_size = kernel.wave_size
        self.cluster_shape = kernel.cluster_size or (1, 1, 1)
        self.parameters = parameters
        """The value of each resource in index order, then of each argument."""
        self.memory = memory
        self.settings = settings
        self.storage = storage_layout(kernel)
        self.steps = 0
        self.state: dict[object, Any] = {}
        """Whatever the target's waves share for the whole launch."""
        self.new_agent = count().__next__
        self._program = Program(self)
        self._random = None if settings.seed is None else random.Random(settings.seed)
        self._unstarted = _Unstarted(shape, self.cluster_shape)
        self._running: dict[Cluster, list[_Task]] = {}
        self._clusters = len(self._unstarted)
        self._resident_clusters = self._clusters_that_fit(resident)
        self._rounds = 0
        """Since a cluster last started."""
        self._cheapest: int | None = None
        """The fewest steps that a cluster has ended in."""
        self._last: Cluster | None = None
        """The grid's last cluster, if a forecast has started it early."""

    def _clusters_that_fit(self, resident: int) -> int:
        blocks = prod(self.cluster_shape)
        given = self.settings.resident_blocks
        needed = max(resident, blocks)
        if given is not None and given < needed:
            raise OpError(
                self.kernel,
                f"{needed} blocks of this kernel must run together, but resident_blocks is "
                f"{given}; raise it, or compile for a smaller grid",
            )
        return (given or max(_DEFAULT_RESIDENT_BLOCKS, needed)) // blocks

    def storage_bytes(self, space: str) -> int:
        return self.storage.totals.get(space, 0)

    def resource(self, index: int) -> int:
        """A resource's address. A tensor map's is made up, and leads back to it."""
        value = self.parameters[index]
        return value if isinstance(value, int) else _PARAMETER_SPACE + index

    def tensor_map(self, address: int) -> TensorMap | None:
        index = address - _PARAMETER_SPACE
        value = self.parameters[index] if 0 <= index < len(self.parameters) else None
        return value if isinstance(value, TensorMap) else None

    def cancel_cluster(self) -> Triple | None:
        """Take a cluster that has not started off the launch, and give its first block's id."""
        if not self._unstarted:
            return None
        return self._unstarted.take(
            self._random.randrange(len(self._unstarted)) if self._random else 0
        )

    def run(self) -> None:
        if self._clusters > SIMULATED_STEPS.value:  # Each takes a step, even to be cancelled.
            raise Fault(self.kernel, SIMULATED_STEPS.refusal(f"a grid of {list(self.shape)}"))
        with np.errstate(all="ignore"), rare_collections():
            try:
                while self._take_turns():
                    pass
            except UnwrittenRead as early:
                raise self._find_late_write(early) from None
        if self._running:
            raise self._deadlock([task for tasks in self._running.values() for task in tasks])

    def _take_turns(self) -> bool:
        """Start a cluster, or run the waves that are ready. Returns whether anything could."""
        ready = [t for tasks in self._running.values() for t in tasks if t.waiting.ready()]
        self._rounds += 1
        is_due = self._random or not ready or self._rounds > _POLLING_ROUNDS
        if is_due and self._unstarted and len(self._running) < self._resident_clusters:
            self._start(self._unstarted.take())
            self._rounds = 0
            return True
        if not ready:
            waiting = (task for tasks in self._running.values() for task in tasks)
            ready = [task for task in waiting if task.waiting.times_out][:1]
        for task in [self._random.choice(ready)] if self._random and ready else ready:
            self._advance(task)
        return bool(ready)

    def _find_late_write(self, early: UnwrittenRead) -> Fault:
        """Let the other waves go on for a while, so as to name the write that came too late."""
        last_step = self.steps + _LATE_WRITE_STEPS
        while (race := early.as_race()) is None and self.steps < last_step:
            with suppress(Fault):
                if not self._take_turns():
                    break
        return race or early

    def _advance(self, task: _Task) -> None:
        """Run a wave until it must wait."""
        task.waiting = _FAULTED  # Unless it gets as far as a wait.
        for until in task.steps:
            if until.times_out and self._random and self._random.random() < _EARLY_TIMEOUTS:
                until = TURN
            if self._random or until is TURN or not until.ready():
                task.waiting = until
                return
        task.wave.exit()
        cluster = task.wave.workgroup.cluster
        self._running[cluster].remove(task)
        if not self._running[cluster]:
            self._end(cluster)

    def _end(self, cluster: Cluster) -> None:
        del self._running[cluster]
        for workgroup in cluster.workgroups:
            _check_exit(workgroup)
        self._forecast(sum(wave.spent for group in cluster.workgroups for wave in group.waves))
        if self.settings.on_progress:
            left = len(self._unstarted) + len(self._running)
            self.settings.on_progress(self._clusters - left, self._clusters)

    def _forecast(self, spent: int) -> None:
        """Refuse now what would take many minutes to reach the limit.

        The first clusters are often the busiest, so the last one runs before any is refused.
        """
        limit = SIMULATED_STEPS.value
        left = len(self._unstarted)
        self._cheapest = min(spent, self._cheapest or spent)
        total = self.steps + self._cheapest * left
        if self.steps < limit // _SAMPLE_SHARE or total <= limit:
            return
        if self._last is None:
            self._last = self._start(self._unstarted.take(left - 1))
        elif self._last not in self._running:
            subject = f"by its first and last blocks, the launch needs {total} steps, which"
            raise Fault(self.kernel, SIMULATED_STEPS.refusal(subject))

    def _start(self, origin: Triple) -> Cluster:
        cluster = Cluster(self)
        wave_class = wave_class_of(self.kernel)
        for rank, (z, y, x) in enumerate(product(*map(range, self.cluster_shape[::-1]))):
            shared = LocalMemory("shared", self.storage_bytes("workgroup"), rank << RANK_SHIFT)
            block_id = (origin[0] + x, origin[1] + y, origin[2] + z)
            workgroup = Workgroup(cluster, block_id, rank, shared)
            waves = range(ceil_div(self.threads, self.wave_size))
            workgroup.waves = [wave_class(workgroup, index) for index in waves]
            cluster.workgroups.append(workgroup)
        everyone = (wave for workgroup in cluster.workgroups for wave in workgroup.waves)
        self._running[cluster] = [_Task(wave, self._program.run(wave)) for wave in everyone]
        return cluster

    def _deadlock(self, tasks: Sequence[_Task]) -> Fault:
        stuck: defaultdict[tuple[Workgroup, Operation, str], list[int]] = defaultdict(list)
        for task in tasks:
            stuck[task.wave.workgroup, task.wave.op, task.waiting.subject()].append(task.wave.index)
        noun = tasks[0].wave.noun
        notes = [
            (op, f"{label(op)} holds {noun} {', '.join(map(str, waves))} of {group} at {subject}")
            for (group, op, subject), waves in stuck.items()
        ]
        message = f"deadlock: {len(tasks)} {noun}s wait, and none can go on"
        if self._unstarted:
            message += f"; {len(self._unstarted)} more clusters have no room to start"
        return Fault(tasks[0].wave.op, message, notes[:12])


def _check_exit(workgroup: Workgroup) -> None:
    """Refuse an access to shared memory that may outlast the block's last wave."""
    clock = Clock()
    for wave in workgroup.waves:
        clock.join(wave.clock)
    for event in workgroup.shared.cells.unordered_with(clock):
        is_asynchronous = event.bulk or event.agent != event.wave.agent
        if is_asynchronous or event.wave.workgroup is not workgroup:
            raise Fault(
                event.op,
                f"race: {workgroup} can exit while {event} still accesses its shared memory; "
                "wait for that before the block ends",
            )
