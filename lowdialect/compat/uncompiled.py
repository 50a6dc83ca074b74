"""Ops of MLIR 22 that xDSL lacks and that no kernel computes.

They are read and printed, so that the other functions of a file compile, and so that an error can
name them. Only their syntax is checked.
"""

import re
from functools import cache
from typing import Any, Self

from xdsl.dialects.builtin import (
    I32,
    I64,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    SymbolRefAttr,
    UnitAttr,
    i32,
)
from xdsl.ir import Operation
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.compat.linalg_syntax import parse_operands, parse_results, print_operands
from lowdialect.diagnostics import OpError

_CONVERSION = "$source attr-dict `:` type($source) `to` type($result)"
_FUNCTIONAL = "attr-dict `:` functional-type(operands, results)"
_OF_SOURCE = "$source attr-dict `:` type($source)"
_FORMATS = {
    "tensor.bitcast": _CONVERSION,
    "tensor.rank": _OF_SOURCE,
    "tensor.gather": "$source `[` $indices `]` `gather_dims` `(` $gather_dims `)` "
    f"(`unique` $unique^)? {_FUNCTIONAL}",
    "tensor.scatter": "$source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)` "
    f"(`unique` $unique^)? {_FUNCTIONAL}",
    "memref.rank": _OF_SOURCE,
    "memref.memory_space_cast": _CONVERSION,
    "memref.reshape": f"$source `(` $shape `)` {_FUNCTIONAL}",
    "memref.realloc": _CONVERSION.replace("attr-dict", "(`(` $size^ `)`)? attr-dict"),
    "memref.extract_aligned_pointer_as_index": "$source `:` type($source) `->` type($result) "
    "attr-dict",
    "bufferization.dealloc_tensor": _OF_SOURCE,
    "index.sizeof": "attr-dict",
    "ml_program.global_load": "$global `:` type($result) attr-dict",
    "ml_program.global_store": "$global `=` $value `:` type($value) attr-dict",
}
_GIVING_AN_INDEX = ("tensor.rank", "memref.rank", "index.sizeof")
_WINOGRAD_SIZES = ("F_2_3", "F_4_3", "F_2_5")
_ON_INS_AND_OUTS = (
    "linalg.fill_rng_2d",
    *(f"linalg.winograd_{part}_transform" for part in ("filter", "input", "output")),
)
UNCOMPILED_OPS = {*_FORMATS, *_ON_INS_AND_OUTS}


class _InsAndOutsOp(IRDLOperation):
    """`linalg.NAME fmr(F_4_3) ins(%x : !x) outs(%y : !y) -> !y`, where only Winograd has `fmr`."""

    arrays = var_operand_def()
    result = var_result_def()
    fmr = opt_prop_def(IntegerAttr[I32])

    def verify_(self) -> None:
        if len(self.arrays) < 2:
            raise OpError(self, f"{self.name} takes its inputs and one output")
        if self.fmr is not None and self.fmr.value.data not in range(len(_WINOGRAD_SIZES)):
            raise OpError(self, f"fmr must be one of {', '.join(_WINOGRAD_SIZES)}")

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        if self.fmr is not None:
            printer.print_string(f" fmr({_WINOGRAD_SIZES[self.fmr.value.data]})")
        print_operands(printer, self.arrays[:-1], self.arrays[-1:], self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        properties = {}
        if parser.parse_optional_keyword("fmr"):
            with parser.in_parens():
                sizes = parser.parse_keyword_in(_WINOGRAD_SIZES)
            properties["fmr"] = IntegerAttr(_WINOGRAD_SIZES.index(sizes), i32)
        return cls.create(
            operands=[*parse_operands("ins", parser), *parse_operands("outs", parser)],
            result_types=parse_results(parser),
            properties=properties,
            attributes=attributes,
        )

    @classmethod
    def create(cls, **parts: Any) -> Self:
        """The generic form also spells a body and operand counts, which the name implies."""
        parts.get("properties", {}).pop("operandSegmentSizes", None)
        for body in parts.pop("regions", ()):
            body.drop_all_references()
        return super().create(**parts)


def _field(word: str) -> Any:
    if word.endswith("_dims"):
        return prop_def(DenseArrayBase[I64])
    if word == "global":
        return prop_def(SymbolRefAttr)
    if word == "unique":
        return opt_prop_def(UnitAttr)
    return opt_operand_def(IndexType) if word == "size" else operand_def()


@cache
def uncompiled_op(name: str) -> type[Operation]:
    fields: dict[str, Any] = {"name": name}
    if name in _ON_INS_AND_OUTS:
        return irdl_op_definition(type("UncompiledOp", (_InsAndOutsOp,), fields))
    syntax = fields["assembly_format"] = _FORMATS[name]
    fields |= {word: _field(word) for word in re.findall(r"\$(\w+)", syntax)}
    if name in _GIVING_AN_INDEX:
        fields["result"] = result_def(IndexType)
    elif "result" in syntax:
        fields["result"] = result_def()
    return irdl_op_definition(type("UncompiledOp", (IRDLOperation,), fields))
