"""Global accesses with run-time limits, gathers and scatters, against NumPy."""

import re

import numpy as np
import pytest

from kernels.fragment_kernels import TARGETS, compiled, fragment, run
from lowdialect.dtypes import dtype_name, numpy_dtype
from lowdialect.errors import Error
from lowdialect.layout import fragments
from lowdialect.targets import target_named

SHAPE = (32, 32)
LEAST = -(2**31)
GREATEST = 2**31 - 1
each_target = pytest.mark.parametrize("target", TARGETS)

# The rows and columns to access, and the origin. Columns are in multiples of 8.
WINDOWS = [(32, 32, 0, 0), (5, 8, 3, 8), (99, 64, 20, 24), (-3, 16, 0, 0), (30, 24, -7, -8)]
NUMBERS = {"rows": 0, "cols": 0, "i": 0, "j": 0}


def numbers(shape, dtype="f16", seed=0):
    return np.random.default_rng(seed).integers(1, 100, shape).astype(numpy_dtype(dtype))


def selected(shape, array, rows, cols, i, j):
    """The indices of the accessed elements, in the tile and in the array."""
    lines = []
    for extent, size, which, start in zip(shape, array.shape, (rows, cols), (i, j), strict=True):
        own = np.arange(extent)
        at = start + (which.astype("i8") if np.ndim(which) else own)
        kept = (at >= 0) & (at < size) & (np.ndim(which) > 0 or own < which)
        lines.append((own[kept], at[kept]))
    in_tile, in_array = zip(*lines, strict=True)
    return np.ix_(*in_tile), np.ix_(*in_array)


def part_of(array, *window, shape=SHAPE):
    in_tile, in_array = selected(shape, array, *window)
    tile = np.zeros(shape, array.dtype)
    tile[in_tile] = array[in_array]
    return tile


def with_part(array, tile, *window):
    in_tile, in_array = selected(tile.shape, array, *window)
    result = array.copy()
    result[in_array] = tile[in_tile]
    return result


def check_limits(target, tile, shape, options, windows, dtype="f16", dynamic=True):
    """Reads a part of `x` into all of `got`, and writes a part of `y` from all of `t`."""
    body = f"""
        %a = sched.read_part(%rows, %cols, %x[%i, %j]) {options} : {tile}
        sched.write(%a, %got[%c0, %c0])
        %b = sched.read(%t[%c0, %c0]) : {tile}
        sched.write_part(%b, %rows, %cols, %y[%i, %j]) {options}"""
    x = numbers((41, 48), dtype)
    t = numbers(shape, dtype, seed=1)
    arrays = {"x": x, "got": t, "t": t, "y": x}
    kernel = compiled(target, body, arrays | NUMBERS, dynamic=dynamic)
    for window in windows:
        got = np.ones_like(t)
        y = np.zeros_like(x)
        kernel(x, got, t, y, *window)
        np.testing.assert_array_equal(got, part_of(x, *window, shape=shape))
        np.testing.assert_array_equal(y, with_part(np.zeros_like(x), t, *window))
    return kernel


@pytest.mark.each_value_once
@each_target
@pytest.mark.parametrize(
    ("shape", "dtype", "use"),
    [
        (SHAPE, "f32", "acc"),
        (SHAPE, "f16", "lhs"),
        (SHAPE, "f16", "rhs"),
        (SHAPE, "f16", "coalesced"),
        ((32, 1), "f32", "row"),
        ((1, 32), "f32", "col"),
    ],
)
def test_limits_hold_in_every_layout(target, shape, dtype, use):
    check_limits(target, fragment(shape, dtype, use), shape, "{vector = 8}", WINDOWS)


@each_target
def test_with_no_promise_any_origin_and_limit_serve(target):
    lanes = target_named(target).wave_size
    layout = fragments.transposed(fragments.coalesced(SHAPE, 4, lanes, 2))
    windows = [(7, 13, 1, 3), (32, 31, -1, -5), (32, 32, 30, 37), (1, -1, 0, 0)]
    for use in ("coalesced", f"layout<{layout}>"):
        check_limits(target, fragment(SHAPE, "f32", use), SHAPE, "", windows, dynamic=False)


@pytest.mark.parametrize(
    ("target", "wide", "any_access"),
    [
        ("sm_90a", r"(ld|st)\.global\.v4", r"(ld|st)\.global"),
        ("gfx942", r"buffer_(load|store)_dwordx4", r"buffer_(load|store)"),
    ],
)
def test_a_promise_makes_every_access_wide(target, wide, any_access):
    text = check_limits(
        target, fragment(SHAPE, "f32"), SHAPE, "{vector = 8}", WINDOWS[1:2]
    ).assembly
    assert len(re.findall(wide, text)) == len(re.findall(any_access, text)) > 0


@each_target
def test_a_promise_narrows_a_plain_access(target):
    body = f"""
        %a = sched.read(%x[%c0, %j]) {{vector = 2}} : {fragment(SHAPE, "f32", "acc")}
        sched.write(%a, %y[%c0, %j]) {{vector = 2}}"""
    x = numbers((32, 48))
    y = np.zeros_like(x)
    run(target, body, {"x": x, "y": y, "j": 6})
    np.testing.assert_array_equal(y, with_part(0 * x, x[:, 6:38], 32, 32, 0, 6))


@pytest.mark.each_value_once
@pytest.mark.parametrize("target", ["sm_80", *TARGETS])
@pytest.mark.parametrize("vector", [1, 8])
@pytest.mark.parametrize(
    "dtype", ["f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ", "i8", "ui8", "i1", "i16", "i64"]
)
def test_every_element_type_is_read_and_written(target, dtype, vector):
    shape = (16, 16)
    kind = numpy_dtype(dtype)
    rng = np.random.default_rng(0)
    raw = rng.permuted(np.arange(256 * kind.itemsize).astype("u1"))
    x = (raw % 2 if dtype == "i1" else raw).view(kind).reshape(shape)
    held = "i32" if "i" in dtype else "f32" if vector == 1 else "f16"
    body = f"""
        %a = sched.read_part(%n, %n, %x[%c0, %c0]) {{vector = {vector}}} : {fragment(shape, held)}
        sched.write(%a, %wide[%c0, %c0])
        sched.write_part(%a, %n, %n, %y[%c0, %c0]) {{vector = {vector}}}"""
    wide = np.zeros(shape, numpy_dtype(held))
    y = np.zeros_like(x)
    run(target, body, {"x": x, "wide": wide, "y": y, "n": 16})
    np.testing.assert_array_equal(wide, x.astype(wide.dtype))
    saturated = wide if held == "i32" else wide.clip(-57344, 57344)
    np.testing.assert_array_equal(y.astype("f8"), saturated.astype(kind).astype("f8"))


def offsets(seed, size):
    """Distinct offsets of 32 lines, some of which leave an array on either side."""
    lines = np.random.default_rng(seed).permutation(np.arange(-6, size + 3, dtype="i4"))[:32]
    lines[[3, 17]] = LEAST, GREATEST
    return lines


def offsets_read(target, use, axis):
    """Reads `%lines` from the array `%ids`, laid out as a reduction of a tile."""
    shape = (1, 32) if axis else (32, 1)
    if use == "acc":
        layout = ("row", "col")[axis]
    else:
        whole = fragments.coalesced(SHAPE, 8, target_named(target).wave_size, 2)
        layout = f"layout<{fragments.collapsed(whole, 1 - axis)}>"
    axes = [-1, 0] if axis else [0, -1]
    return f"%lines = sched.read(%ids[%c0]) {{axes = {axes}}} : {fragment(shape, 'i32', layout)}"


@pytest.mark.each_value_once
@each_target
@pytest.mark.parametrize("use", ["acc", "coalesced"])
@pytest.mark.parametrize("axis", [0, 1])
def test_gathers_and_scatters_skip_what_is_outside(target, use, axis):
    tile = fragment(SHAPE, "f32", use)
    lines = "%n, %lines" if axis else "%lines, %n"
    body = f"""{offsets_read(target, use, axis)}
        %a = sched.read_part({lines}, %x[%i, %j]) {{vector = 8}} : {tile}
        sched.write(%a, %got[%c0, %c0])
        %b = sched.read(%t[%c0, %c0]) : {tile}
        sched.write_part(%b, {lines}, %y[%i, %j]) {{vector = 8}}"""
    x = numbers((41, 48))
    t = numbers(SHAPE, seed=1)
    ids = offsets(0, x.shape[axis])
    arguments = {"ids": ids, "x": x, "got": t, "t": t, "y": x, "n": 0, "i": 0, "j": 0}
    kernel = compiled(target, body, arguments, dynamic=use == "acc")
    for limit, i, j in [(32, 0, 0), (24, 5, 8), (16, -4, -8)]:
        got = np.ones_like(t)
        y = np.zeros_like(x)
        kernel(ids, x, got, t, y, limit, i, j)
        window = (limit, ids, i, j) if axis else (ids, limit, i, j)
        np.testing.assert_array_equal(got, part_of(x, *window))
        np.testing.assert_array_equal(y, with_part(0 * x, t, *window))


@pytest.mark.each_value_once
@each_target
@pytest.mark.parametrize("dtype", ["f32", "i32"])
def test_atomic_adds_count_each_element_once(target, dtype):
    """Scattered rows collide, and many threads hold each element of a `col`."""
    body = f"""{offsets_read(target, "acc", 0)}
        %a = sched.read(%t[%c0, %c0]) : {fragment(SHAPE, dtype, "acc")}
        sched.write_part(%a, %lines, %n, %y[%c0, %c0]) {{atomic}}
        sched.write_part(%a, %n, %n, %y[%c0, %c0]) {{atomic}}
        %b = sched.read(%t[%c0, %c0]) : {fragment((1, 32), dtype, "col")}
        sched.write_part(%b, %n, %n, %z[%c0]) {{atomic}}"""
    ids = np.arange(32, dtype="i4") % 7 - 1
    t = numbers(SHAPE, dtype)
    y = np.ones((5, 32), t.dtype)
    z = np.ones(32, t.dtype)
    run(target, body, {"ids": ids, "t": t, "y": y, "z": z, "n": 29})
    t[:, 29:] = 0
    np.testing.assert_array_equal(y, 1 + t[:5] + [t[ids == row].sum(0) for row in range(5)])
    np.testing.assert_array_equal(z, 1 + t[0])


@each_target
def test_an_index_outside_the_array_selects_nothing(target):
    body = f"""
        %a = sched.read_part(%n, %n, %x[%c0, %h, %c0]) {{axes = [2, 0]}} : {fragment(SHAPE, "f32")}
        sched.write(%a, %got[%c0, %c0])
        sched.write_part(%a, %n, %n, %y[%h, %c0, %c0])"""
    x = numbers((32, 3, 32))
    arrays = {"x": x, "got": np.ones(SHAPE, "f2"), "y": np.ones((3, *SHAPE), "f2")}
    kernel = compiled(target, body, arrays | {"n": 0, "h": 0}, dynamic=True)
    for h in (2, 3, -1, GREATEST):
        got = np.ones(SHAPE, "f2")
        y = np.ones((3, *SHAPE), "f2")
        kernel(x, got, y, 32, h)
        np.testing.assert_array_equal(got, x[:, 2].T * (h == 2))
        np.testing.assert_array_equal(y[2], got if h == 2 else 1)
        assert (y[:2] == 1).all()


@each_target
@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_a_limit_cuts_an_axis_along_which_the_array_does_not_vary(target, dtype):
    body = f"""
        %a = sched.read_part(%rows, %cols, %x[%c0]) {{vector = 8}} : {fragment(SHAPE, dtype)}
        sched.write(%a, %got[%c0, %c0])"""
    x = numbers(32)
    got = np.ones(SHAPE, "f2")
    run(target, body, {"x": x, "got": got, "rows": 11, "cols": 24})
    np.testing.assert_array_equal(got, part_of(np.tile(x, (32, 1)), 11, 24, 0, 0))


def copying(target, x, lines, options, prologue="", column_major=False, **others):
    """A kernel that copies a part of `x` to a buffer, and all of that to `got`."""
    dtype = dtype_name(x.dtype)
    body = f"""{prologue}
        sched.copy_part({lines}, %x[%i, %j]) writes @b[0] {options}
        %a = sched.load(%c0, %c0) reads @b[0] : {fragment(SHAPE, "i32" if "i" in dtype else "f32")}
        sched.write(%a, %got[%c0, %c0])"""
    arguments = {"x": x, "got": np.zeros(SHAPE, x.dtype), **others, **NUMBERS}
    buffer = f"sched.buffer @b {{slots = 1{', column_major' * column_major}}} : 32x32x{dtype}"
    return compiled(target, body, arguments, buffers=buffer)


ASYNCHRONOUS = r"cp\.async\.c[ag]| lds$"


@pytest.mark.each_value_once
@pytest.mark.parametrize("target", ["gfx950", *TARGETS])
@pytest.mark.parametrize(
    ("dtype", "options", "column_major", "is_asynchronous"),
    [
        ("f16", "{vector = 8}", False, True),
        ("f32", "", False, True),
        ("f16", '{vector = 8, atom = "direct"}', False, False),
        ("i8", "", False, False),
        ("f16", "{vector = 8}", True, False),
    ],
)
def test_a_copy_fills_the_rest_with_zeros(target, dtype, options, column_major, is_asynchronous):
    x = numbers((41, 48), dtype)
    kernel = copying(target, x, "%rows, %cols", options, column_major=column_major)
    has_atom = bool(target_named(target).load_atoms)
    assert bool(re.search(ASYNCHRONOUS, kernel.assembly, re.M)) == (is_asynchronous and has_atom)
    for window in WINDOWS + [(9, 5, -2, 3)] * (not options):
        got = np.ones(SHAPE, x.dtype)
        kernel(x, got, *window)
        np.testing.assert_array_equal(got, part_of(x, *window))


@pytest.mark.each_value_once
@each_target
@pytest.mark.parametrize(("use", "axis"), [("coalesced", 0), ("acc", 0), ("acc", 1)])
def test_a_copy_gathers_from_any_layout(target, use, axis):
    x = numbers((41, 48))
    ids = offsets(1, x.shape[axis])
    lines = "%rows, %lines" if axis else "%lines, %cols"
    kernel = copying(target, x, lines, "{vector = 8}", offsets_read(target, use, axis), ids=ids)
    assert ("cp.async.cg" in kernel.assembly) == (target == "sm_90a" and axis == 0)
    for rows, cols, i, j in WINDOWS:
        got = np.ones(SHAPE, x.dtype)
        kernel(x, got, ids, rows, cols, i, j)
        window = (rows, ids, i, j) if axis else (ids, cols, i, j)
        np.testing.assert_array_equal(got, part_of(x, *window))


@each_target
def test_gathered_copies_run_in_a_loop(target):
    tile = fragment(SHAPE, "f32")
    body = f"""{offsets_read(target, "coalesced", 0)}
        %c32 = arith.constant 32 : index
        %zero = sched.zero : {tile}
        %start = sched.cursor
        %c1 = arith.constant 1 : index
        %sum, %end = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %start)
            -> ({tile}, !sched.cursor) {{
          %left = arith.subi %n, %k : index
          sched.copy_part(%lines, %left, %x[%c0, %k]) writes @b[%at] {{vector = 8}}
          %a = sched.load(%c0, %c0) reads @b[%at] : {tile}
          %b = sched.read_part(%c32, %left, %x[%c0, %k]) {{vector = 8}} : {tile}
          %more = sched.map(%acc, %a, %b) : {tile} {{
          ^bb0(%p: f32, %q: f32, %r: f32):
            %s = math.fma %q, %r, %p : f32
            sched.yield %s : f32
          }}
          %next = sched.advance %at by %c1
          scf.yield %more, %next : {tile}, !sched.cursor
        }} {{sched.strategy = "modulo"}}
        sched.write(%sum, %got[%c0, %c0])"""
    x = numbers((41, 200))
    ids = offsets(2, 41)
    got = np.zeros(SHAPE, "f4")
    buffers = "sched.buffer @b {slots = 3} : 32x32xf16"
    run(target, body, {"ids": ids, "x": x, "got": got, "n": 168}, buffers=buffers, dynamic=True)
    x = x.astype("f4")
    steps = range(0, 168, 32)
    want = sum(part_of(x, ids, 168 - k, 0, k) * part_of(x, 32, 168 - k, 0, k) for k in steps)
    np.testing.assert_array_equal(got, want)


ROWS = f"%lines = sched.zero : {fragment((32, 1), 'i32', 'row')}"
TILE = fragment(SHAPE, "f32")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"%a = sched.read_part(%lines, %c3, %x[%c0, %c0]) : {TILE}", "rows in the layout<"),
        (f"%a = sched.read_part(%c3, %lines, %x[%c0, %c0]) : {TILE}", "takes 1x32xi32, not 32x1"),
        (
            f"%a = sched.read_part(%lines, %c3, %x[%c0, %c0]) {{axes = [-1, 1]}} : {TILE}",
            "run along no axis",
        ),
        (
            f"%a = sched.read_part(%c3, %c3, %x[%c0, %c0]) {{vector = 8}} : {TILE}",
            "vector = 8, but its limit is 3",
        ),
        (
            f"%a = sched.zero : {TILE} sched.write_part(%a, %c3, %c3, %x[%c0, %c0]) {{atomic}}",
            "array of f32 or i32, not f16",
        ),
        (
            'sched.copy_part(%c3, %c3, %x[%c0, %c0]) writes @b[0] {atom = "cp_async"}',
            'allow 2; use the atom "direct"',
        ),
        ("sched.copy_part(%lines, %c3, %x[%c0, %c0]) writes @b[0]", "16x32, but gathers 32"),
        (
            'sched.copy(%x[%c0, %c0]) writes @b[0] {atom = "cp_async", vector = 1}',
            "its `vector` promises 2",
        ),
    ],
)
def test_what_cannot_be_accessed_is_refused(body, message):
    with pytest.raises(Error, match=message):
        compiled(
            "sm_90a",
            f"%c3 = arith.constant 3 : index {ROWS} {body}",
            {"x": numbers(SHAPE)},
            buffers="sched.buffer @b {slots = 1} : 16x32xf16",
        )
