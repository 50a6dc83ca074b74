"""The `index` dialect, which xDSL lacks. Each op is read as its twin in `arith`."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    UnregisteredAttr,
    i1,
    i64,
)
from xdsl.dialects.utils.dynamic_index_list import parse_dynamic_index_list_without_types
from xdsl.ir import Operation, SSAValue
from xdsl.parser import Parser

from lowdialect.compat.arith import READERS as ARITH_READERS
from lowdialect.compat.stand_ins import stand_in, with_last_attributes
from lowdialect.errors import Error

_BINARY: dict[str, type[Operation]] = {
    "add": arith.AddiOp,
    "sub": arith.SubiOp,
    "mul": arith.MuliOp,
    "divs": arith.DivSIOp,
    "divu": arith.DivUIOp,
    "ceildivs": arith.CeilDivSIOp,
    "ceildivu": arith.CeilDivUIOp,
    "floordivs": arith.FloorDivSIOp,
    "rems": arith.RemSIOp,
    "remu": arith.RemUIOp,
    "maxs": arith.MaxSIOp,
    "maxu": arith.MaxUIOp,
    "mins": arith.MinSIOp,
    "minu": arith.MinUIOp,
    "shl": arith.ShLIOp,
    "shrs": arith.ShRSIOp,
    "shru": arith.ShRUIOp,
    "and": arith.AndIOp,
    "or": arith.OrIOp,
    "xor": arith.XOrIOp,
}
_CASTS: dict[str, type[Operation]] = {
    "casts": arith.IndexCastOp,
    "castu": ARITH_READERS["arith.index_castui"],
}
_PREDICATES = arith.CMPI_COMPARISON_OPERATIONS


def parse_indices(parser: Parser, delimiter: Parser.Delimiter) -> Sequence[SSAValue]:
    return parser.parse_comma_separated_list(delimiter, lambda: parser.parse_operand(IndexType()))


def parse_mixed_indices(
    parser: Parser, delimiter: Parser.Delimiter = Parser.Delimiter.PAREN
) -> tuple[Sequence[SSAValue], DenseArrayBase[I64]]:
    """`(4, %n)`, as its operands and an array that marks their places."""
    names, sizes = parse_dynamic_index_list_without_types(
        parser, DYNAMIC_INDEX, delimiter=delimiter
    )
    operands = [parser.resolve_operand(name, IndexType()) for name in names]
    return operands, DenseArrayBase.from_list(i64, sizes)


def _parse_binary(parser: Parser) -> dict[str, Any]:
    return {"operands": parse_indices(parser, parser.Delimiter.NONE), "result_types": [IndexType()]}


def _parse_comparison(parser: Parser) -> dict[str, Any]:
    predicate = _predicate(parser.parse_identifier())
    operands = parse_indices(parser, parser.Delimiter.PAREN)
    return {"operands": operands, "result_types": [i1], "properties": {"predicate": predicate}}


def _create_comparison(**parts: Any) -> Operation:
    """The generic form has `pred = #index<cmp_predicate slt>`."""
    properties = parts.get("properties", {})
    if isinstance(spelt := properties.pop("pred", None), UnregisteredAttr):
        properties["predicate"] = _predicate(spelt.value.data.strip())
    return arith.CmpiOp.create(**parts)


def _predicate(word: str) -> IntegerAttr:
    if word not in _PREDICATES:
        raise Error(f"the predicate must be one of {', '.join(_PREDICATES)}, not {word}")
    return IntegerAttr(_PREDICATES.index(word), i64)


def _constant_parser(kind: Any) -> Callable[[Parser], dict[str, Any]]:
    def parse(parser: Parser) -> dict[str, Any]:
        attributes = parser.parse_optional_attr_dict()
        value = IntegerAttr(parser.parse_integer(), kind)
        return {"result_types": [kind], "properties": {"value": value}, "attributes": attributes}

    return parse


def _reader(
    name: str, parse_parts: Callable[[Parser], dict[str, Any]], create: Callable[..., Operation]
) -> type[Operation]:
    parse = with_last_attributes(lambda parser: create(**parse_parts(parser)))
    return stand_in(f"index.{name}", parse, create)


READERS: dict[str, type[Operation]] = {
    reader.name: reader
    for reader in (
        *(_reader(name, _parse_binary, twin.create) for name, twin in _BINARY.items()),
        *(stand_in(f"index.{name}", twin.parse, twin.create) for name, twin in _CASTS.items()),
        _reader("cmp", _parse_comparison, _create_comparison),
        _reader("constant", _constant_parser(IndexType()), arith.ConstantOp.create),
        _reader("bool.constant", _constant_parser(i1), arith.ConstantOp.create),
    )
}
