"""The `tile` dialect: a kernel as loads, products, maps and stores of tiles, under a grid."""

from xdsl.ir import Dialect

from lowdialect.tile.attention import AttentionOp
from lowdialect.tile.compute import COMPUTE_OPS
from lowdialect.tile.control import CONTROL_OPS, GridOp, TileYieldOp
from lowdialect.tile.decisions import Plan
from lowdialect.tile.matmul import MatmulOp
from lowdialect.tile.memory import MEMORY_OPS
from lowdialect.tile.q_buffer import Q_BUFFER_OPS, Q_BUFFER_TYPES
from lowdialect.tile.types import PagesType, SpanType, TileValueType

__all__ = ["AttentionOp", "GridOp", "MatmulOp", "Plan", "Tile", "TileYieldOp"]

Tile = Dialect(
    "tile",
    [*CONTROL_OPS, *MEMORY_OPS, *COMPUTE_OPS, MatmulOp, AttentionOp, *Q_BUFFER_OPS],
    [TileValueType, SpanType, PagesType, *Q_BUFFER_TYPES],
)
