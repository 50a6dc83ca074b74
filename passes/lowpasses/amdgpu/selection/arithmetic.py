"""Integer arithmetic, on the scalar unit wherever all lanes agree."""

from __future__ import annotations

from xdsl.ir import SSAValue

from lowdialect import low
from lowdialect.algorithms.integers import Index, is_power_of_two, select
from lowdialect.sched.program import SchedProgram
from lowdialect.targets.amdgpu.chips import SCC, SGPR, VGPR
from lowdialect.targets.amdgpu.schema import INLINE
from lowdialect.targets.target import Target
from lowpasses.builder.integers import RELATIONS, UNSIGNED_RELATIONS, Int, Operand
from lowpasses.select.machine import Machine
from lowpasses.select.values import units_of

_SCALAR_ROWS = {
    "add": "s_add_u32",
    "sub": "s_sub_u32",
    "mul": "s_mul_i32",
    "mulhi": "s_mul_hi_u32",
    "min": "s_min_i32",
    "max": "s_max_i32",
    "shl": "s_lshl_b32",
    "shr": "s_lshr_b32",
    "sar": "s_ashr_i32",
    **{relation: f"s_cmp_{relation[1:]}_u32" for relation in UNSIGNED_RELATIONS},
    **{name: f"s_{name}_b32" for name in ("and", "or", "xor")},
    **{relation: f"s_cmp_{relation.replace('ne', 'lg')}_i32" for relation in RELATIONS},
}
# Each takes its second operand first, since only a first source may be a scalar or a constant.
_REVERSED_ROWS = {
    "add": "v_add_u32",
    "sub": "v_subrev_u32",
    "mul": "v_mul_lo_u32",
    "mulhi": "v_mul_hi_u32",
    "min": "v_min_i32",
    "max": "v_max_i32",
    "shl": "v_lshlrev_b32",
    "shr": "v_lshrrev_b32",
    "sar": "v_ashrrev_i32",
    **{name: f"v_{name}_b32" for name in ("and", "or", "xor")},
}
_COMMUTING = ("add", "mul", "mulhi", "min", "max", "and", "or", "xor")
_JUST_BELOW_2_TO_THE_32 = 0x4F7FFFFE


def is_uniform(value: Operand) -> bool:
    """Whether an integer is the same in all lanes."""
    return isinstance(value, int) or low.register_type(value).kind != VGPR


def _known(value: Operand) -> int | None:
    if isinstance(value, int):
        return value
    return value.owner.written_immediates["imm32"] if isinstance(value.owner, low.ConstOp) else None


def is_lane_mask(truth: SSAValue) -> bool:
    return low.register_type(truth).kind != SCC


class WaveArithmetic(Machine):
    """Chooses between scalar and vector instructions as it emits them.

    The uniformity analysis is a forward propagation whose facts are the registers' classes.
    Constants, arguments, workgroup ids and the wave's number start in SGPRs, and the work-item id
    and all that is loaded in VGPRs. A result is uniform, and so scalar, exactly when its operands
    are. No fixed point is needed, because a schedule's loops and branches carry only uniform
    indices. Likewise a truth is `scc` if it is uniform, and a lane mask in an SGPR pair if not.
    """

    WORD = low.reg(SGPR)

    def __init__(self, program: SchedProgram, target: Target) -> None:
        super().__init__(program, target)
        self._indices: set[SSAValue] = set()

    def value(self, name: str, *operands: SSAValue, **imm: int) -> SSAValue:
        """The result of an instruction with no effects.

        Index arithmetic is shared, hoisted or dropped. Work on data stays, and counts as a cost.
        """
        if not all(map(self._is_index, operands)):
            return self.op(f"amdgpu.{name}", *operands, **imm)[0]
        self._indices.add(result := self.pure(f"amdgpu.{name}", *operands, **imm))
        return result

    def _is_index(self, value: SSAValue) -> bool:
        return is_uniform(value) or value in self._indices or isinstance(value.owner, low.LiveInOp)

    def as_index(self, data: SSAValue) -> Index:
        self._indices.add(data)
        return Int(self, data)

    def constant(self, value: int) -> SSAValue:
        return self.value("s_mov_b32", imm32=int(value))

    def scalar(self, value: Operand) -> SSAValue:
        return self.constant(value) if isinstance(value, int) else value

    def vector(self, value: Operand) -> SSAValue:
        """`value` in VGPRs."""
        known = _known(value)
        if known is not None:
            return self.value("v_mov_b32", imm32=int(known))
        assert not isinstance(value, int)
        if not is_uniform(value):
            return value
        moves = (self.value("v_mov_b32_copy", self.join([unit])) for unit in units_of(value))
        return self.join(units_of(*moves))

    def from_first_lane(self, value: SSAValue) -> Index:
        return Int(self, self.value("v_readfirstlane_b32", value))

    def compute(self, name: str, a: SSAValue, b: Operand) -> SSAValue:
        if name in ("div", "rem"):
            return self.ssa(self._divide(a, self.scalar(b))[name == "rem"])
        if name == "mul" and isinstance(b, int) and is_power_of_two(b):
            name = "shl"
            b = b.bit_length() - 1
        if is_uniform(a) and is_uniform(b):
            row = _SCALAR_ROWS[name]
            if isinstance(b, int):
                return self.value(f"{row}.lit", a, imm32=int(b))
            return self.value(row, a, b)
        if name in UNSIGNED_RELATIONS:
            return self.compare_lanes(f"{name}_u32", a, b)
        if name in RELATIONS:
            return self.compare_lanes(f"{'s' * (name not in ('eq', 'ne'))}{name}_i32", a, b)
        if is_uniform(a) and name in _COMMUTING:
            return self.binary(_REVERSED_ROWS[name], a, self.scalar(b))
        return self.binary(_REVERSED_ROWS[name], b, self.vector(a))

    def binary(self, name: str, first: Operand, second: SSAValue) -> SSAValue:
        """A vector instruction, in the form that suits its first source."""
        known = _known(first)
        if known is not None and f"amdgpu.{name}.lit" in self.rows:
            return self.value(f"{name}.lit", second, imm32=int(known))
        if is_uniform(first) and f"amdgpu.{name}.src0_sgpr" in self.rows:
            name += ".src0_sgpr"
        return self.value(name, self.scalar(first), second)

    def compare_lanes(self, test: str, a: SSAValue, b: Operand) -> SSAValue:
        if isinstance(b, int) and INLINE.accepts(b):
            return self.value(f"v_cmp_{test}.src1_inline", self.vector(a), rhs=int(b))
        if is_uniform(b):
            return self.value(f"v_cmp_{test}.src1_sgpr", self.vector(a), self.scalar(b))
        return self.value(f"v_cmp_{test}{'.src0_sgpr' * is_uniform(a)}", a, self.scalar(b))

    def lane_mask(self, truth: SSAValue) -> SSAValue:
        return truth if is_lane_mask(truth) else self.value("s_cselect_b64.mask", truth)

    def combine(self, name: str, a: SSAValue, b: SSAValue) -> SSAValue:
        if is_lane_mask(a) or is_lane_mask(b):
            return self.value(f"s_{name}_b64", self.lane_mask(a), self.lane_mask(b))
        bits = self.compute(name, self.choose(a, 1, 0), self.choose(b, 1, 0))
        return self.compute("ne", bits, 0)

    def choose(self, truth: SSAValue, if_true: Operand, if_false: Operand) -> SSAValue:
        if not is_lane_mask(truth) and is_uniform(if_true) and is_uniform(if_false):
            return self.value("s_cselect_b32", self.scalar(if_true), self.scalar(if_false), truth)
        ways = self.vector(if_false), self.vector(if_true)
        return self.value("v_cndmask_b32", *ways, self.lane_mask(truth))

    def _divide(self, dividend: SSAValue, divisor: SSAValue) -> tuple[Index, Index]:
        """There is no divide. After Rodeheffer, "Software Integer Division" (2008): one Newton step
        on a float reciprocal leaves a quotient that is at most two too small."""
        reciprocal = self.value("v_rcp_iflag_f32", self.value("v_cvt_f32_u32", divisor))
        scaled = self.binary("v_mul_f32", _JUST_BELOW_2_TO_THE_32, reciprocal)
        guess = self.value("v_cvt_u32_f32", scaled)
        n = Int(self, dividend)
        d = Int(self, divisor)
        inverse = self.from_first_lane(guess) if is_uniform(divisor) else Int(self, guess)
        inverse += Int(self, self.ssa(inverse)).multiply_high((0 - d) * inverse)
        quotient = n.multiply_high(inverse)
        rest = n - quotient * d
        for _ in range(2):
            short = Int(self, self.compute("uge", self.ssa(rest), divisor), is_truth=True)
            quotient = select(short, quotient + 1, quotient)
            rest = select(short, rest - d, rest)
        return quotient, rest
