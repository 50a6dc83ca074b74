"""Which transformations a kernel allows. Each function gives the reason against one, or nothing."""

from xdsl.dialects import arith, math, scf
from xdsl.ir import BlockArgument, SSAValue

from lowdialect.layout.linear import ROW
from lowdialect.sched.attributes import TENSOR_ROWS
from lowdialect.tile.compute import (
    DotOp,
    FullOp,
    TileMapOp,
    TileReduceOp,
    TileSliceOp,
)
from lowdialect.tile.control import SpanLoopOp
from lowdialect.tile.decisions import Plan
from lowdialect.tile.memory import AccessOp, TileLoadOp, WritingOp
from lowdialect.tile.types import Axis, is_tile, tile_of
from lowpasses.plan.profile import Mma, Profile, family_of, held, held_axes
from lowpasses.tile.bulk import is_conditional
from lowpasses.tile.program import LOOPS, loops_around, readers, yielded

TENSOR_WARPS = (4, 1)
_REVISITS = "the kernel accesses an array again that it has written"


def why_not_shared(profile: Profile, axis: Axis) -> str:
    """Warpgroups that share an axis never talk to each other."""
    if not isinstance(axis, str):
        return f"the product's axis of {axis} is no span"
    if profile.ordered:
        return _REVISITS
    if any(axis == each.axes[2] for each in profile.products):
        return f"a product sums along {axis}"
    for op in profile.program.all_of(TileReduceOp):
        if tile_of(op.source).shape[op.reduction.axis] == axis:
            return f"a reduction runs along {axis}"
    if any(tile.shape == (axis, axis) for tile in profile.shapes):
        return f"a tile has {axis} along both of its axes"
    if any(
        cut.tile.shape.count(axis) > tile_of(cut.source).shape.count(axis)
        for cut in profile.program.all_of(TileSliceOp)
    ):
        return f"a slice makes the axis {axis}"
    return _why_writes_repeat(profile, axis)


def _why_writes_repeat(profile: Profile, axis: str) -> str:
    lacking = (op for op in profile.writes if axis not in tile_of(op.value).shape)
    return next((f"a store to %{op.array.name_hint} has no axis {axis}" for op in lacking), "")


def why_no_cluster(profile: Profile, side: int) -> str:
    """Neighbouring blocks along M (side 0) or N (side 1) run in step, and share what they load."""
    if (axis := profile.grid_axes[side]) is None:
        return f"the grid has no span along the product's {'MN'[side]}"
    if profile.program.spans[axis].span in profile.varies_with:
        return f"a loop or a branch depends on {axis}"
    # A batch follows from a block's own place in the order, so no check can tell that two agree.
    for batch in (each for each in profile.batches if each in profile.varies_with):
        return f"a loop or a branch depends on {batch.name_hint or 'a batch'}"
    if not any(side in sides for sides in profile.shared_by.values()):
        return f"each copied operand depends on {axis}, so there is nothing to multicast"
    return _why_writes_repeat(profile, axis)


def why_not_alternate(profile: Profile) -> str:
    """A warpgroup skips the other's ring positions, so it must know how many they are."""
    program = profile.program
    if program.all_of(scf.IfOp) or any(
        isinstance(v, BlockArgument) and v.block is not program.body for v in profile.varies_with
    ):
        return "not every work item takes the same steps"
    if any(map(profile.sources.is_computed_data, profile.varies_with)):
        return "a loop's bound is computed"
    if any(op.parent is program.body for op in profile.copies):
        return "an operand is loaded outside the grid"
    if any(len(loops_around(op)) > 1 for op in profile.copies):
        return "an operand is loaded in a nest of loops, whose steps the checker cannot count"
    return ""


def why_not_balanced(profile: Profile) -> str:
    """The multiplies and the copies along N take a width that is known only at run time."""
    span = profile.grid_arguments[1]
    if span is None or (axis := str(profile.grid_axes[1])) not in profile.free_axes:
        return "the grid has no span of an open size along the product's N"
    if not profile.only_accumulates or not _is_one_loop(profile):
        return "a work item is not one loop that only accumulates products"
    if any(each.axes[1] != axis or not each.atom.reads_shared for each in profile.products):
        return f"not every product is a wgmma whose N is {axis}"
    for use in span.uses:
        if not isinstance(op := use.operation, AccessOp):
            return f"the kernel computes with the span {axis}"
        facts = profile.program.arrays[op.array]
        if op.paged_axis is not None:
            return f"%{facts.name} is in pages"
        if not profile.indices.ends_with(span, op.array, along := op.subscripts.index(span)):
            return f"the grid may end before %{facts.name} does"
        if along == facts.inner and (op in profile.copies or op in profile.writes):
            return f"%{facts.name} is contiguous along {axis}"
    return why_not_shared(profile, axis)


def _is_one_loop(profile: Profile) -> bool:
    """With nothing in it but the loads and products, which start from zeros."""
    nested = [op for op in profile.program.ops if isinstance(op, (*LOOPS, scf.IfOp))]
    if len(nested) != 1 or not isinstance(loop := nested[0], SpanLoopOp):
        return False
    sums = zip(yielded(loop.body.block), loop.body.block.args[1:], loop.firsts, strict=True)
    return len(loop.results) == len(profile.products) and all(
        isinstance(dot := total.owner, DotOp)
        and dot.acc is carried
        and len(readers(total)) == len(readers(carried)) == 1
        and isinstance(first.owner, FullOp)
        and first.owner.value == 0
        for total, carried, first in sums
    )


def why_no_quadrants(profile: Profile) -> str:
    if len(profile.products) != 1 or profile.main is None:
        return f"the kernel has {len(profile.products)} products, not one"
    if profile.reshapings:
        return "a tile is reduced, sliced or converted"
    if any(family_of(operand) != "shared" for operand in profile.main.operands):
        return "an operand stays in registers"
    return ""


def why_no_tensor_memory(profile: Profile) -> str:
    """One warp issues all products. As a loader does, it runs ahead of the warps that compute."""
    program = profile.program
    if not program.target.tensor_atoms:
        return f"{program.target.name} has no tensor memory"
    if not profile.products:
        return "it has no product"
    reasons = (*profile.unfit_operands, *(_why_not_issued(profile, x) for x in profile.products))
    return next(filter(None, reasons), "")


def _why_not_issued(profile: Profile, product: Mma) -> str:
    program = profile.program
    dtype = held(product.operands[0]).dtype
    atoms = [atom for atom in program.target.tensor_atoms if dtype in atom.dtypes]
    if not any(atom.precision in ("", program.plan.precision) for atom in atoms):
        return f"no multiply into tensor memory is exact to {dtype}"
    if any(map(profile.sources.is_computed_data, profile.sources.steering(product.op))):
        return "a loop or a branch around a product depends on computed data"
    for operand in product.operands:
        if isinstance(op := operand.owner, TileLoadOp) and op in profile.copies:
            facts = program.arrays[op.array]
            if reason := profile.why_not_bulk[op]:
                return f"TMA cannot load %{facts.name}, since {reason}"
            if atoms[0].needs_k_major and held_axes(op)[ROW] == facts.inner:
                return f"the K of %{facts.name} is not contiguous"
        elif family_of(operand) == "shared" and is_conditional(product.op, op):  # type: ignore[arg-type]
            return "a computed operand is used in a branch; compute it there"
    return ""


def why_plan_has_no_tensor_memory(profile: Profile, plan: Plan) -> str:
    """One warpgroup reads the accumulators, and has a thread for each lane of tensor memory."""
    steps = profile.steps(plan.tile)
    rows = {str(each.axes[0]) for each in profile.products}
    short = [axis for axis in profile.free_axes if axis in rows and steps[axis] % TENSOR_ROWS]
    is_met = {
        "structure=warp_specialized": plan.structure == "warp_specialized",
        f"a tile whose {' and '.join(short).upper()} is a multiple of {TENSOR_ROWS}": not short,
        "warps=4,1": plan.warps == TENSOR_WARPS,
        "alternate=false": not plan.alternate,
        # Another order of the maps could wait for a product that waits for them.
        "strategy=identity": plan.strategy == "identity" or profile.only_accumulates,
    }
    lacking = ", and ".join(rule for rule, holds in is_met.items() if not holds)
    return lacking and f"tensor memory needs {lacking}"


def accumulating_loop(profile: Profile) -> SpanLoopOp | None:
    """The work item's one loop, if all that it does is to add products to a tile of zeros."""
    nested = [op for op in profile.program.ops if isinstance(op, (*LOOPS, scf.IfOp))]
    if len(nested) != 1 or not isinstance(loop := nested[0], SpanLoopOp):
        return None
    if loop.parent_op() is not profile.program.grid or len(loop.results) != 1:
        return None
    first = loop.firsts[0].owner
    if not isinstance(first, FullOp) or first.value != 0:
        return None
    if any(isinstance(op, WritingOp) for op in loop.body.block.ops):
        return None
    return loop if _adds_to(yielded(loop.body.block)[0], loop.body.block.args[1]) else None


def _adds_to(total: SSAValue, start: SSAValue) -> bool:
    op = total.owner
    if len(readers(total)) != 1:
        return False
    if total is start:
        return True
    if isinstance(op, DotOp):
        return op.acc is not None and _adds_to(op.acc, start)
    return isinstance(op, TileMapOp) and any(_adds_to(each, start) for each in _addends(op))


def _addends(op: TileMapOp) -> list[SSAValue]:
    """The inputs that a map only adds to something else."""
    last = op.yielded.owner
    if not isinstance(last, arith.AddfOp | math.FmaOp):
        return []
    terms = last.operands[2:] if isinstance(last, math.FmaOp) else last.operands
    return [op.inputs[x.index] for x in terms if isinstance(x, BlockArgument) and x.has_one_use()]


def why_no_split(profile: Profile) -> str:
    """Split-K and stream-K deal out one loop, and run what follows on strips of its sum."""
    program = profile.program
    if (loop := accumulating_loop(profile)) is None:
        return "a work item is not one loop that only accumulates products"
    if any(each in profile.varies_with for each in program.grid.body.block.args):
        return "the loop's bounds differ between work items"
    if held(loop.results[0]).shape != profile.grid_axes:
        return "the accumulator's axes are not two spans of the grid"
    outside = (op for op in program.ops if not loop.is_ancestor(op) and op not in profile.lazy)
    for op in outside:
        if (
            isinstance(op, WritingOp)
            and held(op.value).shape == profile.grid_axes
            and family_of(op.value) == "acc"
        ):
            continue
        if isinstance(op, WritingOp) or any(map(is_tile, op.results)):
            return "what stands around the loop is more than an elementwise epilogue"
    return _REVISITS if profile.ordered else ""


def why_grid_is_unknown(profile: Profile) -> str:
    """A launch sizes a grid or a workspace by the arrays' sizes alone."""
    program = profile.program
    arguments = zip(program.grid.body.block.args, program.grid.extents, strict=True)
    for argument, extent in arguments:
        if profile.indices.letter(extent) is None and profile.indices.static(extent) is None:
            return f"the grid's extent along {argument.name_hint} is not the size of an array"
    return ""
