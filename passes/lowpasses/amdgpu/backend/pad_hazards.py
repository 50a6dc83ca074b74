"""`amdgpu-pad-hazards`: no-ops where the hardware does not wait by itself."""

from dataclasses import dataclass

from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint

from lowdialect import low
from lowdialect.algorithms.flow import plan_forward
from lowdialect.low.amdgpu.placed import chip_of, issued
from lowdialect.targets.amdgpu.hazards import Hazard, Shadows, advance, unmet
from lowdialect.targets.amdgpu.issued import Issued
from lowpasses.amdgpu.backend.functions import BackEndPass, BlockGraph, Function, require_allocated


@dataclass(frozen=True)
class PadHazardsPass(BackEndPass):
    """Insert the wait states of the hazard table, enough for the worst path to each instruction."""

    name = "amdgpu-pad-hazards"

    def run(self, function: Function) -> None:
        require_allocated(function, self.name)
        chip = chip_of(function)
        rows = function.table.rows
        flow = BlockGraph(function)
        blocks = [[each for op in block.ops if (each := issued(op))] for block in flow.blocks]

        def pad(number: int, shadows: Shadows) -> tuple[list[tuple[Operation, Hazard]], Shadows]:
            found = []
            for then in blocks[number]:
                while hazard := unmet(chip, shadows, then):
                    found.append((then.origin, hazard))
                    hint = Issued(rows[hazard.hint], immediates=hazard.immediates)
                    shadows = advance(chip, shadows, hint)
                shadows = advance(chip, shadows, then)
            return found, shadows

        for hazards in plan_forward(flow.successors, _union, pad):
            for op, hazard in hazards:
                b = low.FunctionBuilder(function, InsertPoint.before(op), op.location)
                b.insert(low.instruction(rows[hazard.hint], (), hazard.immediates))


def _union(arriving: list[Shadows]) -> Shadows:
    return frozenset().union(*arriving)
