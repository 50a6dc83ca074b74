"""The schema of instruction tables.

One `Instruction` row holds all that is known about an instruction. The verifier, the schedulers,
the emitter and the simulator read the same row, so they cannot disagree.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import cached_property
from typing import Any, Literal

from lowdialect.algorithms.op_desc import ResourceKind


@dataclass(frozen=True)
class RegisterClass:
    """A kind of register, such as `amdgpu.vgpr`. A value is a range of its units."""

    name: str
    bits: int
    per_lane: bool
    capacity: int | None = None
    """How many units a wave has, or None where a later compiler allocates them."""


class Part(Enum):
    """Which bits of a register an operand reads, or a result writes."""

    WHOLE = "whole"
    LOW16 = "low16"


@dataclass(frozen=True)
class Registers:
    """The type of an operand or a result: `units` consecutive registers of one of `classes`."""

    classes: tuple[str, ...]
    units: int = 1
    part: Part = Part.WHOLE
    tied: str | None = None
    """For a result: the operand whose registers it takes over."""
    early_clobber: bool = False
    """For a result: it may share no register with an operand that it is not tied to."""

    def admits(self, kind: str, units: int) -> bool:
        return units == self.units and kind in self.classes


@dataclass(frozen=True)
class Immediate:
    """An integer in the instruction itself. One with a default is written by name."""

    low: int
    high: int
    default: int | None = None
    named: bool = False
    """Written by name in the short syntax, although it has no default."""
    choices: frozenset[int] | None = None
    """Where only some values of the range can be encoded."""
    is_symbol: bool = False
    """It is written `@name`, and the linker gives it a value."""

    @property
    def positional(self) -> bool:
        return self.default is None and not self.named

    def accepts(self, value: int) -> bool:
        return self.low <= value <= self.high and (self.choices is None or value in self.choices)


class Effect(Flag):
    """What an instruction does beside turning operands into results."""

    NONE = 0
    READS_GLOBAL = auto()
    WRITES_GLOBAL = auto()
    READS_SHARED = auto()
    WRITES_SHARED = auto()
    ORDERS = auto()
    """A wait, barrier, fence or hint: never removed, and no memory access crosses it."""
    ALLOCATES = auto()
    """The result is meant for a tie to consume, so two equal ones must stay two."""
    CONVERGENT = auto()
    """Depends on which lanes run it, so it stays in its own region."""


@dataclass(frozen=True)
class Cost:
    """An instruction's estimated cycles. They steer the schedulers, and never bear on safety."""

    unit: ResourceKind
    occupancy: int = 1
    latency: int = 4


@dataclass(frozen=True)
class OperandForm:
    """An instruction's immediate form: the row `key` takes a constant `operand` as `immediate`.

    Its operands are this row's other operands, in the same order.
    """

    key: str
    operand: str
    immediate: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Instruction:
    """One machine instruction, as a *row* of a descriptor set. `low.op<key>` names it."""

    key: str
    asm: str
    """A `str.format` pattern over the names of results, operands and immediates."""
    meaning: Callable[..., Any]
    """`meaning(wave, *operands, **immediates)` computes its results on NumPy arrays."""
    cost: Cost
    results: Mapping[str, Registers] = field(default_factory=dict)
    operands: Mapping[str, Registers] = field(default_factory=dict)
    immediates: Mapping[str, Immediate] = field(default_factory=dict)
    effects: Effect = Effect.NONE
    reads_state: tuple[str, ...] = ()
    """Register classes that it reads without an operand, such as `amdgpu.exec`."""
    writes_state: tuple[str, ...] = ()
    counter: str | None = None
    """The name of the `Counter` that it completes on: it is unfinished until a wait on that."""
    passes_through: bool = False
    """It takes any number of further operands and returns each, tied: a wait retires them so."""
    forms: tuple[OperandForm, ...] = ()
    constant: str | None = None
    """The immediate whose bits are the result, in a row that only makes a constant."""
    mnemonic: str | None = None
    """The name in the short syntax, where it is not derived from the key; "" for none."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Former names of its immediates, each with today's."""
    once_reversed: bool = False
    """Stored IR may have its two operands the other way round. The first is half written."""
    pseudo: bool = False
    """No assembler knows it; a pass replaces it before emission."""
    wave_sizes: Sequence[int] = range(1, 1025)
    """Those in which it runs; left out, any."""
    traits: frozenset[str] = frozenset()
    """Facts that only the row's own back end reads, such as its class in a hazard table."""

    @property
    def derived_name(self) -> str:
        return self.key.partition(".")[2].replace(".", "_")

    @property
    def short_name(self) -> str:
        return self.derived_name if self.mnemonic is None else self.mnemonic


@dataclass(frozen=True)
class LiveIn:
    """A register that is filled before a kernel starts, such as `%tid.x`."""

    registers: Registers
    meaning: Callable[..., Any]
    """`meaning(wave)` gives its value."""
    asm: str = ""
    excludes: tuple[str, ...] = ()
    """Live-ins that may not appear in the same function."""


@dataclass(frozen=True)
class Processor:
    """A chip, with only what the `low` level needs to know. Our own chips are `Target`s."""

    name: str
    wave_sizes: tuple[int, ...]
    """The default comes first."""
    shared_bytes: int
    max_workgroup_size: int = 1024


@dataclass(frozen=True, eq=False)
class DescriptorSet:
    """The instruction table that `target<key>` selects."""

    key: str
    processors: tuple[Processor, ...]
    """The default comes first."""
    register_classes: tuple[RegisterClass, ...]
    instructions: Callable[[], Iterable[Instruction]]
    """Makes the rows; called once, on first use."""
    live_ins: Mapping[str, LiveIn] = field(default_factory=dict)
    generic: str | None = None
    """The key of the generic set whose helpers this set's code may invoke."""
    loop_rows: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Register class of a loop counter -> the keys of its add and of its signed less-than.

    Each row takes two registers of that class. `low.scf.for` becomes branches through them.
    """
    simulator: Callable[[], type[Any]] | None = None
    """Gives the class of the `wave` that its meanings take, if not that of its vendor."""
    back_end: Literal["nvptx", "amdgpu"] | None = None
    """Which of our back ends finishes, emits and launches its code; None if its owner does."""

    @cached_property
    def rows(self) -> Mapping[str, Instruction]:
        return {row.key: row for row in self.instructions()}

    @cached_property
    def rows_by_short_name(self) -> Mapping[str, Instruction]:
        return {row.short_name: row for row in self.rows.values() if row.short_name}

    def row_spoken_as(self, word: str) -> Instruction | None:
        """A row with a mnemonic of its own also answers to the name that its key gives."""
        if (row := self.rows_by_short_name.get(word)) is not None:
            return row
        spoken = (row for row in self.rows.values() if row.mnemonic)
        return next((row for row in spoken if row.derived_name == word), None)

    @cached_property
    def classes(self) -> Mapping[str, RegisterClass]:
        return {kind.name: kind for kind in self.register_classes}
