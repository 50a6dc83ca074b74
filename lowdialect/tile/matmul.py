"""`tile.matmul`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.diagnostics import OpError
from lowdialect.records import attributes_of, print_attributes, read_record

Schedule = Literal["none", "tile1d", "tile2d", "deepseek", "grouped", "dynamic", "stream_k"]
Structure = Literal["single_buffer", "ping_pong", "four_wave", "multistage", "warp_specialized"]
Strategy = Literal["identity", "greedy", "exact", "modulo"]


@dataclass(frozen=True)
class Plan:
    """Every choice about how a matmul runs. `docs/options.md` explains each."""

    target: str
    structure: Structure
    tile: tuple[int, int, int]
    warps: tuple[int, int]
    stages: int
    strategy: Strategy
    schedule: Schedule
    align: tuple[int, ...]
    """For each operand, the bytes that divide its address and its row pitch."""
    grid: tuple[int, int] | None = None
    """Left out where the launch has a block for each tile."""
    cluster: tuple[int, int, int] = (1, 1, 1)
    raster_dim: int = 1
    swizzle: int = 8
    split_k: int = 1
    alternate: bool = False


@dataclass(frozen=True)
class Computation:
    axes: tuple[str, ...]
    """Each operand's axes by letter, as in `["mk", "nk", "mn"]`."""
    fill: float | None = None
    """What the product is added to; left out, that is the output's old value."""


@irdl_op_definition
class MatmulOp(IRDLOperation):
    """out = lhs x rhs + (fill, or the old out), summed in f32 and rounded once.

    `tile.matmul %a, %b, %c {axes = ["mk", "nk", "mn"], fill = 0.0, target = "sm_90a", ...}`
    """

    name = "tile.matmul"

    arrays = var_operand_def(MemRefType)

    def __init__(self, arrays: Sequence[SSAValue], computation: Computation, plan: Plan) -> None:
        attributes = attributes_of(computation) | attributes_of(plan)
        super().__init__(operands=[arrays], attributes=attributes)

    @property
    def computation(self) -> Computation:
        return read_record(Computation, self)

    @property
    def plan(self) -> Plan:
        return read_record(Plan, self)

    def verify_(self) -> None:
        axes, align = self.computation.axes, self.plan.align
        if not len(self.arrays) == len(axes) == len(align) == 3:
            raise OpError(self, "tile.matmul takes lhs, rhs and out, with axes and align for each")
        sizes: dict[str, int] = {}
        for array, letters, wanted in zip(self.arrays, axes, ("km", "kn", "mn"), strict=True):
            assert isinstance(array.type, MemRefType)
            shape = array.type.get_shape()
            if "".join(sorted(letters)) != wanted or len(shape) != len(letters):
                raise OpError(
                    self, f'axes "{letters}" must name {wanted} of {array.type}, once each'
                )
            for letter, size in zip(letters, shape, strict=True):
                if size >= 0 and sizes.setdefault(letter, size) != size:
                    raise OpError(self, f"{letter.upper()} is both {sizes[letter]} and {size}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.arrays, printer.print_operand)
        print_attributes(printer, self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arrays = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_operand)
        return cls.create(operands=arrays, attributes=parser.parse_optional_attr_dict())
