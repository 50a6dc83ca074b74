"""The one table of hazards: where hardware does not wait, so that software must.

An instruction casts a `Shadow` over the next few. Whoever walks code carries a set of shadows:

    shadows = frozenset()
    for then in instructions:                           # `Issued` records, one object for each op
        while hazard := unmet(chip, shadows, then):     # report it, or pad it:
            padding = Issued(table.rows[hazard.hint], immediates=hazard.immediates)
            shadows = advance(chip, shadows, padding)
        shadows = advance(chip, shadows, then)

Where paths meet, take the union of their shadows. Shadows fade, so that reaches a fixed point in a
loop. A branch counts as nothing, since one that falls through is not emitted.

On CDNA the padding is `s_nop`. A *wait state* is one instruction between the two, and `s_nop N` is
N + 1 of them; `wait_states` is that table. One more rule looks at a whole *clause*, a run of
adjacent vector (or scalar) memory instructions. After a page fault the hardware replays the clause,
so once it holds a load it must neither store nor overwrite any of its own sources.

RDNA3 in wave32 counts no wait states. A WMMA that takes the previous WMMA's result as A or B needs
a `v_nop`, and VALU that reads a recent transcendental's result needs an `s_waitcnt_depctr`.

RDNA4 keeps the rule for WMMA, and has one for SGPRs. Once VALU has read one of an aligned pair,
that pair is *watched* for the rest of the wave: after an ALU writes to it, a read needs an
`s_wait_alu`, unless a buffer access or a scalar load lies between. Only SALU may read a result of
VALU at once.

The numbers are those of LLVM 22's hazard recogniser. Its rules for VALU that writes `exec`, and for
an MFMA whose C is not its D, are absent, because no row does those.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lowdialect.targets.amdgpu.chips import M0, Chip, Feature
from lowdialect.targets.amdgpu.issued import SCALAR_BITS, VECTOR_BITS, Issued, RegisterSpan
from lowdialect.targets.amdgpu.schema import Trait, changes_nothing, row

WINDOW = 20
"""No hazard but the clause rule reaches over more wait states."""

_M0_BITS = RegisterSpan(M0).bits
_CYCLES_PER_PASS = 4
_LONGEST_NOP = 16
_TRANSCENDENTAL_REACH = 5
_VALU_RESULTS = 0xF000
"""The field of `s_waitcnt_depctr` that counts unfinished VALU results."""
_SALU_SGPRS = 0x0001
_VALU_SGPRS = 0x0E00
"""Those of `s_wait_alu` that count unfinished writes of SGPRs."""
_WAITS_FOR_NOTHING = 0xFF9F
_EVEN_SGPRS = SCALAR_BITS // 3
_ANY_VALU = Issued(row("valu", "", changes_nothing))
_FACTORS = ("a", "b", "index", "a_scale", "b_scale")
"""The operands of a multiply other than its accumulator."""
_MEMORY = frozenset((Trait.VMEM, Trait.LDS))
_FORWARDED_TO = frozenset((Trait.VALU, Trait.TO_LDS))
"""LLVM counts a load to LDS as VALU."""
_CLAUSE_KINDS = frozenset((Trait.VMEM, Trait.SMEM))


class Shadow(NamedTuple):
    """An instruction that may still harm a later one, and what has issued since."""

    first: Issued
    since: int = 0
    """Wait states on CDNA; VALU instructions on RDNA."""
    transcendentals: int = 0
    in_clause: bool = False
    watched: int = 0
    """The SGPRs that are watched, in the one shadow whose `first` is `_ANY_VALU`."""


Shadows = frozenset[Shadow]


class Hazard(NamedTuple):
    """A broken rule of spacing between two instructions, and the padding that would satisfy it."""

    first: Issued
    need: str
    """What must come between the two, in words."""
    hint: str
    """The key of the row to put before the second, with these `immediates`."""
    immediates: Mapping[str, int]

    def describe(self) -> str:
        """A sentence about the second instruction, less its subject."""
        numbers = (f" {value if value < 16 else hex(value)}" for value in self.immediates.values())
        hint = self.hint.removeprefix("amdgpu.") + "".join(numbers)
        return (
            f"follows {self.first.row.key} too closely: it needs {self.need}; put {hint} before it"
        )


def wait_states(chip: Chip, first: Issued, then: Issued) -> int:
    """How many instructions must issue between the two."""
    return max(_required(chip, first, then), default=0) if chip.cdna else 0


def _required(chip: Chip, first: Issued, then: Issued) -> Iterator[int]:
    if Trait.MFMA in first.traits:
        yield from _after_mfma(chip, first, then)
    elif Trait.VALU in first.traits:
        yield from _after_valu(first, then)
    if first.writes & then.reads & _M0_BITS and Trait.USES_M0 in then.traits:
        yield 1
    # DPP reads its destination too, for the lanes that it may leave alone.
    if Trait.DPP in then.traits and first.writes & (then.reads | then.writes):
        yield 2
    if _is_wide_store(first) and Trait.VALU in then.traits and first.bits("value") & then.writes:
        yield 2


def _is_wide_store(instruction: Issued) -> bool:
    return Trait.VMEM in instruction.traits and instruction.bits("value").bit_count() > 2


def _after_valu(first: Issued, then: Issued) -> Iterator[int]:
    passed = first.writes & then.reads
    if passed & SCALAR_BITS:
        if Trait.VMEM in then.traits:
            yield 5
        if Trait.VALU in then.traits:
            yield 4 if passed & then.bits("lane") else 2
    is_valu = then.traits & _FORWARDED_TO
    if Trait.SELECTS_HALVES in first.traits and is_valu and first.writes & (passed | then.writes):
        yield 1
    if passed & VECTOR_BITS:
        if Trait.MFMA in then.traits:
            yield 2
        if Trait.READS_LANE in then.traits:
            yield 1
        if is_valu and Trait.TRANSCENDENTAL in first.traits - then.traits:
            yield 1


def _passes(mfma: Issued) -> int:
    return mfma.row.cost.occupancy // _CYCLES_PER_PASS


def _after_mfma(chip: Chip, first: Issued, then: Issued) -> Iterator[int]:
    passes = _passes(first)
    forwarded = passes + 1 + chip.has(Feature.SLOW_MFMA_RESULTS)
    written = forwarded + 2
    if Trait.MFMA in then.traits:
        accumulator = then.bits("acc")
        chained = accumulator == first.writes and _passes(then) == passes
        if first.writes & accumulator and not chained:
            yield forwarded
        if first.writes & then.bits(*_FACTORS):
            yield written
    elif first.writes & (then.reads | then.writes):
        # C is always D or the constant 0, so this also covers overwriting a C that is being read.
        yield written


def _reach(chip: Chip, first: Issued) -> int:
    """A bound on `wait_states(chip, first, ...)`."""
    if Trait.MFMA in first.traits:
        return _passes(first) + 3 + chip.has(Feature.SLOW_MFMA_RESULTS)
    if Trait.VALU in first.traits and first.writes & SCALAR_BITS:
        return 5
    return 2 if first.writes & (VECTOR_BITS | _M0_BITS) or _is_wide_store(first) else 0


def _replay_conflict(shadows: Shadows, then: Issued) -> Issued | None:
    """A load in the clause that `then` would join, if the clause could not be replayed then."""
    if not (kind := then.traits & _CLAUSE_KINDS):
        return None
    clause = [s.first for s in shadows if s.in_clause and kind <= s.first.traits]
    reads = then.reads
    writes = then.writes
    for member in clause:
        reads = reads | member.reads
        writes = writes | member.writes
    if Trait.STORE not in then.traits and not reads & writes:
        return None
    return max((member for member in clause if member.writes), key=_stable_order, default=None)


def _stable_order(instruction: Issued) -> tuple[int, int, str]:
    return instruction.writes, instruction.reads, instruction.row.key


def _unmet_on_gfx9(chip: Chip, shadows: Shadows, then: Issued) -> Hazard | None:
    accessed = then.reads | then.writes
    short = [
        (needed - since, needed, first)
        for first, since, *_ in shadows
        if (first.writes & accessed or first.reads & then.writes)
        and (needed := wait_states(chip, first, then)) > since
    ]
    if short:
        missing, needed, first = max(short, key=lambda s: (s[0], s[1], _stable_order(s[2])))
        need = f"{needed} wait state{'s' * (needed > 1)}, but has {needed - missing}"
        return Hazard(first, need, "amdgpu.s_nop", {"extra": min(missing, _LONGEST_NOP) - 1})
    if load := _replay_conflict(shadows, then):
        need = "an instruction that ends the run of loads, which a page fault may replay"
        return Hazard(load, need, "amdgpu.s_nop", {"extra": 0})
    return None


def _unmet_on_gfx11(chip: Chip, shadows: Shadows, then: Issued) -> Hazard | None:
    if not shadows or Trait.VALU not in then.traits:
        return None
    for first in sorted((shadow.first for shadow in shadows), key=_stable_order):
        if Trait.TRANSCENDENTAL in first.traits:
            if first.writes & then.reads:
                wait = {"depctr": 0xFFFF & ~_VALU_RESULTS}
                return Hazard(first, "a wait for its result", "amdgpu.s_waitcnt_depctr", wait)
        elif hazard := _after_wmma(first, then):
            return hazard
    return None


def _after_wmma(first: Issued, then: Issued) -> Hazard | None:
    if Trait.WMMA in first.traits & then.traits and first.writes & then.bits(*_FACTORS):
        return Hazard(first, "a VALU instruction", "amdgpu.v_nop", {})
    return None


def _sgpr_field(writer: Issued) -> int:
    return _VALU_SGPRS if Trait.VALU in writer.traits else _SALU_SGPRS


def _unmet_on_gfx12(chip: Chip, shadows: Shadows, then: Issued) -> Hazard | None:
    is_valu = Trait.VALU in then.traits
    if not is_valu and Trait.SALU not in then.traits:
        return None
    feeding = sorted((s.first for s in shadows if s.first.writes & then.reads), key=_stable_order)
    writers = [
        first
        for first in feeding
        if first.writes & then.reads & SCALAR_BITS and (is_valu or Trait.SALU in first.traits)
    ]
    if writers:
        wait = {"depctr": _WAITS_FOR_NOTHING & ~sum(set(map(_sgpr_field, writers)))}
        return Hazard(writers[0], "a wait for its result", "amdgpu.s_wait_alu", wait)
    return next(filter(None, (_after_wmma(first, then) for first in feeding)), None)


def unmet(chip: Chip, shadows: Shadows, then: Issued) -> Hazard | None:
    """A hazard that `then` would run into. On CDNA it is the worst."""
    rule = chip.isa.pick(gfx9=_unmet_on_gfx9, gfx11=_unmet_on_gfx11, gfx12=_unmet_on_gfx12)
    return rule(chip, shadows, then)


def _advance_on_gfx9(chip: Chip, shadows: Shadows, then: Issued) -> Iterator[Shadow]:
    states = 1 + then.immediates.get("extra", 0)
    kind = then.traits & _CLAUSE_KINDS
    for first, since, _, in_clause, _ in shadows:
        in_clause = in_clause and bool(kind & first.traits)
        if in_clause or since + states < _reach(chip, first):
            yield Shadow(first, min(since + states, WINDOW), 0, in_clause)
    if kind or _reach(chip, then):
        yield Shadow(then, in_clause=bool(kind))


def _advance_on_gfx11(chip: Chip, shadows: Shadows, then: Issued) -> Iterator[Shadow]:
    is_valu = Trait.VALU in then.traits
    is_slow = Trait.TRANSCENDENTAL in then.traits
    # A memory instruction waits for all VALU results by itself.
    drains = then.traits & _MEMORY or not then.immediates.get("depctr", ~0) & _VALU_RESULTS
    for first, since, transcendentals, *_ in shadows:
        shadow = Shadow(first, since + is_valu, transcendentals + is_slow)
        if Trait.WMMA in first.traits:
            if not shadow.since:
                yield shadow
        elif not drains and shadow.since <= _TRANSCENDENTAL_REACH and shadow.transcendentals <= 1:
            yield shadow
    if Trait.WMMA in then.traits or (is_slow and chip.has(Feature.TRANSCENDENTAL_HAZARD)):
        yield Shadow(then)


def _pairs(registers: int) -> int:
    """The aligned pairs of SGPRs that `registers` touch."""
    return ((registers | registers >> 1) & _EVEN_SGPRS) * 0b11


def _advance_on_gfx12(chip: Chip, shadows: Shadows, then: Issued) -> Iterator[Shadow]:
    is_valu = Trait.VALU in then.traits
    drains = Trait.SMEM in then.traits or "resource" in then.row.operands
    unfinished = 0 if drains else then.immediates.get("depctr", ~0)
    watched = _pairs(then.reads & SCALAR_BITS) if is_valu else 0
    for shadow in shadows:
        if shadow.first is _ANY_VALU:
            watched |= shadow.watched
        elif Trait.WMMA in shadow.first.traits:
            if not is_valu:
                yield shadow
        elif unfinished & _sgpr_field(shadow.first):
            yield shadow
    if watched:
        yield Shadow(_ANY_VALU, watched=watched)
    is_alu = is_valu or Trait.SALU in then.traits
    if Trait.WMMA in then.traits or (is_alu and then.writes & watched):
        yield Shadow(then)


def advance(chip: Chip, shadows: Shadows, then: Issued) -> Shadows:
    """The shadows that stand once `then` has issued."""
    if Trait.HINT in then.traits:
        return shadows
    rule = chip.isa.pick(gfx9=_advance_on_gfx9, gfx11=_advance_on_gfx11, gfx12=_advance_on_gfx12)
    return frozenset(rule(chip, shadows, then))
