"""The facts that `where` demands and `low.assume` promises, and their evaluation."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from lowdialect.errors import suggest

# kind -> (number of terms, test)
_KINDS: dict[str, tuple[int, Callable[..., bool]]] = {
    "eq": (2, lambda a, b: a == b),
    "ne": (2, lambda a, b: a != b),
    "lt": (2, lambda a, b: a < b),
    "le": (2, lambda a, b: a <= b),
    "gt": (2, lambda a, b: a > b),
    "ge": (2, lambda a, b: a >= b),
    "mul": (2, lambda a, n: a % n == 0 if n else a == 0),
    "min": (2, lambda a, n: a >= n),
    "max": (2, lambda a, n: a <= n),
    "range": (3, lambda a, low, high: low <= a <= high),
    "pow2": (1, lambda a: a >= 1 and math.isfinite(a) and a == 1 << int(a).bit_length() - 1),
    "not_nan": (1, lambda a: not math.isnan(a)),
    "not_inf": (1, lambda a: not math.isinf(a)),
    "finite": (1, math.isfinite),
}


@dataclass(frozen=True)
class Argument:
    """An argument of the function, or an operand of the `low.assume`, by position."""

    index: int


@dataclass(frozen=True)
class Predicate:
    """`Predicate("mul", (Argument(0), 16))` says that 16 divides the first argument."""

    kind: str
    terms: tuple[int | Argument, ...]

    def holds(self, arguments: Sequence[float]) -> bool:
        values = (arguments[t.index] if isinstance(t, Argument) else t for t in self.terms)
        return bool(_KINDS[self.kind][1](*values))

    def spell(self, name_of: Callable[[int], str] = "arg{}".format) -> str:
        terms = (name_of(t.index) if isinstance(t, Argument) else str(t) for t in self.terms)
        return f"{self.kind}({', '.join(terms)})"

    def flaw(self, argument_count: int) -> str | None:
        """Why this is no predicate over so many arguments, or None if it is one."""
        if self.kind not in _KINDS:
            return f"there is no predicate {self.kind}{suggest(self.kind, _KINDS)}"
        if len(self.terms) != (expected := _KINDS[self.kind][0]):
            return f"the predicate {self.kind} takes {expected} terms, not {len(self.terms)}"
        for term in self.terms:
            if isinstance(term, Argument) and not 0 <= term.index < argument_count:
                return f"{self.spell()} names argument {term.index} of {argument_count}"
        return None


def violated(predicates: Iterable[Predicate], arguments: Sequence[float]) -> list[Predicate]:
    """The predicates that do not hold for these argument values."""
    return [predicate for predicate in predicates if not predicate.holds(arguments)]
