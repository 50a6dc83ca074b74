"""Vector arithmetic, comparisons, conversions and moves."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.targets.amdgpu.chips import AGPR, SGPR, VGPR, Chip, Feature, Isa
from lowdialect.targets.amdgpu.schema import (
    FLAG,
    HALF,
    INLINE,
    INLINE_FLOAT,
    JUNK,
    S2,
    SV,
    V2,
    WORD,
    WORD_MASK,
    Function,
    S,
    Trait,
    V,
    sign_extended,
    vector_row,
    vgpr,
    word,
)
from lowdialect.targets.numbers import Array, bits_of, floats, pack_pair, signed, unpack
from lowdialect.targets.rows import Immediate, Instruction, OperandForm, Registers

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

_LOW24 = 2**24 - 1
_SHIFT = Immediate(0, 31)
_PARTS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32))
"""The first bit and the width that each selector of SDWA names."""


def _wide(a: Array) -> Array:
    return a.astype(np.uint64)


def _on_signed(function: Function) -> Function:
    return lambda *operands: function(*map(signed, operands))


def _on_floats(function: Function) -> Function:
    return lambda *operands: bits_of(function(*map(floats, operands)))


def _multiply_24(a: Array, b: Array) -> Array:
    return (a & _LOW24) * (b & _LOW24)


def flushed(values: Array) -> Array:
    return np.where(abs(values) < np.finfo(values.dtype).tiny, values * 0, values)


def _saturated(dtype: type[np.int32 | np.uint32], a: Array) -> Array:
    limits = np.iinfo(dtype)
    exact = np.nan_to_num(floats(a).astype(np.float64))
    return exact.clip(limits.min, limits.max).astype(dtype)


def _permute_bytes(high: Array, low: Array, selector: Array) -> Array:
    """Selectors 0-7 pick a byte, 8-11 spread the sign of a half, 12 is 0x00 and the rest 0xff."""
    source = _wide(high) << 32 | low
    result: Array = np.zeros(1, np.uint64)
    for shift in range(0, 32, 8):
        pick = _wide(selector >> shift & 0xFF)
        sign = (source >> pick % 4 * 16 + 15 & 1) * 0xFF
        byte = np.where(pick < 8, source >> pick % 8 * 8 & 0xFF, sign)
        result = result | np.where(pick < 12, byte, _wide(pick > 12) * 0xFF) << shift
    return result


def _field(value: Array, offset: Array, width: Array) -> Any:
    return value >> offset & (1 << width % 32) - 1


def _signed_field(value: Array, offset: Array, width: Array) -> Any:
    bits = int(width[0]) % 32
    return sign_extended((signed(value) >> int(offset[0])).view(np.uint32), bits) if bits else 0


BINARY: dict[str, Function] = {
    "v_add_u32": operator.add,
    "v_sub_u32": operator.sub,
    "v_subrev_u32": lambda a, b: b - a,
    "v_add_f32": _on_floats(operator.add),
    "v_sub_f32": _on_floats(operator.sub),
    "v_subrev_f32": _on_floats(lambda a, b: b - a),
    "v_mul_f32": _on_floats(operator.mul),
    "v_min_f32": _on_floats(np.fmin),
    "v_max_f32": _on_floats(np.fmax),
    "v_mul_lo_u32": operator.mul,
    "v_mul_hi_u32": lambda a, b: _wide(a) * b >> 32,
    "v_mul_u32_u24": _multiply_24,
    "v_min_i32": _on_signed(np.minimum),
    "v_max_i32": _on_signed(np.maximum),
    "v_min_u32": np.minimum,
    "v_max_u32": np.maximum,
    "v_and_b32": operator.and_,
    "v_or_b32": operator.or_,
    "v_xor_b32": operator.xor,
    "v_lshlrev_b32": lambda shift, value: value << shift % 32,
    "v_lshrrev_b32": lambda shift, value: value >> shift % 32,
    "v_ashrrev_i32": lambda shift, value: signed(value) >> shift % 32,
}
_WITHOUT_LITERAL = ("v_mul_lo_u32", "v_mul_hi_u32")
_NOT_COMMUTING = ("v_sub", "v_lsh", "v_ash")
_RDNA_NAMES = {f"v_{name}_u32": f"v_{name}_nc_u32" for name in ("add", "sub", "subrev")}

_TERNARY: dict[str, Function] = {
    "v_max3_f32": _on_floats(lambda a, b, c: np.fmax(np.fmax(a, b), c)),
    "v_min3_f32": _on_floats(lambda a, b, c: np.fmin(np.fmin(a, b), c)),
    "v_mad_u32_u24": lambda a, b, c: _multiply_24(a, b) + c,
    "v_add3_u32": lambda a, b, c: a + b + c,
    "v_and_or_b32": lambda a, b, c: a & b | c,
    "v_or3_b32": lambda a, b, c: a | b | c,
    "v_bfi_b32": lambda mask, a, b: mask & a | ~mask & b,
    "v_perm_b32": _permute_bytes,
}
_SHIFTING = {"v_lshl_add_u32": operator.add, "v_lshl_or_b32": operator.or_}
_TRANSCENDENTAL: dict[str, Function] = {
    "v_exp_f32": np.exp2,
    "v_log_f32": np.log2,
    "v_rcp_f32": np.reciprocal,
    "v_rcp_iflag_f32": np.reciprocal,
    "v_rsq_f32": lambda a: 1 / np.sqrt(a),
    "v_sqrt_f32": np.sqrt,
}
_UNARY: dict[str, Function] = {
    "v_cvt_f32_i32": lambda a: bits_of(signed(a)),
    "v_cvt_f32_u32": bits_of,
    "v_cvt_i32_f32": partial(_saturated, np.int32),
    "v_cvt_u32_f32": partial(_saturated, np.uint32),
    "v_not_b32": operator.invert,
}


def pure_row(
    chip: Chip,
    name: str,
    function: Function,
    operands: Mapping[str, Registers],
    *traits: Trait,
    asm: str = "",
    **facts: Any,
) -> Instruction:
    """A row whose meaning is `function` of its operands, and then of its immediates."""
    asm = asm or f"{name} {{d}}, {', '.join(f'{{{operand}}}' for operand in operands)}"
    order = tuple(facts.get("immediates", ()))

    def meaning(_: Wavefront, *values: Array, **immediates: int) -> Any:
        return function(*values, *(word(immediates[immediate]) for immediate in order))

    return vector_row(chip, name, asm, meaning, *traits, operands=operands, **facts)


def _binary(chip: Chip, name: str, function: Function) -> Iterator[Instruction]:
    """The short encoding takes an SGPR or a constant only as its first source."""
    opcode = name if chip.cdna else _RDNA_NAMES.get(name, name)
    is_float = name.endswith("f32")
    constants = {f"{name}.src0_inline": INLINE_FLOAT if is_float else INLINE}
    if name not in _WITHOUT_LITERAL:
        constants[f"{name}.lit"] = WORD
    sides = ("lhs",) if name.startswith(_NOT_COMMUTING) else ("lhs", "rhs")
    forms = [OperandForm(f"amdgpu.{key}", side, "imm32") for side in sides for key in constants]
    first = SV if is_float or name in _RDNA_NAMES else V
    make = partial(pure_row, chip, asm=f"{opcode} {{d}}, {{lhs}}, {{rhs}}")
    mnemonic = opcode if name == "v_sub_u32" else None
    yield make(name, function, {"lhs": first, "rhs": V}, forms=tuple(forms), mnemonic=mnemonic)
    if first is V:
        yield make(f"{name}.src0_sgpr", function, {"lhs": S, "rhs": V})
    for key, kind in constants.items():
        yield make(
            key,
            lambda rhs, constant: function(constant, rhs),
            {"rhs": V},
            *([Trait.LITERAL] if kind is WORD else []),
            asm=f"{opcode} {{d}}, {{imm32:bits}}, {{rhs}}",
            immediates={"imm32": kind},
        )


def _relations() -> Iterator[tuple[str, str, Function]]:
    """Each comparison's name, the hardware's name for it, and its test."""
    for relation in ("eq", "ne", "lt", "le", "gt", "ge"):
        test = getattr(operator, relation)
        ordering = relation not in ("eq", "ne")
        yield f"{'s' * ordering}{relation}_i32", f"{relation}_i32", _on_signed(test)
        if ordering:
            yield f"u{relation}_u32", f"{relation}_u32", test
        if relation != "ne":
            yield f"o{relation}_f32", f"{relation}_f32", partial(_float_test, test)
    yield "one_f32", "lg_f32", partial(_float_test, lambda a, b: (a < b) | (a > b))
    yield "ord_f32", "o_f32", partial(_float_test, lambda a, b: (a == a) & (b == b))
    yield "uno_f32", "u_f32", partial(_float_test, lambda a, b: (a != a) | (b != b))


def _float_test(test: Function, a: Array, b: Array) -> Any:
    return test(floats(a), floats(b))


def _compare(test: Function, wave: Wavefront, *operands: Array, **constants: int) -> int:
    lhs = word(constants["lhs"]) if "lhs" in constants else operands[0]
    rhs = word(constants["rhs"]) if "rhs" in constants else operands[-1]
    return wave.mask_of(test(lhs, rhs) & wave.active)


def _comparisons(chip: Chip, name: str, opcode: str, test: Function) -> Iterator[Instruction]:
    inline = replace(INLINE_FLOAT if name.endswith("f32") else INLINE, named=True)
    forms = (
        OperandForm(f"amdgpu.v_cmp_{name}.src1_inline", "rhs", "rhs"),
        OperandForm(f"amdgpu.v_cmp_{name}.src0_inline", "lhs", "lhs"),
    )
    variants: dict[str, dict[str, Any]] = {
        "": {"operands": {"lhs": V, "rhs": V}, "forms": forms},
        ".src0_sgpr": {"operands": {"lhs": S, "rhs": V}},
        ".src1_sgpr": {"operands": {"lhs": V, "rhs": S}},
        ".src0_inline": {"operands": {"rhs": V}, "immediates": {"lhs": inline}},
        ".src1_inline": {"operands": {"lhs": V}, "immediates": {"rhs": inline}},
    }
    for suffix, facts in variants.items():
        yield vector_row(
            chip,
            f"v_cmp_{name}{suffix}",
            f"v_cmp_{opcode}_e64 {{d:mask}}, {{lhs:bits}}, {{rhs:bits}}",
            partial(_compare, test),
            results={"d": S2},
            mnemonic=f"v_cmp_{opcode}{suffix.replace('.', '_')}",
            **facts,
        )


def _select(sides: Sequence[str], wave: Wavefront, *operands: Array, **constants: int) -> Array:
    *registers, mask = operands
    if_false, if_true = (word(constants[x]) if x in constants else registers.pop(0) for x in sides)
    return np.where(wave.lanes_of(mask), if_true, if_false)


def _selection(chip: Chip, suffix: str, *sides: str, **facts: Any) -> Instruction:
    """`sides` name the sources for false and for true. Each is a register, or a constant."""
    inline = replace(INLINE, named=True)
    constants = {"false_value": inline, "true_value": inline, "imm32": replace(WORD, named=True)}
    return vector_row(
        chip,
        f"v_cndmask_b32{suffix}",
        f"v_cndmask_b32_e64 {{d}}, {{{sides[0]}:bits}}, {{{sides[1]}:bits}}, {{mask:mask}}",
        partial(_select, sides),
        *[Trait.LITERAL] * sides.count("imm32"),
        operands={**{side: V for side in sides if side not in constants}, "mask": S2},
        immediates={side: constants[side] for side in sides if side in constants},
        **facts,
    )


def _selections(chip: Chip) -> Iterator[Instruction]:
    make = partial(_selection, chip)
    forms = (
        OperandForm("amdgpu.v_cndmask_b32.src0_inline", "if_false", "false_value"),
        OperandForm("amdgpu.v_cndmask_b32.src1_inline", "if_true", "true_value"),
    )
    yield make("", "if_false", "if_true", forms=forms)
    yield make(".src0_inline", "false_value", "if_true", aliases={"if_false": "false_value"})
    yield make(".src1_inline", "if_false", "true_value", aliases={"if_true": "true_value"})
    if not chip.cdna:
        yield make(".src0_lit_src1_inline", "imm32", "true_value")
        yield make(".src1_lit_src0_inline", "false_value", "imm32")


def _with_literal(function: Function, position: int, *values: Array) -> Any:
    *sources, literal = values
    sources.insert(position, literal)
    return function(*sources)


def three_sources(
    chip: Chip, name: str, function: Function, *traits: Trait
) -> Iterator[Instruction]:
    """The row, and on RDNA a form for each source with a literal in its place."""
    yield pure_row(chip, name, function, dict.fromkeys("abc", SV), *traits)
    for position, source in enumerate(() if chip.cdna else "abc"):
        yield pure_row(
            chip,
            f"{name}.src{position}_lit",
            partial(_with_literal, function, position),
            dict.fromkeys("abc".replace(source, ""), SV),
            Trait.LITERAL,
            *traits,
            asm=f"{name} {{d}}, {{a}}, {{b}}, {{c}}".replace(f"{{{source}}}", "{imm32:bits}"),
            immediates={"imm32": WORD},
        )


def _ternary(chip: Chip) -> Iterator[Instruction]:
    for name, function in _TERNARY.items():
        yield from three_sources(chip, name, function)
    for name, combine in _SHIFTING.items():
        yield pure_row(
            chip,
            name,
            lambda value, shift, other, combine=combine: combine(value << shift % 32, other),
            {"value": SV, "shift": SV, "other": SV},
            forms=(OperandForm(f"amdgpu.{name}.shift_imm", "shift", "shift"),),
        )
        yield pure_row(
            chip,
            f"{name}.shift_imm",
            lambda value, other, shift, combine=combine: combine(value << shift, other),
            {"value": SV, "other": SV},
            asm=f"{name} {{d}}, {{value}}, {{shift}}, {{other}}",
            immediates={"shift": _SHIFT},
        )


def _bit_fields(chip: Chip) -> Iterator[Instruction]:
    where = {"offset": Immediate(0, 31, named=True), "width": Immediate(0, 32, named=True)}
    make = partial(pure_row, chip)
    for name, field in (("v_bfe_u32", _field), ("v_bfe_i32", _signed_field)):
        asm = f"{name} {{d}}, {{value}}, {{offset}}, {{width}}"
        yield make(f"{name}.offset_width_inline", field, {"value": SV}, asm=asm, immediates=where)
    yield make(
        "v_bfe_u32.offset_0_width_16_low16",
        lambda value: value & 0xFFFF,
        {"value": HALF},
        asm="v_bfe_u32 {d}, {value}, 0, 16",
    )
    for suffix, source, shift in (
        ("vop3_imm", SV, INLINE),
        ("src0_16_low16", HALF, Immediate(16, 16, default=16)),
    ):
        yield make(
            f"v_lshlrev_b32.{suffix}",
            lambda value, shift: value << shift % 32,
            {"value": source},
            asm="v_lshlrev_b32 {d}, {imm32}, {value}",
            immediates={"imm32": shift},
        )
    if chip.cdna:
        yield _sub_dword_move(chip)


def _move_part(source: Array, *immediates: Array) -> Any:
    """The result's other bits are zero, or zero below and the sign above, or left as they were."""
    dst_sel, dst_unused, src0_sel, src0_sext = (int(each[0]) for each in immediates)
    first, bits = _PARTS[src0_sel]
    value = sign_extended(source >> first, bits) if src0_sext else source >> first & 2**bits - 1
    first, bits = _PARTS[dst_sel]
    written = 2**bits - 1 << first
    if dst_unused == 1:
        return sign_extended(value, bits) << first
    return value << first & written | (JUNK & ~written if dst_unused else 0)


def _sub_dword_move(chip: Chip) -> Instruction:
    part = Immediate(0, len(_PARTS) - 1, default=len(_PARTS) - 1)
    unused = Immediate(0, 2, default=0)
    return pure_row(
        chip,
        "v_mov_b32_sdwa",
        _move_part,
        {"source": SV},
        Trait.SELECTS_HALVES,
        asm="v_mov_b32_sdwa {d}, {src0_sext:sext}{source}{src0_sext:close} "
        "dst_sel:{dst_sel:part} dst_unused:{dst_unused:unused} src0_sel:{src0_sel:part}",
        immediates={"dst_sel": part, "dst_unused": unused, "src0_sel": part, "src0_sext": FLAG},
    )


def _newer_floats(chip: Chip) -> Iterator[Instruction]:
    """CDNA's arithmetic on pairs of registers, and IEEE 754-2019's extrema, which keep a NaN."""
    pairs = dict.fromkeys("ab", Registers((SGPR, VGPR), 2))
    for name in ("add", "mul") if chip.cdna else ():
        function = BINARY[f"v_{name}_f32"]
        key = f"v_pk_{name}_f32"
        yield pure_row(chip, key, function, pairs, Trait.SELECTS_HALVES, results={"d": V2})
    if chip.has(Feature.CDNA4) or chip.isa is Isa.GFX12:
        for name, pick in (("v_maximum3_f32", np.maximum), ("v_minimum3_f32", np.minimum)):
            function = _on_floats(lambda a, b, c, pick=pick: pick(pick(a, b), c))
            yield pure_row(chip, name, function, dict.fromkeys("abc", SV))


def _one_source(chip: Chip) -> Iterator[Instruction]:
    for name, function in _UNARY.items():
        yield pure_row(chip, name, function, {"source": SV})
    for name, function in _TRANSCENDENTAL.items():
        # These take denormals for zero, and give none, whatever the kernel's mode.
        flushing = _on_floats(lambda a, function=function: flushed(function(flushed(a))))
        yield pure_row(chip, name, flushing, {"source": SV}, Trait.TRANSCENDENTAL)


def _narrow_floats(chip: Chip) -> Iterator[Instruction]:
    """RDNA's short encodings reach the halves of only 128 registers, hence `_e64`."""
    yield pure_row(
        chip,
        "v_cvt_f16_f32",
        lambda a: floats(a).astype(np.float16).view(np.uint16),
        {"source": SV},
        asm="v_cvt_f16_f32_e64 {d}, {source}",
        results={"d": HALF},
    )
    yield pure_row(
        chip,
        "v_cvt_f32_f16",
        lambda a: bits_of(unpack(a, "f16")[:, 0]),
        {"source": HALF},
        asm="v_cvt_f32_f16_e64 {d}, {source}",
    )
    yield pure_row(chip, "v_pack_b32_f16", _pack_halves, {"low": HALF, "high": HALF})
    if chip.has(Feature.CDNA4):
        yield pure_row(
            chip,
            "v_cvt_pk_bf16_f32",
            _round_to_bf16,
            {"low": SV, "high": SV},
        )


def _round_to_bf16(*sources: Array) -> Array:
    low, high = np.broadcast_arrays(*sources)
    return pack_pair(low, high, "bf16")


def _pack_halves(*halves: Array) -> Array:
    """It is a float instruction, which quiets NaNs; other bits are packed by `v_perm_b32`."""
    low, high = (np.where(half & 0x7FFF > 0x7C00, half | 0x200, half) & 0xFFFF for half in halves)
    return low | high << 16


def _add_with_carry(wave: Wavefront, lhs: Array, rhs: Array, *carry: Array) -> tuple[Array, int]:
    total = _wide(lhs) + rhs + (wave.lanes_of(carry[0]) if carry else 0)
    return total, wave.mask_of((total > WORD_MASK) & wave.active)


def _multiply_wide(wave: Wavefront, a: Array, b: Array, addend: Array) -> tuple[Array, int]:
    product = _wide(a) * b
    total = product + (_wide(addend[1]) << 32 | addend[0])
    return np.stack([total, total >> 32]), wave.mask_of((total < product) & wave.active)


def _wide_arithmetic(chip: Chip) -> Iterator[Instruction]:
    add = partial(vector_row, chip, meaning=_add_with_carry, results={"d": V, "carry_out": S2})
    common = "{d}, {carry_out:mask}, {lhs}, {rhs}"
    yield add("v_add_co_u32", f"v_add_co_u32 {common}", operands={"lhs": SV, "rhs": SV})
    opcode = "v_addc_co_u32" if chip.cdna else "v_add_co_ci_u32"
    yield add(
        "v_add_co_ci_u32",
        f"{opcode} {common}, {{carry:mask}}",
        operands={"lhs": SV, "rhs": SV, "carry": S2},
        mnemonic=opcode,
    )
    yield vector_row(
        chip,
        "v_mad_u64_u32",
        "v_mad_u64_u32 {d}, {carry_out:mask}, {a}, {b}, {addend}",
        _multiply_wide,
        # RDNA3 computes a wrong result if it overlaps a source.
        results={"d": vgpr(2, early_clobber=chip.isa is Isa.GFX11), "carry_out": S2},
        operands={"a": SV, "b": SV, "addend": Registers((SGPR, VGPR), 2)},
    )


def _moves(chip: Chip) -> Iterator[Instruction]:
    accumulator = Registers((AGPR,))
    copies = [("v_mov_b32_copy", SV, V), ("v_mov_b32_copy.low16", HALF, HALF)]
    constants = [("v_mov_b32", WORD, V)]
    if chip.cdna:
        copies += [
            ("v_mov_b64_copy", Registers((SGPR, VGPR), 2), V2),
            ("v_accvgpr_read_b32", accumulator, V),
            ("v_accvgpr_write_b32", SV, accumulator),
            ("v_accvgpr_mov_b32", accumulator, accumulator),
        ]
        constants += [("v_accvgpr_write_b32.src0_inline", INLINE, accumulator)]
    for name, source, result in copies:
        yield vector_row(
            chip,
            name,
            f"{name.partition('_copy')[0]} {{d}}, {{source}}",
            lambda _, source: source,
            results={"d": result},
            operands={"source": source},
        )
    for name, kind, result in constants:
        yield vector_row(
            chip,
            name,
            f"{name.partition('.')[0]} {{d}}, {{imm32:bits}}",
            lambda _, imm32: imm32,
            results={"d": result},
            immediates={"imm32": kind},
            constant="imm32",
        )


def rows(chip: Chip) -> Iterator[Instruction]:
    for name, function in BINARY.items():
        yield from _binary(chip, name, function)
    for relation in _relations():
        yield from _comparisons(chip, *relation)
    families = (_selections, _ternary, _bit_fields, _one_source, _narrow_floats, _wide_arithmetic)
    for family in (*families, _newer_floats, _moves):
        yield from family(chip)
