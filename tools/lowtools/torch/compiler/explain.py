"""Says which ops went where, and saves each region's IR, if `LOWDIALECT_EXPLAIN` asks."""

import os
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from lowdialect.errors import Error
from lowtools.torch.compiler.launch import CompiledRegion
from lowtools.torch.compiler.lowering import AtenKind, name_of_op
from lowtools.torch.compiler.regions import GraphRegion
from lowtools.torch.compiler.support import GraphSupport

FOLDER_VARIABLE = "LOWDIALECT_EXPLAIN"
_ALONE = "it is beside no product or reduction of ours, or several regions need it"


class PlacedRegion(NamedTuple):
    name: str
    region: GraphRegion
    compiled: CompiledRegion
    sizes: tuple[int, ...]
    """Those of the traced example."""


def explain(
    left: Sequence[Any],
    placed: Sequence[PlacedRegion],
    support: GraphSupport,
    failures: Mapping[str, str],
) -> None:
    """`left` are the graph's own nodes that remain in it."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"{FOLDER_VARIABLE} must name a folder; {folder}: {error.strerror}") from None
    why = dict(support.reasons)
    lines = ["lowdialect compiles:"]
    counts = Counter(each.name for each in placed)
    for each in {each.name: each for each in placed}.values():
        path = Path(folder, f"{each.name}.mlir")
        path.write_text(f"// {_command(each, path)}\n{each.compiled.source.ir}")
        if each.name not in failures:
            ops = (name_of_op(node) for node in each.region.nodes if _computes(node, support))
            lines.append(f"  {_times(str(path), counts[each.name])}: {_counted(ops)}")
    for each in (each for each in placed if each.name in failures):
        why |= dict.fromkeys(each.region.nodes, f"{each.name}.mlir failed: {failures[each.name]}")
    groups: dict[str, list[Any]] = {}
    for node in left:
        if _computes(node, support):
            groups.setdefault(why.get(node, _ALONE), []).append(node)
    lines.append("Inductor compiles:" if groups else "Inductor compiles nothing")
    lines += (f"  {_counted(map(name_of_op, nodes))}: {reason}" for reason, nodes in groups.items())
    print(*lines, sep="\n", file=sys.stderr)


def _command(placed: PlacedRegion, path: Path) -> str:
    def spelled(value: object) -> str:
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)

    options = placed.compiled.options(placed.sizes).items()
    words = " ".join(f"{key}={spelled(value)}" for key, value in options)
    return shlex.join(["low-opt", path.name, "-p", f"low-compile{{{words}}}"])


def _computes(node: Any, support: GraphSupport) -> bool:
    if node.op != "call_function" or name_of_op(node) == "getitem":
        return False
    if getattr(node.target, "namespace", None) == "lowdialect":  # A call of our library.
        return False
    is_view = support.kinds.get(node) is AtenKind.VIEW or getattr(node.target, "is_view", False)
    return not is_view and not isinstance(node.meta.get("val"), torch.SymInt)


def _counted(names: Iterable[str]) -> str:
    return ", ".join(_times(*pair) for pair in Counter(names).items())


def _times(name: str, count: int) -> str:
    return name if count == 1 else f"{name} x{count}"
