"""`sparse<[[0, 1]], [2.5]> : tensor<2x2xf32>`, which xDSL lacks. It is read as a dense constant."""

from math import prod
from typing import Any

from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, TensorType
from xdsl.parser import Parser


def parse_sparse(parser: Parser, kind: Any = None) -> DenseIntOrFPElementsAttr:
    """What follows the keyword. The type is read too, unless it is given."""
    start = parser.pos
    indices: list[int] = []
    rank = None
    values: Any = []
    parser.parse_punctuation("<")
    if parser.parse_optional_punctuation(">") is None:
        literal, shape = parser._parse_tensor_literal()
        indices = [each.to_int(parser, allow_booleans=False) for each in literal]
        rank = shape[1] if shape[1:] else 1 if shape else None
        parser.parse_punctuation(",")
        values = parser.parse_optional_str_literal() or parser._parse_tensor_literal()[0]
        parser.parse_punctuation(">")
    if kind is None:
        parser.parse_punctuation(":")
        kind = parser._parse_dense_literal_type()
    sizes = kind.get_shape()
    if rank is None:  # One number stands for each index of one element.
        indices *= len(sizes)
    elif indices and rank != len(sizes):
        parser.raise_error(f"each element of {kind} has {len(sizes)} indices, not {rank}", start)
    places = list(zip(*[iter(indices)] * len(sizes), strict=True))
    given = _packed(parser, values, kind.element_type)
    width = kind.element_type.compile_time_size
    if len(given) == width:
        given *= len(places)
    if len(given) != width * len(places):
        parser.raise_error(f"{len(places)} places have {len(given) // width} values", start)
    data = bytearray(width * prod(sizes))
    for number, place in enumerate(places):
        offset = 0
        for index, size in zip(place, sizes, strict=True):
            if not 0 <= index < size:
                parser.raise_error(f"{list(place)} lies outside {kind}", start)
            offset = offset * size + index
        data[offset * width : (offset + 1) * width] = given[number * width : (number + 1) * width]
    return DenseIntOrFPElementsAttr(kind, BytesAttr(bytes(data)))


def _packed(parser: Parser, values: Any, element: Any) -> bytes:
    """`values` is a string of hex digits, or the elements of a literal."""
    if isinstance(values, str):
        return bytes.fromhex(values.removeprefix("0x"))
    numbers = [each.to_type(parser, element) for each in values]
    dense = DenseIntOrFPElementsAttr.from_list(TensorType(element, [len(numbers)]), numbers)
    return bytes(dense.data.data)
