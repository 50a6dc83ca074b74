"""What all `low` ops share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, opt_prop_def, traits_def
from xdsl.parser import Parser
from xdsl.pattern_rewriter import RewritePattern
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, HasCanonicalizationPatternsTrait, MemoryEffect

from lowdialect.compat.nominal import NominalMeta
from lowdialect.low.attributes import Integer, integers


@dataclass(frozen=True)
class Hooks:
    """The dialect's syntax, rules, effects and rewrites, which xDSL reaches through each op.

    These functions work on whole bodies and import every op class, so no op can import them.
    The package's `__init__`, which runs before any op exists, stores them in `Hooks.installed`.
    """

    parse: Callable[[type[Any], Parser], Any]
    print: Callable[[LowOp, Printer], None]
    verify: Callable[[LowOp, bool], None]
    effects: Callable[[Operation], set[EffectInstance] | None]
    simplify: RewritePattern

    installed: ClassVar[Hooks]


class _Effects(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance] | None:
        return Hooks.installed.effects(op)


class Simplifiable(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return (Hooks.installed.simplify,)


class LowOp(IRDLOperation, metaclass=NominalMeta):
    """An op with Loom's text. The grammar is in `syntax`, and the rules are in `verifier`."""

    traits = traits_def(_Effects())

    def verify(self, verify_nested_ops: bool = True) -> None:
        Hooks.installed.verify(self, verify_nested_ops)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cast(Self, Hooks.installed.parse(cls, parser))

    def print(self, printer: Printer) -> None:
        Hooks.installed.print(self, printer)


class BodyOp(LowOp):
    """An op with regions, each of which remembers the form that it was written in."""

    asm_regions = opt_prop_def(ArrayAttr[Integer])

    def is_asm(self, region: int = 0) -> bool:
        """Whether that region is marked `asm`. One nested in such a region needs no mark."""
        return any(index.value.data == region for index in self.asm_regions or ())

    def set_asm(self, *regions: int) -> Self:
        """Mark exactly these regions `asm`."""
        self.asm_regions = integers(regions) if regions else None
        return self
