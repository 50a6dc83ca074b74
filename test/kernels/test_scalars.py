"""Kernels that are steered by numbers from the caller and from memory, in the simulator."""

import re
from itertools import pairwise

import numpy as np
import pytest

import lowtools
from lowdialect import low
from lowdialect.abi import Abi
from lowdialect.errors import Error
from lowdialect.sim.launch import view_of
from lowdialect.targets.atoms import FMA

TARGETS = ["sm_90a", "gfx942", "gfx1100"]
TILE = "!sched.fragment<16x16xf32, acc>"


def shifted(target):
    """Copies the 16 rows of x that start at row n."""
    return lowtools.compile(f"""
    sched.kernel @k(%n: index, %x: memref<?x16xf32>, %scale: f32, %out: memref<16x16xf32>)
        attributes {{target = "{target}", grid = [1, 1], axes = ["", "mn", "", "pn"],
                     align = [1, 16, 1, 16]}} {{
      %c0 = arith.constant 0 : index
      sched.role @all {{
        %tile = sched.read(%x[%n, %c0]) : {TILE}
        sched.write(%tile, %out[%c0, %c0])
      }}
    }}""")


def numbered(rows, cols=16):
    return np.arange(1, 1 + rows * cols, dtype="f4").reshape(rows, cols)


@pytest.mark.parametrize("target", TARGETS)
def test_an_index_argument_may_be_negative(target):
    kernel = shifted(target)
    x = numbered(20)
    padded = np.pad(x, [(16, 16), (0, 0)])
    for start in (0, np.int64(7), np.int8(-3)):
        out = np.full((16, 16), np.nan, "f4")
        kernel(start, x, 0.5, out)
        np.testing.assert_array_equal(out, padded[16 + start :][:16])


def test_numbers_are_bound_as_their_bits_before_the_sizes():
    (op,) = (op for op in shifted("gfx942").module.ops if isinstance(op, low.KernelDefOp))
    x = view_of(numbered(20))
    out = view_of(numbered(16))
    launch = Abi.from_layout(op.layout).bind([-1, x._replace(address=0), np.float16(2), out])
    assert launch.parameters == (0, out.address, 0xFFFFFFFF, 0x40000000, 20)


@pytest.mark.parametrize(
    ("n", "scale", "message"),
    [
        (1.0, 1, "n must be an integer, not float"),
        (np.zeros(1, "i4"), 1, "n must be an integer, not an array"),
        (2**31, 1, r"n is 2147483648, but the kernel takes -2\^31 to 2\^31 - 1"),
        (0, "1", "scale must be a float, not str"),
        (0, 1e39, "scale is too large for the kernel's f32"),
    ],
)
def test_a_wrong_number_is_refused(n, scale, message):
    with pytest.raises(Error, match=message):
        shifted("sm_80")(n, numbered(16), scale, numbered(16))


def test_a_call_needs_each_argument_in_its_place():
    kernel = shifted("sm_80")
    with pytest.raises(Error, match=r"takes 4 arguments \(n, x, scale, out\), not 2"):
        kernel(numbered(16), numbered(16))
    with pytest.raises(Error, match=r"x must be .* array, not int"):
        kernel(0, 1, 1.0, numbered(16))


def compiled(target, arguments, body):
    """`arguments` maps each name to its type and its axes."""
    listed = ", ".join(f"%{name}: {type}" for name, (type, _) in arguments.items())
    axes = ", ".join(f'"{axes}"' for _, axes in arguments.values())
    align = [16 if "xf" in type else 1 for type, _ in arguments.values()]
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 16, 64))
    kernel = lowtools.compile(f"""
    sched.kernel @k({listed})
        attributes {{target = "{target}", grid = [1, 1], axes = [{axes}], align = {align}}} {{
      {constants}
      {body}
    }}""")
    return kernel


def assert_assembles(kernel):
    try:
        assert kernel.binary
    except Error as error:
        if "install" not in error.message:
            raise
        pytest.skip(error.message)


ROWS = {"x": ("memref<?x16xf32>", "mn"), "out": ("memref<?x16xf32>", "pn")}


@pytest.mark.each_value_once
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("i32", np.array([5, -7, 1], "i4")),
        ("i64", np.array([2**32 + 5, -7, 1], "i8")),
        ("i16", np.array([300, -7, 1], "i2")),
        ("i8", np.array([127, -7, 1], "i1")),
        ("ui8", np.array([200, 7, 1], "u1")),
        ("i1", np.array([True, False, True])),
    ],
)
def test_a_lookup_gives_an_element_or_zero_outside(target, dtype, values):
    memref = f"memref<2x?x{dtype}>"
    kernel = compiled(
        target,
        {"starts": (memref, "ab"), "i": ("index", ""), "j": ("index", ""), **ROWS},
        f"""
        %n = sched.lookup %starts[%i, %j] : {memref}
        sched.role @all {{
          %tile = sched.read(%x[%n, %c0]) : {TILE}
          sched.write(%tile, %out[%c0, %c0])
        }}""",
    )
    starts = np.stack([values, values[::-1]])
    x = numbered(320)
    padded = np.pad(x, [(16, 16), (0, 0)])
    for i, j in [(0, 0), (0, 1), (0, 2), (1, 0), (1, 2), (0, 3), (1, -1), (2, 0), (-1, 2)]:
        out = np.full((16, 16), np.nan, "f4")
        kernel(starts, i, j, x, out)
        start = starts.astype("i4")[i, j] if 0 <= i < 2 and 0 <= j < 3 else 0
        np.testing.assert_array_equal(out, padded[16 + start :][:16])
    assert_assembles(kernel)


@pytest.mark.parametrize("target", ["sm_80", "gfx942", "gfx1100"])
def test_lookups_steer_a_pipelined_loop(target):
    copy = "!sched.fragment<16x16xf32, copy>"
    kernel = compiled(
        target,
        {"pages": ("memref<?xi16>", "a"), "count": ("memref<i32>", ""), **ROWS},
        f"""
        sched.buffer @stage : 16x16xf32
        sched.role @all {{
          %start = sched.cursor
          %trips = sched.lookup %count[] : memref<i32>
          %end = scf.for %i = %c0 to %trips step %c1 iter_args(%at = %start) -> (!sched.cursor) {{
            %from = sched.lookup %pages[%i] : memref<?xi16>
            %data = sched.read(%x[%from, %c0]) : {copy}
            sched.store(%data) writes @stage[%at]
            %tile = sched.load(%c0, %c0) reads @stage[%at] {{atom = "{FMA.load_atom}"}} : {TILE}
            %to = arith.muli %i, %c16 : index
            sched.write(%tile, %out[%to, %c0])
            %next = sched.advance %at by %c1
            scf.yield %next : !sched.cursor
          }} {{sched.strategy = "modulo"}}
        }}""",
    )
    x = numbered(64)
    pages = np.array([32, 3, 48, 0, 17], "i2")
    for trips in (0, 1, 5):
        out = np.zeros((80, 16), "f4")
        kernel(pages, np.array(trips, "i4"), x, out)
        rows = (pages[:, None] + np.arange(16)).ravel()
        np.testing.assert_array_equal(out, x[rows] * (np.arange(80) < 16 * trips)[:, None])
    assert_assembles(kernel)


@pytest.mark.parametrize("target", TARGETS)
def test_an_extracted_element_is_an_index(target):
    kernel = compiled(
        target,
        {"start": ("memref<1x1xi32>", "ab"), **ROWS},
        """
        sched.role @all attributes {warps = [2, 1]} {
          %one = sched.read(%start[%c0, %c0]) : !sched.fragment<1x1xi32, coalesced>
          %n = sched.extract(%one) : index
          %tile = sched.read(%x[%n, %c0]) : !sched.fragment<32x16xf32, acc>
          sched.write(%tile, %out[%c0, %c0])
        }""",
    )
    x = numbered(64)
    for start in (21, -3):
        out = np.full((32, 16), np.nan, "f4")
        kernel(np.array([[start]], "i4"), x, out)
        np.testing.assert_array_equal(out, np.pad(x, [(16, 0), (0, 0)])[16 + start :][:32])
    assert_assembles(kernel)


def grouped_products(fill):
    """For each group, the sum of x[rows].T @ x[rows] over its tiles of 64 rows.

    Both roles look the group's bounds up. `fill` puts the tile at %row into @a and @b.
    """
    acc = "!sched.fragment<64x64xf32, acc>"
    starts = "memref<?xi32>"

    def loops(before, carried, types, firsts, inside, after=""):
        return f"""
        %start = sched.cursor
        %end = scf.for %group = %c0 to %groups step %c1
            iter_args(%outer = %start) -> (!sched.cursor) {{
          %following = arith.addi %group, %c1 : index
          %first = sched.lookup %starts[%group] : {starts}
          %stop = sched.lookup %starts[%following] : {starts}
          {before}
          %inner{carried} = scf.for %row = %first to %stop step %c64
              iter_args(%at = %outer{firsts}) -> (!sched.cursor{types}) {{
            %next = sched.advance %at by %c1
            {inside}
          {after}
          scf.yield %inner : !sched.cursor
        }}"""

    load = f"{fill}\n scf.yield %next : !sched.cursor }} {{sched.as_written}}"
    multiply = f"""
        %more = sched.mma(%sum, %c0, %c0) reads @a[%at], @b[%at] : {acc}
        scf.yield %next, %more : !sched.cursor, {acc} }} {{sched.strategy = "modulo"}}"""
    write = "%to = arith.muli %group, %c64 : index\n sched.write(%total, %out[%to, %c0])"
    zero = f"%zero = sched.zero : {acc}"
    return compiled(
        "sm_90a",
        {
            "starts": (starts, "a"),
            "groups": ("index", ""),
            "x": ("memref<?x64xf16>", "mn"),
            "w": ("memref<64x64xf16>", "qn"),
            "out": ("memref<?x64xf32>", "pq"),
        },
        f"""
        sched.buffer @a {{slots = 2}} : 64x64xf16
        sched.buffer @b {{slots = 2}} : 64x64xf16
        sched.ring @operands {{buffers = ["a", "b"]}}
        sched.role @loader attributes {{registers = 24}} {{ {loops("", "", "", "", load)} }}
        sched.role @consumer attributes {{warps = [4, 1], first_warp = 4, registers = 232}} {{
          {loops(zero, ", %total", f", {acc}", ", %sum = %zero", multiply, write)}
        }}""",
    )


def check_grouped_products(kernel):
    random = np.random.default_rng(0)
    x = random.integers(-3, 4, (512, 64)).astype("f2")
    w = random.integers(-3, 4, (64, 64)).astype("f2")
    starts = np.array([0, 200, 200, 264, 300], "i4")
    out = np.full((4, 64, 64), np.nan, "f4")
    kernel(starts, 4, x, w, out.reshape(-1, 64))
    for group, (first, stop) in enumerate(pairwise(starts)):
        tiles = (x[row : row + 64].astype("f4") for row in range(first, stop, 64))
        np.testing.assert_array_equal(out[group], sum(tiles, np.zeros((64, 64))) @ w.T)
    assert_assembles(kernel)


BY_TMA = """
    sched.copy(%x[%row, %c0]) writes @a[%at]
    sched.copy(%w[%c0, %c0]) writes @b[%at]"""


def test_two_roles_agree_on_the_bounds_that_they_look_up():
    kernel = grouped_products(BY_TMA)
    assert kernel.assembly.index("griddepcontrol.wait") < kernel.assembly.index("ld.global")
    check_grouped_products(kernel)


@pytest.mark.parametrize(("second", "expected"), [("cp_async", []), ("tma", [8192])])
def test_each_arm_of_a_branch_commits_the_bytes_that_it_copies(second, expected):
    kernel = grouped_products(f"""
        %left = arith.subi %stop, %row : index
        %whole = arith.cmpi sge, %left, %c64 : index
        scf.if %whole {{
          {BY_TMA}
        }} else {{
          sched.copy(%x[%row, %c0]) writes @a[%at] {{atom = "cp_async"}}
          sched.copy(%w[%c0, %c0]) writes @b[%at] {{atom = "{second}"}}
        }}""")
    promised = re.findall(r"arrive\.expect_tx.*, (\d+);", kernel.assembly)
    assert list(map(int, promised)) == [16384, *expected]
    check_grouped_products(kernel)


def transposing(target, barrier, marks, role="warps = [2, 2]"):
    """Each trip writes a tile to `scratch`, and other threads read it back transposed."""
    tile = "!sched.fragment<32x32xf32, acc>"
    return compiled(
        target,
        {
            "x": ("memref<?x32xf32>", "mn"),
            "scratch": ("memref<32x32xf32>", "nn"),
            "out": ("memref<?x32xf32>", "mn"),
        },
        f"""
        sched.role @all attributes {{{role}}} {{
          %rows = sched.size %x[0] : memref<?x32xf32>
          %c32 = arith.constant 32 : index
          scf.for %row = %c0 to %rows step %c32 {{
            %tile = sched.read(%x[%row, %c0]) : {tile}
            sched.write(%tile, %scratch[%c0, %c0])
            {barrier}
            %turned = sched.read(%scratch[%c0, %c0]) {{axes = [1, 0]}} : {tile}
            {barrier}
            sched.write(%turned, %out[%row, %c0])
          }} {{{marks}}}
        }}""",
    )


def check_transposes(kernel):
    x = numbered(96, 32)
    out = np.zeros_like(x)
    kernel(x, np.zeros((32, 32), "f4"), out)
    np.testing.assert_array_equal(out.reshape(3, 32, 32), x.reshape(3, 32, 32).swapaxes(1, 2))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("marks", ["sched.as_written", 'sched.strategy = "modulo"'])
def test_a_global_barrier_hands_stores_to_the_warpgroup(target, marks):
    kernel = transposing(target, "sched.barrier {global}", marks)
    check_transposes(kernel)
    assert_assembles(kernel)


def test_a_global_barrier_joins_the_halves_of_a_staggered_role():
    role = "warps = [2, 2], staggered = true"
    check_transposes(transposing("gfx942", "sched.barrier {global}", "sched.as_written", role))


@pytest.mark.parametrize(
    ("target", "barrier"),
    [("sm_90a", ""), ("gfx942", "sched.barrier"), ("gfx1100", "sched.barrier")],
)
def test_without_a_global_barrier_the_threads_race(target, barrier):
    with pytest.raises(Error, match="race"):
        check_transposes(transposing(target, barrier, "sched.as_written"))
