import json
import random
import re
from collections import Counter
from html.parser import HTMLParser
from itertools import product
from pathlib import Path

import pytest

import products
from lowdialect.sched.summary import (
    Dependence,
    LoopSummary,
    RingSummary,
    Rival,
    RoleSummary,
    StepSummary,
    Summary,
    SummaryOp,
    Why,
)
from lowtools import text
from lowtools.cli.opt import run
from lowtools.report.replay import loop_groups, replay, steady_interval
from lowtools.report.subjects import subjects_of
from lowtools.report.tiles import tile_map
from sampling import slow

SOURCE = products.source((320, 256, 512))
ROLES = "target=sm_90a tile=64,64,64 warps=4,1 stages=3 cluster=1,1,1 schedule=grouped grid=8,1"
UNIFORM = "target=sm_80 tile=64,64,32 warps=2,2 stages=3 schedule=grouped split_k=1"
BARE = """
func.func @stream(%n: index) {
  sched.buffer @tile : 64x64xf16
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "load" writes @tile[%at]
      <tag = 0, resource = global_mem, latency = 200, vm_cost = 1, occupancy = 20, issue = 4>
    sched.op "use" reads @tile[%at] <tag = 1, resource = mma_unit, latency = 64, issue = 4>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}"""


def compiled(source, options):
    module = text.parse(source)
    text.run_pipeline(module, f"low-compile{{{options}}}")
    return text.print_ir(module)


@pytest.fixture(scope="module")
def finished():
    return compiled(SOURCE, ROLES)


@pytest.fixture
def emit(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_TRACEBACK", "1")

    def call(source, form, *flags):
        (path := tmp_path / "in.mlir").write_text(source)
        status, (out, err) = run([str(path), "-t", form, *flags]), capsys.readouterr()
        assert (status, err) == (0, "")
        return out

    return call


@pytest.fixture
def report(emit):
    return lambda source, *flags: json.loads(emit(source, "report", *flags))["kernels"][0]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        self.text += data

    @property
    def tips(self):
        return [each["data-tip"] for each in self.elements if "data-tip" in each]


def test_reports_plan_bounds_memory_and_balance(report, finished):
    found = report(finished)
    assert (found["name"], found["target"], found["notes"]) == ("matmul", "sm_90a", [])
    assert found["plan"]["tile"] == [64, 64, 64] and found["sizes"] == dict(m=320, n=256, k=512)
    # 20 tiles of 8 K tiles on 8 blocks: four take three tiles, and four take two.
    assert found["tiles"]["waves"] == 2.5
    assert found["tiles"]["load"] == {"min": 16, "mean": 20, "max": 24}
    assert found["tiles"]["idle_share"] == pytest.approx(1 / 6, abs=1e-4)
    shared = found["shared_memory"]
    assert shared["buffers"][0] == dict(name="a", tile="64x64xbf16", slots=3, bytes=3 * 8192)
    assert sum(each["bytes"] for each in shared["buffers"]) < shared["bytes"] <= shared["budget"]
    loader, mma_atom = found["roles"]
    loop = mma_atom["loops"][0]
    assert loop["ii"] >= loop["res_mii"] == loop["unit_load"]["mma_unit"] > 0
    assert mma_atom["registers"]["peak"] == 64 * 64 // 128
    assert ("mma", "mma", "flow", 1) in [tuple(edge.values())[:4] for edge in loop["edges"]]
    acquire = next(wait for wait in loader["waits"] if wait["op"] == "acquire @operands")
    assert acquire["for"] == "mma -> copy_a, copy_b (overwrites @a, @b)"


@pytest.mark.parametrize(
    "options", [ROLES, UNIFORM, "target=sm_90a tile=64,64,64 schedule=dynamic cluster=2,1,1"]
)
def test_every_wait_has_its_reason_and_survives_selection(report, options):
    scheduled = compiled(SOURCE, f"{options} until=sched")
    before, after = report(scheduled), report(compiled(scheduled, ""))
    assert (before["level"], after["level"]) == ("sched", "low")
    assert all(before[key] == after[key] for key in ("plan", "why", "tiles", "roles"))
    kinds = "wait|barrier|proxy_fence|acquire|commit|await|release|drain"
    reported = Counter()
    for wait in (wait for role in after["roles"] for wait in role["waits"]):
        assert " -> " in wait["for"]
        reported[wait["op"].split()[0]] += wait["copies"]
    assert reported == Counter(re.findall(rf"^ *sched\.({kinds})\b", scheduled, re.MULTILINE))


def test_says_why_the_plan_won_and_when_it_was_edited(report):
    planned = compiled(SOURCE, "target=sm_80 stages=3 until=tile")
    why = report(planned, "-p", "low-compile{until=sched}")["why"]
    cycles = [rival["cycles"] for rival in why["ranking"]]
    assert cycles == sorted(cycles) and why["candidates"] >= len(cycles) > 1 and not why["edited"]
    rival = why["ranking"][-1]
    again = report(SOURCE, "-p", f"low-compile{{target=sm_80 until=sched {rival['options']}}}")
    assert rival in again["why"]["ranking"]
    edited = planned.replace("stages = 3", "stages = 2")
    assert report(edited, "-p", "low-compile{until=sched}")["why"]["edited"]


@pytest.mark.parametrize("pipeline", ["sched-order", "low-compile"])
def test_reports_a_loop_of_bare_ops(report, pipeline):
    found = report(BARE, "-p", pipeline)
    (loop,) = found["roles"][0]["loops"]
    assert (found["name"], found["target"], found["plan"]) == ("stream", None, None)
    assert (loop["ii"], loop["res_mii"], loop["status"]) == (64, 64, "optimal")
    assert loop["unit_load"] == {"mma_unit": 64, "global_mem": 20, "issue": 8}


def test_the_replay_follows_an_edited_wait(report):
    scheduled = compiled(BARE, "")
    strict = re.sub(r"sched.wait vm \d+", "sched.wait vm 0", scheduled)
    fast, slow = (report(each)["roles"][0]["loops"][0] for each in (scheduled, strict))
    assert fast["replayed_ii"] < 100 and slow["replayed_ii"] >= 200


def test_an_unscheduled_source_is_refused(tmp_path, capsys):
    (path := tmp_path / "in.mlir").write_text(SOURCE)
    assert run([str(path), "-t", "timeline"]) == 1
    assert "add -p 'low-compile" in capsys.readouterr().err


def test_the_summary_does_not_change_the_code(emit, finished):
    bare = re.sub(r".*sched.summary.*\n", "", finished)
    assert bare != finished and emit(bare, "ptx") == emit(finished, "ptx")
    assert emit(finished, "mlir", "-p", "low-compile,cse,dce").strip() == finished.strip()


@pytest.mark.parametrize(
    ("pattern", "replacement", "note", "has_plan", "has_roles"),
    [
        (r".*sched.summary.*\n", "", "has no sched.summary", False, False),
        (r"(sched.summary @\w+ {version = )1", r"\g<1>2", "format version 2", False, False),
        (r'\["mma", "work"', '[7, "work"', "the field roles", True, False),
        (r"tile = \[64, 64, 64\]", "tile = [0, 64, 64]", "no tile map", True, True),
    ],
)
def test_a_damaged_summary_still_reports(
    report, finished, pattern, replacement, note, has_plan, has_roles
):
    found = report(re.sub(pattern, replacement, finished))
    assert note in found["notes"][0]
    assert (bool(found["plan"]), bool(found["roles"])) == (has_plan, has_roles)
    assert found["block"][0] > 0 and found["shared_memory"]["bytes"] > 0


@pytest.mark.parametrize("step", [4, slow(1)])
def test_no_damage_to_a_summary_breaks_the_page(finished, step):
    from lowtools.report.page import page

    module, line = text.parse(finished), re.search("sched.summary.*", finished)[0]
    values = [*re.finditer(r'-?\b\d+\b(?![^"]*"[],])|"[^"]*"|\[[^][]*\]', line)]
    damage = ["0", "-1", "-7", "99999999999", '"x"', '"work"', '"await"', "[]", "{}", "1.5", "i32"]
    rng = random.Random(0)
    for value in values[::step]:
        broken = text.parse(line[: value.start()] + rng.choice(damage) + line[value.end() :])
        module.body.block.erase_op(module.body.block.last_op)
        module.body.block.add_op(broken.body.block.detach_op(broken.body.block.first_op))
        assert "@matmul" in page(subjects_of(module))


def test_a_summary_round_trips():
    steps = (
        StepSummary("a", "work", ticks=(("vm", 2),)),
        StepSummary("b", "wait", pending=0, stage=0),
    )
    role = RoleSummary("r", 4, loops=(LoopSummary(steps, (Dependence(0, 1, "flow", 0, 9),)),))
    summary = Summary(
        "t", (("m", -1),), {"x": (1, True)}, Why((Rival("o", 1, "b"),)), roles=(role,)
    )
    module = text.parse("")
    module.body.block.add_op(SummaryOp("a kernel", summary))
    for generic in (False, True):
        again = text.parse(text.print_ir(module, generic=generic))
        assert again.body.block.first_op.read() == (summary, [])


def test_a_finished_amd_kernel_has_its_statistics(report, emit):
    source = (Path(__file__).parents[2] / "passes/amdgpu/backend/Inputs/twice.loom").read_text()
    assert "statistics" not in report(source)
    assert report(source, "-p", "low-compile")["statistics"]
    assert "Instructions" in Page(emit(source, "timeline", "-p", "low-compile")).text


def test_swapped_operands_keep_the_source_s_letters(report):
    found = report(SOURCE, "-p", f"low-compile{{{ROLES} swap=true until=sched}}")
    assert found["sizes"] == dict(m=320, n=256, k=512) and not found["why"]["edited"]
    assert found["tiles"]["counts"] == dict(m=4, n=5, k=8)


def test_a_swapped_and_balanced_plan_is_not_taken_for_an_edit(report):
    options = "target=sm_90a swap=true balance=true until=sched"
    assert not report(SOURCE, "-p", f"low-compile{{{options}}}")["why"]["edited"]


def test_a_batch_s_missing_partner_is_idle():
    plan = dict(tile=(10, 10, 10), schedule="grouped", grid=(1, 2), cluster=(2, 1, 1))
    found = tile_map(Summary(sizes=(("b", 3), ("m", 10), ("n", 10), ("k", 20)), plan=plan))
    assert [span.tile for span in found.balance.spans] == [(0, 0), (2, 0), (4, 0)]
    assert found.balance.idle_share == 0.5


@pytest.mark.parametrize(
    "plan",
    [
        dict(schedule="grouped", grid=(4, 1)),
        dict(schedule="stream_k", grid=(4, 1)),
        dict(schedule="none", split_k=3),
        dict(schedule="tile2d", grid=(2, 2)),
        dict(schedule="dynamic", cluster=(2, 1, 1), swizzle=2),
        dict(schedule="dynamic", cluster=(1, 2, 1), grid=(2, 2)),
    ],
)
def test_the_tile_map_covers_the_work_once_and_no_place_does_two_things(plan):
    sizes = (("m", 50), ("n", 25), ("k", 200))
    found = tile_map(Summary(sizes=sizes, plan={"tile": (10, 10, 10), **plan}, why=Why(resident=4)))
    spans = found.balance.spans
    work = [(*span.tile, span.k_first + k) for span in spans for k in range(span.length)]
    assert sorted(work) == list(product(range(5), range(3), range(20)))
    times = [(span.block % 4, span.start + k) for span in spans for k in range(span.length)]
    assert len(set(times)) == len(times) and len(found.balance.loads) == 4


def test_the_tile_map_has_a_column_for_each_balanced_span():
    plan = dict(tile=(64, 256, 64), schedule="grouped", grid=(7, 1), balance=True)
    found = tile_map(Summary(sizes=(("m", 128), ("n", 300), ("k", 64)), plan=plan))
    assert [span.tile for span in found.balance.spans] == list(product(range(2), range(3)))


@pytest.mark.parametrize(("slots", "interval"), [(1, 140), (2, 70), (8, 40)])
def test_a_shallow_ring_exposes_the_latency(slots, interval):
    def role(name, take, work, give):
        steps = (StepSummary(take, take, "r"), work, StepSummary(give, give, "r"))
        edge = Dependence(1, 2, "anti", 0, work.latency * (give == "release"))
        return RoleSummary(name, 1, loops=(LoopSummary(steps, (edge,)),))

    loader = role("loader", "acquire", StepSummary("copy", "work", "mem", latency=100), "commit")
    user = role(
        "user", "await", StepSummary("mma", "work", "mma", latency=40, occupancy=40), "release"
    )
    summary = Summary(rings=(RingSummary("r", slots),), roles=(loader, user))
    (tracks,) = loop_groups(summary)
    assert steady_interval(summary, tracks) == interval
    first_await = replay(summary, tracks, 2)[1][0]
    assert (first_await.start, first_await.end) == (0, 100)


def test_the_page_stands_alone_and_draws_everything(emit, finished):
    page = Page(emit(finished, "timeline"))
    assert not any({"src", "href"} & each.keys() for each in page.elements)
    assert "http" not in page.text
    assert all(lane in page.text for lane in ("@loader", "global_mem", "mma_unit", "waits"))
    assert sum(tip.startswith("block 3: ") for tip in page.tips) == 2 * 3
    assert any(re.match(r"acquire @operands, iteration 3\n.*stalls for", tip) for tip in page.tips)
    events = {each["data-event"] for each in page.elements if "data-event" in each}
    edges = [each for each in page.elements if each["tag"] == "line"]
    assert edges and all({edge["data-from"], edge["data-to"]} <= events for edge in edges)


def test_names_stay_text(emit, report):
    name = """</script><img src=x onerror="f('&amp;')">"""
    literal = json.dumps(name)
    source = BARE.replace('"use"', literal)
    source = source.replace("@stream", f"@{literal}").replace("@tile", f"@{literal}")
    markup = emit(source, "timeline", "-p", "low-compile")
    page = Page(markup)
    assert "<img" not in markup and markup.count("</script>") == 1
    assert name in page.text and any(tip.startswith(name) for tip in page.tips)
    assert report(source, "-p", "low-compile")["name"] == name
