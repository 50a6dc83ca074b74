"""Whether a call goes straight to its kernel, or by way of an operator of PyTorch's.

Dynamo traces this module, so it holds only Python that Dynamo can follow.
"""

import sys
from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

NAMED_KERNELS = WeakValueDictionary[str, Any]()
"""An operator takes no Python objects, so it finds a kernel here."""


def register_kernel(kernel: object, stem: str) -> str:
    """Its name. A program that makes its kernels in the same order gives them the same names."""
    name = stem
    number = 1
    while NAMED_KERNELS.setdefault(name, kernel) is not kernel:
        number += 1
        name = f"{stem}#{number}"
    return name


def is_traced_by_dynamo() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def needs_operator(arguments: Iterable[Any]) -> bool:
    """Whether PyTorch traces or differentiates the call, or has its tensors on the CPU."""
    if "torch" not in sys.modules:
        return False
    torch = sys.modules["torch"]
    is_watched = (
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch.autograd.forward_ad._current_level >= 0
    )
    tensor = torch.Tensor
    records = torch.is_grad_enabled()
    for each in arguments:
        if type(each) is tensor or isinstance(each, tensor):
            if is_watched or each.is_cpu or (records and each.requires_grad):
                return True
        elif isinstance(each, tuple) and needs_operator(each):
            return True
    return False
