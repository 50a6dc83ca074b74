"""Integer formulas over the arguments of a call, which a launch evaluates.

One is written as Python would have it, such as `size(0, 1) * 16` or `size(2, 0) >= 1`.
`size(argument, axis)` and `stride(argument, axis)` are its only variables. A truth is 0 or 1.
"""

import ast
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from lowdialect.errors import Error

Numbers = Sequence[Sequence[int]]
"""A number for each axis of each argument."""

_OPERATORS: dict[type, Callable[[int, int], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def evaluate_formula(formula: str, shapes: Numbers, strides: Numbers = ()) -> int:
    functions: dict[str, Callable[[int, int], int]] = {
        "size": lambda argument, axis: shapes[argument][axis],
        "stride": lambda argument, axis: strides[argument][axis],
        "min": min,
        "max": max,
    }

    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, kind, right) | ast.Compare(left, [kind], [right]):
                return int(_OPERATORS[type(kind)](value(left), value(right)))
            case ast.Call(ast.Name(name), [first, second], []):
                return functions[name](value(first), value(second))
        raise SyntaxError

    try:
        return value(_parsed(formula))
    except ZeroDivisionError:
        raise Error(f"these sizes make {formula} divide by zero") from None
    except (SyntaxError, ValueError, LookupError, RecursionError):
        raise Error(f"the formula {formula} is damaged; compile the source again") from None


@lru_cache(maxsize=4096)
def _parsed(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body
