"""A GPU, as the code that CUDA and HIP share sees it.

All GPUs are numbered in one range, so that an array's place is one integer: CUDA's count from 0,
and HIP's from `FIRST_HIP`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, NamedTuple

HOST = -1
FIRST_HIP = 1 << 10

Outcome = tuple[Any, ...]
"""A status, which is 0 for success, and then the value if the call has one."""
DriverCall = Callable[..., Outcome]


class DriverCalls(NamedTuple):
    """The calls that both drivers have. Arguments are as for CUDA's, less those that are flags."""

    allocate: DriverCall
    free: DriverCall
    allocate_on_stream: DriverCall
    free_on_stream: DriverCall
    fill_words_on_stream: DriverCall
    upload: DriverCall
    download: DriverCall
    copy: DriverCall
    synchronize: DriverCall
    create_stream: DriverCall
    """One that does not wait for the default stream."""
    synchronize_stream: DriverCall
    destroy_stream: DriverCall
    begin_capture: DriverCall
    """In relaxed mode, so that other threads may go on."""
    end_capture: DriverCall
    destroy_graph: DriverCall
    instantiate_graph: DriverCall
    launch_graph: DriverCall
    destroy_instance: DriverCall
    create_event: DriverCall
    record_event: DriverCall
    elapsed_milliseconds: DriverCall
    destroy_event: DriverCall


class Device(ABC):
    """A GPU. Make `calls` only inside `current()`."""

    ordinal: int
    name: str
    num_sms: int
    shared_bytes: int
    calls: DriverCalls

    @property
    @abstractmethod
    def target(self) -> str:
        """The best target that it runs."""

    @cached_property
    def options(self) -> dict[str, Hashable]:
        """The options of `low-compile` that give this GPU's own limits, and any fitted rates."""
        from lowtools.runtime.rates import stored_rates  # The disk cache is slow to import.

        options: dict[str, Hashable] = {
            "compute_units": self.num_sms,
            "shared_bytes": self.shared_bytes,
        }
        return options | ({"rates": rates} if (rates := stored_rates(self.name)) else {})

    @abstractmethod
    def runs(self, processor: str) -> bool:
        """Whether it can load a kernel that was compiled for `processor`."""

    @abstractmethod
    def current(self) -> AbstractContextManager[None]:
        """Directs this thread's calls to this GPU."""

    @abstractmethod
    def checked(self, outcome: Outcome, doing: str) -> Any:
        """The value of a call, or an `Error` that says what failed."""


def describe_place(ordinal: int) -> str:
    if ordinal == HOST:
        return "the host"
    return f"GPU {ordinal}" if ordinal < FIRST_HIP else f"AMD GPU {ordinal - FIRST_HIP}"
