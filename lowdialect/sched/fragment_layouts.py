"""What a fragment's type means: the layout that its use names, on a target and a role's warps."""

from __future__ import annotations

from functools import lru_cache
from math import gcd

from xdsl.dialects.builtin import MemRefType

from lowdialect.dtypes import EIGHT_BIT_FLOATS, bit_width
from lowdialect.errors import Error
from lowdialect.layout import fragments
from lowdialect.layout.linear import COLUMN, ROW, Digits, Layout
from lowdialect.layout.mma import MmaLayouts
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_steps import FRAGMENT_STEPS
from lowdialect.sched.memory_steps import WriteOp
from lowdialect.sched.program import SchedProgram

_COALESCED_RUN = 8
"""Elements. They make one 16-byte access of a 16-bit array, or two of an f32 one."""
_FMA_RUN = 4
_DTYPES = ("f32", "f16", "bf16", "i32", "i8", *EIGHT_BIT_FLOATS)


def mma_layouts_of(program: SchedProgram) -> MmaLayouts:
    """The layouts that `acc`, `lhs` and `rhs` name in a kernel: those of the target's first atom.

    A kernel with a buffer in tensor memory has those of the atoms that use it.

    MFMA and WMMA can compute the transposed product instead. That form is taken where it widens
    the stores of a kernel that writes only column-major arrays and has none of `FRAGMENT_STEPS`.
    """
    assert program.target is not None
    if program.tensor_buffers and program.target.tensor_atoms:
        return program.target.tensor_atoms[0].layouts[0]
    by_row, *others = program.target.mma_atoms[0].layouts
    ops = list(program.body.walk()) if others else []
    writes = [op for op in ops if isinstance(op, WriteOp)]
    if any(isinstance(op, FRAGMENT_STEPS) for op in ops) or not writes:
        return by_row
    if not all(map(_has_contiguous_columns, writes)):
        return by_row
    return max(by_row, *others, key=lambda each: fragments.contiguous_registers(each.acc, ROW))


def _has_contiguous_columns(op: WriteOp) -> bool:
    assert isinstance(op.array.type, MemRefType)
    strides = op.array.type.get_strides() or ()
    if len(strides) < 2:
        return False
    row_stride, column_stride = (strides[axis] for axis in op.options.tile_axes(len(strides)))
    return row_stride == 1 and column_stride != 1


def block_of(fragment: Fragment, mma: MmaLayouts) -> Layout:
    """One warp's block of an `acc`, an `lhs` or an `rhs`."""
    if fragment.layout is not None:
        return fragment.layout
    if fragment.use == "acc":
        return mma.acc
    if (bits := bit_width(fragment.dtype)) != 32:
        mma = mma.for_bits(bits)
        return mma.lhs if fragment.use == "lhs" else mma.rhs
    # Scalar multiply-adds: a lane needs all of K, for the rows that its accumulator has.
    by_rows = mma.acc if fragment.use == "lhs" else fragments.transposed(mma.acc)
    own = fragments.collapsed(by_rows, COLUMN)
    run = Layout().repeated("register", COLUMN, gcd(fragment.cols, _FMA_RUN))
    registers = Digits((*run.digits("register").bits, *own.digits("register").bits))
    return Layout.of({**dict(own.inputs), "register": registers})


@lru_cache(maxsize=1024)
def layout_of(fragment: Fragment, mma: MmaLayouts, warps: tuple[int, int]) -> Layout:
    """A fragment's layout over a warpgroup. An `Error` is worded to follow the name of an op."""
    lanes = mma.acc.size("lane")
    if fragment.layout is not None and fragment.layout.size("lane") != lanes:
        raise Error(f"needs a layout of {lanes} lanes, not {fragment.layout.size('lane')}")
    is_words = (fragment.dtype, fragment.use) == ("i16", "lhs")
    if not is_words and fragment.dtype not in _DTYPES:
        raise Error(f"needs a fragment of f32, f16, bf16, fp8, i8 or i32, not {fragment}")
    layout = _distributed(fragment, mma, warps)
    if layout.size("register") * bit_width(fragment.dtype) % 32:
        count = layout.size("register")
        raise Error(f"needs {fragment} to fill whole registers, but each lane has {count} elements")
    return layout


def _distributed(fragment: Fragment, mma: MmaLayouts, warps: tuple[int, int]) -> Layout:
    """Warps take a tile's blocks in turn along both axes, so that any strip is a fragment again."""
    shape = (fragment.rows, fragment.cols)
    warps_m, warps_n = warps
    lanes = mma.acc.size("lane")
    acc = mma.acc if fragment.use != "acc" else block_of(fragment, mma)
    acc = acc.repeated("warp", COLUMN, warps_n).repeated("warp", ROW, warps_m)
    match fragment.use:
        case "acc" if bit_width(fragment.dtype) == 32:
            return fragments.filled(acc, shape, COLUMN)
        case "lhs":
            block = block_of(fragment, mma).repeated("warp", None, warps_n)
            return fragments.filled(block.repeated("warp", ROW, warps_m), shape, ROW)
        case "rhs":
            block = block_of(fragment, mma).repeated("warp", ROW, warps_n)
            return fragments.filled(block.repeated("warp", None, warps_m), shape, ROW)
        case "row" | "shares" if fragment.cols == 1:
            return fragments.filled(fragments.collapsed(acc, COLUMN), shape, ROW)
        case "col" if fragment.rows == 1:
            return fragments.filled(fragments.collapsed(acc, ROW), shape, COLUMN)
        case "coalesced":
            return fragments.coalesced(shape, _COALESCED_RUN, lanes, warps_m * warps_n)
        case "stated":
            assert fragment.layout is not None
            if (stated := fragment.layout.size("warp")) != warps_m * warps_n:
                raise Error(f"needs a layout of {warps_m * warps_n} warps, not {stated}")
            return fragments.filled(fragment.layout, shape, COLUMN)
    wanted = {"acc": "f32 or i32", "row": "one column", "shares": "one column", "col": "one row"}
    if fragment.use not in wanted:
        raise Error(f"takes no `{fragment.use}` fragment")
    raise Error(f"needs `{fragment.use}` to be of {wanted[fragment.use]}, not {fragment}")


def unreduced_layout_of(fragment: Fragment, mma: MmaLayouts, warps: tuple[int, int]) -> Layout:
    """For `shares`, a layout that still tells apart the lanes and warps that share a row."""
    if fragment.use != "shares":
        return layout_of(fragment, mma, warps)
    wide = Fragment(fragment.rows, mma.acc.shape[COLUMN] * warps[1], "f32", "acc")
    return layout_of(wide, mma, warps)
