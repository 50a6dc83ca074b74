"""Which kernels of a module make up one call, and the signature that they share."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from lowdialect import low
from lowdialect.abi import Abi
from lowdialect.diagnostics import errors_at
from lowdialect.errors import Error, suggest
from lowdialect.signature import Signature


def abi_of(kernel: low.KernelDefOp) -> Abi | None:
    with errors_at(kernel):
        return Abi.from_layout(kernel.layout)


def signature_of(steps: Sequence[low.KernelDefOp]) -> Signature | None:
    """The signature that these kernels share; None for a hand-written kernel."""
    abis = list(filter(None, map(abi_of, steps)))
    with errors_at(steps[0]):
        return Signature(abis) if abis else None


class Callee(NamedTuple):
    """The kernels that one call runs, in order."""

    name: str
    steps: list[low.KernelDefOp]

    def is_named(self, name: str | None) -> bool:
        return name in (None, self.name, *(step.symbol for step in self.steps))


def callees_of(module: ModuleOp) -> list[Callee]:
    found: dict[object, tuple[str, list[tuple[int, low.KernelDefOp]]]] = {}
    for op in module.ops:
        if isinstance(op, low.KernelDefOp):
            if (abi := abi_of(op)) is not None and abi.call.steps > 1:
                found.setdefault(abi.source, (abi.source, []))[1].append((abi.call.step, op))
            else:
                found[op] = op.exported_name, [(0, op)]
    return [
        Callee(name, [op for _, op in sorted(steps, key=lambda step: step[0])])
        for name, steps in found.values()
    ]


def find_kernels(module: ModuleOp, name: str | None) -> list[low.KernelDefOp]:
    callees = callees_of(module)
    names = [callee.name for callee in callees]
    matching = [callee for callee in callees if callee.is_named(name)]
    if not callees:
        raise Error("the source has no linalg op and no kernel")
    if not matching:
        raise Error(f"the source has no kernel named {name}{suggest(str(name), names)}")
    if len(matching) > 1:
        raise Error(f"the source has several kernels; name one of {', '.join(names)}")
    return matching[0].steps
