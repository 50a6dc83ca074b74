"""A kernel's body as PTX statements over numbered registers, with its control flow as branches."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from lowdialect import low
from lowdialect.algorithms.move_coalescing import Point
from lowdialect.diagnostics import OpError
from lowdialect.low.nvptx.checks import TENSOR_MAP, check_kernel
from lowdialect.low.storage import StorageAccess
from lowdialect.targets.nvptx.chips import WGMMA_GROUPS
from lowdialect.targets.rows import Effect

RegisterIds = tuple[int, ...]
_MOST_GUARDED = 6
_INTEGER_SOURCE = re.compile(r"wgmma\.mma_async\S*\.s32\.|cvt\.r.i\.")
_SILENT = (
    low.SliceOp,
    low.ConcatOp,
    low.AssumeOp,
    low.FenceOp,
    low.StorageReserveOp,
    low.StorageViewOp,
)


class Statement(NamedTuple):
    """One PTX instruction: the registers that it reads and writes, and its text as a pattern."""

    point: Point
    pattern: str = ""
    fields: Mapping[str, RegisterIds | int] = {}
    effects: Effect = Effect.NONE


@dataclass(eq=False)
class PtxBlock:
    """A basic block of PTX."""

    label: str
    statements: list[Statement] = field(default_factory=list)
    jumps: list[PtxBlock] = field(default_factory=list)
    falls_through: bool = True


class PtxBody:
    """A kernel's body as basic blocks over virtual registers.

    A slice or a concat only renames registers. A tied operand or a loop-carried value becomes a
    move, which coalescing then removes.
    """

    def __init__(self, kernel: low.KernelDefOp) -> None:
        check_kernel(kernel)
        self.kernel = kernel
        self.storage = low.storage_layout(kernel)
        self.kinds: list[str] = []
        """Each register's PTX type."""
        self.traits = set[str]()
        """Those of all its rows."""
        self.blocks = [PtxBlock("")]
        self.reuses: list[list[tuple[int, int]]] = []
        """Accumulators that had better have one name, if one is dead before the next starts."""
        self._fresh: dict[tuple[Block, int], RegisterIds] = {}
        self._registers: dict[SSAValue, RegisterIds] = {}
        self._labels = 0
        self._starts = {block: self._labelled("block") for block in kernel.body.blocks}
        for index, argument in enumerate(kernel.body.blocks[0].args):
            self._emit(f"ld.param.{self._kind(argument)} {{d}}, [argument{index}];", d=argument)
        for block in kernel.body.blocks:
            self.blocks.append(self._starts[block])
            self._block(block)

    def _kind(self, value: SSAValue) -> str:
        return low.register_type(value).kind.partition(".")[2]

    def _new(self, kind: str, count: int = 1) -> RegisterIds:
        self.kinds += [kind] * count
        return tuple(range(len(self.kinds) - count, len(self.kinds)))

    def registers(self, value: SSAValue) -> RegisterIds:
        if value not in self._registers:
            self._registers[value] = self._find(value)
        return self._registers[value]

    def _find(self, value: SSAValue) -> RegisterIds:
        op = value.owner
        count = low.register_type(value).count
        match op:
            case low.SliceOp():
                return self.registers(op.operands[0])[op.start : op.start + count]
            case low.ConcatOp():
                return self._all(op.operands)
            case low.AssumeOp():
                return self.registers(op.operands[op.results.index(value)])
        return self._new(self._kind(value), count)

    def _all(self, values: Sequence[SSAValue]) -> RegisterIds:
        return tuple(register for value in values for register in self.registers(value))

    def _labelled(self, name: str) -> PtxBlock:
        self._labels += 1
        return PtxBlock(f"${name}{self._labels}")

    def _add(self, statement: Statement) -> None:
        self.blocks[-1].statements.append(statement)

    def _emit(self, pattern: str, **fields: SSAValue | RegisterIds) -> None:
        """Add a statement. The field `d` is written, and the others are read."""
        named = {k: self.registers(v) if isinstance(v, SSAValue) else v for k, v in fields.items()}
        uses = [
            register for name, registers in named.items() if name != "d" for register in registers
        ]
        self._add(Statement(Point(uses, named.get("d", ())), pattern, named))

    def _move(self, targets: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        if targets:
            self._add(Statement(Point(self._all(sources), self._all(targets), is_move=True)))

    def _jump(self, target: PtxBlock, unless: SSAValue | RegisterIds | None = None) -> None:
        if unless is None:
            self._emit(f"bra {target.label};")
        else:
            self._emit(f"@!{{p}} bra {target.label};", p=unless)
        self.blocks[-1].jumps.append(target)
        self.blocks[-1].falls_through = unless is not None
        self.blocks.append(PtxBlock(""))

    def _continue(self, branch: Operation) -> None:
        """Jump to the branch's first successor, unless that comes next anyway."""
        if (target := branch.successors[0]).prev_block is not branch.parent:
            self._jump(self._starts[target])

    def _predicate(self, condition: SSAValue) -> RegisterIds:
        if self._kind(condition) == "pred":
            return self.registers(condition)
        self._emit(
            f"setp.ne.{self._kind(condition)} {{d}}, {{a}}, 0;",
            d=(truth := self._new("pred")),
            a=condition,
        )
        return truth

    def _block(self, block: Block) -> Sequence[SSAValue]:
        """Emit a block's ops, and return the operands of its structured terminator."""
        for op in block.ops:
            if isinstance(op, low.YieldOp | low.ConditionOp):
                return op.operands
            self._op(op)
        return ()

    def _op(self, op: Operation) -> None:
        match op:
            case low.InstructionOp() | low.ConstOp():
                self._instruction(op)
            case low.CopyOp() | low.MoveOp():
                self._move(op.results, op.operands)
            case low.LiveInOp():
                self._emit(self.kernel.table.live_ins[op.key].asm, d=op.results[0])
            case low.ResourceOp():
                self._resource(op)
            case low.StorageAddressOp() | low.SpillOp() | low.ReloadOp():
                self._storage(op)
            case low.IfOp():
                self._if(op)
            case low.ForOp():
                self._for(op)
            case low.WhileOp():
                self._while(op)
            case low.BranchOp():
                self._move(op.successors[0].args, op.operands)
                self._continue(op)
            case low.CondBranchOp():
                self._jump(self._starts[op.successors[1]], unless=self._predicate(op.operands[0]))
                self._continue(op)
            case low.ReturnOp():
                self._emit("ret;")
                self.blocks[-1].falls_through = False
            case low.CallOp():
                raise OpError(op, "PTX is emitted for kernels with no calls; run low-inline first")
            case _ if not isinstance(op, _SILENT):
                raise OpError(op, f"{op.name} has no PTX form; lower it to low instructions first")

    def _instruction(self, op: low.InstructionOp | low.ConstOp, guard: RegisterIds = ()) -> None:
        row = op.row
        self.traits |= row.traits
        ties = op.ties
        if row.counter == WGMMA_GROUPS.name and op.results and not ties:
            self._note_fresh(op)
        self._move([op.results[at] for at in ties], [op.operands[at] for at in ties.values()])
        taken_over = {operand: op.results[result] for result, operand in ties.items()}
        operands = [taken_over.get(at, value) for at, value in enumerate(op.operands)]
        fields: dict[str, RegisterIds | int] = {"guard": guard, **op.immediate_values}
        fields.update(zip(row.operands, map(self.registers, operands), strict=False))
        fields.update(zip(row.results, map(self.registers, op.results), strict=False))
        point = Point(
            (*self._all(operands), *guard), self._all(op.results), writes_early=not _is_simple(op)
        )
        self._add(Statement(point, "@{guard} " * bool(guard) + row.asm, fields, row.effects))

    def _note_fresh(self, op: Operation) -> None:
        """`ptxas` keeps a range of registers for each name of an accumulator, even a dead one.

        But it regroups integer sums, and can then read a name after a later wgmma has written it.
        """
        assert op.parent is not None
        if _sums_integers(op.parent):
            return
        new = self.registers(op.results[0])
        if old := self._fresh.get(key := (op.parent, len(new))):
            self.reuses.append(list(zip(old, new, strict=True)))
        self._fresh[key] = new

    def _resource(self, op: low.ResourceOp) -> None:
        name = f"resource{op.position}"
        if op.source == TENSOR_MAP:
            self._emit(f"mov.b64 {{d}}, {name}; cvta.param.u64 {{d}}, {{d}};", d=op.results[0])
        else:
            self._emit(
                f"ld.param.b64 {{d}}, [{name}]; cvta.to.global.u64 {{d}}, {{d}};", d=op.results[0]
            )

    def _storage(self, op: StorageAccess) -> None:
        space, start, length = self.storage.ranges[op.operands[-1]]
        value = (op.results or op.operands)[0]
        offset = start + op.start
        kind = self._kind(value)
        state = "shared" if space == "workgroup" else "local"
        if isinstance(op, low.StorageAddressOp):
            return self._emit(f"mov.{kind} {{d}}, {space}_bytes+{offset};", d=value)
        register_bytes = int(kind[1:]) // 8
        registers = self.registers(value)
        if offset % register_bytes or op.start + register_bytes * len(registers) > length:
            cause = f"{register_bytes * len(registers)} bytes at offset {op.start} of {length}"
            raise OpError(
                op, f"{cause} must lie inside the storage, on a multiple of {register_bytes}"
            )
        for index, register in enumerate(registers):
            address = f"[{space}_bytes+{offset + index * register_bytes}]"
            if op.results:
                self._emit(f"ld.{state}.{kind} {{d}}, {address};", d=(register,))
            else:
                self._emit(f"st.{state}.{kind} {address}, {{a}};", a=(register,))

    def _if(self, op: low.IfOp) -> None:
        truth = self._predicate(op.condition)
        *body, _ = op.then_region.block.ops
        plain = [
            each
            for each in body
            if isinstance(each, low.InstructionOp) and _is_simple(each) and not each.results
        ]
        if not op.else_region.blocks and len(plain) == len(body) <= _MOST_GUARDED:
            for each in plain:
                self._instruction(each, truth)
            return
        otherwise = self._labelled("else")
        end = self._labelled("end")
        self._jump(otherwise if op.else_region.blocks else end, unless=truth)
        self._move(op.results, self._block(op.then_region.block))
        if op.else_region.blocks:
            self._jump(end)
            self.blocks.append(otherwise)
            self._move(op.results, self._block(op.else_region.block))
        self.blocks.append(end)

    def _for(self, op: low.ForOp) -> None:
        head = self._labelled("loop")
        end = self._labelled("done")
        kind = self._kind(op.lower).replace("b", "s")
        self._move(op.body.block.args, [op.lower, *op.inits])
        self.blocks.append(head)
        self._emit(
            f"setp.lt.{kind} {{d}}, {{a}}, {{b}};",
            d=(more := self._new("pred")),
            a=op.induction,
            b=op.upper,
        )
        self._jump(end, unless=more)
        self._move(op.carried, self._block(op.body.block))
        self._emit(f"add.{kind} {{d}}, {{a}}, {{b}};", d=op.induction, a=op.induction, b=op.step)
        self._jump(head)
        self.blocks.append(end)
        self._move(op.results, op.carried)

    def _while(self, op: low.WhileOp) -> None:
        head = self._labelled("loop")
        end = self._labelled("done")
        self._move(op.before.block.args, op.operands)
        self.blocks.append(head)
        condition, *values = self._block(op.before.block)
        self._jump(end, unless=self._predicate(condition))
        self._move(op.after.block.args, values)
        self._move(op.before.block.args, self._block(op.after.block))
        self._jump(head)
        self.blocks.append(end)
        self._move(op.results, values)


def _is_simple(op: low.InstructionOp | low.ConstOp) -> bool:
    """Whether the instruction is one PTX statement with no predicate of its own."""
    return op.row.asm.count(";") == 1 and not op.row.asm.startswith("@")


def _sums_integers(block: Block) -> bool:
    """Whether its products give integers, or it converts floats to them."""
    rows = (op.row for op in block.ops if isinstance(op, low.InstructionOp))
    return any(_INTEGER_SOURCE.search(row.asm) for row in rows)
