"""Threads that read a slot pass a proxy fence before TMA may overwrite it."""

from pathlib import Path

import pytest

import lowtools
from lowdialect.errors import SourceWarning
from lowdialect.sim.ordering import Fault
from products import check, source
from schedules import after, fault

SHAPE = (64, 64, 256)
STORED = Path(__file__).parents[2] / "released/Inputs/sm_90a-f32.sched.mlir"
pytestmark = pytest.mark.filterwarnings("error")


def schedule(target, dtype):
    options = f"target={target} tile=64,64,32 stages=2 split_k=1 cluster=1,1,1 until=sched"
    return str(after(f"low-compile{{{options}}}", source(SHAPE, dtype=dtype, out="f32")))


@pytest.mark.parametrize(("target", "dtype"), [("sm_90a", "f32"), ("sm_100a", "bf16")])
@pytest.mark.every_other
def test_the_fence_is_derived_and_both_checks_miss_it(target, dtype):
    lines = schedule(target, dtype).splitlines()
    check(lowtools.compile("\n".join(lines)), SHAPE, dtype=dtype, out="f32")
    kept = [line for line in lines if not ("proxy_fence" in line and "hands over" in line)]
    assert len(kept) < len(lines)
    assert "a sched.proxy_fence after the read" in fault(after("", "\n".join(kept)))
    unchecked = lowtools.Kernel(after("sched-to-low", "\n".join(kept)))
    with pytest.raises(Fault, match=r"overwrites shared memory .* no fence\.proxy"):
        check(unchecked, SHAPE, dtype=dtype, out="f32")


def test_wgmma_needs_none():
    text = schedule("sm_90a", "bf16")
    assert "reads_fenced" not in text
    assert not any("proxy_fence" in line and "hands over" in line for line in text.splitlines())


def test_a_stored_schedule_gets_a_warning_and_then_its_fences():
    with pytest.warns(SourceWarning, match="sched-derive-waits adds it"):
        stored = after("sched-verify", STORED.read_text())
    fenced = str(after("sched-derive-waits,sched-verify", str(stored)))
    added = [line for line in fenced.splitlines() if line not in str(stored).splitlines()]
    assert {line.split()[0] for line in added} == {"sched.kernel", "sched.proxy_fence"}
