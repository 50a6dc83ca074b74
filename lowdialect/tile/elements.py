"""The xDSL types of a tile's elements."""

from xdsl.dialects import builtin
from xdsl.ir import Attribute

_TYPES = (
    *(builtin.f32, builtin.f16, builtin.bf16),
    *(builtin.Float8E4M3FNType(), builtin.Float8E5M2Type()),
    *(builtin.Float8E4M3FNUZType(), builtin.Float8E5M2FNUZType()),
    *(builtin.i32, builtin.i8, builtin.i1),
)
_BY_NAME: dict[str, Attribute] = {str(each): each for each in _TYPES}


def element_type(dtype: str) -> Attribute:
    return _BY_NAME[dtype]
