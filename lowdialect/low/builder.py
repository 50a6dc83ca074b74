"""Building `low` functions from Python.

b = FunctionBuilder.kernel("twice", "amdgpu.rdna3.core", workgroup_size=(64, 1, 1))
tid = b.live_in("amdgpu.workitem_id.x", name="tid")
data = b.resource(0, reg("amdgpu.sgpr", 2), name="data")
at = b.value("amdgpu.v_lshlrev_b32.src0_inline", tid, imm32=2)
x = b.value("amdgpu.global_load_b32_saddr", at, data)
b.op("amdgpu.global_store_b32_saddr", at, b.value("amdgpu.v_add_f32", x, x), data)
b.return_()
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsTerminator

from lowdialect.errors import Error, suggest
from lowdialect.low.control import CallOp, ConditionOp, ForOp, IfOp, ReturnOp, WhileOp, YieldOp
from lowdialect.low.functions import FuncDeclOp, FuncDefOp, KernelDefOp
from lowdialect.low.instructions import (
    ConstOp,
    InstructionOp,
    declared_ties,
    is_constant_row,
    no_such_row,
)
from lowdialect.low.names import safe_name
from lowdialect.low.registers import ConcatOp, CopyOp, LiveInOp, ResourceOp, SliceOp
from lowdialect.low.storage import StorageAddressOp, StorageReserveOp, StorageViewOp
from lowdialect.low.types import reg
from lowdialect.targets.rows import Instruction

__all__ = ["FunctionBuilder", "instruction", "safe_name"]

OpT = TypeVar("OpT", bound=Operation)
Names = str | Sequence[str | None] | None
"""One name for all results, or one for each."""


def instruction(
    row: Instruction,
    operands: Sequence[SSAValue] = (),
    immediates: Mapping[str, int] = {},
    result_types: Sequence[Attribute] | None = None,
) -> InstructionOp | ConstOp:
    """A detached op for `row`, with the row's ties, and without immediates at their default.

    A result has the type of its tied operand, or else the first class that the row allows.
    `result_types` overrides that for the leading results.
    """
    expected = len(row.operands)
    if len(operands) < expected or (len(operands) > expected and not row.passes_through):
        names = ", ".join(row.operands)
        raise Error(f"{row.key} takes {expected} operands ({names}), not {len(operands)}")
    written = {}
    for given, value in immediates.items():
        name = row.aliases.get(given, given)
        if (spec := row.immediates.get(name)) is None:
            raise Error(f"{row.key} has no immediate {name}{suggest(name, row.immediates)}")
        if value != spec.default:
            written[name] = value
    ties = declared_ties(row, len(operands))
    types: list[Attribute] = [reg(spec.classes[0], spec.units) for spec in row.results.values()]
    types += (operand.type for operand in operands[expected:])
    for result, operand in ties.items():
        types[result] = operands[operand].type
    if result_types is not None:
        types[: len(result_types)] = result_types
    if not operands and is_constant_row(row):
        return ConstOp(row.key, types[0], written)
    return InstructionOp(row.key, operands, types, written, ties)


def _name(values: Sequence[SSAValue], names: Names) -> None:
    if names is not None:
        hints = [names] * len(values) if isinstance(names, str) else names
        for value, hint in zip(values, hints, strict=False):
            value.name_hint = safe_name(hint)


class FunctionBuilder:
    """Adds ops to a kernel or a helper, at `insertion_point`, stamped with `location`."""

    def __init__(
        self,
        function: KernelDefOp | FuncDefOp,
        insertion_point: InsertPoint | None = None,
        location: LocationAttr | None = None,
    ) -> None:
        if function.body.last_block is None:
            function.body.add_block(Block())
        self.function = function
        self.table = function.table
        self.insertion_point = insertion_point or _before_terminator(function.body.blocks[-1])
        self.location = location

    @classmethod
    def kernel(
        cls,
        name: str,
        descriptor_set: str,
        arguments: Mapping[str, Attribute] = {},
        **clauses: Any,
    ) -> Self:
        """Start a kernel with these named arguments; `clauses` are those of `KernelDefOp`."""
        return cls(KernelDefOp(name, descriptor_set, _entry(arguments), **clauses))

    @classmethod
    def helper(
        cls,
        name: str,
        descriptor_set: str,
        arguments: Mapping[str, Attribute] = {},
        result_types: Sequence[Attribute] = (),
        **clauses: Any,
    ) -> Self:
        """Start a `low.func.def`; `clauses` are those of `FuncDefOp`."""
        return cls(FuncDefOp(name, descriptor_set, _entry(arguments), result_types, **clauses))

    @property
    def arguments(self) -> Sequence[SSAValue]:
        return self.function.body.blocks[0].args

    def insert(self, op: OpT, name: Names = None) -> OpT:
        """Add any detached op."""
        block = self.insertion_point.block
        before = self.insertion_point.insert_before
        if before is None:
            block.add_op(op)
        else:
            block.insert_op_before(op, before)
        if self.location is not None:
            op.location = self.location
        _name(op.results, name)
        return op

    @contextmanager
    def at(self, point: InsertPoint) -> Iterator[None]:
        """Insert at `point` for a while."""
        outer = self.insertion_point
        self.insertion_point = point
        try:
            yield
        finally:
            self.insertion_point = outer

    def row(self, key: str) -> Instruction:
        if (row := self.table.rows.get(key)) is None:
            raise Error(no_such_row(self.table, key))
        return row

    def op(
        self,
        key: str,
        /,
        *operands: SSAValue,
        result_types: Sequence[Attribute] | None = None,
        name: Names = None,
        **immediates: int,
    ) -> tuple[SSAValue, ...]:
        """Add an instruction, and give all its results."""
        op = instruction(self.row(key), operands, immediates, result_types)
        return self.insert(op, name).results

    def value(
        self,
        key: str,
        /,
        *operands: SSAValue,
        result_type: Attribute | None = None,
        name: str | None = None,
        **immediates: int,
    ) -> SSAValue:
        """Add an instruction that has one result, and give that."""
        types = None if result_type is None else (result_type,)
        op = instruction(self.row(key), operands, immediates, types)
        if len(op.results) != 1:
            op.erase()
            raise Error(f"{key} has {len(op.results)} results, not 1; add it with op()")
        return self.insert(op, name).results[0]

    def const(
        self,
        key: str,
        /,
        *values: int,
        result_type: Attribute | None = None,
        name: str | None = None,
        **immediates: int,
    ) -> SSAValue:
        """Add a constant. `values` are the row's first immediates, in order."""
        names = self.row(key).immediates
        if len(values) > len(names):
            raise Error(f"{key} takes {len(names)} immediates, not {len(values)}")
        immediates.update(zip(names, values, strict=False))
        return self.value(key, result_type=result_type, name=name, **immediates)

    def copy(self, value: SSAValue, *, name: str | None = None) -> SSAValue:
        return self.insert(CopyOp(value), name).results[0]

    def slice(
        self, value: SSAValue, offset: int, units: int = 1, *, name: str | None = None
    ) -> SSAValue:
        return self.insert(SliceOp(value, offset, units), name).results[0]

    def concat(self, values: Sequence[SSAValue], *, name: str | None = None) -> SSAValue:
        return self.insert(ConcatOp(values), name).results[0]

    def live_in(self, key: str, *, name: str | None = None) -> SSAValue:
        """The live-in `key`: the one that the function has, or a new one at its start."""
        if (live_in := self.table.live_ins.get(key)) is None:
            raise Error(f"{self.table.key} has no live-in {key}{suggest(key, self.table.live_ins)}")
        for op in self._inputs():
            if isinstance(op, LiveInOp) and op.key == key:
                return op.result
        type = reg(live_in.registers.classes[0], live_in.registers.units)
        return self._add_input(LiveInOp(key, type), name)

    def resource(
        self,
        index: int,
        type: Attribute,
        source_type: str = "hal.buffer",
        kind: str = "hal_binding",
        *,
        name: str | None = None,
    ) -> SSAValue:
        """Add a resource at the start of the function, wherever the insertion point is."""
        return self._add_input(ResourceOp(index, type, source_type, kind), name)

    def _inputs(self) -> Iterator[LiveInOp | ResourceOp]:
        op = self.function.body.blocks[0].first_op
        while isinstance(op, LiveInOp | ResourceOp):
            yield op
            op = op.next_op

    def _add_input(self, op: LiveInOp | ResourceOp, name: str | None) -> SSAValue:
        inputs = list(self._inputs())
        entry = self.function.body.blocks[0]
        with self.at(InsertPoint.after(inputs[-1]) if inputs else InsertPoint.at_start(entry)):
            return self.insert(op, name).result

    def storage(
        self, length: int, alignment: int, space: str = "workgroup", *, name: str | None = None
    ) -> SSAValue:
        return self.insert(StorageReserveOp(length, alignment, space), name).result

    def storage_view(
        self, storage: SSAValue, length: int, offset: int = 0, *, name: str | None = None
    ) -> SSAValue:
        return self.insert(StorageViewOp(storage, length, offset), name).result

    def storage_address(
        self, storage: SSAValue, type: Attribute, offset: int = 0, *, name: str | None = None
    ) -> SSAValue:
        return self.insert(StorageAddressOp(storage, type, offset), name).result

    def call(
        self, helper: FuncDefOp | FuncDeclOp, *operands: SSAValue, name: Names = None
    ) -> tuple[SSAValue, ...]:
        op = CallOp(helper.symbol, operands, helper.return_types, pure=helper.is_pure)
        return self.insert(op, name).results

    def return_(self, *values: SSAValue) -> None:
        self.insert(ReturnOp(*values))

    def yield_(self, *values: SSAValue) -> None:
        self.insert(YieldOp(*values))

    def condition(self, condition: SSAValue, *values: SSAValue) -> None:
        self.insert(ConditionOp(condition, *values))

    @contextmanager
    def _filling(self, block: Block) -> Iterator[None]:
        """Insert into `block`, and end it with an empty yield unless it has a terminator."""
        with self.at(InsertPoint.at_end(block)):
            yield
            if _before_terminator(block).insert_before is None:
                self.insertion_point = InsertPoint.at_end(block)
                self.yield_()

    @contextmanager
    def if_(
        self, condition: SSAValue, result_types: Sequence[Attribute] = (), *, name: Names = None
    ) -> Iterator[IfOp]:
        """`with b.if_(c) as branch: ...`, and then perhaps `with b.else_(branch): ...`."""
        op = self.insert(IfOp(condition, result_types, Region(Block())), name)
        with self._filling(op.then_region.block):
            yield op

    @contextmanager
    def else_(self, op: IfOp) -> Iterator[None]:
        op.else_region.add_block(block := Block())
        with self._filling(block):
            yield

    @contextmanager
    def for_(
        self,
        lower: SSAValue,
        upper: SSAValue,
        step: SSAValue,
        inits: Sequence[SSAValue] = (),
        *,
        name: str | None = None,
        unroll: bool | SSAValue = False,
    ) -> Iterator[ForOp]:
        """`with b.for_(lo, hi, step, [a]) as loop:` uses `loop.induction` and `loop.carried`.

        End with `b.yield_(...)`; `loop.results` are the final values. `name` names the counter.
        """
        block = Block(arg_types=[lower.type, *(init.type for init in inits)])
        hints = [init.name_hint for init in inits]
        _name(block.args, [name, *hints])
        op = self.insert(ForOp(lower, upper, step, inits, Region(block), unroll=unroll), hints)
        with self._filling(block):
            yield op

    @contextmanager
    def while_(
        self, inits: Sequence[SSAValue] = (), result_types: Sequence[Attribute] | None = None
    ) -> Iterator[WhileOp]:
        """`with b.while_([a]) as loop:` fills the region that decides; then use `b.do(loop)`.

        Its arguments are `loop.before.block.args`, and it ends with `b.condition(...)`.
        """
        types = [init.type for init in inits]
        results = types if result_types is None else result_types
        before = Block(arg_types=types)
        after = Block(arg_types=results)
        op = self.insert(WhileOp(inits, results, Region(before), Region(after)))
        hints = [init.name_hint for init in inits]
        for values in (before.args, after.args, op.results) if results is types else (before.args,):
            _name(values, hints)
        with self.at(InsertPoint.at_end(before)):
            yield op

    @contextmanager
    def do(self, op: WhileOp) -> Iterator[Sequence[SSAValue]]:
        """Fill the body of a `while`; gives its arguments."""
        with self._filling(op.after.block):
            yield op.after.block.args


def _entry(arguments: Mapping[str, Attribute]) -> Region:
    block = Block(arg_types=arguments.values())
    _name(block.args, list(arguments))
    return Region(block)


def _before_terminator(block: Block) -> InsertPoint:
    if (last := block.last_op) is not None and last.has_trait(IsTerminator):
        return InsertPoint.before(last)
    return InsertPoint.at_end(block)
