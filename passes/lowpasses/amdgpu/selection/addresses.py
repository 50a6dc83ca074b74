"""Addresses in global memory: a 64-bit scalar base for a tile, and 32-bit offsets within it.

The base follows the tile's origin, so an array may have any size. The offsets do not depend on the
origin, so they leave the loop over K, and a step costs one 64-bit scalar add for each operand.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from xdsl.ir import Operation, SSAValue

from lowdialect import low
from lowdialect.algorithms.integers import Index, select
from lowdialect.diagnostics import OpError
from lowdialect.layout.linear import COLUMN, ROW, Coordinate
from lowdialect.targets.amdgpu.buffers import MASKED_OFFSET
from lowdialect.targets.amdgpu.chips import SGPR
from lowpasses.amdgpu.selection.arithmetic import is_uniform
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.builder.integers import Int, is_static, operand, split
from lowpasses.select.values import GlobalArray, Window

if TYPE_CHECKING:
    from lowpasses.amdgpu.selection.machine import AmdMachine

_EXTENT = MASKED_OFFSET - 1
"""Every buffer has this length, so the range check does nothing but switch masked lanes off."""
_REACH = _EXTENT - WIDEST_ACCESS


class Offsets(NamedTuple):
    """Bytes from a tile's origin, in the three parts that an instruction adds up."""

    lanes: Index
    wave: Index
    immediate: int


def pointer(m: AmdMachine, array: GlobalArray) -> SSAValue:
    return m.parameter(m.pointer_parameter(array), array.facts.name, low.reg(SGPR, 2))


def _is_small(array: GlobalArray) -> bool:
    """Whether 32 bits reach every element."""
    facts = array.facts
    spans = [
        _REACH if size is None or stride is None else size * stride * facts.element_bytes
        for size, stride in zip(facts.shape, facts.strides, strict=True)
    ]
    return max(spans) < _REACH


def _add_wide(m: AmdMachine, words: list[SSAValue], lower: SSAValue, upper: SSAValue) -> None:
    total = m.value("s_add_u32.carry", words[0], lower)
    assert isinstance(total.owner, Operation)
    carry = total.owner.results[1]
    words[:] = total, m.value("s_addc_u32.carry", words[1], upper, carry)


def _origin(m: AmdMachine, window: Window) -> list[SSAValue]:
    """Its address, as two words. Terms that stay fixed in a loop come first, and so leave it."""
    array = window.array
    whole = pointer(m, window.array)
    words = [m.shared((whole, n), [whole], lambda n=n: low.SliceOp(whole, n, 1)) for n in (0, 1)]  # type: ignore[misc]
    strides = [m.stride(array, axis) for axis in range(len(window.origin))]
    axes = [axis for axis, index in enumerate(window.origin) if not is_static(index, 0)]
    for axis in sorted(axes, key=lambda axis: m.scopes.depth(m.ssa(window.origin[axis]))):
        index = window.origin[axis]
        stride = strides[axis]
        is_signed = axis in window.signed and axis in window.axes
        assert is_uniform(operand(index)), "a tile's origin is the same for all lanes"
        upper = m.constant(0)
        if is_signed or not _is_small(array):
            upper = m.compute("mulhi", m.ssa(index), operand(stride))
        if is_signed:  # The multiply is unsigned, so it took a negative index for 2^32 more.
            upper = m.ssa(Int(m, upper) - select(index < 0, stride, 0))
        _add_wide(m, words, m.ssa(Int(m, m.ssa(index)) * stride), upper)
    return words


def _joined(m: AmdMachine, words: list[SSAValue]) -> SSAValue:
    return m.shared(("concat", *words), words, lambda: low.ConcatOp(words))


def word_around(m: AmdMachine, element: Window, size: int) -> tuple[SSAValue, Index]:
    """The address of the aligned word that holds an element, and the element's first bit in it."""
    lower, upper = _origin(m, element)
    if size == 4:
        return _joined(m, [lower, upper]), 0
    return _joined(m, [m.compute("and", lower, -4), upper]), (Int(m, lower) & 3) * 8


def _descriptor(m: AmdMachine, window: Window) -> SSAValue:
    """Each array has constants of its own, which then stay in its descriptor's registers."""
    row = m.rows["amdgpu.s_mov_b32"]

    def constant(bits: int) -> SSAValue:
        signature = window.array.facts.name, window.array.argument, bits
        return m.shared(signature, (), lambda: low.instruction(row, (), {"imm32": bits}))

    return _joined(m, [*_origin(m, window), constant(_EXTENT), constant(m.chip.buffer_flags)])


def _offsets(m: AmdMachine, window: Window, at: Coordinate) -> Offsets:
    _require_in_reach(m, window, at)
    lanes: Index = 0
    wave: Index = 0
    constant = 0
    for axis, index in enumerate(window.offsets(at)):
        stride = m.stride(window.array, axis)
        varying, fixed = split(index)
        lanes += varying * stride
        if isinstance(stride, int):
            constant += fixed * stride
        else:
            wave += stride * fixed
    # Only a row past the array's end can lie further, and its lanes are masked.
    far, immediate = divmod(constant % MASKED_OFFSET, m.chip.offset_limit)
    return Offsets(lanes, wave + far * m.chip.offset_limit, immediate)


def _require_in_reach(m: AmdMachine, window: Window, at: Coordinate) -> None:
    """Static strides are checked now, and each launch checks the others."""
    array = window.array
    facts = window.array.facts
    span = unknown = 0
    for index, size, stride in zip(window.offsets(at), facts.shape, facts.strides, strict=True):
        last = _largest(index) if size is None else min(_largest(index), size - 1)
        span += last * (stride or 0) * facts.element_bytes
        unknown += last * facts.element_bytes * (stride is None)
    if span > _REACH:
        raise OpError(
            m.program.op,
            f"with strides {list(facts.strides)}, a tile of %{facts.name} spans {span} bytes or "
            f"more, but offsets on {m.target.name} stop at 2^31; shrink the tile or the pitch",
        )
    if unknown and array.argument is not None:
        most = (_REACH - span) // unknown
        m.largest_strides[array.argument] = min(most, m.largest_strides.get(array.argument, most))


def _largest(index: Index) -> int:
    if isinstance(index, int):
        return index
    assert isinstance(index, Int) and index.limit, "a coordinate in a tile has a known bound"
    return index.limit - 1 + index.offset


def buffer_operands(
    m: AmdMachine, window: Window, at: Coordinate, mask: Index, *, immediate: bool = True
) -> tuple[str, list[SSAValue], int]:
    """The suffix, operands and immediate offset of a buffer access."""
    lanes, wave, offset = _offsets(m, window, at)
    if not immediate:
        wave = wave + offset
        offset = 0
    operands = [_descriptor(m, window), m.vector(operand(select(mask, lanes, MASKED_OFFSET)))]
    if is_static(wave, 0):
        return "_vaddr_offset", operands, offset
    return "", [*operands, m.ssa(wave)], offset


def global_operands(
    m: AmdMachine, window: Window, at: Coordinate
) -> tuple[SSAValue, SSAValue, int]:
    """The offsets, base and immediate offset of a global access, which no lane can skip."""
    lanes, wave, offset = _offsets(m, window, at)
    return m.vector(operand(lanes + wave)), _joined(m, _origin(m, window)), offset


def lane_addresses(m: AmdMachine, window: Window, at: Coordinate) -> tuple[SSAValue, int]:
    """A 64-bit address for each lane, and an immediate offset. A gather may reach anywhere."""
    address = _joined(m, [m.vector(word) for word in _origin(m, window)])
    immediate = 0
    # The terms that do not come from data go first, so that their sum is shared and hoisted.
    for axis in sorted((ROW, COLUMN), key=lambda axis: axis in window.gathered):
        if window.axes[axis] < 0:
            continue
        stride = m.stride(window.array, window.axes[axis])
        index = at[axis]
        _, fixed = split(index)
        if isinstance(stride, int) and 0 <= fixed * stride < m.chip.offset_limit - immediate:
            immediate += fixed * stride
            index -= fixed
        if not is_static(index, 0):
            address = m.pure(
                "amdgpu.v_mad_u64_u32", m.vector(operand(index)), m.ssa(stride), address
            )
    return address, immediate
