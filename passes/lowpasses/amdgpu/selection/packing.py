"""Pairs of f32 instructions as one of CDNA's packed ones, in innermost loops.

A packed instruction takes aligned pairs of registers. Neighbours in an accumulator are such a pair
already, and so can be the results of one op on both of them. So pairs spread from accumulators
along the elementwise ops, and cost no move. A value that both ops share goes in both registers.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low
from lowdialect.targets.amdgpu.chips import EXEC, VGPR
from lowdialect.targets.amdgpu.schema import Trait
from lowdialect.targets.rows import Effect

_PACKED = {
    f"amdgpu.v_{name}_f32{form}": f"amdgpu.v_pk_{name}_f32"
    for name in ("add", "mul", "fma")
    for form in ("", ".lit")
}
_LEAST_SHARERS = 8
"""A shared VGPR takes a move and a second register, which fewer ops would not repay."""


def pack_pairs(kernel: low.KernelDefOp) -> None:
    if "amdgpu.v_pk_mul_f32" not in kernel.table.rows:
        return
    loops = [op for op in kernel.walk() if isinstance(op, low.ForOp)]
    for loop in loops:
        if not any(isinstance(op, low.ForOp | low.WhileOp) for op in loop.body.walk()):
            _Packer(kernel, loop).pack()


@dataclass(eq=False)
class _Pair:
    """Two values that can lie in an aligned pair of registers."""

    make: Operation
    """The op that gives both, which is inserted once it is needed."""
    after: Operation
    position: int
    """Where both are known."""


class _Packer:
    """Packs the ops of one loop. The second op of a pair moves up to the first."""

    def __init__(self, kernel: low.KernelDefOp, loop: low.ForOp) -> None:
        self.kernel = kernel
        self.loop = loop
        self.halves: dict[SSAValue, tuple[_Pair, int]] = {}
        self.slices: dict[tuple[SSAValue, int], _Pair] = {}
        self.waiting: dict[Hashable, tuple[low.RowOp, int]] = {}
        """Ops on low halves, and their positions."""
        self.passed: dict[Operation, int] = {}
        """The ops since the last that nothing may cross, and their positions."""
        self.doubled: dict[Hashable, SSAValue] = {}
        self.replaced: list[SSAValue] = []

    def pack(self) -> None:
        for position, op in enumerate(list(self.loop.body.block.ops)):
            if isinstance(op, low.SliceOp):
                self._note_slice(op, position)
            elif _stops_moves(op):
                self.waiting.clear()
                self.passed.clear()
                if isinstance(op, low.IfOp) and op.results:
                    self._note_branch(op, position)
            elif isinstance(op, low.RowOp) and _is_elementwise(op):
                self.passed[op] = position
                self._match(op, position)
        for value in reversed(self.replaced):
            _erase_if_unused(value)

    def _note_slice(self, op: low.SliceOp, position: int) -> None:
        source = op.operands[0]
        type = low.register_type(source)
        if (type.kind, type.count % 2, op.result.type.count) == (VGPR, 0, 1):
            first = op.start // 2 * 2
            if (source, first) not in self.slices:
                self.slices[source, first] = _Pair(low.SliceOp(source, first, 2), op, position)
            self.halves[op.result] = self.slices[source, first], op.start % 2

    def _note_branch(self, op: low.IfOp, position: int) -> None:
        """What a branch leaves alone stays in its registers, as scores do that need no mask."""
        kept = op.regions[-1].block.last_op
        assert kept is not None
        for index, (a, b) in enumerate(pairwise(map(self.halves.get, kept.operands))):
            if a and b and a[0] is b[0] and (a[1], b[1]) == (0, 1):
                results = op.results[index : index + 2]
                self._note_pair(results, _Pair(low.ConcatOp(results), op, position))

    def _match(self, op: low.RowOp, position: int) -> None:
        sides = {self.halves[value][1] for value in op.operands if value in self.halves}
        if len(sides) != 1:
            return
        inputs = (self.halves[value][0] if value in self.halves else value for value in op.operands)
        key = op.key, *op.immediate_values.values(), *inputs
        if sides == {0}:
            self.waiting[key] = op, position
        elif key in self.waiting:
            first, first_position = self.waiting.pop(key)
            if self._can_pack(first, first_position):
                self._replace(first, op, first_position)
            else:
                results = first.results[0], op.results[0]
                self._note_pair(results, _Pair(low.ConcatOp(results), op, position))

    def _note_pair(self, values: Sequence[SSAValue], pair: _Pair) -> None:
        self.halves.update((value, (pair, side)) for side, value in enumerate(values))
        # An element's ops stand together, so those on the low half may have gone by.
        for user in [use.operation for use in values[0].uses]:
            if isinstance(user, low.RowOp) and user in self.passed:
                self._match(user, self.passed[user])

    def _can_pack(self, first: low.RowOp, position: int) -> bool:
        return first.key in _PACKED and all(
            self.halves[value][0].position < position
            if value in self.halves
            else low.register_type(value).kind != VGPR or self._is_much_shared(value)
            for value in first.operands
        )

    def _is_much_shared(self, value: SSAValue) -> bool:
        return value.uses.get_length() >= _LEAST_SHARERS

    def _replace(self, first: low.RowOp, second: low.RowOp, position: int) -> None:
        operands = [self._both(value) for value in first.operands]
        if first.immediate_values:
            operands.insert(0, self._literal(first.immediate_values["imm32"]))
        b = low.FunctionBuilder(self.kernel, InsertPoint.before(first), first.location)
        packed = b.value(_PACKED[first.key], *operands)
        parts = [b.slice(packed, side) for side in range(2)]
        for op, part in zip((first, second), parts, strict=True):
            op.results[0].replace_all_uses_with(part)
        assert isinstance(packed.owner, Operation)
        self._note_pair(parts, _Pair(packed.owner, first, position))
        self.replaced += (*first.results, *second.results, *parts)

    def _both(self, value: SSAValue) -> SSAValue:
        if value not in self.halves:
            return self._doubled(value)
        pair, _ = self.halves[value]
        if pair.make.parent is None:
            pair.make.location = pair.after.location
            Rewriter.insert_op(pair.make, InsertPoint.after(pair.after))
        return pair.make.results[0]

    def _doubled(self, value: SSAValue) -> SSAValue:
        if value not in self.doubled:
            owner = value.owner
            if not self.loop.is_ancestor(owner):
                point = InsertPoint.before(self.loop)
            elif isinstance(owner, Block):
                point = InsertPoint.at_start(owner)
            else:
                point = InsertPoint.after(owner)
            b = low.FunctionBuilder(self.kernel, point, self.loop.location)
            self.doubled[value] = b.concat([value, value])
        return self.doubled[value]

    def _literal(self, bits: int) -> SSAValue:
        """In SGPRs, since a packed instruction takes no literal."""
        if bits not in self.doubled:
            b = low.FunctionBuilder(self.kernel, InsertPoint.before(self.loop), self.loop.location)
            self.doubled[bits] = b.concat([b.const("amdgpu.s_mov_b32", bits) for _ in range(2)])
        return self.doubled[bits]


def _erase_if_unused(value: SSAValue) -> None:
    """With the slices that only it used."""
    op = value.owner
    if isinstance(op, Operation) and op.parent is not None and not value.uses:
        slices = [each for each in op.operands if isinstance(each.owner, low.SliceOp)]
        Rewriter.erase_op(op)
        for each in slices:
            _erase_if_unused(each)


def _stops_moves(op: Operation) -> bool:
    if isinstance(op, low.RowOp):
        return Effect.ORDERS in op.row.effects or EXEC in op.row.writes_state
    return bool(op.regions) or isinstance(op, low.FenceOp)


def _is_elementwise(op: low.RowOp) -> bool:
    is_word = list(op.result_types) == [low.reg(VGPR)]
    return is_word and Trait.VALU in op.row.traits and not op.row.results["d"].tied
