"""The IR is the whole state: the text after any pass compiles to the same kernel."""

import pytest
from xdsl.context import Context

import lowtools
from lowtools import text
from lowtools.text.pipeline import parse_pipeline
from products import source
from sampling import slow
from schedules import STRUCTURES, after

LOGICAL = """
sched.cost <tag = 0, resource = global_mem, latency = 40, vm_cost = 1>
sched.cost <tag = 1, resource = mma_unit, latency = 10>
func.func @f(%from: index, %to: index, %step: index) attributes {sched.staggered} {
  scf.for %i = %from to %to step %step {
    %tile = sched.op(%i) <tag = 0> : i32
    sched.op(%tile) <tag = 1>
  }
  return
}"""


def stages(module, options):
    """The distinct texts that `module` goes through as it is compiled."""
    texts = {}
    for step in parse_pipeline(f"low-compile{{{options}}}")[0].steps(module):
        step.apply(Context(), module)
        texts.setdefault(text.print_ir(module), step.name)
    return texts


@pytest.mark.parametrize("structure", ["single-buffer", slow("ping-pong"), slow("dynamic")])
def test_continuing_from_text_gives_the_same_ptx(structure):
    module = text.parse(source((128, 128, 96), dynamic="k"))
    texts = stages(module, STRUCTURES[structure])
    assert len(texts) >= 8
    ptx = lowtools.Kernel(module).assembly
    for printed, last in texts.items():
        assert lowtools.compile(printed).assembly == ptx, last


def test_continuing_from_text_gives_the_same_logical_schedule():
    texts = stages(text.parse(LOGICAL), "until=sched")
    finished = list(texts)[-1]
    assert "sched.as_written" in finished
    for printed, last in texts.items():
        assert text.print_ir(after("low-compile", printed)) == finished, last
