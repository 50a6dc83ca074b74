"""Selecting the scalar region of a `sched.map`, for each of a lane's elements.

Every float is computed in f32, whatever its type says. An i8 or an i16 is held sign-extended.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, IntegerType, i1
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Block, Operation, SSAValue

from lowdialect.algorithms.integers import Index, wrap_i32
from lowdialect.diagnostics import OpError
from lowdialect.layout.linear import Coordinate
from lowdialect.sched import PositionOp
from lowpasses.builder.integers import Int, as_int
from lowpasses.select import fp8, int_ops
from lowpasses.select.floats import COMPOSED, Float, float_constant
from lowpasses.select.int_ops import Truth
from lowpasses.select.machine import Machine

Scalar: TypeAlias = Index | Truth
"""A number is an `Index`, which for a float holds its bits."""

_ORDERED = ("eq", "gt", "ge", "lt", "le", "ne")
"""`arith.cmpf`'s predicates 1 to 6. Predicates 8 to 13 are the same, but hold for NaN."""
_OPPOSITE = {"eq": "ne", "gt": "le", "ge": "lt", "lt": "ge", "le": "gt", "ne": "eq"}
_LARGEST_OFFSET = 1 << 24
"""A larger constant is added to a position in a register, where the sum may wrap around."""

_FLOAT_OPS = {
    *COMPOSED,
    *(f"arith.{name}f" for name in ("add", "sub", "mul", "div", "neg")),
    *(f"arith.{name}f" for name in ("maximum", "minimum", "maxnum", "minnum")),
    *(f"math.{name}" for name in ("fma", "exp2", "log2", "sqrt", "rsqrt", "absf", "copysign")),
}
_LOGIC = {"arith.andi": Truth.both, "arith.ori": Truth.either, "arith.xori": Truth.differs}
_INTEGER_OPS = {
    **{f"arith.{name}i": name for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    "arith.shrsi": "sar",
    "arith.shrui": "shr",
    "arith.minsi": "min",
    "arith.maxsi": "max",
}

_FLOATS = ("f32", "f16", "bf16")
_INTEGERS = ("i32", "i16", "i8", "i1")
_ANY = (*_FLOATS, *fp8.FORMATS, *_INTEGERS)
_TYPES: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    **dict.fromkeys(_FLOAT_OPS, (_FLOATS, _FLOATS)),
    **dict.fromkeys((*_INTEGER_OPS, "arith.floordivsi", "arith.remsi"), (["i32"], ["i32"])),
    **dict.fromkeys(_LOGIC, (["i32", "i1"], ["i32", "i1"])),
    **dict.fromkeys(("arith.extsi", "arith.extui", "arith.trunci"), (_INTEGERS, _INTEGERS)),
    "arith.constant": ((), (*_FLOATS, *_INTEGERS)),
    "arith.select": (_ANY, _ANY),
    "arith.cmpf": (_FLOATS, ["i1"]),
    "arith.cmpi": (_INTEGERS, ["i1"]),
    "arith.extf": ((*_FLOATS, *fp8.FORMATS), _FLOATS),
    "arith.truncf": (_FLOATS, (*_FLOATS, *fp8.FORMATS)),
    "arith.sitofp": (("i32", "i16", "i8"), ["f32"]),
    "arith.uitofp": (["i1"], _FLOATS),
    "arith.fptosi": (_FLOATS, ["i32"]),
    PositionOp.name: ((), ["i32"]),
}
"""For each op that a region may hold, the types of its operands and those of its result."""


def check_region(body: Block) -> None:
    """Raise an error at the first op that cannot be applied to each element."""
    for op in list(body.ops)[:-1]:
        if op.name not in _TYPES:
            supported = ", ".join(sorted(_TYPES))
            raise OpError(op, f"{op.name} cannot be applied to each element; use {supported}")
        sides = zip(("takes", "gives"), (op.operands, op.results), _TYPES[op.name], strict=True)
        for verb, values, allowed in sides:
            if others := {str(value.type) for value in values}.difference(allowed):
                choices = " or ".join(allowed)
                raise OpError(op, f"on elements, {op.name} {verb} {choices}, not {min(others)}")
    for op in body.ops:
        if not all(body.is_ancestor(operand.owner) for operand in op.operands):
            raise OpError(op, "an op on elements may use only values of its own region")


class RegionSelector:
    """Emits a region for one element after another.

    An op is emitted once for each distinct set of operands, so elements share what they can.
    """

    def __init__(self, m: Machine, body: Block, tiles: int) -> None:
        """The first `tiles` arguments are elements, and the others scalars."""
        self.m = m
        self.body = body
        self._sums = _position_sums(body, tiles)
        self._emitted: dict[Hashable, Scalar] = {}

    @property
    def uses_position(self) -> bool:
        return bool(self._sums)

    def apply(self, arguments: Sequence[Scalar], position: Coordinate) -> SSAValue:
        known: dict[SSAValue, Scalar] = dict(zip(self.body.args, arguments, strict=True))
        *ops, last = self.body.ops
        for op in ops:
            if isinstance(op, PositionOp):
                known[op.result] = position[op.axis.value.data]
                continue
            operands = [known[operand] for operand in op.operands]
            if (key := (op, *map(_identity, operands))) not in self._emitted:
                self._emitted[key] = self._select(op, operands)
            known[op.results[0]] = self._emitted[key]
        return self.m.ssa(_number(known[last.operands[0]]))

    def _select(self, op: Operation, operands: Sequence[Scalar]) -> Scalar:
        m = self.m
        match op:
            case arith.ConstantOp(value=FloatAttr() as number):
                return Int(m, float_constant(m, number.value.data))
            case arith.ConstantOp(value=IntegerAttr() as number):
                value = wrap_i32(number.value.data)
                return Truth.of(value) if op.result.type == i1 else value
            case arith.SelectOp():
                return _choose(*operands)
            case arith.CmpfOp():
                return self._compare_floats(op, *(m.ssa(_number(each)) for each in operands))
            case arith.ExtUIOp() if isinstance(operands[0], Truth):
                return operands[0].select(1, 0)
            case arith.UIToFPOp():
                return _truth(operands[0]).select(Int(m, float_constant(m, 1)), 0)
            case _ if op.name in _LOGIC and op.results[0].type == i1:
                return _LOGIC[op.name](*map(_truth, operands))
            case _ if all(
                isinstance(each.type, IntegerType) for each in (*op.operands, *op.results)
            ):
                with m.counting():
                    return self._integer(op, operands)
        return Int(m, self._float(op, [Float(m, m.ssa(_number(each))) for each in operands]))

    def _float(self, op: Operation, operands: Sequence[Float]) -> SSAValue:
        m = self.m
        first, *others = operands
        match op:
            case arith.ExtFOp():
                return first.ssa
            case arith.TruncFOp():
                if (dtype := str(op.result.type)) in fp8.FORMATS:
                    return fp8.round_to(m, first.ssa, dtype)
                if all(use.operation.next_op is None for use in op.result.uses):
                    return first.ssa  # Whatever stores it will round it.
                return m.widen(m.narrow(first.ssa, first.ssa, dtype), 0, dtype)
            case arith.DivfOp() if FastMathFlag.ALLOW_RECIP in op.fastmath.data:
                reciprocal = others[0].apply("reciprocal")
                is_one = first.ssa is float_constant(m, 1)
                return (reciprocal if is_one else first * reciprocal).ssa
            case _ if op.name in COMPOSED:
                return COMPOSED[op.name](*operands).ssa
        return first.apply(op.name, *others).ssa

    def _compare_floats(self, op: arith.CmpfOp, a: SSAValue, b: SSAValue) -> Truth:
        def test(relation: str, a: SSAValue, b: SSAValue) -> Truth:
            return Truth(Int(self.m, self.m.float_compare(relation, a, b), is_truth=True))

        match predicate := op.predicate.value.data:
            case 0 | 15:
                return Truth(predicate == 15)
            case 7 | 14:
                ordered = test("eq", a, a) if a is b else test("eq", a, a).both(test("eq", b, b))
                return ordered if predicate == 7 else ordered.inverted()
        relation = _ORDERED[(predicate - 1) % 7]
        return test(_OPPOSITE[relation], a, b).inverted() if predicate > 7 else test(relation, a, b)

    def _integer(self, op: Operation, operands: Sequence[Scalar]) -> Scalar:
        m = self.m
        a = _number(operands[0])
        b = _number(operands[-1])
        match op:
            case arith.ExtSIOp():
                return a
            case arith.ExtUIOp():
                return int_ops.binary(m, "and", a, (1 << _bits(op.operands[0])) - 1)
            case arith.TruncIOp() if op.result.type == i1:
                return Truth.of(int_ops.binary(m, "and", a, 1))
            case arith.TruncIOp():
                return int_ops.sign_extended(m, a, _bits(op.result))
            case arith.FloorDivSIOp():
                return int_ops.floor_quotient(m, a, b)
            case arith.RemSIOp():
                return int_ops.remainder(m, a, b)
            case arith.CmpiOp():
                relation = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data].lstrip("s")
                if op.result in self._sums and not relation.startswith("u"):
                    return Truth(int_ops.compare_sums(m, relation, a, b))
                return Truth(int_ops.compare_exactly(m, relation, a, b))
        is_near = all(abs(each) < _LARGEST_OFFSET for each in (a, b) if isinstance(each, int))
        if op.results[0] in self._sums and is_near:
            return int_ops.offset_sum(_INTEGER_OPS[op.name], a, b)
        return int_ops.binary(m, _INTEGER_OPS[op.name], a, b)


def _position_sums(body: Block, tiles: int) -> set[SSAValue]:
    """The positions, their sums with each other and with scalars, and comparisons of those."""
    uniform = set[SSAValue](body.args[tiles:])
    sums = set[SSAValue]()
    for op in body.ops:
        varying = set(op.operands) - uniform
        if isinstance(op, PositionOp):
            sums.add(op.result)
        elif not varying:
            uniform.update(op.results)
        elif isinstance(op, arith.AddiOp | arith.SubiOp | arith.CmpiOp) and varying <= sums:
            sums.add(op.result)
    return sums


def _identity(value: Scalar) -> Hashable:
    """An `Int`'s own `==` emits a comparison."""
    if isinstance(value, Truth):
        return _identity(value.holds), value.negated
    if isinstance(value, int):
        return value
    return as_int(value).base, as_int(value).offset


def _bits(value: SSAValue) -> int:
    assert isinstance(value.type, IntegerType)
    return value.type.bitwidth


def _truth(value: Scalar) -> Truth:
    assert isinstance(value, Truth)
    return value


def _number(value: Scalar) -> Index:
    """An i1 is sign-extended like any other integer."""
    return value.select(-1, 0) if isinstance(value, Truth) else value


def _choose(condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
    test = _truth(condition)
    if isinstance(if_true, Truth):
        return test.both(if_true).either(test.inverted().both(_truth(if_false)))
    return test.select(if_true, _number(if_false))
