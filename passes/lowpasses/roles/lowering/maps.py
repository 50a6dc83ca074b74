"""One piece of a `tile.map`, as a `sched.map`.

Positions never fill registers: `tile.iota` and `tile.inside` become `sched.position` in the region.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, f32, i1, i32
from xdsl.ir import Attribute, BlockArgument, Region, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index, select
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_steps import BroadcastOp, fragment_of
from lowdialect.tile.compute import InsideOp, IotaOp, RelayoutOp, TileMapOp
from lowdialect.tile.memory import TileStoreOp
from lowdialect.tile.types import Axis, is_tile
from lowpasses.builder.kernel import Value
from lowpasses.plan.profile import family_of, held
from lowpasses.roles.lowering.accesses import valid_lines
from lowpasses.roles.lowering.masks import Certainty, Interval, leaves_alone
from lowpasses.roles.lowering.scalars import as_number
from lowpasses.roles.lowering.walker import RoleBuilder
from lowpasses.tile.fuse_maps import masked_input
from lowpasses.tile.program import readers, untransposed
from lowpasses.tile.rewriting import RegionBuilder, remove_unused


class MapBuilder:
    """Collects the operands of a `sched.map` while its region is written."""

    def __init__(self, role: RoleBuilder, fragment: Fragment, offsets: Sequence[Index]) -> None:
        """The piece starts at `offsets` in the block's tile."""
        self.role = role
        self.result = fragment
        self.operand: Fragment | None = None
        """If given, the map yields a 16-bit float, and gives this `lhs` in place of `fragment`."""
        self.offsets = offsets
        self.region = RegionBuilder()
        self.fragments: list[SSAValue] = []
        self.scalars: list[Value] = []

    def element(self, piece: SSAValue, kind: Attribute) -> SSAValue:
        """A narrow float is held as an f32, and a narrow integer as an i32."""
        wide = replace(self.result, dtype=fragment_of(piece).dtype)
        if fragment_of(piece) not in (wide, replace(wide, use="lhs")):
            (piece,) = self.role.b.step(BroadcastOp, "spread", piece, gives=[wide])
        is_integer = isinstance(kind, IntegerType)
        element = self.region.block.insert_arg(i32 if is_integer else kind, len(self.fragments))
        self.fragments.append(piece)
        return self._narrowed(element, kind) if is_integer else element

    def _narrowed(self, element: SSAValue, kind: Attribute) -> SSAValue:
        if kind == i1:
            return self.region.add(arith.CmpiOp(element, self.region.constant(0, i32), "ne"))
        return element if kind == i32 else self.region.add(arith.TruncIOp(element, kind))  # type: ignore[arg-type]

    def scalar(self, value: Value, kind: Attribute = i32) -> SSAValue:
        if isinstance(value, int):
            return self.region.constant(value, kind)
        self.scalars.append(value)
        block = self.region.block
        element = block.insert_arg(f32 if kind == f32 else i32, len(block.args))
        return element if kind == f32 else self._narrowed(element, kind)

    def position(self, side: int) -> SSAValue:
        """In the block's tile."""
        own = self.region.add(sched.PositionOp(side))
        return self.region.add(arith.AddiOp(own, self.scalar(self.offsets[side])))

    def is_inside(self, side: int, axis: Axis) -> SSAValue:
        if not self.role.geometry.overhangs(axis):
            return self.region.constant(1, i1)
        count = self.scalar(valid_lines(self.role, axis) - self.offsets[side])
        return self.region.add(arith.CmpiOp(self.region.add(sched.PositionOp(side)), count, "slt"))

    def positional(self, value: SSAValue) -> SSAValue | None:
        """The element of a `tile.iota` or a `tile.inside`, or of the transpose of one."""
        if not _is_position(value):
            return None
        shape = held(value).shape
        side = int(shape[0] == 1)
        if isinstance(untransposed(value).owner, InsideOp):
            return self.is_inside(side, shape[side])
        return self.region.constant(0, i32) if shape == (1, 1) else self.position(side)

    def finish(self, name: str, element: SSAValue, only_if: Index = True) -> SSAValue:
        """Unless `only_if` holds, the result is the first fragment."""
        match element.owner:
            case arith.ExtFOp(input=BlockArgument() as narrow):
                element = narrow  # It is held as an f32 already.
        if isinstance(element, BlockArgument) and element.index < len(self.fragments):
            return self.fragments[element.index]
        if isinstance(element.type, IntegerType) and element.type != i32:
            widen = arith.ExtUIOp if element.type == i1 else arith.ExtSIOp
            element = self.region.add(widen(element, i32))
        elif element.type not in (f32, i32) and self.operand is None:
            element = self.region.add(arith.ExtFOp(element, f32))
        self.region.block.add_op(sched.MapYieldOp(element))
        remove_unused(self.region.block)
        condition = [] if isinstance(only_if, int) else [only_if]
        operands = [*condition, *self.fragments, *self.scalars]
        kind = sched.MapIfOp if condition else sched.MapOp
        regions = [Region(self.region.block)]
        result = self.operand or self.result
        return self.role.value(kind, name, *operands, gives=result, regions=regions)


def lower_map(
    op: TileMapOp, m: MapBuilder, name: str, piece: Callable[[SSAValue], SSAValue]
) -> SSAValue:
    """`piece` gives the part of an input that this piece of the result needs."""
    order = list(range(len(op.inputs)))
    cuts: Index = True
    if (source := masked_input(op)) is not None and not _is_position(op.inputs[source]):
        cuts = select(leaves_alone(op, source, lambda n: _known(op.inputs[n], m)), 0, 1) > 0
        if isinstance(cuts, int) and not cuts:
            return piece(op.inputs[source])
        order.sort(key=lambda n: n != source)
    arguments = op.body.block.args
    elements: dict[SSAValue, SSAValue] = {}
    for n in order:
        elements[arguments[n]] = _input(op.inputs[n], arguments[n].type, m, piece)
    for inner in list(op.body.block.ops)[:-1]:
        m.region.block.add_op(copy := inner.clone(elements))
        copy.location = inner.location
    result = elements[op.yielded]
    if (
        isinstance(result.owner, arith.TruncFOp)
        and result.owner.input.type == f32
        and _rounds_later(op)
        and m.operand is None
    ):
        result = result.owner.input
    return m.finish(name, result, cuts)


def _is_position(value: SSAValue) -> bool:
    return isinstance(untransposed(value).owner, IotaOp | InsideOp)


def _input(
    value: SSAValue, kind: Attribute, m: MapBuilder, piece: Callable[[SSAValue], SSAValue]
) -> SSAValue:
    scalars = m.role.scalars
    if is_tile(value):
        return m.positional(value) or m.element(piece(value), kind)
    if value.type == f32:
        return m.scalar(scalars.arguments[value], f32)
    return m.scalar(as_number(value, scalars[value]), kind)


def _known(value: SSAValue, m: MapBuilder) -> Interval | Certainty | None:
    role = m.role
    if value.type == i1:
        truth = role.scalars[value]
        return Certainty(truth, select(truth, 0, 1) > 0)
    if not is_tile(value):
        return None if value.type == f32 else Interval(role.scalars[value], role.scalars[value])
    if not _is_position(value) or (shape := held(value).shape) == (1, 1):
        return None
    side = int(shape[0] == 1)
    first = m.offsets[side]
    last = first + ((m.result.rows, m.result.cols)[side] - 1)
    if isinstance(untransposed(value).owner, IotaOp):
        return Interval(first, last)
    if not role.geometry.overhangs(shape[side]):
        return Certainty(always=True)
    return Certainty(always=last < valid_lines(role, shape[side]))


def _rounds_later(op: TileMapOp) -> bool:
    """Whether each use rounds the result anyway, on the way to an operand or an array."""

    def rounds(user: object) -> bool:
        if isinstance(user, RelayoutOp):
            return family_of(user.result) in ("lhs", "shared")
        return isinstance(user, TileStoreOp) and user.array_dtype == op.tile.dtype

    return op.tile.dtype in ("f16", "bf16") and all(map(rounds, readers(op.result)))
