"""`tile-plan`: from `linalg` to a `tile.matmul` with its whole plan."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import FloatAttr, ModuleOp, StringAttr, UnitAttr, f32
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.targets.chips import all_targets, target_named
from lowdialect.tile import MatmulOp, YieldOp
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.tile.contraction import Contraction, find_contractions
from lowpasses.tile.planner import Options, rank_plans
from lowpasses.tile.problem import Problem
from lowpasses.tile.why import WHY, why_note

REFERENCE = "tile.reference"
"""On a source function that has its kernel. It stays to say what that kernel computes."""
SOURCE = "tile.source"
"""On a planned function: the name of its reference."""


@dataclass(frozen=True)
class PlanPass(Options, ModulePass):
    """Plan each function's matmul: tile, warps, stages, grid, cluster and order.

    What the options leave out is chosen to fit what they give.
    """

    name = "tile-plan"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.target is not None:
            target_named(self.target)
        taken = {str(getattr(inner.properties.get("sym_name"), "data", "")) for inner in op.ops}
        planned = {}
        for source in op.ops:
            if isinstance(source, func.FuncOp) and REFERENCE not in source.attributes:
                for contraction in find_contractions(source):
                    name = f"{source.sym_name.data}_kernel"
                    while name in taken:
                        name += "_"
                    taken.add(name)
                    planned[source] = self._planned(source, contraction, name)
        for source, function in planned.items():
            source.attributes[REFERENCE] = UnitAttr()
            Rewriter.insert_op(function, InsertPoint.after(source))

    def _planned(self, source: func.FuncOp, found: Contraction, name: str) -> func.FuncOp:
        body = Block(arg_types=source.body.block.arg_types)
        for old, new in zip(source.body.block.args, body.args, strict=True):
            new.name_hint = old.name_hint
        arrays = [body.args[_index(value)] for value in (found.lhs, found.rhs, found.out)]
        axes = [
            "km" if found.lhs_transposed else "mk",
            "nk" if found.rhs_transposed else "kn",
            "nm" if found.out_transposed else "mn",
        ]
        epilogue = _epilogue(found)
        if found.fill is None:
            arrays, axes = [*arrays, arrays[2]], [*axes, axes[2]]
        matmul, why = self.plan_matmul(found.op, arrays, axes, epilogue)
        body.add_ops([matmul, func.ReturnOp()])
        function = func.FuncOp(name, (body.arg_types, ()), Region(body))
        function.attributes[SOURCE] = StringAttr(source.sym_name.data)
        function.attributes[WHY] = why
        for op in function.walk():
            op.location = found.op.location
        return function

    def plan_matmul(
        self, at: Operation, arrays: Sequence[SSAValue], axes: Sequence[str], epilogue: Region
    ) -> tuple[MatmulOp, Attribute]:
        """The planned op, and the note on why its plan won. Errors point at `at`."""
        try:
            problem = Problem.of(arrays, axes, self._promised_alignment(arrays), epilogue)
            target = target_named(self._target_name())
            ranking = rank_plans(problem, target, self)
        except Error as error:
            raise OpError(at, error.message) from None
        if ranking[0].swapped:
            problem, arrays = problem.swapped(), [arrays[1], arrays[0], *arrays[2:]]
        axes = [array.axes for array in problem.arrays]
        return MatmulOp(arrays, axes, ranking[0].plan, epilogue), why_note(
            ranking, problem, target, self
        )

    def _target_name(self) -> str:
        if self.target is None:
            names = ", ".join(target.name for target in all_targets())
            raise Error(f"planning this matmul needs a target; add target= with one of {names}")
        return self.target

    def _promised_alignment(self, arrays: Sequence[SSAValue]) -> list[int]:
        """`align` has one number for all arguments, or one for each."""
        align = self.align or (WIDEST_ACCESS,)
        if len(align) == 1:
            return [align[0]] * len(arrays)
        if max(map(_index, arrays)) >= len(align):
            raise Error("align takes one number, or one for each argument of the function")
        return [align[_index(array)] for array in arrays]


def _epilogue(found: Contraction) -> Region:
    if found.fill == 0:
        return Region()
    block = Block(arg_types=[f32, *[found.out.type.element_type] * (found.fill is None)])
    if found.fill is not None:
        block.add_op(arith.ConstantOp(FloatAttr(found.fill, f32)))
    elif block.args[1].type != f32:
        block.add_op(arith.ExtFOp(block.args[1], f32))
    total = arith.AddfOp(block.args[0], block.last_op or block.args[1])
    block.add_ops([total, YieldOp(total)])
    return Region(block)


def _index(argument: SSAValue) -> int:
    assert isinstance(argument, BlockArgument)
    return argument.index
