"""Maps that compute two 16-bit floats in each instruction, as `sub.bf16x2` does.

That gives the same bits as computing in f32 and rounding, so long as the region itself rounds after
each operation. A bit field of an integer becomes such a float without a conversion: it is put into
the mantissa of the power of two whose last place is 1, and that power is subtracted.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Block, BlockArgument, SSAValue

from lowdialect.dtypes import numpy_dtype
from lowdialect.layout.fragments import offsets, same_threads
from lowpasses.select.elements import registers_of, rounded
from lowpasses.select.machine import Machine
from lowpasses.select.values import RegisterTile, Step, Value, units_of

_MANTISSA_BITS = {"f16": 10, "bf16": 7}
_ARITHMETIC = ("arith.addf", "arith.subf", "arith.mulf")
_BOTH_HALVES = 0x10001


class BitField(NamedTuple):
    """`(argument >> shift & mask) - minus`, within the low half of the argument."""

    argument: int
    shift: int
    mask: int
    minus: int = 0


class PairOperation(NamedTuple):
    name: str
    lhs: PairTerm
    rhs: PairTerm


PairTerm = BitField | PairOperation | BlockArgument | float


def paired_form(body: Block) -> PairOperation | BitField | None:
    """What a region yields, if it is a 16-bit float that pairs can compute."""
    assert body.last_op is not None
    (result,) = body.last_op.operands
    dtype = str(result.type)
    term = _term(result, dtype) if dtype in _MANTISSA_BITS else None
    return term if isinstance(term, PairOperation | BitField) else None


def _term(value: SSAValue, dtype: str) -> PairTerm | None:
    """Of a value that `dtype` holds exactly."""
    match op := value.owner:
        case Block():
            return value if isinstance(value, BlockArgument) and str(value.type) == dtype else None
        case arith.ConstantOp(value=FloatAttr() as number):
            exact = number.value.data
            return exact if float(numpy_dtype(dtype).type(exact)) == exact else None
        case arith.ExtFOp():
            return _term(op.input, dtype)
        case arith.SIToFPOp():
            field = _field(op.input)
            fits = field and max(field.mask, field.minus) < 1 << _MANTISSA_BITS[dtype]
            return field if fits else None
        case arith.TruncFOp() if str(op.result.type) == dtype:
            inner = op.input.owner
            if isinstance(inner, Block) or inner.name not in _ARITHMETIC:
                return _term(op.input, dtype)
            lhs, rhs = (_term(each, dtype) for each in inner.operands)
            return None if lhs is None or rhs is None else PairOperation(inner.name, lhs, rhs)
    return None


def _field(value: SSAValue) -> BitField | None:
    value, minus = _without(value, arith.SubiOp)
    value, mask = _without(value, arith.AndIOp)
    value, shift = _without(value, arith.ShRSIOp)
    is_low = min(minus, shift) >= 0 and mask > 0 and mask << shift < 1 << 16
    is_word = isinstance(value, BlockArgument) and str(value.type) == "i32"
    return BitField(value.index, shift, mask, minus) if is_low and is_word else None  # type: ignore[attr-defined]


def _without(
    value: SSAValue, kind: type[arith.SignlessIntegerBinaryOperation]
) -> tuple[SSAValue, int]:
    """The left operand and the constant right one, if an op of this kind made the value."""
    op = value.owner
    if isinstance(op, kind) and isinstance(constant := op.rhs.owner, arith.ConstantOp):
        assert isinstance(constant.value, IntegerAttr)
        return op.lhs, constant.value.value.data
    return value, 0


class PairSelector:
    """Emits a paired form for one register after another."""

    def __init__(self, m: Machine, dtype: str) -> None:
        self.m = m
        self.dtype = dtype

    def emit(self, term: PairTerm, pairs: Sequence[SSAValue]) -> SSAValue:
        """`pairs` has a register for each of the region's arguments."""
        m = self.m
        match term:
            case PairOperation(name, lhs, rhs):
                return m.pair_op(name, self.dtype, self.emit(lhs, pairs), self.emit(rhs, pairs))
            case BitField(argument, shift, mask, minus):
                power = 1 << _MANTISSA_BITS[self.dtype]
                with m.counting():
                    word = m.compute("shr", pairs[argument], shift) if shift else pairs[argument]
                    raised = m.and_or(word, m.constant(mask * _BOTH_HALVES), self._both(power))
                return m.pair_op("arith.subf", self.dtype, raised, self._both(power + minus))
            case BlockArgument():
                return pairs[term.index]
        return self._both(term)

    def _both(self, number: float) -> SSAValue:
        return self.m.constant(int(np.full(2, number, numpy_dtype(self.dtype)).view(np.int32)[0]))


def map_to_operand(m: Machine, step: Step) -> list[Value]:
    """A `sched.map` that gives an `lhs`."""
    tiles = step.all_of(RegisterTile)
    dtype = step.op.fragment.dtype
    form = paired_form(step.op.regions[0].block)
    if form is None or dtype not in m.target.paired_dtypes or len(tiles) < len(step.values):
        raise step.refuse(f"cannot compute this `lhs` in pairs of {dtype}; use sched.convert")
    if not all(same_threads(tile.layout, step.layout) for tile in tiles):
        raise step.refuse("gives an `lhs` only where no element leaves its lane; use sched.convert")
    selector = PairSelector(m, dtype)
    inputs = zip(*(_pairs_of(m, step, tile) for tile in tiles), strict=True)
    return [step.result(units_of(*(selector.emit(form, pairs) for pairs in inputs)))]


def _pairs_of(m: Machine, step: Step, tile: RegisterTile) -> list[SSAValue]:
    """The elements of an input, packed as those of the result are."""
    if tile.fragment.use == "lhs":
        return [m.join([unit]) for unit in registers_of(m, tile)]
    units = dict(zip(offsets(tile.layout), registers_of(m, tile), strict=True))
    ordered = [units[offset] for offset in offsets(step.layout)]
    dtype = "i16" if tile.fragment.dtype == "i32" else step.op.fragment.dtype
    pack = cache(lambda *pair: m.join(rounded(m, pair, dtype)))
    return list(map(pack, ordered[::2], ordered[1::2]))
