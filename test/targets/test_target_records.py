"""A target's atoms and counters agree with its instruction rows."""

import pytest

from lowdialect.algorithms.op_desc import Engine, Queue
from lowdialect.targets import descriptor_set, target_named
from lowdialect.targets.chips import all_targets
from lowdialect.targets.completion import Counter

each_target = pytest.mark.parametrize("target", all_targets(), ids=lambda target: target.name)


@each_target
def test_the_target_is_its_descriptor_sets_processor(target):
    assert any(each is target for each in descriptor_set(target.descriptor_set).processors)


@each_target
def test_rows_name_exactly_the_targets_counters(target):
    rows = descriptor_set(target.descriptor_set).rows.values()
    assert {row.counter for row in rows} - {None} == set(target.counters)


@each_target
def test_each_counter_has_a_wait_that_can_encode_its_limit(target):
    rows = descriptor_set(target.descriptor_set).rows
    for counter in target.counters.values():
        assert rows[counter.wait_row].immediates[counter.wait_immediate].accepts(counter.limit)
        assert any(map(counter.counts, rows.values()))


@each_target
def test_atoms_complete_on_counters_that_a_schedule_can_wait_on(target):
    completions = [atom.completion for atom in (*target.mma_atoms, *target.copy_atoms)]
    for counter in (each for each in completions if isinstance(each, Counter)):
        assert target.queues[counter.queue] == counter


def test_an_ops_engine_follows_from_how_its_atom_completes():
    hopper = target_named("sm_90a")

    def engines(atoms):
        return {atom.name: atom.completion.engine for atom in atoms}

    assert engines(hopper.mma_atoms[:3]) == {"wgmma": Engine.MMA, "mma_sync": Engine.NONE}
    assert engines(hopper.load_atoms) == {"tma": Engine.BULK_LOAD, "cp_async": Engine.NONE}
    assert engines(hopper.store_atoms) == {"tma": Engine.BULK_STORE}


def test_nvidia_counts_groups_and_amd_counts_instructions():
    def increments(name, *keys):
        target = target_named(name)
        return target.increments(descriptor_set(target.descriptor_set).rows[key] for key in keys)

    copy = "nvptx.cp.async.b128"
    assert increments("sm_80", copy, copy, "nvptx.cp.async.commit_group") == {Queue.VM: 1}
    assert increments("gfx942", *["amdgpu.ds_read_b128"] * 2) == {Queue.LGKM: 2}


def test_the_released_names_of_atoms():
    hopper = target_named("sm_90a")
    found = [(atom.atom, atom.team_warps) for atom in hopper.multipliers]
    assert found[:3] == [("wgmma", 4), ("wgmma", 4), ("mma_sync", 0)]
    assert [atom.atom for atom in hopper.copiers] == ["tma", "cp_async"]
