"""The ops of the RDNA3 Q register buffer. Each warp of a block runs them on its own buffer.

%buffer = tile.q_buffer.load %q, %valid_rows : !tile.q_buffer<bf16, mma_shape = [16, 16, 16],
    k_group_size = 1, WM = 32, WN = 64, BN = 64, BK = 32, depth = 64>
%step = tile.q_buffer.get_mma_tile %buffer {tile_idx = 1, k_idx = 0} : !tile.registers<2x16xbf16>
tile.store_registers %step, %out
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import Attribute, Data, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from lowdialect.diagnostics import OpError, errors_at
from lowdialect.errors import Error
from lowdialect.operands import parse_values
from lowdialect.records import print_attributes, read_record
from lowdialect.sched.attributes import Tile, TileData, parse_natural
from lowdialect.spelling import check_own_names, field_names
from lowdialect.targets.amdgpu.q_buffer import QBufferShape, TileType

_PARAMETERS = [field.name for field in fields(QBufferShape)][1:]


@irdl_attr_definition
class QBufferType(Data[QBufferShape], TypeAttribute):
    """A warp's Q rows as WMMA operands. Parameters that do not fit together make no type."""

    name = "tile.q_buffer"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> QBufferShape:
        def parse_value(name: str) -> Any:
            parser.parse_punctuation(",")
            parser.parse_keyword(name)
            parser.parse_punctuation("=")
            square = parser.Delimiter.SQUARE
            if name == "mma_shape":
                return parser.parse_comma_separated_list(square, lambda: parse_natural(parser))
            return parse_natural(parser)

        with parser.in_angle_brackets():
            start = parser.pos
            dtype = str(parser.parse_type())
            values = [parse_value(name) for name in _PARAMETERS]
        try:
            return QBufferShape(dtype, *values)
        except Error as error:
            parser.raise_error(error.message, start)

    def print_parameter(self, printer: Printer) -> None:
        values = vars(self.data) | {"mma_shape": list(self.data.mma_shape)}
        listed = "".join(f", {name} = {values[name]}" for name in _PARAMETERS)
        printer.print_string(f"<{self.data.dtype}{listed}>")


@irdl_attr_definition
class RegistersType(TileData, TypeAttribute):
    """A view of some register rows of a buffer, as one lane has them: `<2x16xbf16>`."""

    name = "tile.registers"


class BufferStep(IRDLOperation):
    """An op on a Q buffer or a view of one, written `tile.x %a, %b {attributes} : result`."""

    inputs = var_operand_def()
    outputs = var_result_def()

    TAKES: ClassVar[tuple[type[Attribute], ...]]
    GIVES: ClassVar[tuple[type[Attribute], ...]] = ()
    USAGE: ClassVar[str]

    def verify_(self) -> None:
        kinds = (tuple(map(type, types)) for types in (self.operand_types, self.result_types))
        if tuple(kinds) != (self.TAKES, self.GIVES):
            raise OpError(self, f"{self.name} is written `{self.USAGE}`")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        print_attributes(printer, self.attributes)
        printer.print_string(" : " * bool(self.results))
        printer.print_list(self.result_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parse_values(parser)
        attributes = parser.parse_optional_attr_dict()
        types = [parser.parse_type()] if parser.parse_optional_punctuation(":") else []
        return cls.create(operands=operands, attributes=attributes, result_types=types)


def shape_of(buffer: SSAValue) -> QBufferShape:
    assert isinstance(buffer.type, QBufferType)
    return buffer.type.data


def _check_array(op: BufferStep, array: SSAValue, dtype: str, shape: Sequence[int | None]) -> None:
    """None stands for any size."""
    assert isinstance(array.type, MemRefType)
    found = array.type.get_shape()
    fits = len(found) == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, found, strict=True)
    )
    if not fits or str(array.type.element_type) != dtype:
        sizes = "x".join("N" if size is None else str(size) for size in shape)
        raise OpError(op, f"{op.name} needs a memref<{sizes}x{dtype}>, not {array.type}")


def _check_view(op: BufferStep, wanted: TileType) -> None:
    if op.result_types[0] != (view := RegistersType(Tile(*wanted.shape, wanted.dtype))):
        raise OpError(op, f"{op.name} of this buffer gives {view}, not {op.result_types[0]}")


@irdl_op_definition
class QBufferLoadOp(BufferStep):
    """Loads each warp's rows of a block's Q tile. Rows from `valid_rows` on are zeros, unread."""

    name = "tile.q_buffer.load"
    TAKES: ClassVar = (MemRefType, IndexType)
    GIVES: ClassVar = (QBufferType,)
    USAGE: ClassVar[str] = "%buffer = tile.q_buffer.load %q, %valid_rows : !tile.q_buffer<...>"

    def verify_(self) -> None:
        super().verify_()
        shape = shape_of(self.results[0])
        q = self.operands[0]
        _check_array(self, q, shape.dtype, (None, shape.depth))
        assert isinstance(q.type, MemRefType)
        if (strides := q.type.get_strides()) is None or strides[-1] != 1:
            raise OpError(self, f"the columns of Q must be contiguous, but it is {q.type}")


@dataclass(frozen=True)
class MmaTile:
    """The attributes of `get_mma_tile`: which tile of the head dimension, and which K step."""

    tile_idx: int
    k_idx: int


@irdl_op_definition
class GetMmaTileOp(BufferStep):
    """A view of the operands of one K step of one tile of the head dimension. It moves nothing."""

    name = "tile.q_buffer.get_mma_tile"
    TAKES: ClassVar = (QBufferType,)
    GIVES: ClassVar = (RegistersType,)
    USAGE: ClassVar[str] = (
        "%t = tile.q_buffer.get_mma_tile %buffer {tile_idx = 0, k_idx = 0} : !tile.registers<...>"
    )

    @property
    def first_column(self) -> int:
        which = read_record(MmaTile, self)
        with errors_at(self):
            return shape_of(self.operands[0]).first_column(which.tile_idx, which.k_idx)

    def verify_(self) -> None:
        super().verify_()
        check_own_names(self, field_names(MmaTile))
        _check_view(self, shape_of(self.operands[0]).MMATileType)
        _ = self.first_column


@irdl_op_definition
class GetRegTileOp(BufferStep):
    """A view of the whole buffer. It has one stage, so `{stage = n}` makes no difference."""

    name = "tile.q_buffer.get_reg_tile"
    TAKES: ClassVar = (QBufferType,)
    GIVES: ClassVar = (RegistersType,)
    USAGE: ClassVar[str] = "%all = tile.q_buffer.get_reg_tile %buffer : !tile.registers<...>"

    def verify_(self) -> None:
        super().verify_()
        _check_view(self, shape_of(self.operands[0]).RegisterTileType)


@irdl_op_definition
class QBufferZeroOp(BufferStep):
    """Clears every slot. Views that were taken earlier see the change."""

    name = "tile.q_buffer.zero"
    TAKES: ClassVar = (QBufferType,)
    USAGE: ClassVar[str] = "tile.q_buffer.zero %buffer"


@irdl_op_definition
class StoreRegistersOp(BufferStep):
    """Writes a view to an array [warp, lane, register row, slot]. It sets the number of warps."""

    name = "tile.store_registers"
    TAKES: ClassVar = (RegistersType, MemRefType)
    USAGE: ClassVar[str] = "tile.store_registers %view, %out"

    def verify_(self) -> None:
        super().verify_()
        view, out = self.operands
        assert isinstance(view.type, RegistersType)
        tile = view.type.data
        _check_array(self, out, tile.dtype, (None, QBufferShape.lanes, tile.rows, tile.cols))


Q_BUFFER_OPS = (QBufferLoadOp, GetMmaTileOp, GetRegTileOp, QBufferZeroOp, StoreRegistersOp)
Q_BUFFER_TYPES = (QBufferType, RegistersType)
