"""`tile-simplify`: puts a tile program in the forms that later passes look for."""

from dataclasses import dataclass
from dataclasses import replace as changed

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, f32, i32
from xdsl.ir import BlockArgument, Operation, SSAValue

from lowdialect.records import attributes_of
from lowdialect.tile.compute import (
    DotOp,
    IotaOp,
    Reduction,
    TileExtractOp,
    TileMapOp,
    TileReduceOp,
    TileSliceOp,
    TransposeOp,
)
from lowdialect.tile.control import RangeOp, StartOp
from lowdialect.tile.memory import AccessOp, TileLoadOp, loaded_type
from lowdialect.tile.types import SpanAxis, SpanType, TileValue, is_tile, tile_of
from lowpasses.tile.fuse_maps import fuse_maps
from lowpasses.tile.program import KernelPass, TileProgram, walk
from lowpasses.tile.rewriting import (
    RegionBuilder,
    index_constant,
    insert,
    mapped,
    remove_unused,
    replace,
    transposed,
)


@dataclass(frozen=True)
class SimplifyPass(KernelPass):
    """Fold `acc + x @ y` into one product, slices into loads, and gathers of neighbours into spans.

    A product with an axis of size 1 becomes a map and a sum.
    """

    name = "tile-simplify"

    def rewrite(self, program: TileProgram) -> None:
        if not program.is_open:
            return
        while any(_simplify(op, program) for op in walk(program.body)):
            remove_unused(program.body)
        fuse_maps(program.body)
        for op in walk(program.body):
            if isinstance(op, AccessOp):
                _gather_as_span(op)
        remove_unused(program.body)


def _simplify(op: Operation, program: TileProgram) -> bool:
    match op:
        case DotOp() if 1 in (*tile_of(op.lhs).shape, op.tile.cols):
            new: SSAValue | None = _as_sum(op)
        case TileMapOp():
            new = _as_accumulation(op)
        case TransposeOp(source=source) if op.tile.shape == (1, 1):
            new = source
        case TransposeOp() if isinstance(inner := op.source.owner, TransposeOp):
            new = inner.source
        case TileReduceOp() | TileSliceOp() if op.tile == tile_of(op.source):
            new = op.source
        case TileLoadOp() if not is_tile(op.result) and op.array in program.written:
            new = _as_extraction(op)
        case TileSliceOp():
            new = _as_smaller_load(op, program)
        case _:
            return False
    if new is not None:
        replace(op, new)
    return new is not None


def _as_accumulation(op: TileMapOp) -> SSAValue | None:
    """`acc + x @ y`, where nothing else uses the product."""
    block = op.body.block
    add = op.yielded.owner
    if not isinstance(add, arith.AddfOp | arith.AddiOp) or len(op.inputs) != 2:
        return None
    are_whole = all(is_tile(x) and tile_of(x) == op.tile for x in op.inputs)
    if {*add.operands} != {*block.args} or not are_whole:
        return None
    for acc, product in (op.inputs, op.inputs[::-1]):
        dot = product.owner
        if not isinstance(dot, DotOp) or dot.acc or dot.placement.atom:
            continue
        if product.has_one_use() and dot.parent is op.parent:
            fused = insert(DotOp([dot.lhs, dot.rhs, acc], op.tile, dot.attributes), before=op)
            fused.location = dot.location
            return fused.result
    return None


def _as_extraction(op: TileLoadOp) -> SSAValue:
    """An integer that the kernel may have written is read in order with the other accesses."""
    one = TileValue(1, 1, loaded_type(op.array_dtype) or "")
    tile: SSAValue = insert(TileLoadOp(op.operands, one), before=op).result
    if one.dtype != "i32":
        widen = arith.ExtUIOp if one.dtype == "i1" else arith.ExtSIOp
        wide = changed(one, dtype="i32")
        tile = mapped([tile], wide, lambda e, x: e.add(widen(x, i32)), before=op)
    return insert(TileExtractOp([tile], IndexType()), before=op).result


def _as_sum(op: DotOp) -> SSAValue:
    """A matrix instruction would waste all but one of its rows or columns."""
    lhs = tile_of(op.lhs)
    is_float = op.tile.dtype == "f32"
    kind = f32 if is_float else i32
    times, plus = (arith.MulfOp, arith.AddfOp) if is_float else (arith.MuliOp, arith.AddiOp)

    def multiply(e: RegionBuilder, a: SSAValue, b: SSAValue) -> SSAValue:
        return e.add(times(e.cast(a, kind), e.cast(b, kind)))

    if lhs.cols == 1:
        total = mapped([op.lhs, op.rhs], op.tile, multiply, before=op)
    else:
        axis = int(op.tile.cols == 1)
        matrix, vector = (op.lhs, op.rhs) if axis else (op.rhs, op.lhs)
        whole = changed(tile_of(matrix), dtype=op.tile.dtype)
        terms = mapped([matrix, transposed(vector, before=op)], whole, multiply, before=op)
        reduction = attributes_of(Reduction("add", 1 if axis else 0))
        total = insert(TileReduceOp([terms], op.tile, reduction), before=op).result
    if op.acc is None:
        return total
    return mapped([op.acc, total], op.tile, lambda e, a, b: e.add(plus(a, b)), before=op)


def _as_smaller_load(op: TileSliceOp, program: TileProgram) -> SSAValue | None:
    load = op.source.owner
    if not isinstance(load, TileLoadOp) or load.array in program.written:
        return None
    if any(map(is_tile, load.subscripts)) or (1 in op.tile.shape and -1 not in load.axes):
        return None
    subscripts = list(load.subscripts)
    cuts = zip(load.axes, load.tile.shape, op.tile.shape, op.origin, strict=True)
    for axis, whole, part, first in cuts:
        if whole != part:
            start = insert(StartOp([subscripts[axis]], IndexType()), before=op).result
            moved = insert(arith.AddiOp(start, index_constant(first, before=op)), before=op)
            span = RangeOp(moved.results, SpanType(SpanAxis(part)))
            subscripts[axis] = insert(span, before=op).result
    smaller = insert(TileLoadOp([load.array, *subscripts], op.tile, load.attributes), before=op)
    smaller.location = load.location
    return smaller.result


def _gather_as_span(op: AccessOp) -> None:
    """A gather of 0, 1, 2, ... plus scalars."""
    for position, subscript in enumerate(op.operands):
        if subscript not in op.subscripts or not is_tile(subscript):
            continue
        if (terms := _terms(subscript)) is None or position < len(op.operands) - len(op.subscripts):
            continue
        steps = [each for each in terms if isinstance(each, TileValue)]
        if steps != [tile_of(subscript)]:
            continue
        start = index_constant(sum(each for each in terms if isinstance(each, int)), before=op)
        for scalar in (each for each in terms if isinstance(each, SSAValue)):
            start = insert(arith.AddiOp(start, scalar), before=op).result
        span = RangeOp([start], SpanType(SpanAxis(tile_of(subscript).cols)))
        op.operands[position] = insert(span, before=op).result


def _terms(value: SSAValue) -> list[SSAValue | int | TileValue] | None:
    """A value as a sum of indices, constants and iotas, if it is one."""
    match owner := value.owner:
        case IotaOp():
            return [owner.tile]
        case TileMapOp():
            return _terms(owner.yielded)
        case arith.ConstantOp(value=IntegerAttr() as number):
            return [number.value.data]
        case arith.AddiOp() if value.type == i32:
            left, right = map(_terms, owner.operands)
            return None if left is None or right is None else left + right
    if isinstance(value, BlockArgument) and isinstance(outer := value.block.parent_op(), TileMapOp):
        return _terms(outer.inputs[value.index])
    return [value] if isinstance(value.type, IndexType) else None
