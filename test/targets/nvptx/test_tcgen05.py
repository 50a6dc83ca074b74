"""tcgen05's encodings against what CuTe 4.7.0 prints, and each fault that the simulator finds."""

import numpy as np
import pytest

from lowdialect.sim import Settings
from lowdialect.targets.nvptx.operands import MatrixDescriptor, operand_chunks
from lowdialect.targets.nvptx.tensor_layouts import (
    DESCRIPTOR_VERSION,
    InstructionDescriptor,
    accumulator_cells,
    register_cells,
)
from sim.small_kernels import fault, run, words


@pytest.mark.parametrize(
    ("kind", "fields", "bits"),
    [
        ("f16", ("bf16", "bf16", 128, 128, 0, 0), 0x08200490),
        ("f16", ("bf16", "bf16", 128, 128, 0, 1), 0x08210490),
        ("f16", ("bf16", "bf16", 128, 128, 1, 1), 0x08218490),
        ("f16", ("bf16", "bf16", 64, 128, 0, 0), 0x04200490),
        ("f16", ("f16", "f16", 128, 256, 0, 0), 0x08400010),
        ("f8f6f4", ("e4m3", "e4m3", 128, 128, 0, 0), 0x08200010),
        ("f8f6f4", ("e4m3", "e5m2", 128, 64, 0, 0), 0x08100410),
        ("f16", ("bf16", "bf16", 256, 128, 0, 0), 0x10200490),
        ("f16", ("bf16", "bf16", 256, 256, 0, 0), 0x10400490),
        ("f16", ("bf16", "bf16", 128, 64, 0, 0), 0x08100490),
        ("f16", ("bf16", "bf16", 128, 64, 0, 1), 0x08110490),
    ],
)
def test_instruction_descriptors(kind, fields, bits):
    descriptor = InstructionDescriptor(*fields)
    assert descriptor.bits == bits
    assert InstructionDescriptor.decode(bits, kind, 1 + (descriptor.m == 256)) == descriptor


@pytest.mark.parametrize(("blocks", "n"), [(1, 40), (2, 16), (2, 48)])
def test_i8_has_fewer_widths_than_fp8(blocks, n):
    fp8, i8 = (InstructionDescriptor(x, x, 128 * blocks, n) for x in ("e4m3", "s8"))
    assert InstructionDescriptor.decode(fp8.bits, "f8f6f4", blocks) == fp8
    with pytest.raises(ValueError, match=f"N is {n}, not a multiple of {16 * blocks}"):
        InstructionDescriptor.decode(i8.bits, "i8", blocks)


@pytest.mark.parametrize(
    ("element_bytes", "transposed", "fields", "bits", "addresses"),
    [
        (2, False, (16, 1024, 128), 0x4000404000010000, [1174, 1166, 4822, 4814, 16374, 16366]),
        (2, False, (16, 512, 64), 0x8000402000010000, [582, 606, 2406, 2430, 8182, 8174]),
        (2, False, (16, 256, 32), 0xC000401000010000, [294, 318, 1206, 1198, 4086, 4078]),
        (2, False, (2048, 128, 0), 0x0000400800800000, [150, 2206, 598, 2654, 2038, 4094]),
        (2, True, (8192, 1024, 128), 0x4000404002000000, [418, 2018, 506, 1978, 8654, 10126]),
        (2, True, (4096, 512, 64), 0x8000402001000000, [194, 994, 4314, 5114, 12526, 13262]),
        (2, True, (128, 1024, 0), 0x0000404000080000, [1074, 1266, 4154, 4346, 15422, 15614]),
        (1, False, (16, 1024, 128), 0x4000404000010000, [1171, 1167, 4819, 4815, 16371, 16367]),
        (1, True, (0, 1024, 128), 0x4000404000000000, [441, 4089, 405, 4053, 463, 3983]),
    ],
)
def test_matrix_descriptors(element_bytes, transposed, fields, bits, addresses):
    """`addresses` are those of rows 9, 37 and 127, at k = 3 and at the last k."""
    assert MatrixDescriptor(0, *fields).bits | DESCRIPTOR_VERSION == bits
    chunks = operand_chunks(bits, range(128), element_bytes, transposed)
    lines = (chunks[..., None] + np.arange(0, 16, element_bytes)).reshape(len(chunks), -1)
    by_row = lines.T if transposed else lines
    assert by_row[[9, 37, 127]][:, [3, -1]].ravel().tolist() == addresses


@pytest.mark.parametrize(
    ("blocks", "m", "places"),
    [
        (1, 128, [(17, 31), (37, 31), (17, 63), (37, 63)]),
        (1, 64, [(33, 31), (69, 31), (33, 63), (69, 63)]),
        (2, 256, [(17, 31), (37, 31), (17, 63), (37, 63)]),
        (2, 128, [(17, 31), (37, 31), (81, 31), (101, 31)]),
    ],
)
def test_accumulators(blocks, m, places):
    lanes, columns = accumulator_cells(blocks, m, 64)
    assert [(lanes[row, n], columns[row, n]) for n in (31, 63) for row in (17, 37)] == places


@pytest.mark.parametrize(
    ("shape", "places"),
    [
        ("32x32b", [(6, 1), (6, 2), (6, 3), (19, 1), (19, 2), (19, 3)]),
        ("16x64b", [(1, 3), (1, 5), (1, 7), (12, 3), (12, 5), (12, 7)]),
        ("16x128b", [(9, 2), (1, 6), (9, 6), (12, 3), (4, 7), (12, 7)]),
        ("16x256b", [(1, 5), (9, 4), (9, 5), (4, 7), (12, 6), (12, 7)]),
        ("16x32bx2", [(6, 1), (6, 2), (6, 3), (3, 5), (3, 6), (3, 7)]),
    ],
)
def test_loads_and_stores(shape, places):
    lanes, columns = register_cells(shape, 4, half=4)
    assert [(lanes[r, t], columns[r, t]) for t in (6, 19) for r in (1, 2, 3)] == places


ONES = InstructionDescriptor("f16", "f16", 128, 8).bits
TILE = MatrixDescriptor(start=0, leading=128, stride=256, swizzle=0).bits | DESCRIPTOR_VERSION

# Shared memory holds a tile of f16 ones, then an mbarrier, then the allocation's address.
# Each thread stores 2.0 to a cell, a multiply adds 16 twice, and the thread loads the cell.
KERNEL = f"""
  %ones = mov_b32 0x3C003C00
  %row = concat(%ones, %ones, %ones, %ones) : (B32, B32, B32, B32) -> B32x4
  %line = mad_lo_s32 %tid, %four, %zero
  %lines = mad_lo_s32 %line, %four, %shared
  st_shared_v4_b32 %lines, %row
  st_shared_v4_b32 %lines, %row {{offset = 2048}}
  fence_proxy_async
  low.scf.if %is_first {{
    mbarrier_init %shared, 1 {{offset = 4096}}
  }}
  low.scf.if %in_warp0 {{
    tcgen05_alloc %shared, 32 {{offset = 4104}}
    tcgen05_relinquish_alloc_permit
  }}
  bar_sync // allocated
  %base = ld_shared_b32 %shared {{offset = 4104}}
  %lanes = shl_b32_imm %warp, 21
  %mine = add_s32 %base, %lanes
  %two = mov_b32 0x40000000
  %twos = concat({", ".join(["%two"] * 8)}) : ({", ".join(["B32"] * 8)}) -> B32x8
  tcgen05_st_32x32b_x8 %mine, %twos
  tcgen05_wait_st
  bar_sync // stored
  %tile = mov_b64 {TILE}
  %shape = mov_b32 {ONES}
  %adds = mov_pred 1
  %never = mov_pred 0
  low.scf.if %is_first {{
    tcgen05_mma_f16 %base, %tile, %tile, %shape, %adds // first
    tcgen05_mma_f16 %base, %tile, %tile, %shape, %adds // second
    tcgen05_commit %shared {{offset = 4096}}
  }}
  mbarrier_wait %shared, %zero {{offset = 4096}}
  %sum = tcgen05_ld_32x32b_x1 %mine {{offset = 7}}
  st_global_b32 %my_word, %sum
  tcgen05_wait_ld
  bar_sync // loaded
  low.scf.if %in_warp0 {{
    tcgen05_dealloc %base, 32
  }}"""
FRAME = {"threads": 128, "target": "sm100a", "shared": 4112}


def edited(old, new, kernel=KERNEL):
    assert old in kernel
    return kernel.replace(old, new)


@pytest.mark.parametrize("settings", [None, Settings(seed=1)])
def test_a_multiply_adds_to_what_was_stored(settings):
    assert set(run(KERNEL, settings=settings, **FRAME).view(np.float32)) == {34}


def test_a_negated_operand():
    negated = InstructionDescriptor("f16", "f16", 128, 8, negate_a=True).bits
    assert set(run(edited(str(ONES), str(negated)), **FRAME).view(np.float32)) == {-30}


def test_only_a_seed_finds_the_belief_that_an_allocation_starts_at_zero():
    kernel = edited("ld_shared_b32 %shared {offset = 4104}", "mov_b32 0")
    run(kernel, **FRAME)
    fault(kernel, "column 0 .* has not allocated", settings=Settings(seed=1), **FRAME)


SECOND = "%base, %tile, %tile, %shape, %adds // second"
ALLOCATE = "tcgen05_alloc %shared, 32 {offset = 4104}"
FAULTS = [
    (
        "tcgen05_wait_st",
        "",
        r"race: .*mma.* lane \d+, column 0 of the tensor memory .*st.* no wait",
    ),
    ("bar_sync // stored", "", r"race: .*tcgen05\.mma.*tcgen05\.st"),
    ("mbarrier_wait %shared, %zero {offset = 4096}", "", r"race: .*tcgen05\.ld.*|race: .*mma.*ld"),
    ("tcgen05_commit %shared {offset = 4096}", "", "deadlock"),
    ("tcgen05_wait_ld", "", r"race: .*dealloc.* frees .*tcgen05\.ld.* no wait"),
    ("bar_sync // loaded", "", r"race: .*dealloc|has not allocated"),
    ("fence_proxy_async", "", r"race: .*mma.* no fence\.proxy\.async"),
    ("tcgen05_dealloc %base, 32", "", "leak: .* 32 columns"),
    ("dealloc %base, 32", "dealloc %base, 64", "frees 64 columns at 0x0, which is no allocation"),
    ("%mine {offset = 7}", "%base", "accesses lanes 0 to 31 .* has only lanes (32|64|96) to"),
    ("%mine {offset = 7}", "%mine {offset = 8}", "column 8 .* which nothing has written"),
    ("%mine {offset = 7}", "%mine {offset = 32}", "column 32 .* has not allocated"),
    (SECOND, SECOND.replace(" //", " {offset = 0x10000} //"), "reaches lane 128"),
    (SECOND, SECOND.replace("%adds", "%never {offset = 4}"), r"race: .*mma.*column 4.*mma"),
    (SECOND, f"{SECOND}\nst_shared_b32 %shared, %one", r"race: .*st\.shared.*mma"),
    (f"f16 {SECOND}", f"f16_pair {SECOND}", "cta_group::2, but the kernel also has cta_group::1"),
    ("tcgen05_relinquish_alloc_permit", ALLOCATE.replace("32", "64"), "may not be larger"),
    ("_permit", f"_permit\n{ALLOCATE}", "allocates after"),
    (ALLOCATE, f"{ALLOCATE.replace('32', '512')}\n{ALLOCATE}", "(?s)deadlock.* no 32 free columns"),
    (str(ONES), str(ONES ^ 1 << 24), "bad instruction descriptor.* M is 144, not 64 or 128"),
    (str(ONES), str(ONES ^ 1 << 17), "N is 0"),
    (str(ONES), str(ONES ^ 1 << 7), "multiplies bf16 by f16"),
    (str(ONES), str(ONES ^ 1 << 9), r"types \(4, 0\), but kind::f16 has"),
    (str(ONES), str(ONES ^ 1 << 2), "bits 0x4 must be 0"),
    (str(ONES), str(ONES ^ 1 << 4), "only f32"),
    (str(TILE), str(TILE ^ DESCRIPTOR_VERSION), "bad matrix descriptor.* bit 46 must be set"),
    (str(TILE), str(TILE ^ 1 << 61), "bad matrix descriptor.* bits 0x2000000000000000"),
]


@pytest.mark.parametrize(("old", "new", "complaint"), FAULTS)
def test_a_fault_is_reported(old, new, complaint):
    fault(edited(old, new), complaint, **FRAME)


def test_a_commit_covers_only_its_own_threads_multiplies():
    split = "// second\n}\n%is_next = setp_eq_s32_imm %tid, 1\nlow.scf.if %is_next {"
    fault(edited("// second", split), r"race: .*tcgen05\.ld.*tcgen05\.mma", **FRAME)


def test_the_proxy_fence_may_stand_on_the_readers_side():
    late = edited("// stored", "\nfence_proxy_async", edited("fence_proxy_async", ""))
    assert set(run(late, **FRAME).view(np.float32)) == {34}


PAIR = """
  low.scf.if {who} {{
    tcgen05_alloc_pair %shared, 32
    %base = ld_shared_b32 %shared
    {middle}
    tcgen05_dealloc_pair %base, 32
  }}"""
MULTIPLY = f"""%tile = mov_b64 {TILE}
    tcgen05_mma_f16_pair %base, %tile, %tile, %one, %is_first"""


@pytest.mark.parametrize(
    ("who", "middle", "cluster", "complaint"),
    [
        ("%in_block0", "", 2, "(?s)deadlock.* in the peer block"),
        ("%in_warp0", "", 1, "block 1 of a cluster of 1"),
        ("%in_warp0", MULTIPLY, 2, "must be issued by the even block"),
    ],
)
def test_a_pair_needs_both_blocks_and_only_the_even_one_multiplies(who, middle, cluster, complaint):
    frame = {"target": "sm100a", "header": "cluster_size(2, 1, 1)" * (cluster > 1), "blocks": 2}
    fault(PAIR.format(who=who, middle=middle), complaint, words(), **frame)
