"""The dependence graph of a straight-line region of instructions."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain

from lowdialect.algorithms.backend.program import (
    MachineFunction,
    MachineStep,
    RegisterRange,
    StepKind,
)
from lowdialect.algorithms.flow import predecessors, reverse_post_order


class SchedulingBarrier(Enum):
    """Whether other instructions may be moved across a step."""

    NONE = auto()
    SOFT = auto()
    """Nothing crosses it, but what interleaving hints ask for and `reads` and `writes` allow."""
    HARD = auto()


@dataclass(frozen=True, kw_only=True)
class StepFacts:
    """What the scheduler knows about a step beside its values."""

    unit: Hashable = None
    occupancy: int = 0
    latency: int = 0
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """State of which there is one: a flag, a memory, a queue. Steps that both read and write the
    same state keep their order."""
    barrier: SchedulingBarrier = SchedulingBarrier.NONE
    asynchronous: bool = False
    group: int | None = None
    """The class that hints know it by."""
    hint: tuple[int, int] | None = None
    """It is no instruction, but asks for (class, count) instructions next."""


class Lineage:
    """How the values of a program are related by copies, ties and loops."""

    def __init__(self, program: MachineFunction) -> None:
        self.sources: dict[RegisterRange, set[RegisterRange]] = {}
        """For the result of a copy, the values that first made its bits."""
        self.replaces: dict[RegisterRange, RegisterRange] = {}
        """For a value that ends up on a back edge, the block argument that it becomes."""
        makers = [value for value in program.values for _ in value.units]
        for step in program.steps():
            if step.kind is StepKind.COPY:
                read = iter(step.read_units())
                for value in step.defs:
                    for unit in value.units:
                        makers[unit] = makers[next(read)]
                    self.sources[value] = {makers[unit] for unit in value.units}
        for number, block in reversed(list(enumerate(program.blocks))):
            if block[-1].kind is StepKind.JUMP and program.successors[number][0] <= number:
                self.replaces.update(zip(block[-1].uses, block[-1].defs, strict=True))
                block = block[:-1]
            for step in reversed(block):
                for result, operand in _shared_registers(step):
                    if result in self.replaces:
                        self.replaces.setdefault(operand, self.replaces[result])


def _shared_registers(step: MachineStep) -> list[tuple[RegisterRange, RegisterRange]]:
    """Each result with an operand that would best lie in its registers."""
    if step.kind is StepKind.INSTRUCTION:
        return [(step.defs[result], step.uses[operand]) for result, operand in step.ties.items()]
    return [(t.target, t.source) for t in step.transfers() if t.size == t.source.size]


def find_dependences(
    steps: Sequence[MachineStep], facts: Sequence[StepFacts], lineage: Lineage
) -> list[set[int]]:
    """For each step, the steps that go before it."""
    before: list[set[int]] = [set() for _ in steps]
    makers: dict[RegisterRange, int] = {}
    users: dict[RegisterRange, list[int]] = defaultdict(list)
    since_tie: dict[RegisterRange, list[int]] = defaultdict(list)
    for index, step in enumerate(steps):
        before[index].update(makers[value] for value in step.uses if value in makers)
        families = [lineage.sources.get(value, (value,)) for value in step.uses]
        for operand in step.ties.values():
            before[index].update(*(since_tie.pop(source, ()) for source in families[operand]))
        for source in chain.from_iterable(families):
            users[source].append(index)
            since_tie[source].append(index)
        makers.update(dict.fromkeys(step.defs, index))
    _order_state(facts, before)
    _free_carried_registers(steps, users, lineage, before)
    return before


class _State:
    """The ordering of accesses to one piece of machine state, such as a flag or a memory.

    Writes that nothing reads may be reordered, but none may come between a read and its write.
    """

    def __init__(self, before: list[set[int]]) -> None:
        self.before = before
        self.writer: list[int] = []
        self.readers: list[int] = []
        self.unread: list[int] = []

    def settle(self) -> None:
        """The latest write is the one that counts."""
        if self.unread:
            self.before[self.unread[-1]].update(self.unread[:-1])
            self.writer = self.unread[-1:]
            self.readers = []
            self.unread = []

    def read(self, index: int) -> None:
        self.settle()
        self.before[index].update(self.writer)
        self.readers.append(index)

    def write(self, index: int) -> None:
        self.before[index].update(reader for reader in self.readers if reader != index)
        self.unread.append(index)


def _order_state(facts: Sequence[StepFacts], before: list[set[int]]) -> None:
    states: dict[str, _State] = defaultdict(lambda: _State(before))
    for index, fact in enumerate(facts):
        for name in fact.reads:
            states[name].read(index)
        for name in fact.writes:
            states[name].write(index)
    for state in states.values():
        state.settle()


def _free_carried_registers(
    steps: Sequence[MachineStep],
    users: Mapping[RegisterRange, Sequence[int]],
    lineage: Lineage,
    before: list[set[int]],
) -> None:
    """Make the next trip's value after the last use of this trip's, so they share a register."""
    after = predecessors([list(earlier) for earlier in before])
    for index, step in enumerate(steps):
        if step.kind is not StepKind.INSTRUCTION or step.ties:
            continue
        for old in (lineage.replaces[value] for value in step.defs if value in lineage.replaces):
            if wanted := set(users.get(old, ())) - before[index] - {index}:
                for user in wanted.difference(reverse_post_order(index, after.__getitem__)):
                    before[index].add(user)
                    after[user].append(index)


def on_demand(leaders: Iterable[int], before: Sequence[set[int]]) -> list[int]:
    """The leaders in their order, each just after the steps that it needs; then the rest."""
    order: list[int] = []
    placed = [False] * len(before)
    for leader in (*leaders, *range(len(before))):
        stack = [leader]
        while stack:
            if missing := [earlier for earlier in before[stack[-1]] if not placed[earlier]]:
                stack += sorted(missing, reverse=True)
            elif not placed[index := stack.pop()]:
                placed[index] = True
                order.append(index)
    return order
