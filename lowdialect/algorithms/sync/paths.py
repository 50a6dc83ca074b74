"""Chooses the paths through a program whose sizes and conditions are unknown.

An unknown gets a value only when a loop or a branch asks for one. It is a function of one *root*,
so `n - 1`, `n / 32` and `n < 3` agree with `n`. Each asker names the values that matter to it: a
loop its trip counts, a comparison both sides of its constant. Those are solved for the root, and
become options at the site where that root was first asked for.

The first run takes every default. Then every option of every site is taken once. Then the usual
options are combined, fewest changes from the defaults first.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_RUNS_FOR_PAIRS = 500
"""Up to how many runs two changes are combined."""
_RUNS_FOR_MORE = 32
"""The same, for more than two changes."""
_LARGEST = 1 << 31


class Wanted(NamedTuple):
    """The values that a loop or a branch wants tried for an unknown. The first is its default."""

    usual: Sequence[int] = ()
    rare: Sequence[int] = ()
    """Each is tried once."""
    ends_are_usual: bool = False


class Unknown:
    """A symbolic integer: a root, whose value a run chooses, or a function of one root."""

    def __init__(self, *, is_truth: bool = False, is_natural: bool = False) -> None:
        self.is_truth = is_truth
        self.is_natural = is_natural
        self.root = self
        self.of_root: Callable[[int], int] = int
        self.comparison: tuple[Unknown, int] | None = None
        """What it compares with what, if it comes from a comparison."""
        self.value: int | None = None
        """A root's choice; or, for any unknown, what the caller has assumed of it."""
        self.site: Hashable = None
        """For a root, where it was first asked for."""

    def then(self, function: Callable[[int], int], compared_with: int | None = None) -> Unknown:
        """`function` of this, which never turns back unless it is a comparison or takes a truth."""
        result = Unknown()
        inner = self.of_root
        result.root = self.root
        result.of_root = lambda root: function(inner(root))
        own = None if compared_with is None else (self, compared_with)
        result.comparison = self.comparison or own
        return result

    @property
    def is_decided(self) -> bool:
        return self.value is not None or self.root.value is not None

    def roots_for(self, wanted: Wanted) -> Wanted:
        if self.root.is_truth:
            return Wanted((1, 0))
        if self.comparison is None:
            usual, rare = ([self._root_for(value) for value in values] for values in wanted[:2])
            return Wanted(usual, rare, wanted.ends_are_usual)
        operand, constant = self.comparison
        around = [operand._root_for(constant + offset) for offset in (1, 0, -1)]
        # One root for each outcome is enough to combine with others.
        outcomes = {bool(self.of_root(root)): root for root in reversed(around)}
        return Wanted([outcomes[truth] for truth in (True, False) if truth in outcomes], around)

    def _root_for(self, value: int) -> int:
        """The root nearest to 0 at which this reaches `value`; 0 if there is none."""
        start = self.of_root(0)
        for sign in (1,) if self.root.is_natural else (1, -1):

            def has_reached(size: int, sign: int = sign) -> bool:
                found = self.of_root(sign * size)
                return found >= value if start < value else found <= value

            reach = 1
            while reach < _LARGEST and not has_reached(reach):
                reach *= 4
            if has_reached(reach):
                return sign * bisect_left(range(reach), True, key=has_reached)
        return 0


@dataclass
class _Options:
    """The values for a root that is first asked for at one site."""

    askers: set[Hashable] = field(default_factory=set)
    is_usual: dict[int, bool] = field(default_factory=dict)
    has_usual_ends: bool = False

    def learn(self, wanted: Wanted) -> None:
        # Between the shortest and the longest, one inner loop's counts are enough to combine.
        is_further = wanted.ends_are_usual and bool(self.is_usual)
        self.is_usual |= dict.fromkeys(() if is_further else wanted.usual, True)
        for value in (*wanted.usual, *wanted.rare):
            self.is_usual.setdefault(value, False)
        self.has_usual_ends |= wanted.ends_are_usual

    def usual(self) -> list[int]:
        ends = (min(self.is_usual), max(self.is_usual)) if self.has_usual_ends else ()
        return [value for value, usual in self.is_usual.items() if usual or value in ends]


class World:
    """One run's assignment of values to unknowns. Its first choices follow `script`."""

    def __init__(self, options: defaultdict[Hashable, _Options], script: tuple[int, ...]) -> None:
        self._options = options
        self.script = script
        self.unknowns: dict[Hashable, Unknown] = {}
        """By expression, so that whoever computes the same thing gets the same value."""
        self.choices: list[tuple[Hashable, int]] = []
        self._latest: dict[Hashable, int] = {}

    def decide(self, unknown: Unknown, site: Hashable, wanted: Wanted) -> int:
        root = unknown.root
        if unknown.value is not None and unknown.site is None:
            return unknown.value
        if root.value is None:
            root.site = site
        options = self._options[root.site]
        if site not in options.askers:
            options.askers.add(site)
            options.learn(unknown.roots_for(wanted))
        if root.value is None:
            root.value = self._choose(site, next(iter(options.is_usual)))
        return unknown.of_root(root.value)

    def _choose(self, site: Hashable, default: int) -> int:
        """Off the script, a site repeats its last choice."""
        turn = len(self.choices)
        value = self.script[turn] if turn < len(self.script) else self._latest.get(site, default)
        self._latest[site] = value
        self.choices.append((site, value))
        return value

    def script_with(self, turn: int, value: int) -> tuple[int, ...]:
        return (*(chosen for _, chosen in self.choices[:turn]), value)


class Paths:
    """An iterator over `World`s. Run the program in each before asking for the next."""

    def __init__(self) -> None:
        self._options = defaultdict[Hashable, _Options](_Options)
        self._runs: dict[tuple[int, ...], World] = {}
        self._taken: set[tuple[Hashable, int]] = set()
        self._to_vary: defaultdict[int, list[World]] = defaultdict(list)
        """Runs by how many changes they have."""
        self.is_partial = False
        """Whether some combination of usual options was left out."""

    def __iter__(self) -> Iterator[World]:
        yield from self._run((), 0)
        yield from self._each_option()
        while changes := [count for count, worlds in self._to_vary.items() if worlds]:
            yield from self._vary(self._to_vary[min(changes)].pop(0), min(changes) + 1)
        yield from self._each_option()

    def _run(self, script: tuple[int, ...], changes: int | None) -> Iterator[World]:
        sites = len(self._options)
        world = self._runs[script] = World(self._options, script)
        yield world
        self._taken.update(world.choices)
        if script and len(self._options) > sites:
            changes = 1  # What lies deep in branches is combined like the rest.
        if changes is not None:
            self._to_vary[changes].append(world)

    def _each_option(self) -> Iterator[World]:
        taken = -1
        while taken < len(self._taken):
            taken = len(self._taken)
            for world in list(self._runs.values()):
                for turn, (site, _) in enumerate(world.choices):
                    while (value := self._untaken(site)) is not None:
                        self._taken.add((site, value))
                        script = world.script_with(turn, value)
                        yield from self._run(script, None)
                        yield from self._then_usual(self._runs[script], site)

    def _then_usual(self, world: World, site: Hashable) -> Iterator[World]:
        """What a rare work item leaves behind may meet any kind of item after it."""
        later = range(len(world.script), len(world.choices))
        for turn in [turn for turn in later if world.choices[turn][0] == site][:1]:
            for value in self._options[site].usual():
                if (script := world.script_with(turn, value)) not in self._runs:
                    yield from self._run(script, None)

    def _untaken(self, site: Hashable) -> int | None:
        values = self._options[site].is_usual
        return next((value for value in values if (site, value) not in self._taken), None)

    def _vary(self, world: World, changes: int) -> Iterator[World]:
        most = _RUNS_FOR_PAIRS if changes <= 2 else _RUNS_FOR_MORE
        for turn, (site, chosen) in list(enumerate(world.choices))[len(world.script) :]:
            for value in self._options[site].usual():
                if value == chosen:
                    continue
                if len(self._runs) >= most:
                    self.is_partial = True
                    return
                if (script := world.script_with(turn, value)) not in self._runs:
                    yield from self._run(script, changes)
                elif self._runs[script] not in self._to_vary[changes]:
                    self._to_vary[changes].append(self._runs[script])
