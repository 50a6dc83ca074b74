"""The checker's input: each role as a flat list of commands, with its buffers and rings.

A variable is a number. In a `Linear` of a command, the symbols are variables.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.op_desc import Engine

WARPGROUP_ID = 0
"""The variable that says which of its role's warpgroups is running."""


class Choice(NamedTuple):
    """The condition `then if test else otherwise`."""

    test: Condition
    then: Condition
    otherwise: Condition


Condition = Linear | Choice
TRUE = Linear(0)
FALSE = Linear(-1)


def leaves(condition: Condition) -> Iterator[Linear]:
    if isinstance(condition, Linear):
        yield condition
    else:
        for part in condition:
            yield from leaves(part)


def substituted(condition: Condition, values: Mapping[int, Linear]) -> Condition:
    if isinstance(condition, Linear):
        return condition.substituted(values)
    return Choice(*(substituted(part, values) for part in condition))


class Site(NamedTuple):
    """An op of the schedule, for messages."""

    name: str
    op: Hashable


class Unsafe(Exception):
    """A race or a deadlock that the checker cannot rule out."""

    def __init__(self, site: Site, message: str, *notes: tuple[Site, str]) -> None:
        super().__init__(message)
        self.site = site
        self.message = message
        self.notes = notes
        self.forks: Sequence[Site] = ()
        """Where the path to it assumed something of an unknown value, the latest last."""
        self.values: Sequence[Hashable] = ()
        """The operands that are at fault, beside the positions."""


@dataclass(frozen=True, eq=False)
class Ring:
    """Slots that producers fill and consumers drain, each with a full and an empty barrier."""

    name: str
    slots: int
    producers: Sequence[range]
    consumers: Sequence[range]
    """The warpgroups of each role on that side."""
    exclusive: bool = False
    """One warpgroup of each role, not all, takes each position."""
    spans_blocks: bool = False
    """Other blocks release it too, so a producer must see every release before it exits."""
    skipped_by: frozenset[int] = frozenset()
    """The warpgroups that run its ops in a cluster's first block, but not in the others."""
    released_by_engine: bool = False
    """A release arrives once a multiply is over, which may be after its role has ended."""

    def parties(self, *, producing: bool) -> set[int]:
        """Who must give up each position. If `exclusive`, a role goes by its first warpgroup."""
        roles = self.producers if producing else self.consumers
        return {index for role in roles for index in (role[:1] if self.exclusive else role)}

    def is_shared_out(self, *, producing: bool) -> bool:
        """Whether a warpgroup on that side may skip positions."""
        roles = self.producers if producing else self.consumers
        return self.exclusive and any(len(role) > 1 for role in roles)


@dataclass(frozen=True, eq=False)
class CheckedBuffer:
    """A shared-memory buffer, with all that decides how its accesses are ordered."""

    name: str
    slots: int
    scope: str
    ring: Ring | None
    rivals: frozenset[int]
    """The warpgroups whose accesses no ring protocol keeps apart."""
    reach: int
    """How far from the last write a position is remembered. 0 if no cursor is used."""
    engine_reads: bool
    engine_writes: bool
    """Whether an op of the asynchronous proxy (TMA, wgmma) reads it, and writes it."""


class CheckedAccess(NamedTuple):
    """A read or a write of one position of a buffer."""

    buffer: CheckedBuffer
    position: Linear
    part: int | None
    writes: bool


@dataclass(eq=False)
class Command:
    """One step of a role's code."""

    site: Site

    def uses(self) -> Iterable[int]:
        return ()

    def defines(self) -> Iterable[int]:
        return ()


def _variables(conditions: Iterable[Condition]) -> list[int]:
    return [symbol for each in conditions for leaf in leaves(each) for symbol in leaf.symbols]


@dataclass(eq=False)
class Assign(Command):
    """Sets several variables at once."""

    values: Mapping[int, Linear]
    results: Mapping[int, int] = field(default_factory=dict)
    """Copies between the variables that stand for results in flight."""

    def uses(self) -> Iterable[int]:
        return (*_variables(self.values.values()), *self.results.values())

    def defines(self) -> Iterable[int]:
        return (*self.values, *self.results)


@dataclass(eq=False)
class Compute(Command):
    """A function that is not linear. Equal operands give equal results."""

    target: int
    function: Hashable
    """The name of an `arith` op, or any other value for a function that is not known."""
    operands: tuple[Condition, ...] = ()

    def uses(self) -> Iterable[int]:
        return _variables(self.operands)

    def defines(self) -> Iterable[int]:
        return (self.target,)


@dataclass(eq=False)
class Jump(Command):
    """Goes on at `target`, unless the condition holds."""

    unless: Condition = FALSE
    target: int = 0

    def uses(self) -> Iterable[int]:
        return _variables([self.unless])


@dataclass(eq=False)
class Pause(Command):
    """Where states are compared. Of the warpgroups that have paused, the deepest go on first."""

    depth: int
    is_loop: bool


class LoopExit(Command):
    """Marks the way out of the loop whose `Pause` has the same site."""


@dataclass(eq=False)
class CheckStep(Command):
    """Refuses a loop whose step is known, and is not positive."""

    step: Linear

    def uses(self) -> Iterable[int]:
        return self.step.symbols


@dataclass(eq=False)
class CheckIndex(Command):
    """Refuses a path on which `index` is not from 0 to `most`."""

    index: Linear
    most: int
    refusal: str
    operand: Hashable

    def uses(self) -> Iterable[int]:
        return self.index.symbols


@dataclass(eq=False)
class WorkCommand(Command):
    """An op that accesses buffers, enters queues, or uses a result that may be in flight."""

    accesses: Sequence[CheckedAccess] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    """What it adds to each queue's counter."""
    engine: Engine = Engine.NONE
    scoreboard: bool = False
    """Using a result waits for the op, with no wait in the text."""
    self_fencing: bool = False
    """A proxy fence is part of its code, or its machine needs none."""
    needs: Sequence[int] = ()
    results: Sequence[int] = ()
    """The variables that stand for results in flight: those it uses, and those it gives."""
    unknowns: Mapping[int, int] = field(default_factory=dict)
    """The variables to which it gives a value, each with the number of its result."""
    reads_message: bool = False
    """Its values are what its slot holds, so all who read one position of a ring agree."""

    def uses(self) -> Iterable[int]:
        return (*self.needs, *_variables(access.position for access in self.accesses))

    def defines(self) -> Iterable[int]:
        return (*self.results, *self.unknowns)

    @cached_property
    def kind(self) -> Hashable:
        """What decides how it completes."""
        return self.engine.name, self.scoreboard, self.self_fencing, frozenset(self.counts)


@dataclass(eq=False)
class Wait(Command):
    """A counted wait: at most `pending` increments of `queue` stay unfinished."""

    queue: str
    pending: int


@dataclass(eq=False)
class Barrier(Command):
    """A barrier among the warps that run it."""

    half: int | None = None
    """The only half of the warps that runs it."""


class Fence(Command):
    """A proxy fence."""


@dataclass(eq=False)
class RingStep(Command):
    """An op on one position of a ring, as its producer or its consumer."""

    ring: Ring
    position: Linear
    producing: bool

    def uses(self) -> Iterable[int]:
        return self.position.symbols


class Take(RingStep):
    """An acquire or an await."""


@dataclass(eq=False)
class Give(RingStep):
    """A commit or a release."""

    promised: Sequence[CheckedBuffer] = ()
    """The buffers whose bulk copies a commit expects."""


class Drain(RingStep):
    """Waits for the release of every earlier position."""


@dataclass(eq=False)
class Exit(Command):
    """The end of a role."""

    last_stores: Sequence[int]
    """The variables that stand for the newest bulk store of each queue."""

    def uses(self) -> Iterable[int]:
        return self.last_stores


@dataclass(frozen=True, eq=False)
class Role:
    """A role's code, and the warpgroups that each run it."""

    title: str
    code: Sequence[Command]
    warpgroups: range
    """Numbered through the block."""
    is_one_wave: bool = False
    """All that it has finished is over, with no barrier."""

    @cached_property
    def live(self) -> list[frozenset[int]]:
        """Before each command, the variables that may still be read."""
        live = [frozenset[int]()] * (len(self.code) + 1)
        effects = [(frozenset(each.uses()), frozenset(each.defines())) for each in self.code]
        before = None
        while live != before:
            before = list(live)
            for index, command in reversed(list(enumerate(self.code))):
                after = live[index + 1]
                if isinstance(command, Jump):
                    falls_through = command.unless != FALSE
                    after = live[command.target].union(after if falls_through else ())
                uses, defines = effects[index]
                live[index] = after - defines | uses
        return live

    @cached_property
    def weakest_waits(self) -> Counter[str]:
        """No wait tells apart two ops that are older than this."""
        weakest = Counter[str]()
        for wait in self.code:
            if isinstance(wait, Wait):
                weakest[wait.queue] = max(weakest[wait.queue], wait.pending)
        return weakest
