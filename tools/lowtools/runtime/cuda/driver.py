"""The CUDA driver, and what it says about a device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from lowdialect.errors import Error
from lowdialect.targets.nvptx.chips import TARGETS
from lowtools.runtime.device import Device, DriverCalls, Outcome

_FIRST_WITH_GREEN_CONTEXTS = 12040


@cache
def driver() -> Any:
    """The initialised `cuda.bindings.driver`, or an error that says what is missing."""
    try:
        from cuda.bindings import driver as bindings
    except ImportError:
        raise Error(
            "running on a GPU needs cuda-bindings; install lowdialect's `cuda` extra, "
            "or run in the simulator"
        ) from None
    try:
        (status,) = bindings.cuInit(0)
    except Exception:  # The bindings raise their own types when libcuda is absent.
        raise Error(
            "no NVIDIA driver is installed here; install one, or run in the simulator"
        ) from None
    if status:
        raise Error(f"no NVIDIA GPU can be used here ({status.name}); run in the simulator")
    return bindings


def checked(outcome: Outcome, doing: str) -> Any:
    """The value of a driver call, which comes after its status."""
    if outcome[0]:
        _, reason = driver().cuGetErrorString(outcome[0])
        raise Error(f"{doing} failed: {reason.decode()} ({outcome[0].name})")
    return outcome[1] if len(outcome) > 1 else None


def _shared_calls(cu: Any) -> DriverCalls:
    return DriverCalls(
        allocate=cu.cuMemAlloc,
        free=cu.cuMemFree,
        allocate_on_stream=cu.cuMemAllocAsync,
        free_on_stream=cu.cuMemFreeAsync,
        fill_words_on_stream=cu.cuMemsetD32Async,
        upload=cu.cuMemcpyHtoD,
        download=cu.cuMemcpyDtoH,
        copy=cu.cuMemcpyDtoD,
        synchronize=cu.cuCtxSynchronize,
        create_stream=lambda: cu.cuStreamCreate(int(cu.CUstream_flags.CU_STREAM_NON_BLOCKING)),
        synchronize_stream=cu.cuStreamSynchronize,
        destroy_stream=cu.cuStreamDestroy,
        begin_capture=lambda stream: cu.cuStreamBeginCapture(
            stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        ),
        end_capture=cu.cuStreamEndCapture,
        destroy_graph=cu.cuGraphDestroy,
        instantiate_graph=lambda graph: cu.cuGraphInstantiate(graph, 0),
        launch_graph=cu.cuGraphLaunch,
        destroy_instance=cu.cuGraphExecDestroy,
        create_event=lambda: cu.cuEventCreate(0),
        record_event=cu.cuEventRecord,
        elapsed_milliseconds=cu.cuEventElapsedTime,
        destroy_event=cu.cuEventDestroy,
    )


class CudaDevice(Device):
    """An NVIDIA GPU, with the primary context that PyTorch and CuPy use too."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self.calls = _shared_calls(driver())
        self._handle = checked(driver().cuDeviceGet(ordinal), f"opening GPU {ordinal}")
        self.context = checked(driver().cuDevicePrimaryCtxRetain(self._handle), "starting CUDA")
        name = checked(driver().cuDeviceGetName(256, self._handle), "naming the GPU")
        self.name = name.partition(b"\0")[0].decode()
        self.capability = tuple(self._ask(f"COMPUTE_CAPABILITY_{n}") for n in ("MAJOR", "MINOR"))
        self.num_sms = self._ask("MULTIPROCESSOR_COUNT")
        self.shared_bytes = self._ask("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")

    def _ask(self, name: str) -> int:
        attribute = getattr(driver().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(
            checked(driver().cuDeviceGetAttribute(attribute, self._handle), "asking the GPU")
        )

    @property
    def target(self) -> str:
        """That of its compute capability, or else the oldest."""
        oldest = TARGETS[0]
        if self.capability < oldest.compute_capability:
            raise Error(f"{self.name} is older than {oldest.name}, the oldest target")
        own = (chip for chip in TARGETS if chip.compute_capability == self.capability)
        return next(own, oldest).name

    def runs(self, processor: str) -> bool:
        """The driver compiles PTX for any later GPU, unless its target ends in `a`."""
        is_portable = processor.startswith("sm_") and not processor.endswith("a")
        is_later = any(
            x.name == processor and x.compute_capability > self.capability for x in TARGETS
        )
        return (is_portable and not is_later) or processor == self.target

    def sms_of(self, stream: int) -> int:
        """How many SMs a stream can use, which in a green context is only some."""
        cu = driver()
        if checked(cu.cuDriverGetVersion(), "asking the driver") < _FIRST_WITH_GREEN_CONTEXTS:
            return self.num_sms
        green = checked(cu.cuStreamGetGreenCtx(stream), "asking for the stream's context")
        if not int(green):
            return self.num_sms
        outcome = cu.cuGreenCtxGetDevResource(green, cu.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM)
        return int(checked(outcome, "counting the stream's SMs").sm.smCount)

    @contextmanager
    def current(self) -> Iterator[None]:
        checked(driver().cuCtxPushCurrent(self.context), "entering the CUDA context")
        try:
            yield
        finally:
            driver().cuCtxPopCurrent()

    def checked(self, outcome: Outcome, doing: str) -> Any:
        return checked(outcome, doing)
