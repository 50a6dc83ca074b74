"""Ops by which blocks cooperate: split-K's workspace and counters, and claims of work."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_result_def,
    result_def,
    var_operand_def,
)

from lowdialect.sched.attributes import CursorType, FragmentType
from lowdialect.sched.steps import StepOp


@irdl_op_definition
class ShareOp(StepOp):
    """Stores a partial accumulator to a slot of the workspace, at a constant row and column."""

    name = "sched.share"
    USAGE: ClassVar[str] = "sched.share(%acc, %slot, %row, %col)"
    TAG: ClassVar[int] = 8

    acc = operand_def(FragmentType)
    slot = operand_def(IndexType)
    row = operand_def(IndexType)
    col = operand_def(IndexType)


@irdl_op_definition
class GatherOp(StepOp):
    """Loads the partial accumulator that the same warps of another block shared."""

    name = "sched.gather"
    USAGE: ClassVar[str] = "%acc = sched.gather(%slot, %row, %col) : !sched.fragment<...>"
    TAG: ClassVar[int] = 9

    slot = operand_def(IndexType)
    row = operand_def(IndexType)
    col = operand_def(IndexType)
    result = result_def(FragmentType)


@irdl_op_definition
class SignalOp(StepOp):
    """Each warp atomically adds one to its own word of a counter, publishing what it has shared.

    Its result, if asked for, is what the word held before.
    """

    name = "sched.signal"
    USAGE: ClassVar[str] = "sched.signal(%counter)"
    TAG: ClassVar[int] = 10

    counter = operand_def(IndexType)
    previous = opt_result_def(IndexType)


@irdl_op_definition
class AwaitSignalsOp(StepOp):
    """Each warp waits until its own word of a counter reaches a number.

    The kernel's `resident` counts the blocks that wait on each other; by default, its whole grid.
    """

    name = "sched.await_signals"
    USAGE: ClassVar[str] = "sched.await_signals(%counter, %count)"
    TAG: ClassVar[int] = 11

    counter = operand_def(IndexType)
    count = operand_def(IndexType)


@irdl_op_definition
class PollSignalsOp(StepOp):
    """Each warp waits a short time for its own word of a counter to reach a number.

    The result is 1 if it did. Otherwise the warp adds 2^30 to the word, once, and the result is 0
    for every warp that polls the word, then or later. So all agree, and none can wait for ever.
    """

    name = "sched.poll_signals"
    USAGE: ClassVar[str] = "%in_time = sched.poll_signals(%counter, %count) : index"
    TAG: ClassVar[int] = 19

    counter = operand_def(IndexType)
    count = operand_def(IndexType)
    in_time = result_def(IndexType)


@irdl_op_definition
class PollTeamSignalsOp(StepOp):
    """`sched.poll_signals` on the words of all a warpgroup's warps, so that they get one result."""

    name = "sched.poll_team_signals"
    USAGE: ClassVar[str] = "%in_time = sched.poll_team_signals(%counter, %count) : index"
    TAG: ClassVar[int] = 20

    counter = operand_def(IndexType)
    count = operand_def(IndexType)
    in_time = result_def(IndexType)


@irdl_op_definition
class ClaimOp(StepOp):
    """Claims more work for this cluster, by an atomic counter or cluster launch control.

    Every block of the cluster gets the response, which says whether any work was left.

    The operands are the work's extent in clusters, along x and y.
    """

    name = "sched.claim"
    USAGE: ClassVar[str] = "sched.claim(%clusters_x, %clusters_y) writes @buffer[%at]"
    TAG: ClassVar[int] = 12
    WRITES: ClassVar[int] = 1

    clusters_x = operand_def(IndexType)
    clusters_y = operand_def(IndexType)
    cursors = var_operand_def(CursorType)


@irdl_op_definition
class ClaimedOp(StepOp):
    """Reads a claim: the cluster's x and y, and 1 if it succeeded or 0 if no work was left."""

    name = "sched.claimed"
    USAGE: ClassVar[str] = "%x, %y, %got = sched.claimed reads @buffer[%at] : index, index, index"
    TAG: ClassVar[int] = 13
    READS: ClassVar[int] = 1

    cursors = var_operand_def(CursorType)
    x = result_def(IndexType)
    y = result_def(IndexType)
    succeeded = result_def(IndexType)
