"""How Triton passes a function's arguments as the parameters of its PTX."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from numbers import Integral, Real
from typing import Any

from lowdialect.abi import ArrayView, BoundLaunch, TensorMap, Value, Workspace
from lowdialect.algorithms.integers import Triple
from lowdialect.dtypes import size_of
from lowdialect.errors import Error, Position
from lowdialect.targets.nvptx.tensor_maps import MAP_SWIZZLES
from lowpasses.nvptx.importer.kernel import ParameterSlot
from lowtools.arguments import wrong_type
from lowtools.runtime import arrays as device_arrays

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


@dataclass(frozen=True)
class TritonArgument:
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

    def check_constant(self, given: object) -> None:
        is_array = bool(getattr(given, "shape", ()))
        if is_array or given != self.constant:
            found = "an array" if is_array else given
            raise Error(f"{self.name} is {found}, but was compiled as {self.constant}")

    def parameters(self, given: Any, addresses: Mapping[str, int], flags: int) -> list[Value]:
        """The PTX parameters that it becomes."""
        if not self.is_array:
            return [self._bits(given)]
        view = _view_of(self.name, given)._replace(address=addresses[self.name])
        descriptor = _DESCRIPTOR.fullmatch(self.type)
        element = descriptor[1] if descriptor else self.type.lstrip("*k")
        if view.dtype != (dtype := _DTYPES.get(element, element)):
            raise Error(f"{self.name} has dtype {view.dtype}, but the kernel takes {dtype}")
        if not descriptor:
            self._check_divides(f"the address of {self.name}", view.address, self.divisor)
            return [view.address]
        block = [int(size) for size in descriptor[2].split(",")]
        if (rank := len(view.shape)) != len(block):
            raise Error(f"{self.name} has {rank} axes, but its descriptor has {len(block)}")
        if (stated := list(getattr(given, "block_shape", block))) != block:
            raise Error(f"{self.name} has blocks of {stated}, but the kernel takes {block}")
        return self._descriptor(view, flags)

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


def arguments_of(compiled: Any) -> Iterator[TritonArgument]:
    source = compiled.src
    if not hasattr(source, "fn"):
        raise Error(f"{compiled.metadata.name} was compiled from IR, which names no arguments")
    maps = iter(getattr(compiled.metadata, "tensordesc_meta", None) or ())
    for index, name in enumerate(source.fn.arg_names):
        type = source.signature.get(name, "constexpr")
        if type == "constexpr" or (index,) in source.constants:
            constant = source.constants.get((index,))
            yield TritonArgument(name, "constexpr", constant=getattr(constant, "value", constant))
            continue
        pattern = rf"\*\w+|[iu]\d+|{'|'.join(_FLOAT_FORMATS)}|{_DESCRIPTOR.pattern}"
        if not isinstance(type, str) or not re.fullmatch(pattern, type):
            raise Error(f"{name} has the type {type}, which from_triton cannot pass")
        if type.startswith("tensordesc") and (map := next(maps, None)):
            if map.get("fp4_padded"):
                raise Error(f"{name} is a descriptor of padded fp4, which is not simulated")
            swizzle = MAP_SWIZZLES[map["swizzle"]]
            yield TritonArgument(name, type, box=tuple(map["block_size"]), swizzle=swizzle)
        else:
            promises = dict(source.attrs.get((index,), ()))
            yield TritonArgument(name, type, promises.get("tt.divisibility", 1))


@dataclass(frozen=True)
class TritonSignature:
    """What Triton's launcher knows of a kernel, beside its PTX."""

    arguments: tuple[TritonArgument, ...]
    slots: tuple[ParameterSlot, ...]
    blocks: int
    """In the cluster that runs one program."""
    scratch_bytes: int
    """For each block."""
    origins: Mapping[int, Position]
    """The Python line of each line of PTX."""

    def named(self, given: Sequence[Any]) -> dict[TritonArgument, Any]:
        """The run-time arguments. The constants may be passed too, as to the Triton function."""
        wanted = [each for each in self.arguments if each.type != "constexpr"]
        if len(given) == len(wanted):
            return dict(zip(wanted, given, strict=True))
        if len(given) != len(self.arguments):
            names = ", ".join(each.name for each in wanted)
            raise Error(f"the kernel takes {len(wanted)} arguments ({names}), not {len(given)}")
        pairs = list(zip(self.arguments, given, strict=True))
        for each, value in pairs:
            if each not in wanted:
                each.check_constant(getattr(value, "value", value))
        return {each: value for each, value in pairs if each in wanted}

    def bind(
        self,
        given: Mapping[TritonArgument, Any],
        addresses: Mapping[str, int],
        grid: Triple,
        resources: int,
    ) -> BoundLaunch:
        """`resources` is how many the kernel has, since it drops the last ones if it uses none."""
        for flags in (2, 1):  # Triton 3.6 has no flag for tf32.
            values = [
                x for each, value in given.items() for x in each.parameters(value, addresses, flags)
            ]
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


def _base_of(value: Any) -> Any:
    """The array of one of Triton's `TensorDescriptor`s. Anything else stays as it is."""
    return value.base if hasattr(value, "block_shape") else value


def arrays_among(given: Mapping[TritonArgument, Any]) -> dict[str, Any]:
    return {each.name: _base_of(value) for each, value in given.items() if each.is_array}


def _view_of(name: str, value: Any) -> ArrayView:
    view = device_arrays.placement_of(_base_of(value), name).view()
    if _base_of(value) is value:
        return view
    if getattr(value, "padding", "zero") != "zero" or getattr(value, "round_f32_to_tf32", False):
        raise Error(f"{name} pads with NaN or rounds to tf32, which from_triton cannot pass")
    return view._replace(shape=tuple(value.shape), strides=tuple(value.strides))
