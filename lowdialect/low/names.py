"""Names for values that print well and read back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import TypeVar
from weakref import WeakKeyDictionary

from xdsl.ir import Block, Operation, SSAValue

from lowdialect.low.functions import Definition

Named = TypeVar("Named", SSAValue, Block)

_ILLEGAL = re.compile(r"[^A-Za-z0-9_$.-]")
_NUMBERED = re.compile(r"(_[0-9]+)+$")
_UNNAMED_BLOCK = re.compile(r"bb[0-9]+")

# A hint cannot hold the number in `%acc_0`, so names that their hints would not give back are here.
_written: WeakKeyDictionary[SSAValue | Block, str] = WeakKeyDictionary()


@lru_cache(maxsize=4096)
def safe_name(hint: str | None) -> str | None:
    """A name hint like `hint` that xDSL neither refuses nor prints twice.

    xDSL tells equal hints apart by a suffix `_1`, `_2`, ..., and strips one such suffix from a
    hint. So numbers at the end are joined on: `acc_0_1` becomes `acc0x1`.
    """
    if not hint:
        return None
    name = _NUMBERED.sub(lambda match: match[0][1:].replace("_", "x"), _ILLEGAL.sub("_", hint))
    name = _NUMBERED.sub(lambda match: match[0].replace("_", ""), name)
    return f"v{name}" if name[0].isdigit() else name


def hint_for(name: str | None, *, block: bool = False) -> str | None:
    """The hint behind a printed name: without the numbers that only tell names apart."""
    if name and name[-1].isdigit():
        name = _NUMBERED.sub("", name)
        if name.isdecimal() or (block and _UNNAMED_BLOCK.fullmatch(name)):
            return None
    return name or None


def _written_name(item: SSAValue | Block) -> str | None:
    name = _written.get(item) if _written else None
    is_current = hint_for(name, block=isinstance(item, Block)) == item.name_hint
    return name if is_current else None


def distinct_names(items: Sequence[Named], unnamed: str = "{}", first: int = 0) -> dict[Named, str]:
    """A different name for each item: the one it was written with, or else as xDSL would choose."""
    owners = {name: item for item in reversed(items) if (name := _written_name(item))}
    names = {item: name for name, item in owners.items()}
    counts: dict[str | None, int] = {None: first}
    for item in items:
        hint = hint_for(item.name_hint)
        while item not in names:
            count = counts.get(hint, 0)
            counts[hint] = count + 1
            name = unnamed.format(count) if hint is None else f"{hint}_{count}" if count else hint
            if owners.setdefault(name, item) is item:
                names[item] = name
    return names


def values_in(op: Operation) -> Iterator[SSAValue]:
    """The values that the regions of `op` define, in the order of the text."""
    for region in op.regions:
        for block in region.blocks:
            yield from block.args
            for inner in block.ops:
                yield from inner.results
                if inner.regions:
                    yield from values_in(inner)


def keep_names(written: Mapping[Named, str], chosen: Mapping[Named, str]) -> None:
    """Remember the `written` names, unless the printer would have `chosen` them anyway."""
    if any(chosen.get(item, name) != name for item, name in written.items()):
        for item, name in written.items():
            _written[item] = name


def spell_value(value: SSAValue, otherwise: str = "a value") -> str:
    """How a message refers to `value`: by its name in the text, with any number such as `_1`."""
    name = _written_name(value) or (value.name_hint and _printed_name(value))
    return f"%{name}" if name else otherwise


def _printed_name(value: SSAValue) -> str | None:
    """The hint, numbered by the values before it in its function that have the same."""
    function = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    while function is not None and not isinstance(function, Definition):
        function = function.parent_op()
    if function is None:
        return value.name_hint
    earlier = takewhile(lambda other: other is not value, values_in(function))
    return distinct_names([*earlier, value])[value]
