"""What programs mean: the dialects, their algorithms, the targets and the simulator."""

from typing import TYPE_CHECKING

from lowdialect.lazy import lazy_exports

if TYPE_CHECKING:
    from lowdialect.algorithms.machine_desc import MachineDesc
    from lowdialect.algorithms.op_desc import KOffsetKind, OpDesc, OpRole, ResourceKind
    from lowdialect.algorithms.scheduling.costs import (
        OpCost,
        TargetCostModel,
        annotate_ops,
        register_cost_model,
    )
    from lowdialect.algorithms.scheduling.model import Buffer, Edge, Schedule
    from lowdialect.algorithms.scheduling.strategies import schedule_ops
    from lowdialect.algorithms.tiles.dynamic import (
        DynamicTileScheduler,
        PipelineState,
        RasterOrder,
        WorkIterator,
    )
    from lowdialect.algorithms.tiles.orders import MatmulSchedule
    from lowdialect.algorithms.tiles.scheduler import TileScheduler, WorkInfo
    from lowdialect.diagnostics import OpError
    from lowdialect.targets.amdgpu.q_buffer import QRegisterBufferRDNA

__all__ = [
    "Buffer",
    "DynamicTileScheduler",
    "Edge",
    "KOffsetKind",
    "MachineDesc",
    "MatmulSchedule",
    "OpCost",
    "OpDesc",
    "OpError",
    "OpRole",
    "PipelineState",
    "QRegisterBufferRDNA",
    "RasterOrder",
    "ResourceKind",
    "Schedule",
    "TargetCostModel",
    "TileScheduler",
    "WorkInfo",
    "WorkIterator",
    "annotate_ops",
    "register_cost_model",
    "schedule_ops",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "Buffer": "lowdialect.algorithms.scheduling.model",
        "DynamicTileScheduler": "lowdialect.algorithms.tiles.dynamic",
        "Edge": "lowdialect.algorithms.scheduling.model",
        "KOffsetKind": "lowdialect.algorithms.op_desc",
        "MachineDesc": "lowdialect.algorithms.machine_desc",
        "MatmulSchedule": "lowdialect.algorithms.tiles.orders",
        "OpCost": "lowdialect.algorithms.scheduling.costs",
        "OpDesc": "lowdialect.algorithms.op_desc",
        "OpError": "lowdialect.diagnostics",
        "OpRole": "lowdialect.algorithms.op_desc",
        "PipelineState": "lowdialect.algorithms.tiles.dynamic",
        "QRegisterBufferRDNA": "lowdialect.targets.amdgpu.q_buffer",
        "RasterOrder": "lowdialect.algorithms.tiles.dynamic",
        "ResourceKind": "lowdialect.algorithms.op_desc",
        "Schedule": "lowdialect.algorithms.scheduling.model",
        "TargetCostModel": "lowdialect.algorithms.scheduling.costs",
        "TileScheduler": "lowdialect.algorithms.tiles.scheduler",
        "WorkInfo": "lowdialect.algorithms.tiles.scheduler",
        "WorkIterator": "lowdialect.algorithms.tiles.dynamic",
        "annotate_ops": "lowdialect.algorithms.scheduling.costs",
        "register_cost_model": "lowdialect.algorithms.scheduling.costs",
        "schedule_ops": "lowdialect.algorithms.scheduling.strategies",
    },
)
