"""The `npu` dialect: transfers and products of 8 x 8 tiles of f32."""

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IndexType,
    MemRefType,
    SymbolRefAttr,
    VectorType,
    f32,
)
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, result_def

from lowdialect.sched import CursorType

SIDE = 8
TILE = VectorType(f32, [SIDE, SIDE])
TILES = MemRefType(f32, [DYNAMIC_INDEX, SIDE, SIDE])
"""`memref<?x8x8xf32>`"""


@irdl_op_definition
class FetchOp(IRDLOperation):
    """`npu.fetch %tiles[%k] into @buffer[%at]` starts a DMA of one tile into a slot."""

    name = "npu.fetch"

    array = operand_def(TILES)
    index = operand_def(IndexType())
    at = operand_def(CursorType())
    buffer = prop_def(SymbolRefAttr)

    assembly_format = "$array `` `[` $index `]` `into` $buffer `` `[` $at `]` attr-dict"


@irdl_op_definition
class ZeroOp(IRDLOperation):
    """`%zero = npu.zero`"""

    name = "npu.zero"

    result = result_def(TILE)

    assembly_format = "attr-dict"


@irdl_op_definition
class MacOp(IRDLOperation):
    """`%more = npu.mac %sum, @lhs, @rhs[%at]` adds the product of two slots to a tile."""

    name = "npu.mac"

    acc = operand_def(TILE)
    at = operand_def(CursorType())
    lhs = prop_def(SymbolRefAttr)
    rhs = prop_def(SymbolRefAttr)
    result = result_def(TILE)

    assembly_format = "$acc `,` $lhs `,` $rhs `` `[` $at `]` attr-dict"


@irdl_op_definition
class StoreOp(IRDLOperation):
    """`npu.store %sum, %tiles[%k]`"""

    name = "npu.store"

    tile = operand_def(TILE)
    array = operand_def(TILES)
    index = operand_def(IndexType())

    assembly_format = "$tile `,` $array `` `[` $index `]` attr-dict"


Npu = Dialect("npu", [FetchOp, ZeroOp, MacOp, StoreOp])
