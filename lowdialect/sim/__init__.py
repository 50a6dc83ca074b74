"""The simulator: it runs `low` kernels on a CPU, and reports races, deadlocks and bad accesses.

It knows no matmul and no vendor. `interpreter` carries out the structural ops and calls each
instruction's `meaning`; `memory` checks addresses, `races` checks order; `launch` runs a grid.
"""

from typing import TYPE_CHECKING

from lowdialect.lazy import lazy_exports

if TYPE_CHECKING:
    from lowdialect.sim.grid import Settings
    from lowdialect.sim.ordering import Fault
    from lowdialect.sim.wave import Wave

__all__ = ["Fault", "Settings", "Wave"]

__getattr__ = lazy_exports(
    __name__,
    {
        "Fault": "lowdialect.sim.ordering",
        "Settings": "lowdialect.sim.grid",
        "Wave": "lowdialect.sim.wave",
    },
)
