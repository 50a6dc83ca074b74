"""Multiply-adds of every width, with their literal and in-place forms, and dot products."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from lowdialect.targets.amdgpu.chips import SGPR, VGPR, Chip, Feature
from lowdialect.targets.amdgpu.matrices import items_of
from lowdialect.targets.amdgpu.scalar import scalar_row
from lowdialect.targets.amdgpu.schema import (
    HALF,
    JUNK,
    SV,
    V2,
    WORD,
    Function,
    S,
    Trait,
    V,
    through_vcc,
    vgpr,
    word,
)
from lowdialect.targets.amdgpu.vector import flushed, pure_row, three_sources
from lowdialect.targets.numbers import Array, bits_of, floats, unpack
from lowdialect.targets.rows import Immediate, Instruction, Part, Registers

_HIGH_HALF = 0xFFFF0000
_LOW_SOURCE = Registers((SGPR, VGPR), part=Part.LOW16)
_WIDE_SOURCE = Registers((SGPR, VGPR), 2)
_MIXED_SOURCES = ("f32", "f16lo", "f16hi")
_HALF_LITERAL = Immediate(0, 0xFFFF)


def _fused(a: Array, b: Array, c: Array) -> Array:
    return bits_of(floats(a).astype(np.float64) * floats(b) + floats(c))


def _half_bits(values: Array) -> Array:
    return values.astype(np.float16).view(np.uint16).astype(np.uint32)


def _fused_pairs(*operands: Array) -> Array:
    a, b, c = (unpack(operand, "f16").astype(np.float64) for operand in operands)
    return (a * b + c).astype(np.float16).view(np.uint32)[:, 0]


def _fused_half(*operands: Array) -> Array:
    """Loom types such a result as a whole register, of which the high half is junk."""
    return _fused_pairs(*operands) & 0xFFFF | JUNK & _HIGH_HALF


def _unfused_half(*operands: Array) -> Array:
    """It rounds the product too, and neither takes nor gives a denormal."""
    a, b, c = (flushed(unpack(operand, "f16")[:, 0].astype(np.float16)) for operand in operands)
    return _half_bits(flushed(flushed(a * b) + c)) | JUNK & _HIGH_HALF


def _integer_pairs(a: Array, b: Array, c: Array) -> Any:
    """Each half wraps around, so signs make no difference."""
    return (a * b + c) & 0xFFFF | ((a >> 16) * (b >> 16) + (c >> 16)) << 16


def _fused_double(a: float, b: float, c: float) -> float:
    if not np.isfinite([a, b]).all():
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact) if exact else a * b + c  # A zero keeps its sign.
    except OverflowError:
        return np.inf if exact > 0 else -np.inf


def _fused_doubles(*operands: Array) -> Array:
    a, b, c = (np.ascontiguousarray(each.T).view(np.float64)[:, 0] for each in operands)
    results: Array = np.vectorize(_fused_double, otypes=[np.float64])(a, b, c)
    return results.view(np.uint32).reshape(-1, 2).T


def _dot(dtypes: Sequence[str], a: Array, b: Array, c: Array) -> Array:
    lhs, rhs = map(items_of, (a, b), dtypes)
    if lhs.dtype.kind == "i":
        total: Array = (lhs * rhs).sum(axis=1) + c
        return total.astype(np.uint32)
    return bits_of((lhs.astype(np.float64) * rhs).sum(axis=1) + floats(c))


def _in_place(
    chip: Chip, name: str, function: Function, a: Registers, b: Registers, opcode: str = ""
) -> Instruction:
    return pure_row(
        chip,
        name,
        lambda acc, a, b: function(a, b, acc),
        {"acc": b, "a": a, "b": b},
        asm=f"{opcode or name} {{d}}, {{a}}, {{b}}",
        results={"d": vgpr(b.units, tied="acc")},
    )


def _literal_forms(function: Function, literal: str) -> Iterator[tuple[str, str, Function]]:
    """`ak` adds its literal, and `mk` multiplies by it. Each with its sources and meaning."""
    yield "ak", f"{{a}}, {{b}}, {{{literal}:bits}}", function
    yield "mk", f"{{a}}, {{{literal}:bits}}, {{b}}", lambda a, b, k: function(a, k, b)


def _floats(chip: Chip) -> Iterator[Instruction]:
    yield from three_sources(chip, "v_fma_f32", _fused)
    yield _in_place(chip, "v_fmac_f32", _fused, SV, V)
    for form, sources, function in _literal_forms(_fused, "imm32"):
        name = f"v_fma{form}_f32"
        # On CDNA the literal leaves no place for a scalar.
        operands = {"a": V if chip.cdna else SV, "b": V}
        facts: dict[str, Any] = {"asm": f"{name} {{d}}, {sources}", "immediates": {"imm32": WORD}}
        yield pure_row(chip, name, function, operands, Trait.LITERAL, **facts)
    wide = dict.fromkeys("abc", _WIDE_SOURCE)
    yield pure_row(chip, "v_fma_f64", _fused_doubles, wide, results={"d": V2})
    if chip.cdna:
        yield _in_place(chip, "v_fmac_f64", _fused_doubles, _WIDE_SOURCE, V2)
        yield pure_row(chip, "v_pk_fma_f32", _fused, wide, Trait.SELECTS_HALVES, results={"d": V2})


def _halves(chip: Chip) -> Iterator[Instruction]:
    """RDNA's short encodings reach the halves of only 128 registers, so it gets the long ones."""
    yield pure_row(chip, "v_fma_f16", _fused_half, dict.fromkeys("abc", _LOW_SOURCE))
    if chip.cdna:
        yield pure_row(chip, "v_mad_f16", _unfused_half, dict.fromkeys("abc", _LOW_SOURCE))
        yield _in_place(chip, "v_mac_f16", _unfused_half, _LOW_SOURCE, HALF)
    else:
        yield _in_place(chip, "v_fmac_f16", _fused_half, _LOW_SOURCE, HALF, "v_fmac_f16_e64")
    stem, meaning = ("v_mad", _unfused_half) if chip.cdna else ("v_fma", _fused_half)
    for form, sources, function in _literal_forms(meaning, "imm16"):
        name = f"{stem}{form}_f16"
        yield pure_row(
            chip,
            name,
            function,
            {"a": HALF if chip.cdna else _LOW_SOURCE, "b": HALF},
            Trait.LITERAL,
            asm=f"{name if chip.cdna else 'v_fma_f16'} {{d}}, {sources}",
            immediates={"imm16": _HALF_LITERAL},
        )


def _packed(chip: Chip) -> Iterator[Instruction]:
    yield from three_sources(chip, "v_pk_fma_f16", _fused_pairs, Trait.SELECTS_HALVES)
    yield _in_place(chip, "v_pk_fmac_f16", _fused_pairs, V, V)
    for name in ("v_pk_mad_i16", "v_pk_mad_u16"):
        yield from three_sources(chip, name, _integer_pairs, Trait.SELECTS_HALVES)


def _dots(chip: Chip) -> Iterator[Instruction]:
    sources = dict.fromkeys("abc", SV)
    for dtype in ("f16", "bf16"):
        yield pure_row(chip, f"v_dot2_f32_{dtype}", partial(_dot, (dtype, dtype)), sources)
    for signs in product((0, 1), repeat=2):
        yield pure_row(
            chip,
            "v_dot4_i32_iu8." + "".join(("u8", "s8")[sign] for sign in signs),
            partial(_dot, [("ui8", "i8")[sign] for sign in signs]),
            sources,
            asm=f"v_dot4_i32_iu8 {{d}}, {{a}}, {{b}}, {{c}} neg_lo:[{signs[0]},{signs[1]},0]",
        )


def _mixed(result: str, kinds: Sequence[str], *operands: Array) -> Any:
    """A result of 16 bits goes into one half of the first operand."""
    a, b, c = (
        floats(value) if kind == "f32" else unpack(value, "f16")[:, int(kind == "f16hi")]
        for kind, value in zip(kinds, operands[-3:], strict=True)
    )
    exact = a.astype(np.float64) * b + c
    if result == "_f32":
        return bits_of(exact)
    if result == "lo_f16":
        return operands[0] & _HIGH_HALF | _half_bits(exact)
    return operands[0] & 0xFFFF | _half_bits(exact) << 16


def _mixed_rows(chip: Chip, result: str, kinds: Sequence[str]) -> Iterator[Instruction]:
    """Each source is an f32, or either half of a register. On CDNA Loom calls these `v_mad_mix`."""
    name = f"v_{'mad' if chip.cdna else 'fma'}_mix{result}.{'_'.join(kinds)}"
    is_high = ",".join(str(int(kind == "f16hi")) for kind in kinds)
    is_half = ",".join(str(int(kind != "f32")) for kind in kinds)
    asm = f"v_fma_mix{result} {{d}}, {{a}}, {{b}}, {{c}} op_sel:[{is_high}] op_sel_hi:[{is_half}]"
    acc, d = {
        "_f32": ({}, V),
        "lo_f16": ({"acc": V}, vgpr(tied="acc", part=Part.LOW16)),
        "hi_f16": ({"acc": HALF}, vgpr(tied="acc")),
    }[result]
    operands = acc | {
        x: _LOW_SOURCE if k == "f16lo" else SV for x, k in zip("abc", kinds, strict=True)
    }
    make = partial(pure_row, chip, results={"d": d})
    function = partial(_mixed, result, kinds)
    yield make(name, function, operands, Trait.SELECTS_HALVES, asm=asm)
    if kinds[2] == "f32" and not chip.cdna:
        others = {key: kind for key, kind in operands.items() if key != "c"}
        # LLVM's assembler takes every literal here for an f16.
        asm = through_vcc(chip, "s_mov_b32 vcc_lo, {imm32:bits}", asm.replace("{c}", "vcc_lo"))
        literal = {"imm32": WORD}
        yield make(f"{name}.src2_lit", function, others, Trait.LITERAL, asm=asm, immediates=literal)


def _on_scalars(function: Function, _: object, *operands: Array, **literal: int) -> Any:
    return function(*operands, *map(word, literal.values()))


def _scalar_rows() -> Iterator[Instruction]:
    for name, fused in (("s_fmac_f32", _fused), ("s_fmac_f16", _fused_half)):
        yield scalar_row(
            name,
            f"{name} {{d}}, {{a}}, {{b}}",
            lambda _, acc, a, b, fused=fused: fused(a, b, acc),
            results={"d": Registers((SGPR,), tied="acc")},
            operands={"acc": S, "a": S, "b": S},
        )
    for form, sources, function in _literal_forms(_fused, "imm32"):
        yield scalar_row(
            f"s_fma{form}_f32",
            f"s_fma{form}_f32 {{d}}, {sources}",
            partial(_on_scalars, function),
            results={"d": S},
            operands={"a": S, "b": S},
            immediates={"imm32": WORD},
        )


def rows(chip: Chip) -> Iterator[Instruction]:
    for family in (_floats, _halves, _packed):
        yield from family(chip)
    for result in ("_f32", "lo_f16", "hi_f16"):
        for kinds in product(_MIXED_SOURCES, repeat=3):
            yield from _mixed_rows(chip, result, kinds)
    # CDNA's dot products have hazards that our table lacks.
    if not chip.cdna:
        yield from _dots(chip)
    if chip.has(Feature.SCALAR_FLOATS):
        yield from _scalar_rows()
