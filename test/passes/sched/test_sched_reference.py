"""The op lists, edges and waits of Modular's loop scheduler for AMD matmuls (modular/modular,
release 26.7), restated, against ours. The examples explain the notation."""

import re
from itertools import pairwise, permutations
from pathlib import Path

import pytest

from lowdialect.records import to_value
from lowdialect.sched.annotations import DERIVED_EDGES, OUTCOME, edges_of, name_of
from lowdialect.sched.steps import BareOp
from schedules import after, fault

EXAMPLES = Path(__file__).parents[3] / "examples"


def example(name):
    return (EXAMPLES / f"{name}.mlir").read_text()


def loop_of(module):
    return next(op for op in module.walk() if op.name == "scf.for")


def derived(name):
    loop = loop_of(after("sched-annotate,sched-derive-edges", example(name)))
    edges = {(e.producer, e.consumer, e.kind, e.distance) for e in edges_of(loop, DERIVED_EDGES)}
    return [name_of(op) for op in loop.body.ops if isinstance(op, BareOp)], edges


def test_single_buffer_edges():
    _, edges = derived("single_buffer")
    assert {("F1", "C1", "flow", 0), ("F0", "C0", "flow", 1), ("G", "S", "flow", 1)} < edges
    assert ("F0", "S", "anti", 1) in edges
    through_barriers = ["F1", "barrier", "S", "barrier1", "F0"]
    pairs = {(first, then) for first, then, _, distance in edges if not distance}
    assert set(pairwise(through_barriers)) < pairs


def test_ping_pong_edges():
    """Theirs join a load and a fragment of any two parts of a slot. Ours keep to the same part."""
    names, ours = derived("ping_pong")
    theirs = set()
    for (i, a), (j, b) in permutations(enumerate(names), 2):
        kinds = a[0] + b[0]
        lags = "GA11" in (a, b)
        if kinds == "FM" and i // 12 == j // 12 and a[3] == b[1 + (a[1] == "B")]:
            theirs.add((a, b, "flow", 0))
        elif kinds == "MM" and a[:3] == b[:3]:
            theirs.add((a, b, "flow", i // 12))
        elif kinds == "GF" and a[1:3] == b[1:3]:
            theirs.add((a, b, "flow", int(not lags)))
        elif kinds == "FG" and a[1:3] == b[1:3] and not lags:
            theirs.add((a, b, "anti", 0))
    assert len(theirs) == 54
    apart = {e for e in theirs if {e[0][0], e[1][0]} == {"F", "G"} and e[0][3] != e[1][3]}
    assert theirs - ours == apart
    # They lack the edges that keep registers, and the late load's slot, from being reused early.
    assert {
        (a[0], b[0], kind) for a, b, kind, _ in ours - theirs - {("FA11", "GA11", "anti", 1)}
    } == {("M", "F", "anti")}


@pytest.mark.parametrize("name", ["single_buffer", "four_wave", "ping_pong"])
def test_an_example_is_scheduled_at_its_bound(name):
    outcome = to_value(loop_of(after("low-compile", example(name))).attributes[OUTCOME])
    assert [outcome[key] for key in ("status", "ii", "res_mii")] == ["optimal", 220, 128]


def by_hand(name, prologue, kernel, epilogue):
    """An example's costs and buffers, around ops and waits in the short notation."""
    whole = example(name)
    ops = {
        op[:4] if op[0] != "M" else op[:3]: line
        for line, op in re.findall(r'(sched.op "(\w+)".*)', whole)
    }
    ops |= {"bar": "sched.barrier", "fence": "sched.schedule_barrier"}
    ops |= {f"bar{half}": f"sched.barrier {{group = {half}}}" for half in (0, 1)}

    def spell(words):
        waits = (re.sub(r"^(vm|lgkm)(\d+)$", r"sched.wait \1 \2", word) for word in words.split())
        return "\n".join(ops.get(word, word) for word in waits)

    program = f"""{whole[: whole.index("sched.op ")]}{spell(prologue)}
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.for %k = %c0 to %trips step %c1 {{\n{spell(kernel)}\n}}
      {spell(epilogue)}
      return
    }}"""
    return fault(after("sched-annotate", program))


FOUR_WAVE_PROLOGUE = "GA00 GB00 GB01 GA01 GA10 GB10 GB11 GA11 vm14 bar FA00 vm12 bar FB00"
FOUR_WAVE_KERNEL = """
    vm8 lgkm4 bar FB01 fence GA00 M00   lgkm0 FA01 fence GB00 M01
    vm8 lgkm0 bar FA10 fence GB01 M10   FB10 fence GA01 vm8 M11
    vm8 lgkm4 bar FB11 fence GA10 M00   lgkm0 FA11 fence GB10 M01
    vm8 lgkm0 bar FA00 fence GB11 M10   FB00 fence GA11 vm8 M11"""
FOUR_WAVE_EPILOGUE = """
    lgkm0 FB01 vm0 M00   lgkm0 FA01 vm0 M01   lgkm0 FA10 vm0 M10   lgkm0 FB10 vm0 M11
    lgkm0 FB11 vm0 M00   lgkm0 FA11 vm0 M01   lgkm0 FA00 vm0 M10   lgkm0 FB00 M11   bar"""
CORRECTED_KERNEL = FOUR_WAVE_KERNEL.replace("lgkm4", "lgkm0")


def test_the_four_wave_kernel_overwrites_a_part_that_is_still_being_read():
    assert by_hand("four_wave", FOUR_WAVE_PROLOGUE, FOUR_WAVE_KERNEL, "") == (
        "overwrite before the last read: GB00 overwrites @b while FB00 may be unfinished; "
        "it needs sched.wait lgkm 0 before the barrier"
    )


def test_the_four_wave_epilogue_reads_before_its_data_lands():
    assert by_hand("four_wave", FOUR_WAVE_PROLOGUE, CORRECTED_KERNEL, FOUR_WAVE_EPILOGUE) == (
        "read before landing: FB01 reads @b while GB01 may be unfinished; "
        "it needs sched.wait vm 6 before the barrier"
    )


def test_the_four_wave_waits_are_safe_once_mended():
    epilogue = f"vm0 bar {FOUR_WAVE_EPILOGUE}"
    assert by_hand("four_wave", FOUR_WAVE_PROLOGUE, CORRECTED_KERNEL, epilogue) is None


def test_the_ping_pong_waits_are_safe():
    prologue = "GB00 GA00 GB01 GA01 bar1 vm0 bar GB10 GA10 GB11 vm0 bar"
    kernel = """
        FB00 FA00 GA11 lgkm8 bar lgkm0 M00 bar   FB01 GB00 bar lgkm0 M01 bar
        FA01 GA00 bar lgkm0 M10 bar              GB01 vm6 bar M11 bar
        FB10 FA10 GA01 lgkm8 bar lgkm0 M00 bar   FB11 GB10 bar lgkm0 M01 bar
        FA11 GA10 bar lgkm0 M10 bar              GB11 vm6 bar M11 bar"""
    epilogue = """
        lgkm0 FB00 FA00 GA11 bar lgkm0 M00 bar   lgkm0 FB01 vm0 bar lgkm0 M01 bar
        lgkm0 FA01 vm0 bar lgkm0 M10 M11 bar     lgkm0 FB10 FA10 vm0 bar lgkm0 M00 bar
        lgkm0 FB11 vm0 bar lgkm0 M01 bar         lgkm0 FA11 bar lgkm0 M10 M11 bar bar bar0"""
    assert by_hand("ping_pong", prologue, kernel, epilogue) is None
