"""`amdgpu-lock`: declares a function finished."""

from dataclasses import dataclass

from xdsl.dialects.builtin import StringAttr

from lowpasses.amdgpu.backend.functions import BackEndPass, Function, require_allocated


@dataclass(frozen=True)
class LockPass(BackEndPass):
    """Mark allocated code `allocation(fixed) schedule(locked)`, after which no pass changes it."""

    name = "amdgpu-lock"

    def run(self, function: Function) -> None:
        require_allocated(function, self.name)
        function.allocation = StringAttr("fixed")
        function.schedule = StringAttr("locked")
