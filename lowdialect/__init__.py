"""What programs mean: the dialects, their algorithms, the targets and the simulator."""

from typing import TYPE_CHECKING

from lowdialect.lazy import lazy_exports

if TYPE_CHECKING:
    from lowdialect.algorithms.op_desc import KOffsetKind, OpDesc, OpRole, ResourceKind
    from lowdialect.algorithms.tiles.dynamic import (
        DynamicTileScheduler,
        PipelineState,
        RasterOrder,
        WorkIterator,
    )
    from lowdialect.algorithms.tiles.orders import MatmulSchedule
    from lowdialect.algorithms.tiles.scheduler import TileScheduler, WorkInfo

__all__ = [
    "DynamicTileScheduler",
    "KOffsetKind",
    "MatmulSchedule",
    "OpDesc",
    "OpRole",
    "PipelineState",
    "RasterOrder",
    "ResourceKind",
    "TileScheduler",
    "WorkInfo",
    "WorkIterator",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "DynamicTileScheduler": "lowdialect.algorithms.tiles.dynamic",
        "KOffsetKind": "lowdialect.algorithms.op_desc",
        "MatmulSchedule": "lowdialect.algorithms.tiles.orders",
        "OpDesc": "lowdialect.algorithms.op_desc",
        "OpRole": "lowdialect.algorithms.op_desc",
        "PipelineState": "lowdialect.algorithms.tiles.dynamic",
        "RasterOrder": "lowdialect.algorithms.tiles.dynamic",
        "ResourceKind": "lowdialect.algorithms.op_desc",
        "TileScheduler": "lowdialect.algorithms.tiles.scheduler",
        "WorkInfo": "lowdialect.algorithms.tiles.scheduler",
        "WorkIterator": "lowdialect.algorithms.tiles.dynamic",
    },
)
