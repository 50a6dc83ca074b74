"""Selecting the scalar region of a `sched.map` for one element.

Every float is computed in f32, whatever its type says. Functions that a machine lacks are built
from `exp2`, `log2` and a reciprocal, and are right to about 1e-6 of their result or of 1.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Block, Operation, SSAValue

from lowdialect.diagnostics import OpError
from lowpasses.select.machine import Machine
from lowpasses.select.values import Unit

_LOG2_E = math.log2(math.e)
_LARGEST = 3.4028235677973362e38
_ORDERED = ("eq", "gt", "ge", "lt", "le", "ne")
"""`arith.cmpf`'s predicates 1 to 6. Predicates 8 to 13 are the same, but hold for NaN."""
_OPPOSITE = {"eq": "ne", "gt": "le", "ge": "lt", "lt": "ge", "le": "gt", "ne": "eq"}


def float_constant(m: Machine, value: float) -> SSAValue:
    value = math.copysign(math.inf, value) if abs(value) > _LARGEST else value
    return m.constant(struct.unpack("<i", struct.pack("<f", value))[0])


@dataclass(frozen=True)
class Float:
    """An f32 register whose operators emit instructions."""

    m: Machine
    ssa: SSAValue

    def _of(self, other: Float | float) -> SSAValue:
        return other.ssa if isinstance(other, Float) else float_constant(self.m, other)

    def apply(self, name: str, *others: Float | float) -> Float:
        result = self.m.float_op(name, self.ssa, *map(self._of, others))
        assert result is not None, f"every machine has {name}"
        return Float(self.m, result)

    def __add__(self, other: Float | float) -> Float:
        return self.apply("arith.addf", other)

    def __mul__(self, other: Float | float) -> Float:
        return self.apply("arith.mulf", other)

    def fma(self, factor: Float | float, addend: Float | float) -> Float:
        return self.apply("math.fma", factor, addend)

    def polynomial(self, *coefficients: float) -> Float:
        """Highest power first."""
        total = self.fma(coefficients[0], coefficients[1])
        for coefficient in coefficients[2:]:
            total = total.fma(self, coefficient)
        return total

    def below(self, bound: float, if_so: Float, otherwise: Float) -> Float:
        truth = self.m.float_compare("lt", self.ssa, self._of(bound))
        return Float(self.m, self.m.choose(truth, if_so.ssa, otherwise.ssa))


def _tanh(x: Float) -> Float:
    far = ((x * (2 * _LOG2_E)).apply("math.exp2") + 1).apply("reciprocal").fma(-2, 1)
    # That form cancels near zero, where the series needs few terms.
    near = (x * x).polynomial(2 / 15, -1 / 3, 1) * x
    return x.apply("math.absf").below(0.125, near, far)


def _erf(x: Float) -> Float:
    """Abramowitz and Stegun, formula 7.1.26."""
    t = x.apply("math.absf").fma(0.3275911, 1).apply("reciprocal")
    tail = t.polynomial(-1.061405429, 1.453152027, -1.421413741, 0.284496736, -0.254829592) * t
    return tail.fma((x * -_LOG2_E * x).apply("math.exp2"), 1).apply("math.copysign", x)


_COMPOSED: dict[str, Callable[..., Float]] = {
    "math.exp": lambda x: (x * _LOG2_E).apply("math.exp2"),
    "math.log": lambda x: x.apply("math.log2") * math.log(2),
    "math.tanh": _tanh,
    "math.erf": _erf,
}
_DIRECT = {
    *(f"arith.{name}f" for name in ("add", "sub", "mul", "div", "neg")),
    *(f"arith.{name}f" for name in ("maximum", "minimum", "maxnum", "minnum")),
    *(f"math.{name}" for name in ("fma", "exp2", "log2", "sqrt", "rsqrt", "absf", "copysign")),
}
_STRUCTURAL = {f"arith.{name}" for name in ("constant", "extf", "truncf", "cmpf", "select")}
SUPPORTED_OPS = frozenset({*_COMPOSED, *_DIRECT, *_STRUCTURAL})


def check_region(body: Block) -> None:
    """Raise an error at the first op that cannot be applied to each element."""
    for op in list(body.ops)[:-1]:
        types = {str(value.type) for value in (*op.operands, *op.results)}
        tests = isinstance(op, arith.CmpfOp | arith.SelectOp) and str(op.operands[-1].type) != "i1"
        if op.name not in SUPPORTED_OPS:
            supported = ", ".join(sorted(SUPPORTED_OPS))
            raise OpError(op, f"{op.name} cannot be applied to each element; use {supported}")
        if others := types - {"f32", "f16", "bf16", *["i1"] * tests}:
            raise OpError(op, f"elements are f32, f16 or bf16, not {min(others)}")
        if isinstance(op, arith.CmpfOp) and op.predicate.value.data in (0, 7, 14, 15):
            raise OpError(op, "a comparison must be one of eq, ne, lt, le, gt and ge")
    for op in body.ops:
        if not all(body.is_ancestor(operand.owner) for operand in op.operands):
            raise OpError(op, "an op on elements may use only values of its own region")


def apply_region(m: Machine, body: Block, elements: Sequence[Unit]) -> SSAValue:
    known: dict[SSAValue, SSAValue] = {
        argument: m.join([unit]) for argument, unit in zip(body.args, elements, strict=True)
    }
    *ops, last = body.ops
    for op in ops:
        known[op.results[0]] = _select(m, op, [known[operand] for operand in op.operands])
    return known[last.operands[0]]


def _select(m: Machine, op: Operation, operands: Sequence[SSAValue]) -> SSAValue:
    floats = [Float(m, operand) for operand in operands]
    match op:
        case arith.ConstantOp(value=FloatAttr() as number):
            return float_constant(m, number.value.data)
        case arith.ExtFOp():
            return operands[0]
        case arith.TruncFOp():
            if all(use.operation.next_op is None for use in op.result.uses):
                return operands[0]  # Whatever stores it will round it.
            dtype = str(op.result.type)
            return m.widen(m.narrow(operands[0], operands[0], dtype), 0, dtype)
        case arith.CmpfOp():
            predicate = op.predicate.value.data
            relation = _ORDERED[(predicate - 1) % 7]
            return m.float_compare(_OPPOSITE[relation] if predicate > 7 else relation, *operands)
        case arith.SelectOp():
            test = op.cond.owner
            is_negated = isinstance(test, arith.CmpfOp) and test.predicate.value.data > 7
            return m.choose(operands[0], operands[1 + is_negated], operands[2 - is_negated])
        case arith.DivfOp() if FastMathFlag.ALLOW_RECIP in op.fastmath.data:
            return (floats[0] * floats[1].apply("reciprocal")).ssa
        case _ if op.name in _COMPOSED:
            return _COMPOSED[op.name](*floats).ssa
    return floats[0].apply(op.name, *floats[1:]).ssa
