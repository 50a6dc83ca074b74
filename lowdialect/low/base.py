"""What all `low` ops share."""

from __future__ import annotations

from typing import Self

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, opt_prop_def, traits_def
from xdsl.parser import Parser
from xdsl.pattern_rewriter import RewritePattern
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, HasCanonicalizationPatternsTrait, MemoryEffect

from lowdialect.low.attributes import Integer, integers

# The modules behind these hooks know every op, so they are imported late.


class _Effects(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance] | None:
        from lowdialect.low.effects import effects_of

        return effects_of(op)


class Simplifiable(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        from lowdialect.low.canonical import Simplify

        return (Simplify(),)


class LowOp(IRDLOperation):
    """An op with Loom's text. The grammar is in `syntax`, and the rules are in `verifier`."""

    traits = traits_def(_Effects())

    def verify(self, verify_nested_ops: bool = True) -> None:
        from lowdialect.low.verifier import verify_op

        verify_op(self, verify_nested_ops)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        from lowdialect.low.syntax import parse_op

        return parse_op(cls, parser)

    def print(self, printer: Printer) -> None:
        from lowdialect.low.syntax import print_op

        print_op(self, printer)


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
