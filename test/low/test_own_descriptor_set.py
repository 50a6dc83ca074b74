"""A descriptor set made from nothing goes to neither of our back ends, whatever it looks like."""

from dataclasses import replace

import numpy as np
import pytest

import lowtools
from lowdialect import ResourceKind
from lowdialect.sim.memory import GlobalBuffer
from lowdialect.targets import rows
from lowdialect.targets.sets import register_descriptor_set
from lowtools import text

WORD = rows.Registers(("own.r",))
SEEN = []
NOTE = rows.Instruction(
    key="own.note",
    asm="note {a}",
    operands={"a": WORD},
    meaning=lambda wave, a: SEEN.append(int(np.ravel(a)[0])),
    cost=rows.Cost(ResourceKind.VALU),
    effects=rows.Effect.ORDERS,
)
SOURCE = """
low.kernel.def target<{key}> workgroup_size(32, 1, 1) @k(%n: reg<own.r>) asm {{
  note %n
  return
}}"""


@pytest.fixture(params=[("own1", 64), ("own1", None), ("gfx942", 64), ("sm_80", None)], ids=str)
def source(request, monkeypatch):
    monkeypatch.setattr("lowdialect.targets.sets._registered", {})
    processor, capacity = request.param
    key = f"own.{processor}.c{capacity}"
    registers = rows.RegisterClass("own.r", 32, per_lane=True, capacity=capacity)
    chip = rows.Processor(processor, (32,), 1024)
    register_descriptor_set(rows.DescriptorSet(key, (chip,), (registers,), lambda: [NOTE]))
    return SOURCE.format(key=key)


def test_it_is_left_alone_and_runs(source):
    kernel = lowtools.compile(source)
    assert text.print_ir(kernel.module) == text.print_ir(text.parse(source))
    SEEN.clear()
    kernel.simulate(7, grid=[1])
    assert SEEN == [7]


@pytest.mark.parametrize("form", ["assembly", "binary"])
def test_its_owner_must_emit_it(source, form):
    with pytest.raises(lowtools.Error, match=r"own\..* has no back end here"):
        getattr(lowtools.compile(source), form)


def test_its_meanings_can_block_on_barriers_and_on_state_of_their_own(monkeypatch):
    def relay(wave, a):
        """The waves take turns, from the last to the first, and then meet."""
        done = wave.workgroup.state.setdefault("done", [])
        yield from wave.until(lambda: len(done) == 2 - wave.index, lambda: "the next wave")
        done.append(wave.index)
        barrier = wave.workgroup.barrier(1)
        yield from barrier.wait(wave, barrier.arrive(wave, wave.uniform(a)))
        SEEN.append(tuple(done))

    monkeypatch.setattr("lowdialect.targets.sets._registered", {})
    registers = rows.RegisterClass("own.r", 32, per_lane=True)
    chip = rows.Processor("narrow", (4,), 1024)
    row = replace(NOTE, meaning=relay)
    register_descriptor_set(rows.DescriptorSet("own.narrow", (chip,), (registers,), lambda: [row]))
    kernel = lowtools.compile(SOURCE.format(key="own.narrow").replace("(32,", "(12,"))
    SEEN.clear()
    kernel.simulate(3, grid=[1])
    assert SEEN == [(2, 1, 0)] * 3
    with pytest.raises(lowtools.Error, match="deadlock"):
        kernel.simulate(4, grid=[1])


def test_a_meaning_may_add_a_negative_number_atomically(monkeypatch):
    def count_down(wave, a):
        counter = np.array([5], np.uint32).view(np.uint8)
        buffer = GlobalBuffer("a counter", counter, writable=True, given=True)
        address = wave.grid.memory.add(buffer)
        SEEN.extend(wave.atomic_add(address, -2) for _ in range(2))

    monkeypatch.setattr("lowdialect.targets.sets._registered", {})
    registers = rows.RegisterClass("own.r", 32, per_lane=True)
    chip = rows.Processor("own1", (32,), 1024)
    row = replace(NOTE, meaning=count_down)
    register_descriptor_set(rows.DescriptorSet("own.atomic", (chip,), (registers,), lambda: [row]))
    SEEN.clear()
    lowtools.compile(SOURCE.format(key="own.atomic")).simulate(0, grid=[1])
    assert SEEN == [5, 3]
