"""What is left of a schedule once its instructions are selected: enough to report and draw it.

A dataclass below is stored as a dictionary without its defaults, and a named tuple as a list. New
fields go at the end and have defaults; any other change needs a new `VERSION`.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, NamedTuple, Self, get_args, get_origin, get_type_hints

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.algorithms.op_desc import ISSUE_PORT, spell_unit
from lowdialect.records import print_attributes, to_attribute, to_value

VERSION = 1
UNKNOWN = -1
"""For a size, a budget, a stage or a cycle."""


class StepSummary(NamedTuple):
    """An op of a loop."""

    name: str
    act: str
    """`work`, or the mnemonic of an op that orders others, such as `wait` or `acquire`."""
    on: str = ""
    """The unit that work holds, the queue of a wait, or the ring of a ring's op."""
    detail: str = ""
    """What work accesses, or the access that needs an ordering op."""
    pending: int = 0
    """What a wait leaves unfinished."""
    stage: int = UNKNOWN
    start: int = UNKNOWN
    latency: int = 0
    occupancy: int = 0
    issue: int = 0
    ticks: tuple[tuple[str, int], ...] = ()
    """What it adds to the counter of each queue."""


class Dependence(NamedTuple):
    """An edge between two steps, by their indices in the loop."""

    producer: int
    consumer: int
    kind: str
    distance: int
    latency: int


class Sync(NamedTuple):
    """A wait, barrier, fence or ring op, which the role's text has `copies` times."""

    op: str
    place: str
    """Where it stands relative to the main loop. Reports print it under this name."""
    reason: str
    copies: int = 1


class NestedStep(NamedTuple):
    """An op outside the main loop, under `depth` branches and loops that do not hold that loop.

    Such a branch or loop is a step too: its name is `if`, `else` or `loop`, and its act `control`.
    """

    step: StepSummary
    depth: int = 0


@dataclass(frozen=True)
class LoopSummary:
    """One innermost loop: its ops, its dependences and how it was scheduled."""

    steps: tuple[StepSummary, ...]
    """In the order of the steady loop."""
    edges: tuple[Dependence, ...] = ()
    outcome: dict[str, Any] = field(default_factory=dict)
    """What the scheduler found; empty for a loop that runs as it was written."""
    repeats: bool = True
    """False for the ops of a role that has no loop."""

    @property
    def unit_load(self) -> dict[str, int]:
        """The cycles for which an iteration holds each unit, the busiest first."""
        load = Counter[str]()
        for step in self.steps:
            load[step.on] += step.occupancy
            load[spell_unit(ISSUE_PORT)] += step.issue
        return dict((+load).most_common())


@dataclass(frozen=True)
class RoleSummary:
    """One role: its warps, its loops and its synchronisation."""

    name: str
    warps: int
    """In each warpgroup."""
    teams: int = 1
    staggered: bool = False
    register_budget: int = UNKNOWN
    loops: tuple[LoopSummary, ...] = ()
    """The main loop comes first."""
    syncs: tuple[Sync, ...] = ()
    before: tuple[NestedStep, ...] = ()
    after: tuple[NestedStep, ...] = ()
    """The ops around the main loop, without their costs. Its short loop is left out."""


class BufferSummary(NamedTuple):
    """One buffer."""

    name: str
    tile: str
    slots: int
    bytes: int
    """Of all its slots and copies."""
    memory: str = "shared"


class RingSummary(NamedTuple):
    """One producer-consumer pipeline."""

    name: str
    slots: int
    buffers: tuple[str, ...] = ()


class Rival(NamedTuple):
    """A plan that the planner weighed, as the options that select it, and its estimate."""

    options: str
    cycles: int
    bound: str


@dataclass(frozen=True)
class Why:
    """Why the planner chose what it did."""

    ranking: tuple[Rival, ...] = ()
    """The winner, then the runners-up."""
    candidates: int = 0
    resident: int = 0
    """How many blocks the device was taken to hold at once."""
    swapped: bool = False
    """The kernel computes the transposed product, so its M is the source's N."""


@dataclass(frozen=True)
class Summary:
    """All that a report needs to know about one kernel's schedule."""

    target: str = ""
    sizes: tuple[tuple[str, int], ...] = ()
    plan: dict[str, Any] = field(default_factory=dict)
    why: Why = Why()
    shared_budget: int = UNKNOWN
    buffers: tuple[BufferSummary, ...] = ()
    rings: tuple[RingSummary, ...] = ()
    roles: tuple[RoleSummary, ...] = ()
    partly_checked: bool = False
    """The checker stopped at its limit."""
    reasons: tuple[str, ...] = ()
    """For each op or loop that misses the target's fastest way, a sentence that says why."""
    source_ops: tuple[str, ...] = ()
    """The ops of a `linalg` function that this kernel computes."""
    units: tuple[tuple[str, int], ...] = ()
    """The capacities that a `sched.machine` states. Any other unit's is 1."""
    memories: tuple[tuple[str, int], ...] = ()
    """The bytes of each memory of a `sched.machine`, but for shared memory."""


@irdl_op_definition
class SummaryOp(IRDLOperation):
    """Describes the schedule that a kernel was selected from: `sched.summary @kernel {...}`.

    Only reports read it, so it may be deleted, and no damage to it stops a compile.
    """

    name = "sched.summary"

    kernel = prop_def(StringAttr)

    def __init__(self, kernel: str, summary: Summary) -> None:
        plain = {"version": VERSION, **to_plain(summary)}
        attributes = {key: to_attribute(value) for key, value in plain.items()}
        super().__init__(properties={"kernel": StringAttr(kernel)}, attributes=attributes)

    def read(self) -> tuple[Summary, list[str]]:
        """The fields that can be read, and a sentence on each thing that cannot."""
        plain = {key: to_value(attribute) for key, attribute in self.attributes.items()}
        if (version := plain.get("version", "none")) != VERSION:
            cause = f"sched.summary has format version {version}, but this release reads {VERSION}"
            return Summary(), [cause]
        values = dict[str, Any]()
        problems = []
        for key, hint in _hints(Summary).items():
            try:
                values |= {key: from_plain(hint, plain[key])} if key in plain else {}
            except TypeError:
                problems.append(f"the field {key} of sched.summary is damaged")
        return Summary(**values), problems

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.kernel.data)
        print_attributes(printer, self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kernel = parser.parse_symbol_name()
        attributes = parser.parse_optional_attr_dict()
        return cls.create(properties={"kernel": kernel}, attributes=attributes)


def to_plain(value: Any) -> Any:
    """`value` as dictionaries and lists, less whatever a reader would fill in by default."""
    if is_dataclass(value):
        items = ((each, getattr(value, each.name)) for each in fields(value))
        return {
            each.name: to_plain(item)
            for each, item in items
            if item != (each.default if each.default_factory is MISSING else each.default_factory())
        }
    if not isinstance(value, tuple):
        return value
    length = len(value)
    for name, default in reversed(getattr(value, "_field_defaults", {}).items()):
        if getattr(value, name) != default:
            break
        length -= 1
    return [to_plain(item) for item in value[:length]]


def from_plain(hint: Any, plain: Any) -> Any:
    """The inverse of `to_plain`, for a value of type `hint`. Raises `TypeError` for any other."""
    if is_dataclass(hint) and isinstance(hint, type) and isinstance(plain, dict):
        known = ((key, each) for key, each in _hints(hint).items() if key in plain)
        return hint(**{key: from_plain(each, plain[key]) for key, each in known})
    if hasattr(hint, "_fields") and isinstance(plain, tuple):
        return hint(*map(from_plain, _hints(hint).values(), plain))
    if get_origin(hint) is tuple and isinstance(plain, tuple):
        hints = get_args(hint)
        hints = hints[:1] * len(plain) if hints[-1] is ... else hints
        if len(hints) == len(plain):
            return tuple(map(from_plain, hints, plain))
    elif type(plain) is (get_origin(hint) or hint) and _is_plain(plain):
        return plain
    raise TypeError(f"{plain!r} is no {hint}")


def _is_plain(value: object) -> bool:
    if isinstance(value, dict | tuple):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int | str) or (isinstance(value, float) and abs(value) < float("inf"))


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)
