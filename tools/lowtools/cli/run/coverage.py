"""The loops and branches of a kernel that no simulated run entered."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from xdsl.ir import Block, Operation, Region

from lowdialect import low
from lowdialect.diagnostics import position_of


def never_ran(kernels: Sequence[low.KernelDefOp], entered: Collection[Block]) -> list[str]:
    """A phrase for each. What lies inside one that never ran is not named again."""
    found = Counter(
        (kind, position_of(op), _contents(blocks))
        for kernel in kernels
        for kind, op, blocks in _missed(kernel.body, entered)
    )
    return [
        f"{kind}{f' at {at}' if at else ''}{contents}{f' ({count} places)' * (count > 1)}"
        for (kind, at, contents), count in found.items()
    ]


def _missed(
    region: Region, entered: Collection[Block]
) -> Iterator[tuple[str, Operation, list[Block]]]:
    """Each way that was not taken: its kind, the op that decides on it, and its blocks."""
    for block in (block for block in region.blocks if block in entered):
        for op in block.ops:
            for inner in (inner for inner in op.regions if inner.blocks):
                if inner.block in entered:
                    yield from _missed(inner, entered)
                elif not _is_empty(inner.block):
                    yield _structured_kind(op, inner), op, [inner.block]
            for target in (target for target in op.successors if target not in entered):
                blocks = _behind(target, entered)
                yield _plain_kind(blocks, block), op, blocks


def _structured_kind(op: Operation, region: Region) -> str:
    if not isinstance(op, low.IfOp):
        return "the loop"
    return f"the {'then' if region is op.regions[0] else 'else'} side of the branch"


def _is_empty(block: Block) -> bool:
    return len(block.ops) == 1 and not any(op.operands for op in block.ops)


def _successors(block: Block) -> Sequence[Block]:
    return block.last_op.successors if block.last_op else ()


def _behind(first: Block, entered: Collection[Block]) -> list[Block]:
    """The blocks that `first` leads to before any that ran."""
    blocks = [first]
    for block in blocks:
        blocks += [b for b in _successors(block) if b not in entered and b not in blocks]
    return blocks


def _plain_kind(blocks: Sequence[Block], test: Block) -> str:
    """A loop is a jump back in the text: to its test, or among the blocks that never ran."""
    assert test.parent is not None
    place = test.parent.get_block_index
    back = {b for block in blocks for b in _successors(block) if place(b) <= place(block)}
    if back & {test, blocks[0]}:
        return "the loop"
    return "the loop behind the branch" if back & set(blocks) else "a side of the branch"


def _contents(blocks: Sequence[Block]) -> str:
    """Its size and main instruction, since all ops that come from one `linalg` op share a line."""
    ops = [op for block in blocks for op in block.walk() if isinstance(op, low.InstructionOp)]
    if not ops:
        return ""
    slowest = max(ops, key=lambda op: op.row.cost.latency).row.key.partition(".")[2]
    return f", with {slowest}" + f" among {len(ops)} instructions" * (len(ops) > 1)
