"""`-t schedule`, `-t report` and `-t timeline`."""

import json
from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from lowtools.report.brief import brief, printable
from lowtools.report.facts import facts_of
from lowtools.report.page import page
from lowtools.report.subjects import subjects_of

_REPORT_VERSION = 1


@dataclass(frozen=True)
class ScheduleTarget(Target):
    """Each kernel's plan, buffers and roles on one screen, with every wait and its reason."""

    name = "schedule"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        views = []
        for subject in subjects_of(module):
            target = f" for {subject.target}" * bool(subject.target)
            sizes = subject.spelled_sizes
            views.append(f"@{subject.name}{target}{sizes and ', '}{sizes}\n{brief(subject)}\n")
        output.write(printable("\n".join(views)))


@dataclass(frozen=True)
class ReportTarget(Target):
    """JSON on each kernel: its plan, its loops against their bounds, and why each wait is there."""

    name = "report"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        kernels = [facts_of(subject)[0] for subject in subjects_of(module)]
        output.write(json.dumps({"version": _REPORT_VERSION, "kernels": kernels}, indent=2) + "\n")


@dataclass(frozen=True)
class TimelineTarget(Target):
    """One HTML page that draws each kernel's op schedule and tile map."""

    name = "timeline"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        output.write(page(subjects_of(module)))
