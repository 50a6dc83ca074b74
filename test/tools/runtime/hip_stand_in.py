"""What `Inputs/hip_stand_in.c` does with each call: two GPUs that are the simulator.

As on a GPU, work waits in its stream until the host asks for it, and new memory is not zero. A
kernel's parameters are read as HIP reads them, by the metadata in the code object. The simulator
takes IR and not machine code, so it runs the kernel from which those same bytes were assembled.
"""

import ctypes
import os
import re
import shutil
import struct
import subprocess
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from lowdialect.low.amdgpu.inputs import kernarg_layout
from lowdialect.sim.launch import simulate_raw
from lowdialect.targets.amdgpu.chips import CHIPS
from lowpasses.amdgpu.emit.llvm_tools import find_tool

LAUNCH_MILLISECONDS = 5
_WORDS = ctypes.POINTER(ctypes.c_uint64)
_HANDLER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, _WORDS, ctypes.c_int, _WORDS)
_handlers = []
"""They must outlive the tests, since an array may be freed as late as the process's end."""


def build(folder):
    """Compile the library, with the headers of `$ROCM_PATH` or else the system's."""
    roots = [os.environ.get("ROCM_PATH", "/opt/rocm"), "/usr"]
    found = [root for root in roots if Path(root, "include/hip/hip_runtime_api.h").exists()]
    if not (found and shutil.which("cc")):
        pytest.skip("needs a C compiler and HIP's headers (Debian: libamdhip64-dev)")
    source = Path(__file__).parent / "Inputs" / "hip_stand_in.c"
    library = folder / "hip_stand_in.so"
    flags = ["-shared", "-fPIC", "-D__HIP_PLATFORM_AMD__", f"-I{found[0]}/include"]
    subprocess.run(["cc", *flags, "-Werror=missing-prototypes", source, "-o", library], check=True)
    return library


class StandIn:
    """Each method that the library calls takes the current device, and then the call's words."""

    def __init__(self, library):
        self._library = ctypes.CDLL(str(library))
        _handlers.append(handler := _HANDLER(self._handle))
        slot = ctypes.c_void_p.in_dll(self._library, "stand_in_handler")
        slot.value = ctypes.cast(handler, ctypes.c_void_p).value
        self.sources = {}
        """The kernel that each code object was assembled from."""
        self.memory = {}
        self.objects = {0: []}
        """By handle. A stream or a graph is a list of work; 0 is the default stream."""
        self._handles = count(1 << 40)  # They do not fit an `int`.
        self._captures = {}
        self._freed = []
        self._clock = 0
        self._timed = False

    def reset(self, architecture):
        name = (ctypes.c_char * 64).in_dll(self._library, "stand_in_architecture")
        name.value = architecture.encode()
        self.processor = architecture.partition(":")[0]
        self.failures = []
        self.launches = []
        self.loads = 0
        self.borrowed = 0

    def _handle(self, name, words, size, answer):
        try:
            answer[0] = getattr(self, name.decode())(*words[:size]) or 0
        except Exception as failure:
            self.failures.append(failure)
            return 1
        return 0

    def _new(self, value):
        self.objects[handle := next(self._handles)] = value
        return handle

    def _enqueue(self, stream, work):
        self._captures.get(stream, self.objects[stream]).append(work)

    def _bytes(self, address, size=None):
        """From a device address to the end of its allocation, or `size` of that."""
        start = max(each for each in list(self.memory) if each <= address)
        rest = self.memory[start][address - start :]
        assert len(rest) >= (size or 1), f"{address:#x} and {size} bytes lie outside any allocation"
        return rest[:size]

    def compute_units(self, device):
        return 4

    def lds_bytes(self, device):
        return CHIPS[self.processor].shared_bytes if self.processor in CHIPS else 1 << 16

    def allocate(self, device, size):
        raw = np.full(size + 256, 0xA5, np.uint8)
        aligned = raw[-raw.ctypes.data % 256 :][:size]
        address = next(self._handles) << 20 & (1 << 47) - 1 | 1 << 46  # Not one of the host's.
        self.memory[address] = aligned
        return address

    def free(self, device, address):
        self._freed.append(address)  # `hipFree` waits for all work, which the next wait does here.

    def free_on_stream(self, device, address, stream):
        self.borrowed += 1
        if stream not in self._captures:  # A graph keeps its memory.
            self._enqueue(stream, lambda: self.memory.pop(address))

    def fill(self, device, address, value, words, stream):
        self._enqueue(stream, lambda: self._bytes(address, 4 * words).view("u4").fill(value))

    def upload(self, device, to, source, size):
        ctypes.memmove(self._bytes(to, size).ctypes.data, source, size)

    def download(self, device, to, source, size):
        self.drain(device, 0)
        ctypes.memmove(to, self._bytes(source, size).ctypes.data, size)

    def copy(self, device, to, source, size):
        self.drain(device, 0)
        self._bytes(to, size)[...] = self._bytes(source, size)

    def load(self, device, image):
        sections, entry_bytes, entries = struct.unpack("<40xQ10xHH", ctypes.string_at(image, 62))
        code = ctypes.string_at(image, sections + entry_bytes * entries)
        command = [find_tool("llvm-readelf"), "--notes", "-"]
        notes = subprocess.run(command, input=code, capture_output=True, check=True).stdout.decode()
        self.loads += 1
        return self._new(SimpleNamespace(device=device, kernel=self.sources[code], notes=notes))

    def find(self, device, module, name):
        module = self.objects[module]
        assert re.search(rf"\.name: +{ctypes.string_at(name).decode()}\n", module.notes)
        slots = re.findall(r"\.offset: +(\d+)\s+\.size: +(\d+)", module.notes)
        return self._new(SimpleNamespace(slots=[tuple(map(int, x)) for x in slots], **vars(module)))

    def launch(self, device, function, gx, gy, gz, bx, by, bz, lds, stream, parameters):
        function = self.objects[function]
        assert (device, (bx, by, bz), lds) == (function.device, function.kernel.workgroup_size, 0)
        pointers = (ctypes.c_void_p * len(function.slots)).from_address(parameters)
        kernarg = {
            offset: int.from_bytes(ctypes.string_at(pointer, size), "little")
            for (offset, size), pointer in zip(function.slots, pointers, strict=True)
        }
        self.launches.append(SimpleNamespace(device=device, stream=stream))
        self._enqueue(stream, partial(self._simulate, function.kernel, (gx, gy, gz), kernarg))

    def _simulate(self, kernel, grid, kernarg):
        self._clock += LAUNCH_MILLISECONDS
        if self._timed:
            return
        values = [
            self._bytes(kernarg[slot.offset]) if slot.is_pointer else kernarg[slot.offset]
            for slot in kernarg_layout(kernel)
        ]
        simulate_raw(kernel, grid, values)

    def create_queue(self, device):
        return self._new([])

    def drain(self, device, stream):
        assert stream not in self._captures
        queue = self.objects[stream]
        while queue:
            queue.pop(0)()

    def synchronize(self, device):
        streams = [handle for handle, each in list(self.objects.items()) if isinstance(each, list)]
        for stream in reversed(streams):
            self.drain(device, stream)
        while self._freed:
            del self.memory[self._freed.pop()]

    def destroy(self, device, handle):
        assert not isinstance(each := self.objects.pop(handle), list) or not each

    def begin_capture(self, device, stream):
        self._captures[stream] = []

    def end_capture(self, device, stream):
        return self._new(tuple(self._captures.pop(stream)))

    def instantiate(self, device, graph):
        return self._new(self.objects[graph])

    def replay(self, device, instance, stream):
        self._enqueue(stream, partial(self._time, self.objects[instance]))

    def _time(self, graph):
        """Only the timer replays graphs, and it does so too often for them to be simulated."""
        self._timed = True
        try:
            for work in graph:
                work()
        finally:
            self._timed = False

    def create_event(self, device):
        return self._new(None)

    def record(self, device, event, stream):
        self._enqueue(stream, lambda: self.objects.update({event: self._clock}))

    def elapsed(self, device, start, stop):
        return self.objects[stop] - self.objects[start]
