"""Multiplies of a width that is known only at run time.

A wgmma's width is part of the instruction. So the ops from a `sched.zero_columns` up to the first
that reads a finished accumulator are selected once for each width, under a tree of branches. The
branches must enclose the whole loop: with one around each wgmma, `ptxas` serialises them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeGuard

from xdsl.ir import Operation, SSAValue

from lowdialect import low, sched
from lowdialect.algorithms.integers import Index
from lowdialect.sched.control import flows, reached
from lowdialect.sched.steps import StepOp
from lowpasses.select.carried import branch
from lowpasses.select.machine import Machine
from lowpasses.select.values import RegisterTile, Value, Warpgroup, units_of


def products_of(zero: sched.ZeroColumnsOp) -> set[SSAValue]:
    """The values that its accumulator has, from one multiply to the next."""
    assert zero.parent is not None
    ops = list(zero.parent.walk())
    links = [(source, target) for op in ops for target, source in flows(op)]
    links += [(op.acc, op.result) for op in ops if isinstance(op, sched.MmaOp)]
    return reached([zero.result], links)


def narrowed_run(first: sched.ZeroColumnsOp) -> list[Operation]:
    """The ops to select for each width, from `first` on. None, unless all multiplies can narrow."""
    assert first.parent is not None
    ops = list(first.parent.ops)[first.parent.get_operation_index(first) : -1]
    narrow = set[SSAValue]().union(*(products_of(op) for op in ops if is_alike(op, first)))

    def users(op: Operation) -> list[StepOp]:
        steps = (each for each in op.walk() if isinstance(each, StepOp))
        return [each for each in steps if narrow.intersection(each.operands)]

    def reads(op: Operation) -> bool:
        return not all(isinstance(each, sched.MmaOp) and each.accesses for each in users(op))

    run = ops[: next((n for n, op in enumerate(ops) if reads(op)), len(ops))]
    later = (each for op in ops[len(run) :] for each in users(op))
    return [] if any(isinstance(each, sched.MmaOp) for each in later) else run


def is_alike(op: Operation, first: sched.ZeroColumnsOp) -> TypeGuard[sched.ZeroColumnsOp]:
    return isinstance(op, sched.ZeroColumnsOp) and op.operands[:] == first.operands[:]


def used_after(run: Sequence[Operation]) -> list[SSAValue]:
    inside = {each for op in run for each in op.walk()}
    results = (result for op in run for result in op.results)
    return [each for each in results if any(use.operation not in inside for use in each.uses)]


class Accumulator:
    """The registers of a `sched.zero_columns`, of which each width uses the first.

    They are cleared before the branches, and each first wgmma adds to them. If that ignored them
    instead, `ptxas` would give each width its own registers, run short, and serialise the wgmmas.
    """

    def __init__(self, m: Machine, op: sched.ZeroColumnsOp, warpgroup: Warpgroup) -> None:
        self._zeros = RegisterTile(op.fragment, m.layout_of(op, op.fragment, warpgroup), ())
        size = m.accumulator_range(op.fragment)
        blocks = self._zeros.count // size
        copies = (m.scopes.add(low.CopyOp(m.zeros(size))) for _ in range(blocks))
        self._blocks = [units_of(each.results[0]) for each in copies]

    def _registers(self, width: int) -> int:
        return len(self._blocks[0]) * width // self._zeros.fragment.cols

    def narrowed(self, width: int) -> RegisterTile:
        """It keeps the whole one's layout, which no wgmma looks at."""
        fragment = replace(self._zeros.fragment, cols=min(width, self._zeros.fragment.cols))
        blocks = (each[: self._registers(fragment.cols)] for each in self._blocks)
        return replace(self._zeros, fragment=fragment, units=tuple(chain(*blocks)))

    def widened(self, tile: RegisterTile) -> RegisterTile:
        size = self._registers(tile.fragment.cols)
        blocks = (tile.units[n * size :][:size] + x[size:] for n, x in enumerate(self._blocks))
        return replace(self._zeros, units=tuple(chain(*blocks)))


def by_width(
    m: Machine, width: Index, choices: Sequence[int], emit: Callable[[int], list[Value]]
) -> list[Value]:
    """What `emit` gives for the least of `choices` that holds `width`, or else for the last."""
    if isinstance(width, int) or len(choices) == 1:
        return emit(next((each for each in choices[:-1] if width <= each), choices[-1]))
    half = len(choices) // 2
    arms = (partial(by_width, m, width, each, emit) for each in (choices[:half], choices[half:]))
    return branch(m, m.ssa(width <= choices[half - 1]), arms)
