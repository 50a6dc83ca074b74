"""The xDSL types of the elements of tiles and arrays."""

from xdsl.dialects import builtin
from xdsl.ir import Attribute

_TYPES = (
    *(builtin.f32, builtin.f16, builtin.bf16),
    *(builtin.Float8E4M3FNType(), builtin.Float8E5M2Type()),
    *(builtin.Float8E4M3FNUZType(), builtin.Float8E5M2FNUZType()),
    *(builtin.i64, builtin.i32, builtin.i16, builtin.i8, builtin.i1),
    builtin.IntegerType(8, builtin.Signedness.UNSIGNED),
)
TYPES: dict[str, Attribute] = {str(each): each for each in _TYPES}


def element_type(dtype: str) -> Attribute:
    return TYPES[dtype]
