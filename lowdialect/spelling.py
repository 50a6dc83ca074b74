"""Misspelt attribute names, which would otherwise be ignored without a word.

Any op may carry extra attributes, such as `{note = 1}`. Two kinds of name are not taken for extras:
an unknown one in the `sched.` or `tile.` namespace, and a near miss of a name that is read.
"""

from dataclasses import fields
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any

from xdsl.ir import Operation

from lowdialect.diagnostics import OpError
from lowdialect.errors import suggest

READS_FENCED = "sched.reads_fenced"
"""On a schedule or a finished kernel whose threads read what TMA overwrites: it has its fences."""

IMPORTED = "nvptx.imported"
"""On a kernel that another compiler made: what is harmless, though unpromised, only warns."""

SCHED_NAMES = (
    "sched.access",
    "sched.as_written",
    "sched.compiled_order",
    "sched.derived_edges",
    "sched.desc",
    "sched.edges",
    "sched.fallback",
    "sched.for",
    "sched.keep_order",
    "sched.name",
    "sched.order",
    "sched.outcome",
    "sched.partly_checked",
    READS_FENCED,
    "sched.registers",
    "sched.rings_derived",
    "sched.shared_bytes",
    "sched.stage",
    "sched.staggered",
    "sched.start",
    "sched.strategy",
    "sched.waits_derived",
)
TILE_NAMES = (
    "tile.axes",
    "tile.label",
    "tile.ops",
    "tile.plan",
    "tile.reasons",
    "tile.reference",
    "tile.source",
    "tile.target",
    "tile.why",
)
_NAMESPACES = {"sched": SCHED_NAMES, "tile": TILE_NAMES}

# Both are difflib ratios. The first is one wrong letter in four, as in `axis` for `axes`.
_NEAR_OWN = 0.75
# `shed.access` and `sched_access` reach this, but another dialect's `mesh.name` does not.
_NEAR_NAMESPACED = 0.88


def check_namespaced_names(op: Operation) -> None:
    """Refuse a misspelt `sched.*` or `tile.*` attribute on an op of any dialect."""
    for name in op.attributes:
        namespace, dot, _ = name.partition(".")
        if dot and namespace in _NAMESPACES:
            if name not in (known := _NAMESPACES[namespace]):
                nearest = _nearest(name, known, _NEAR_OWN)
                hint = suggest(name, [nearest] if nearest else known)
                raise OpError(op, f"unknown attribute {name}{hint}")
        elif nearest := _nearest(name, SCHED_NAMES, _NEAR_NAMESPACED):
            raise OpError(op, f"unknown attribute {name}; did you mean {nearest}?")


def check_own_names(op: Operation, own: tuple[str, ...]) -> None:
    """Refuse a near miss of the attributes that `op` reads, or one that lacks its namespace."""
    for name in op.attributes:
        if name not in own and "." not in name and (meant := _meant(name, own)):
            raise OpError(op, f"{op.name} has no attribute {name}; did you mean {meant}?")
    check_namespaced_names(op)


@cache
def field_names(*records: Any) -> tuple[str, ...]:
    """The attributes that hold these dataclasses."""
    return tuple(field.name for record in records for field in fields(record))


def _meant(name: str, own: tuple[str, ...]) -> str | None:
    by_stem = {each.rpartition(".")[2]: each for each in own}
    stem = _nearest(name, tuple(by_stem), _NEAR_OWN)
    return by_stem[stem] if stem else None


@lru_cache(maxsize=4096)
def _nearest(name: str, known: tuple[str, ...], cutoff: float) -> str | None:
    return next(iter(get_close_matches(name.lower(), known, n=1, cutoff=cutoff)), None)
