"""`npu-describe`: tells the scheduler about the hardware, and what each op is and accesses."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import MachineDesc, OpCost, OpDesc, TargetCostModel
from lowdialect.sched import Access, AccessAttr, DescAttr, MachineOp
from npu.dialect import FetchOp, MacOp
from npu.instructions import DMA_IN, SRAM_BYTES

_FETCH = 0
_MAC = 1

COSTS = TargetCostModel(
    {
        _FETCH: OpCost("dma", latency=200, occupancy=100, queue=DMA_IN),
        _MAC: OpCost("mxu", latency=64),
    }
)


@dataclass(frozen=True)
class DescribePass(ModulePass):
    """Describe a chip with so many DMA engines. `sched-annotate{model=npu}` adds the costs."""

    name = "npu-describe"

    dmas: int = 2

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        machine = MachineDesc(
            units={"dma": self.dmas, "mxu": 1}, queues=[DMA_IN], memories={"sram": SRAM_BYTES}
        )
        Rewriter.insert_op(MachineOp(machine), InsertPoint.at_start(op.body.block))
        for inner in op.walk():
            if isinstance(inner, FetchOp):
                name = inner.buffer.string_value()
                _describe(inner, f"fetch_{name}", _FETCH, [Access(name, writes=True, cursor=0)])
            elif isinstance(inner, MacOp):
                names = (inner.lhs.string_value(), inner.rhs.string_value())
                _describe(inner, None, _MAC, [Access(name, cursor=0) for name in names])


def _describe(op: Operation, name: str | None, tag: int, accesses: list[Access]) -> None:
    if name is not None:
        op.attributes["sched.name"] = StringAttr(name)
    op.attributes["sched.desc"] = DescAttr(OpDesc.logical(tag))
    op.attributes["sched.access"] = ArrayAttr(map(AccessAttr, accesses))
