"""The kernels of `--trace`: each the twin of a plain one, with a stamp after every op."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp

from lowdialect import low, sched
from lowdialect.diagnostics import OpError
from lowpasses.pipeline import after_scheduling
from lowpasses.sched.stamp import StampedKernel, StampPass
from lowtools.cli.run.flags import Flags
from lowtools.report.measurement import WarpGroupLog, read_log
from lowtools.runtime.callees import callees_of
from lowtools.runtime.kernel import Kernel


class TracedCall(NamedTuple):
    """The stamped kernels of one source. They take its arrays, and then a log for each."""

    kernel: Kernel
    steps: Sequence[StampedKernel]
    capacity: int

    def empty_logs(self) -> list[NDArray[np.int32]]:
        types = (step.program.body.args[step.log].type for step in self.steps)
        return [np.zeros(t.get_shape(), np.int32) for t in types if isinstance(t, MemRefType)]

    def read(self, logs: Sequence[NDArray[np.int32]]) -> list[list[WarpGroupLog]]:
        pairs = zip(self.steps, logs, strict=True)
        return [read_log(step, log, self.capacity) for step, log in pairs]


def traced_calls(
    scheduled: ModuleOp, kernels: Sequence[low.KernelDefOp], flags: Flags
) -> list[TracedCall]:
    """A call for each of `kernels`, which were selected from `scheduled`. That gets the stamps."""
    stamping = StampPass(flags.trace_block, flags.trace_items)
    stamped = {_symbol(each): each for each in stamping.stamp(scheduled)}
    for kernel in kernels:
        if kernel.symbol not in stamped:
            raise OpError(
                kernel,
                "--trace times the ops of a schedule, but this kernel is already instructions; "
                "give its source, or its text at until=sched",
            )
    finished = scheduled.clone()
    for step in after_scheduling(finished):
        step.apply(Context(), finished)
    calls = {callee.steps[0].symbol: callee.steps for callee in callees_of(finished)}
    return [
        TracedCall(
            Kernel(finished, kernel.symbol),
            sorted((stamped[op.symbol] for op in calls[kernel.symbol]), key=lambda each: each.log),
            stamping.capacity,
        )
        for kernel in kernels
    ]


def _symbol(stamped: StampedKernel) -> str:
    assert isinstance(stamped.program.op, sched.KernelOp)
    return stamped.program.op.symbol
