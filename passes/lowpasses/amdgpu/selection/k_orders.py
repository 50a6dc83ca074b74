"""Buffers that hold K in the order in which their readers want it.

After a chained product, a lane wants two runs of four along K (see `MmaLayouts.chained`). From a
plain tile those are 8-byte reads, and no swizzle of 16-byte chunks spreads 16 of those over the
banks. But a tile that is transposed on its way into LDS has a row of memory for each K, so its
threads can fetch the rows in any order at no cost. The readers then load it as they do any operand.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, BlockArgument, Operation

from lowdialect import sched
from lowdialect.algorithms.integers import is_power_of_two
from lowdialect.layout import fragments
from lowdialect.layout.linear import COLUMN, ROW, Layout, Vector
from lowdialect.sched.control import constant_of, flows, reached
from lowpasses.arrays import ArrayFacts
from lowpasses.select.machine import Machine


class KOrder(NamedTuple):
    """A permutation of the low bits of K."""

    steps: tuple[int, ...]
    """For each bit of a position in the buffer, its step along K."""

    def fetched(self, layout: Layout) -> Layout:
        """What a copy must fetch, if `layout` says where in the buffer it stores."""

        def along_k(at: Vector) -> Vector:
            low = sum(step for bit, step in enumerate(self.steps) if at[COLUMN] >> bit & 1)
            return at[ROW], at[COLUMN] >> len(self.steps) << len(self.steps) | low

        return fragments.mapped(layout, along_k)


def stated_block(m: Machine, buffer: str) -> Layout | None:
    """The layout of 16-bit operands that every load of a buffer states, if there is one."""
    blocks = set(map(_stated_by, _users(m, buffer, False)))
    return blocks.pop() if len(blocks) == 1 else None


def k_orders(m: Machine) -> dict[Operation, KOrder]:
    """The reads and the loads of each buffer that can have its own order."""
    backward = [link for op in m.program.body.walk() for link in flows(op)]
    forward = [(source, target) for target, source in backward]
    found: dict[Operation, KOrder] = {}
    for buffer in m.program.buffers:
        stores = list(_users(m, buffer, True))
        order = _wanted_order(m, buffer)
        if order is None or not all(isinstance(op, sched.StoreOp) for op in stores):
            continue
        stored = reached((op.operands[0] for op in stores), backward)
        owners = (value.owner for value in stored)
        reads = [op for op in owners if isinstance(op, Operation) and not op.regions]
        # Whatever else used these tiles would see them in the wrong order.
        users = {use.operation for value in reached(stored, forward) for use in value.uses}
        is_own = all(op in stores or any(flows(op)) for op in users)
        is_read = all(
            isinstance(value.owner, Block) or _is_read(m, value.owner) for value in stored
        )
        if is_own and is_read:
            found |= dict.fromkeys((*reads, *_users(m, buffer, False)), order)
    return found


def _is_read(m: Machine, op: Operation) -> bool:
    """Whether it only passes a tile on, or reads one whose vectors do not lie along K."""
    if isinstance(op, sched.ReadPartOp):
        gathers = any(isinstance(each.type, sched.FragmentType) for each in op.operands)
        return not gathers and _transposes(m, op)
    if isinstance(op, sched.ReadOp):
        return op.fragment.use == "copy" and _transposes(m, op)
    return isinstance(op, scf.ForOp | scf.IfOp | scf.WhileOp)


def _transposes(m: Machine, read: sched.ReadOp | sched.ReadPartOp) -> bool:
    array = next(value for value in read.operands if isinstance(value.type, MemRefType))
    assert isinstance(array, BlockArgument)
    facts = ArrayFacts.of(array, m.launch.axes[array.index])
    along_rows = read.options.tile_axes(len(facts.shape))[ROW]
    return facts.inner == along_rows and facts.element_bytes == 2


def _users(m: Machine, buffer: str, writes: bool) -> Iterator[Operation]:
    for op in m.program.body.walk():
        if any((each.buffer, each.writes) == (buffer, writes) for each in m.program.accesses(op)):
            yield op


def _stated_by(op: Operation) -> Layout | None:
    if not isinstance(op, sched.LoadOp) or op.fragment.dtype not in ("f16", "bf16"):
        return None
    return op.fragment.layout if op.fragment.use in ("lhs", "rhs") else None


def _wanted_order(m: Machine, buffer: str) -> KOrder | None:
    tile = m.program.buffers[buffer].tile
    stated = stated_block(m, buffer)
    is_column_major = m.program.storage(buffer).column_major
    if stated is None or is_column_major or not is_power_of_two(tile.rows * tile.cols):
        return None
    loads = [op for op in _users(m, buffer, False) if isinstance(op, sched.LoadOp)]
    span = stated.shape[COLUMN]
    starts = [constant_of(op.values[COLUMN]) for op in loads]
    if any(start is None or start % span for start in starts):
        return None
    usual = {m.block_of(replace(op.fragment, layout=None)) for op in loads}
    if len(usual) > 1 or (plain := usual.pop()) == stated or plain.shape != stated.shape:
        return None
    steps = {
        a[COLUMN]: b[COLUMN]
        for name in ("register", "lane")
        for a, b in zip(plain.digits(name).bits, stated.digits(name).bits, strict=False)
    }
    order = KOrder(tuple(steps.get(1 << bit, 0) for bit in range(span.bit_length() - 1)))
    is_permutation = sorted(order.steps) == [1 << bit for bit in range(len(order.steps))]
    return order if is_permutation and order.fetched(plain) == stated else None
