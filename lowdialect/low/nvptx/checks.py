"""What PTX demands of a kernel beyond the rules of `low`."""

from math import prod

from xdsl.ir import Operation, SSAValue

from lowdialect import low
from lowdialect.diagnostics import OpError
from lowdialect.low.types import spell_type
from lowdialect.spelling import IMPORTED
from lowdialect.targets.nvptx.chips import CHIPS
from lowdialect.targets.target import Target

TENSOR_MAP = "nvptx.tensor_map"
"""The `source_type` of a resource that is a tensor map, passed by value."""

_WORDS = ("nvptx.b32", "nvptx.b64")
_MOST_RESOURCES = 512
"""Parameters have 4 KiB in all."""


def check_kernel(kernel: low.KernelDefOp) -> None:
    _check_launch(kernel)
    for index, argument in enumerate(kernel.body.blocks[0].args):
        _require_one(kernel, f"argument {index}", argument, *_WORDS)
    for op in kernel.walk():
        _check_op(op)


def check_plain_launch(kernel: low.KernelDefOp) -> None:
    """For a launch with no `abi_layout`, in which every resource is an array's address."""
    check_kernel(kernel)
    for op in kernel.body.blocks[0].ops:
        if isinstance(op, low.ResourceOp) and op.source == TENSOR_MAP:
            hint = "give the kernel an abi_layout that describes it, as compiled kernels have"
            if IMPORTED in kernel.attributes:
                hint = "PTX does not hold it, but from_triton reads it from Triton's metadata"
            raise OpError(op, f"a launch cannot tell this tensor map's box; {hint}")


def _check_launch(kernel: low.KernelDefOp) -> None:
    processor = kernel.processor
    if (threads := prod(kernel.workgroup_size or ())) > processor.max_workgroup_size:
        cause = f"workgroup_size makes {threads} threads"
        raise OpError(kernel, f"{cause}, but {processor.name} has {processor.max_workgroup_size}")
    chip = processor if isinstance(processor, Target) else CHIPS.get(processor.name)
    most = chip.max_cluster if chip else 1
    if (blocks := prod(kernel.cluster_size or ())) > most:
        cause = f"cluster_size makes {blocks} blocks"
        raise OpError(kernel, f"{cause}, but a cluster of {processor.name} has at most {most}")


def _check_op(op: Operation) -> None:
    match op:
        case low.ResourceOp() if op.position >= _MOST_RESOURCES:
            cause = f"the resource's index is {op.position}"
            raise OpError(op, f"{cause}, but a kernel has room for {_MOST_RESOURCES}")
        case low.ResourceOp():
            _require_one(op, "a resource", op.results[0], "nvptx.b64")
        case low.IfOp() | low.ConditionOp() | low.CondBranchOp():
            _require_one(op, "a condition", op.operands[0], "nvptx.pred", *_WORDS)
        case low.ForOp():
            _require_one(op, "a loop counter", op.lower, *_WORDS)
        case low.StorageAddressOp():
            _require_one(op, "an address", op.results[0], *_WORDS)
        case low.SpillOp() | low.ReloadOp():
            if low.register_type((op.results or op.operands)[0]).kind not in _WORDS:
                raise OpError(op, "a predicate cannot be stored; turn it into a word with selp.b32")


def _require_one(op: Operation, what: str, value: SSAValue, *kinds: str) -> None:
    if (type := low.register_type(value)).count > 1 or type.kind not in kinds:
        wanted = " or ".join(f"reg<{kind}>" for kind in kinds)
        raise OpError(op, f"{what} is {spell_type(type)}, but PTX needs {wanted}")
