"""`sched-pipeline`: carries out the stages and order that a loop's ops are marked with."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowdialect.diagnostics import OpError
from lowdialect.limits import UNROLLED_OPS
from lowdialect.sched.annotations import EDGES, ORDER, STAGE, name_of, note
from lowdialect.sched.program import programs
from lowpasses.sched.edits import keep_edited_marks
from lowpasses.sched.expander import Staged, expand
from lowpasses.sched.loops import Loop, scheduled_loops


@dataclass(frozen=True)
class PipelinePass(ModulePass):
    """Expand each ordered loop into prologue, steady loop and epilogue, for any trip count."""

    name = "sched-pipeline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        loops = [loop for program in programs(op) for loop in scheduled_loops(program)]
        ordered = [loop for loop in loops if any(ORDER in op.attributes for op in loop.ops)]
        for loop, staged in [(loop, _checked_stages(loop)) for loop in ordered]:
            keep_edited_marks(loop.program, loop.op, loop.ops)
            if staged != [Staged(op, 0) for op in loop.ops]:
                expand(loop, staged)
            else:
                for inner in loop.ops:
                    del inner.attributes[ORDER]


def _checked_stages(loop: Loop) -> list[Staged]:
    """The marks may have been edited, so they are checked against the ops' dependences."""
    loop.check_schedulable()
    marks = []
    for index, op in enumerate(loop.ops):
        stage = note(op, STAGE, int)
        order = note(op, ORDER, int)
        if stage is None or order is None or stage < 0:
            raise OpError(op, f"{name_of(op)} needs a {STAGE} of 0 or more, and a {ORDER}")
        marks.append((stage, order, index))
    if (stages := max(marks)[0] + 1) * len(marks) > UNROLLED_OPS.value:
        raise OpError(loop.op, UNROLLED_OPS.refusal(f"a pipeline of {stages} stages"))
    for edge in (*loop.derived_edges(), *loop.written_edges(EDGES)):
        stage, order, index = marks[edge.consumer]
        if (stage + edge.distance, order, index) <= marks[edge.producer]:
            first = loop.names[edge.producer]
            then = loop.names[edge.consumer]
            raise OpError(
                loop.ops[edge.consumer],
                f"{then} must follow {first} ({edge.kind.lower()} dependence, distance "
                f"{edge.distance}); raise its {STAGE} or its {ORDER}",
                [(loop.ops[edge.producer], f"{first} is here")],
            )
    return [Staged(loop.ops[i], stage) for stage, _, i in sorted(marks, key=lambda m: m[1:])]
