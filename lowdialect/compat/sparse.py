"""`sparse<[[0, 1]], [2.5]> : tensor<2x2xf32>`, which xDSL lacks. It is read as a dense constant."""

from collections.abc import Iterator
from math import prod
from typing import Any

from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, TensorType
from xdsl.parser import Parser


def parse_sparse(parser: Parser, kind: Any = None) -> DenseIntOrFPElementsAttr:
    """What follows the keyword. The type is read too, unless it is given."""
    start = parser.pos
    indices, shape, values = _parse_literals(parser)
    if kind is None:
        parser.parse_punctuation(":")
        kind = parser._parse_dense_literal_type()
    offsets = list(_offsets(parser, indices, shape, kind, start))
    given = _packed(parser, values, kind.element_type)
    width = kind.element_type.compile_time_size
    if len(given) == width:
        given *= len(offsets)
    if len(given) != width * len(offsets):
        parser.raise_error(f"{len(offsets)} places have {len(given) // width} values", start)
    data = bytearray(width * prod(kind.get_shape()))
    for number, offset in enumerate(offsets):
        data[offset * width : (offset + 1) * width] = given[number * width : (number + 1) * width]
    return DenseIntOrFPElementsAttr(kind, BytesAttr(bytes(data)))


def _parse_literals(parser: Parser) -> tuple[list[int], list[int], Any]:
    """`<indices, values>` or `<>`: the indices, the shape of their list, and the values."""
    parser.parse_punctuation("<")
    if parser.parse_optional_punctuation(">"):
        return [], [], []
    literal, shape = parser._parse_tensor_literal()
    indices = [each.to_int(parser, allow_booleans=False) for each in literal]
    parser.parse_punctuation(",")
    values = parser.parse_optional_str_literal() or parser._parse_tensor_literal()[0]
    parser.parse_punctuation(">")
    return indices, shape, values


def _offsets(
    parser: Parser, indices: list[int], shape: list[int], kind: Any, start: int
) -> Iterator[int]:
    """Of each listed element, in row-major order."""
    sizes = kind.get_shape()
    rank = shape[1] if len(shape) > 1 else 1
    if not shape:  # One number stands for each index of one element.
        indices = indices * len(sizes)
    elif indices and rank != len(sizes):
        parser.raise_error(f"each element of {kind} has {len(sizes)} indices, not {rank}", start)
    for place in zip(*[iter(indices)] * len(sizes), strict=True):
        offset = 0
        for index, size in zip(place, sizes, strict=True):
            if not 0 <= index < size:
                parser.raise_error(f"{list(place)} lies outside {kind}", start)
            offset = offset * size + index
        yield offset


def _packed(parser: Parser, values: Any, element: Any) -> bytes:
    """`values` is a string of hex digits, or the elements of a literal."""
    if isinstance(values, str):
        return bytes.fromhex(values.removeprefix("0x"))
    numbers = [each.to_type(parser, element) for each in values]
    dense = DenseIntOrFPElementsAttr.from_list(TensorType(element, [len(numbers)]), numbers)
    return bytes(dense.data.data)
