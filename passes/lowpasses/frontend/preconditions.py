"""What a function asks of the sizes that are known only at launch."""

from collections.abc import Sequence

from xdsl.ir import Operation

from lowdialect.diagnostics import OpError
from lowpasses.frontend.sizes import (
    Shape,
    Size,
    Symbol,
    enclosed,
    is_natural,
    lone_symbol,
    symbolic,
    symbols_in,
    with_symbols,
)
from lowpasses.frontend.sources import described


class Preconditions:
    """Sizes of arguments that follow from others, and guards for the rest."""

    def __init__(self) -> None:
        self.solved: dict[Symbol, Size] = {}
        self.guards: dict[str, str] = {}
        """For each formula that a launch must find true, what to say if it is not."""
        self._free: list[Symbol] = []

    def argument_size(self, argument: int, axis: int) -> Size:
        size = symbolic(f"size({argument}, {axis})")
        self._free += (symbol for symbol in symbols_in(size) if symbol not in self._free)
        return with_symbols(size, self.solved)

    def equal(self, op: Operation, first: Size, second: Size, complaint: str) -> None:
        """`complaint` has a `{}` for each size."""
        first = with_symbols(first, self.solved)
        second = with_symbols(second, self.solved)
        if first == second:
            return
        if isinstance(first - second, int):
            raise OpError(op, complaint.format(first, second))
        for symbol in reversed(self._free):
            for own, other in ((first, second), (second, first)):
                if lone_symbol(own) == symbol and symbol not in symbols_in(other):
                    known = self.solved.items()
                    self.solved = {x: with_symbols(size, {symbol: other}) for x, size in known}
                    self.solved[symbol] = other
                    return
        self.guard(op, f"{enclosed(first)} == {enclosed(second)}", complaint.format(first, second))

    def same_shape(self, op: Operation, found: Shape, wanted: Sequence[Size]) -> None:
        if len(found) != len(wanted):
            raise OpError(op, f"{op.name} needs {len(wanted)} axes here, not {len(found)}")
        for axis, sizes in enumerate(zip(found, wanted, strict=True)):
            self.equal(op, *sizes, f"axis {axis} is both {{}} and {{}}")

    def at_most(self, op: Operation, size: Size, bound: Size, complaint: str) -> None:
        room = bound - size
        if isinstance(room, int) and room < 0:
            raise OpError(op, complaint)
        if not is_natural(room):
            self.guard(op, f"{enclosed(size)} <= {enclosed(bound)}", complaint)

    def guard(self, op: Operation, formula: str, complaint: str) -> None:
        self.guards.setdefault(formula, f"the {described(op)} fails for these arrays: {complaint}")
