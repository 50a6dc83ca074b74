"""Passing selected values through a loop or a branch, which take only registers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from xdsl.ir import Attribute, Block, Region, SSAValue

from lowdialect import low
from lowdialect.diagnostics import OpError
from lowdialect.low import register_type
from lowpasses.builder.integers import Int
from lowpasses.select.machine import Machine
from lowpasses.select.values import Cursor, GlobalArray, RegisterTile, Value, units_of


class Carrier:
    """Fixes, from the first values that pass, which ranges of registers carry each."""

    def __init__(self, machine: Machine, models: Sequence[Value]) -> None:
        self._machine = machine
        self._models = models
        self.types: list[Attribute] = []
        """Known once values have been flattened."""

    def _ranges(self, tile: RegisterTile) -> list[int]:
        if tile.fragment.use == "acc":
            size = self._machine.accumulator_range(tile.fragment)
            return [size] * ((len(tile.units) or tile.count) // size)
        if tile.units and tile.units == units_of(*tile.ranges):
            return [register_type(each).count for each in tile.ranges]
        return [1] * (len(tile.units) or tile.count)

    def flatten(self, values: Sequence[Value]) -> list[SSAValue]:
        pairs = zip(self._models, values, strict=True)
        registers = [each for model, value in pairs for each in self._flatten(model, value)]
        self.types = [each.type for each in registers]
        return registers

    def _flatten(self, model: Value, value: Value) -> Iterator[SSAValue]:
        m = self._machine
        match value:
            case RegisterTile():
                assert isinstance(model, RegisterTile)
                units = iter(value.units)
                for size in self._ranges(model):
                    yield m.join(list(islice(units, size))) if value.units else m.zeros(size)
            case Cursor():
                yield from (m.ssa(value.count(period)) for period in value.counts if period > 1)
            case GlobalArray():
                raise OpError(m.program.op, "an array cannot pass through a loop or a branch")
            case _:
                yield m.truth(value) if _is_truth(model) else m.ssa(value)

    def rebuild(self, registers: Sequence[SSAValue]) -> list[Value]:
        source = iter(registers)
        return [self._rebuild(model, source) for model in self._models]

    def _rebuild(self, model: Value, source: Iterator[SSAValue]) -> Value:
        m = self._machine
        if isinstance(model, RegisterTile):
            return replace(model, units=units_of(*islice(source, len(self._ranges(model)))))
        if isinstance(model, Cursor):
            return model.with_counts(Int(m, each) for each in source)
        return Int(m, next(source), is_truth=_is_truth(model))


def branch(
    m: Machine, condition: SSAValue, arms: Iterable[Callable[[], Sequence[Value]]]
) -> list[Value]:
    """A `low.if` of one or two arms. Gives what the arm that runs gave."""
    location = m.scopes.location
    carrier = None
    regions = []
    for arm in arms:
        with m.scopes.inside(Block(), hoisting=False) as block:
            values = arm()
            carrier = carrier or Carrier(m, values)
            m.scopes.add(low.YieldOp(*carrier.flatten(values)))
        regions.append(Region(block))
    assert carrier is not None
    m.scopes.location = location
    return carrier.rebuild(m.scopes.add(low.IfOp(condition, carrier.types, *regions)).results)


def _is_truth(value: Value) -> bool:
    return isinstance(value, bool) or (isinstance(value, Int) and value.is_truth)
