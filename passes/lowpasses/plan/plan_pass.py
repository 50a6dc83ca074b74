"""`tile-plan`: puts a copy with its whole plan beside each source function."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from math import gcd

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low, sched
from lowdialect.diagnostics import OpError, position_of
from lowdialect.errors import Error, SourceNote
from lowdialect.records import attributes_of
from lowdialect.targets.chips import all_targets, target_named
from lowdialect.targets.target import Target
from lowdialect.tile import AttentionOp, GridOp, MatmulOp
from lowdialect.tile.control import grid_of
from lowpasses.arrays import WIDEST_ACCESS, ArrayFacts
from lowpasses.frontend.buffers import SourceBuffer
from lowpasses.frontend.contraction import Layer, find_layer
from lowpasses.plan.attention import plan_attention
from lowpasses.plan.checks import InvalidConfig
from lowpasses.plan.options import Options
from lowpasses.plan.planner import Candidate, Subject, rankings
from lowpasses.plan.trial import from_first_that_compiles
from lowpasses.plan.why import REFERENCE, SOURCE, WHY, why_note
from lowpasses.tile.expand import function_of
from lowpasses.tile.library import SWAP_M_AND_N, by_argument, matmul_function
from lowpasses.tile.q_buffer import plan_q_buffer, uses_q_buffer


@dataclass(frozen=True)
class PlanPass(Options, ModulePass):
    """Plan each kernel or matmul: its tile, warps, stages, grid, cluster and order.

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
        self._note_ignored_options(op)
        for source, functions in planned.items():
            for function in reversed(functions):
                source.attributes[REFERENCE] = UnitAttr()
                function.attributes[SOURCE] = StringAttr(source.sym_name.data)
                Rewriter.insert_op(function, InsertPoint.after(source))

    def _note_ignored_options(self, module: ModuleOp) -> None:
        names = (field.name for field in fields(Options) if field.name != "target")
        if not (given := [name for name in names if getattr(self, name) is not None]):
            return
        for op in filter(_planned_target, module.walk()):
            message = (
                f"this is already planned, so it compiles as written; ignoring {', '.join(given)}"
            )
            warnings.warn(SourceNote(message, position_of(op)), stacklevel=2)

    def _planned(self, source: func.FuncOp, taken: set[str]) -> list[func.FuncOp]:
        """A function for each of the source's kernels."""
        stem = f"{source.sym_name.data}_kernel"
        if uses_q_buffer(source):
            plan_q_buffer(source, self.target)
        elif (grid := grid_of(source)) is not None:
            return [] if grid.plan else [self._planned_grid(grid, _fresh(stem, taken))]
        for op in source.walk():
            if isinstance(op, AttentionOp) and op.plan is None:
                return [self._planned_attention(op, _fresh(stem, taken))]
            if isinstance(op, MatmulOp) and op.plan is None:
                return [self._planned_matmul(op, _fresh(stem, taken))]
        if (layer := find_layer(source)) is None:
            return []
        steps = len(layer.contractions)
        names = [_fresh(stem + str(step) * (steps > 1), taken) for step in range(steps)]
        return [self._function(layer, step, name) for step, name in enumerate(names)]

    def _planned_grid(self, source: GridOp, name: str) -> func.FuncOp:
        function = _renamed(source.function, name)
        with _located(source):
            align = _alignments(function.args, self.align)
            ranking, why = self._rank(Subject(function, align), "this kernel")
        grid = grid_of(function)
        assert grid is not None
        grid.attributes |= attributes_of(ranking[0].plan)
        function.attributes[WHY] = why
        return function

    def _planned_attention(self, source: AttentionOp, name: str) -> func.FuncOp:
        function = _renamed(function_of(source), name)
        with _located(source):
            plan = plan_attention(source, self._target("attention"), self)
        assert function.body.block.first_op is not None
        function.body.block.first_op.attributes |= attributes_of(plan)
        return function

    def _planned_matmul(self, source: MatmulOp, name: str) -> func.FuncOp:
        function = _renamed(function_of(source), name)
        op = function.body.block.first_op
        assert isinstance(op, MatmulOp)
        with _located(source):
            promised = _alignments(function.args, self.align)
        align = [promised[function.args.index(array)] for array in op.arrays]
        planned, why = self.plan_matmul(source, op.arrays, op.axes, align, op.epilogue.clone())
        planned.location = source.location
        Rewriter.replace_op(op, planned)
        function.attributes[WHY] = why
        return function

    def _rank(self, subject: Subject, what: str) -> tuple[list[Candidate], Attribute]:
        target = self._target(what)
        ranking = from_first_that_compiles(subject, rankings(subject, target, self), self)
        return ranking, why_note(ranking, self.compute_units or target.num_sms)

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
        with _located(at):
            subject = matmul_subject(at, arrays, axes, align, epilogue)
            (best, *_), why = self._rank(subject, "this matmul")
        promised = dict(zip(arrays, align, strict=True))
        if best.swapped:
            arrays, axes = _exchanged(arrays, axes)
        facts = (
            ArrayFacts.of(array, each, promised[array])
            for array, each in zip(arrays, axes, strict=True)
        )
        plan = replace(best.plan, align=tuple(each.align for each in facts))
        return MatmulOp(arrays, axes, plan, epilogue), why

    def _target(self, what: str) -> Target:
        if self.target is None:
            names = ", ".join(target.name for target in all_targets())
            raise Error(f"planning {what} needs a target; add target= with one of {names}")
        return target_named(self.target)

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


def matmul_subject(
    at: Operation,
    arrays: Sequence[SSAValue],
    axes: Sequence[str],
    align: Sequence[int],
    epilogue: Region,
) -> Subject:
    exchanged = partial(matmul_function, at, *_exchanged(arrays, axes), epilogue)
    return Subject(
        matmul_function(at, arrays, axes, epilogue), by_argument(arrays, align), exchanged
    )


def _exchanged(arrays: Sequence[SSAValue], axes: Sequence[str]) -> tuple[list[SSAValue], list[str]]:
    """The same product, seen as out transposed = rhs transposed x lhs transposed."""
    turned = [each.translate(SWAP_M_AND_N) for each in (axes[1], axes[0], *axes[2:])]
    return [arrays[1], arrays[0], *arrays[2:]], turned


@contextmanager
def _located(op: Operation) -> Iterator[None]:
    """An error that points at nothing is about `op`."""
    try:
        yield
    except OpError:
        raise
    except InvalidConfig as error:
        raise OpError(error.op or op, error.message) from None
    except Error as error:
        raise OpError(op, error.message) from None


def _renamed(function: func.FuncOp, name: str) -> func.FuncOp:
    copy = function.clone()
    copy.sym_name = StringAttr(name)
    return copy


def _alignments(arguments: Sequence[SSAValue], align: tuple[int, ...] | None) -> tuple[int, ...]:
    """For each argument, from one number for all, or one for each array or argument."""
    arrays = [each for each in arguments if isinstance(each.type, MemRefType)]
    align = align or (WIDEST_ACCESS,)
    if len(align) == len(arguments):
        return align
    if len(align) not in (1, len(arrays)):
        raise Error("align takes one number, or one for each array of the function")
    return (
        by_argument(arrays, align * (len(arrays) // len(align)))
        if arrays
        else (1,) * len(arguments)
    )


def _check_earlier_plans(module: ModuleOp, wanted: str) -> None:
    """With nothing left to plan, a target that no plan has would be ignored in silence."""
    found = {op: name for op in module.walk() if (name := _planned_target(op))}
    if found and wanted not in (target_named(name).name for name in found.values()):
        op, name = next(iter(found.items()))
        hint = "drop target=, or start again from the source"
        raise OpError(op, f"this is already planned for {name}, not {wanted}; {hint}")


def _planned_target(op: Operation) -> str | None:
    if isinstance(op, MatmulOp | AttentionOp | GridOp):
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
