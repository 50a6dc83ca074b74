"""No wait, barrier, fence or ring op of a generated schedule is needless."""

from pathlib import Path

import pytest

import lowtools
from lowdialect import sched
from lowdialect.sim.grid import Settings
from lowdialect.sim.ordering import Fault
from lowtools import text
from products import operands, source
from sampling import slow
from schedules import STRUCTURES, after, fault, generated, mutated, mutations

EXAMPLES = Path(__file__).parents[3] / "examples"
# Another depth, or an example, has the same structure as each of these.
REPEATED = ("multistage-2", "multistage-5", "single-buffer", "four-wave", "ping-pong")


def survivors(module):
    assert fault(module) is None
    cases = list(mutations(module))
    assert len(cases) >= 4
    for op, replacement in cases:
        with mutated(op, replacement):
            is_safe = fault(module) is None
        if is_safe and "stagger" not in op.attributes:
            yield f"{op} -> {replacement}"


@pytest.mark.parametrize(
    "structure", [slow(name) if name in REPEATED else name for name in STRUCTURES]
)
@pytest.mark.every_other
def test_the_checker_rejects_every_mutant(structure):
    assert list(survivors(generated(structure))) == []


@pytest.mark.parametrize("name", ["single_buffer", "four_wave", "ping_pong"])
def test_the_checker_rejects_every_mutant_of_an_example(name):
    assert list(survivors(after("low-compile", (EXAMPLES / f"{name}.mlir").read_text()))) == []


@pytest.mark.parametrize("blocks", [1, 2])
def test_the_checker_rejects_every_mutant_with_tensor_memory(blocks):
    options = f"target=sm_100a tile=128,32,16 stages=2 cluster={blocks},1,1 grid=1,{blocks}"
    module = after(f"low-compile{{{options} until=sched}}", source((256, 64, 64), dynamic="k"))
    assert any(isinstance(op, sched.MmaIntoOp) for op in module.walk())
    assert list(survivors(module)) == []


def simulated_fault(module, shape):
    """The first fault over trip counts that reach the steady loop, the short loop and neither."""
    lowered = module.clone()
    text.run_pipeline(lowered, "sched-to-low")
    kernel = lowtools.Kernel(lowered)
    for steps in (6, 1, 2, 3):
        *arrays, expected = operands((*shape[:2], 32 * steps))
        try:
            kernel.simulate(*arrays, settings=Settings(seed=steps))
        except Fault as error:
            return error.message
        assert (arrays[2] == expected).all()
    return None


@pytest.mark.parametrize(
    ("structure", "shape", "stride"),
    [
        ("multistage-3", (128, 64, 64), 4),
        slow("single-buffer", (128, 64, 64), 5),
        slow("ping-pong", (128, 128, 64), 17),
        ("cluster", (128, 128, 64), 5),
    ],
)
@pytest.mark.slow
def test_the_simulator_agrees(structure, shape, stride):
    module = generated(structure, shape)
    assert simulated_fault(module, shape) is None
    for op, replacement in list(mutations(module))[::stride]:
        if isinstance(op, sched.BarrierOp) and ("stagger" in op.attributes or op.group is not None):
            continue  # The hardware counts a wave that has ended as having arrived.
        with mutated(op, replacement):
            assert simulated_fault(module, shape), f"{op} -> {replacement}"
