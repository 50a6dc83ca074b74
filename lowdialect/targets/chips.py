"""Finding a target by its name."""

from lowdialect.errors import Error, suggest
from lowdialect.targets.amdgpu import chips as amdgpu
from lowdialect.targets.nvptx import chips as nvptx
from lowdialect.targets.target import Target


def all_targets() -> list[Target]:
    return [*nvptx.TARGETS, *amdgpu.TARGETS]


def target_named(name: str) -> Target:
    """The target of that name or alias, in any letter case."""
    targets = all_targets()
    for target in targets:
        if name.lower() in (target.name, *target.aliases):
            return target
    raise Error(f"unknown target {name}{suggest(name.lower(), (t.name for t in targets))}")
