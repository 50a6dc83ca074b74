"""The HIP runtime, and what it says about a device."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from typing import Any

from lowdialect.errors import Error
from lowdialect.targets.amdgpu.chips import CHIPS, TARGETS
from lowtools.runtime.device import FIRST_HIP, Device, DriverCall, DriverCalls, Outcome
from lowtools.runtime.hip.library import open_library

# From hip_runtime_api.h.
_STREAM_NON_BLOCKING = 1
_CAPTURE_RELAXED = 2
_MULTIPROCESSOR_COUNT = 63
_MAX_SHARED_MEMORY_PER_BLOCK = 74
# HIP 6 changed `hipDeviceProp_t`, and renamed the call that fills it. Both start with the name.
_ARCHITECTURE_OFFSETS = {"hipGetDevicePropertiesR0600": 1160, "hipGetDeviceProperties": 396}
_PROPERTIES_BYTES = 4096


class HipRuntime:
    """The functions of `libamdhip64` that we call. Each gives an `Outcome`, but for `launch`."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        handle = c_void_p
        self.count_devices = self._giving(c_int, "hipGetDeviceCount")
        self.get_device = self._giving(c_int, "hipGetDevice")
        self.set_device = self._plain("hipSetDevice", c_int)
        self.get_attribute = self._giving(c_int, "hipDeviceGetAttribute", c_int, c_int)
        self.load_module = self._giving(handle, "hipModuleLoadData", c_char_p)
        self.get_function = self._giving(handle, "hipModuleGetFunction", handle, c_char_p)
        self.launch = self._function(
            "hipModuleLaunchKernel", handle, *[c_uint] * 7, handle, c_void_p, c_void_p
        )
        create_stream = self._giving(handle, "hipStreamCreateWithFlags", c_uint)
        begin_capture = self._plain("hipStreamBeginCapture", handle, c_int)
        instantiate = self._giving(
            handle, "hipGraphInstantiate", handle, c_void_p, c_char_p, c_size_t
        )
        self.calls = DriverCalls(
            allocate=self._giving(c_void_p, "hipMalloc", c_size_t),
            free=self._plain("hipFree", c_void_p),
            allocate_on_stream=self._giving(c_void_p, "hipMallocAsync", c_size_t, handle),
            free_on_stream=self._plain("hipFreeAsync", c_void_p, handle),
            fill_words_on_stream=self._plain(
                "hipMemsetD32Async", c_void_p, c_int, c_size_t, handle
            ),
            upload=self._plain("hipMemcpyHtoD", c_void_p, c_void_p, c_size_t),
            download=self._plain("hipMemcpyDtoH", c_void_p, c_void_p, c_size_t),
            copy=self._plain("hipMemcpyDtoD", c_void_p, c_void_p, c_size_t),
            synchronize=self._plain("hipDeviceSynchronize"),
            create_stream=lambda: create_stream(_STREAM_NON_BLOCKING),
            synchronize_stream=self._plain("hipStreamSynchronize", handle),
            destroy_stream=self._plain("hipStreamDestroy", handle),
            begin_capture=lambda stream: begin_capture(stream, _CAPTURE_RELAXED),
            end_capture=self._end_capture(),
            destroy_graph=self._plain("hipGraphDestroy", handle),
            instantiate_graph=lambda graph: instantiate(graph, None, None, 0),
            launch_graph=self._plain("hipGraphLaunch", handle, handle),
            destroy_instance=self._plain("hipGraphExecDestroy", handle),
            create_event=self._giving(handle, "hipEventCreate"),
            record_event=self._plain("hipEventRecord", handle, handle),
            elapsed_milliseconds=self._giving(c_float, "hipEventElapsedTime", handle, handle),
            destroy_event=self._plain("hipEventDestroy", handle),
        )

    def _function(self, name: str, *parameters: type, result: type = c_int) -> Any:
        try:
            return ctypes.CFUNCTYPE(result, *parameters)((name, self._library))
        except AttributeError:
            raise Error(f"this HIP runtime has no {name}; install ROCm 6 or later") from None

    def _plain(self, name: str, *parameters: type) -> DriverCall:
        function = self._function(name, *parameters)
        return lambda *arguments: (function(*arguments),)

    def _giving(self, value_type: Any, name: str, *parameters: type) -> DriverCall:
        """A function whose first parameter points to where it puts its value."""
        function = self._function(name, c_void_p, *parameters)

        def call(*arguments: object) -> Outcome:
            value = value_type()
            return function(ctypes.byref(value), *arguments), value.value or 0

        return call

    def _end_capture(self) -> DriverCall:
        function = self._function("hipStreamEndCapture", c_void_p, c_void_p)

        def call(stream: int) -> Outcome:
            graph = c_void_p()
            return function(stream, ctypes.byref(graph)), graph.value

        return call

    def error_name(self, status: int) -> str:
        return str(self._function("hipGetErrorName", c_int, result=c_char_p)(status).decode())

    def checked(self, outcome: Outcome, doing: str) -> Any:
        if status := outcome[0]:
            # HIP keeps the status, and PyTorch would take it for that of its own next launch.
            self._function("hipGetLastError")()
            reason = self._function("hipGetErrorString", c_int, result=c_char_p)(status).decode()
            name = self.error_name(status)
            raise Error(f"{doing} failed: {name if reason == name else f'{reason} ({name})'}")
        return outcome[1] if len(outcome) > 1 else None

    def identify(self, index: int) -> tuple[str, str]:
        """A GPU's name, and its processor with features, such as `gfx942:sramecc+:xnack-`."""
        newest, older = _ARCHITECTURE_OFFSETS
        call = newest if hasattr(self._library, newest) else older
        properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
        outcome = self._plain(call, c_void_p, c_int)(properties, index)
        self.checked(outcome, f"opening AMD GPU {index}")
        architecture = properties.raw[_ARCHITECTURE_OFFSETS[call] :].partition(b"\0")[0]
        return properties.value.decode(errors="replace"), architecture.decode(errors="replace")


@cache
def runtime() -> HipRuntime:
    """The runtime, if it has a GPU; or an error that says what is missing."""
    hip = HipRuntime(open_library())
    status, count = hip.count_devices()
    if status or not count:
        reason = hip.error_name(status) if status else "HIP counts none"
        raise Error(f"no AMD GPU can be used here ({reason}); run in the simulator")
    return hip


class HipDevice(Device):
    """An AMD GPU."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self.index = ordinal - FIRST_HIP
        self.runtime = runtime()
        self.calls = self.runtime.calls
        name, architecture = self.runtime.identify(self.index)
        self.processor = architecture.partition(":")[0]
        self.name = name or self.processor  # Some drivers have no name for a GPU.
        self.num_sms = self._ask(_MULTIPROCESSOR_COUNT)
        self.shared_bytes = self._ask(_MAX_SHARED_MEMORY_PER_BLOCK)

    def _ask(self, attribute: int) -> int:
        return int(
            self.checked(self.runtime.get_attribute(attribute, self.index), "asking the GPU")
        )

    @property
    def target(self) -> str:
        """Its own processor, or else the generic one of its generation."""
        usable = [chip for chip in TARGETS if self.runs(chip.name)]
        if not usable:
            names = ", ".join(chip.name for chip in TARGETS)
            raise Error(f"{self.name} is a {self.processor}, but the AMD targets are {names}")
        return min(usable, key=lambda chip: chip.is_generic).name

    def runs(self, processor: str) -> bool:
        own = CHIPS.get(self.processor)
        wanted = CHIPS.get(processor)
        if own is None or wanted is None:
            return False
        return wanted is own or (wanted.is_generic and wanted.isa is own.isa and not own.successor)

    @contextmanager
    def current(self) -> Iterator[None]:
        before = self.checked(self.runtime.get_device(), "asking for the current GPU")
        if before != self.index:
            self.checked(self.runtime.set_device(self.index), "choosing the GPU")
        try:
            yield
        finally:
            if before != self.index:
                self.runtime.set_device(before)

    def checked(self, outcome: Outcome, doing: str) -> Any:
        return self.runtime.checked(outcome, doing)
