"""Integer, predicate and floating-point instructions."""

import operator
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.dtypes import numpy_dtype
from lowdialect.targets.numbers import Array, bits_of, floats, pack_pair, signed, unpack
from lowdialect.targets.nvptx.operands import BYTE_FLOATS
from lowdialect.targets.nvptx.schema import B32, B64, PRED, WORD, row
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction, OperandForm, Registers

Function = Callable[..., Any]
SPECIAL = Cost(ResourceKind.VALU, occupancy=8, latency=20)
SHUFFLE = Cost(ResourceKind.LDS, occupancy=2, latency=25)


def _wide(a: Array) -> Array:
    return a.astype(np.uint64)


def on_signed(function: Function) -> Function:
    return lambda *operands: function(*map(signed, operands))


def on_floats(function: Function) -> Function:
    return lambda *operands: function(*map(floats, operands))


_INTEGER: dict[str, Function] = {
    "add.s32": operator.add,
    "sub.s32": operator.sub,
    "mul.lo.s32": operator.mul,
    "mul.hi.u32": lambda a, b: _wide(a) * b >> 32,
    "div.u32": operator.floordiv,
    "rem.u32": operator.mod,
    "min.s32": on_signed(np.minimum),
    "max.s32": on_signed(np.maximum),
    "and.b32": operator.and_,
    "or.b32": operator.or_,
    "xor.b32": operator.xor,
    "shl.b32": operator.lshift,
    "shr.u32": operator.rshift,
    "shr.s32": lambda a, b: signed(a) >> np.minimum(b, 31),
}
RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
FLOAT_RELATIONS: dict[str, Function] = {
    **{relation: getattr(operator, relation) for relation in RELATIONS},
    "ne": lambda a, b: (a < b) | (a > b),
}
"""Each is false if an operand is a NaN."""
_FLOAT_BINARY: dict[str, Function] = {
    "add.rn": operator.add,
    "sub.rn": operator.sub,
    "mul.rn": operator.mul,
    "div.rn": operator.truediv,
    "div.approx": operator.truediv,
    "min": np.fmin,
    "max": np.fmax,
    "min.NaN": np.minimum,
    "max.NaN": np.maximum,
    "copysign": lambda sign, size: np.copysign(size, sign),
}
_FLOAT_SPECIAL: dict[str, Function] = {
    "ex2.approx.ftz": np.exp2,
    "lg2.approx.ftz": np.log2,
    "rcp.approx.ftz": np.reciprocal,
    "sqrt.rn": np.sqrt,
    "rsqrt.approx.ftz": lambda a: 1 / np.sqrt(a),
    "tanh.approx": np.tanh,
}


def pure(
    name: str, function: Function, result: Registers, *operands: Registers, **facts: Any
) -> Instruction:
    names = "abce"[: len(operands)]
    return row(
        name,
        f"{name} {{d}}, {', '.join(f'{{{n}}}' for n in names)};",
        lambda _, *values: function(*values),
        results={"d": result},
        operands=dict(zip(names, operands, strict=True)),
        **facts,
    )


@lru_cache(maxsize=4096)
def _immediate(number: int, size: int) -> Array:
    return np.array(number % (1 << 8 * size), f"u{size}")


def _with_immediate(
    name: str, function: Function, result: Registers, operand: Registers = B32
) -> Iterator[Instruction]:
    """A binary instruction, and its `.imm` form, whose second operand is a constant."""
    form = OperandForm(f"nvptx.{name}.imm", "b", "imm")
    yield pure(name, function, result, operand, operand, forms=(form,))
    yield row(
        f"{name}.imm",
        f"{name} {{d}}, {{a}}, {{imm}};",
        lambda _, a, imm: function(a, _immediate(imm, a.itemsize)),
        results={"d": result},
        operands={"a": operand},
        immediates={"imm": WORD if operand is B32 else Immediate(-(2**63), 2**63 - 1)},
    )


def _constant(suffix: str, result: Registers, bounds: Immediate) -> Instruction:
    return row(
        f"mov.{suffix}",
        f"mov.{suffix} {{d}}, {{imm}};",
        lambda _, imm: imm,
        results={"d": result},
        immediates={"imm": bounds},
        constant="imm",
    )


def _integers() -> Iterator[Instruction]:
    yield _constant("b32", B32, WORD)
    yield _constant("b64", B64, Immediate(-(2**63), 2**63 - 1))
    yield _constant("pred", PRED, Immediate(0, 1))
    for name, function in _INTEGER.items():
        yield from _with_immediate(name, function, B32)
    for relation in RELATIONS:
        compare = getattr(operator, relation)
        yield from _with_immediate(f"setp.{relation}.s32", on_signed(compare), PRED)
        yield from _with_immediate(f"setp.{relation}.u32", compare, PRED)
    yield pure("mad.lo.s32", lambda a, b, c: a * b + c, B32, B32, B32, B32)
    yield pure("selp.b32", lambda a, b, c: np.where(c, a, b), B32, B32, B32, PRED)
    for name in ("and", "or", "xor"):
        yield pure(f"{name}.pred", _INTEGER[f"{name}.b32"], PRED, PRED, PRED)
    yield pure("not.pred", operator.invert, PRED, PRED)


def _addresses() -> Iterator[Instruction]:
    def product(a: Array, b: Array) -> Array:
        return _wide(signed(a).astype(np.int64) * signed(b))

    yield from _with_immediate("add.s64", operator.add, B64, B64)
    yield from _with_immediate("mul.wide.s32", product, B64)
    yield from _with_immediate("mul.lo.s64", operator.mul, B64, B64)
    yield pure("mad.wide.s32", lambda a, b, c: product(a, b) + c, B64, B32, B32, B64)
    yield pure("cvt.u64.u32", _wide, B64, B32)
    yield pure("cvt.u32.u64", lambda a: a, B32, B64)
    yield row(
        "mov.b64.pack",
        "mov.b64 {d}, {{{low}, {high}}};",
        lambda _, low, high: _wide(high) << 32 | low,
        results={"d": B64},
        operands={"low": B32, "high": B32},
    )


def float_row(name: str, function: Function, arity: int, **facts: Any) -> Instruction:
    def meaning(*operands: Array) -> Array:
        return bits_of(function(*map(floats, operands)))

    return pure(f"{name}.f32", meaning, B32, *[B32] * arity, **facts)


def _floats() -> Iterator[Instruction]:
    for name, function in _FLOAT_BINARY.items():
        yield float_row(name, function, 2)
    for name, function in _FLOAT_SPECIAL.items():
        yield float_row(name, function, 1, cost=SPECIAL)
    yield float_row("neg", operator.neg, 1)
    yield float_row("abs", np.abs, 1)
    yield float_row("fma.rn", lambda a, b, c: a.astype(np.float64) * b + c, 3)
    for relation, compare in FLOAT_RELATIONS.items():
        yield pure(f"setp.{relation}.f32", on_floats(compare), PRED, B32, B32)
    yield pure("cvt.rn.f32.s32", lambda a: bits_of(signed(a)), B32, B32)
    yield pure("cvt.rzi.s32.f32", _truncate, B32, B32)


def _truncate(a: Array) -> Any:
    return np.nan_to_num(floats(a).astype(np.float64)).clip(-(2**31), 2**31 - 1).astype(np.int32)


def _narrow_floats() -> Iterator[Instruction]:
    def round_pair(dtype: str, high: Array, low: Array) -> Array:
        return pack_pair(low, high, dtype)

    def widen(dtype: str, half: int, _: object, a: Array) -> Array:
        return bits_of(np.ascontiguousarray(unpack(a, dtype)[:, half]))

    for dtype in ("bf16", "f16"):
        yield pure(f"cvt.rn.{dtype}x2.f32", partial(round_pair, dtype), B32, B32, B32)
        for half, name in enumerate(("low", "high")):
            yield row(
                f"cvt.f32.{dtype}.{name}",
                "{{ .reg .b16 low, high; mov.b32 {{low, high}}, {a}; "
                f"cvt.f32.{dtype} {{d}}, {name}; }}}}",
                partial(widen, dtype, half),
                results={"d": B32},
                operands={"a": B32},
            )


def paired_rows() -> Iterator[Instruction]:
    """The logic that makes a pair of 16-bit floats from two bit fields."""
    yield row(
        "lop3.and_or.b32",
        "lop3.b32 {d}, {a}, {b}, {c}, 0xEA;",
        lambda _, a, b, c: a & b | c,
        results={"d": B32},
        operands={"a": B32, "b": B32, "c": B32},
    )


def _round_to_bytes(dtype: str, _: object, high: Array, low: Array) -> Array:
    """`.satfinite` clamps an infinity too, and every NaN becomes 0x7F."""
    kind = numpy_dtype(dtype)
    every = np.arange(256, dtype=np.uint8).view(kind).astype(np.float32)
    largest = every[np.isfinite(every)].max()
    values = floats(np.stack(np.broadcast_arrays(low, high)))
    rounded = values.clip(-largest, largest).astype(kind).view(np.uint8)
    pair = np.where(np.isnan(values), 0x7F, rounded).astype(np.uint32)
    return np.asarray(pair[0] | pair[1] << 8)


def _widen_bytes(dtype: str, half: int, _: object, a: Array) -> Array:
    pairs = np.ascontiguousarray(a).view(numpy_dtype(dtype)).reshape(-1, 2, 2)[:, half]
    return np.ascontiguousarray(pairs.astype(np.float16)).view(np.uint32).ravel()


def fp8_rows() -> Iterator[Instruction]:
    """A pair of fp8 is a 16-bit operand, which these rows keep in half of a register."""
    for dtype, kind in BYTE_FLOATS.items():
        name = f"cvt.rn.satfinite.{kind}x2.f32"
        yield row(
            name,
            f"{{{{ .reg .b16 pair; {name} pair, {{a}}, {{b}}; cvt.u32.u16 {{d}}, pair; }}}}",
            partial(_round_to_bytes, dtype),
            results={"d": B32},
            operands={"a": B32, "b": B32},
        )
        for half, name in enumerate(("low", "high")):
            yield row(
                f"cvt.rn.f16x2.{kind}x2.{name}",
                "{{ .reg .b16 low, high; mov.b32 {{low, high}}, {a}; "
                f"cvt.rn.f16x2.{kind}x2 {{d}}, {name}; }}}}",
                partial(_widen_bytes, dtype, half),
                results={"d": B32},
                operands={"a": B32},
            )


def _shuffles() -> Iterator[Instruction]:
    sources: dict[str, Function] = {
        "idx": lambda lane: np.full(32, lane),
        "bfly": lambda lane: np.arange(32) ^ lane,
    }

    def shuffle(source: Function, wave: Any, a: Array, lane: int) -> Any:
        if not wave.active.all():
            raise wave.fault("must be run by all 32 lanes")
        return a[source(lane)]

    for mode, source in sources.items():
        yield row(
            f"shfl.{mode}.b32",
            f"shfl.sync.{mode}.b32 {{d}}, {{a}}, {{lane}}, 31, -1;",
            partial(shuffle, source),
            results={"d": B32},
            operands={"a": B32},
            immediates={"lane": Immediate(0, 31)},
            effects=Effect.CONVERGENT,
            cost=SHUFFLE,
        )
    yield row(
        "shfl.idx.b32.reg",
        "shfl.sync.idx.b32 {d}, {a}, {lane}, 31, -1;",
        partial(shuffle, lambda lane: lane % 32),
        results={"d": B32},
        operands={"a": B32, "lane": B32},
        effects=Effect.CONVERGENT,
        cost=SHUFFLE,
    )


def rows() -> Iterator[Instruction]:
    for family in (_integers, _addresses, _floats, _narrow_floats, _shuffles):
        yield from family()
