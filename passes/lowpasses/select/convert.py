"""`sched.convert` within warps: by renaming registers, or by shuffles between lanes."""

from collections.abc import Callable, Sequence
from functools import cache

from xdsl.ir import SSAValue

from lowdialect.algorithms.integers import equal
from lowdialect.layout.conversion import Moves, moves_between
from lowpasses.select.elements import registers_of, rounded, widened
from lowpasses.select.machine import Machine
from lowpasses.select.values import RegisterTile, Step, Value, units_of

NEEDS_STAGING = "must go through shared memory here; run sched-stage-conversions first"


def convert(m: Machine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    old = tile.fragment.dtype
    new = step.op.fragment.dtype
    is_packed = new in ("f16", "bf16")
    if (moves := moves_between(tile.layout, step.layout)) is None:
        raise step.refuse(NEEDS_STAGING)
    units = registers_of(m, tile)

    @cache
    def word(*numbers: int) -> SSAValue:
        """A lane's own element in a register, or two of them as the result packs them."""
        if old == new and is_packed and numbers == (numbers[0] & ~1, numbers[0] | 1):
            return m.join([units[numbers[0] // 2]])
        elements = [widened(m, units, number, old) for number in numbers]
        return m.join(rounded(m, elements, new) if len(numbers) > 1 else elements)

    fetch = _Fetcher(m, moves, word)
    pairs = list(zip(moves.sources[::2], moves.sources[1::2], strict=False))
    # Pairs are rounded first if they can be, so that half as many registers cross between lanes.
    if is_packed and all(low.lane == high.lane for low, high in pairs):
        words = [fetch((low.register, high.register), low.lane) for low, high in pairs]
        return [step.result(units_of(*words))]
    elements = [fetch((source.register,), source.lane) for source in moves.sources]
    return [step.result(rounded(m, units_of(*elements), new))]


class _Fetcher:
    """Gets each lane the word that it wants, given where lane 0 finds its own."""

    def __init__(self, m: Machine, moves: Moves, word: Callable[..., SSAValue]) -> None:
        self.m = m
        self.moves = moves
        self.word = word
        self.exchange = cache(m.exchange)

    def __call__(self, registers: Sequence[int], lane: int) -> SSAValue:
        m = self.m
        # The sender cannot know which register is wanted, so it sends each that might be.
        offered = {
            choice: self._from_lane(self.word(*(each ^ choice for each in registers)), lane)
            for choice in self.moves.choices
        }
        result = offered.pop(0)
        for choice, value in offered.items():
            wanted, _ = self.moves.by_lane(lane=m.lane)
            result = m.choose(m.truth(equal(wanted, choice)), value, result)
        return result

    def _from_lane(self, value: SSAValue, first: int) -> SSAValue:
        m = self.m
        steps = [self.moves.by_lane.at(lane=lane)[1] for lane in range(m.target.wave_size)]
        distances = {lane ^ step ^ first for lane, step in enumerate(steps)}
        if len(distances) == 1:
            return self.exchange(value, first) if first else value
        sender = self.moves.by_lane(lane=m.lane)[1] ^ first
        if len(distances) == 2 and 0 in distances:
            # One exchange then serves both lanes of a pair, whichever of them sends.
            other = self.exchange(value, max(distances))
            return m.choose(m.truth(equal(sender, m.lane)), value, other)
        return m.shuffle(value, sender)
