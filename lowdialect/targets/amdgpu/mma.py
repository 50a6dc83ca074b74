"""Matrix instructions: RDNA's WMMA and CDNA's MFMA. Each computes D = A B + C, in f32.

They ignore `exec`. A lane holds its items of A and B packed into registers, low bits first, and one
item of C and D in each register. B lies as A does, transposed. The layouts are those of AMD's
Matrix Instruction Calculator; those that CDNA4 adds follow the general formula of its ISA guide.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.dtypes import bit_width
from lowdialect.targets.amdgpu.chips import Chip, Feature
from lowdialect.targets.amdgpu.schema import Trait, vector, vector_row
from lowdialect.targets.numbers import Array, bits_of, floats, unpack
from lowdialect.targets.rows import Cost, Effect, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront


@dataclass(frozen=True)
class Shape:
    """One MFMA or WMMA shape: `size` x `k` by `k` x `size`, over `lanes` lanes."""

    unit: Trait
    size: int
    k: int
    cycles: int
    lanes: int = 64

    @property
    def name(self) -> str:
        return f"v_{self.unit}_f32_{self.size}x{self.size}x{self.k}"

    @property
    def operand_items(self) -> int:
        """Each group of `size` lanes holds all of K for a WMMA, and its share for an MFMA."""
        return self.k if self.unit is Trait.WMMA else self.k * self.size // self.lanes

    @property
    def result_items(self) -> int:
        return self.size * self.size // self.lanes

    def operand_element(self, lane: Any, item: Any) -> tuple[Any, Any]:
        """The row of A (or column of B), and the k, of a lane's item."""
        return lane % self.size, (lane // self.size * self.operand_items + item) % self.k

    def result_element(self, lane: Any, item: Any) -> tuple[Any, Any]:
        """The row and column of a lane's item of C or D."""
        run = 1 if self.unit is Trait.WMMA else 4
        groups = self.lanes // self.size
        return (item // run * groups + lane // self.size) * run + item % run, lane % self.size

    @cached_property
    def _operand_places(self) -> tuple[Array, Array]:
        return self.operand_element(*np.indices((self.lanes, self.operand_items)))

    @cached_property
    def _result_places(self) -> tuple[Array, Array]:
        return self.result_element(*np.indices((self.result_items, self.lanes))[::-1])

    def multiply(self, dtype: str, wave: Wavefront, a: Array, b: Array, *c: Array) -> Array:
        if self.unit is Trait.WMMA:
            _check_repeated(wave, "A", a)
            _check_repeated(wave, "B", b)
        lhs, rhs_rows = np.empty((2, self.size, self.k), np.float32)
        lhs[self._operand_places] = unpack(a, dtype)
        rhs_rows[self._operand_places] = unpack(b, dtype)
        product = (lhs @ rhs_rows.T)[self._result_places]
        return bits_of(product + floats(c[0]) if c else product)


def _check_repeated(wave: Wavefront, name: str, operand: Array) -> None:
    groups = operand.reshape(len(operand), -1, 16)
    if (differs := (groups != groups[:, :1]).any(axis=0).ravel()).any():
        lane = differs.argmax()
        raise wave.fault(f"needs {name} repeated, but lane {lane} differs from lane {lane % 16}")


WMMA_16x16x16 = Shape(Trait.WMMA, 16, 16, cycles=32, lanes=32)
MFMA_16x16x16 = Shape(Trait.MFMA, 16, 16, cycles=16)
MFMA_32x32x8 = Shape(Trait.MFMA, 32, 8, cycles=32)
MFMA_16x16x32 = Shape(Trait.MFMA, 16, 32, cycles=16)
MFMA_32x32x16 = Shape(Trait.MFMA, 32, 16, cycles=32)
_WMMA_WAVE64 = Shape(Trait.WMMA, 16, 16, cycles=32)
_MFMA_16x16x128 = Shape(Trait.MFMA, 16, 128, cycles=32)


def _multiplies(chip: Chip, shape: Shape, types: str, dtype: str) -> Iterator[Instruction]:
    """The row that adds to its accumulator in place, and `.acc_zero`, which starts one."""
    opcode = f"{shape.name}_{types}"
    name = opcode + ".w64" * (shape.lanes != chip.wave_sizes[0])
    source = vector(chip, shape.operand_items * bit_width(dtype) // 32)
    # A result of more than four registers is written while A and B are still being read.
    apart = shape.unit is Trait.WMMA or shape.result_items > 4
    result = partial(vector, chip, shape.result_items, early_clobber=apart)
    make = partial(
        vector_row,
        chip,
        reads_state=(),
        wave_sizes=(shape.lanes,),
        cost=Cost(ResourceKind.MMA_UNIT, occupancy=shape.cycles, latency=shape.cycles),
    )
    meaning = partial(shape.multiply, dtype)
    head = f"{opcode} {{d}}, {{a}}, {{b}}"
    yield make(
        name,
        f"{head}, {{acc}}",
        meaning,
        shape.unit,
        results={"d": result(tied="acc")},
        operands={"a": source, "b": source, "acc": vector(chip, shape.result_items)},
        effects=Effect.CONVERGENT,
    )
    yield make(
        f"{name}.acc_zero",
        f"{head}, 0",
        meaning,
        shape.unit,
        results={"d": result()},
        operands={"a": source, "b": source},
        effects=Effect.CONVERGENT | Effect.ALLOCATES,
    )


def rows(chip: Chip) -> Iterator[Instruction]:
    shapes = chip.isa.pick(gfx9=[MFMA_16x16x16, MFMA_32x32x8], gfx11=[WMMA_16x16x16, _WMMA_WAVE64])
    if chip.has(Feature.CDNA4):
        shapes += [MFMA_16x16x32, MFMA_32x32x16]
        yield from _multiplies(chip, _MFMA_16x16x128, "f8f6f4", "f8E4M3FN")
    for shape in shapes:
        for dtype in ("f16", "bf16"):
            yield from _multiplies(chip, shape, dtype, dtype)
    if chip.has(Feature.FP8):
        fp8 = "f8E4M3FN" if chip.has(Feature.CDNA4) else "f8E4M3FNUZ"
        yield from _multiplies(chip, MFMA_16x16x32, "fp8_fp8", fp8)
