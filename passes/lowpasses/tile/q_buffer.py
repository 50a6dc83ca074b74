"""What `tile-plan` and `tile-to-sched` do with a function of Q buffer ops: a one-block kernel.

A buffer becomes an `lhs` fragment, which `sched.read_operand` fills.
"""

from itertools import count

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import BlockArgument, Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index, minimum
from lowdialect.diagnostics import OpError, errors_at
from lowdialect.sched.annotations import note, set_note
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.control import constant_of
from lowdialect.sched.fragment_steps import ReadOperandOp, WriteRegistersOp
from lowdialect.sched.structure import Launch, RoleConfig
from lowdialect.targets.amdgpu.layouts import RDNA3_OPERAND
from lowdialect.targets.amdgpu.q_buffer import QBufferShape
from lowdialect.targets.chips import all_targets, target_named
from lowdialect.targets.target import Target
from lowdialect.tile import q_buffer
from lowdialect.tile.q_buffer import BufferStep, shape_of
from lowpasses.arrays import WIDEST_ACCESS, ArrayFacts
from lowpasses.builder.fragments import FragmentBuilder

TARGET = "tile.target"
"""On a function of Q buffer ops: all of its plan."""
_MOST_WARPS = 32
_SPARE_REGISTERS = 16


def uses_q_buffer(function: func.FuncOp) -> bool:
    return any(isinstance(op, BufferStep) for op in function.walk())


def plan_q_buffer(function: func.FuncOp, target: str | None) -> None:
    if TARGET not in function.attributes:
        set_note(function, TARGET, _checked_target(function, target).name)


def _checked_target(function: func.FuncOp, name: str | None) -> Target:
    fitting = [t for t in all_targets() if t.mma_atoms[0].layouts[0].lhs == RDNA3_OPERAND]
    with errors_at(function):
        target = None if name is None else target_named(name)
    if target is None or target not in fitting:
        cause = "needs a target" if target is None else f"is no operand on {target.name}"
        names = " or ".join(each.name for each in fitting)
        raise OpError(function, f"an RDNA3 Q buffer {cause}; use target={names}")
    return target


def q_buffer_kernel(function: func.FuncOp) -> sched.KernelOp:
    return _Lowering(function).build()


class _Lowering:
    def __init__(self, function: func.FuncOp) -> None:
        self.function = function
        self.target = _checked_target(function, note(function, TARGET, str))
        if len(function.body.blocks) != 1 or function.function_type.outputs:
            raise OpError(function, "a kernel has one block, and returns nothing")
        self.b = FragmentBuilder(function.args, function.location)
        self.contents: dict[SSAValue, SSAValue] = {}
        """What each buffer holds now."""

    def build(self) -> sched.KernelOp:
        letters = map(chr, count(ord("A")))
        axes = tuple("".join(next(letters) for _ in self._shape(a)) for a in self.function.args)
        align = tuple(map(self._alignment, self.function.args, axes))
        with self.b.role("all", RoleConfig(teams=self._warps())):
            for op in self.function.body.ops:
                self._lower(op)
        launch = Launch(self.target.name, (1, 1), axes, align)
        return self.b.finish(self.function.sym_name.data, launch)

    def _shape(self, array: SSAValue) -> tuple[int, ...]:
        if not isinstance(array.type, MemRefType):
            raise OpError(self.function, f"a kernel takes only memrefs, not {array.type}")
        return array.type.get_shape()

    def _alignment(self, array: SSAValue, axes: str) -> int:
        with errors_at(self.function):
            return ArrayFacts.of(array, axes, WIDEST_ACCESS).align

    def _warps(self) -> int:
        stores = (op for op in self.function.walk() if isinstance(op, q_buffer.StoreRegistersOp))
        counts = {self._shape(op.operands[1])[0] for op in stores} or {1}
        if len(counts) > 1 or not 1 <= min(counts) <= _MOST_WARPS:
            message = f"the outputs need one static number of warps, from 1 to {_MOST_WARPS}"
            raise OpError(self.function, f"{message}, as their first size")
        return counts.pop()

    def _lower(self, op: Operation) -> None:
        b = self.b
        match op:
            case q_buffer.QBufferLoadOp():
                shape = shape_of(op.results[0])
                q = self._array(op, op.operands[0])
                top = shape.first_row(b.team_id())
                valid = minimum(self._index(op, op.operands[1]), b.size(q, 0, "rows"))
                gives = [self._fragment(op, shape)]
                (loaded,) = b.step(ReadOperandOp, "queries", valid - top, q, top, 0, gives=gives)
                self.contents[op.results[0]] = loaded
            case q_buffer.QBufferZeroOp():
                gives = [self._fragment(op, shape_of(op.operands[0]))]
                (self.contents[op.operands[0]],) = b.step(sched.ZeroOp, "zero", gives=gives)
            case q_buffer.StoreRegistersOp():
                view = self._viewed(op.operands[0])
                out = self._array(op, op.operands[1])
                b.step(WriteRegistersOp, "store", view, out, b.team_id(), 0, 0, 0)
            case BufferStep() | arith.ConstantOp() | memref.DimOp() | func.ReturnOp():
                pass  # Each is looked at where it is used.
            case _:
                raise OpError(op, f"{op.name} cannot stand beside Q buffer ops; remove it")

    def _fragment(self, op: Operation, shape: QBufferShape) -> Fragment:
        rows, slots = shape.reg_tile_layout
        budget = self.target.registers_for(self._warps()) - _SPARE_REGISTERS
        if (needed := rows * slots // 2) > budget:
            message = f"the buffer takes {needed} registers, but {self.target.name} has {budget}"
            raise OpError(op, f"{message} to spare; lower WM or depth")
        return Fragment(shape.WM, shape.depth, shape.dtype, "lhs")

    def _viewed(self, view: SSAValue) -> SSAValue:
        getter = view.owner
        assert isinstance(getter, BufferStep)
        whole = self.contents[getter.operands[0]]
        shape = shape_of(getter.operands[0])
        if isinstance(getter, q_buffer.GetMmaTileOp):
            return self.b.columns(whole, getter.first_column, shape.MMA_K)
        return whole

    def _array(self, op: Operation, array: SSAValue) -> SSAValue:
        if not isinstance(array, BlockArgument):
            raise OpError(op, "each array must be an argument of the function")
        return self.b.arguments[array.index]

    def _index(self, op: Operation, value: SSAValue) -> Index:
        if (constant := constant_of(value)) is not None:
            return constant
        axis = constant_of(dim.index) if isinstance(dim := value.owner, memref.DimOp) else None
        if isinstance(dim, memref.DimOp) and axis in range(len(self._shape(dim.source))):
            return self.b.size(self._array(op, dim.source), axis or 0, "valid_rows")
        raise OpError(op, "valid_rows must be a constant, or a memref.dim of an argument")
