"""Matrix instructions: RDNA's WMMA and CDNA's MFMA, dense and sparse. Each computes D = A B + C.

They ignore `exec`. `matrices` says which lane holds what.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.dtypes import numpy_dtype
from lowdialect.targets.amdgpu.chips import Chip, Feature, Isa
from lowdialect.targets.amdgpu.matrices import MatrixShape, items_of
from lowdialect.targets.amdgpu.schema import FLAG, JUNK, Trait, V, vector, vector_row
from lowdialect.targets.numbers import Array, bits_of, floats, unpack
from lowdialect.targets.rows import Cost, Effect, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

BYTE_FLOATS = ("fp8", "bf8")
"""What opcodes call the two `Chip.fp8_types`."""
_MODIFIERS = {
    "f8f6f4": (("cbsz", "blgp"), "{cbsz:named}{blgp:named}"),
    **dict.fromkeys(
        ("iu8", "iu4"), (("a_signed", "b_signed"), " neg_lo:[{a_signed},{b_signed},0]")
    ),
}
"""For opcodes that leave the types open: the flags that choose A's and B's, and their spelling."""


@dataclass(frozen=True)
class _Multiply:
    """One opcode."""

    chip: Chip
    shape: MatrixShape
    result: str
    types: str
    """The end of the opcode, such as `bf16` or `fp8_bf8`."""
    cycles: int
    scaled: bool = False

    @property
    def opcode(self) -> str:
        dense, sparse = ("mfma", "smfmac") if self.chip.cdna else ("wmma", "swmmac")
        stem = (sparse if self.shape.sparse else dense) + "_scale" * self.scaled
        return f"v_{stem}_{self.result}_{self.shape}_{self.types}"

    @property
    def packs_results(self) -> bool:
        """RDNA4 has two 16-bit results in a register, and RDNA3 one, in the low half."""
        return self.result in ("f16", "bf16") and self.shape.isa is Isa.GFX12

    def _dtype(self, side: int, flags: Mapping[str, int]) -> str:
        if self.types in _MODIFIERS:
            flag = flags[_MODIFIERS[self.types][0][side]]
            if self.types == "f8f6f4":
                return self.chip.fp8_types[flag]
            return f"{'i' if flag else 'ui'}{self.shape.bits}"
        name = self.types.split("_")[-side]
        return self.chip.fp8_types[BYTE_FLOATS.index(name)] if name in BYTE_FLOATS else name

    def run(self, names: tuple[str, ...], wave: Wavefront, *values: Array, **flags: int) -> Array:
        shape = self.shape
        given = dict(zip(names, values, strict=True))
        if shape.repeats_operands:
            _check_repeated(wave, "A", given["a"])
            _check_repeated(wave, "B", given["b"])
        items = items_of(given["a"], self._dtype(0, flags))
        a = shape.sparse_matrix(items, given["index"]) if shape.sparse else shape.matrix(items)
        b = shape.matrix(items_of(given["b"], self._dtype(1, flags)))
        if self.scaled:
            a = a * shape.scales(given["a_scale"])
            b = b * shape.scales(given["b_scale"])
        return self._added(shape.product(a, b), given.get("acc"))

    def _added(self, products: Array, acc: Array | None) -> Array:
        if self.result == "i32":
            return (products if acc is None else products + acc).astype(np.uint32)
        if self.result == "f32":
            return bits_of(products if acc is None else products + floats(acc))
        if acc is not None:
            products = products + unpack(acc, self.result).T[:: 1 if self.packs_results else 2]
        halves = products.astype(numpy_dtype(self.result)).view(np.uint16).astype(np.uint32)
        if self.packs_results:
            return halves[::2] | halves[1::2] << 16
        return halves | (JUNK if acc is None else acc) & 0xFFFF0000

    def rows(self) -> Iterator[Instruction]:
        """The row that adds to its accumulator in place, and `.acc_zero`, which starts one."""
        chip = self.chip
        shape = self.shape
        name = self.opcode + ".w64" * (shape.lanes != chip.wave_sizes[0])
        units = shape.result_items // (2 if self.packs_results else 1)
        # A result of more than four registers is written while A and B are still being read.
        result = partial(vector, chip, units, early_clobber=not chip.cdna or units > 4)
        acc = {"acc": vector(chip, units)}
        factors = {
            "a": vector(chip, shape.a_items * shape.bits // 32),
            "b": vector(chip, shape.operand_items * shape.bits // 32),
        }
        if shape.sparse:
            operands = {**acc, **factors, "index": V}
            yield self._row(name, "{index}", operands, result(tied="acc"), Effect.NONE)
            return
        scales = {"a_scale": V, "b_scale": V} if self.scaled else {}
        tail = ", {a_scale}, {b_scale} op_sel_hi:[0,0,0]" * self.scaled
        yield self._row(
            name, "{acc}" + tail, factors | acc | scales, result(tied="acc"), Effect.NONE
        )
        yield self._row(
            f"{name}.acc_zero", "0" + tail, factors | scales, result(), Effect.ALLOCATES
        )

    def _row(
        self, name: str, tail: str, operands: Mapping[str, Any], result: Any, effects: Effect
    ) -> Instruction:
        flags, modifiers = _MODIFIERS.get(self.types, ((), ""))
        return vector_row(
            self.chip,
            name,
            f"{self.opcode} {{d}}, {{a}}, {{b}}, {tail}{modifiers}",
            partial(self.run, tuple(operands)),
            Trait.MFMA if self.chip.cdna else Trait.WMMA,
            results={"d": result},
            operands=operands,
            immediates=dict.fromkeys(flags, FLAG),
            effects=Effect.CONVERGENT | effects,
            reads_state=(),
            wave_sizes=(self.shape.lanes,),
            cost=Cost(ResourceKind.MMA_UNIT, occupancy=self.cycles, latency=self.cycles),
        )


def _check_repeated(wave: Wavefront, name: str, operand: Array) -> None:
    groups = operand.reshape(len(operand), -1, 16)
    if (differs := (groups != groups[:, :1]).any(axis=0).ravel()).any():
        lane = differs.argmax()
        raise wave.fault(f"needs {name} repeated, but lane {lane} differs from lane {lane % 16}")


def _kinds(chip: Chip) -> Iterator[tuple[str, str, int]]:
    """The result, the operands and their bits, for each family of 16 or 8 bits."""
    yield from (("f32", types, 16) for types in ("f16", "bf16"))
    yield "i32", "i8" if chip.cdna else "iu8", 8
    for pair in product(BYTE_FLOATS, repeat=2) if chip.fp8_types else ():
        yield "f32", "_".join(pair), 8


def _with_sparse(dense: _Multiply) -> tuple[_Multiply, _Multiply]:
    """A sparse multiply goes twice as far along K in the same time."""
    return dense, replace(dense, shape=replace(dense.shape, k=2 * dense.shape.k, sparse=True))


def _on_gfx9(chip: Chip) -> Iterator[_Multiply]:
    def sized(size: int, lane_bits: int, result: str, types: str, bits: int) -> _Multiply:
        shape = MatrixShape(chip.isa, size, lane_bits * 64 // (size * bits), bits, lanes=64)
        return _Multiply(chip, shape, result, types, cycles=size)

    for size in (16, 32):
        yield replace(sized(size, 32, "f32", "f32", 32), cycles=2 * size)
        for kind in _kinds(chip):
            yield from _with_sparse(sized(size, 64, *kind))
        if chip.has(Feature.CDNA4):
            for kind in _kinds(chip):
                dense, sparse = _with_sparse(sized(size, 128, *kind))
                # A dense fp8 multiply of twice the K does not exist; `f8f6f4` has four times.
                yield from [sparse] if dense.types.startswith(BYTE_FLOATS) else [dense, sparse]
            widest = replace(sized(size, 256, "f32", "f8f6f4", 8), cycles=2 * size)
            yield from (widest, replace(widest, scaled=True))


def _wmma_kinds(chip: Chip) -> list[tuple[str, str, int]]:
    return [*_kinds(chip), ("f16", "f16", 16), ("bf16", "bf16", 16), ("i32", "iu4", 4)]


def _on_gfx11(chip: Chip) -> Iterator[_Multiply]:
    for lanes, (result, types, bits) in product(chip.wave_sizes, _wmma_kinds(chip)):
        shape = MatrixShape(chip.isa, 16, 16, bits, lanes)
        yield _Multiply(chip, shape, result, types, cycles=16 if bits == 4 else 32)


def _on_gfx12(chip: Chip) -> Iterator[_Multiply]:
    """Only in wave32."""
    for result, types, bits in _wmma_kinds(chip):
        for k in (16, 32) if bits == 4 else (16,):
            shape = MatrixShape(chip.isa, 16, k, bits, lanes=32)
            yield from _with_sparse(_Multiply(chip, shape, result, types, cycles=max(bits, 8)))


def rows(chip: Chip) -> Iterator[Instruction]:
    for multiply in chip.isa.pick(gfx9=_on_gfx9, gfx11=_on_gfx11, gfx12=_on_gfx12)(chip):
        yield from multiply.rows()
