"""Rules for barriers, fences and waits."""

from math import prod

from lowpasses.nvptx.importer.syntax import Operand
from lowpasses.nvptx.importer.translation import Match, Rules, Translation

RULES = Rules()

_CTA = r"\.shared(?:::cta)?"
_BARE = {
    r"cp\.async\.commit_group": "cp.async.commit_group",
    r"cp\.async\.bulk\.commit_group": "tma.store.commit_group",
    r"wgmma\.fence\.sync\.aligned": "wgmma.fence",
    r"wgmma\.commit_group\.sync\.aligned": "wgmma.commit_group",
    r"barrier\.cluster\.arrive(\.release)?(\.aligned)?": "barrier.cluster.arrive",
    r"barrier\.cluster\.arrive\.relaxed(\.aligned)?": "barrier.cluster.arrive.relaxed",
    r"barrier\.cluster\.wait(\.acquire)?(\.aligned)?": "barrier.cluster.wait",
    r"fence\.proxy\.async\.shared::cta": "fence.proxy.async",
    r"fence\.proxy\.async(\.global|\.shared::cluster)?": "fence.proxy.async.all",
    r"fence\.mbarrier_init\.release\.cluster": "fence.mbarrier_init",
    r"griddepcontrol\.wait": "griddepcontrol.wait",
    r"griddepcontrol\.launch_dependents": "griddepcontrol.launch_dependents",
    r"tcgen05\.wait::ld\.sync\.aligned": "tcgen05.wait.ld",
    r"tcgen05\.wait::st\.sync\.aligned": "tcgen05.wait.st",
    r"tcgen05\.fence::before_thread_sync": "tcgen05.fence.before_thread_sync",
    r"tcgen05\.fence::after_thread_sync": "tcgen05.fence.after_thread_sync",
}
_COUNTED = {
    r"cp\.async\.wait_group": ("cp.async.wait_group", "pending"),
    r"cp\.async\.bulk\.wait_group\.read": ("tma.store.wait_group", "pending"),
    r"cp\.async\.bulk\.wait_group": ("tma.store.wait_group.written", "pending"),
    r"wgmma\.wait_group\.sync\.aligned": ("wgmma.wait_group", "pending"),
    r"setmaxnreg\.inc\.sync\.aligned\.u32": ("setmaxnreg.inc", "count"),
    r"setmaxnreg\.dec\.sync\.aligned\.u32": ("setmaxnreg.dec", "count"),
}


def _add_bare(pattern: str, name: str) -> None:
    @RULES(pattern)
    def rule(t: Translation, _: Match) -> None:
        t.emit(name)


def _add_counted(pattern: str, name: str, immediate: str) -> None:
    @RULES(pattern)
    def rule(t: Translation, _: Match, count: Operand) -> None:
        t.emit(name, **{immediate: t.number(count, "count")})


for _pattern, _name in _BARE.items():
    _add_bare(_pattern, _name)
for _pattern, _row in _COUNTED.items():
    _add_counted(_pattern, *_row)


@RULES(r"cp\.async\.wait_all")
def _wait_for_copies(t: Translation, _: Match) -> None:
    t.emit("cp.async.commit_group")
    t.emit("cp.async.wait_group", pending=0)


@RULES(r"(?:bar|barrier)(?:\.cta)?\.(sync|arrive)(?:\.aligned)?")
def _barrier(t: Translation, match: Match, number: Operand, threads: Operand | None = None) -> None:
    if threads is None and t.known(number) == 0 and match[1] == "sync":
        t.emit("bar.sync")
        return
    if threads is None:
        threads = prod(getattr(t.builder.function, "workgroup_size", None) or [0])
    t.emit(f"bar.{match[1]}.named", t.read(number), threads=t.number(threads, "thread count"))


@RULES(r"bar\.warp\.sync")
def _sync_warp(t: Translation, _: Match, mask: Operand) -> None:
    t.require_whole_warp(mask)
    t.emit("bar.warp.sync")


@RULES(r"elect\.sync")
def _elect(t: Translation, _: Match, d: Operand, mask: Operand) -> None:
    t.require_whole_warp(mask)
    lane, is_elected = t.items(d, 2)
    t.discard(lane, "the elected lane's number")
    t.write(is_elected, t.value("elect"))


@RULES(r"mapa\.shared::cluster\.u32")
def _map(t: Translation, _: Match, d: Operand, address: Operand, rank: Operand) -> None:
    t.write(d, t.value("mapa", t.read(address), t.read(rank)))


@RULES(rf"mbarrier\.init{_CTA}\.b64")
def _initialise(t: Translation, _: Match, at: Operand, count: Operand) -> None:
    base, offset = t.address(at)
    t.emit("mbarrier.init", base, count=t.number(count, "count"), offset=offset)


@RULES(rf"mbarrier\.inval{_CTA}\.b64")
def _invalidate(t: Translation, _: Match, at: Operand) -> None:
    base, offset = t.address(at)
    t.emit("mbarrier.inval", base, offset=offset)


@RULES(
    r"mbarrier\.arrive(\.expect_tx)?(?:\.release)?(?:\.cta|(\.cluster))?"
    rf"(?:{_CTA}|(\.shared::cluster))\.b64"
)
def _arrive(
    t: Translation, match: Match, state: Operand, at: Operand, count: Operand | None = None
) -> None:
    t.discard(state, "the barrier's state")
    base, offset = t.address(at)
    scope = ".publish" if match[2] else ".cluster" if match[3] else ""
    number = 1 if count is None else t.number(count, "count")
    if match[1]:
        t.emit(f"mbarrier.arrive.expect_tx{scope}", base, bytes=number, offset=offset)
    elif number == 1:
        t.emit(f"mbarrier.arrive{scope}", base, offset=offset)
    else:
        t.emit(f"mbarrier.arrive.count{scope}", base, count=number, offset=offset)


@RULES(rf"mbarrier\.(?:try|test)_wait\.parity(?:\.acquire)?(?:\.cta|(\.cluster))?{_CTA}\.b64")
def _wait(
    t: Translation, match: Match, done: Operand, at: Operand, parity: Operand, _time: Operand = 0
) -> None:
    """`flow` has taken the loop around it away."""
    base, offset = t.address(at)
    t.emit(f"mbarrier.wait{'.acquire' * bool(match[1])}", base, t.read(parity), offset=offset)
    t.write(done, t.constant(1, 1))


@RULES(
    r"clusterlaunchcontrol\.try_cancel\.async\.shared::cta\.mbarrier::complete_tx::bytes"
    r"(\.multicast::cluster::all)?\.b128"
)
def _try_cancel(t: Translation, match: Match, to: Operand, barrier: Operand) -> None:
    name = f"clc.try_cancel{'.multicast' * bool(match[1])}"
    t.emit(name, t.whole_address(to), t.whole_address(barrier))


@RULES(
    r"clusterlaunchcontrol\.query_cancel\.(?:is_canceled\.pred|get_first_ctaid::([xyz])\.b32)\.b128"
)
def _query_cancel(t: Translation, match: Match, d: Operand, response: Operand) -> None:
    *block, is_cancelled = t.units(t.value("clc.decode", t.read(response)))
    t.write(
        d, block["xyz".index(match[1])] if match[1] else t.value("setp.ne.s32", is_cancelled, 0)
    )
