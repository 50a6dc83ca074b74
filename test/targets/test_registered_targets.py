"""Targets that another package registers: copies of ours, and new ones with their own atoms."""

import warnings
from collections import deque
from dataclasses import replace
from importlib.metadata import EntryPoint

import numpy as np
import pytest

import lowtools
import products
from lowdialect import entry_points
from lowdialect.targets import (
    CopyAtom,
    DescriptorSet,
    MmaAtom,
    Processor,
    Target,
    descriptor_set,
    register_descriptor_set,
    register_target,
    target_named,
)
from lowdialect.targets.chips import all_targets, architecture_of
from lowtools import text
from lowtools.runtime import cache

SM_80 = target_named("sm_80")
MMA_SYNC = SM_80.mma_atoms[0]
(CP_ASYNC,) = SM_80.copy_atoms
SOURCE = products.source((32, 32, 64))
SMALL = {"tile": (32, 32, 32)}


@pytest.fixture(autouse=True)
def registries(monkeypatch):
    monkeypatch.setattr("lowdialect.targets.chips._registered", {})
    monkeypatch.setattr("lowdialect.targets.sets._registered", {})


def check_product(target, **options):
    a, b = (np.arange(2048, dtype="f2").reshape(shape) % 7 for shape in ((32, 64), (64, 32)))
    found = lowtools.matmul(a, b, np.empty((32, 32), "f4"), target, **SMALL, **options)
    assert (found == a.astype("f4") @ b.astype("f4")).all()


def test_a_copy_has_its_own_limits_and_the_originals_instructions():
    register_target(small := replace(SM_80, name="small", shared_bytes=10_000))
    register_target(replace(small))
    assert target_named("SMALL") is small and target_named("a100") is SM_80
    with pytest.raises(lowtools.Error, match="but small has 10000"):
        lowtools.compile(SOURCE, target="small", stages=4, **SMALL)
    ours, theirs = (
        lowtools.compile(SOURCE, target=t, stages=2, **SMALL) for t in ("sm_80", "small")
    )
    assert theirs.assembly == ours.assembly
    assert "target<nvptx.small.core>" in text.print_ir(theirs.module)


def test_a_finished_kernel_keeps_the_larger_memory_of_its_target():
    register_target(replace(SM_80, name="large", shared_bytes=300_000))
    source = """low.kernel.def target<{}> workgroup_size(32, 1, 1) @k() {{
    %b = low.storage.reserve {{byte_length = 200000, byte_alignment = 16}} : low.storage<workgroup>
    low.return
    }}"""
    text.verify(text.parse(source.format("nvptx.large.core")))
    with pytest.raises(lowtools.Error, match="but sm_80 has 166912"):
        text.verify(text.parse(source.format("nvptx.sm80.core")))


def test_a_copy_of_an_amd_chip_goes_through_the_back_end():
    register_target(replace(target_named("gfx942"), name="half_lds", shared_bytes=32768))
    kernel = lowtools.compile(SOURCE, target="half_lds", **SMALL)
    assert "amdgcn-amd-amdhsa--gfx942" in kernel.assembly and "half_lds" not in kernel.assembly


def test_a_new_target_multiplies_with_its_own_atom_and_row():
    ampere = descriptor_set(SM_80.descriptor_set)
    plain = ampere.rows["nvptx.mma.m16n8k16.f16"]
    calls = []

    def counted(*arguments):
        calls.append(None)
        return plain.meaning(*arguments)

    rows = [*ampere.rows.values(), replace(plain, key="nvptx.counted.f16", meaning=counted)]
    register_descriptor_set(replace(ampere, key="lab.core", instructions=lambda: rows))
    atom = replace(MMA_SYNC, name="counted", instruction="counted", dtypes=("f16",))
    register_target(new_target("lab", "lab.core", atom, replace(CP_ASYNC, name="fetch")))
    check_product("lab")
    assert len(calls) == 32 * 32 * 64 // (16 * 8 * 16)


def new_target(name, table, mma_atom, copy_atom):
    return Target(
        name=name,
        descriptor_set=table,
        wave_sizes=(32,),
        shared_bytes=32768,
        num_sms=4,
        register_file=65536,
        max_registers=255,
        counters=SM_80.counters,
        mma_atoms=(mma_atom,),
        copy_atoms=(copy_atom,),
        structures=("multistage",),
    )


def test_a_target_with_no_back_end_is_planned_and_then_left_to_its_owner():
    register_descriptor_set(DescriptorSet("tpu.core", (Processor("tpu", (32,), 1),), (), list))
    mxu = MmaAtom(name="mxu", shape=(16, 16, 16), layouts=MMA_SYNC.layouts, flops_per_cycle=512)
    dma = CopyAtom(name="dma", completion=CP_ASYNC.completion, alignment=4)
    register_target(new_target("tpu", "tpu.core", mxu, dma))
    module = text.parse(SOURCE)
    text.run_pipeline(module, "low-compile{target=tpu until=logical}")
    assert 'atom = "mxu"' in text.print_ir(module) and 'atom = "dma"' in text.print_ir(module)
    with pytest.raises(lowtools.Error, match=r"tpu\.core has no back end here"):
        text.run_pipeline(module, "low-compile")


def test_the_planner_keeps_to_a_smaller_block():
    register_target(replace(SM_80, name="narrow", max_workgroup_size=64))
    a = np.ones((32, 32), "f2")
    assert (lowtools.matmul(a, a, target="narrow", warps=(2, 1)) == 32).all()
    with pytest.raises(lowtools.Error, match="128 threads, but a block has at most 64; use fewer"):
        lowtools.matmul(a, a, target="narrow", warps=(2, 2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "h100"}, "h100 already names the target sm_90a"),
        ({"name": "two words"}, "cannot name a target"),
        ({"shared_bytes": 0}, "shared_bytes of mine is 0"),
        ({"descriptor_set": "nvptx.sm08.core"}, "no descriptor set nvptx.sm08.core"),
        ({"descriptor_set": "amdgpu.cdna3.core"}, "copy that of gfx942"),
        ({"wave_sizes": (64,)}, "has 64, but sm_80 has only 32"),
        ({"max_registers": 512}, "max_registers of mine is 512, but sm_80 has only 255"),
        ({"mma_atoms": ()}, "needs a first MMA atom"),
        ({"counters": {}}, "cp_async completes on cp.async, which is not among"),
        ({"mma_atoms": (replace(MMA_SYNC, emitter="mxu"),)}, "emitter mxu, which sm_80 lacks"),
        ({"mma_atoms": (replace(MMA_SYNC, instruction="mxu"),)}, "has no rows nvptx.mxu"),
        ({"mma_atoms": (replace(MMA_SYNC, shape=(8, 8, 8)),)}, "must have the shape"),
        ({"mma_atoms": (replace(MMA_SYNC, dtypes=("i16",)),)}, "cannot multiply i16"),
        ({"copy_atoms": (replace(CP_ASYNC, completion=MMA_SYNC.completion),)}, "completion of"),
    ],
)
def test_a_bad_record_is_refused_and_leaves_nothing(changes, message):
    with pytest.raises(lowtools.Error, match=message):
        register_target(replace(SM_80, **{"name": "mine"} | changes))
    with pytest.raises(lowtools.Error, match="unknown target mine"):
        target_named("mine")


def register_plugged():
    register_target(replace(SM_80, name="plugged"))


def test_plugins_load_when_a_name_is_missing_and_a_broken_one_is_named(monkeypatch):
    homes = {"broken": "no_such_package:register", "good": f"{__name__}:register_plugged"}
    entries = deque(EntryPoint(name, home, entry_points.GROUP) for name, home in homes.items())
    monkeypatch.setattr(entry_points, "_unloaded", lambda: entries)
    with warnings.catch_warnings(action="error"):
        target_named("sm_80")
    with pytest.warns(UserWarning, match="the plugin broken = no_such_package:register failed"):
        assert descriptor_set("nvptx.plugged.core").processors == (target_named("plugged"),)


def test_the_disk_cache_tells_two_records_of_one_name_apart(monkeypatch, tmp_path):
    monkeypatch.setenv("LOWDIALECT_CACHE", str(tmp_path))
    found = []
    for run, size in enumerate((1000, 2000, 1000)):
        monkeypatch.setattr("lowdialect.targets.chips._registered", {})
        monkeypatch.setattr("lowdialect.targets.sets._registered", {})
        register_target(replace(SM_80, name="mine", shared_bytes=size))
        found.append(cache.remembered("kernels", ['target = "mine"'], lambda run=run: run))
    assert found == [0, 1, 0]


def test_a_set_may_list_the_new_target_as_its_processor():
    mine = replace(SM_80, name="mine", descriptor_set="mine.core")
    ampere = descriptor_set(SM_80.descriptor_set)
    register_descriptor_set(replace(ampere, key="mine.core", processors=(mine,)))
    with pytest.raises(lowtools.Error, match="set architecture to one of sm_80, "):
        register_target(replace(mine, architecture=""))
    register_target(mine)
    assert ".target sm_80" in lowtools.compile(SOURCE, target="mine", **SMALL).assembly


def test_each_of_our_targets_can_be_copied():
    for ours in all_targets():
        register_target(copy := replace(ours, name=f"my_{ours.name}"))
        assert architecture_of(copy) == ours.name
