"""The `tile` dialect: a whole computation in one op, with its plan as attributes."""

from xdsl.ir import Dialect

from lowdialect.tile.matmul import MatmulOp, Plan

__all__ = ["MatmulOp", "Plan", "Tile"]

Tile = Dialect("tile", [MatmulOp])
