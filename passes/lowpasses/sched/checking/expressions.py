"""Reads `arith` ops as the checker's linear expressions and conditions.

What is not linear gets a variable, which is computed as soon as its operands are. Roles that run
in step then compute it at the same time, wherever each has written it, and so agree on it.
"""

from __future__ import annotations

from collections.abc import Hashable

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, i1
from xdsl.ir import Attribute, OpResult, SSAValue

from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.checker.model import (
    FALSE,
    TRUE,
    WARPGROUP_ID,
    Choice,
    Command,
    Compute,
    Condition,
    Site,
    leaves,
)
from lowdialect.sched import indices
from lowdialect.sched.attributes import CursorType

_NARROWEST = 32
"""In bits. Narrower integers wrap too soon to be taken for whole numbers."""
_MOST_LEAVES = 16
"""Of a condition. A chain of `xori` can double them with each op, so a larger one is a variable."""


class Expressions:
    def __init__(self, start: list[Command]) -> None:
        self._start = start
        self._known: dict[SSAValue, Condition] = {}
        self._variables: dict[Hashable, int] = {indices.TeamIdOp: WARPGROUP_ID}
        self._homes: dict[int, tuple[int, list[Command]]] = {WARPGROUP_ID: (0, start)}
        """For each variable, its place in the text, and the code that follows its definition."""
        self._naturals = {WARPGROUP_ID}
        """Variables that are never negative."""

    def variable(self, key: Hashable) -> int:
        return self._variables.setdefault(key, len(self._variables))

    def define(self, value: SSAValue, home: list[Command]) -> int:
        """A variable that the caller sets just before `home`."""
        variable = self.variable(value)
        self._homes[variable] = (len(self._homes), home)
        self._bind(value, Linear.symbol(variable))
        return variable

    def number(self, value: SSAValue) -> Linear:
        if value not in self._known:
            # Made outside the role by an op that cannot be followed, and so the same for all.
            self._bind(value, self.compute(value))
        known = self._known[value]
        if value.type == i1:
            return self.compute("arith.select", known, Linear(1), Linear(0))
        assert isinstance(known, Linear)
        return known

    def condition(self, value: SSAValue) -> Condition:
        if value not in self._known:
            self._bind(value, self.compute(value))
        return self._known[value]

    def _bind(self, value: SSAValue, number: Linear) -> None:
        self._known[value] = number.shifted(-1) if value.type == i1 else number

    def compute(self, function: Hashable, *operands: Condition) -> Linear:
        key = (function, operands)
        if key not in self._variables:
            read = (symbol for each in operands for leaf in leaves(each) for symbol in leaf.symbols)
            homes = (self._homes[symbol] for symbol in read)
            latest = max(homes, key=lambda home: home[0], default=(0, self._start))
            self._homes[self.variable(key)] = latest
            latest[1].append(Compute(Site(str(function), None), self.variable(key), *key))
        return Linear.symbol(self.variable(key))

    def countdown(self, lower: SSAValue, upper: SSAValue, step: SSAValue) -> tuple[Linear, int]:
        """A number that is positive while an `scf.for` goes on, and what each trip takes off."""
        span = self.number(upper).minus(self.number(lower))
        stride = self.number(step)
        if not stride.terms:
            return span, stride.constant
        rounded = self.compute("arith.maxsi", span, Linear(0)).plus(stride).shifted(-1)
        return self.compute("arith.divui", rounded, stride), 1

    def read(self, result: OpResult) -> None:
        """`result` is of an op with no effects."""
        op = result.op
        if result.type == i1 and (condition := self._logic(result)) is not None:
            self._known[result] = condition
            if len(list(leaves(condition))) > _MOST_LEAVES:
                self._bind(result, self.number(result))
        elif _is_wide(result.type) and (number := self._arithmetic(result)) is not None:
            self._known[result] = number
        else:
            kind = (op.name, *op.properties.items(), *op.attributes.items(), result.index)
            self._bind(result, self.compute((kind, result.type), *map(self.number, op.operands)))

    def _arithmetic(self, result: OpResult) -> Linear | None:
        match op := result.op:
            case arith.ConstantOp(value=IntegerAttr() as constant):
                return Linear(constant.value.data)
            case indices.CursorOp():
                return Linear()
            case indices.TeamIdOp():
                return Linear.symbol(WARPGROUP_ID)
            case indices.SizeOp() | indices.BlockIdOp():
                size = self.compute(("natural", (op.name, op.axis)), *map(self.number, op.operands))
                self._naturals.update(size.symbols)
                return size
            case arith.SelectOp():
                sides = map(self.number, (op.lhs, op.rhs))
                return self.compute(op.name, self.condition(op.cond), *sides)
            case arith.IndexCastOp() | arith.ExtSIOp() if _is_wide(op.input.type):
                return self.number(op.input)
            case arith.ExtUIOp() if op.input.type == i1:
                return self.number(op.input)
            case arith.SubiOp() if (divisor := _modulus(op)) is not None:
                return self._division("arith.remui", self.number(op.lhs), self.number(divisor))
            case indices.AdvanceOp() | arith.SignlessIntegerBinaryOperation():
                return self._binary(op.name, *map(self.number, op.operands))
        return None

    def _binary(self, name: str, a: Linear, b: Linear) -> Linear:
        power = 1 << b.constant if not b.terms and 0 <= b.constant < _NARROWEST else None
        match name:
            case "arith.addi" | "sched.advance":
                return a.plus(b)
            case "arith.subi":
                return a.minus(b)
            case "arith.muli" if not b.terms:
                return a.times(b.constant)
            case "arith.muli" if a.constant:  # So (i + 1) * n and i * n are seen to differ by n.
                return self._binary(name, Linear(0, a.terms), b).plus(b, a.constant)
            case "arith.shli" if power:
                return a.times(power)
            case "arith.shrui" if power:
                return self._division("arith.divui", a, Linear(power))
            case "arith.shrsi" if power:
                return self.compute("arith.floordivsi", a, Linear(power))
            case "arith.divui" | "arith.remui":
                return self._division(name, a, b)
        return self.compute(name, a, b)

    def _division(self, name: str, value: Linear, divisor: Linear) -> Linear:
        """Whole multiples are taken out, so `(x + 8 * i) % 4` is seen not to change with `i`."""
        if not self._is_natural(value):
            return self.compute(name, value, divisor)
        size = 0 if divisor.terms else divisor.constant
        whole = Linear(0, tuple(term for term in value.terms if size > 0 and term[1] % size == 0))
        result = self.compute(name, value.minus(whole), divisor)
        self._naturals.update(result.symbols)
        return result.plus(whole.divided(size or 1)) if name == "arith.divui" else result

    def _is_natural(self, value: Linear) -> bool:
        terms = (symbol in self._naturals and factor > 0 for symbol, factor in value.terms)
        return value.constant >= 0 and all(terms)

    def count_from(self, counter: SSAValue, lower: SSAValue) -> Linear:
        """The first value of an `scf.for`'s counter, which then only grows."""
        first = self.number(lower)
        if self._is_natural(first):
            self._naturals.add(self.variable(counter))
        return first

    def _logic(self, result: OpResult) -> Condition | None:
        match op := result.op:
            case arith.ConstantOp(value=IntegerAttr() as constant):
                return TRUE if constant.value.data else FALSE
            case arith.CmpiOp() if _is_wide(op.lhs.type):
                predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
                return _compare(predicate, self.number(op.lhs), self.number(op.rhs))
            case arith.AndIOp():
                return Choice(self.condition(op.lhs), self.condition(op.rhs), FALSE)
            case arith.OrIOp():
                return Choice(self.condition(op.lhs), TRUE, self.condition(op.rhs))
            case arith.XOrIOp():
                return _differ(self.condition(op.lhs), self.condition(op.rhs))
            case arith.SelectOp():
                return Choice(*map(self.condition, op.operands))
        return None


def _modulus(op: arith.SubiOp) -> SSAValue | None:
    """The `b` of `a - a / b * b`."""
    match op.rhs.owner:
        case arith.MuliOp(lhs=OpResult(op=arith.DivUIOp() as quotient)) as product:
            if quotient.lhs is op.lhs and quotient.rhs is product.rhs:
                return product.rhs
    return None


def _is_wide(type: Attribute) -> bool:
    if isinstance(type, IntegerType):
        return type.bitwidth >= _NARROWEST
    return isinstance(type, IndexType | CursorType)


def _differ(a: Condition, b: Condition) -> Condition:
    return Choice(a, Choice(b, FALSE, TRUE), b)


def _compare(predicate: str, a: Linear, b: Linear) -> Condition:
    at_least = a.minus(b)
    at_most = b.minus(a)
    if predicate == "eq":
        return Choice(at_least, at_most, FALSE)
    if predicate == "ne":
        return Choice(at_least, at_most.negated(), TRUE)
    signed = {"ge": at_least, "le": at_most, "lt": at_least.negated(), "gt": at_most.negated()}
    order = signed[predicate[1:]]
    # Unsigned, a negative number is the larger.
    return order if predicate[0] == "s" else Choice(_differ(a, b), order.negated(), order)
