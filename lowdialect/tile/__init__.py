"""The `tile` dialect: a whole computation in one op, with its plan as attributes."""

from xdsl.ir import Dialect

from lowdialect.tile.attention import AttentionOp
from lowdialect.tile.matmul import MatmulOp, Plan, YieldOp
from lowdialect.tile.q_buffer import Q_BUFFER_OPS, Q_BUFFER_TYPES

__all__ = ["AttentionOp", "MatmulOp", "Plan", "Tile", "YieldOp"]

Tile = Dialect("tile", [MatmulOp, YieldOp, AttentionOp, *Q_BUFFER_OPS], [*Q_BUFFER_TYPES])
