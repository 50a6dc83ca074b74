"""What the values of a schedule become during selection."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import gcd
from typing import NamedTuple, TypeAlias, TypeVar

from xdsl.ir import SSAValue

from lowdialect.algorithms.integers import Index, is_power_of_two, select
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import bit_width
from lowdialect.layout.copies import TiledCopy
from lowdialect.layout.linear import Coordinate, Layout
from lowdialect.layout.shared import SharedTile
from lowdialect.low import register_type
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.steps import StepOp
from lowdialect.sched.structure import RoleConfig
from lowpasses.arrays import ArrayFacts
from lowpasses.builder.integers import bounded

FAR = 1 << 30
"""Further than any cursor steps back."""


class Unit(NamedTuple):
    """One register of a range."""

    range: SSAValue
    offset: int


def units_of(*ranges: SSAValue) -> tuple[Unit, ...]:
    return tuple(Unit(each, n) for each in ranges for n in range(register_type(each).count))


@dataclass(frozen=True)
class RegisterTile:
    """A fragment. It names registers one by one, so that slicing it emits nothing."""

    fragment: Fragment
    layout: Layout
    units: tuple[Unit, ...]
    """Empty for an accumulator that is known to be zero, and so has no registers yet."""
    copy: TiledCopy | None = None

    @property
    def count(self) -> int:
        """How many registers each lane needs for it."""
        return self.layout.size("register") * bit_width(self.fragment.dtype) // 32

    @property
    def ranges(self) -> list[SSAValue]:
        return list(dict.fromkeys(unit.range for unit in self.units))


@dataclass(frozen=True)
class Cursor:
    """A position, kept modulo each period that its buffers and rings have."""

    counts: Mapping[int, Index]
    offset: int = 0

    def count(self, period: int) -> Index:
        count = self.counts[period]
        ahead = self.offset % period
        if not ahead:
            return count
        if isinstance(count, int) or is_power_of_two(period):
            return (count + ahead) % period
        wraps = count >= period - ahead
        return bounded(select(wraps, count + (ahead - period), count + ahead), period)

    def advanced(self, amount: Index, *, backwards: bool = False) -> Cursor:
        """`backwards` if `amount` may be negative. `%` is unsigned, so add whole periods."""
        if isinstance(amount, int):
            return replace(self, offset=self.offset + amount)
        bias = {period: FAR // period * period * backwards for period in self.counts}
        return Cursor({p: (self.count(p) + amount + bias[p]) % p for p in self.counts})

    def with_counts(self, counts: Iterator[Index]) -> Cursor:
        """Takes one for each period but 1."""
        return Cursor({p: bounded(next(counts), p) if p > 1 else 0 for p in self.counts})

    def slot(self, slots: int) -> Index:
        if slots in self.counts:
            return self.count(slots)
        count = self.count(2 * slots)
        if is_power_of_two(slots):
            return count % slots
        return bounded(select(count >= slots, count - slots, count), slots)

    def phase(self, slots: int) -> Index:
        """The parity of its phase in a ring, which flips each time that it wraps around."""
        count = self.count(2 * slots)
        return count // slots if is_power_of_two(slots) else select(count >= slots, 1, 0)

    def previous_use(self, slots: int) -> tuple[Index, Index]:
        """The slot and the phase of the position that had this one's slot before."""
        earlier = self.advanced(-slots)
        return earlier.slot(slots), earlier.phase(slots)

    def previous_uses(self, slots: int) -> Iterator[tuple[Index, Index]]:
        """The same for every slot."""
        return (self.advanced(ahead).previous_use(slots) for ahead in range(slots))


class GlobalArray(NamedTuple):
    """An argument of the kernel, or a piece of workspace."""

    facts: ArrayFacts
    argument: int | None


class SharedSlot(NamedTuple):
    tile: SharedTile
    dtype: str
    address: Index
    ring: str | None
    number: Index
    in_tensor_memory: bool = False
    trimmed: Index | None = None
    """The lines that a `sched.trim` leaves it."""

    @property
    def panel_bytes(self) -> Index:
        return self.tile.panel_bytes if self.trimmed is None else self.trimmed * self.tile.width


@dataclass(frozen=True)
class Warpgroup:
    """The warps that are running the code being selected."""

    config: RoleConfig
    id: Index
    warp: Index
    thread: Index
    """Both count within the warpgroup."""
    number: int
    """How many warpgroups the roles before this one have."""
    threads: int


Value: TypeAlias = Index | RegisterTile | Cursor | GlobalArray
_V = TypeVar("_V", RegisterTile, GlobalArray)


class Window(NamedTuple):
    """A tile of an array."""

    array: GlobalArray
    origin: Sequence[Index]
    axes: tuple[int, int]
    """The array's axes along the tile's rows and columns; -1 where the array does not vary."""
    in_bounds: tuple[bool, bool]
    signed: Collection[int] = ()
    """The array's axes along which the origin may be negative."""
    vector: int = 0
    """If known, the elements that divide the origin and the end along the contiguous axis."""
    ends: tuple[Index, Index] | None = None
    """If given, how many rows and columns may be accessed. They lie within the array."""
    gathered: Collection[int] = ()
    """The tile's axes along which a coordinate is any i32 from data, and the origin is zero."""

    @property
    def widest(self) -> int:
        """The bytes of the widest access that is aligned, and never straddles the end of a row."""
        facts = self.array.facts
        if self.contiguous in self.gathered:
            return facts.element_bytes
        return gcd(facts.vector, self.vector * facts.element_bytes)

    @property
    def contiguous(self) -> int | None:
        """The tile's axis, 0 or 1, along which the array is contiguous."""
        inner = self.array.facts.inner
        return self.axes.index(inner) if inner in self.axes else None

    def offsets(self, at: Coordinate) -> list[Index]:
        """A coordinate in the tile, along each of the array's axes."""
        along = dict(zip(self.axes, at, strict=True))
        return [along.get(axis, 0) for axis in range(len(self.origin))]


@dataclass(frozen=True)
class Step:
    """One op with its operands selected: what an atom is given."""

    op: StepOp
    values: Sequence[Value]
    slots: Sequence[SharedSlot]
    warpgroup: Warpgroup
    signed: Collection[int]
    """The array's axes along which the op's origin may be negative."""
    layout: Layout
    """That of the op's result, if it is a fragment."""

    def result(self, units: Sequence[Unit]) -> RegisterTile:
        return RegisterTile(self.op.fragment, self.layout, tuple(units))

    def refuse(self, message: str) -> OpError:
        return OpError(self.op, f"{self.op.name} {message}")

    def all_of(self, kind: type[_V]) -> list[_V]:
        return [value for value in self.values if isinstance(value, kind)]

    @property
    def indices(self) -> list[Index]:
        return [v for v in self.values if not isinstance(v, RegisterTile | Cursor | GlobalArray)]

    @property
    def window(self) -> Window:
        (array,) = self.all_of(GlobalArray)
        origin = self.indices[len(self.indices) - len(array.facts.shape) :]
        options = self.op.options
        axes = options.tile_axes(len(origin))
        return Window(array, origin, axes, options.in_bounds, self.signed, options.vector)
