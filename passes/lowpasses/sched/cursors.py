"""Which cursors of a schedule count the same thing."""

from xdsl.ir import Block, SSAValue

from lowdialect.sched import AdvanceOp, CursorType
from lowdialect.sched.control import flows


class CursorFamilies:
    """A union-find of cursors, which joins those advanced from or carried into one another."""

    def __init__(self, body: Block) -> None:
        self._parents: dict[SSAValue, SSAValue] = {}
        for op in body.walk():
            pairs = [(op.result, op.cursor)] if isinstance(op, AdvanceOp) else flows(op)
            for target, source in pairs:
                if isinstance(target.type, CursorType) and self.of(target) is not self.of(source):
                    self._parents[self.of(target)] = self.of(source)

    def of(self, cursor: SSAValue) -> SSAValue:
        """One member that stands for the family."""
        while cursor in self._parents:
            cursor = self._parents[cursor]
        return cursor
