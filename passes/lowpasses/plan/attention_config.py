"""What a plan implies for an attention: its atoms, warps, registers and shared memory.

Making an `AttentionConfig` is also the check that the plan fits.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import e, gcd, log2, sqrt
from typing import NamedTuple

from lowdialect.algorithms.integers import round_up
from lowdialect.errors import Error
from lowdialect.layout.linear import Layout
from lowdialect.sched.attributes import Tile
from lowdialect.sched.structure import RoleConfig
from lowdialect.targets.atoms import CopyAtom, Issuer, MemorySpace
from lowdialect.targets.target import Target
from lowdialect.tile.attention import AXES, AttentionOp, AttentionPlan
from lowpasses.arrays import WIDEST_ACCESS, ArrayFacts
from lowpasses.plan.matmul_config import load_atom_for, mma_atom_for

HEAD_DIMS = (64, 128)
_VALUES = 2
_ELEMENT_BYTES = 2
_LOADER_REGISTERS = 24
_ADDRESS_REGISTERS = 32
_BARRIER_BYTES = 256
_SWIZZLED_ROW = 128
_MAX_KEYS = 256


def facts_of(op: AttentionOp, align: Sequence[int]) -> list[ArrayFacts]:
    """The shapes, strides and alignments of q, k, v and out."""
    if any(bytes not in (1, 2, 4, 8, 16) for bytes in align):
        raise Error(f"align is {_show(align)}; each must be 1, 2, 4, 8 or 16")
    *inputs, out = facts = list(map(ArrayFacts.of, op.arrays, AXES, align))
    if (types := {each.dtype for each in inputs}) not in ({"f16"}, {"bf16"}):
        raise Error(f"q, k and v must all be f16 or all bf16, not {' and '.join(sorted(types))}")
    if out.dtype not in ("f16", "bf16", "f32"):
        raise Error(f"out holds {out.dtype}; use f16, bf16 or f32")
    if (head_dim := op.sizes["d"]) not in HEAD_DIMS:
        raise Error(f"head_dim is {head_dim}, but attention takes 64 or 128; pad it with zeros")
    return facts


def can_load_on_rings(target: Target, inputs: Sequence[ArrayFacts]) -> bool:
    return all(
        _copy_atom(target, each, on_ring=True) and each.inner_letter == "d" for each in inputs
    )


def _copy_atom(target: Target, array: ArrayFacts, *, on_ring: bool) -> CopyAtom | None:
    """The copy atom for `array`, whose head dimension stands for a matmul's K."""
    return load_atom_for(target, replace(array, axes=array.axes.replace("d", "k")), on_ring=on_ring)


class ChainedBlocks(NamedTuple):
    """The second product's operands, where they differ from the target's own layouts."""

    lhs: Layout | None = None
    rhs: Layout | None = None


class AttentionConfig:
    def __init__(self, op: AttentionOp, plan: AttentionPlan, target: Target) -> None:
        self.plan, self.target, self.sizes = plan, target, op.sizes
        self.arrays = facts_of(op, plan.align)
        self.dtype, self.head_dim = self.arrays[0].dtype, self.sizes["d"]
        self.causal, scale = op.options.causal, op.options.scale
        self.scale = (1 / sqrt(self.head_dim) if scale is None else scale) * log2(e)
        """The softmax scale times log2(e), for use with `exp2`."""
        self.is_specialised = plan.structure == "warp_specialized"
        self.mma_atom = mma_atom_for(target, plan.structure, self.dtype)
        self._check_structure()
        self._check_tile()
        self._check_budgets()

    def copy_atom(self, array: int) -> CopyAtom | None:
        """The copy atom of q, k or v. None is a copy through registers."""
        # A copy atom cannot transpose, and the values are multiplied along their keys.
        has_k_contiguous = (self.arrays[array].inner_letter == "d") != (array == _VALUES)
        if not has_k_contiguous and not self.mma_atom.reads_transposed:
            return None
        return _copy_atom(self.target, self.arrays[array], on_ring=self.is_specialised)

    @cached_property
    def chained(self) -> ChainedBlocks:
        own = self.mma_atom.layouts[0]
        chained = own.chained()
        return ChainedBlocks() if chained == own else ChainedBlocks(chained.lhs, chained.rhs)

    @cached_property
    def consumer(self) -> RoleConfig:
        """The role whose warps issue the MMAs."""
        if not self.is_specialised:
            return RoleConfig(self.plan.warps)
        warps, group = self.plan.warps[0], self.target.register_group
        at_launch, groups = self.target.registers_for(warps + group), warps // group
        share = (at_launch * (groups + 1) - _LOADER_REGISTERS) // groups // 8 * 8
        together = self.mma_atom.warps if self.mma_atom.issuer is Issuer.WARPGROUP else warps
        traded = share if at_launch < self.target.max_registers else 0
        return RoleConfig((together, 1), warps // together, group, traded)

    @property
    def loader(self) -> RoleConfig:
        return RoleConfig(registers=_LOADER_REGISTERS if self.consumer.registers else 0)

    @property
    def warpgroup_rows(self) -> int:
        return self.plan.tile[0] // self.consumer.teams

    @property
    def register_budget(self) -> int:
        return self.consumer.registers or self.target.registers_for(self.consumer.all_warps.stop)

    @property
    def registers(self) -> int:
        """An estimate for each thread: the accumulator, scores, weights and operand fragments."""
        (rows, keys, strip), warps = self.plan.tile, self.plan.warps[0]
        own, copies = rows // warps, self.mma_atom.operand_copies
        halves = own * keys * copies
        if not self.mma_atom.reads_shared:
            halves += (own * self.head_dim + max(keys, strip) * self.mma_atom.shape[2]) * copies
        halves += sum(keys * self.head_dim // warps for each in (1, 2) if not self.copy_atom(each))
        return (
            own * (self.head_dim + keys) + halves // 2
        ) // self.target.wave_size + _ADDRESS_REGISTERS

    @property
    def queries_stay_shared(self) -> bool:
        """Whether the MMA atom reads the queries from shared memory, and not from registers."""
        return MemorySpace.SHARED in self.mma_atom.lhs_memories

    @cached_property
    def query_slots(self) -> int:
        """Queries that are multiplied in place get a second slot, if it fits beside all results."""
        if not self.queries_stay_shared:
            return int(self.is_specialised)
        results = self.plan.tile[0] * self.head_dim * self.arrays[3].element_bytes
        return 1 + (self._input_bytes(2) + results + _BARRIER_BYTES <= self.target.shared_bytes)

    def _input_bytes(self, query_slots: int) -> int:
        rows, keys, _ = self.plan.tile
        return (rows * query_slots + 2 * keys * self.plan.stages) * self.head_dim * _ELEMENT_BYTES

    @cached_property
    def staging(self) -> Tile | None:
        """The shared-memory subtile through which a warpgroup's output goes to a TMA store."""
        out = self.arrays[3]
        if not (self.is_specialised and out.inner_letter == "d" and out.vector == WIDEST_ACCESS):
            return None
        return Tile(
            self.warpgroup_rows,
            gcd(self.plan.tile[2], _SWIZZLED_ROW // out.element_bytes),
            out.dtype,
        )

    @property
    def staging_slots(self) -> int:
        """The staging slots of each warpgroup: one for each subtile, or as many as fit."""
        if self.staging is None:
            return 0
        room = self.target.shared_bytes - _BARRIER_BYTES - self._input_bytes(self.query_slots)
        fitting = room // (self.staging.bytes * self.consumer.teams)
        return max(min(fitting, self.head_dim // self.staging.cols), 1)

    @property
    def shared_bytes(self) -> int:
        staging = (
            self.staging.bytes * self.consumer.teams * self.staging_slots if self.staging else 0
        )
        return self._input_bytes(self.query_slots) + staging + _BARRIER_BYTES * self.is_specialised

    @property
    def blocks_per_sm(self) -> int:
        threads = (
            round_up(self.consumer.all_warps.stop, self.target.schedulers) * self.target.wave_size
        )
        by_registers = self.target.register_file // (self.target.max_registers * threads)
        return max(min(by_registers, self.target.shared_bytes // self.shared_bytes), 1)

    def _check_structure(self) -> None:
        plan, target = self.plan, self.target
        for name in ("warps", "tile", "grid"):
            if min(values := getattr(plan, name)) < 1:
                raise Error(f"{name}={_show(values)} must be positive")
        for name, why in (("warps", "a row of scores lies in one warp"), ("grid", "it is a list")):
            if (values := getattr(plan, name))[1] != 1:
                raise Error(f"attention's {name}={_show(values)} must end in 1, since {why}")
        if plan.stages < 1:
            raise Error(f"stages={plan.stages} must be positive")
        if plan.structure not in target.structures:
            raise Error(f"{target.name} has no structure={plan.structure}; use multistage")
        group = target.register_group * self.is_specialised
        if (threads := (plan.warps[0] + group) * target.wave_size) > 1024:
            raise Error(f"warps={_show(plan.warps)} make {threads} threads; a block has 1024")
        if self.is_specialised and plan.warps[0] % group:
            raise Error(f"warps={_show(plan.warps)} must come in groups of {group}; try warps=8,1")
        if self.is_specialised and not can_load_on_rings(target, self.arrays[:3]):
            raise Error(
                "TMA needs q, k and v with a contiguous head_dim, and strides that are multiples "
                "of 16 bytes; use structure=multistage"
            )

    def _check_tile(self) -> None:
        plan, (mma_m, mma_n, mma_k) = self.plan, self.mma_atom.shape
        least_strip = _SWIZZLED_ROW // _ELEMENT_BYTES if self.mma_atom.reads_shared else mma_n
        steps = (plan.warps[0] * mma_m, max(mma_n, mma_k), least_strip)
        for what, side, step in zip(("queries", "keys", "columns"), plan.tile, steps, strict=True):
            if side % step:
                raise Error(
                    f"tile={_show(plan.tile)} does not suit warps={_show(plan.warps)}: its {what} "
                    f"must be a multiple of {step}; use {round_up(side, step)}"
                )
        if self.head_dim % plan.tile[2] or plan.tile[1] > _MAX_KEYS:
            raise Error(
                f"tile={_show(plan.tile)} must have at most {_MAX_KEYS} keys, and end in a "
                f"divisor of head_dim, {self.head_dim}"
            )

    def _check_budgets(self) -> None:
        plan, name = self.plan, self.target.name
        if (needed := self.registers) > self.register_budget:
            raise Error(
                f"tile={_show(plan.tile)} on warps={_show(plan.warps)} needs about {needed} "
                f"registers a thread, but {name} allows {self.register_budget}; shrink the tile"
            )
        if self.shared_bytes > self.target.shared_bytes:
            raise Error(
                f"stages={plan.stages} of tile={_show(plan.tile)} need {self.shared_bytes} bytes "
                f"of shared memory, but {name} has {self.target.shared_bytes}; use fewer stages "
                "or fewer keys"
            )


def _show(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))
