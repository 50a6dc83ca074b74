"""`-t schedule`, `--elide-derived`, and what reports say after an edit."""

import json
import re
from functools import cache

import pytest

import lowtools
import products
from example_kernels import printed
from lowdialect.errors import Error, SourceWarning
from lowtools.cli.opt import run

SOURCE = products.source((128, 64, 512))
AMPERE = dict(target="sm_80", tile=(64, 64, 32), warps=(2, 2), stages=4, split_k=1, swap=False)
HOPPER = AMPERE | dict(target="sm_90a", warps=(4, 1), cluster=(1, 1, 1), schedule="grouped")


@cache
def level(until, target="sm_90a"):
    return printed(SOURCE, until=until, **(HOPPER if target == "sm_90a" else AMPERE))


@pytest.fixture
def low_opt(tmp_path, capsys):
    def call(source, *flags):
        (path := tmp_path / "in.mlir").write_text(source)
        status, (out, err) = run([str(path), *flags]), capsys.readouterr()
        assert status == 0, err
        return out

    return call


def replaced(text, old, new):
    text, count = re.subn(old, new, text)
    assert count, old
    return text


@pytest.mark.parametrize(
    "options", ["target=sm_80", "target=sm_90a schedule=stream_k tile=128,256,64 cluster=1,1,1"]
)
def test_a_large_matmul_fits_a_screen_with_its_epilogue(low_opt, options):
    source = products.source((4096, 4096, 4096))
    out = low_opt(source, "-p", f"low-compile{{{options} until=sched}}", "-t", "schedule")
    lines = out.splitlines()
    assert len(lines) < 100 and max(map(len, lines)) <= 120
    assert lines[0].endswith("m=4096 n=4096 k=4096")
    assert re.search(r"(?s)main loop, modulo.* for .*\n  epilogue\n.*(write|copy_out)0", out)


def test_a_finished_kernel_shows_what_its_schedule_did(low_opt):
    view = low_opt(level("sched"), "-t", "schedule")
    assert "the pipeline drains: " in view and "copy_out0" in view
    assert low_opt(level("sched"), "-p", "low-compile", "-t", "schedule") == view
    assert "main loop, not yet ordered" in low_opt(level("logical"), "-t", "schedule")


def test_elided_text_compiles_to_the_same_kernel(low_opt):
    whole = level("sched")
    brief = low_opt(whole, "--elide-derived")
    for derived in ("latency =", "derived_edges", "ranking"):
        assert derived in whole and derived not in brief
    assert lowtools.compile(brief).assembly == lowtools.compile(whole).assembly
    assert low_opt(brief, "-t", "schedule") == low_opt(whole, "-t", "schedule")


def test_what_was_edited_is_not_elided(low_opt):
    passes = "sched-annotate, sched-derive-rings, sched-derive-edges"
    derived = low_opt(level("logical"), "-p", passes)
    assert "derived_edges" not in low_opt(derived, "--elide-derived")
    edges = replaced(derived, r'("mma" -> "release", anti)', r"\1, latency = 999")
    assert "latency = 999" in low_opt(edges, "--elide-derived")
    cost = replaced(derived, r'("copy_a".*latency = )\d+', r"\g<1>77")
    assert re.findall(r"<tag.*latency = (\d+)", low_opt(cost, "--elide-derived")) == ["77"]


@pytest.mark.parametrize("until", ["logical", "sched"])
def test_edited_slots_are_the_stages(low_opt, until):
    edited = replaced(level(until), "slots = 4", "slots = 6")
    flags = "-p", "low-compile{until=sched}", "-t"
    assert ", 6 stages" in low_opt(edited, *flags, "schedule")
    report = json.loads(low_opt(edited, *flags, "report"))["kernels"][0]
    assert report["plan"]["stages"] == 6 and report["why"]["edited"]


def test_unequal_slots_are_a_range(low_opt):
    edited = replaced(level("sched", "sm_80"), r"@a \{slots = 4", "@a {slots = 6")
    assert "4 to 6 stages" in low_opt(edited, "-t", "schedule")


def test_an_edit_of_the_inferred_plan_reaches_the_report(low_opt):
    edited = replaced(level("inferred"), r'(tile\.grid.*schedule = )"grouped"', r'\1"tile1d"')
    assert "tile1d order" in low_opt(edited, "-p", "low-compile{until=sched}", "-t", "schedule")


def test_a_reordered_loop_loses_the_figures_of_its_old_order(low_opt):
    scheduled = level("sched", "sm_80")
    assert "modulo schedule, II" in low_opt(scheduled, "-t", "schedule")
    first, second = re.findall(r" *sched.copy .*sched.start.*\n", scheduled)
    edited = scheduled.replace(first, "").replace(second, second + first)
    view = low_opt(edited, "-t", "schedule")
    assert "main loop, edited since its modulo schedule" in view and "II " not in view
    assert "None" not in low_opt(edited, "-t", "timeline")


STREAM = """
func.func @stream(%n: index) {
  sched.machine {units = {dma = 2, mxu = 1}, queues = ["dma_in"]}
  sched.cost <tag = 0, resource = dma, latency = 200, occupancy = 100, queue = dma_in>
  sched.cost <tag = 1, resource = mxu, latency = 40>
  sched.buffer @t : 64x64xf16
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end = scf.for %i = %c1 to %n step %c1 iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "load" writes @t[%at] <tag = 0>
    sched.op "use" reads @t[%at] <tag = 1>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}
"""


@pytest.mark.parametrize("flags", [(), ("--elide-derived",)])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("dma = 2,", "dma = 1,"),
        ("dma = 2,", "dma = 4,"),
        ("occupancy = 100", "occupancy = 190"),
        ("latency = 200", "latency = 900"),
    ],
)
def test_an_edited_machine_or_cost_drops_the_old_figures(low_opt, flags, old, new):
    scheduled = low_opt(STREAM, "-p", "low-compile", *flags)
    assert "II 50 cycles" in low_opt(scheduled, "-t", "schedule")
    assert "edited since its modulo" in low_opt(replaced(scheduled, old, new), "-t", "schedule")


def test_waits_and_barriers_of_the_input_are_no_edit(low_opt):
    source = replaced(STREAM, '(sched.op "use")', r"sched.wait dma_in 0\n sched.barrier\n \1")
    assert "modulo schedule, II" in low_opt(source, "-p", "low-compile", "-t", "schedule")


def test_the_replay_keeps_a_derived_slot_until_it_is_read(low_opt):
    """With one slot, a load of 200 cycles and its use of 40 take turns."""
    out = low_opt(
        STREAM, "-p", "sched-annotate,sched-order{strategy=identity},low-compile", "-t", "report"
    )
    assert json.loads(out)["kernels"][0]["roles"][0]["loops"][0]["replayed_ii"] == 240


def test_a_function_that_is_still_to_be_scheduled_says_so(low_opt):
    view = low_opt(STREAM, "-t", "schedule")
    assert "main loop, not yet ordered" in view and "dma, latency 200" in view


def test_python_warns_of_options_that_planned_text_ignores():
    with pytest.warns(SourceWarning, match="ignoring stages"):
        lowtools.compile(level("sched"), stages=2)


def test_an_edit_of_promote_in_inferred_text_counts_or_is_refused():
    source = products.source((64, 64, 256), dtype="f8E4M3FN")
    options = HOPPER | dict(strategy="identity", stages=2)
    off, on = (printed(source, until="inferred", promote=each, **options) for each in (False, True))
    turned_on = replaced(
        off, r"(tile\.grid.*?)(promote = false, )?stages", r"\1promote = true, stages"
    )
    turned_on = turned_on.replace(", promote = false", "")
    assert lowtools.compile(turned_on).assembly == lowtools.compile(on).assembly
    with pytest.raises(Error, match=r"already promoted.*until=tile"):
        lowtools.compile(replaced(on, "promote = true", "promote = false"))
