"""`sched-to-low`: instruction selection."""

from dataclasses import dataclass
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp, f32
from xdsl.ir import BlockArgument
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect import low, sched
from lowdialect.abi import DYNAMIC, Abi, ArrayArgument, Call, GridAxis
from lowdialect.diagnostics import OpError
from lowdialect.records import read_record
from lowdialect.sched.annotations import WAITS_DERIVED
from lowdialect.sched.program import SchedProgram, programs
from lowdialect.sched.steps import array_writers
from lowdialect.sched.structure import Launch
from lowdialect.spelling import READS_FENCED
from lowpasses.sched.summary import summarise
from lowpasses.sched.verify import verify_hand_written
from lowpasses.select.selector import Selector


@dataclass(frozen=True)
class ToLowPass(ModulePass):
    """Expand each op of a finished schedule, in its order, into the target's instructions."""

    name = "sched-to-low"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = [program for program in programs(op) if isinstance(program.op, sched.KernelOp)]
        for program, kernel in [(program, _select(program)) for program in kernels]:
            summary = sched.SummaryOp(kernel.symbol, summarise(program))
            summary.location = kernel.location
            Rewriter.replace_op(program.op, [kernel, summary], [])


def _select(program: SchedProgram) -> low.KernelDefOp:
    if WAITS_DERIVED not in program.op.attributes:
        verify_hand_written(program)
    selector = Selector(program)
    selector.select_kernel()
    m = selector.machine
    launch = m.launch
    abi = _abi(selector)
    kernel = low.KernelDefOp(
        m.kernel.symbol,
        m.kernel.descriptor_set.data,
        m.kernel.detach_region(0),
        workgroup_size=(program.warps * m.target.wave_size, 1, 1),
        cluster_size=(*launch.cluster, 1) if launch.cluster != (1, 1) else None,
        export=launch.source if launch.source and abi.call.steps == 1 else None,
        abi_layout=abi.to_layout(),
        asm=True,
        **m.header(),
    )
    kernel.attributes |= m.kernel.attributes
    if READS_FENCED in program.op.attributes:
        kernel.attributes[READS_FENCED] = program.op.attributes[READS_FENCED]
    kernel.location = program.op.location
    return kernel


def _resident_blocks(program: SchedProgram, launch: Launch) -> int:
    """The blocks that must run together: all, if some wait and the kernel does not say how many."""
    wait = next((op for op in program.body.walk() if isinstance(op, sched.AwaitSignalsOp)), None)
    if launch.resident or wait is None:
        return launch.resident
    if any(launch.grid_axes):
        raise OpError(
            wait,
            "this waits without a limit, in a grid that may be too large to run all at once; "
            "use sched.poll_signals, or give the kernel a fixed grid",
        )
    return prod(launch.grid)


def _abi(selector: Selector) -> Abi:
    m = selector.machine
    launch = m.launch
    logs = (op.log for op in m.program.op.walk() if isinstance(op, sched.StampOp))
    written = {*array_writers(m.program.op), *logs}

    def argument(value: BlockArgument) -> ArrayArgument:
        index = value.index
        if not isinstance(value.type, MemRefType):
            name = value.name_hint or f"arg{index}"
            dtype = "f32" if value.type == f32 else "i32"
            return ArrayArgument(name, dtype, "", (), (), 1, is_number=True)
        facts = selector.array(value).facts
        shape, strides = (
            tuple(DYNAMIC if number is None else number for number in numbers)
            for numbers in (facts.shape, facts.strides)
        )
        is_written = value in written
        multiple = m.multiples.get(index, 1)
        rules = facts.align, is_written, multiple, m.largest_strides.get(index, 0)
        return ArrayArgument(facts.name, facts.dtype, facts.axes, shape, strides, *rules)

    return Abi(
        tuple(map(argument, m.program.body.args)),
        tuple(sorted(m.parameters, key=lambda parameter: parameter.is_scalar)),
        tuple(map(GridAxis, launch.grid, launch.grid_axes, launch.grid_per)),
        launch.source,
        _resident_blocks(m.program, launch),
        m.overlaps_launch,
        read_record(Call, m.program.op),
        m.folds_y,
    )
