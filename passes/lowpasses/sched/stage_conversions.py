"""`sched-stage-conversions`: gives shared memory to the ops whose data must leave its warps."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, ModuleOp, StringAttr
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import sched
from lowdialect.algorithms.op_desc import OpDesc
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.layout import fragments
from lowdialect.layout.conversion import moves_between
from lowdialect.layout.linear import Layout
from lowdialect.records import attributes_of
from lowdialect.sched.annotations import DESC, NAME, name_of
from lowdialect.sched.attributes import Access, Fragment, Tile
from lowdialect.sched.fragment_layouts import layout_of, mma_layouts_of, unreduced_layout_of
from lowdialect.sched.fragment_steps import ConvertOp, ReduceOp, fragment_of
from lowdialect.sched.program import RoleView, SchedProgram, programs
from lowdialect.sched.steps import StepOp
from lowdialect.sched.structure import Storage


@dataclass(frozen=True)
class StageConversionsPass(ModulePass):
    """Send each conversion and reduction that crosses warps through a buffer of its warpgroup.

    A conversion becomes a store and a load. A reduction stops at each warp's own result; those are
    stored, loaded by every warp, and reduced again.
    """

    name = "sched-stage-conversions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            for role in program.roles if program.target else ():
                _Stager(program, role).run()


class _Stager:
    def __init__(self, program: SchedProgram, role: RoleView) -> None:
        self.program = program
        self.role = role
        self.buffers: dict[Tile, str] = {}

    def run(self) -> None:
        ops = [op for op in self.role.body.walk() if isinstance(op, ConvertOp | ReduceOp)]
        if not ops:
            return
        mma = mma_layouts_of(self.program)
        warps = self.role.config.warps
        for op in ops:
            try:
                old = unreduced_layout_of(fragment_of(op.source), mma, warps)
                new = layout_of(op.fragment, mma, warps)
            except Error as error:
                raise OpError(op, f"{op.name} {error.message}") from None
            if isinstance(op, ReduceOp):
                self.stage_reduction(op, old, new)
            elif moves_between(old, new) is None:
                source = fragment_of(op.source)
                dtype = source.dtype if op.fragment.dtype == "f32" else op.fragment.dtype
                self.replace(op, self.round_trip(op, op.source, dtype, op.fragment))

    def stage_reduction(self, op: ReduceOp, old: Layout, new: Layout) -> None:
        axis = op.reducing.axis
        warps = fragments.warps_along(old, axis)
        if op.fragment.use == "shares" or new.shape[axis] == warps:
            return
        if new.shape[axis] != 1:
            line = ("row", "column")[axis]
            wanted = f"1 {line}" + f", or {warps} to keep each warp's result apart" * (warps > 1)
            message = f"along axis {axis} gives {wanted}, not {new.shape[axis]}"
            raise OpError(op, f"{op.name} {message}")
        partial = _stated(fragments.partial_results(old, axis), op.fragment.dtype)
        gathered = _stated(new.repeated("register", axis, warps), op.fragment.dtype)
        first = self.add(op, "in_warps", ReduceOp([op.source], [sched.FragmentType(partial)]))
        loaded = self.round_trip(op, first.results[0], op.fragment.dtype, gathered)
        last = self.add(op, "across_warps", ReduceOp(loaded.results, op.result_types))
        for reduction in (first, last):
            reduction.attributes |= attributes_of(op.reducing)
        self.replace(op, last)

    def round_trip(self, op: StepOp, value: SSAValue, dtype: str, result: Fragment) -> StepOp:
        buffer = self.buffer(Tile(result.rows, result.cols, dtype), op)
        zero = arith.ConstantOp(IntegerAttr(0, IndexType()))
        Rewriter.insert_op(zero, InsertPoint.at_start(self.role.body))
        types: Sequence[sched.FragmentType] = [sched.FragmentType(result)]
        self.add(op, "store", sched.StoreOp([value], [], [Access(buffer, writes=True)]))
        return self.add(op, "load", sched.LoadOp([zero.result] * 2, types, [Access(buffer)]))

    def buffer(self, tile: Tile, user: StepOp) -> str:
        """The buffer for such tiles. It is located at its first user, for errors about its size."""
        if tile not in self.buffers:
            taken = {op.symbol for op in self.program.body.ops if isinstance(op, sched.BufferOp)}
            name = next(name for n in count() if (name := f"exchange{n}") not in taken)
            buffer = sched.BufferOp(name, tile, Storage(1, "team"))
            buffer.location = user.location
            Rewriter.insert_op(buffer, InsertPoint.before(self.program.roles[0].op))
            self.buffers[tile] = name
        return self.buffers[tile]

    def add(self, original: StepOp, suffix: str, op: StepOp) -> StepOp:
        assert op.TAG is not None
        op.attributes[NAME] = StringAttr(f"{name_of(original)}_{suffix}")
        op.attributes[DESC] = sched.DescAttr(OpDesc.logical(op.TAG))
        op.location = original.location
        Rewriter.insert_op(op, InsertPoint.before(original))
        return op

    def replace(self, original: StepOp, last: Operation) -> None:
        """The last op takes over the name, by which edges know the result."""
        last.attributes[NAME] = StringAttr(name_of(original))
        Rewriter.replace_op(original, [], last.results)


def _stated(layout: Layout, dtype: str) -> Fragment:
    rows, cols = layout.shape
    return Fragment(rows, cols, dtype, "stated", layout)
