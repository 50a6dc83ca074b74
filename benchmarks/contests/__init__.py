"""Each module has contests of one family, and `SUITES`, which names lists of them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import torch
from timing import Arguments, Launch
from torch import Tensor


class Contest(NamedTuple):
    """One of our kernels against one peer."""

    label: str
    arguments: Callable[[], Arguments]
    ours: Launch
    """Also takes the compiler's options."""
    peer_name: str
    peer: Launch
    reference: Callable[..., Tensor]
    is_also_spaced: bool = False


Entry = Callable[[], Contest]
"""Makes its contest in whichever process runs it, so it must pickle."""


def each(make: Callable[..., Contest], *cases: Iterable[Any]) -> list[Entry]:
    return [partial(make, *case) for case in cases]


def normal(*shape: int, spread: float = 1.0) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16) * spread


def into_last(function: Callable[..., object], **fixed: Any) -> Launch:
    return lambda *arrays, **options: function(*arrays[:-1], out=arrays[-1], **fixed | options)
