"""`tile-plan`: puts a copy with its whole plan beside each source function."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low, sched
from lowdialect.compat.constants import constant_global
from lowdialect.diagnostics import OpError, position_of
from lowdialect.errors import Error, SourceNote
from lowdialect.records import attributes_of
from lowdialect.sched.annotations import REFERENCE, SOURCE, SOURCE_OPS, WHY, set_note
from lowdialect.sched.program import programs
from lowdialect.targets.chips import all_targets, target_named
from lowdialect.targets.target import Target
from lowdialect.tile import AttentionOp, GridOp, MatmulOp
from lowdialect.tile.control import grid_of
from lowpasses.arrays import WIDEST_ACCESS, ArrayFacts
from lowpasses.frontend.layer import Layer, LayerKernel
from lowpasses.frontend.matmuls import as_matmul
from lowpasses.frontend.programs import tile_program
from lowpasses.frontend.sources import described, has_linalg, is_inlined, labelled_name
from lowpasses.plan.attention import plan_attention
from lowpasses.plan.checks import InvalidConfig
from lowpasses.plan.options import Options
from lowpasses.plan.planner import Candidate, Subject, rankings
from lowpasses.plan.trial import from_first_that_compiles
from lowpasses.plan.why import why_note
from lowpasses.tile.library import SWAP_M_AND_N, by_argument, function_of, matmul_function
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
                if isinstance(function, func.FuncOp):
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
        for program in programs(module):
            if not isinstance(program.op, sched.KernelOp):
                hint = "; give its loop a sched.strategy" * ("strategy" in given)
                message = f"this schedule has no plan; ignoring {', '.join(given)}{hint}"
                warnings.warn(SourceNote(message, position_of(program.op)), stacklevel=2)

    def _planned(self, source: func.FuncOp, taken: set[str]) -> Sequence[Operation]:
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
        if is_inlined(source) or not has_linalg(source):
            return []
        layer = Layer(source)
        try:
            return self._planned_layer(layer, stem, taken)
        except Error:
            # Fusion only makes a function fast, and must not decide whether it compiles.
            if self.target is None or layer.is_modest:
                raise
        return self._planned_layer(Layer(source, modest=True), stem, taken)

    def _planned_layer(self, layer: Layer, stem: str, taken: set[str]) -> list[Operation]:
        """The constants that its kernels take, and a function for each of those."""
        functions = [self._function(layer, kernel) for kernel in layer.kernels]
        constants = [
            constant_global(_fresh(f"{stem}_{buffer.name}", taken), buffer.type, buffer.data)
            for buffer in layer.constants
            if buffer.data is not None
        ]
        letters_suffice = not any(map(grid_of, functions))
        call = layer.call([x.sym_name.data for x in constants], letters_suffice=letters_suffice)
        for step, (function, kernel) in enumerate(zip(functions, layer.kernels, strict=True)):
            own = f"{name}_kernel" if (name := labelled_name(kernel.ops)) else stem
            function.sym_name = StringAttr(_fresh(own + str(step) * (call.steps > 1), taken))
            function.attributes = attributes_of(replace(call, step=step)) | function.attributes
        return [*constants, *functions]

    def _planned_grid(self, source: GridOp, name: str) -> func.FuncOp:
        function = _renamed(source.function, name)
        with _located(source):
            align = alignments(function.args, self.align)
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
            promised = alignments(function.args, self.align)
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

    def _function(self, layer: Layer, kernel: LayerKernel) -> func.FuncOp:
        """Each of a layer's functions takes all its buffers, so that one list serves them all."""
        body = Block(arg_types=[buffer.type for buffer in layer.buffers])
        names = set[str]()
        for buffer, argument in zip(layer.buffers, body.args, strict=True):
            argument.name_hint = _fresh(buffer.name, names)
        with _located(kernel.main):
            align = layer.alignments(kernel, self.align)
        if (found := as_matmul(kernel)) is None:
            options = self._options_for(layer, kernel)
            with _located(kernel.main):
                function = tile_program(layer, kernel, body)
                ranking, why = options._rank(Subject(function, align), "this kernel")
            grid = grid_of(function)
            assert grid is not None
            grid.attributes |= attributes_of(ranking[0].plan)
        else:
            places = list(map(layer.buffers.index, found.buffers))
            arrays = [body.args[place] for place in places]
            promised = [align[place] for place in places]
            matmul, why = self.plan_matmul(
                kernel.main, arrays, found.axes, promised, found.epilogue
            )
            body.add_ops([matmul, func.ReturnOp()])
            function = func.FuncOp("matmul", (body.arg_types, ()), Region(body))
            for op in (function, *body.ops):
                op.location = kernel.main.location
        function.attributes[WHY] = why
        set_note(function, SOURCE_OPS, list(dict.fromkeys(map(described, kernel.ops))))
        return function

    def _options_for(self, layer: Layer, kernel: LayerKernel) -> "PlanPass":
        """A plan's options are for a function's products, if it has any."""
        if kernel.form.kind == "product" or all(x.form.kind != "product" for x in layer.kernels):
            return self
        limits = {"compute_units": self.compute_units, "shared_bytes": self.shared_bytes}
        return PlanPass(target=self.target, rank=self.rank, **limits)  # type: ignore[arg-type]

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


def alignments(arguments: Sequence[SSAValue], align: tuple[int, ...] | None) -> tuple[int, ...]:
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
