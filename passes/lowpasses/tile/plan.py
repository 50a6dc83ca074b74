"""`tile-plan`: from `linalg` to a `tile.matmul` with its whole plan."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Block, BlockArgument, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.targets.chips import all_targets, target_named
from lowdialect.tile import MatmulOp
from lowdialect.tile.matmul import Computation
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
        axes = (
            "km" if found.lhs_transposed else "mk",
            "nk" if found.rhs_transposed else "kn",
            "nm" if found.out_transposed else "mn",
        )
        computation = Computation(axes, found.fill)
        try:
            problem = Problem.of(arrays, computation, self._promised_alignment())
            target = target_named(self._target_name())
            ranking = rank_plans(problem, target, self)
        except Error as error:
            raise OpError(found.op, error.message) from None
        body.add_ops([MatmulOp(arrays, computation, ranking[0].plan), func.ReturnOp()])
        function = func.FuncOp(name, (body.arg_types, ()), Region(body))
        function.attributes[SOURCE] = StringAttr(source.sym_name.data)
        function.attributes[WHY] = why_note(ranking, problem, target, self)
        for op in function.walk():
            op.location = found.op.location
        return function

    def _target_name(self) -> str:
        if self.target is None:
            names = ", ".join(target.name for target in all_targets())
            raise Error(f"planning this matmul needs a target; add target= with one of {names}")
        return self.target

    def _promised_alignment(self) -> tuple[int, ...]:
        align = self.align or (WIDEST_ACCESS,)
        if len(align) not in (1, 3):
            raise Error("align takes one number, or one each for lhs, rhs and out")
        return align * 3 if len(align) == 1 else align


def _index(argument: SSAValue) -> int:
    assert isinstance(argument, BlockArgument)
    return argument.index
