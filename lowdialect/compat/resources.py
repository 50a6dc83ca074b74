"""The blobs behind `dense_resource<name>`, kept apart when modules reuse a name.

xDSL keeps every blob of the process in one table for each dialect, and an attribute holds only the
key. So a name that is taken by other data is stored with a hash of its own data as a suffix, and
is printed without that suffix again.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from hashlib import sha256

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.ir import Dialect
from xdsl.parser import Parser
from xdsl.printer import Printer

Resource = tuple[OpAsmDialectInterface, str]
"""A dialect's table, and a name as the text spells it."""

_HASH_DIGITS = 32
_HASH_SUFFIX = re.compile(rf"\$[0-9a-f]{{{_HASH_DIGITS}}}$")


class ResourceParser(Parser):
    """Collects a file's blobs, which come after their uses, and leaves the tables alone."""

    keys: Mapping[Resource, str] = {}
    """The key to give an attribute, where that is not the name as written."""

    @cached_property
    def _blobs(self) -> dict[Resource, str]:
        return {}

    def store_resources(self) -> dict[Resource, str]:
        """Put the parsed blobs in their tables, and return the keys that differ from the names."""
        keys = {resource: _store(*resource, blob) for resource, blob in self._blobs.items()}
        return {(table, name): key for (table, name), key in keys.items() if key != name}

    def _parse_dialect_resource_handle(
        self, dialect_name: str, interface: OpAsmDialectInterface
    ) -> str:
        name = self.parse_identifier(context_msg=" for resource handle")
        self._blobs.setdefault((interface, name), "")  # A file may leave the data out.
        return self.keys.get((interface, name), name)

    def _parse_resource(self, dialect_name: str, interface: OpAsmDialectInterface) -> None:
        name = self.parse_identifier(context_msg=" for resource handle")
        self.parse_punctuation(":")
        start = self.pos
        blob = self.parse_str_literal()
        if not blob.startswith("0x"):
            self.raise_error(f"the data of {name} must be a hex string that starts with 0x", start)
        self._blobs[interface, name] = blob


class ResourcePrinter(Printer):
    """Prints each blob under the name that it was written with, unless two then share a name."""

    @cached_property
    def _keys(self) -> dict[tuple[str, str], str]:
        """The key behind each dialect and printed name."""
        return {}

    def print_resource_handle(self, dialect: str, handle: str) -> None:
        name = _HASH_SUFFIX.sub("", handle)
        while self._keys.setdefault((dialect, name), handle) != handle:
            name += "_"
        super().print_resource_handle(dialect, name)

    def print_metadata(self, dialects: Iterable[Dialect]) -> None:
        super().print_metadata(map(self._with_printed_names, dialects))

    def _with_printed_names(self, dialect: Dialect) -> Dialect:
        """A stand-in for `dialect`, whose table has the printed names as its keys."""
        printed = OpAsmDialectInterface()
        stored = dialect.get_interface(OpAsmDialectInterface)
        for (owner, name), key in self._keys.items():
            if stored and owner == dialect.name:
                _store(printed, name, stored.lookup(key) or "")
        return Dialect(dialect.name, [], [], [printed])


def _store(table: OpAsmDialectInterface, name: str, blob: str) -> str:
    """The key of `blob` in `table`. Equal data under an equal name is stored once."""
    key = name
    if table.lookup(name) not in (None, blob):
        key = f"{name}${sha256(blob.encode()).hexdigest()[:_HASH_DIGITS]}"
    if table.lookup(key) is None:
        table.declare_resource(key)
        if blob:
            table.parse_resource(key, blob)
    return key
