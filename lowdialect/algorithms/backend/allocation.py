"""Register allocation without spills.

Values are coalesced into bundles (see `coalescing`), and each bundle takes the lowest registers
that are free whenever it needs them. Wide bundles go first, and single registers fill their gaps.
A bundle keeps its registers for life, so the only moves are those of copies that did not coalesce.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from lowdialect.algorithms.backend import liveness
from lowdialect.algorithms.backend.coalescing import Bundle, Bundles
from lowdialect.algorithms.backend.lifetime import Lifetime, most_at_once
from lowdialect.algorithms.backend.moves import find_moves
from lowdialect.algorithms.backend.program import (
    Assignment,
    MachineFunction,
    MachineStep,
    RegisterFileSpec,
    RegisterRange,
)

_ATTEMPTS = 6
_GOOD_ENOUGH = 2
"""Registers above the peak that are not worth another attempt."""


@dataclass
class OutOfRegisters(Exception):
    """A register file is too small for the function."""

    file: str
    capacity: int
    needed: int
    """More than `peak` where alignment and contiguous ranges leave gaps."""
    peak: int
    step: MachineStep
    """Where `peak` registers are live."""
    live: list[RegisterRange]


def allocate(program: MachineFunction, files: Mapping[str, RegisterFileSpec]) -> Assignment:
    """Assign registers. A tie that cannot take its operand adds a copy to `program`."""
    lifetimes = liveness.lifetimes(program)
    if _copy_tied_operands(program, lifetimes):
        lifetimes = liveness.lifetimes(program)
    contents = liveness.contents(program)
    peaks = _peaks(program, lifetimes, contents)

    def require(file: str, needed: int) -> None:
        if needed > files[file].capacity:
            peak, slot = peaks[file]
            mine = (value for value in program.values if value.file == file)
            live = [v for v in mine if any(lifetimes[unit].has(slot) for unit in v.units)]
            step = list(program.steps())[slot // 2]
            raise OutOfRegisters(file, files[file].capacity, needed, peak, step, live)

    for file, (peak, _) in peaks.items():
        require(file, peak)
    bundles = Bundles(program, files, lifetimes, contents)
    locations: dict[RegisterRange, int] = {}
    for file, (peak, _) in peaks.items():
        starts = _place_file([b for b in bundles if b.file == file], bundles, peak, files[file])
        for bundle, start in starts.items():
            locations.update((value, start + at) for value, at in bundle.members.items())
    assignment = Assignment(locations, find_moves(program, locations, lifetimes))
    for file, count in registers_used(assignment).items():
        require(file, count)
    return assignment


def registers_used(assignment: Assignment) -> dict[str, int]:
    """For each file, one more than its highest register."""
    ends = [(value.file, start + value.size) for value, start in assignment.locations.items()]
    ends += ((m.target[0], m.target[1] + 1) for moves in assignment.moves.values() for m in moves)
    return dict(sorted(ends))


def _copy_tied_operands(program: MachineFunction, lifetimes: Sequence[Lifetime]) -> bool:
    """Give a copy to each tie whose operand is needed later, pinned, or tied twice."""
    values_before = len(program.values)
    writing = 1
    for block in program.blocks:
        rewritten: list[MachineStep] = []
        for step in block:
            taken: list[RegisterRange] = []
            for index in step.ties.values():
                value = step.uses[index]
                outlives = any(lifetimes[unit].has(writing) for unit in value.units)
                if outlives or value.pinned is not None or value in taken:
                    rewritten.append(program.copy_operand(step, index, value.file))
                taken.append(value)
            rewritten.append(step)
            writing += 2
        block[:] = rewritten
    return len(program.values) > values_before


def _peaks(
    program: MachineFunction, lifetimes: Sequence[Lifetime], contents: Sequence[int]
) -> dict[str, tuple[int, int]]:
    """For each file, the most contents that are live at once, and a slot where they are."""
    merged: dict[str, dict[int, Lifetime]] = defaultdict(lambda: defaultdict(Lifetime))
    for value in program.values:
        for unit in value.units:
            merged[value.file][contents[unit]].absorb(lifetimes[unit])
    return {file: most_at_once(each.values()) for file, each in merged.items()}


def _place_file(
    mine: list[Bundle], bundles: Bundles, peak: int, file: RegisterFileSpec
) -> dict[Bundle, int]:
    """The best of a few first fits. Bundles that end too high go earlier in the next."""
    partners: dict[Bundle, list[tuple[Bundle, int]]] = defaultdict(list)
    for copy in bundles.unmet:
        source = bundles.of[copy.source]
        target = bundles.of[copy.target]
        partners[target].append((source, bundles.distance(copy)))
        partners[source].append((target, -bundles.distance(copy)))

    goal = min(peak + _GOOD_ENOUGH, file.capacity)
    order = sorted(mine, key=lambda b: (-len(b.columns), b.columns[0].busy.first))
    attempts = []
    for _ in range(_ATTEMPTS):
        starts = _first_fit(sorted(order, key=lambda b: b.pinned is None), partners)
        ends = {b: start + len(b.columns) for b, start in starts.items() if b.pinned is None}
        attempts.append((max(ends.values(), default=0), starts))
        if attempts[-1][0] <= goal:
            break
        order.sort(key=lambda bundle: ends.get(bundle, 0) <= goal)
    return min(attempts, key=lambda attempt: attempt[0])[1]


def _first_fit(
    order: Iterable[Bundle], partners: Mapping[Bundle, Sequence[tuple[Bundle, int]]]
) -> dict[Bundle, int]:
    file = _Occupancy()
    starts: dict[Bundle, int] = {}
    for bundle in order:
        lifetimes = [column.busy for column in bundle.columns]
        if (start := bundle.pinned) is None:
            preferred = (
                starts[other] + d for other, d in partners.get(bundle, ()) if other in starts
            )
            last = file.used - len(lifetimes)
            hints = [at for at in preferred if 0 <= at <= last and at % bundle.alignment == 0]
            ascending = range(0, file.used + bundle.alignment, bundle.alignment)
            start = file.first_free(lifetimes, chain(hints, ascending))
        file.take(start, lifetimes)
        starts[bundle] = start
    return starts


class _Occupancy:
    """When each register of a file is taken."""

    def __init__(self) -> None:
        self.used = 0
        self._pages = defaultdict[int, dict[int, int]](lambda: defaultdict(int))
        """By page, and then by register."""

    def first_free(self, lifetimes: Sequence[Lifetime], candidates: Iterable[int]) -> int:
        wanted = [
            (self._pages[page], column, bits)
            for column, lifetime in enumerate(lifetimes)
            for page, bits in lifetime.items()
        ]
        first_page, _, first_bits = wanted[0]  # This alone rules out most candidates.
        return next(
            start
            for start in candidates
            if not first_page[start] & first_bits
            and not any(busy[start + column] & bits for busy, column, bits in wanted)
        )

    def take(self, start: int, lifetimes: Sequence[Lifetime]) -> None:
        self.used = max(self.used, start + len(lifetimes))
        for register, lifetime in enumerate(lifetimes, start):
            for page, bits in lifetime.items():
                self._pages[page][register] |= bits
