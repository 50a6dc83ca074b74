"""A view of one tile kernel: a function with a `tile.grid`. It is made anew after any rewrite."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from math import gcd
from typing import NamedTuple, TypeVar

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass

from lowdialect.diagnostics import OpError, errors_at
from lowdialect.records import to_value
from lowdialect.targets.chips import target_named
from lowdialect.targets.target import Target
from lowdialect.tile.compute import TileMapOp, TransposeOp
from lowdialect.tile.control import AXES, DimOp, GridOp, SpanLoopOp
from lowdialect.tile.decisions import Plan
from lowdialect.tile.memory import TileLoadOp, WritingOp
from lowdialect.tile.types import Axis, SpanType, is_tile, span_of, tile_of
from lowpasses.arrays import ArrayFacts

_Op = TypeVar("_Op", bound=Operation)

LOOPS = (SpanLoopOp, scf.ForOp)


class SpanLoop(NamedTuple):
    """The loop that declares an axis: a `tile.for`, or one extent of the grid."""

    op: Operation
    span: SSAValue
    start: SSAValue | None
    """None in the grid, which starts at 0."""
    stop: SSAValue


def walk(block: Block) -> Iterator[Operation]:
    """In program order, but not into the regions of maps."""
    for op in list(block.ops):
        yield op
        for region in () if isinstance(op, TileMapOp) else op.regions:
            for inner in region.blocks:
                yield from walk(inner)


def enclosing(op: Operation) -> list[Operation]:
    """The loops and branches around an op, outermost first, without the grid."""
    found = []
    while (outer := op.parent_op()) is not None:
        found += [outer] * isinstance(outer, (*LOOPS, scf.IfOp))
        op = outer
    return found[::-1]


def users(value: SSAValue) -> list[Operation]:
    return list(dict.fromkeys(use.operation for use in value.uses))


def loops_around(op: Operation) -> list[SpanLoopOp | scf.ForOp]:
    return [outer for outer in enclosing(op) if isinstance(outer, LOOPS)]


def loop_depth(value: SSAValue) -> int:
    """How many loops make a value anew in each trip."""
    maker = value.owner.first_op if isinstance(value.owner, Block) else value.owner
    assert maker is not None
    return len(loops_around(maker))


def controls(op: Operation) -> list[SSAValue]:
    """The values that decide how often the regions of a loop or a branch run."""
    count = len(op.operands) - len(op.results) * isinstance(op, LOOPS)
    return list(op.operands[:count])


def untransposed(value: SSAValue) -> SSAValue:
    """A transpose moves nothing, so this is the value whose registers or buffer `value` has."""
    while isinstance(value.owner, TransposeOp):
        value = value.owner.source
    return value


def readers(value: SSAValue) -> list[Operation]:
    """The users of a tile or of its transposes."""
    found: list[Operation] = []
    for user in users(value):
        found += readers(user.result) if isinstance(user, TransposeOp) else [user]
    return list(dict.fromkeys(found))


def inputs_of(value: SSAValue, outer: TileMapOp) -> list[SSAValue]:
    """Those of a map that a value in its region is computed from."""
    if isinstance(value, BlockArgument):
        return [outer.inputs[value.index]]
    assert isinstance(value.owner, Operation)
    return [each for operand in value.owner.operands for each in inputs_of(operand, outer)]


def hint_of(value: SSAValue) -> str:
    """What the program calls a value or its transpose, if anything."""
    transposes = (user.result for user in users(value) if isinstance(user, TransposeOp))
    return value.name_hint or next(filter(None, map(hint_of, transposes)), "")


def fresh_name(name: str, taken: set[str]) -> str:
    """`name`, or else with the first number that is free. It is added to `taken`."""
    numbered = (f"{name}_{number}" if number else name for number in count())
    taken.add(name := next(each for each in numbered if each not in taken))
    return name


def yielded(block: Block) -> Sequence[SSAValue]:
    assert block.last_op is not None
    return block.last_op.operands


def carried(op: Operation) -> Iterator[tuple[list[SSAValue], list[tuple[Operation, int]]]]:
    """For each result of a loop or a branch: its values, and the operands that set it."""
    for index, result in enumerate(op.results):
        ends = [block.last_op for region in op.regions for block in region.blocks]
        setters = [(end, index) for end in ends if end is not None]
        if isinstance(op, LOOPS):
            first = len(op.operands) - len(op.results) + index
            yield [result, op.body.block.args[index + 1]], [(op, first), *setters]
        elif isinstance(op, scf.IfOp):
            yield [result], setters


class TileProgram:
    def __init__(self, grid: GridOp) -> None:
        self.grid = grid
        self.function = grid.function
        self.body = self.function.body.block
        self.ops = list(walk(self.body))

    def all_of(self, kind: type[_Op]) -> list[_Op]:
        return [op for op in self.ops if isinstance(op, kind)]

    @cached_property
    def plan(self) -> Plan:
        plan = self.grid.plan
        assert plan is not None
        return plan

    @cached_property
    def target(self) -> Target:
        with errors_at(self.grid):
            return target_named(self.plan.target)

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The step of each span."""
        if min(self.plan.tile, default=1) < 1:
            raise OpError(self.grid, f"tile={','.join(map(str, self.plan.tile))} must be positive")
        return self.grid.sizes(self.plan.tile)

    @cached_property
    def tiles(self) -> list[SSAValue]:
        """Every value that is a tile."""
        arguments = (
            each for op in self.ops if isinstance(op, LOOPS) for each in op.body.block.args
        )
        results = (each for op in self.ops for each in op.results)
        return list(filter(is_tile, (*results, *arguments)))

    @property
    def is_open(self) -> bool:
        """Whether its ops may still be rewritten, since no tile has a layout yet."""
        return not any(tile_of(value).layout for value in self.tiles)

    @cached_property
    def spans(self) -> dict[str, SpanLoop]:
        """By the names of their axes, in order of appearance."""
        found = []
        for op in self.ops:
            if isinstance(op, GridOp):
                pairs = zip(op.body.block.args, op.extents, strict=True)
                found += [SpanLoop(op, each, None, extent) for each, extent in pairs]
            elif isinstance(op, SpanLoopOp):
                found.append(SpanLoop(op, op.body.block.args[0], op.start, op.stop))
        return {
            str(span_of(each.span).axis): each
            for each in found
            if isinstance(each.span.type, SpanType)
        }

    @cached_property
    def letters(self) -> tuple[str, ...]:
        """For each argument, a letter for each axis. Axes that share a letter have one size."""
        if AXES in self.function.attributes:
            return tuple(to_value(self.function.attributes[AXES]))
        fresh = (letter for letter in map(chr, count(ord("a"))) if letter.isalpha())
        ranks = (len(t.shape) if isinstance(t, MemRefType) else 0 for t in self.body.arg_types)
        return tuple("".join(next(fresh) for _ in range(rank)) for rank in ranks)

    @cached_property
    def static_sizes(self) -> dict[str, int]:
        """By letter."""
        arrays = zip(self.body.arg_types, self.letters, strict=True)
        return {
            letter: size
            for kind, letters in arrays
            if isinstance(kind, MemRefType)
            for letter, size in zip(letters, kind.get_shape(), strict=True)
            if size >= 0
        }

    def letter(self, array: SSAValue, axis: int) -> str:
        return self.letters[self.body.args.index(array)][axis]

    @cached_property
    def dims(self) -> dict[SSAValue, str]:
        """The letter of each `tile.dim`."""
        return {op.result: self.letter(op.array, op.axis) for op in self.all_of(DimOp)}

    @cached_property
    def arrays(self) -> dict[SSAValue, ArrayFacts]:
        align = self.plan.align
        if len(align) != len(self.body.args):
            raise OpError(self.grid, "align takes one number, or one for each argument")
        if any(each not in (1, 2, 4, 8, 16) for each in align):
            shown = ",".join(map(str, align))
            raise OpError(self.grid, f"align is {shown}; each must be 1, 2, 4, 8 or 16")
        described = zip(self.body.args, self.letters, align, strict=True)
        with errors_at(self.grid):
            return {
                argument: ArrayFacts.of(argument, letters, aligned)
                for argument, letters, aligned in described
                if isinstance(argument.type, MemRefType)
            }

    @cached_property
    def page_sizes(self) -> dict[Axis, int]:
        """For each axis along which loads join pages: a size that divides all of those."""
        sizes: dict[Axis, int] = {}
        for op in self.all_of(TileLoadOp):
            if op.paged_axis is not None:
                axis = span_of(op.subscripts[op.paged_axis]).axis
                sizes[axis] = gcd(sizes.get(axis, 0), op.array_shape[op.paged_axis])
        return sizes

    @cached_property
    def written(self) -> set[SSAValue]:
        """The arrays that the kernel writes."""
        return {op.array for op in self.all_of(WritingOp)}


def planned_grids(module: Operation) -> list[GridOp]:
    return [op for op in module.walk() if isinstance(op, GridOp) and op.plan is not None]


class KernelPass(ModulePass):
    """A pass on each planned kernel. A source function, which has no plan, is left alone."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for grid in planned_grids(op):
            self.rewrite(TileProgram(grid))

    @abstractmethod
    def rewrite(self, program: TileProgram) -> None: ...
