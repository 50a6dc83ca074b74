"""What a module has to report on: its schedules, and its finished kernels."""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from lowdialect import low, sched
from lowdialect.errors import Error
from lowdialect.sched.program import programs
from lowdialect.sched.summary import Summary
from lowdialect.tile.control import grid_of
from lowpasses.sched.elision import with_costs
from lowpasses.sched.summary import summarise
from lowpasses.tile.library import SWAP_M_AND_N
from lowtools.report.measurement import Measurement


class Reported(NamedTuple):
    """A kernel or a schedule to report on."""

    name: str
    summary: Summary
    kernel: low.KernelDefOp | None = None
    """None for a schedule whose instructions are not yet selected."""
    problems: tuple[str, ...] = ()
    """What could not be read."""
    is_tile_program: bool = False
    """Its source holds a `tile.grid`, so its axes need not be a matmul's."""
    measured: Measurement | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        partly = "the checker stopped at its limit, so races and deadlocks are not ruled out"
        return self.problems + (partly,) * self.summary.partly_checked + self.summary.reasons

    @property
    def target(self) -> str:
        return self.summary.target if self.kernel is None else self.kernel.processor.name

    @property
    def spelled_sizes(self) -> str:
        sizes = self.as_in_source(dict(self.summary.sizes)).items()
        return " ".join(f"{axis}={'?' if size < 0 else size}" for axis, size in sizes)

    def as_in_source(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """The kernel's sizes under the letters that its source has for them, or the reverse."""
        table = SWAP_M_AND_N if self.summary.why.swapped else {}
        renamed = {axis.translate(table): size for axis, size in sizes.items() if axis.islower()}
        return dict(sorted(renamed.items(), key=lambda item: "mnk".find(item[0])))


def subjects_of(module: ModuleOp) -> list[Reported]:
    found = [
        Reported(_name(each.op), summarise(each), is_tile_program=_has_tile_source(each.op))
        for each in programs(with_costs(module))
    ]
    found += [finished_subject(op) for op in module.ops if isinstance(op, low.KernelDefOp)]
    if not found:
        raise Error("there is no schedule and no kernel to show; add -p 'low-compile{target=...}'")
    return found


def finished_subject(kernel: low.KernelDefOp) -> Reported:
    for op in kernel.parent.ops if kernel.parent else ():
        if isinstance(op, sched.SummaryOp) and op.kernel.data == kernel.symbol:
            summary, problems = op.read()
            return Reported(
                kernel.exported_name, summary, kernel, (*problems,), _has_tile_source(kernel)
            )
    note = "this kernel has no sched.summary, so its plan and its schedule are not known"
    return Reported(kernel.exported_name, Summary(), kernel, (note,))


def _has_tile_source(kernel: Operation) -> bool:
    name = kernel.layout.get("source") if isinstance(kernel, low.KernelDefOp) else _name(kernel)
    siblings = kernel.parent.ops if kernel.parent else ()
    return any(_name(op) == name and grid_of(op) for op in siblings)


def _name(op: Operation) -> str:
    if isinstance(op, sched.KernelOp) and op.launch.source:
        return op.launch.source
    name = op.properties.get("sym_name")
    return name.data if isinstance(name, StringAttr) else "module"
