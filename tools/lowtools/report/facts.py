"""The report on one kernel, as plain values. `docs/reports.md` explains each key."""

from typing import Any

from lowdialect import low
from lowdialect.algorithms.machine_desc import SHARED
from lowdialect.errors import Error
from lowdialect.sched.summary import (
    UNKNOWN,
    BufferSummary,
    LoopSummary,
    RoleSummary,
    StepSummary,
    Summary,
)
from lowpasses.nvptx.emit.cubin import slowdowns_of
from lowpasses.plan.why import options_of
from lowtools.report.replay import loop_groups, steady_interval
from lowtools.report.subjects import Reported
from lowtools.report.tiles import TileMap, tile_map

Facts = dict[str, Any]


def facts_of(subject: Reported) -> tuple[Facts, TileMap | None]:
    """The JSON report on one kernel. What is not known is None."""
    summary = subject.summary
    kernel = subject.kernel
    notes = list(subject.notes)
    tiles = None
    try:
        if subject.is_tile_program or (summary.source_ops and "k" not in dict(summary.sizes)):
            raise Error("only a matmul's is drawn")
        tiles = tile_map(summary) if "schedule" in summary.plan else None
    except Error as error:
        notes.append(f"this kernel has no tile map: {error.message}")
    sizes = subject.as_in_source(dict(summary.sizes))
    intervals = {
        id(track.loop): interval
        for tracks in loop_groups(summary)
        for interval in [steady_interval(summary, tracks)]
        for track in tracks
    }
    facts: Facts = {
        "name": subject.name,
        "level": "sched" if kernel is None else "low",
        "target": subject.target or None,
        "sizes": {axis: _known(size) for axis, size in sizes.items()},
        "source_ops": list(summary.source_ops) or None,
        "plan": summary.plan or None,
        "why": _why(summary),
        "tiles": tiles and _tiles(tiles, summary),
        "shared_memory": _shared_memory(summary, kernel),
        "roles": [_role(role, intervals) for role in summary.roles],
    }
    if summary.units or summary.memories:
        facts["machine"] = _machine(summary)
    if kernel is not None:
        facts["block"] = kernel.workgroup_size
        facts["cluster"] = kernel.cluster_size
        notes += slowdowns_of(kernel) or ()
        try:
            facts |= _statistics(kernel)
        except Error as error:
            notes.append(f"this kernel has no statistics: {error.message}")
    return facts | {"notes": notes}, tiles


def _known(number: int) -> int | None:
    return None if number == UNKNOWN else number


def _why(summary: Summary) -> Facts | None:
    if not (ranking := summary.why.ranking):
        return None
    now = options_of(summary.plan, summary.why.swapped)
    return {
        "candidates": summary.why.candidates,
        "edited": bool(summary.plan) and {*now.split()} != {*ranking[0].options.split()},
        "ranking": [rival._asdict() for rival in ranking],
    }


def _tiles(tiles: TileMap, summary: Summary) -> Facts:
    found = tiles.balance
    loads = found.loads or (0,)
    return {
        "counts": dict(zip("mnk", tiles.counts, strict=True)),
        "blocks": tiles.blocks,
        "resident_blocks": summary.why.resident or None,
        "waves": round(found.waves, 4),
        "load": {"min": min(loads), "mean": round(sum(loads) / len(loads), 4), "max": max(loads)},
        "idle_share": round(found.idle_share, 4),
        "remarks": tiles.remarks,
    }


def _bytes_in(summary: Summary, memory: str) -> int:
    return sum(buffer.bytes for buffer in summary.buffers if buffer.memory == memory)


def _machine(summary: Summary) -> Facts:
    memories = {
        name: {"bytes": _bytes_in(summary, name), "budget": size} for name, size in summary.memories
    }
    return {"units": dict(summary.units), "memories": memories}


def _shared_memory(summary: Summary, kernel: low.KernelDefOp | None) -> Facts:
    """A finished kernel's total also has its barriers and its padding."""
    total = _bytes_in(summary, SHARED)
    return {
        "bytes": low.storage_layout(kernel).totals.get("workgroup", 0) if kernel else total,
        "budget": _known(summary.shared_budget),
        "buffers": list(map(_buffer, summary.buffers)),
        "rings": [ring._asdict() for ring in summary.rings],
    }


def _buffer(buffer: BufferSummary) -> Facts:
    facts = buffer._asdict() | {"slots": _known(buffer.slots)}
    if buffer.memory == SHARED:
        del facts["memory"]
    return facts


def _role(role: RoleSummary, intervals: dict[int, float | None]) -> Facts:
    peaks = (loop.outcome.get("registers") for loop in role.loops)
    peak = max((peak for peak in peaks if isinstance(peak, int)), default=None)
    return {
        "name": role.name,
        "warps": role.warps,
        "teams": role.teams,
        "staggered": role.staggered,
        "registers": {"peak": peak, "budget": _known(role.register_budget)},
        "loops": [_loop(loop, intervals.get(id(loop))) for loop in role.loops],
        "waits": [
            {"op": op, "place": place, "for": reason or None, "copies": copies}
            for op, place, reason, copies in role.syncs
        ],
    }


def _loop(loop: LoopSummary, interval: float | None) -> Facts:
    keys = ("strategy", "status", "ii", "res_mii", "rec_mii", "makespan", "lower_bound", "stages")
    names = dict(enumerate(step.name for step in loop.steps))
    return {key: loop.outcome.get(key) for key in keys} | {
        "budget_exhausted": bool(loop.outcome.get("budget_exhausted")),
        "replayed_ii": interval and round(interval, 1),
        "unit_load": loop.unit_load,
        "ops": list(map(_step, loop.steps)),
        "edges": [
            edge._asdict() | {"producer": names[edge.producer], "consumer": names[edge.consumer]}
            for edge in loop.edges
            if edge.producer in names and edge.consumer in names
        ],
    }


def _step(step: StepSummary) -> Facts:
    facts = {"name": step.name, "stage": _known(step.stage), "start": _known(step.start)}
    if step.act != "work":
        return facts | {"for": step.detail or None}
    costs = {"latency": step.latency, "occupancy": step.occupancy, "issue": step.issue}
    return facts | {"unit": step.on or None, **costs, "accesses": step.detail or None}


def _statistics(kernel: low.KernelDefOp) -> Facts:
    """Only where we allocate the registers do we know the instructions that will run."""
    if not (kernel.table.back_end == "amdgpu" and kernel.is_allocated):
        return {}
    from lowpasses.amdgpu.backend.statistics import statistics

    return {"statistics": statistics(kernel)}
