"""Finding a target by its name, and adding one's own.

A finished kernel names only its descriptor set, whose first processor gives its limits. So a target
that borrows a set gets a copy of it, under a key of its own, with itself as the processor.
"""

from dataclasses import replace
from typing import NamedTuple

from lowdialect.entry_points import find_with_plugins
from lowdialect.errors import Error, suggest
from lowdialect.locking import serialized
from lowdialect.targets.amdgpu import chips as amdgpu
from lowdialect.targets.nvptx import chips as nvptx
from lowdialect.targets.rows import Processor
from lowdialect.targets.sets import descriptor_set, register_descriptor_set
from lowdialect.targets.target import Target
from lowdialect.targets.target_checks import OUR_CHIPS, check_against_base, check_target


class _Registered(NamedTuple):
    target: Target
    set_key: str
    """The descriptor set that its kernels name."""
    architecture: str
    """The chip of ours whose instructions it runs, or else its own name."""


_registered: dict[Processor, _Registered] = {}

# Our records are copies of each other, so only now can each be marked as an original.
for _chip in OUR_CHIPS:
    object.__setattr__(_chip, "architecture", _chip.name)


def registered_targets() -> list[Target]:
    return [each.target for each in list(_registered.values())]


def all_targets() -> list[Target]:
    return [*nvptx.TARGETS, *amdgpu.TARGETS, *registered_targets()]


def _find(name: str) -> Target | None:
    """The first that answers to it, so the aliases that a copy inherits stay with the original."""
    named = (t for t in all_targets() if name.lower() in map(str.lower, (t.name, *t.aliases)))
    return next(named, None)


def target_named(name: str) -> Target:
    """The target of that name or alias, in any letter case."""
    if (target := find_with_plugins(lambda: _find(name))) is None:
        known = [each.name for each in all_targets()]
        hint = suggest(name.lower(), known) or f"; choose from {', '.join(known)}"
        raise Error(f"unknown target {name}{hint}")
    return target


@serialized
def register_target(target: Target) -> None:
    """Make `target=NAME` select `target`. Registering the same record again does nothing."""
    check_target(target)
    table = descriptor_set(target.descriptor_set)
    if (known := _find(target.name)) is not None:
        if vars(known) == vars(target):
            return
        raise Error(f"{target.name} already names the target {known.name}; choose another name")
    architecture = target.name
    if table.back_end is not None:
        architecture = check_against_base(target, table).name
    if table.processors[:1] != (target,):
        key = f"{table.key.partition('.')[0]}.{target.name}.core"
        register_descriptor_set(table := replace(table, key=key, processors=(target,)))
    _registered[target] = _Registered(target, table.key, architecture)


def set_key_of(target: Target) -> str:
    """The key of the descriptor set that the target's kernels name."""
    return _registered[target].set_key if target in _registered else target.descriptor_set


def architecture_of(processor: Processor) -> str:
    """What assemblers and drivers call it."""
    return _registered[processor].architecture if processor in _registered else processor.name
