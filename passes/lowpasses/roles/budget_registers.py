"""`tile-budget-registers`: divides the register file between the roles."""

from dataclasses import dataclass

from lowpasses.plan.checks import config_of
from lowpasses.tile.program import KernelPass, TileProgram
from lowpasses.tile.rewriting import decide


@dataclass(frozen=True)
class BudgetRegistersPass(KernelPass):
    """State the registers of a thread of each role, from the tiles that are live at once."""

    name = "tile-budget-registers"

    def rewrite(self, program: TileProgram) -> None:
        decide(program.grid, registers=config_of(program).registers.split)
