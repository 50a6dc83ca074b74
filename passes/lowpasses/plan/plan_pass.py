"""`tile-plan`: from `linalg` to a `tile.matmul` with its whole plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low, sched
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.records import attributes_of
from lowdialect.targets.chips import all_targets, target_named
from lowdialect.tile import AttentionOp, MatmulOp
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.frontend.buffers import SourceBuffer
from lowpasses.frontend.contraction import Layer, find_layer
from lowpasses.plan.planner import Options, rank_plans
from lowpasses.plan.problem import Problem
from lowpasses.plan.why import WHY, why_note
from lowpasses.tile.attention import attention_in, planned_copy
from lowpasses.tile.q_buffer import plan_q_buffer, uses_q_buffer

REFERENCE = "tile.reference"
"""On a source function that has its kernel. It stays to say what that kernel computes."""
SOURCE = "tile.source"
"""On a planned function: the name of its reference."""


@dataclass(frozen=True)
class PlanPass(Options, ModulePass):
    """Plan each matmul with its epilogue: tile, warps, stages, grid, cluster and order.

    What the options leave out is chosen to fit what they give.
    """

    name = "tile-plan"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        wanted = None if self.target is None else target_named(self.target).name
        taken = {str(getattr(inner.properties.get("sym_name"), "data", "")) for inner in op.ops}
        sources = [inner for inner in op.ops if isinstance(inner, func.FuncOp)]
        planned = {
            source: self._planned(source, taken)
            for source in sources
            if REFERENCE not in source.attributes
        }
        if wanted and not any(planned.values()):
            _check_earlier_plans(op, wanted)
        for source, functions in planned.items():
            for function in reversed(functions):
                source.attributes[REFERENCE] = UnitAttr()
                function.attributes[SOURCE] = StringAttr(source.sym_name.data)
                Rewriter.insert_op(function, InsertPoint.after(source))

    def _planned(self, source: func.FuncOp, taken: set[str]) -> list[func.FuncOp]:
        """A function for each of the source's kernels."""
        stem = f"{source.sym_name.data}_kernel"
        if uses_q_buffer(source):
            plan_q_buffer(source, self.target)
        elif attention := attention_in(source, planned=False):
            return [planned_copy(attention, _fresh(stem, taken), self)]
        if (layer := find_layer(source)) is None:
            return []
        steps = len(layer.contractions)
        names = [_fresh(stem + str(step) * (steps > 1), taken) for step in range(steps)]
        return [self._function(layer, step, name) for step, name in enumerate(names)]

    def _function(self, layer: Layer, step: int, name: str) -> func.FuncOp:
        """Each of a layer's functions takes all its buffers, so that one list serves them all."""
        found, buffers = layer.contractions[step], layer.buffers
        body, names = Block(arg_types=[buffer.type for buffer in buffers]), set[str]()
        for buffer, argument in zip(buffers, body.args, strict=True):
            argument.name_hint = _fresh(buffer.name, names)
        at = found.product.op
        arrays = [body.args[buffers.index(operand.buffer)] for operand in found.operands]
        align = [self._promised_alignment(at, layer, operand.buffer) for operand in found.operands]
        axes = [operand.axes for operand in found.operands]
        matmul, why = self.plan_matmul(at, arrays, axes, align, found.epilogue)
        body.add_ops([matmul, func.ReturnOp()])
        function = func.FuncOp(name, (body.arg_types, ()), Region(body))
        function.attributes |= attributes_of(layer.call(step)) | {WHY: why}
        for op in (function, *body.ops):
            op.location = at.location
        return function

    def plan_matmul(
        self,
        at: Operation,
        arrays: Sequence[SSAValue],
        axes: Sequence[str],
        align: Sequence[int],
        epilogue: Region,
    ) -> tuple[MatmulOp, Attribute]:
        """The planned op, and the note on why its plan won. Errors point at `at`."""
        try:
            problem = Problem.of(arrays, axes, align, epilogue)
            target = target_named(self._target_name())
            ranking = rank_plans(problem, target, self)
        except Error as error:
            raise OpError(at, error.message) from None
        if ranking[0].swapped:
            problem, arrays = problem.swapped(), [arrays[1], arrays[0], *arrays[2:]]
        axes = [array.axes for array in problem.arrays]
        why = why_note(ranking, problem, target, self)
        return MatmulOp(arrays, axes, ranking[0].plan, epilogue), why

    def _target_name(self) -> str:
        if self.target is None:
            names = ", ".join(target.name for target in all_targets())
            raise Error(f"planning this matmul needs a target; add target= with one of {names}")
        return self.target

    def _promised_alignment(self, at: Operation, layer: Layer, buffer: SourceBuffer) -> int:
        """`align` has one number for all arguments, or one for each."""
        align = self.align or (WIDEST_ACCESS,)
        if buffer in layer.allocated:
            # The launcher aligns what it allocates, but cannot help a row's length.
            return min(align) if None in (buffer.type.get_strides() or ()) else WIDEST_ACCESS
        position = layer.arguments.index(buffer.root) * (len(align) > 1)
        if position >= len(align):
            raise OpError(at, "align takes one number, or one for each argument of the function")
        extent = buffer.extent()
        return (
            gcd(align[position], extent.address) if extent and extent.address else align[position]
        )


def _check_earlier_plans(module: ModuleOp, wanted: str) -> None:
    """With nothing left to plan, a target that no plan has would be ignored in silence."""
    found = {op: name for op in module.walk() if (name := _planned_target(op))}
    if found and wanted not in (target_named(name).name for name in found.values()):
        op, name = next(iter(found.items()))
        hint = "drop target=, or start again from the source"
        raise OpError(op, f"this is already planned for {name}, not {wanted}; {hint}")


def _planned_target(op: Operation) -> str | None:
    if isinstance(op, MatmulOp | AttentionOp):
        return op.plan.target if op.plan else None
    if isinstance(op, sched.KernelOp):
        return op.launch.target
    if isinstance(op, low.KernelDefOp) and "version" in op.layout:  # Not a hand-written one.
        return op.processor.name
    return None


def _fresh(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name
