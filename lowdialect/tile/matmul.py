"""`tile.matmul`: a matrix multiply with its epilogue and its plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Self

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, region_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.abi import UNIT_AXIS, Call
from lowdialect.diagnostics import OpError
from lowdialect.operands import parse_values
from lowdialect.records import attributes_of, print_attributes, read_record
from lowdialect.spelling import check_own_names, field_names
from lowdialect.tile.control import TileYieldOp
from lowdialect.tile.decisions import Plan


@dataclass(frozen=True)
class _Axes:
    """The `axes` attribute of `tile.matmul`."""

    axes: tuple[str, ...]


@irdl_op_definition
class MatmulOp(IRDLOperation):
    """out = epilogue(lhs x rhs, further arrays), accumulated in f32 or i32 and rounded once.

    `tile.matmul %a, %b, %c, %bias {axes = ["mk", "nk", "mn", "n"], target = "sm_90a", ...} {...}`

    `axes` has a letter for each axis of each array; any letter but m, n and k is a batch, and
    "1" is an input's axis of size 1. The optional region takes an element of the accumulator and
    of each further array, and yields the output's element, which the store rounds. To add to the
    output, name it again as a further array. With `axes` alone, it is a source for `tile-plan`.
    """

    name = "tile.matmul"

    arrays = var_operand_def(MemRefType)
    epilogue = region_def()

    def __init__(
        self, arrays: Sequence[SSAValue], axes: Sequence[str], plan: Plan | None, epilogue: Region
    ) -> None:
        attributes = attributes_of(_Axes(tuple(axes))) | (attributes_of(plan) if plan else {})
        super().__init__(operands=[arrays], attributes=attributes, regions=[epilogue])

    @property
    def axes(self) -> tuple[str, ...]:
        return read_record(_Axes, self).axes

    @property
    def plan(self) -> Plan | None:
        is_planned = any(name in self.attributes for name in field_names(Plan))
        return read_record(Plan, self) if is_planned else None

    def verify_(self) -> None:
        check_own_names(self, field_names(_Axes, Plan))
        if isinstance(function := self.parent_op(), FuncOp):
            check_own_names(function, field_names(Call))
        plan = self.plan
        if not 3 <= len(self.arrays) == len(self.axes) == len(plan.align if plan else self.axes):
            raise OpError(self, "tile.matmul takes lhs, rhs and out, with axes and align for each")
        if plan and (len(plan.tile) != 3 or plan.swap):
            raise OpError(
                self, "tile.matmul takes a tile of M, N and K; to swap, exchange its axes"
            )
        self._verify_axes()
        self._verify_epilogue()

    def _verify_axes(self) -> None:
        of_out = set(self.axes[2])
        sizes = dict[str, int]()
        needs = [set("mk"), set("nk"), set("mn"), *[set[str]()] * (len(self.arrays) - 3)]
        for index, (array, letters) in enumerate(zip(self.arrays, self.axes, strict=True)):
            assert isinstance(array.type, MemRefType)
            shape = array.type.get_shape()
            if index != 2 and len(letters) == len(shape):
                kept = [pair for pair in zip(letters, shape, strict=True) if pair != (UNIT_AXIS, 1)]
                letters = "".join(x for x, _ in kept)
                shape = tuple(size for _, size in kept)
            own = set(letters)
            allowed = (of_out - set("mnk" if index < 2 else "k")) | needs[index]
            is_plain = all(letter in ascii_lowercase for letter in letters)
            if not (
                needs[index] <= own <= allowed
                and len(own) == len(letters) == len(shape)
                and is_plain
            ):
                raise OpError(
                    self,
                    f'axes "{letters}" must name each axis of {array.type} once, with '
                    f'"{"".join(sorted(needs[index]))}" and only batches of the output beside',
                )
            for letter, size in zip(letters, shape, strict=True):
                if size >= 0 and sizes.setdefault(letter, size) != size:
                    raise OpError(self, f"{letter.upper()} is both {sizes[letter]} and {size}")
            if array is self.arrays[2] and (index < 2 or letters != self.axes[2]):
                raise OpError(self, "the output may be read only by the epilogue, in its own axes")

    def _verify_epilogue(self) -> None:
        blocks = self.epilogue.blocks
        extras = len(self.arrays) - 3
        if not blocks and not extras:
            return
        last = blocks[0].last_op if len(blocks) == 1 else None
        if not (
            isinstance(last, TileYieldOp)
            and len(last.operands) == 1
            and len(blocks[0].args) == 1 + extras
        ):
            raise OpError(self, f"the epilogue must take {1 + extras} elements and yield one")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.arrays, printer.print_operand)
        print_attributes(printer, self.attributes)
        if self.epilogue.blocks:
            printer.print_string(" ")
            printer.print_region(self.epilogue)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arrays = parse_values(parser)
        attributes = parser.parse_optional_attr_dict()
        epilogue = parser.parse_optional_region() or Region()
        return cls.create(operands=arrays, attributes=attributes, regions=[epilogue])
