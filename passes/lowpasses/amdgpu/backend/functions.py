"""Which functions the back end works on, and the form that it needs them in."""

from abc import abstractmethod
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from lowdialect import low
from lowdialect.algorithms.flow import reverse_post_order
from lowdialect.diagnostics import OpError
from lowdialect.low.amdgpu.checks import check_conditions
from lowdialect.low.amdgpu.placed import is_amd
from lowdialect.targets.amdgpu.chips import SCC, SGPR
from lowpasses.low.rewriting import can_restructure, definitions
from lowpasses.low.scf_to_cf import lower_structured_control

Function = low.KernelDefOp | low.FuncDefOp


@dataclass(frozen=True)
class BackEndPass(ModulePass):
    """A pass that runs on each AMD function that is not finished."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in list(definitions(op)):
            if is_amd(function) and not (function.is_locked and function.is_fixed):
                self.run(function)

    @abstractmethod
    def run(self, function: Function) -> None: ...


class BlockGraph:
    """The blocks that can be reached, in reverse post-order, and the jumps between them."""

    def __init__(self, function: Function) -> None:
        self.blocks = reverse_post_order(function.body.blocks[0], _targets)
        numbers = {block: number for number, block in enumerate(self.blocks)}
        self.successors = [[numbers[target] for target in _targets(b)] for b in self.blocks]


def _targets(block: Block) -> list[Block]:
    assert block.last_op is not None
    return list(block.last_op.successors)


def require_no_calls(function: Function) -> None:
    for op in function.walk():
        if isinstance(op, low.CallOp):
            raise OpError(op, "AMD code has no calling convention; run low-inline first")


def _require_branches(function: Function) -> None:
    for op in (op for block in function.body.blocks for op in block.ops if op.regions):
        modes = f"allocation({function.allocation_mode}) schedule({function.schedule_mode})"
        raise OpError(op, f"{op.name} cannot become branches under {modes}; write them out")


def require_allocated(function: Function, pass_name: str) -> None:
    if not function.is_allocated:
        raise OpError(function, f"{pass_name} needs registers; run amdgpu-allocate first")
    _require_branches(function)


def flatten(function: Function) -> None:
    """Leave only blocks that can be reached, which branch on `scc` and hold no regions."""
    require_no_calls(function)
    check_conditions(function)
    if not can_restructure(function):
        _require_branches(function)
    lower_structured_control(function)
    reachable = set(BlockGraph(function).blocks)
    for block in [block for block in function.body.blocks if block not in reachable]:
        function.body.detach_block(block).drop_all_references()
    for op in (block.last_op for block in function.body.blocks):
        if isinstance(op, low.CondBranchOp) and low.register_type(op.condition).kind != SCC:
            _test_condition(function, op)


def _test_condition(function: Function, branch: low.CondBranchOp) -> None:
    b = low.FunctionBuilder(function, InsertPoint.before(branch), branch.location)
    if (type := low.register_type(branch.condition)).kind != SGPR or function.is_allocated:
        hint = "compare with s_cmp_*, or switch lanes off with s_and_saveexec_b64"
        raise OpError(branch, f"a wave cannot branch on a {type.spelling}; {hint}")
    branch.operands[0] = b.value("amdgpu.s_cmp_lg_u32.rhs_inline", branch.condition, imm32=0)
