"""Composing the bodies of elementwise ops into one epilogue region.

Everything in the region is f32: a 16-bit intermediate of the source keeps its extra bits, and the
store rounds once. Casts therefore vanish, unless one body both narrows a value and widens it
again, which can only be meant as a rounding. A cast of a constant is folded, with its rounding.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    LocationAttr,
    bf16,
    f16,
    f32,
    i1,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.utils.hints import isa

from lowdialect.diagnostics import OpError
from lowdialect.tile import TileYieldOp
from lowpasses.frontend.buffers import element_of
from lowpasses.select.elementwise import check_region

Element = SSAValue | float
"""A constant stays a number until an op needs it, so that exponents and zeros can be seen."""

_COMPUTED = (f32, f16, bf16, i1)
_LARGEST_EXPONENT = 8


class EpilogueBuilder:
    """Builds an epilogue: scalar f32 ops on one element of the accumulator."""

    def __init__(self, location: LocationAttr) -> None:
        self._block = Block(arg_types=[f32])
        self._location = location
        self._constants: dict[str, SSAValue] = {}
        self.accumulator: SSAValue = self._block.args[0]
        self.accumulator.name_hint = "sum"

    def argument(self, name: str, element: Attribute) -> SSAValue:
        """An element of a further array."""
        value = self._block.insert_arg(element, len(self._block.args))
        value.name_hint = f"{name}_element"
        return self._add(arith.ExtFOp(value, f32)) if element in (f16, bf16) else value

    def plus(self, value: SSAValue, addend: Element) -> SSAValue:
        return value if addend == 0 else self._add(arith.AddfOp(value, self._ssa(addend)))

    def apply(self, op: Operation, operands: Sequence[Element]) -> Element:
        """`op`, on f32 elements."""
        self._location = op.location
        match op, operands:
            case arith.ConstantOp(), _:
                return _number(op)
            case arith.ExtFOp() | arith.TruncFOp() | arith.SIToFPOp(), [float() as number]:
                element = element_of(op.results[0])
                assert isinstance(element, AnyFloat)
                return FloatAttr(number, element).value.data  # The attribute rounds to its type.
            case math.PowFOp() | math.FPowIOp(), [base, exponent]:
                _check_types(op, op.results)
                return self._power(op, self._ssa(base), exponent)
        if op.dialect_name() in ("arith", "math"):
            _check_types(op, (*op.operands, *op.results))
        if isinstance(op, arith.TruncFOp) and _is_widened_again(op):
            narrow = arith.TruncFOp.create(
                operands=[self._ssa(operands[0])], result_types=[op.result.type]
            )
            return self._add(arith.ExtFOp(self._add(narrow), f32))
        if isinstance(op, arith.ExtFOp | arith.TruncFOp):
            return operands[0]
        if isinstance(op, arith.SelectOp) and isinstance(operands[0], float):
            return operands[1 if operands[0] else 2]
        types = [i1 if element_of(result) == i1 else f32 for result in op.results]
        values = [self._ssa(operand) for operand in operands]
        return self._add(op.create(operands=values, result_types=types, properties=op.properties))

    def finish(self, result: Element) -> Region:
        """The finished region, which is empty if the result is the accumulator itself."""
        if result is self.accumulator and len(self._block.args) == 1:
            return Region()
        self._block.add_op(TileYieldOp(self._ssa(result)))
        check_region(self._block)
        return Region(self._block)

    def _add(self, op: Operation) -> SSAValue:
        op.location = self._location
        self._block.add_op(op)
        return op.results[0]

    def _ssa(self, element: Element) -> SSAValue:
        if isinstance(element, SSAValue):
            return element
        if (key := element.hex()) not in self._constants:
            self._constants[key] = self._add(arith.ConstantOp(FloatAttr(element, f32)))
        return self._constants[key]

    def _power(self, op: Operation, base: SSAValue, exponent: Element) -> Element:
        if isinstance(exponent, SSAValue) or exponent % 1 or abs(exponent) > _LARGEST_EXPONENT:
            raise OpError(
                op,
                f"{op.name} needs a constant whole exponent from -{_LARGEST_EXPONENT} to "
                f"{_LARGEST_EXPONENT}; write other powers with math.sqrt, or math.exp and math.log",
            )
        if not exponent:
            return 1.0
        power = base
        for digit in f"{abs(int(exponent)):b}"[1:]:
            power = self._add(arith.MulfOp(power, power))
            if digit == "1":
                power = self._add(arith.MulfOp(power, base))
        return power if exponent > 0 else self._add(arith.DivfOp(self._ssa(1.0), power))


def _number(op: arith.ConstantOp) -> float:
    if isa(op.value, FloatAttr | IntegerAttr):
        return float(op.value.value.data)
    if isa(op.value, DenseIntOrFPElementsAttr) and len(op.value) and op.value.is_splat():
        first = op.value.get_values()[0]
        if not isinstance(first, tuple):
            return float(first)
    raise OpError(op, "a constant array must hold one number throughout; pass it as an argument")


def _check_types(op: Operation, values: Sequence[SSAValue]) -> None:
    for element in map(element_of, values):
        if element not in _COMPUTED:
            raise OpError(op, f"{op.name} works on {element} here; use f32, f16 or bf16")


def _is_widened_again(op: arith.TruncFOp) -> bool:
    is_in_body = op.result.type in (f16, bf16)
    return is_in_body and any(isinstance(use.operation, arith.ExtFOp) for use in op.result.uses)
