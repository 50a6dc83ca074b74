"""The `tile` dialect: a whole computation in one op, with its plan as attributes."""

from xdsl.ir import Dialect

from lowdialect.tile.attention import AttentionOp
from lowdialect.tile.matmul import EpilogueYieldOp, MatmulOp, Plan
from lowdialect.tile.q_buffer import Q_BUFFER_OPS, Q_BUFFER_TYPES

__all__ = ["AttentionOp", "EpilogueYieldOp", "MatmulOp", "Plan", "Tile"]

Tile = Dialect("tile", [MatmulOp, EpilogueYieldOp, AttentionOp, *Q_BUFFER_OPS], [*Q_BUFFER_TYPES])
