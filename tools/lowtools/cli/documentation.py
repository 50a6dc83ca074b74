"""Prints `docs/reference.md`, which is made from the definitions."""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from lowdialect.targets.rows import DescriptorSet, Immediate, Instruction, Registers
from lowdialect.targets.sets import all_descriptor_sets
from lowtools.cli.opt.help import docstring_of, options_of
from lowtools.universe import OURS

COMMAND = "python -m lowtools.cli.documentation > docs/reference.md"

_LARGE_FAMILY = 16
"""So many rows whose names differ only in one number are shown as one."""
_INSTRUCTIONS = """\
A row is written `low.op<KEY>(...)` in the long form. In the short form, leave out the key's vendor
and turn its dots into underscores, unless another name stands in brackets. Rows on one line take
the same registers and immediates. `x4` is a range of four registers, `tied` names the operand that
a result takes over, and `...` stands for further operands that come back as results. A row with a
queue is unfinished until a wait on that queue."""


def reference() -> str:
    parts = [
        "# Reference",
        f"Made from the definitions by `{COMMAND}`.",
        "## Ops",
        *_ops(),
        "## Passes",
        *_configurables(OURS.all_passes),
        "## Output formats",
        "`-t mlir`, the default, prints the IR itself.",
        *_configurables(OURS.all_targets),
        "## Instructions",
        _INSTRUCTIONS,
        *_instructions(),
    ]
    return "\n\n".join(parts) + "\n"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)])


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _ops() -> Iterator[str]:
    for name, load in OURS.all_dialects.items():
        yield f"### The `{name}` dialect"
        for op in load().operations:
            yield f"#### `{op.name}`"
            yield inspect.cleandoc(op.__doc__ or "")
            if usage := getattr(op, "USAGE", None):
                yield f"`{usage}`"


def _configurables(loaders: Mapping[str, Callable[[], Any]]) -> Iterator[str]:
    for name, load in loaders.items():
        yield from (f"### `{name}`", docstring_of(load()))
        if options := options_of(load()):
            yield _table(("Option", "Value"), ((f"`{key}`", text) for key, text in options.items()))


def _instructions() -> Iterator[str]:
    vendors: defaultdict[str, list[DescriptorSet]] = defaultdict(list)
    for table in all_descriptor_sets():
        vendors[table.key.partition(".")[0]].append(table)
    for vendor, tables in vendors.items():
        yield f"### `{vendor}`"
        yield _table(
            ("Descriptor set", "Processors", "Rows"),
            ((f"`{t.key}`", _code(p.name for p in t.processors), str(len(t.rows))) for t in tables),
        )
        yield _live_ins(tables)
        heads = ("Rows", "Results", "Operands", "Immediates", "Effects", "Sets")
        yield _table(heads, _lines(tables))


def _sets(having: Sequence[DescriptorSet], tables: Sequence[DescriptorSet]) -> str:
    names = (table.key.partition(".")[2].removesuffix(".core") for table in having)
    return "all" if len(having) == len(tables) else ", ".join(names)


def _live_ins(tables: Sequence[DescriptorSet]) -> str:
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for key, live_in in {k: v for table in tables for k, v in table.live_ins.items()}.items():
        having = [table for table in tables if key in table.live_ins]
        groups[_registers([live_in.registers]), _sets(having, tables)].append(key)
    lines = ((_code(keys), *facts) for facts, keys in groups.items())
    return _table(("Live-ins", "Registers", "Sets"), lines)


def _lines(tables: Sequence[DescriptorSet]) -> Iterator[Sequence[str]]:
    """One line for all the families that agree in everything but their names."""
    homes: defaultdict[tuple[str, tuple[str, ...]], list[DescriptorSet]] = defaultdict(list)
    for table in tables:
        for name, rows in _families(list(table.rows.values())).items():
            homes[name, _signature(rows)].append(table)
    names: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for (name, signature), having in homes.items():
        names[*signature, _sets(having, tables)].append(name)
    return ((", ".join(alike), *facts) for facts, alike in names.items())


def _families(rows: Sequence[Instruction]) -> dict[str, list[Instruction]]:
    """The rows by the name under which they are shown."""
    patterns = {row: _with_a_number_blanked(row.key.partition(".")[2]) for row in rows}
    sizes = Counter(pattern for each in patterns.values() for pattern in each)
    members: defaultdict[str, list[tuple[str, Instruction]]] = defaultdict(list)
    for row, each in patterns.items():
        pattern = next((p for p in each if sizes[p] >= _LARGE_FAMILY), row.key)
        members[pattern].append((each.get(pattern, ""), row))
    return {_name(pattern, found): [row for _, row in found] for pattern, found in members.items()}


def _with_a_number_blanked(name: str) -> dict[str, str]:
    return {f"{name[: m.start()]}<N>{name[m.end() :]}": m[0] for m in re.finditer(r"\d+", name)}


def _name(pattern: str, members: Sequence[tuple[str, Instruction]]) -> str:
    numbers = [number for number, _ in members]
    row = members[0][1]
    if len(members) > 1:
        return f"`{pattern}` (N = {numbers[0]}, {numbers[1]} .. {numbers[-1]})"
    name = row.key.partition(".")[2]
    is_derived = row.short_name == name.replace(".", "_")
    return f"`{name}`" if is_derived else f"`{name}` [{row.short_name or 'long form only'}]"


def _signature(rows: Sequence[Instruction]) -> tuple[str, ...]:
    row = rows[0]
    results = [f"{name}: {_registers([r.results[name] for r in rows])}" for name in row.results]
    operands = [f"{name}: {_registers([r.operands[name] for r in rows])}" for name in row.operands]
    immediates = [f"{name}: {_immediate(spec)}" for name, spec in row.immediates.items()]
    effects = [str(effect.name).lower().replace("_", " ") for effect in row.effects]
    effects += [f"queue {row.counter}"] * bool(row.counter) + ["pseudo"] * row.pseudo
    effects += [f"wave{row.wave_sizes[0]} only"] * (len(row.wave_sizes) == 1)
    columns = results, operands + ["..."] * row.passes_through, immediates, effects
    return tuple("; ".join(column) for column in columns)


def _registers(specs: Sequence[Registers]) -> str:
    least, most = (pick(spec.units for spec in specs) for pick in (min, max))
    units = f" x{least} .. x{most}" if least < most else f" x{most}" * (most > 1)
    classes = "/".join(name.partition(".")[2] for name in specs[0].classes)
    return classes + units + f", tied to {specs[0].tied}" * bool(specs[0].tied)


def _immediate(spec: Immediate) -> str:
    if spec.is_symbol:
        return "@symbol"
    span = f"{_number(spec.low)} .. {_number(spec.high)}"
    default = "" if spec.default is None else f", default {spec.default}"
    return "some of " * bool(spec.choices) + span + default


def _number(value: int) -> str:
    """Large bounds are next to a power of two, and read best so."""
    for slack in (0, 1):
        if (
            (size := abs(value) + slack) > 1024
            and size.bit_count() == 1
            and (value > 0 or not slack)
        ):
            return f"{'-' * (value < 0)}2^{size.bit_length() - 1}{'-1' * slack}"
    return str(value)


if __name__ == "__main__":
    print(reference(), end="")
