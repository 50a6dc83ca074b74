"""Where the registers of a matrix instruction hold each element, and the product that follows.

A lane holds its items of A and B packed into registers, low bits first. B lies as A does,
transposed. The dense layouts are those of AMD's Matrix Instruction Calculator, and those that CDNA4
adds follow its ISA guide. The sparse ones and the scales are those of AMD's emulator, rocjitsu.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lowdialect.dtypes import numpy_dtype
from lowdialect.targets.amdgpu.chips import Isa
from lowdialect.targets.numbers import Array

SCALE_BLOCK = 32
"""How many values of k share a scale."""
_SCALE_BIAS = 127
_NAN_SCALE = 0xFF


@dataclass(frozen=True)
class MatrixShape:
    """One MFMA or WMMA shape: `size` x `k` by `k` x `size`, of `bits` an element."""

    isa: Isa
    size: int
    k: int
    bits: int
    lanes: int
    sparse: bool = False
    """A holds two of each four values along k, and an index register says which."""

    def __str__(self) -> str:
        return f"{self.size}x{self.size}x{self.k}"

    @property
    def repeats_operands(self) -> bool:
        """Each group of 16 lanes holds all of k, where otherwise it has its share."""
        return self.isa is Isa.GFX11

    @property
    def operand_items(self) -> int:
        """Those of B in a lane, and of a dense A."""
        return self.k if self.repeats_operands else self.k * self.size // self.lanes

    @property
    def a_items(self) -> int:
        return self.operand_items // 2 if self.sparse else self.operand_items

    @property
    def result_items(self) -> int:
        return self.size * self.size // self.lanes

    def _spread(self, lane: Any, item: Any, run: int) -> Any:
        """The groups of `size` lanes take turns, each with `run` items."""
        return (item // run * (self.lanes // self.size) + lane // self.size) * run + item % run

    def _k_of(self, lane: Any, item: Any, items: int, run_bits: int) -> Any:
        if self.repeats_operands:
            return item
        return self._spread(lane, item, min(items, run_bits // self.bits))

    def operand_element(self, lane: Any, item: Any) -> tuple[Any, Any]:
        """The column of B (or row of a dense A), and the k, of a lane's item."""
        run_bits = 64 if self.isa is Isa.GFX12 and not self.sparse else 128
        return lane % self.size, self._k_of(lane, item, self.operand_items, run_bits)

    def result_element(self, lane: Any, item: Any) -> tuple[Any, Any]:
        """The row and column of a lane's item of C or D."""
        return self._spread(lane, item, self.isa.pick(gfx9=4, gfx11=1, gfx12=8)), lane % self.size

    @cached_property
    def _operand_places(self) -> tuple[Array, Array]:
        return self.operand_element(*np.indices((self.lanes, self.operand_items)))

    @cached_property
    def _result_places(self) -> tuple[Array, Array]:
        return self.result_element(*np.indices((self.result_items, self.lanes))[::-1])

    def matrix(self, items: Array) -> Array:
        """The `size` x `k` matrix that [lanes, items] stand for."""
        matrix = np.empty((self.size, self.k), items.dtype)
        matrix[self._operand_places] = items
        return matrix

    def sparse_matrix(self, items: Array, index: Array) -> Array:
        """The same for a sparse A. Two bits of `index` place each item within its four."""
        lane, item = np.indices(items.shape)
        kept = self._k_of(lane, item, self.a_items, 64 if self.isa is Isa.GFX12 else 128)
        k = kept // 2 * 4 + (index[lane] >> 2 * item & 3)
        matrix = np.zeros((self.size, self.k), items.dtype)
        np.add.at(matrix, (lane % self.size, k), items)
        return matrix

    def scales(self, register: Array) -> Array:
        """Each element's factor. A lane's low byte scales a block of k that it may not hold."""
        exponents = (register & 0xFF).astype(np.int32).reshape(-1, self.size).T
        factors = np.where(exponents == _NAN_SCALE, np.nan, 2.0 ** (exponents - _SCALE_BIAS))
        return factors.repeat(SCALE_BLOCK, axis=1)

    def product(self, a: Array, b: Array) -> Array:
        """Of two `size` x `k` matrices, as the [items, lanes] of D."""
        result: Array = (a @ b.T)[self._result_places]
        return result


def items_of(registers: Array, dtype: str) -> Array:
    """The elements in [units, lanes] registers, as [lanes, items] of f32 or i64."""
    by_lane = np.ascontiguousarray(np.atleast_2d(registers).T)
    if dtype in ("i4", "ui4"):
        pairs = by_lane.view(np.uint8).astype(np.int64)
        nibbles = np.stack([pairs & 15, pairs >> 4], axis=-1).reshape(len(pairs), -1)
        return nibbles if dtype == "ui4" else (nibbles ^ 8) - 8
    values = by_lane.view(numpy_dtype(dtype))
    return values.astype(np.int64 if dtype in ("i8", "ui8") else np.float32)
