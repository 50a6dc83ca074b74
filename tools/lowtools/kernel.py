"""`lowtools.compile`, and the kernel that it gives."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from lowdialect import low
from lowdialect.abi import Abi, Launch
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error, suggest
from lowdialect.low.names import spell_value
from lowdialect.low.predicates import violated
from lowpasses.compile import CompilePass
from lowtools import text
from lowtools.cuda import arrays as device_arrays
from lowtools.cuda.arrays import HOST, Placement
from lowtools.text.options import configure

if TYPE_CHECKING:
    from lowdialect.sim.grid import Settings
    from lowtools.cuda.launch import LoadedKernel, PreparedLaunch

Triple = tuple[int, int, int]
_REMEMBERED_LAUNCHES = 1024


def compile(
    source: str | os.PathLike[str] | ModuleOp, *, name: str | None = None, **options: Any
) -> Kernel:
    """Compile IR text, a file or a module, at any level, with the options of `low-compile`.

    `name` picks one of several kernels. A module that is passed in is left as it was.
    """
    if isinstance(source, ModuleOp):
        module = source.clone()
    elif isinstance(source, str):
        module = text.parse(source, "<source>")
    else:
        module = text.parse(text.read_source(source), os.fspath(source))
    text.verify(module)
    compile_pass(options).apply(Context(), module)
    text.verify(module)
    return Kernel(module, name)


def compile_pass(options: Mapping[str, Any]) -> CompilePass:
    """`low-compile` with these options, checked as if they were typed on a command line."""

    def words(value: object) -> list[str]:
        return list(map(str, value if isinstance(value, tuple | list) else [value]))

    if options.get("until") is not None:
        raise Error("a kernel must be compiled to the end; to stop early, use low-opt")
    given = [(key, words(value)) for key, value in options.items() if value is not None]
    return configure(CompilePass, given)


class Kernel:
    """A finished kernel. Call it with the source function's arguments.

    NumPy arrays run in the simulator. PyTorch and CuPy arrays run on their GPU, on the library's
    current stream, with no copy. A hand-written kernel takes an array for each resource, and then
    an integer for each argument.
    """

    def __init__(self, module: ModuleOp, name: str | None = None) -> None:
        self.module = module
        self._op = _find_kernel(module, name)
        try:
            self._abi = Abi.from_layout(self._op.layout)
        except Error as error:
            raise OpError(self._op, error.message) from None
        self._loaded: dict[int, LoadedKernel] = {}
        self._launches: dict[tuple[object, ...], PreparedLaunch] = {}

    @property
    def _is_ptx(self) -> bool:
        """Whether a later compiler allocates its registers."""
        return not any(kind.capacity for kind in self._op.table.register_classes)

    @property
    def name(self) -> str:
        """The entry point in `assembly` and `binary`."""
        from lowpasses.emit.ptx import entry_name

        return entry_name(self._op) if self._is_ptx else self._op.exported_name

    @property
    def block(self) -> Triple | None:
        return self._op.workgroup_size

    @property
    def grid(self) -> Triple | None:
        """None where it depends on the arrays, or is left to the caller."""
        if self._abi is None:
            return self._op.workgroup_count
        return None if any(axis.axis for axis in self._abi.grid) else self._abi.grid_for({})

    @cached_property
    def assembly(self) -> str:
        """PTX, or AMDGPU assembly."""
        if self._is_ptx:
            from lowpasses.emit.ptx import emit_ptx

            return emit_ptx([self._op])
        from lowpasses.emit.amdgpu import emit_assembly

        return emit_assembly(self.module)

    @cached_property
    def binary(self) -> bytes:
        """A cubin, or an AMD code object."""
        if self._is_ptx:
            from lowpasses.emit import cubin

            return cubin.assemble(self.assembly, self._op.processor.name).code
        from lowpasses.emit.amdgpu import CodeObjectTarget

        return CodeObjectTarget().emit_bytes(Context(), self.module)

    def __call__(
        self, *arguments: Any, grid: Sequence[int] | None = None, stream: int | None = None
    ) -> None:
        """`grid` is for a hand-written kernel with no `workgroup_count`; `stream` is a handle."""
        arrays = [argument for argument in arguments if not _is_scalar(argument)]
        placements = tuple(map(device_arrays.placement_of, arrays))
        if (ordinal := device_arrays.common_device(placements)) == HOST:
            return self.simulate(*arguments, grid=grid)
        if stream is None:
            stream = device_arrays.current_stream(arrays[0], ordinal)
        key = placements, stream, *filter(_is_scalar, arguments), grid and tuple(grid)
        if (launch := self._launches.get(key)) is None:
            if len(self._launches) >= _REMEMBERED_LAUNCHES:
                self._launches.clear()
            launch = self._launches[key] = self._prepare(arguments, placements, grid, stream)
        launch(arrays[0])

    def simulate(
        self, *arguments: Any, grid: Sequence[int] | None = None, settings: Settings | None = None
    ) -> None:
        """Run on NumPy arrays. `settings` vary the order of warps, and watch the run."""
        from lowdialect.sim.launch import simulate, simulate_raw

        self._check_call(arguments, grid)
        if self._abi is not None:
            return simulate(self._op, self._abi, arguments, settings)
        values = [int(each) if _is_scalar(each) else each for each in arguments]
        simulate_raw(self._op, self._raw_grid(grid), values, settings)

    def _prepare(
        self,
        arguments: Sequence[Any],
        placements: Sequence[Placement],
        grid: Sequence[int] | None,
        stream: int,
    ) -> PreparedLaunch:
        from lowtools.cuda.driver import device
        from lowtools.cuda.image import Image
        from lowtools.cuda.launch import LoadedKernel, PreparedLaunch

        if not self._is_ptx:
            raise Error(f"a kernel for {self._op.processor.name} runs only in the simulator")
        self._check_call(arguments, grid)
        if self._abi is not None:
            launch = self._abi.bind([placement.view() for placement in placements])
        else:
            scalars = map(int, filter(_is_scalar, arguments))
            launch = Launch(self._raw_grid(grid), (*(p.address for p in placements), *scalars))
        if (ordinal := placements[0].ordinal) not in self._loaded:
            self._loaded[ordinal] = LoadedKernel(Image.of(self._op), device(ordinal))
        return PreparedLaunch(self._loaded[ordinal], launch, stream)

    def _check_call(self, arguments: Sequence[Any], grid: Sequence[int] | None) -> None:
        op, kinds = self._op, [_is_scalar(argument) for argument in arguments]
        if op.workgroup_size is None:
            raise OpError(op, "a kernel needs a workgroup_size to run; add one to its header")
        if self._abi is not None:
            if any(kinds) or grid is not None:
                raise Error(f"{self.name} takes only arrays, and derives its own grid")
            return
        if kinds != (wanted := self._scalar_parameters()):
            listed = ", ".join("an integer" if is_scalar else "an array" for is_scalar in wanted)
            raise Error(f"{self.name} takes {listed or 'nothing'}")
        self._check_numbers([int(each) for each in arguments if _is_scalar(each)])

    def _check_numbers(self, numbers: Sequence[int]) -> None:
        op, registers = self._op, self._op.body.blocks[0].args
        names = [spell_value(each, f"argument {each.index}") for each in registers]
        # A register of four words stands for a buffer, so it takes an array.
        scalars = [each for each in registers if low.register_type(each).count < 4]
        values = dict(zip((each.index for each in scalars), numbers, strict=False))
        for index, number in values.items():
            type = low.register_type(registers[index])
            bits = op.table.classes[type.kind].bits * type.count
            if not -(1 << bits - 1) <= number < 1 << bits:
                raise OpError(op, f"{names[index]} is {number}, which does not fit in {bits} bits")
        for predicate in violated(op.preconditions, [values.get(n, 0) for n in range(len(names))]):
            given = ", ".join(f"{names[index]} = {number}" for index, number in values.items())
            raise OpError(op, f"{given} breaks `where {predicate.spell(names.__getitem__)}`")

    def _scalar_parameters(self) -> list[bool]:
        """For each parameter of a hand-written kernel, whether it is a number."""
        if not self._is_ptx:
            from lowdialect.targets.amdgpu.inputs import kernarg_layout

            return [not slot.is_pointer for slot in kernarg_layout(self._op)]
        if "nvptx.b64" in self._op.table.classes:
            from lowdialect.targets.nvptx.checks import check_plain_launch

            check_plain_launch(self._op)
        entry = self._op.body.blocks[0]
        indices = [op.position for op in entry.ops if isinstance(op, low.ResourceOp)]
        return [False] * (max(indices, default=-1) + 1) + [True] * len(entry.args)

    def _raw_grid(self, grid: Sequence[int] | None) -> Triple:
        stated, cluster = self._op.workgroup_count, self._op.cluster_size or (1, 1, 1)
        if not (given := grid or stated) or len(given) > 3 or min(given) < 1:
            raise Error(f"{self.name} needs a grid of one to three positive numbers")
        x, y, z = shape = (*given, 1, 1)[:3]
        if stated not in (None, shape) or any(
            n % side for n, side in zip(shape, cluster, strict=True)
        ):
            raise OpError(self._op, f"a grid of {list(shape)} does not suit this kernel's header")
        return x, y, z


def _is_scalar(argument: object) -> bool:
    return isinstance(argument, Integral)


def _find_kernel(module: ModuleOp, name: str | None) -> low.KernelDefOp:
    kernels = [op for op in module.ops if isinstance(op, low.KernelDefOp)]
    names = [kernel.exported_name for kernel in kernels]
    matching = [k for k in kernels if name in (None, k.exported_name, k.symbol)]
    if not kernels:
        raise Error("the source has no matmul and no kernel")
    if not matching:
        raise Error(f"the source has no kernel named {name}{suggest(str(name), names)}")
    if len(matching) > 1:
        raise Error(f"the source has several kernels; name one of {', '.join(names)}")
    return matching[0]
