"""The `tile` dialect: a whole computation in one op, with its plan as attributes."""

from xdsl.ir import Dialect

from lowdialect.tile.matmul import MatmulOp, Plan, YieldOp

__all__ = ["MatmulOp", "Plan", "Tile", "YieldOp"]

Tile = Dialect("tile", [MatmulOp, YieldOp])
