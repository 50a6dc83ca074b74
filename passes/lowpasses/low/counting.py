"""The arithmetic of a counted loop, in the instructions of the function's own set."""

from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from lowdialect.diagnostics import OpError
from lowdialect.low import ForOp, RegType, instruction, register_type
from lowdialect.low.instructions import table_around
from lowdialect.targets.rows import Instruction
from lowpasses.low.rewriting import encode, insert


class LoopArithmetic:
    """Makes adds, compares and constants of the type of one loop's counter."""

    def __init__(self, loop: ForOp) -> None:
        self.loop = loop
        self.table = table_around(loop)
        self.type: RegType = register_type(loop.induction).virtual
        self.bits = self.table.classes[self.type.kind].bits * self.type.count

    def rows(self) -> tuple[Instruction, Instruction]:
        """The add and the signed less-than."""
        rows = self.table.rows
        for kind, keys in self.table.loop_rows.items():
            add, less = (rows[key] for key in keys)
            if kind == self.type.kind and self._makes_counter(add):
                return add, less
        usable = " or ".join(self.table.loop_rows)
        hint = f"count in one {usable}" if usable else "give the set loop_rows"
        raise OpError(self.loop, f"{self.table.key} cannot count in {self.type.spelling}; {hint}")

    def _makes_counter(self, row: Instruction) -> bool:
        results = list(row.results.values())
        return bool(results) and results[0].admits(self.type.kind, self.type.count)

    def add(self, a: SSAValue, b: SSAValue, point: InsertPoint) -> SSAValue:
        op = instruction(self.rows()[0], (a, b), result_types=[self.type])
        return insert(op, point, self.loop).results[0]

    def less(self, a: SSAValue, b: SSAValue, point: InsertPoint) -> SSAValue:
        return insert(instruction(self.rows()[1], (a, b)), point, self.loop).results[0]

    def constant_row(self, value: int) -> tuple[Instruction, dict[str, int]]:
        """A row that makes `value`, and its immediates."""
        for row in self.table.rows.values():
            if row.constant is not None and not row.operands and self._makes_counter(row):
                encoded = encode(value, self.bits, row.immediates[row.constant])
                if encoded is not None:
                    return row, {row.constant: encoded}
        cause = f"{self.table.key} has no instruction that puts {value} in a {self.type.spelling}"
        raise OpError(self.loop, f"{cause}; leave the loop rolled")

    def constant(self, value: int, point: InsertPoint) -> SSAValue:
        row, immediates = self.constant_row(value)
        return insert(instruction(row, (), immediates, [self.type]), point, self.loop).results[0]
