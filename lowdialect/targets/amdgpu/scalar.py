"""Scalar arithmetic, and the instructions that set `exec` and `m0`. Meanings use Python's ints."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from lowdialect.targets.amdgpu.chips import EXEC, SCC, Chip, Feature
from lowdialect.targets.amdgpu.schema import (
    CONDITION,
    INLINE,
    LDS_BASE,
    S2,
    WORD,
    WORD_MASK,
    Function,
    S,
    Trait,
    integer,
    row,
    sign_extended,
)
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Effect, Instruction, OperandForm, Registers

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront


def _signed(value: int) -> int:
    return value - (value >> 31 << 32)


def _on_signed(function: Function) -> Function:
    return lambda a, b: function(_signed(a), _signed(b))


def _carrying(function: Function) -> Function:
    return lambda *operands: (exact := function(*operands), not 0 <= exact <= WORD_MASK)


def _testing(function: Function, bits: int = 32) -> Function:
    return lambda a, b: (result := function(a, b) % (1 << bits), result != 0)


def _choosing(prefers_first: Function) -> Function:
    return lambda a, b: (a, True) if prefers_first(a, b) else (b, False)


def _field(value: int, where: int) -> int:
    """`where` has the offset in its low five bits, and the width from bit 16."""
    return value >> where % 32 & (1 << (where >> 16 & 0x7F)) - 1


def _signed_field(value: int, where: int) -> int:
    width = where >> 16 & 0x7F
    return int(sign_extended(_field(_signed(value), where), width)) if width else 0


# Each gives its result and the new scc.
_SETTING_SCC: dict[str, Function] = {
    "s_add_u32": _carrying(operator.add),
    "s_sub_u32": _carrying(operator.sub),
    "s_min_u32": _choosing(operator.lt),
    "s_max_u32": _choosing(operator.gt),
    "s_min_i32": _choosing(_on_signed(operator.lt)),
    "s_max_i32": _choosing(_on_signed(operator.gt)),
    "s_and_b32": _testing(operator.and_),
    "s_or_b32": _testing(operator.or_),
    "s_xor_b32": _testing(operator.xor),
    "s_lshl_b32": _testing(lambda a, b: a << b % 32),
    "s_lshr_b32": _testing(lambda a, b: a >> b % 32),
    "s_ashr_i32": _testing(lambda a, b: _signed(a) >> b % 32),
    "s_bfe_u32": _testing(_field),
    "s_bfe_i32": _testing(_signed_field),
}
_LEAVING_SCC: dict[str, Function] = {
    "s_mul_i32": operator.mul,
    "s_mul_hi_u32": lambda a, b: a * b >> 32,
    "s_mul_hi_i32": _on_signed(lambda a, b: a * b >> 32),
}
_ON_PAIRS: dict[str, Function] = {
    "s_and_b64": operator.and_,
    "s_or_b64": operator.or_,
    "s_xor_b64": operator.xor,
    "s_andn2_b64": lambda a, b: a & ~b,
}
_RELATIONS = {"eq": "eq", "lg": "ne", "lt": "lt", "le": "le", "gt": "gt", "ge": "ge"}
_COMMUTING = ("s_add_", "s_mul_", "s_and_", "s_or_", "s_xor_")
_add_with_carry = _carrying(lambda a, b, carry: a + b + carry)


def scalar_row(name: str, asm: str, meaning: Function, **facts: Any) -> Instruction:
    return row(name, asm, meaning, (Trait.SALU,), **facts)


def _numbers(operands: tuple[Array, ...], immediates: dict[str, int]) -> list[int]:
    return [*map(integer, operands), *(value & WORD_MASK for value in immediates.values())]


def _plain(function: Function, _: Wavefront, *operands: Array, **immediates: int) -> Any:
    return function(*_numbers(operands, immediates))


def _setting_scc(function: Function, wave: Wavefront, *operands: Array, **immediates: int) -> Any:
    result, wave.scc = function(*_numbers(operands, immediates))
    return result


def _add_implicit_carry(wave: Wavefront, *operands: Array, **immediates: int) -> Any:
    result, wave.scc = _add_with_carry(*_numbers(operands, immediates), wave.condition())
    return result


def _binary(
    name: str, meaning: Function, result: Registers = S, lhs: Registers = S, **facts: Any
) -> Iterator[Instruction]:
    """An instruction, and its `.rhs_inline` and `.lit` forms, which take a constant second."""
    head = f"{name} {{lhs}}" if result is CONDITION else f"{name} {{d}}, {{lhs}}"
    constants = {f"{name}.rhs_inline": INLINE, f"{name}.lit": WORD}
    sides = ("rhs", "lhs") if name.startswith(_COMMUTING) else ("rhs",)
    forms = [OperandForm(f"amdgpu.{key}", side, "imm32") for side in sides for key in constants]
    make: Function = partial(scalar_row, meaning=meaning, results={"d": result}, **facts)
    yield make(name, f"{head}, {{rhs}}", operands={"lhs": lhs, "rhs": S}, forms=tuple(forms))
    for key, kind in constants.items():
        yield make(
            key, f"{head}, {{imm32:bits}}", operands={"lhs": lhs}, immediates={"imm32": kind}
        )


def _arithmetic() -> Iterator[Instruction]:
    for name, function in _SETTING_SCC.items():
        yield from _binary(name, partial(_setting_scc, function), writes_state=(SCC,))
    for name, function in _LEAVING_SCC.items():
        yield from _binary(name, partial(_plain, function))
    yield from _binary("s_addc_u32", _add_implicit_carry, reads_state=(SCC,), writes_state=(SCC,))
    for spelling, relation in _RELATIONS.items():
        test = getattr(operator, relation)
        yield from _binary(f"s_cmp_{spelling}_u32", partial(_plain, test), CONDITION)
        yield from _binary(f"s_cmp_{spelling}_i32", partial(_plain, _on_signed(test)), CONDITION)


def _wide_arithmetic() -> Iterator[Instruction]:
    """Register pairs, and a 64-bit add whose carry is a value that no pass can lose track of."""
    for name, function in _ON_PAIRS.items():
        yield scalar_row(
            name,
            f"{name} {{d}}, {{lhs}}, {{rhs}}",
            partial(_setting_scc, _testing(function, 64)),
            results={"d": S2},
            operands={"lhs": S2, "rhs": S2},
            writes_state=(SCC,),
        )
    for name, test in (("s_cmp_eq_u64", operator.eq), ("s_cmp_lg_u64", operator.ne)):
        yield scalar_row(
            name,
            f"{name} {{lhs}}, {{rhs}}",
            partial(_plain, test),
            results={"d": CONDITION},
            operands={"lhs": S2, "rhs": S2},
        )
    for name, shift in (("s_lshl_b64", operator.lshift), ("s_lshr_b64", operator.rshift)):
        shifted = _testing(lambda a, b, shift=shift: shift(a, b % 64), 64)
        yield from _binary(name, partial(_setting_scc, shifted), S2, S2, writes_state=(SCC,))
    yield scalar_row(
        "s_add_u32.carry",
        "s_add_u32 {d}, {lhs}, {rhs}",
        partial(_plain, _SETTING_SCC["s_add_u32"]),
        results={"d": S, "carry": CONDITION},
        operands={"lhs": S, "rhs": S},
    )
    yield scalar_row(
        "s_addc_u32.carry",
        "s_addc_u32 {d}, {lhs}, {rhs}",
        partial(_setting_scc, _add_with_carry),
        results={"d": S},
        operands={"lhs": S, "rhs": S, "carry": CONDITION},
        writes_state=(SCC,),
    )


def _moves() -> Iterator[Instruction]:
    same = partial(_plain, int)
    for name, result in (("s_mov_b32", S), ("s_mov_b32_m0.imm", LDS_BASE)):
        asm = "s_mov_b32 {d}, {imm32:bits}"
        literal = {"imm32": WORD}
        yield scalar_row(
            name, asm, same, results={"d": result}, immediates=literal, constant="imm32"
        )
    yield scalar_row(
        "s_mov_b32_m0",
        "s_mov_b32 {d}, {source}",
        same,
        results={"d": LDS_BASE},
        operands={"source": S},
        forms=(OperandForm("amdgpu.s_mov_b32_m0.imm", "source", "imm32"),),
    )
    for bits, kind in ((32, S), (64, S2)):
        yield scalar_row(
            f"s_mov_b{bits}_copy",
            f"s_mov_b{bits} {{d}}, {{source}}",
            same,
            results={"d": kind},
            operands={"source": kind},
        )
        yield scalar_row(
            f"s_cselect_b{bits}",
            f"s_cselect_b{bits} {{d}}, {{if_true}}, {{if_false}}",
            lambda _, if_true, if_false, condition: if_true if condition[0] else if_false,
            results={"d": kind},
            operands={"if_true": kind, "if_false": kind, "condition": CONDITION},
        )
    yield scalar_row(
        "s_cselect_b64.mask",
        "s_cselect_b64 {d}, -1, 0",
        lambda _, condition: -int(condition[0]),
        results={"d": S2},
        operands={"condition": CONDITION},
    )
    for suffix, rhs, facts in (
        ("", "{rhs}", {"operands": {"lhs": S, "rhs": S}}),
        (".lit", "{imm32:bits}", {"operands": {"lhs": S}, "immediates": {"imm32": WORD}}),
    ):
        yield scalar_row(
            f"s_add_u32_m0{suffix}",
            f"s_add_u32 {{d}}, {{lhs}}, {rhs}",
            partial(_setting_scc, _SETTING_SCC["s_add_u32"]),
            results={"d": LDS_BASE},
            writes_state=(SCC,),
            **facts,
        )


def _save_and_narrow(wave: Wavefront, mask: Array) -> tuple[int, bool]:
    before = wave.mask_of(wave.active)
    return before, wave.set_exec(wave.active & wave.lanes_of(mask))


def _exec_rows() -> Iterator[Instruction]:
    """Loom names these `b64` in either wave size; in wave32 they are spelled on `exec_lo`."""
    writer = partial(scalar_row, effects=Effect.ORDERS | Effect.CONVERGENT, writes_state=(EXEC,))
    yield writer(
        "s_and_saveexec_b64",
        "s_and_saveexec_b{lanes} {d:mask}, {mask:mask}",
        _save_and_narrow,
        results={"d": S2, "any": CONDITION},
        operands={"mask": S2},
        reads_state=(EXEC,),
    )
    yield writer(
        "s_xor_b64_exec",
        "s_xor_b{lanes} {exec}, {exec}, {mask:mask}",
        lambda wave, mask: wave.set_exec(wave.active ^ wave.lanes_of(mask)),
        results={"any": CONDITION},
        operands={"mask": S2},
        reads_state=(EXEC,),
    )
    yield writer(
        "s_mov_b64_exec",
        "s_mov_b{lanes} {exec}, {mask:mask}",
        lambda wave, mask: wave.set_exec(wave.lanes_of(mask)),
        operands={"mask": S2},
    )
    yield writer(
        "s_mov_b64_exec.full",
        "s_mov_b{lanes} {exec}, -1",
        lambda wave: wave.set_exec(wave.active | True),
    )
    yield scalar_row(
        "s_mov_b64_exec_read",
        "s_mov_b{lanes} {d:mask}, {exec}",
        lambda wave: wave.mask_of(wave.active),
        results={"d": S2},
        reads_state=(EXEC,),
        effects=Effect.CONVERGENT,
    )


def _workgroup_id(axis: int, wave: Wavefront) -> int:
    if axis:
        wave.scc = bool(wave.workgroup.id[axis])
    return wave.workgroup.id[axis]


def _workgroup_ids() -> Iterator[Instruction]:
    """Each has the key of the live-in that it stands for. y and z share a register."""
    reads = ("s_mov_b32 {d}, ttmp9", "s_and_b32 {d}, ttmp7, 0xffff", "s_lshr_b32 {d}, ttmp7, 16")
    for axis, asm in enumerate(reads):
        name = f"workgroup_id.{'xyz'[axis]}"
        clobbers = (SCC,) if axis else ()
        meaning = partial(_workgroup_id, axis)
        yield scalar_row(name, asm, meaning, results={"d": S}, writes_state=clobbers)


def rows(chip: Chip) -> Iterator[Instruction]:
    if chip.has(Feature.IDS_IN_TRAP_REGISTERS):
        yield from _workgroup_ids()
    for family in (_arithmetic, _wide_arithmetic, _moves, _exec_rows):
        yield from family()
