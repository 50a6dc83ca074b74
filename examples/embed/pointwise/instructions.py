"""A descriptor set of our own: all of `sm_90a`, and an instruction that lowdialect lacks."""

from dataclasses import replace

import numpy as np

from lowdialect import ResourceKind
from lowdialect.targets import Array, Cost, Instruction, Registers, bits_of, descriptor_set, floats

_WORD = Registers(("nvptx.b32",))
_HOPPER = descriptor_set("nvptx.sm90a.core")


def _saturate(wave: object, a: Array) -> Array:
    return bits_of(np.fmin(np.fmax(floats(a), 0), 1))


# The verifier, the PTX emitter and the simulator all read this one row.
SATURATE = Instruction(
    key="pointwise.saturate",
    asm="cvt.sat.f32.f32 {d}, {a};",
    results={"d": _WORD},
    operands={"a": _WORD},
    meaning=_saturate,
    cost=Cost(ResourceKind.VALU),
)

INSTRUCTIONS = replace(
    _HOPPER, key="pointwise.sm90a.core", instructions=lambda: [*_HOPPER.instructions(), SATURATE]
)
