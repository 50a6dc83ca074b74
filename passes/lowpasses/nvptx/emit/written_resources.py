"""Which resources an NVIDIA kernel may write, found by following pointers through registers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from lowdialect import low
from lowdialect.targets.rows import Effect
from lowpasses.nvptx.emit.control_flow import PtxBody, Statement


def written_resources(kernel: low.KernelDefOp) -> set[int]:
    """The indices of the resources that the kernel may write.

    One whose pointer goes to an atomic or into memory counts as written.
    """
    body = PtxBody(kernel)
    users = defaultdict[int, list[Statement]](list)
    for block in body.blocks:
        for statement in block.statements:
            for register in statement.point.uses:
                if body.kinds[register] != "pred":
                    users[register].append(statement)
    resources = (op for op in kernel.body.blocks[0].ops if isinstance(op, low.ResourceOp))
    return {op.position for op in resources if _is_written(body.registers(op.results[0]), users)}


def _is_written(pointer: Sequence[int], users: Mapping[int, Sequence[Statement]]) -> bool:
    derived = set(pointer)
    waiting = list(pointer)
    while waiting:
        register = waiting.pop()
        for statement in users.get(register, ()):
            point = statement.point
            effects = statement.effects
            if effects & (Effect.WRITES_GLOBAL | Effect.ORDERS):
                return True
            if effects & Effect.READS_GLOBAL:
                continue  # What is loaded is no longer the pointer.
            if not point.defs:
                return True
            found = set(point.defs)
            if point.is_move:
                found = {d for d, u in zip(point.defs, point.uses, strict=True) if u == register}
            waiting += found - derived
            derived |= found
    return False
