"""Applies an elementwise op to each part of a concatenation that only it reads.

Parts of one shape then share a kernel, so a rotary embedding never assembles its rotated halves.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from lowpasses.frontend.expressions import Expr, Read, rewritten
from lowpasses.frontend.graph import Home, Node, new_home
from lowpasses.frontend.indices import counters, unflattened


def distributed(nodes: Sequence[Node]) -> Iterator[Node]:
    """The nodes, of which some now have parts, each after those."""
    readers = Counter(read.node for node in nodes for read in node.reads)
    for node in nodes:
        reads = () if node.fold else node.reads
        if read := next((x for x in reads if readers[x.node] == 1 and _is_even(x, node)), None):
            node.home = node.home or new_home(node.name, node.dtype, node.loops)
            node.parts = [_applied(node, read, part) for part in read.node.parts]
            node.value = None
            yield from node.parts
        yield node


def _is_even(read: Read, reader: Node) -> bool:
    """Whether it reads each element once, of parts that have one shape."""
    is_turned = Counter(read.subscripts) == Counter(counters(reader.loops))
    is_whole = is_turned and read.node.shape == tuple(
        reader.shape[counters(reader.loops).index(each)] for each in read.subscripts
    )
    parts = read.node.parts
    return is_whole and len({x.shape for x in parts}) == 1 and not any(x.parts for x in parts)


def _applied(node: Node, read: Read, part: Node) -> Node:
    assert node.value and node.home and part.value and part.home
    subscripts = unflattened(part.home.address, read.node.shape)
    places = {loop: subscripts[read.subscripts.index(loop.index)] for loop in node.loops}
    element: Expr = part.value

    def finish(value: Expr) -> Expr:
        return element if isinstance(value, Read) and value.node is read.node else value

    (value,) = rewritten([node.value], places, finish)
    home = Home(node.home.buffer, node.home.address.at(places))
    absorbed = [*part.absorbed, part]
    return Node(node.op, node.name, node.dtype, part.loops, value, home, absorbed=absorbed)
