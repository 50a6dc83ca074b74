"""A loop body that is known to be well formed, with the facts that every scheduler needs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from numbers import Integral
from typing import Any, NamedTuple

from lowdialect import limits
from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.machine_desc import DEFAULT_MACHINE, MachineDesc
from lowdialect.algorithms.op_desc import ISSUE_PORT, OpDesc, ResourceKind
from lowdialect.algorithms.scheduling.model import Buffer, Edge, EdgeKind
from lowdialect.errors import Error, suggest

_SERIAL_UNITS = (ResourceKind.MMA_UNIT, ResourceKind.VALU)
_NAMES_SHOWN = 8


class Arc(NamedTuple):
    """The constraint start[target] + distance * interval >= start[source] + latency."""

    source: int
    target: int
    latency: int
    distance: int


@dataclass
class SearchBudget:
    """The steps that a search has left. Counting steps, not seconds, keeps results repeatable."""

    steps: int

    @property
    def is_spent(self) -> bool:
        return self.steps <= 0


def is_serial(op: OpDesc) -> bool:
    """Whether `op` holds its unit until its result is ready, unless it states an occupancy."""
    return op.resource in _SERIAL_UNITS or isinstance(op.resource, str)


def occupancy(op: OpDesc) -> int:
    """Cycles for which `op` holds its unit."""
    if op.resource == ResourceKind.NONE:
        return 0
    if op.occupancy or is_serial(op):
        return op.occupancy or op.latency
    return int(op.latency > 0 or op.resource != ResourceKind.SCALAR)


def topological_order(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """The topological order that always takes the lowest ready op. Raises `CycleError`."""
    sorter = TopologicalSorter[int]({op: () for op in range(count)})
    for before, after in pairs:
        sorter.add(after, before)
    sorter.prepare()
    order: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        for op in sorter.get_ready():
            heappush(ready, op)
        order.append(heappop(ready))
        sorter.done(order[-1])
    return order


class Body:
    """Ops, edges and buffers. `edges` includes those that the buffers' slot counts imply."""

    def __init__(
        self,
        ops: Iterable[OpDesc],
        edges: Iterable[Sequence[Any]],
        buffers: Iterable[Buffer] = (),
        names: Sequence[str] | None = None,
        machine: MachineDesc = DEFAULT_MACHINE,
    ) -> None:
        self.machine = machine
        self.ops = list(ops)
        self.size = len(self.ops)
        self.names = [f"op {op}" for op in range(self.size)] if names is None else list(names)
        self._check_ops()
        self.edges = [self._checked_edge(edge) for edge in edges]
        self.buffers = list(buffers)
        self._check_buffers()
        for buffer in self.buffers:
            if buffer.depth is not None:
                self.edges += self.reuse_edges(buffer, buffer.depth)
        self.arcs = [self.arc(edge) for edge in self.edges]
        self.order = self._first_legal_order()

    def arc(self, edge: Edge) -> Arc:
        latency = self.ops[edge.producer].latency if edge.latency is None else edge.latency
        return Arc(edge.producer, edge.consumer, latency, edge.distance)

    def listing(self, ops: Iterable[int]) -> str:
        """The names of `ops` for a message; of many, the first few."""
        names = [self.names[op] for op in ops]
        rest = len(names) - _NAMES_SHOWN
        return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")

    @cached_property
    def holds(self) -> list[dict[str, int]]:
        """For each op, the cycles for which it holds its unit and the issue port."""
        both = (((op.unit, occupancy(op)), (ISSUE_PORT, op.issue)) for op in self.ops)
        return [{unit: cycles for unit, cycles in pair if cycles} for pair in both]

    @cached_property
    def unit_load(self) -> dict[str, int]:
        return dict(sum(map(Counter, self.holds), Counter[str]()))

    @cached_property
    def queues(self) -> dict[str, list[int]]:
        """The ops that name each queue."""
        members: dict[str, list[int]] = {}
        for index, op in enumerate(self.ops):
            if op.queue:
                members.setdefault(op.queue, []).append(index)
        return members

    def capacity(self, unit: str) -> int:
        return self.machine.capacities.get(unit, 1)

    def busy_cycles(self, unit: str) -> int:
        """The fewest cycles in which `unit` can do one iteration's work."""
        return ceil_div(self.unit_load[unit], self.capacity(unit))

    def memory_of(self, buffer: Buffer) -> str:
        return self.machine.memory_for(f"buffer {buffer.name}", buffer.memory)

    def lags(self, buffer: Buffer) -> dict[int, int]:
        """For each reader, the age in iterations of the oldest slot that it reads."""
        lags = dict.fromkeys(buffer.readers, 0)
        writers = set(buffer.writers)
        for edge in self.edges:
            if edge.kind == EdgeKind.FLOW and edge.producer in writers and edge.consumer in lags:
                lags[edge.consumer] = max(lags[edge.consumer], edge.distance)
        return lags

    def least_slots(self, buffer: Buffer) -> int:
        return max([1, *self.lags(buffer).values()])

    def reuse_edges(self, buffer: Buffer, slots: int) -> list[Edge]:
        """The write-after-read edges that keep a slot until its readers are done."""
        return [
            Edge(reader, writer, EdgeKind.ANTI, slots - lag)
            for reader, lag in self.lags(buffer).items()
            for writer in buffer.writers
            if reader != writer or slots > lag
        ]

    def _check_ops(self) -> None:
        if len(self.names) != self.size:
            raise Error(f"there are {len(self.names)} names for {self.size} ops; give one each")
        if self.size > limits.SCHEDULE_OPS.value:
            subject = f"a body of {self.size} ops, from {self.names[0]} to {self.names[-1]},"
            raise Error(limits.SCHEDULE_OPS.refusal(subject))
        for name, op in zip(self.names, self.ops, strict=True):
            if not isinstance(op, OpDesc):
                raise Error(f"{name} is a {type(op).__name__}; describe each op with an OpDesc")
            try:
                self.machine.check_op(op)
            except Error as error:
                raise Error(f"{name} has the {error.message}") from None

    def _check_indices(self, subject: str, indices: Iterable[object]) -> None:
        for op in indices:
            if not isinstance(op, Integral) or not 0 <= int(op) < self.size:
                raise Error(
                    f"{subject} names op {op!r}, but the body has {self.size} ops; count from 0"
                )

    def _checked_edge(self, given: Sequence[Any]) -> Edge:
        try:
            edge = Edge(*given)
        except TypeError:
            raise Error(
                f"{given!r} is no edge; give (producer, consumer, kind, distance)"
            ) from None
        self._check_indices(f"the edge {tuple(given)}", (edge.producer, edge.consumer))
        subject = f"the edge from {self.names[edge.producer]} to {self.names[edge.consumer]}"
        if edge.kind not in tuple(EdgeKind):
            hint = suggest(str(edge.kind).upper(), EdgeKind.__members__)
            raise Error(f"{subject} has the unknown kind {edge.kind!r}{hint}")
        counts = {
            "distance": edge.distance,
            "latency": edge.latency or 0,
            "registers": edge.registers,
        }
        for name, count in counts.items():
            if not isinstance(count, Integral) or count < 0:
                raise Error(f"{subject} has {name} {count!r}; use a whole number, 0 or more")
        return edge

    def _check_buffers(self) -> None:
        for name, count in Counter(buffer.name for buffer in self.buffers).items():
            if count > 1:
                raise Error(f"{count} buffers are named {name}; give each its own name")
        for buffer in self.buffers:
            subject = f"buffer {buffer.name}"
            self._check_indices(subject, (*buffer.writers, *buffer.readers))
            self.memory_of(buffer)  # It refuses a memory that is not there.
            if buffer.slot_bytes < 0:
                raise Error(f"{subject} has slots of {buffer.slot_bytes} bytes; use 0 or more")
            if buffer.depth is not None and buffer.depth < (least := self.least_slots(buffer)):
                raise Error(
                    f"{subject} has depth {buffer.depth}, too few slots for "
                    f"{self.listing(buffer.readers) or 'its writers'}; use {least} or more"
                )

    def _first_legal_order(self) -> list[int]:
        pairs = ((arc.source, arc.target) for arc in self.arcs if arc.distance == 0)
        try:
            return topological_order(self.size, pairs)
        except CycleError as error:
            cycle = " -> ".join(self.names[op] for op in error.args[1])
            raise Error(
                f"the edges {cycle} form a cycle of distance 0, so no op of it can go first; "
                "remove one, or give it a distance of 1 or more"
            ) from None
