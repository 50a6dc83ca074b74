"""Finding descriptor sets by key, and adding one's own."""

from functools import cache
from importlib import import_module
from types import ModuleType

from lowdialect.entry_points import find_with_plugins
from lowdialect.errors import Error, suggest
from lowdialect.locking import serialized
from lowdialect.targets.rows import DescriptorSet

_VENDORS = ("nvptx", "amdgpu")
_registered: dict[str, DescriptorSet] = {}


@serialized
def _module(vendor: str) -> ModuleType:
    return import_module(f"lowdialect.targets.{vendor}.sets")


@cache
def _built_in(vendor: str) -> dict[str, DescriptorSet]:
    if vendor not in _VENDORS:
        return {}
    return {table.key: table for table in _module(vendor).DESCRIPTOR_SETS}


def _find(key: str) -> DescriptorSet | None:
    return _registered.get(key) or _built_in(key.partition(".")[0]).get(key)


def all_descriptor_sets() -> list[DescriptorSet]:
    built_in = [table for vendor in _VENDORS for table in _built_in(vendor).values()]
    return [*built_in, *_registered.values()]


def register_descriptor_set(table: DescriptorSet) -> None:
    """Make `target<key>` name `table`. Registering the same table again does nothing."""
    if (_find(table.key) or _registered.setdefault(table.key, table)) != table:
        raise Error(f"a descriptor set named {table.key} is already registered; choose another key")


def descriptor_set(key: str) -> DescriptorSet:
    if (table := find_with_plugins(lambda: _find(key))) is None:
        vendor = key.partition(".")[0]
        if _built_in(vendor) and key in getattr(_module(vendor), "UNSUPPORTED_SETS", ()):
            raise Error(
                f"{key} is a descriptor set of Loom that lowdialect does not support; "
                f"choose from {', '.join(_built_in(vendor))}"
            )
        known = (table.key for table in all_descriptor_sets())
        raise Error(f"lowdialect has no descriptor set {key}{suggest(key, known)}")
    return table
