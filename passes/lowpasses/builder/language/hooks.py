"""`and`, `or`, `not`, conditional expressions and some builtins, on run-time values too."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

from lowdialect.errors import Error
from lowdialect.tile.types import FLOATS
from lowpasses.builder.language.arrays import Array
from lowpasses.builder.language.control import branch
from lowpasses.builder.language.functions import where
from lowpasses.builder.language.spans import Range
from lowpasses.builder.language.state import Variables
from lowpasses.builder.language.values import Value, apply, dtype_of, operand_of, truth_of

_RESULT = "this expression"


class TraceHooks:
    """What the rewritten expressions of one running function call."""

    def __init__(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        self._namespace = namespace
        self._names = (*names, _RESULT)

    def choose(self, test: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
        if not isinstance(test, Value):
            return if_true() if test else if_false()

        def keep(compute: Callable[[], Any]) -> None:
            self._namespace[_RESULT] = compute()

        variables = Variables(self._namespace, self._names)
        branch(variables, truth_of(test), [partial(keep, if_true), partial(keep, if_false)])
        if _RESULT not in self._namespace:
            raise Error(variables.why_unset[_RESULT][0])
        result = self._namespace.pop(_RESULT)
        if isinstance(result, Value) and result.ssa.name_hint == "this_expression":
            result.ssa.name_hint = None
        return result

    def both(self, first: Any, second: Callable[[], Any]) -> Any:
        return self.choose(first, second, lambda: first)

    def either(self, first: Any, second: Callable[[], Any]) -> Any:
        return self.choose(first, lambda: first, second)

    def opposite(self, test: Any) -> Any:
        return ~Value(truth_of(test)) if isinstance(test, Value) else not test

    def chain(self, left: Any, relation: Any, operand: Callable[[], Any], *links: Any) -> Any:
        """`a < b < c`."""
        right = operand()
        holds = relation(left, right)
        return self.both(holds, lambda: self.chain(right, *links)) if links else holds

    def replacement(self, function: Any) -> Any:
        return next((ours for builtin, ours in _REPLACEMENTS if function is builtin), function)


def _range(*bounds: Any) -> Any:
    return Range(*bounds) if any(isinstance(each, Value) for each in bounds) else range(*bounds)


def _len(sized: Any) -> Any:
    return sized.shape[0] if isinstance(sized, Array) and sized.ndim else len(sized)


def _conversion(builtin: Callable[..., Any], dtype: str, *arguments: Any, **keywords: Any) -> Any:
    if len(arguments) != 1 or not isinstance(value := arguments[0], Value):
        return builtin(*arguments, **keywords)
    if value.axes:
        raise Error(f"{builtin.__name__}() takes a scalar, not {value}; use .astype")
    return value.astype(dtype)


def _extreme(builtin: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Python's `min` or `max`."""
    name = builtin.__name__
    if len(arguments) == 1 and isinstance(arguments[0], Value):
        raise Error(f"{name}() does not reduce a tile; use ll.{name}")
    items = list(arguments[0] if len(arguments) == 1 else arguments)
    if "key" in keywords or not any(isinstance(item, Value) for item in items):
        return builtin(items, **keywords)
    if any(isinstance(item, Value) and item.axes for item in items):
        raise Error(f"{name}() takes scalars; for tiles, use ll.{name}imum")

    def better(best: Any, item: Any) -> Any:
        if any(dtype_of(operand_of(each)) in FLOATS for each in (best, item)):
            # Python keeps the earlier of the two if either is a NaN.
            return where(item < best if builtin is min else item > best, item, best)
        return apply(f"{name}imum", best, item)

    return reduce(better, items)


_REPLACEMENTS: tuple[tuple[object, Callable[..., Any]], ...] = (
    (range, _range),
    (len, _len),
    (min, partial(_extreme, min)),
    (max, partial(_extreme, max)),
    (bool, partial(_conversion, bool, "i1")),
    (int, partial(_conversion, int, "i32")),
    (float, partial(_conversion, float, "f32")),
)
