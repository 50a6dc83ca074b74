"""The dialects, passes, targets and front ends of every installed package."""

from functools import cache

from xdsl.context import Context
from xdsl.universe import Universe

from lowdialect.locking import serialized
from lowtools.universe import OURS


@cache
def everything() -> Universe:
    """Ours win a clash. They are added here also because a bare checkout has no entry point."""
    installed = Universe.get_multiverse()
    return Universe(
        all_dialects=installed.all_dialects | OURS.all_dialects,
        all_passes=installed.all_passes | OURS.all_passes,
        all_targets=installed.all_targets | OURS.all_targets,
        all_frontends=installed.all_frontends | OURS.all_frontends,
    )


@serialized
def new_context(allow_unregistered: bool = False) -> Context:
    """A context that loads each installed dialect when the text first names it."""
    ctx = Context(allow_unregistered)
    for name, load in everything().all_dialects.items():
        ctx.register_dialect(name, load)
    return ctx
