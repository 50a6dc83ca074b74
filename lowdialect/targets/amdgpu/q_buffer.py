"""The Q buffer: query rows that a warp keeps in registers, as RDNA3's WMMA takes an operand.

The tile is cut into the instruction's blocks. Each block is one *register row*, of which every lane
holds a few *slots*. Register rows run down the warp's blocks first, and then along the head, so the
operands of one step along K are neighbours.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from lowdialect.algorithms.integers import Index, ceil_div
from lowdialect.dtypes import numpy_dtype
from lowdialect.errors import Error
from lowdialect.layout.fragments import filled, offsets
from lowdialect.layout.linear import ROW
from lowdialect.targets.amdgpu.layouts import RDNA3_OPERAND

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class TileType(NamedTuple):
    """A row-major tile that is private to a lane."""

    dtype: str
    shape: tuple[int, int]


@dataclass(frozen=True)
class QBufferShape:
    """The parameters of an RDNA3 Q buffer, and what follows from them."""

    dtype: str
    mma_shape: Sequence[int]
    k_group_size: int
    WM: int
    """The query rows of a warp."""
    WN: int
    BN: int
    """BN / WN warps lie side by side along the keys, and hold the same rows."""
    BK: int
    """The columns of a depth tile."""
    depth: int

    rdna_frag_size: ClassVar[int] = RDNA3_OPERAND.size("register")
    simd_width: ClassVar[int] = 8
    """Elements in one vector load."""
    lanes: ClassVar[int] = 32

    def __post_init__(self) -> None:
        if self.dtype not in ("f16", "bf16"):
            raise Error(f"dtype is {self.dtype}, but a Q buffer holds f16 or bf16")
        if not isinstance(self.mma_shape, Sequence) or tuple(self.mma_shape) != (16, 16, 16):
            raise Error(f"mma_shape is {self.mma_shape}, but RDNA3 multiplies (16, 16, 16)")
        object.__setattr__(self, "mma_shape", tuple(self.mma_shape))
        for name in ("k_group_size", "WM", "WN", "BN", "BK", "depth"):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < 1:
                raise Error(f"{name} is {value!r}; it must be a whole number, at least 1")
        if (held := self.rdna_frag_size * self.num_k_tiles) != self.BK:
            raise Error(
                f"with k_group_size = {self.k_group_size} a depth tile holds {held} columns, but "
                f"BK is {self.BK}; use k_group_size = 1, and a multiple of 16 for BK"
            )
        for whole, part in (("depth", "BK"), ("WM", "MMA_M"), ("BN", "WN")):
            if (size := getattr(self, whole)) % (step := getattr(self, part)):
                raise Error(f"{whole} = {size} must be a multiple of {part} = {step}")

    @property
    def MMA_M(self) -> int:
        return self.mma_shape[0]

    @property
    def MMA_K(self) -> int:
        return self.mma_shape[2]

    def get_dtype(self) -> str:
        return self.dtype

    reg_dtype = mma_dtype = property(get_dtype)

    @property
    def num_mmas(self) -> int:
        return ceil_div(self.WM, self.MMA_M)

    @property
    def num_k_tiles(self) -> int:
        return ceil_div(self.BK, self.MMA_K * self.k_group_size)

    @property
    def num_tiles(self) -> int:
        return self.depth // self.BK

    @property
    def reg_tile_layout(self) -> tuple[int, int]:
        return self.num_mmas * self.num_k_tiles * self.num_tiles, self.rdna_frag_size

    @property
    def mma_tile_layout(self) -> tuple[int, int]:
        return self.num_mmas, self.rdna_frag_size

    @property
    def RegisterTileType(self) -> TileType:
        return TileType(self.dtype, self.reg_tile_layout)

    @property
    def MMATileType(self) -> TileType:
        return TileType(self.dtype, self.mma_tile_layout)

    def first_row(self, warp: Index) -> Index:
        """Of a warp, in the block's Q tile."""
        return warp // (self.BN // self.WN) * self.WM

    def first_column(self, tile_idx: int, k_idx: int) -> int:
        """Of the operands of one multiply."""
        limits = {"tile_idx": (tile_idx, self.num_tiles), "k_idx": (k_idx, self.num_k_tiles)}
        for name, (index, count) in limits.items():
            if not 0 <= index < count:
                raise Error(f"{name} is {index}; it must be from 0 to {count - 1}")
        return tile_idx * self.BK + k_idx * self.MMA_K


class QRegisterBufferRDNA(QBufferShape):
    """One warp's Q rows as RDNA3 WMMA operands. Its arrays are indexed [lane, register row, slot].

    It starts as zeros. `get_mma_tile` and `get_reg_tile` give views, which see every later change.
    """

    reg_tile: NDArray[Any]

    def __post_init__(self) -> None:
        import numpy as np

        super().__post_init__()
        self.reg_tile = np.zeros((self.lanes, *self.reg_tile_layout), numpy_dtype(self.dtype))
        self._layout = filled(RDNA3_OPERAND, (self.WM, self.depth), ROW)

    def load(self, tensor: ArrayLike, valid_rows: int, warp: int = 0) -> NDArray[Any]:
        """Fill it from the block's Q tile. Rows from `valid_rows` on are zeros, and are not read.

        The result is a copy, in the type of `tensor`.
        """
        import numpy as np

        q = np.asarray(tensor)
        if q.ndim != 2 or q.shape[1] < self.depth:
            raise Error(f"Q has shape {list(q.shape)}; it needs rows of {self.depth} columns")
        if warp < 0:
            raise Error(f"warp is {warp}; warps count from 0")
        origins = np.array([self._layout.at(lane=lane) for lane in range(self.lanes)])
        held = origins[:, None] + np.array(offsets(self._layout))
        held = held.reshape(*self.reg_tile.shape, 2)
        rows = held[..., 0] + self.first_row(warp)
        cols = held[..., 1]
        if (rows[valid := rows < valid_rows] >= len(q)).any():
            raise Error(f"valid_rows is {valid_rows}, but Q has only {len(q)} rows")
        loaded = np.zeros(rows.shape, q.dtype)
        loaded[valid] = q[rows[valid], cols[valid]]
        self.reg_tile[...] = loaded
        return loaded

    def get_mma_tile(self, tile_idx: int, k_idx: int) -> NDArray[Any]:
        """The operands of step `k_idx` of depth tile `tile_idx`."""
        first = self.first_column(tile_idx, k_idx) // self.MMA_K * self.num_mmas
        return self.reg_tile[:, first : first + self.num_mmas]

    def get_reg_tile(self, stage: int = 0) -> NDArray[Any]:
        """The buffer has one stage, so `stage` makes no difference."""
        return self.reg_tile

    def zero(self) -> None:
        self.reg_tile[...] = 0
