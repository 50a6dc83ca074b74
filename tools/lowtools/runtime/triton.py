"""`lowtools.from_triton`: a kernel that Triton has compiled, with Triton's way to call it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp

from lowdialect.abi import BoundLaunch, Given
from lowdialect.errors import Error
from lowdialect.low import ResourceOp
from lowpasses.nvptx.importer.kernel import import_entry, parameter_slots
from lowpasses.nvptx.importer.syntax import parse_ptx
from lowtools import text
from lowtools.arguments import check_type, wrong_type
from lowtools.runtime import arrays as device_arrays
from lowtools.runtime.gpus import load_kernel
from lowtools.runtime.kernel import Kernel, KernelEffects, check_grid, stream_handle
from lowtools.runtime.tensors import mark_written
from lowtools.runtime.triton_signature import (
    TritonArgument,
    TritonSignature,
    arguments_of,
    arrays_among,
)

if TYPE_CHECKING:
    from lowdialect.sim.grid import Settings


def from_triton(compiled: Any) -> Kernel:
    """Import the PTX of what `triton.compile` gave for an NVIDIA target.

    Call the kernel with the Triton function's run-time arguments, and `grid=`. An array serves as a
    tensor descriptor. NumPy arrays run in the simulator, which reports races and bad accesses.
    """
    if not all(hasattr(compiled, each) for each in ("asm", "metadata", "src")):
        raise wrong_type("compiled", compiled, "a kernel from triton.compile")
    metadata = compiled.metadata
    if "ptx" not in compiled.asm:
        raise Error(f"{metadata.name} has no PTX; compile it for an NVIDIA target")
    if getattr(metadata, "profile_scratch_size", 0):
        raise Error(f"{metadata.name} is instrumented for a profiler; compile it without that")
    name = f"{metadata.name}.ptx"
    path = getattr(compiled, "metadata_group", {}).get(name, name)
    file = parse_ptx(compiled.asm["ptx"], str(path))
    (entry,) = file.entries
    blocks = metadata.num_ctas
    if blocks > 1:  # Some releases leave the cluster to the launch.
        entry.directives.setdefault(".reqnctapercluster", [blocks])
    module = ModuleOp([import_entry(file, entry, metadata.shared)])
    text.verify(module)
    signature = TritonSignature(
        tuple(arguments_of(compiled)),
        tuple(parameter_slots(entry)),
        blocks,
        getattr(metadata, "global_scratch_size", 0),
        file.origins(),
    )
    return TritonKernel(module, signature)


class TritonKernel(Kernel):
    """A kernel from Triton. `grid` counts programs, as it does there."""

    def __init__(self, module: ModuleOp, signature: TritonSignature) -> None:
        super().__init__(module)
        self._triton = signature
        positions = (op.position for op in self._first_kernel.walk() if isinstance(op, ResourceOp))
        self._resources = max(positions, default=-1) + 1

    def __reduce__(self) -> tuple[object, ...]:
        return _from_text, (text.print_ir(self.module, locations=True), self._triton)

    def effects(self, given: Sequence[Given]) -> KernelEffects:
        has_constants = len(given) == len(self._triton.arguments)
        passed = self._triton.arguments if has_constants else self._triton.named(given)
        written = [place for place, each in enumerate(passed) if each.name in self._written]
        return KernelEffects([], written, ())

    def launch(
        self, arguments: tuple[Any, ...], grid: Sequence[int] | None, stream: int | None = None
    ) -> None:
        from lowtools.runtime.image import Image

        given = self._triton.named(arguments)
        arrays = arrays_among(given)
        places = tuple(map(device_arrays.fingerprint, arrays.values(), arrays))
        if (ordinal := device_arrays.common_device(places)) == device_arrays.HOST:
            return self.simulate(*arguments, grid=grid)
        first = next(iter(arrays.values()))
        stream = device_arrays.current_stream(first, ordinal) if stream is None else stream
        addresses = {x: device_arrays.placement_of(array, x).address for x, array in arrays.items()}
        launch = self._bind(given, grid, addresses)
        if ordinal not in self._loaded:
            self._loaded[ordinal] = [load_kernel(Image.of(self._first_kernel), ordinal)]
        self._loaded[ordinal][0].prepare(launch, stream_handle(stream))(first)
        for name in self._written:
            mark_written(arrays[name])

    def simulate(
        self, *arguments: Any, grid: Sequence[int] | None = None, settings: Settings | None = None
    ) -> None:
        """A fault also names the lines of Python that its instructions came from."""
        from lowdialect.sim import Fault, Settings
        from lowdialect.sim.launch import simulate_bound

        check_type("settings", settings, Settings | None, "a lowdialect.sim.Settings or None")
        given = self._triton.named(arguments)
        arrays = arrays_among(given)
        for name, array in arrays.items():
            device_arrays.check_numpy(array, name, "a NumPy array, as the simulator takes those")
        try:
            simulate_bound(
                self._first_kernel, arrays, lambda at: self._bind(given, grid, at), settings
            )
        except Fault as fault:
            places = dict.fromkeys(at for at in (fault.position, *dict(fault.notes)) if at)
            fault.notes += tuple(
                (origin, f"line {at.line} of the PTX comes from here")
                for at in places
                if (origin := self._triton.origins.get(at.line))
            )
            raise

    @cached_property
    def _written(self) -> set[str]:
        from lowpasses.nvptx.emit.written_resources import written_resources

        arrays = [x.name for x in self._triton.arguments if x.is_array]
        return {
            arrays[index] for index in written_resources(self._first_kernel) if index < len(arrays)
        }

    def _bind(
        self,
        given: Mapping[TritonArgument, Any],
        grid: Sequence[int] | None,
        addresses: Mapping[str, int],
    ) -> BoundLaunch:
        check_grid(grid)
        shape = self._raw_grid(grid and [grid[0] * self._triton.blocks, *grid[1:]])
        return self._triton.bind(given, addresses, shape, self._resources)


def _from_text(ir: str, signature: TritonSignature) -> Kernel:
    return TritonKernel(text.parse(ir, "<pickled kernel>"), signature)
