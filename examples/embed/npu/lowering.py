"""`npu-to-low`: each finished schedule becomes a kernel, op by op and wait by wait."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect import OpError
from lowdialect.low import FunctionBuilder, reg
from lowdialect.sched import AdvanceOp, BufferOp, CursorOp, WaitOp
from npu.dialect import SIDE, TILE, TILES, FetchOp, MacOp, StoreOp, ZeroOp
from npu.instructions import DMA_IN, INSTRUCTIONS, TILE_BYTES

_SCALAR = reg("npu.s")
_SIGNED_AT_LEAST = 5
"""The predicate `sge` of `arith.cmpi`, by which a pipeline tests its trip count."""
_ARITHMETIC = {
    arith.AddiOp: "npu.add",
    arith.SubiOp: "npu.sub",
    arith.MuliOp: "npu.mul",
    arith.MaxSIOp: "npu.max",
    AdvanceOp: "npu.add",  # A cursor is its position, as an integer.
}


@dataclass(frozen=True)
class ToLowPass(ModulePass):
    """The kernel takes the function's arrays, and then its indices."""

    name = "npu-to-low"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = [each for each in op.ops if isinstance(each, func.FuncOp)]
        kernels = {function: _Lowering(function).b.function for function in functions}
        for function, kernel in kernels.items():
            Rewriter.replace_op(function, kernel)


class _Lowering:
    """Builds the kernel of one function, in `b`."""

    def __init__(self, function: func.FuncOp) -> None:
        arrays = [value for value in function.args if value.type == TILES]
        indices = [value for value in function.args if value.type == IndexType()]
        if len(arrays) + len(indices) < len(function.args) or function.function_type.outputs:
            raise OpError(function, f"an npu function takes {TILES} and index, and gives nothing")
        self.b = FunctionBuilder.kernel(
            function.sym_name.data,
            INSTRUCTIONS.key,
            {f"index{n}": _SCALAR for n in range(len(indices))},
            workgroup_size=(SIDE, 1, 1),
            asm=True,
        )
        self.b.location = function.location
        self.values = dict(zip(indices, self.b.arguments, strict=True))
        for number, array in enumerate(arrays):
            self.values[array] = self.b.resource(number, _SCALAR, name=array.name_hint)
        self.buffers: dict[str, tuple[SSAValue, int]] = {}
        """Each buffer's address and slots."""
        self.block(function.body.block)

    def block(self, block: Block) -> None:
        for op in block.ops:
            self.b.location = op.location  # So that a fault in the simulator points at this line.
            results = self.lower(op, [self.values[operand] for operand in op.operands])
            self.values.update(zip(op.results, results, strict=True))

    def lower(self, op: Operation, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        b = self.b
        match op:
            case arith.ConstantOp(value=IntegerAttr() as number):
                return [b.const("npu.li", number.value.data)]
            case CursorOp():
                return [b.const("npu.li", 0)]
            case arith.CmpiOp() if op.predicate.value.data == _SIGNED_AT_LEAST:
                return b.op("npu.ge", *operands)
            case _ if type(op) in _ARITHMETIC:
                return b.op(_ARITHMETIC[type(op)], *operands)
            case BufferOp():
                self.reserve(op)
            case WaitOp() if op.queue == DMA_IN:
                b.op("npu.wait", pending=op.pending.value.data)
            case FetchOp():
                array, index, at = operands
                slot = self.slot(op.buffer.string_value(), at)
                b.op("npu.fetch", self.tile(array, index), slot)
            case ZeroOp():
                return b.op("npu.zero")
            case MacOp():
                acc, at = operands
                slots = (self.slot(name.string_value(), at) for name in (op.lhs, op.rhs))
                return b.op("npu.mac", acc, *slots)
            case StoreOp():
                tile, array, index = operands
                b.op("npu.store", tile, self.tile(array, index))
            case scf.ForOp():
                with b.for_(*operands[:3], operands[3:]) as loop:
                    arguments = [loop.induction, *loop.carried]
                    self.values.update(zip(op.body.block.args, arguments, strict=True))
                    self.block(op.body.block)
                return loop.results
            case scf.IfOp():
                with b.if_(operands[0], [*map(_register_type, op.result_types)]) as branch:
                    self.block(op.true_region.block)
                for block in op.false_region.blocks:
                    with b.else_(branch):
                        self.block(block)
                return branch.results
            case scf.YieldOp():
                b.yield_(*operands)
            case func.ReturnOp():
                b.return_()
            case _:
                raise OpError(op, f"the npu has no instruction for {op.name}")
        return []

    def reserve(self, buffer: BufferOp) -> None:
        if (slots := buffer.storage.slots) is None or buffer.slot_bytes != TILE_BYTES:
            raise OpError(buffer, "a buffer needs its slots, each 8x8xf32; run low-compile first")
        storage = self.b.storage(slots * TILE_BYTES, TILE_BYTES, name=buffer.symbol)
        self.buffers[buffer.symbol] = self.b.storage_address(storage, _SCALAR), slots

    def slot(self, buffer: str, position: SSAValue) -> SSAValue:
        base, slots = self.buffers[buffer]
        return self.tile(base, self.b.value("npu.rem", position, self.b.const("npu.li", slots)))

    def tile(self, base: SSAValue, index: SSAValue) -> SSAValue:
        offset = self.b.value("npu.mul", index, self.b.const("npu.li", TILE_BYTES))
        return self.b.value("npu.add", base, offset)


def _register_type(type: Attribute) -> Attribute:
    return reg("npu.v", SIDE) if type == TILE else _SCALAR
