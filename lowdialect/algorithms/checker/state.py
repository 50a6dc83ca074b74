"""The state of a whole block at one point of one path."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from itertools import product
from typing import NamedTuple

from lowdialect.algorithms.checker.integers import Integers
from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.checker.model import CheckedBuffer, Ring, Role, Site
from lowdialect.algorithms.checker.warpgroup import Event, Knowledge, PhaseKey, WarpgroupState


class Memory(NamedTuple):
    """One copy of a buffer."""

    buffer: CheckedBuffer
    owner: int | None
    """The warpgroup, unless the block shares it."""


class Record(NamedTuple):
    """An access that a later one may conflict with, or read from."""

    event: Event
    position: int | None
    """None if it may be any."""
    part: int | None
    writes: bool
    is_settled: bool = False
    """Whoever can reach the slot knows that it is over."""


class Phase(NamedTuple):
    """One barrier of a ring: that which says that a slot is full, or that it is empty."""

    position: int
    """The last that has completed."""
    arrived: frozenset[Hashable] = frozenset()
    """For the next position of this slot."""
    knowledge: Knowledge = Knowledge()
    unawaited_copy: Site | None = None


class State:
    """A block's warpgroups, its rings' barriers, and the accesses that may still matter.

    Positions are plain numbers, counted from an origin that may be unknown. As in a
    `WarpgroupState`, the dicts are replaced and never changed.
    """

    def __init__(self, roles: Sequence[Role], rings: Sequence[Ring], *, is_exact: bool) -> None:
        self.warpgroups = [
            WarpgroupState(role, index) for role in roles for index in role.warpgroups
        ]
        self.integers = Integers(is_exact)
        self.origins: Mapping[Ring | Memory, Linear] = dict.fromkeys(rings, Linear())
        self.records: Mapping[Memory, tuple[Record, ...]] = {}
        # A fresh ring looks as if each slot had been committed and released before position 0.
        self.phases: Mapping[tuple[Ring, bool], tuple[Phase, ...]] = {
            (ring, full): tuple(map(Phase, range(-ring.slots, 0)))
            for ring in rings
            for full in (True, False)
        }
        for warpgroup in self.warpgroups:
            warpgroup.knowledge = Knowledge({}, dict(_fresh_phases(rings, warpgroup)))
        self.messages: Mapping[tuple[Ring, int, Hashable], Linear] = {}
        """The values that were read from positions that are not yet released."""
        self.forks: tuple[Site, ...] = ()

    def copy(self) -> State:
        twin = copy(self)
        twin.warpgroups = [warpgroup.copy() for warpgroup in self.warpgroups]
        twin.integers = self.integers.copy()
        return twin

    def phase(self, ring: Ring, position: int, *, full: bool) -> Phase:
        return self.phases[ring, full][position % ring.slots]

    def set_phase(self, ring: Ring, phase: Phase, *, full: bool) -> None:
        phases = list(self.phases[ring, full])
        phases[phase.position % ring.slots] = phase
        self.phases = {**self.phases, (ring, full): tuple(phases)}

    def set_records(self, memory: Memory, records: Sequence[Record]) -> None:
        self.records = {**self.records, memory: tuple(records)}

    def records_in(self, ring: Ring) -> Iterator[tuple[Memory, tuple[Record, ...]]]:
        return (pair for pair in self.records.items() if pair[0].buffer.ring is ring)

    def assuming(self, condition: Linear, site: Site) -> State:
        state = self.copy()
        state.forks = (*(fork for fork in self.forks if fork != site), site)
        integers = state.integers
        integers.facts = integers.facts.adding(condition)
        while solution := integers.facts.solution():
            integers.substitute(solution)
            state._map(lambda value: value.substituted(solution))
        return state

    def _map(self, function: Callable[[Linear], Linear]) -> None:
        for warpgroup in self.warpgroups:
            warpgroup.values = {key: function(value) for key, value in warpgroup.values.items()}
        self.origins = {key: function(value) for key, value in self.origins.items()}
        self.messages = {key: function(value) for key, value in self.messages.items()}


def _fresh_phases(
    rings: Sequence[Ring], warpgroup: WarpgroupState
) -> Iterator[tuple[PhaseKey, int]]:
    """The phases that it must keep track of, as they are before position 0."""
    for ring, full in product(rings, (True, False)):
        roles = ring.consumers if full else ring.producers
        if ring.is_shared_out(producing=not full) and warpgroup.role.warpgroups in roles:
            yield from ((PhaseKey(ring, s, full), s - ring.slots) for s in range(ring.slots))
