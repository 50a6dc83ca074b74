"""Finds the copies whose moves would drop lanes that `exec` has switched off.

A slice, a concat or a block argument passes on all lanes of a register, but a move instruction
only those that `exec` has switched on.
"""

from collections import defaultdict

from lowdialect.algorithms.backend.program import MachineStep, RegisterRange, StepKind
from lowdialect.algorithms.flow import plan_forward
from lowdialect.targets.amdgpu.chips import EXEC
from lowpasses.amdgpu.backend.description import Description

_SAVES = ("amdgpu.s_and_saveexec_b64", "amdgpu.s_mov_b64_exec_read")
_RESTORE = "amdgpu.s_mov_b64_exec"
_ALL_LANES = "amdgpu.s_mov_b64_exec.full"


class LaneMasks:
    """Which steps of a function may run with some lanes of `exec` switched off."""

    def __init__(self, code: Description) -> None:
        self.code = code
        self.masked: dict[MachineStep, int] = {}
        """For each step that may run under a mask, a number for the run of steps that share it."""
        self.users: dict[RegisterRange, list[MachineStep]] = defaultdict(list)
        self._full: set[RegisterRange] = set()
        if any(EXEC in row.writes_state for row in code.rows.values()):
            for masked in plan_forward(code.program.successors, any, self._follow):
                self.masked |= masked
            for step in code.program.steps():
                for value in step.uses:
                    self.users[value].append(step)

    def _follow(self, number: int, masked: bool) -> tuple[dict[MachineStep, int], bool]:
        found = {}
        block = self.code.program.blocks[number]
        run = id(block)
        for step in block:
            if masked:
                found[step] = run
            if (row := self.code.rows.get(step)) is None:
                continue
            if row.key in _SAVES:
                (self._full.discard if masked else self._full.add)(step.defs[0])
            if EXEC in row.writes_state:
                restores = row.key == _RESTORE and step.uses[0] in self._full
                masked = not restores and row.key != _ALL_LANES
                run = id(step)
        return found, masked

    def loses_lanes(self, copy: MachineStep) -> bool:
        """Whether the results of a copy under a mask may be read under another."""
        if (run := self.masked.get(copy)) is None:
            return False
        waiting = [copy]
        while waiting:
            step = waiting.pop()
            if step.kind is StepKind.JUMP or self.masked.get(step) != run:
                return True
            if step.kind is StepKind.COPY or step.ties:
                waiting += (user for value in step.defs for user in self.users[value])
        return False
