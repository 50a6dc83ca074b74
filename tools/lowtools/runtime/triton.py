"""`lowtools.from_triton`: a kernel that Triton has compiled, with Triton's way to call it."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp

from lowdialect.abi import ArrayView, BoundLaunch, Given, TensorMap, Value, Workspace
from lowdialect.dtypes import size_of
from lowdialect.errors import Error, Position
from lowdialect.low import ResourceOp
from lowdialect.targets.nvptx.tensor_maps import MAP_SWIZZLES
from lowpasses.nvptx.importer.kernel import ParameterSlot, import_entry, parameter_slots
from lowpasses.nvptx.importer.syntax import parse_ptx
from lowtools import text
from lowtools.runtime import arrays as device_arrays
from lowtools.runtime.arguments import check_type, wrong_type
from lowtools.runtime.gpus import load_kernel
from lowtools.runtime.kernel import Kernel, KernelEffects, Triple, check_grid, stream_handle
from lowtools.runtime.tensors import mark_written

if TYPE_CHECKING:
    from lowdialect.sim.grid import Settings

_DTYPES = {
    "fp64": "f64",
    "fp32": "f32",
    "fp16": "f16",
    "fp8e4nv": "f8E4M3FN",
    "fp8e5": "f8E5M2",
    "u1": "i1",
    "u8": "ui8",
    **{f"u{bits}": f"uint{bits}" for bits in (16, 32, 64)},
}
"""Our names for Triton's types, where they differ."""
_FLOAT_FORMATS = {"fp32": "<f", "fp64": "<d", "fp16": "<e"}
_DESCRIPTOR = re.compile(r"tensordesc<(\w+)\[([\d, ]+)\].*")
_TMA_ALIGNMENT = 16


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
    contract = _Contract(
        tuple(_arguments_of(compiled)),
        tuple(parameter_slots(entry)),
        blocks,
        getattr(metadata, "global_scratch_size", 0),
        file.origins(),
    )
    return TritonKernel(module, contract)


@dataclass(frozen=True)
class _Argument:
    """One argument of the Triton function."""

    name: str
    type: str
    """As Triton's signature spells it."""
    divisor: int = 1
    """What the kernel was promised of a number, or of an address."""
    constant: object = field(default=None, compare=False)
    box: tuple[int, ...] = ()
    """For a descriptor that TMA reads: the elements of one copy."""
    swizzle: int = 0

    @property
    def is_array(self) -> bool:
        return self.type.startswith(("*", "tensordesc"))

    def parameters(self, given: Any, flags: int) -> list[Value]:
        """The PTX parameters that it becomes. `given` is a number, or an array's view."""
        if not self.is_array:
            return [self._bits(given)]
        descriptor = _DESCRIPTOR.fullmatch(self.type)
        element = descriptor[1] if descriptor else self.type.lstrip("*k")
        if given.dtype != (dtype := _DTYPES.get(element, element)):
            raise Error(f"{self.name} has dtype {given.dtype}, but the kernel takes {dtype}")
        if not descriptor:
            self._check_divides(f"the address of {self.name}", given.address, self.divisor)
            return [given.address]
        if len(given.shape) != (rank := descriptor[2].count(",") + 1):
            raise Error(f"{self.name} has {len(given.shape)} axes, but its descriptor has {rank}")
        return self._descriptor(given, flags)

    def _descriptor(self, view: ArrayView, flags: int) -> list[Value]:
        if view.strides[-1] != 1 or not prod(view.shape):
            raise Error(f"{self.name} is a descriptor, so it needs elements, and contiguous rows")
        strides = tuple(stride * size_of(view.dtype) for stride in reversed(view.strides))
        self._check_divides(f"the address of {self.name}", view.address, _TMA_ALIGNMENT)
        for stride in strides[1:]:
            self._check_divides(f"a stride of {self.name} in bytes", stride, _TMA_ALIGNMENT)
        sizes = [*view.shape, *view.strides]
        if not self.box:  # With no TMA it is a pointer, with flags for NaN padding and so on.
            return [view.address, *sizes, *[0] * flags, *sizes]
        shape = view.shape[::-1]
        tensor = TensorMap(view.address, view.dtype, shape, strides, self.box[::-1], self.swizzle)
        return [tensor, *sizes]

    def _bits(self, number: object) -> int:
        if self.type in _FLOAT_FORMATS:
            if not isinstance(number, Real):
                raise wrong_type(self.name, number, "a float")
            try:
                return int.from_bytes(struct.pack(_FLOAT_FORMATS[self.type], number), "little")
            except OverflowError:
                raise Error(f"{self.name} is too large for the kernel's {self.type}") from None
        if not isinstance(number, Integral):
            raise wrong_type(self.name, number, "an integer")
        bits = int(self.type[1:])
        least = -(1 << bits - 1) if self.type[0] == "i" and bits > 1 else 0
        if not least <= (value := int(number)) < least + (1 << bits):
            raise Error(f"{self.name} is {value}, which does not fit the kernel's {self.type}")
        self._check_divides(self.name, value, self.divisor)
        return value % 2**64

    def _check_divides(self, what: str, value: int, divisor: int) -> None:
        if value % divisor:
            raise Error(f"{what} is {value}, but the kernel needs a multiple of {divisor}")


def _arguments_of(compiled: Any) -> Iterator[_Argument]:
    source = compiled.src
    if not hasattr(source, "fn"):
        raise Error(f"{compiled.metadata.name} was compiled from IR, which names no arguments")
    maps = iter(getattr(compiled.metadata, "tensordesc_meta", None) or ())
    for index, name in enumerate(source.fn.arg_names):
        type = source.signature.get(name, "constexpr")
        if type == "constexpr" or (index,) in source.constants:
            constant = source.constants.get((index,))
            yield _Argument(name, "constexpr", constant=getattr(constant, "value", constant))
            continue
        pattern = rf"\*\w+|[iu]\d+|{'|'.join(_FLOAT_FORMATS)}|{_DESCRIPTOR.pattern}"
        if not isinstance(type, str) or not re.fullmatch(pattern, type):
            raise Error(f"{name} has the type {type}, which from_triton cannot pass")
        if type.startswith("tensordesc") and (map := next(maps, None)):
            if map.get("fp4_padded"):
                raise Error(f"{name} is a descriptor of padded fp4, which is not simulated")
            swizzle = MAP_SWIZZLES[map["swizzle"]]
            yield _Argument(name, type, box=tuple(map["block_size"]), swizzle=swizzle)
        else:
            promises = dict(source.attrs.get((index,), ()))
            yield _Argument(name, type, promises.get("tt.divisibility", 1))


@dataclass(frozen=True)
class _Contract:
    """What Triton's launcher knows of a kernel, beside its PTX."""

    arguments: tuple[_Argument, ...]
    slots: tuple[ParameterSlot, ...]
    blocks: int
    """In the cluster that runs one program."""
    scratch_bytes: int
    """For each block."""
    origins: Mapping[int, Position]
    """The Python line of each line of PTX."""

    def named(self, given: Sequence[Any]) -> dict[_Argument, Any]:
        """The run-time arguments. The constants may be passed too, as to the Triton function."""
        wanted = [each for each in self.arguments if each.type != "constexpr"]
        if len(given) == len(wanted):
            return dict(zip(wanted, given, strict=True))
        if len(given) != len(self.arguments):
            names = ", ".join(each.name for each in wanted)
            raise Error(f"the kernel takes {len(wanted)} arguments ({names}), not {len(given)}")
        pairs = list(zip(self.arguments, given, strict=True))
        for each, value in pairs:
            if each not in wanted and getattr(value, "value", value) != each.constant:
                raise Error(f"{each.name} is {value}, but was compiled as {each.constant}")
        return {each: value for each, value in pairs if each in wanted}

    def bind(self, given: Mapping[_Argument, Any], grid: Triple, resources: int) -> BoundLaunch:
        """`resources` is how many the kernel has, since it drops the last ones if it uses none."""
        for flags in (2, 1):  # Triton 3.6 has no flag for tf32.
            values = [x for each, value in given.items() for x in each.parameters(value, flags)]
            if len(values) + 2 == len(self.slots):
                break
        else:
            cause = f"the arguments do not make the {len(self.slots)} parameters of the PTX"
            raise Error(f"{cause}; this release of Triton passes them in a way that is not known")
        # Triton adds two pointers: to scratch memory, and to a profiler's.
        scratch = self.scratch_bytes * prod(grid)
        values += [Workspace(scratch, zeroed=False) if scratch else 0, 0]
        pairs = list(zip(self.slots, values, strict=True))
        pointers = [value for slot, value in pairs if slot.is_resource][:resources]
        return BoundLaunch(grid, (*pointers, *(x for slot, x in pairs if not slot.is_resource)))


class TritonKernel(Kernel):
    """A kernel from Triton. `grid` counts programs, as it does there."""

    def __init__(self, module: ModuleOp, contract: _Contract) -> None:
        super().__init__(module)
        self._contract = contract
        positions = (op.position for op in self._first_kernel.walk() if isinstance(op, ResourceOp))
        self._resources = max(positions, default=-1) + 1

    def __reduce__(self) -> tuple[object, ...]:
        return _from_text, (text.print_ir(self.module, locations=True), self._contract)

    def effects(self, given: Sequence[Given]) -> KernelEffects:
        has_constants = len(given) == len(self._contract.arguments)
        passed = self._contract.arguments if has_constants else self._contract.named(given)
        written = [place for place, each in enumerate(passed) if each.name in self._written]
        return KernelEffects([], written, ())

    def launch(
        self, arguments: tuple[Any, ...], grid: Sequence[int] | None, stream: int | None = None
    ) -> None:
        from lowtools.runtime.image import Image

        given = self._contract.named(arguments)
        arrays = _arrays_among(given)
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
        given = self._contract.named(arguments)
        arrays = _arrays_among(given)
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
                if (origin := self._contract.origins.get(at.line))
            )
            raise

    @cached_property
    def _written(self) -> set[str]:
        from lowpasses.nvptx.emit.written_resources import written_resources

        arrays = [x.name for x in self._contract.arguments if x.is_array]
        return {
            arrays[index] for index in written_resources(self._first_kernel) if index < len(arrays)
        }

    def _bind(
        self,
        given: Mapping[_Argument, Any],
        grid: Sequence[int] | None,
        addresses: Mapping[str, int],
    ) -> BoundLaunch:
        check_grid(grid)
        shape = self._raw_grid(grid and [grid[0] * self._contract.blocks, *grid[1:]])
        views = {
            each: _view_of(each.name, value)._replace(address=addresses[each.name])
            for each, value in given.items()
            if each.is_array
        }
        return self._contract.bind({**given, **views}, shape, self._resources)


def _base_of(value: Any) -> Any:
    """The array of one of Triton's `TensorDescriptor`s. Anything else stays as it is."""
    return value.base if hasattr(value, "block_shape") else value


def _arrays_among(given: Mapping[_Argument, Any]) -> dict[str, Any]:
    return {each.name: _base_of(value) for each, value in given.items() if each.is_array}


def _view_of(name: str, value: Any) -> ArrayView:
    view = device_arrays.placement_of(_base_of(value), name).view()
    if _base_of(value) is value:
        return view
    if getattr(value, "padding", "zero") != "zero" or getattr(value, "round_f32_to_tf32", False):
        raise Error(f"{name} pads with NaN or rounds to tf32, which from_triton cannot pass")
    return view._replace(shape=tuple(value.shape), strides=tuple(value.strides))


def _from_text(ir: str, contract: _Contract) -> Kernel:
    return TritonKernel(text.parse(ir, "<pickled kernel>"), contract)
