"""Every NVIDIA row assembles for each set that has it."""

import re

import pytest

from lowdialect.errors import Error
from lowdialect.low import FunctionBuilder, reg
from lowdialect.targets.nvptx.sets import DESCRIPTOR_SETS
from lowpasses.nvptx.emit.cubin import assemble
from lowpasses.nvptx.emit.ptx import emit_ptx
from sim.small_kernels import needs_ptxas

_SAMPLED_WIDTHS = (8, 72, 256)
_BATCH = 64
each_set = pytest.mark.parametrize("table", DESCRIPTOR_SETS, ids=lambda table: table.key)


def is_sampled(row):
    width = re.search(r"wgmma\.m64n(\d+)", row.key)
    return width is None or int(width[1]) in _SAMPLED_WIDTHS


def unknown(b, registers):
    """A value that ptxas cannot fold away."""
    word, address = b.arguments
    if registers.classes == ("nvptx.pred",):
        return b.value("nvptx.setp.eq.s32.imm", word, imm=0)
    unit = address if registers.classes == ("nvptx.b64",) else word
    return b.concat([unit] * registers.units)


def keep(b, value):
    word, address = b.arguments
    if value.type == reg("nvptx.pred"):
        value = b.value("nvptx.selp.b32", word, b.const("nvptx.mov.b32", 1), value)
    elif value.type == reg("nvptx.b64"):
        value = b.value("nvptx.cvt.u32.u64", value)
    b.op("nvptx.st.global.b32", address, b.slice(value, 0))


def extremes(name, immediate):
    if name.endswith("offset"):
        return -16, 16
    return (
        (min(immediate.choices), max(immediate.choices))
        if immediate.choices
        else (immediate.low, immediate.high)
    )


def new_kernel(table, name):
    arguments = {"word": reg("nvptx.b32"), "address": reg("nvptx.b64")}
    return FunctionBuilder.kernel(name, table.key, arguments, workgroup_size=(128, 1, 1))


def kernel_of(table, rows):
    """Each row with the least immediates that it allows, and with the greatest."""
    b = new_kernel(table, rows[0].key)
    for row in rows:
        for end in (0, 1)[: 1 + bool(row.immediates)]:
            immediates = {name: extremes(name, spec)[end] for name, spec in row.immediates.items()}
            operands = [unknown(b, registers) for registers in row.operands.values()]
            for result in b.op(row.key, *operands, **immediates):
                keep(b, result)
    b.return_()
    b.function.verify()
    return b.function


def kernels_of(table, rows):
    """In batches, and apart by CTA group, of which a kernel may have only one."""
    groups = [[row for row in rows if row.key.endswith(".pair") == pair] for pair in (False, True)]
    batches = (group[at : at + _BATCH] for group in groups for at in range(0, len(group), _BATCH))
    return [kernel_of(table, batch) for batch in batches]


@needs_ptxas
@each_set
def test_every_row_assembles(table):
    kernels = kernels_of(table, list(filter(is_sampled, table.rows.values())))
    assert assemble(emit_ptx(kernels), table.processors[0].name).code.startswith(b"\x7fELF")


@needs_ptxas
@each_set
def test_every_live_in_assembles(table):
    b = new_kernel(table, "live_ins")
    for key in table.live_ins:
        keep(b, b.live_in(key))
    b.return_()
    assert assemble(emit_ptx([b.function]), table.processors[0].name).registers


@each_set
def test_keys_and_short_names_are_unique(table):
    assert len(list(table.instructions())) == len(table.rows) == len(table.rows_by_short_name)


@needs_ptxas
@each_set
def test_no_older_ptx_version_serves(table):
    rows = [row for row in table.rows.values() if "wgmma.m64" not in row.key and not row.traits]
    ptx = emit_ptx(kernels_of(table, rows))
    version = re.match(r"\.version (\S+)", ptx)[1]
    older = {"7.4": "7.3", "7.8": "7.7", "8.0": "7.8", "8.6": "8.5", "8.7": "8.6"}[version]
    with pytest.raises(Error, match=r"requires PTX ISA \.version|does not support \.target"):
        assemble(ptx.replace(version, older, 1), table.processors[0].name)
