"""Parallel-move resolution: turns copies between allocated values into single-register moves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import count

from lowdialect.algorithms.backend.lifetime import Lifetime
from lowdialect.algorithms.backend.program import (
    MachineFunction,
    MachineStep,
    Move,
    Register,
    RegisterRange,
    StepKind,
    Transfer,
)


def find_moves(
    program: MachineFunction, locations: Mapping[RegisterRange, int], lifetimes: Sequence[Lifetime]
) -> dict[MachineStep, list[Move]]:
    """The moves of each copy whose ends lie apart."""

    @cache
    def occupancy() -> dict[Register, Lifetime]:
        busy = defaultdict[Register, Lifetime](Lifetime)
        for value, start in locations.items():
            for number, unit in enumerate(value.units, start):
                busy[value.file, number].absorb(lifetimes[unit])
        return busy

    def idle_register(position: int, file: str) -> Register:
        slots = 2 * position, 2 * position + 1
        return next((file, n) for n in count() if not any(map(occupancy()[file, n].has, slots)))

    moves = {}
    for position, step in enumerate(program.steps()):
        pieces = () if step.kind is StepKind.INSTRUCTION else step.transfers()
        if wanted := {to: at for piece in pieces for to, at in displaced(piece, locations).items()}:
            moves[step] = sequence_moves(wanted, partial(idle_register, position))
    return moves


def displaced(piece: Transfer, locations: Mapping[RegisterRange, int]) -> dict[Register, Register]:
    """Target -> source for each register of a piece; nothing if it is in place already."""
    target, start, source, source_start, size = piece
    to = locations[target] + start
    origin = locations[source] + source_start
    if (target.file, to) == (source.file, origin):
        return {}
    return {(target.file, to + k): (source.file, origin + k) for k in range(size)}


def sequence_moves(
    wanted: Mapping[Register, Register], idle_register: Callable[[str], Register]
) -> list[Move]:
    """Order moves (target -> source) that are meant to happen at once.

    A register is written once nothing reads it. When only cycles are left, one member steps aside
    into `idle_register(file)`, which unwinds its cycle.
    """
    waiting = dict(wanted)
    readers = Counter(waiting.values())
    ready = [target for target in reversed(waiting) if not readers[target]]
    moves = []
    while waiting:
        if not ready:
            target, source = next(iter(waiting.items()))
            waiting[target] = idle_register(source[0])
            moves.append(Move(waiting[target], source))
            ready.append(source)
        target = ready.pop()
        source = waiting.pop(target)
        moves.append(Move(target, source))
        readers[source] -= 1
        if not readers[source] and source in waiting:
            ready.append(source)
    return moves
