"""Calls of a hand-written kernel, which has no `abi_layout`: its parameters and its grid."""

from collections.abc import Sequence

from lowdialect import low
from lowdialect.algorithms.integers import Triple
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.low.names import spell_value
from lowdialect.low.predicates import violated

_BUFFER_WORDS = 4
"""An argument of so many registers is a buffer descriptor, and so takes an array."""


def scalar_parameters(kernel: low.KernelDefOp) -> list[bool]:
    """For each parameter, whether it is a number."""
    if kernel.table.back_end == "amdgpu":
        from lowdialect.low.amdgpu.inputs import kernarg_layout

        return [not slot.is_pointer for slot in kernarg_layout(kernel)]
    if kernel.table.back_end == "nvptx":
        from lowdialect.low.nvptx.checks import check_plain_launch

        check_plain_launch(kernel)
    entry = kernel.body.blocks[0]
    indices = [op.position for op in entry.ops if isinstance(op, low.ResourceOp)]
    return [False] * (max(indices, default=-1) + 1) + [True] * len(entry.args)


def check_numbers(kernel: low.KernelDefOp, numbers: Sequence[int]) -> None:
    """Each must fit its registers, and keep to the kernel's `where` clauses."""
    registers = kernel.body.blocks[0].args
    names = [spell_value(each, f"argument {each.index}") for each in registers]
    scalars = [each for each in registers if low.register_type(each).count < _BUFFER_WORDS]
    values = dict(zip((each.index for each in scalars), numbers, strict=False))
    for index, number in values.items():
        type = low.register_type(registers[index])
        bits = kernel.table.classes[type.kind].bits * type.count
        if not -(1 << bits - 1) <= number < 1 << bits:
            raise OpError(kernel, f"{names[index]} is {number}, which does not fit in {bits} bits")
    for predicate in violated(kernel.preconditions, [values.get(n, 0) for n in range(len(names))]):
        given = ", ".join(f"{names[index]} = {number}" for index, number in values.items())
        raise OpError(kernel, f"{given} breaks `where {predicate.spell(names.__getitem__)}`")


def checked_grid(kernel: low.KernelDefOp, name: str, grid: Sequence[int] | None) -> Triple:
    """The caller's grid, or else the header's. Errors call the kernel `name`."""
    stated = kernel.workgroup_count
    cluster = kernel.cluster_size or (1, 1, 1)
    if not (given := grid or stated) or len(given) > 3 or min(given) < 1:
        raise Error(f"{name} needs a grid of one to three positive numbers")
    x, y, z = shape = (*given, 1, 1)[:3]
    cuts_a_cluster = any(blocks % side for blocks, side in zip(shape, cluster, strict=True))
    if stated not in (None, shape) or cuts_a_cluster:
        raise OpError(kernel, f"a grid of {list(shape)} does not suit this kernel's header")
    return x, y, z
