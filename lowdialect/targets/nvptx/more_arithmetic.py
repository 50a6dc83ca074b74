"""The wider arithmetic that imported PTX needs: 64 bits, bit fields and packed floats."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from lowdialect.dtypes import numpy_dtype
from lowdialect.targets.numbers import Array, bits_of, floats, signed
from lowdialect.targets.nvptx.arithmetic import (
    FLOAT_RELATIONS,
    RELATIONS,
    SPECIAL,
    Function,
    float_row,
    on_floats,
    on_signed,
    pure,
)
from lowdialect.targets.nvptx.schema import B32, B64, PRED, row
from lowdialect.targets.rows import Immediate, Instruction

_TO_WHOLE: dict[str, Function] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


def _quotient(a: Array, b: Array) -> Any:
    """Rounded towards zero, as in C."""
    return (a - np.fmod(a, b)) // b


def _high_product(a: Array, b: Array) -> Any:
    return (a.astype(object) * b.astype(object) >> 8 * a.itemsize).astype(a.dtype)


def _extract(a: Array, first: Array, length: Array) -> Any:
    """`bfe`. A signed field is extended by its top bit, and an empty one is 0."""
    count = np.minimum(length & 0xFF, 32).astype(np.int64)
    field = a.astype(np.int64) >> np.minimum(first & 0xFF, 32) & (1 << count) - 1
    top = (1 << count) >> 1 if a.dtype.kind == "i" else 0
    return (field ^ top) - top


def _insert(a: Array, b: Array, first: Array, length: Array) -> Any:
    mask = (np.uint32(1) << (length & 0xFF)) - 1 << (first & 0xFF)
    return b & ~mask | a << (first & 0xFF) & mask


def _permute(a: Array, b: Array, selectors: Array) -> Any:
    """Each nibble picks one of the eight bytes. Its top bit asks for that byte's sign instead."""
    both = b.astype(np.uint64) << 32 | a
    result = np.zeros_like(both)
    for place in range(4):
        nibble = selectors >> 4 * place & 15
        byte = both >> 8 * (nibble & 7) & 0xFF
        result |= np.where(nibble & 8, (byte >> 7) * 0xFF, byte) << 8 * place
    return result


def _funnel(is_left: bool, wraps: bool, a: Array, b: Array, count: Array) -> Any:
    count = count & 31 if wraps else np.minimum(count, 32)
    return (b.astype(np.uint64) << 32 | a) >> (32 - count if is_left else count)


def _look_up(_: object, a: Array, b: Array, c: Array, table: int) -> Any:
    terms = (x & y & z for x, y, z in product((~a, a), (~b, b), (~c, c)))
    return reduce(operator.or_, (t for bit, t in enumerate(terms) if table >> bit & 1), a & 0)


def _reversed(a: Array) -> Any:
    return sum((a >> bit & 1) << 31 - bit for bit in range(32))


def _integers() -> Iterator[Instruction]:
    def wide(a: Array, b: Array) -> Any:
        return a.astype(np.uint64) * b

    by_sign: dict[str, Function] = {"div": _quotient, "rem": np.fmod, "mul.hi": _high_product}
    for name, function in by_sign.items():
        yield pure(f"{name}.s32", on_signed(function), B32, B32, B32)
    for name, function in (("min", np.minimum), ("max", np.maximum)):
        yield pure(f"{name}.u32", function, B32, B32, B32)
        by_sign[name] = function
    for name, function in by_sign.items():
        yield pure(f"{name}.s64", on_signed(function), B64, B64, B64)
        yield pure(f"{name}.u64", function, B64, B64, B64)
    for relation in RELATIONS:
        yield pure(f"setp.{relation}.s64", on_signed(getattr(operator, relation)), PRED, B64, B64)
        yield pure(f"setp.{relation}.u64", getattr(operator, relation), PRED, B64, B64)
    yield pure("abs.s32", on_signed(np.abs), B32, B32)
    yield pure("abs.s64", on_signed(np.abs), B64, B64)
    yield pure("sub.s64", operator.sub, B64, B64, B64)
    yield pure("mad.lo.s64", lambda a, b, c: a * b + c, B64, B64, B64, B64)
    yield pure("mul.wide.u32", wide, B64, B32, B32)
    yield pure("mad.wide.u32", lambda a, b, c: wide(a, b) + c, B64, B32, B32, B64)
    yield pure("selp.b64", lambda a, b, c: np.where(c, a, b), B64, B64, B64, PRED)
    yield pure("cvt.s64.s32", lambda a: signed(a).astype(np.int64), B64, B32)


def _bits() -> Iterator[Instruction]:
    for name in ("and", "or", "xor"):
        yield pure(f"{name}.b64", getattr(operator, f"__{name}__"), B64, B64, B64)
    yield pure("shl.b64", operator.lshift, B64, B64, B32)
    yield pure("shr.u64", operator.rshift, B64, B64, B32)
    yield pure("shr.s64", lambda a, b: signed(a) >> np.minimum(b, 63), B64, B64, B32)
    yield row(
        "mov.b64.high",
        "mov.b64 {{_, {d}}}, {a};",
        lambda _, a: a >> 32,
        results={"d": B32},
        operands={"a": B64},
    )
    yield pure("bfe.u32", _extract, B32, B32, B32, B32)
    yield pure("bfe.s32", lambda a, *field: _extract(signed(a), *field), B32, B32, B32, B32)
    yield pure("bfi.b32", _insert, B32, B32, B32, B32, B32)
    yield pure("prmt.b32", _permute, B32, B32, B32, B32)
    yield pure("popc.b32", np.bitwise_count, B32, B32)
    yield pure("clz.b32", lambda a: 32 - np.frexp(a)[1], B32, B32)
    yield pure("brev.b32", _reversed, B32, B32)
    for side, mode in product("lr", ("wrap", "clamp")):
        funnel = partial(_funnel, side == "l", mode == "wrap")
        yield pure(f"shf.{side}.{mode}.b32", funnel, B32, B32, B32, B32)
    yield row(
        "lop3.b32",
        "lop3.b32 {d}, {a}, {b}, {c}, {table};",
        _look_up,
        results={"d": B32},
        operands=dict.fromkeys("abc", B32),
        immediates={"table": Immediate(0, 255)},
    )


def _fused(a: Array, b: Array, c: Array) -> Any:
    return a.astype(np.float64) * b.astype(np.float64) + c.astype(np.float64)


def _directed(mode: str, exact: Function, *operands: Array) -> Any:
    """`exact` in f64, rounded down (`rm`), up (`rp`) or towards zero (`rz`)."""
    value = exact(*(operand.astype(np.float64) for operand in operands))
    nearest = value.astype(np.float32)
    goal = np.float32({"rm": -np.inf, "rp": np.inf, "rz": 0}[mode])
    is_past = np.where(value > goal, nearest > value, nearest < value)
    return np.where(is_past, np.nextafter(nearest, goal), nearest)


_UNARY: dict[str, Function] = {
    "ex2.approx": np.exp2,
    "lg2.approx": np.log2,
    "rsqrt.approx": lambda a: 1 / np.sqrt(a),
    **dict.fromkeys(("rcp.approx", "rcp.rn", "rcp.rn.ftz"), np.reciprocal),
    **dict.fromkeys(("sqrt.approx", "sqrt.approx.ftz", "sqrt.rn.ftz"), np.sqrt),
    **dict.fromkeys(("sin.approx", "sin.approx.ftz"), np.sin),
    **dict.fromkeys(("cos.approx", "cos.approx.ftz"), np.cos),
}


def _floats() -> Iterator[Instruction]:
    """With no rounding mode, `ptxas` may fuse a multiply and an add. The simulator never does."""
    for name, form in product(("add", "sub", "mul"), ("", ".ftz", ".rn.ftz")):
        yield float_row(f"{name}{form}", getattr(operator, name), 2)
    for form in ("full", "full.ftz", "approx.ftz", "rn.ftz"):
        yield float_row(f"div.{form}", operator.truediv, 2, cost=SPECIAL)
    for name, function in _UNARY.items():
        yield float_row(name, function, 1, cost=SPECIAL)
    yield float_row("min.ftz", np.fmin, 2)
    yield float_row("max.ftz", np.fmax, 2)
    yield float_row("neg.ftz", operator.neg, 1)
    yield float_row("abs.ftz", np.abs, 1)
    yield float_row("fma.rn.ftz", _fused, 3)
    for mode, ftz in product(("rz", "rm", "rp"), ("", ".ftz")):
        yield float_row(f"add.{mode}{ftz}", partial(_directed, mode, operator.add), 2)
        yield float_row(f"fma.{mode}{ftz}", partial(_directed, mode, _fused), 3)
    for relation, compare in FLOAT_RELATIONS.items():
        yield pure(f"setp.{relation}.ftz.f32", on_floats(compare), PRED, B32, B32)


def _to_integer(whole: Function, dtype: type[np.integer[Any]], a: Array) -> Any:
    """It saturates, and a NaN becomes 0."""
    limits = np.iinfo(dtype)
    values = np.nan_to_num(whole(floats(a).astype(np.float64)))
    return np.where(values >= limits.max, dtype(limits.max), values.clip(limits.min).astype(dtype))


def _truncate_pair(dtype: str, high: Array, low: Array) -> Any:
    """Where the nearest is too large, one less in its bits is the next towards zero."""
    exact = floats(np.stack([low, high], axis=1))
    nearest = exact.astype(numpy_dtype(dtype))
    is_past = np.abs(nearest.astype(np.float32)) > np.abs(exact)
    return (nearest.view(np.uint16) - is_past).view(np.uint32).ravel()


def _conversions() -> Iterator[Instruction]:
    yield pure("cvt.rn.f32.u32", bits_of, B32, B32)
    yield pure("cvt.rn.f32.u64", bits_of, B32, B64)
    yield pure("cvt.rn.f32.s64", on_signed(bits_of), B32, B64)
    yield pure("cvt.rzi.u32.f32", partial(_to_integer, np.trunc, np.uint32), B32, B32)
    yield pure("cvt.rzi.s64.f32", partial(_to_integer, np.trunc, np.int64), B64, B32)
    for ftz in ("", ".ftz"):
        yield pure(f"cvt.rni{ftz}.s32.f32", partial(_to_integer, np.rint, np.int32), B32, B32)
        yield float_row(f"cvt{ftz}.sat.f32", lambda a: np.fmin(np.fmax(a, 0), 1), 1)
        for mode, whole in _TO_WHOLE.items():
            yield float_row(f"cvt.{mode}{ftz}.f32", whole, 1)
    for dtype in ("f16", "bf16"):
        yield pure(f"cvt.rz.{dtype}x2.f32", partial(_truncate_pair, dtype), B32, B32, B32)
    yield pure("cvt.rna.tf32.f32", lambda a: a + 0x1000 & 0xFFFFE000, B32, B32)


_ON_HALVES: dict[str, tuple[Function, int]] = {
    "fma.rn": (_fused, 3),
    "min": (np.fmin, 2),
    "max": (np.fmax, 2),
    "min.NaN": (np.minimum, 2),
    "max.NaN": (np.maximum, 2),
    "neg": (operator.neg, 1),
    "abs": (np.abs, 1),
}
_SUMS: dict[str, tuple[Function, int]] = {
    f"{name}{mode}": (getattr(operator, name), 2)
    for name, mode in product(("add", "sub", "mul"), ("", ".rn"))
}


def _packed(dtype: str, operations: dict[str, tuple[Function, int]]) -> Iterator[Instruction]:
    """Rows on two floats in one register."""
    register = B64 if dtype == "f32" else B32

    def meaning(function: Function, *operands: Array) -> Any:
        kind = numpy_dtype(dtype)
        values = (np.ascontiguousarray(x).view(kind).astype(np.float32) for x in operands)
        return function(*values).astype(kind).view(operands[0].dtype)

    for name, (function, arity) in operations.items():
        yield pure(f"{name}.{dtype}x2", partial(meaning, function), *[register] * (1 + arity))


def bf16_sums() -> Iterator[Instruction]:
    return _packed("bf16", _SUMS)


def packed_f32() -> Iterator[Instruction]:
    return _packed("f32", {**_SUMS, "fma.rn": (_fused, 3)})


def rows() -> Iterator[Instruction]:
    for family in (_integers, _bits, _floats, _conversions):
        yield from family()
    yield from _packed("f16", _ON_HALVES | _SUMS)
    yield from _packed("bf16", _ON_HALVES)
