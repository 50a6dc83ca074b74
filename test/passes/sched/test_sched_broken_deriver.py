"""The checker reads the IR for itself, so it catches a wait deriver that reads it wrongly."""

from dataclasses import replace

import pytest

from lowdialect.algorithms.op_desc import Engine
from lowdialect.errors import Error
from lowpasses.sched.tracing.tracer import Tracer
from schedules import after, generated

DEEP = """
func.func @f(%n: index) {
  sched.buffer @b {slots = 5}
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end = scf.for %i = %c1 to %n step %c1 iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "fill" writes @b[%at] <tag = 0, vm_cost = 1>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}"""


def test_with_too_few_trips_traced(monkeypatch):
    after("sched-derive-waits,sched-verify", DEEP)
    monkeypatch.setattr(Tracer, "_steady_trips", lambda *_: 2)
    with pytest.raises(Error, match="writes out of order"):
        after("sched-derive-waits,sched-verify", DEEP)


@pytest.mark.parametrize(
    ("structure", "damage", "message"),
    [
        ("multistage-3", {"increments": {}}, "before landing"),
        ("cluster", {"increments": {}}, "early release"),
        ("cluster", {"engine": Engine.NONE}, "before landing"),
    ],
)
def test_with_ops_described_wrongly(monkeypatch, structure, damage, message):
    describe = Tracer._describe
    monkeypatch.setattr(Tracer, "_describe", lambda *both: replace(describe(*both), **damage))
    with pytest.raises(Error, match=message):
        generated(structure)
