"""The tile language, and the tracer that turns a function in it into `tile` IR.

`map_region` and `quick_divide` serve the library's kernels, and are no part of the public language.
"""

from lowpasses.builder.language.arrays import atomic_add, pages
from lowpasses.builder.language.functions import (
    abs,
    erf,
    exp,
    exp2,
    full,
    log,
    log2,
    map_region,
    max,
    maximum,
    min,
    minimum,
    quick_divide,
    rsqrt,
    sigmoid,
    sqrt,
    sum,
    tanh,
    unpack,
    where,
    zeros,
)
from lowpasses.builder.language.interpreter import function
from lowpasses.builder.language.spans import grid, span_at, tiles
from lowpasses.builder.language.tracer import trace

__all__ = [
    "abs",
    "atomic_add",
    "erf",
    "exp",
    "exp2",
    "full",
    "function",
    "grid",
    "log",
    "log2",
    "map_region",
    "max",
    "maximum",
    "min",
    "minimum",
    "pages",
    "quick_divide",
    "rsqrt",
    "sigmoid",
    "span_at",
    "sqrt",
    "sum",
    "tanh",
    "tiles",
    "trace",
    "unpack",
    "where",
    "zeros",
]
