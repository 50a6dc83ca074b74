"""The passes that come before a kernel's sizes matter, in order. The planner runs them too."""

from lowpasses.tile.assign_layouts import AssignLayoutsPass
from lowpasses.tile.choose_atoms import ChooseAtomsPass
from lowpasses.tile.contract import ContractPass
from lowpasses.tile.delay_sums import DelaySumsPass
from lowpasses.tile.mask_edges import MaskEdgesPass
from lowpasses.tile.program import KernelPass
from lowpasses.tile.simplify import SimplifyPass
from lowpasses.tile.sink_scales import SinkScalesPass

UP_TO_LAYOUTS: tuple[KernelPass, ...] = (
    SimplifyPass(),
    ChooseAtomsPass(),
    MaskEdgesPass(),
    SinkScalesPass(),
    ContractPass(),
    AssignLayoutsPass(),
    DelaySumsPass(),
)
