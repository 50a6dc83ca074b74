"""Instructions that move data between the lanes of a wave."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets.amdgpu.chips import EXEC, LGKM, Chip, Isa
from lowdialect.targets.amdgpu.schema import INLINE, Function, S, Trait, V, integer, row, vector_row
from lowdialect.targets.amdgpu.vector import BINARY
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Cost, Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.amdgpu.wave import Wavefront

_ROW = 16
_NO_LANE = -1
_QUAD_MODE = 0x8000


class Pattern(NamedTuple):
    """One value of `dpp_ctrl`."""

    spelling: str
    source: Callable[[Array], Array]
    """The lane that each lane reads. One that has none reads zero."""


def _within_quad(selectors: int, lane: Array) -> Any:
    return lane & ~3 | selectors >> lane % 4 * 2 & 3


def _shifted(distance: int, width: int, lane: Array) -> Array:
    return np.where((lane + distance) // width == lane // width, lane + distance, _NO_LANE)


def _rotated(distance: int, width: int, lane: Array) -> Any:
    return lane // width * width + (lane + distance) % width


def _shared(source: int, lane: Array) -> Any:
    return lane // _ROW * _ROW + source


@cache
def dpp_patterns(isa: Isa) -> dict[int, Pattern]:
    patterns = {
        0x140: Pattern("row_mirror", partial(np.bitwise_xor, 15)),
        0x141: Pattern("row_half_mirror", partial(np.bitwise_xor, 7)),
    }
    for control in range(0x100):
        picks = ",".join(str(control >> shift & 3) for shift in range(0, 8, 2))
        patterns[control] = Pattern(f"quad_perm:[{picks}]", partial(_within_quad, control))
    for n in range(1, _ROW):
        patterns[0x100 + n] = Pattern(f"row_shl:{n}", partial(_shifted, n, _ROW))
        patterns[0x110 + n] = Pattern(f"row_shr:{n}", partial(_shifted, -n, _ROW))
        patterns[0x120 + n] = Pattern(f"row_ror:{n}", partial(_rotated, -n, _ROW))
    return patterns | isa.pick(gfx9=_wave_patterns, gfx11=_row_patterns, gfx12=_row_patterns)()


def _wave_patterns() -> dict[int, Pattern]:
    return {
        0x130: Pattern("wave_shl:1", partial(_shifted, 1, 64)),
        0x134: Pattern("wave_rol:1", partial(_rotated, 1, 64)),
        0x138: Pattern("wave_shr:1", partial(_shifted, -1, 64)),
        0x13C: Pattern("wave_ror:1", partial(_rotated, -1, 64)),
    }


def _row_patterns() -> dict[int, Pattern]:
    patterns = {}
    for n in range(_ROW):
        patterns[0x150 + n] = Pattern(f"row_share:{n}", partial(_shared, n))
        patterns[0x160 + n] = Pattern(f"row_xmask:{n}", partial(np.bitwise_xor, n))
    return patterns


def _gather(wave: Wavefront, value: Array, source: Array) -> Array:
    """A lane that is switched off gives zero."""
    return np.where((source != _NO_LANE) & wave.active[source], value[source], 0)


def _with_dpp(
    function: Function, wave: Wavefront, value: Array, *others: Array, dpp_ctrl: int
) -> object:
    source = dpp_patterns(wave.chip.isa)[dpp_ctrl].source(wave.lane)
    return function(_gather(wave, value, source), *others)


def _dpp_rows(chip: Chip) -> Iterator[Instruction]:
    suffix = "dpp" if chip.cdna else "dpp16"
    controls = frozenset(dpp_patterns(chip.isa))
    tail = "{dpp_ctrl:dpp} row_mask:0xf bank_mask:0xf bound_ctrl:1"
    make = partial(
        vector_row,
        chip,
        immediates={"dpp_ctrl": Immediate(0, max(controls), named=True, choices=controls)},
        effects=Effect.CONVERGENT,
    )
    asm = f"v_mov_b32_dpp {{d}}, {{source}} {tail}"
    meaning = partial(_with_dpp, np.asarray)
    yield make(f"v_mov_b32_{suffix}", asm, meaning, Trait.DPP, operands={"source": V})
    for name in ("v_add_f32", "v_max_f32"):
        asm = f"{name}_dpp {{d}}, {{lhs}}, {{rhs}} {tail}"
        meaning = partial(_with_dpp, BINARY[name])
        yield make(f"{name}.{suffix}", asm, meaning, Trait.DPP, operands={"lhs": V, "rhs": V})


def _named_lanes(wave: Wavefront, address: Array, offset: int) -> Any:
    reach = wave.chip.wave_sizes[0]
    return wave.lane // reach * reach + (address.astype(np.int64) + offset) // 4 % reach


def _pull(wave: Wavefront, address: Array, value: Array, offset: int) -> Array:
    return _gather(wave, value, _named_lanes(wave, address, offset))


def _push(wave: Wavefront, address: Array, value: Array, offset: int) -> Array:
    """Of several lanes that send to one, the highest wins. A lane that gets nothing has zero."""
    result = np.zeros(wave.size, np.uint32)
    result[_named_lanes(wave, address, offset)[wave.active]] = value[wave.active]
    return result


def _swizzle(wave: Wavefront, value: Array, offset: int) -> Array:
    if offset & _QUAD_MODE:
        return _gather(wave, value, _within_quad(offset, wave.lane))
    keep, add, flip = (offset >> shift & 31 for shift in (0, 5, 10))
    return _gather(wave, value, (wave.lane & (keep | 32) | add) ^ flip)


def _crossbar_rows() -> Iterator[Instruction]:
    """These pass through the LDS unit and its counter, but access none of its memory."""
    make = partial(
        row,
        traits=(Trait.LDS,),
        results={"d": V},
        effects=Effect.CONVERGENT,
        reads_state=(EXEC,),
        counter=LGKM.name,
        cost=Cost(ResourceKind.LDS, occupancy=4, latency=64),
    )
    for name, meaning in (("ds_bpermute_b32", _pull), ("ds_permute_b32", _push)):
        yield make(
            name,
            f"{name} {{d}}, {{address}}, {{value}}{{offset:named}}",
            meaning,
            operands={"address": V, "value": V},
            immediates={"offset": Immediate(0, 0xFFFF, default=0)},
        )
    yield make(
        "ds_swizzle_b32",
        "ds_swizzle_b32 {d}, {value}{offset:named}",
        _swizzle,
        operands={"value": V},
        immediates={"offset": Immediate(0, _QUAD_MODE + 0xFF, default=0)},
    )


def _across_rows(wave: Wavefront, value: Array, selector_low: int, selector_high: int) -> Any:
    """Each lane reads the lane of the other row of 16 that its four selector bits name."""
    selectors = selector_high << 32 | selector_low
    picks = np.array([selectors >> 4 * lane & 15 for lane in range(_ROW)])
    return value[(wave.lane // _ROW ^ 1) * _ROW + picks[wave.lane % _ROW]]


def _permlane_rows(chip: Chip) -> Iterator[Instruction]:
    # `op_sel` makes it read lanes that are switched off, so that it writes every active lane.
    asm = "v_permlanex16_b32 {d}, {value}, {selector_low}, {selector_high} op_sel:[1,0]"
    selectors = ("selector_low", "selector_high")
    make = partial(vector_row, chip, asm=asm, effects=Effect.CONVERGENT)
    yield make(
        "v_permlanex16_b32",
        meaning=lambda wave, value, *pair: _across_rows(wave, value, *map(integer, pair)),
        operands={"value": V, **dict.fromkeys(selectors, S)},
    )
    yield make(
        "v_permlanex16_b32.src12_inline",
        meaning=_across_rows,
        operands={"value": V},
        immediates=dict.fromkeys(selectors, INLINE),
    )


def _to_scalar_rows(chip: Chip) -> Iterator[Instruction]:
    make = partial(vector_row, chip, results={"d": S}, effects=Effect.CONVERGENT)
    yield make(
        "v_readfirstlane_b32",
        "v_readfirstlane_b32 {d}, {source}",
        lambda wave, source: int(source[wave.active.argmax()]),
        Trait.READS_LANE,
        operands={"source": V},
    )
    yield make(
        "v_readlane_b32",
        "v_readlane_b32 {d}, {source}, {lane}",
        lambda wave, source, lane: int(source[integer(lane) % wave.size]),
        Trait.READS_LANE,
        operands={"source": V, "lane": S},
    )


def rows(chip: Chip) -> Iterator[Instruction]:
    yield from _dpp_rows(chip)
    yield from _crossbar_rows()
    yield from _to_scalar_rows(chip)
    if not chip.cdna:
        yield from _permlane_rows(chip)
