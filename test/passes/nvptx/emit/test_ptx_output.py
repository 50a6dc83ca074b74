"""Names in PTX, and the way from PTX to a cubin."""

import re

import pytest

import lowtools
from lowdialect.low import FunctionBuilder, reg
from lowpasses.nvptx.emit import cubin
from lowpasses.nvptx.emit.ptx import emit_ptx, entry_name
from sim.small_kernels import needs_ptxas, source

AWKWARD_NAMES = [
    "k() { trap; }\n.visible .entry other",
    "k /* ",
    "k // {0} {guard}",
    'k"\\\0',
    "%tid.x",
    "$loop1",
    "größe",
    "٣",
    "7up",
    *("_", "__nv_reservedSMEM_offset_0_alias", "WARP_SZ", "A7", "function_name", "inlined_at"),
    *("resource0", "argument0", "workgroup_bytes", "private_bytes", "again", "done", "ret"),
]


def kernel_named(name):
    """Its values bear the name too, and it uses each kind of name that the emitter declares."""
    b = FunctionBuilder.kernel(name, "nvptx.sm90a.core", {name: reg("nvptx.b32")})
    b.resource(0, reg("nvptx.b64"), name=name)
    for space in ("private", "workgroup"):
        address = b.storage_address(b.storage(8, 8, space, name=name), reg("nvptx.b32"), name=name)
    b.op("nvptx.mbarrier.wait", address, b.arguments[0])
    b.return_()
    return b.function


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_name_changes_one_identifier_and_nothing_else(name):
    kernel = kernel_named(name)
    assert re.fullmatch(r"[A-Za-z_]\w*", entry_name(kernel), re.ASCII)
    plain = emit_ptx([kernel_named("plain")])
    assert emit_ptx([kernel]) == plain.replace("plain", entry_name(kernel))


@needs_ptxas
def test_awkward_names_assemble():
    kernels = {entry_name(kernel): kernel for kernel in map(kernel_named, AWKWARD_NAMES)}
    code = cubin.assemble(emit_ptx(list(kernels.values())), "sm_90a").code
    assert all(f".text.{name}\0".encode() in code for name in kernels)


@needs_ptxas
def test_spills_are_counted():
    loads = [f"%x{n} = ld_global_v4_b32 %my_word {{offset = {16 * n}}}" for n in range(24)]
    stores = [f"st_global_v4_b32 %my_word, %x{n} {{offset = {-16 * n}}}" for n in range(24)]
    body = "\n".join([*loads, "bar_sync", *stores])
    roomy, tight = (
        cubin.assemble(lowtools.compile(source(body, threads)).assembly, "sm_90a")
        for threads in (128, 1024)
    )
    assert roomy.registers > 96 and (roomy.spilled_bytes, roomy.warnings) == (0, ())
    assert tight.registers <= 64 and tight.spilled_bytes > 0


@needs_ptxas
def test_what_ptxas_says_is_passed_on():
    ptx = lowtools.compile(source("")).assembly
    with pytest.raises(lowtools.Error, match=r"(?s)ptxas refused the kernel.*nonsense"):
        cubin.assemble(ptx.replace("ret;", "nonsense;"), "sm_90a")
    unbounded = ptx.replace(".maxntid 32, 1, 1", "")
    assert "minnctapersm" in cubin.assemble(unbounded, "sm_90a").warnings[0]


def test_without_ptxas_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(cubin, "find_ptxas", lambda: None)
    with pytest.raises(lowtools.Error, match="install lowdialect's `cuda` extra, or use -t ptx"):
        lowtools.compile(source("")).binary  # noqa: B018
