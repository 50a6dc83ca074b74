"""Triton's kernels in the simulator: right as they are, and reported with a wait deleted."""

import linecache
import pickle
import re
from types import SimpleNamespace

import numpy as np
import pytest

import lowtools
from lowdialect.sim import Fault, Settings
from sampling import slow
from sim.small_kernels import needs_ptxas
from triton_cases import CASES, check, compiled

# What Triton does that PTX does not promise, though it is harmless.
_SLOT_REUSED = r"tma\.load.* overwrites shared memory that nvptx\.tcgen05\.alloc"
_REPEATED = "several warps store the same value"

_COPIES = r"cp\.async\.wait_group\s+\d"
_WGMMA = r"wgmma\.wait_group\S+\s+\d"
_BARRIER = r"waitLoop:[^}]*bra\.uni waitLoop"
_LOADS = r"tcgen05\.wait::ld[\w.]*"
_STORES = r"tcgen05\.wait::st[\w.]*"
_BLOCK = r"bar\.sync\s+0"
_TMA_STORES = r"cp\.async\.bulk\.wait_group\S*\s+0"

# Each kernel and chip, with the waits that it cannot do without.
KERNELS = {
    ("plain", 80): [_COPIES, _BLOCK],
    ("plain", 90): [_COPIES, _WGMMA],
    ("plain", 100): [_COPIES, _BARRIER, _STORES],
    ("plain fp8", 89): [_BLOCK],
    ("plain fp8", 90): [_WGMMA],
    ("plain fp8", 100): [_BARRIER],
    ("plain tf32", 100): [_LOADS],
    ("plain i8", 80): [],
    ("plain i8", 100): [],
    ("claimed tma", 100): [],
    ("small tma", 80): [_BLOCK],
    ("tma", 90): [_BARRIER, _WGMMA, _TMA_STORES],
    ("tma", 100): [_BARRIER, _LOADS],
    ("tma", 120): [_BARRIER],
    ("own maps", 100): [_BARRIER],
    ("specialized", 100): [_BARRIER, _LOADS, _STORES],
    ("pair 128", 100): [_BARRIER],
    ("pair 256", 100): [r"barrier\.cluster\.\w+[\w.]*"],
    ("attention", 80): [_COPIES],
    ("attention", 90): [_WGMMA],
    ("attention", 100): [_BARRIER, _LOADS, _STORES],
    ("specialized attention", 100): [_BARRIER, _LOADS, _STORES],
    ("f16 rows", 100): [_BLOCK],
    ("bf16 rows", 80): [],
    ("i8 scan", 90): [],
    ("i64 scan", 80): [],
    ("lock", 90): [],
}
# These repeat a kernel on a further chip, whose instructions another kernel has.
ALIKE = [("plain", 90), ("plain fp8", 100), ("plain i8", 80), ("attention", 80), ("attention", 100)]
ALIKE += [("specialized attention", 100), ("plain fp8", 89), ("pair 256", 100)]


def edited(kernel, pattern):
    ptx, count = re.subn(pattern, "", kernel.asm["ptx"])
    assert count
    return SimpleNamespace(asm={"ptx": ptx}, metadata=kernel.metadata, src=kernel.src)


@pytest.mark.parametrize(
    ("name", "capability"), [slow(*key) if key in ALIKE else key for key in KERNELS]
)
@pytest.mark.every_other
def test_a_kernel_is_right_and_needs_its_waits(name, capability, recwarn):
    kernel = compiled(name, capability)
    imported = lowtools.from_triton(kernel)
    check(imported, name)
    if capability == 100:  # A seed also moves tensor memory, and elects another lane.
        check(imported, name, Settings(seed=1))
    known = f"{_SLOT_REUSED}|{_REPEATED}" if capability == 100 else "$^"
    assert [str(each.message) for each in recwarn if not re.search(known, str(each.message))] == []
    for wait in KERNELS[name, capability]:
        with pytest.raises(Fault, match=r"race|no wait has covered|nothing has written"):
            check(lowtools.from_triton(edited(kernel, wait)), name)


@needs_ptxas
@pytest.mark.parametrize(("name", "capability"), [("tma", 90), ("specialized", 100)])
def test_an_imported_kernel_is_ordinary_ir(name, capability, recwarn):
    """Pickling prints and parses it."""
    kernel = pickle.loads(pickle.dumps(lowtools.from_triton(compiled(name, capability))))
    check(kernel, name)
    assert kernel.slowdowns == ()


@pytest.mark.parametrize(
    ("name", "complaint", "line"),
    [
        ("no lock", "race: .* offset 0 of total", "tl.store(total + at"),
        ("copy", "out of bounds: .* offset 800 of x", "tl.store(y + at, tl.load(x + at))"),
    ],
)
def test_a_users_bug_is_traced_to_its_line_of_python(name, complaint, line):
    with pytest.raises(Fault, match=complaint) as caught:
        check(lowtools.from_triton(compiled(name, 90)), name)
    assert caught.value.position.file.endswith(".ptx")
    origins = [at for at, _ in caught.value.notes if at.file.endswith(".py")]
    assert origins and all(line in linecache.getline(at.file, at.line) for at in origins)


def test_arguments_are_checked_against_what_triton_was_promised():
    kernel = lowtools.from_triton(compiled("plain", 90))
    a, b, c, m, n, k = CASES["plain"]().arguments
    for arguments, complaint in [
        ((a, b, c, m, n), r"takes 6 arguments \(a, b, c, m, n, k\), not 5"),
        ((a, b, c, m, n, k, 64, 32, 32), "BN is 32, but was compiled as 64"),
        ((a, b, c, m, n, k, 64, c, 32), "BN is an array"),
        ((a, c, c, m, n, k), "b has dtype f32, but the kernel takes bf16"),
        ((a[:, 1:], b, c, m, n, k), "the address of a is .* a multiple of 16"),
        ((a, b, c, m, n, 100), "k is 100, but the kernel needs a multiple of 16"),
        ((a, b, c, m, n, 2**31), "does not fit the kernel's i32"),
        ((a, b, c, m, n, 16.0), "k must be an integer"),
        ((a, b, 0, m, n, k), "c must be a NumPy"),
    ]:
        with pytest.raises(lowtools.Error, match=complaint):
            kernel(*arguments, grid=[1])
    with pytest.raises(lowtools.Error, match="needs a grid"):
        kernel(a, b, c, m, n, k)
    kernel(a, b, c, m, n, k, 64, 64, 32, grid=(1,))
    assert c[:64].any() and not c[64:].any()


def test_a_descriptor_is_an_array_or_tritons_own_record():
    kernel = lowtools.from_triton(compiled("tma", 90))
    case = CASES["tma"]()
    a, b, c, k = case.arguments
    for wrong, complaint in [(a[0], "has 1 axes"), (a.T, "contiguous"), (a[:, 4:], "of 16")]:
        with pytest.raises(lowtools.Error, match=complaint):
            kernel(wrong, b, c, k, grid=[2])
    top = SimpleNamespace(base=c, shape=[5, 24], strides=[24, 1], block_shape=[128, 32])
    kernel(a, b, top, k, grid=[2])
    assert np.array_equal(c[:5], case.expected[2][:5]) and not c[5:].any()
    top.block_shape = [64, 32]
    with pytest.raises(lowtools.Error, match=r"blocks of \[64, 32\], but .* takes \[128, 32\]"):
        kernel(a, b, top, k, grid=[2])


def test_only_a_compiled_kernel_for_nvidia_is_taken():
    kernel = compiled("copy", 90)
    with pytest.raises(lowtools.Error, match=r"a kernel from triton\.compile"):
        lowtools.from_triton(kernel.src.fn)
    with pytest.raises(lowtools.Error, match="has no PTX"):
        lowtools.from_triton(SimpleNamespace(asm={}, metadata=kernel.metadata, src=kernel.src))
