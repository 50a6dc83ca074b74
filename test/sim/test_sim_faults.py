"""Each fault that the simulator finds in a hand-written kernel, beside the kernel that is right."""

import numpy as np
import pytest

import lowtools
from lowdialect.sim import Settings
from sim.small_kernels import fault, run, source, words

SEEDS = [None, Settings(seed=1), Settings(seed=2)]
SWAP_WARPS = """
  st_shared_b32 %my_shared, %tid
  {between}
  %across = xor_b32_imm %my_shared, 128
  %got = ld_shared_b32 %across
  st_global_b32 %my_word, %got"""


@pytest.mark.parametrize("settings", SEEDS)
def test_a_barrier_hands_shared_memory_over(settings):
    data = run(SWAP_WARPS.format(between="bar_sync"), threads=64, settings=settings)
    assert data[:64].tolist() == [thread ^ 32 for thread in range(64)]


@pytest.mark.parametrize("settings", SEEDS)
def test_a_race_names_both_ops_whichever_ran_first(settings):
    complaint = r"race: .* in warp \d of block \(0, 0, 0\) .* shared address 0x"
    lines = fault(SWAP_WARPS.format(between=""), complaint, threads=64, settings=settings)
    assert set(lines) == {"st_shared_b32 %my_shared, %tid", "%got = ld_shared_b32 %across"}


def test_blocks_race_in_global_memory():
    fault("st_global_b32 %my_word, %block", "race: .* overwrites offset 0 of buffer 0", blocks=2)


def test_a_write_races_with_an_earlier_read():
    body = """
      %x = ld_global_b32 %data
      %in_warp1 = not_pred %in_warp0
      st_global_b32_if %my_word, %x, %in_warp1 {offset = -128}"""
    fault(body, "race: .* warp 1 .* overwrites .* warp 0 .* read;", threads=64)


def test_lanes_may_write_one_address_only_with_one_value():
    assert run("st_global_b32 %data, %four")[0] == 4
    fault("st_global_b32 %data, %tid", "lanes of .* write different values to offset 0")


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("%x = ld_global_b32 %my_word {offset = 388}", "4 bytes at offset 512 of buffer 0"),
        ("st_global_b32 %my_word, %one {offset = -4}", "4 bytes at offset -4 of buffer 0"),
        ("%null = mov_b64 0\n%x = ld_global_b32 %null", "address 0x0, which is in no buffer"),
        ("%top = mov_b64 -4\nred_add_u32 %top, %one", "which is in no buffer"),
        ("st_shared_b32 %my_shared, %one {offset = 900}", "0x400, but only 0x400 bytes"),
        ("st_shared_b32 %my_shared, %one {offset = -4}", "shared address -0x4"),
        ("low.spill %tid, %bytes {offset = 1022} : B32, low.storage<workgroup>", "offset 1022"),
    ],
)
def test_out_of_bounds(body, complaint):
    assert fault(body, f"out of bounds: .*{complaint}")[0].split()[0] in body


def test_the_gap_between_rows_is_out_of_bounds():
    matrix = words(np.zeros((4, 32)))[:, :30]
    fault("%x = ld_global_b32 %my_word", "offset 120 of buffer 0, which is outside", matrix)


@pytest.mark.parametrize(
    ("body", "multiple"),
    [
        ("%x = ld_global_b32 %my_word {offset = 2}", 4),
        ("%x = ld_global_v4_b32 %my_word", 16),
        ("st_shared_u16 %my_shared, %one {offset = 1}", 2),
        ("cp_async_b64 %shared, %my_word", 8),
        ("low.spill %one, %bytes {offset = 2} : B32, low.storage<workgroup>", 4),
    ],
)
def test_misaligned(body, multiple):
    fault(body, f"misaligned: .* no multiple of {multiple}$")


def test_a_read_of_unwritten_shared_memory():
    body = "st_shared_b32 %my_shared, %one\nbar_sync\n%x = ld_shared_b32 %my_shared {offset = 4}"
    lines = fault(body, "reads shared address 0x100, which nothing has written", threads=64)
    assert lines == ["%x = ld_shared_b32 %my_shared {offset = 4}"]


def test_a_read_only_array_takes_no_store_and_no_atomic():
    data = words()
    data.flags.writeable = False
    for body in ("st_global_b32 %my_word, %one", "red_add_u32 %data, %one"):
        fault(body, "writes buffer 0, which the kernel may only read", data)


def test_a_fault_leaves_the_arrays_as_they_were():
    data = words()
    fault("st_global_b32 %my_word, %zero\n%x = ld_shared_b32 %shared", "nothing has written", data)
    assert data.tolist() == list(range(128))


@pytest.mark.parametrize("settings", SEEDS)
def test_atomics_do_not_race_with_each_other(settings):
    assert run("red_add_u32 %data, %one", threads=64, blocks=3, settings=settings)[0] == 192


@pytest.mark.parametrize("settings", SEEDS)
@pytest.mark.parametrize("plain", ["%x = ld_global_b32 %data", "st_global_b32 %data, %one"])
def test_an_atomic_races_with_a_plain_access(plain, settings):
    body = f"low.scf.if %in_warp0 {{\n{plain}\n}} else {{\nred_add_u32 %data, %one\n}}"
    lines = fault(body, "race: .*update", threads=64, settings=settings)
    assert set(lines) == {plain, "red_add_u32 %data, %one"}


HAND_OVER = """
  low.scf.if %in_block0 {{
    {wait}
    %x = ld_global_b32 %my_word {{offset = 256}}
    st_global_b32 %my_word, %x {{offset = 128}}
  }} else {{
    st_global_b32 %my_word, %four {{offset = 256}}
    red_add_u32 %data, %one
  }}"""
POLL = """
    low.scf.while {
      %seen = atom_add_u32 %data, %zero
      %short = setp_eq_s32_imm %seen, 0
      low.scf.condition %short : PRED
    } do {
      low.scf.yield
    }"""


@pytest.mark.parametrize("wait", ["spin_ge_u32 %data, %one", POLL])
def test_a_block_can_wait_for_a_later_one(wait):
    assert set(run(HAND_OVER.format(wait=wait), blocks=2)[32:64]) == {4}


def test_a_reduction_acquires_nothing():
    body = HAND_OVER.format(wait="red_add_u32 %data, %zero\n" * 8)
    for seed in range(4):
        fault(body, "race", blocks=2, settings=Settings(seed=seed))


def test_a_deadlock_says_when_blocks_have_no_room():
    body, settings = HAND_OVER.format(wait="spin_ge_u32 %data, %one"), Settings(resident_blocks=1)
    complaint = "(?s)deadlock: .* 1 more clusters have no room.* a counter that is 0, not 1"
    fault(body, complaint, blocks=2, settings=settings)


def test_a_deadlock_names_each_warp_and_its_barrier():
    body = """
      low.scf.if %in_warp0 {
        bar_sync
      } else {
        bar_sync_named %one, 96
      }"""
    complaint = "(?s)deadlock: 3 warps.*warp 0 of .* barrier 0,.*warp 1, 2 of .* barrier 1, .* 2"
    assert fault(body, complaint, threads=96)[1:] == ["bar_sync", "bar_sync_named %one, 96"]


@pytest.mark.parametrize("barrier", ["bar_sync", "barrier_cluster_arrive\nbarrier_cluster_wait"])
def test_a_barrier_does_not_wait_for_warps_that_have_ended(barrier):
    body = f"low.scf.if %in_warp0 {{\n{barrier}\nst_global_b32 %my_word, %four\n}}"
    assert set(run(body, threads=96)[:32]) == {4}


@pytest.mark.parametrize(
    "op",
    [
        "bar_sync",
        "barrier_cluster_arrive",
        "bar_warp_sync",
        "%e = elect",
        "%x = shfl_bfly_b32 %tid, 1",
        "%x = ldmatrix_x4 %shared",
    ],
)
def test_a_whole_warp_must_run_an_aligned_instruction(op):
    assert fault(f"low.scf.if %is_first {{\n{op}\n}}", "must be run by") == [op]


@pytest.mark.parametrize(
    "op", ["mbarrier_init %there, 1", "%old = atom_shared_add_u32 %there, %one"]
)
def test_an_instruction_for_own_shared_memory_is_given_a_partner_s(op):
    body = f"""%partner = xor_b32_imm %block, 1
      %there = mapa %shared, %partner
      low.scf.if %is_first {{\n{op}\n}}"""
    assert fault(body, "reaches only its own", blocks=2, header="cluster_size(2, 1, 1)") == [op]


MBARRIER = "low.scf.if %is_first {\nmbarrier_init %shared, 1\n}\nbar_sync\n"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("mbarrier_wait %shared, %zero", "shared address 0x0, which nothing has written"),
        ("st_shared_v2_b32 %shared, %pair\nmbarrier_arrive %shared", "no mbarrier is init"),
        (MBARRIER + "mbarrier_arrive_expect_tx %shared, 16", "one arrival too many"),
        (MBARRIER + "mbarrier_wait %shared, %tid", "the same in all its active lanes"),
        (MBARRIER + "mbarrier_wait %shared, %zero", "phase 0, 0 of 1 arrivals, 0 bytes owed"),
        ("%far = mapa %shared, %four\nmbarrier_arrive_cluster %far", "block 4 of a cluster of 1"),
        ("%n = mov_b32 16\nbar_sync_named %n, 32", "a block has only 16"),
        ("barrier_cluster_arrive\nbarrier_cluster_arrive", "arrives again"),
        ("tma_store_2d %data, %shared, %zero, %zero", "no tensor map of rank 2"),
    ],
)
def test_misused_barriers_and_copies(body, complaint):
    fault(f"%pair = concat(%one, %one) : (B32, B32) -> B32x2\n{body}", complaint)


ENDLESS = {
    "low.scf.while {": "low.scf.while {\nlow.scf.condition %one : B32\n} do {\nlow.scf.yield\n}",
    "low.br ^again": "low.br ^again\n^again:\nlow.br ^again\n^never:",
    "low.scf.for": "low.scf.for [%zero to %one step %block] do(%i: B32) {\nbar_sync\n}",
}


@pytest.mark.parametrize("loop", ENDLESS)
def test_an_endless_loop_is_stopped_and_pointed_at(loop, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_MAX_WAVE_STEPS", "500")
    complaint = "may never end: warp . of .* limit of 500 .* set LOWDIALECT_MAX_WAVE_STEPS"
    assert fault(ENDLESS[loop], complaint, threads=64)[0].startswith(loop)


def test_the_default_limit_stops_an_endless_loop_after_few_steps():
    aliases = "".join(f"%x{n} = low.assume %one [] : B32\n" for n in range(50))
    body = f"low.scf.for [%zero to %one step %block] do(%i: B32) {{\n{aliases}}}"
    fault(body, "limit of 250000 simulated instructions in one wave", threads=1024, blocks=1000)


def test_a_long_launch_is_stopped(monkeypatch):
    monkeypatch.setenv("LOWDIALECT_MAX_SIMULATED_STEPS", "100")
    fault("", "the launch is past the limit .* LOWDIALECT_MAX_SIMULATED_STEPS", threads=1024)


def test_a_huge_launch_is_refused_from_its_first_blocks(monkeypatch):
    monkeypatch.setenv("LOWDIALECT_MAX_SIMULATED_STEPS", "10000")
    ended = []
    settings = Settings(on_progress=lambda count, _: ended.append(count))
    complaint = r"needs \d+ steps, which is past the limit .* LOWDIALECT_MAX_SIMULATED_STEPS"
    fault("", complaint, blocks=900, threads=64, settings=settings)
    assert 0 < len(ended) < 10


def test_busy_first_blocks_do_not_condemn_a_launch(monkeypatch):
    monkeypatch.setenv("LOWDIALECT_MAX_SIMULATED_STEPS", "10000")
    body = """
      %many = mov_b32 250
      %is_busy = setp_lt_s32_imm %block, 5
      low.scf.if %is_busy {
        low.scf.for [%zero to %many step %one] do(%i: B32) {
          bar_sync
        }
      }
      %mine = mad_wide_s32 %block, %four, %data
      st_global_b32_if %mine, %one, %is_first"""
    assert (run(body, blocks=128) == 1).all()


def test_a_grid_that_cannot_end_within_the_limit_does_not_start():
    fault("", r"a grid of \[2147483647, 1, 1\] is past the limit", blocks=2**31 - 1)


def test_progress_counts_clusters():
    seen = []
    settings = Settings(on_progress=lambda *counts: seen.append(counts))
    run("", blocks=6, header="cluster_size(2, 1, 1)", settings=settings)
    assert seen == [(1, 3), (2, 3), (3, 3)]


def test_only_numpy_arrays_of_numbers_are_simulated():
    kernel = lowtools.compile(source(""))
    for data in ([1, 2], np.array([None])):
        with pytest.raises(lowtools.Error, match="takes NumPy arrays of numbers"):
            kernel.simulate(data, grid=[1])
