"""Finding descriptor sets by key, and adding one's own."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec

from lowdialect.errors import Error, suggest
from lowdialect.targets.rows import DescriptorSet

_VENDORS = ("nvptx", "amdgpu")
_registered: dict[str, DescriptorSet] = {}


@cache
def _built_in(vendor: str) -> dict[str, DescriptorSet]:
    if vendor not in _VENDORS or find_spec(f"lowdialect.targets.{vendor}") is None:
        return {}
    module = import_module(f"lowdialect.targets.{vendor}.sets")
    return {table.key: table for table in module.DESCRIPTOR_SETS}


def _find(key: str) -> DescriptorSet | None:
    return _registered.get(key) or _built_in(key.partition(".")[0]).get(key)


def all_descriptor_sets() -> list[DescriptorSet]:
    built_in = [table for vendor in _VENDORS for table in _built_in(vendor).values()]
    return [*built_in, *_registered.values()]


def register_descriptor_set(table: DescriptorSet) -> None:
    """Make `target<key>` name `table`. Registering the same table again does nothing."""
    if _find(table.key) not in (None, table):
        raise Error(f"a descriptor set named {table.key} is already registered; choose another key")
    _registered[table.key] = table


def descriptor_set(key: str) -> DescriptorSet:
    if (table := _find(key)) is None:
        known = (table.key for table in all_descriptor_sets())
        raise Error(f"lowdialect has no descriptor set {key}{suggest(key, known)}")
    return table
