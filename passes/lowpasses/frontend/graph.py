"""A function as a graph of arrays, with one scalar op or one reduction in each node.

The source's own grouping of scalar ops into `linalg` ops leaves no trace here, so a function is cut
into the same kernels whether or not MLIR has fused it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Operation

from lowdialect.diagnostics import OpError
from lowpasses.frontend.buffers import SourceBuffer, dense_buffer
from lowpasses.frontend.expressions import (
    Apply,
    Expr,
    Fold,
    Read,
    Undefined,
    all_of,
    postorder,
    rewritten,
)
from lowpasses.frontend.indices import (
    AffineIndex,
    Dimension,
    Loops,
    counters,
    extents,
    flattened,
    loops_over,
)
from lowpasses.frontend.sizes import Shape, guess


class Home(NamedTuple):
    """Where a node's elements lie. The address is a function of the node's loops."""

    buffer: SourceBuffer
    address: AffineIndex


def new_home(name: str, dtype: str, loops: Loops) -> Home:
    """A dense temporary, in the order of `loops`."""
    shape = extents(loops)
    return Home(dense_buffer(name, dtype, shape), flattened(counters(loops), shape))


@dataclass(eq=False)
class Node:
    """An array: `value` at each point of `loops`."""

    op: Operation
    name: str
    dtype: str
    loops: Loops
    value: Expr | None = None
    """None if the function is given it, or if its `parts` fill it."""
    home: Home | None = None
    """Stated for arguments, constants, outputs and parts. Fusion finds one for the rest."""
    parts: list[Node] = field(default_factory=list)
    absorbed: list[Node] = field(default_factory=list)
    """The nodes that a rewrite has made part of its value."""

    @property
    def shape(self) -> Shape:
        return extents(self.loops)

    @property
    def is_given(self) -> bool:
        return self.value is None and not self.parts

    @property
    def reads(self) -> list[Read]:
        return all_of(Read, [self.value] if self.value else [])

    @property
    def needs(self) -> list[Node]:
        return list(dict.fromkeys([*self.parts, *(read.node for read in self.reads)]))

    @property
    def fold(self) -> Fold | None:
        return self.value if isinstance(self.value, Fold) else None


class NodeMaker:
    """Makes nodes, and one only of those that are equal."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        """Each comes after all that it needs."""
        self._known: dict[tuple[Expr, Loops], Node] = {}

    def add(self, node: Node) -> Node:
        self.nodes.append(node)
        return node

    def read_of(self, op: Operation, name: str, value: Expr, loops: Loops) -> Read:
        """A read of a node that holds `value`. Its axes are the `loops` that `value` depends on."""
        used = [loop for loop in loops if loop in value.loops]
        if isinstance(value, Apply):
            used = _as_operand_lies(value, used)
        own = loops_over(extents(used))
        (value,) = rewritten([value], dict(zip(used, counters(own), strict=True)))
        if (node := self._known.get((value, own))) is None:
            node = self._known[value, own] = self.add(Node(op, name, value.dtype, own, value))
        return Read(value.dtype, node, counters(used))


def _as_operand_lies(value: Apply, loops: list[Dimension]) -> list[Dimension]:
    """The order of the first operand that has all the loops. So no elementwise op transposes."""
    for read in value.operands:
        if isinstance(read, Read) and read.loops.issuperset(loops):
            place = flattened(read.subscripts, read.node.shape)
            if place.is_linear:
                return sorted(
                    loops, key=lambda loop: (-guess(place.factor(loop)), loop.extent != 1)
                )
    return loops


def live_nodes(nodes: Iterable[Node], outputs: Iterable[Node]) -> list[Node]:
    """Those of `nodes` that the outputs need. None of them may read what nothing has written."""
    live = set(outputs)
    ordered = list(nodes)
    for node in reversed(ordered):
        if node in live:
            live.update(node.needs)
    found = [node for node in ordered if node in live]
    for node in found:
        for value in postorder([node.value] if node.value else []):
            if isinstance(value, Undefined):
                message = "this uses an array that nothing has written; give it a linalg.fill first"
                note = value.op, "its contents are undefined from here"
                raise OpError(node.op, message, [note])
    return found
