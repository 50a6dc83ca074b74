"""The timeline page. It needs no other file, and its policy lets it load none."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from importlib.resources import files
from typing import Any

from lowtools.report.brief import describe_outcome, describe_plan
from lowtools.report.facts import Facts, facts_of
from lowtools.report.lanes import draw_lanes, drawn_cycles
from lowtools.report.markup import Html, percent, table, tag
from lowtools.report.measured_lanes import measured_figures, measured_totals
from lowtools.report.replay import loop_groups
from lowtools.report.subjects import Reported
from lowtools.report.tile_map import draw_tile_map

_ARROWS = "".join(
    f'<marker id="{kind}" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" '
    f'orient="auto"><path d="M0 0 8 4 0 8z"/></marker>'
    for kind in ("flow", "wait", "reuse")
)


def page(subjects: Sequence[Reported]) -> str:
    style, script = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    title = ", ".join(f"@{subject.name}" for subject in subjects)
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width">',
            tag("title", f"{title}: op schedule"),
            tag("style", Html(style)),
            *(tag("article", *_kernel(subject)) for subject in subjects),
            tag("svg.definitions", Html(_ARROWS)),
            tag("div", id="tip", role="tooltip", hidden=""),
            tag("script", Html(script)),
            "</html>\n",
        ]
    )


def _kernel(subject: Reported) -> Iterator[Html]:
    summary = subject.summary
    facts, tiles = facts_of(subject)
    shape = subject.spelled_sizes
    yield tag("h1", f"@{subject.name}", *(tag("small", t) for t in (subject.target, shape) if t))
    yield tag("p.plan", describe_plan(summary.plan))
    if summary.source_ops:
        yield tag("p.plan", f"computes {', '.join(summary.source_ops)}")
    yield from (tag("p.note", note) for note in facts["notes"])
    yield tag("div.cards", *_cards(facts))
    groups = loop_groups(summary)
    if measured := subject.measured:
        yield from measured_figures(measured, drawn_cycles(summary, groups[0]) if groups else 0)
    for tracks in groups:
        outcome = next((t.loop for t in tracks if t.loop.outcome), tracks[0].loop)
        title = "Op schedule" + ", as the model has it" * bool(measured)
        heading = tag("h2", title, tag("small", describe_outcome(outcome)))
        yield tag("section", heading, draw_lanes(summary, tracks))
    if measured:
        yield from measured_totals(measured)
    if tiles is not None:
        remarks = "; ".join(tiles.remarks)
        heading = tag("h2", "Tile map", tag("small", remarks))
        yield tag("section", heading, draw_tile_map(tiles))
    if facts["why"]:
        yield tag("section", *_why(facts["why"]))
    if facts["roles"]:
        yield tag("div.columns", tag("section", *_loads(facts)), tag("section", *_buffers(facts)))
        yield tag("section", *_waits(facts))
    if "statistics" in facts:
        rows = _flattened("", facts["statistics"])
        yield tag("section.narrow", tag("h2", "Instructions"), table(("figure", ">value"), rows))


def _cards(facts: Facts) -> Iterator[Html]:
    def card(value: object, title: str, detail: str) -> Html:
        return tag("div.card", tag("span", title), tag("b", value), tag("span", detail))

    def of(budget: int | None, unit: str) -> str:
        return unit if budget is None else f"of {budget:,} {unit}"

    pairs = [(role, loop) for role in facts["roles"] for loop in role["loops"]]
    for role, loop in [pair for pair in pairs if pair[1]["strategy"]][:1]:
        if loop["ii"] is not None:
            yield card(loop["ii"], "II", f"ResMII {loop['res_mii']}, RecMII {loop['rec_mii']}")
        elif loop["makespan"] is not None:
            yield card(loop["makespan"], "Makespan", f"bound {loop['lower_bound']}")
        if loop["replayed_ii"]:
            yield card(f"{loop['replayed_ii']:g}", "With its waits", "cycles an iteration")
        if peak := role["registers"]["peak"]:
            yield card(peak, "Registers", of(role["registers"]["budget"], "a thread"))
    if (shared := facts["shared_memory"])["bytes"]:
        yield card(f"{shared['bytes']:,}", "Shared memory", of(shared["budget"], "bytes"))
    for name, memory in facts.get("machine", {}).get("memories", {}).items():
        yield card(f"{memory['bytes']:,}", name, of(memory["budget"], "bytes"))
    if tiles := facts["tiles"]:
        load = f"{tiles['load']['min']} to {tiles['load']['max']} K steps each"
        yield card(f"{tiles['waves']:.2f}", "Waves", f"on {tiles['blocks']} blocks")
        yield card(f"{tiles['idle_share']:.1%}", "Idle", load)


def _why(why: Facts) -> Iterator[Html]:
    ranking = why["ranking"]
    weighed = f"the best of {why['candidates']} by the planner's estimate, which is no measurement"
    yield tag("h2", "Why this plan", tag("small", weighed))
    if why["edited"]:
        yield tag("p.note", "The plan has been edited since the planner chose the first of these.")
    rows = (
        (
            tag("code", rival["options"]),
            f"{rival['cycles']:,}",
            f"{rival['cycles'] / (ranking[0]['cycles'] or 1) - 1:+.1%}" if rank else "chosen",
            rival["bound"],
        )
        for rank, rival in enumerate(ranking)
    )
    yield table(("plan", ">cycles", ">", "bound by"), rows)


def _loads(facts: Facts) -> Iterator[Html]:
    rows = []
    capacities = facts.get("machine", {}).get("units", {})
    for role in facts["roles"]:
        for loop in role["loops"]:
            loads = loop["unit_load"]
            busy = {unit: loads[unit] / max(capacities.get(unit, 1), 1) for unit in loads}
            whole = max([loop["replayed_ii"] or 0, *busy.values()])
            for unit, cycles in busy.items() if loop["replayed_ii"] else ():
                meter = tag("div.meter", tag("div", style=f"width:{percent(cycles, whole)}"))
                rows.append((f"@{role['name']}", unit, loads[unit], meter, f"{cycles / whole:.0%}"))
    yield tag("h2", "Unit load", tag("small", "in each iteration"))
    yield table(("role", "unit", ">cycles", "", ">busy"), rows)


def _buffers(facts: Facts) -> Iterator[Html]:
    shared = facts["shared_memory"]
    rings = {name: f"@{ring['name']}" for ring in shared["rings"] for name in ring["buffers"]}
    rows = [
        (
            f"@{each['name']}",
            each["tile"],
            each["slots"],
            f"{each['bytes']:,}",
            rings.get(each["name"]),
        )
        for each in shared["buffers"]
    ]
    if rows:
        yield tag("h2", "Buffers")
        yield table(("buffer", "tile", ">slots", ">bytes", "ring"), rows)


def _waits(facts: Facts) -> Iterator[Html]:
    rows = [
        (
            f"@{role['name']}",
            wait["place"],
            tag("code", wait["op"]),
            wait["copies"],
            wait["for"] or "stated in the text",
        )
        for role in facts["roles"]
        for wait in sorted(role["waits"], key=lambda wait: wait["place"] != "loop")
    ]
    if rows:
        yield tag("h2", "Waits", tag("small", "and the accesses that need them"))
        yield table(("role", "place", "op", ">copies", "for"), rows)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name} {key}".strip().replace("_", " "), item)
    else:
        yield name, value
