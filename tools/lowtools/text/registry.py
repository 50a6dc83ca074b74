"""The dialects, passes, targets and front ends of every installed package."""

from functools import cache

from xdsl.context import Context
from xdsl.universe import Universe

from lowdialect.locking import serialized
from lowtools.universe import UNIVERSE


@cache
def everything() -> Universe:
    """Ours first, then the rest. Ours are added here because a bare checkout has no entry point."""
    installed = Universe.get_multiverse()
    return Universe(
        all_dialects=UNIVERSE.all_dialects | installed.all_dialects,
        all_passes=UNIVERSE.all_passes | installed.all_passes,
        all_targets=UNIVERSE.all_targets | installed.all_targets,
        all_frontends=UNIVERSE.all_frontends | installed.all_frontends,
    )


@serialized
def new_context(allow_unregistered: bool = False) -> Context:
    """A context that loads each installed dialect when the text first names it."""
    ctx = Context(allow_unregistered)
    for name, load in everything().all_dialects.items():
        ctx.register_dialect(name, load)
    return ctx
