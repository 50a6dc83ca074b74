"""`lowtools.compile`, and the kernel that it gives."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from lowdialect import low
from lowdialect.abi import Abi, Call, Launch
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error, suggest
from lowdialect.low.names import spell_value
from lowdialect.low.predicates import violated
from lowdialect.signature import Signature
from lowpasses.compile import CompilePass
from lowtools import text
from lowtools.cuda import arrays as device_arrays
from lowtools.cuda.arrays import HOST, Placement
from lowtools.text.options import configure

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from lowdialect.sim.grid import Settings
    from lowtools.cuda.launch import LoadedKernel, PreparedLaunch

Triple = tuple[int, int, int]
_REMEMBERED_LAUNCHES = 1024


def compile(
    source: str | os.PathLike[str] | ModuleOp,
    *,
    name: str | None = None,
    tune: bool | Executor = False,
    **options: Any,
) -> Kernel:
    """Compile IR text, a file or a module, at any level, with the options of `low-compile`.

    `name` picks one of several kernels. A module that is passed in is left as it was. With
    `tune`, the planner's best few plans are timed on GPU 0, and the fastest is used. They compile
    in a process pool, or on `tune` itself if that is an executor.
    """
    if isinstance(source, ModuleOp):
        module = source.clone()
    elif isinstance(source, os.PathLike):
        module = text.parse(text.read_source(source), os.fspath(source))
    elif not isinstance(source, str):
        raise Error(f"compile takes IR text, a Path or a ModuleOp, not {type(source).__name__}")
    elif os.path.isfile(source):
        raise Error(f"a str is taken as IR text; to read the file, pass Path({source!r})")
    else:
        module = text.parse(source, "<source>")
    text.verify(module)
    steps = compile_pass(options)
    if tune:
        from lowtools.tuning import check_tunable, tuned_plan

        check_tunable(module)
        given = tuple((key, value) for key, value in vars(steps).items() if key in options)
        module = text.parse(tuned_plan(text.print_ir(module), given, tune), "<tuned plan>")
    steps.apply(Context(), module)
    text.verify(module)
    return Kernel(module, name)


def compile_pass(options: Mapping[str, Any]) -> CompilePass:
    """`low-compile` with these options, checked as if they were typed on a command line."""

    def words(value: object) -> list[str]:
        return list(map(str, value if isinstance(value, tuple | list) else [value]))

    if options.get("until") is not None:
        raise Error("a kernel must be compiled to the end; to stop early, use low-opt")
    given = [(key, words(value)) for key, value in options.items() if value is not None]
    return configure(CompilePass, given, bare_is_none=False)


class Kernel:
    """A finished kernel. Call it with the source function's arguments.

    NumPy arrays run in the simulator. PyTorch and CuPy arrays run on their GPU, on the library's
    current stream, with no copy. A hand-written kernel takes an array for each resource, and then
    an integer for each argument.

    A function with several matmuls has a kernel for each, and a call runs them in order. `assembly`
    and `binary` then hold them all, while `name`, `grid` and `block` are those of the first.
    """

    def __init__(self, module: ModuleOp, name: str | None = None) -> None:
        self.module = module
        self._ops = _find_kernels(module, name)
        self._op, self._abi = self._ops[0], _abi_of(self._ops[0])
        self._signature = (
            signature_of(self._ops) if self._abi and self._abi.call != Call() else None
        )
        self._loaded: dict[int, list[LoadedKernel]] = {}
        self._launches: dict[tuple[object, ...], list[PreparedLaunch]] = {}
        self._allocations: dict[tuple[object, ...], list[tuple[tuple[int, ...], str]]] = {}

    @property
    def _is_ptx(self) -> bool:
        return self._op.table.back_end == "nvptx"

    def _require_emitter(self) -> None:
        if (table := self._op.table).back_end is None:
            raise OpError(self._op, f"{table.key} has no back end here; emit it from `module`")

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
        self._require_emitter()
        if self._is_ptx:
            from lowpasses.emit.ptx import emit_ptx

            return emit_ptx(self._ops)
        from lowpasses.emit.amdgpu import emit_assembly

        return emit_assembly(self.module)

    @cached_property
    def binary(self) -> bytes:
        """A cubin, or an AMD code object."""
        self._require_emitter()
        if self._is_ptx:
            from lowpasses.emit import cubin

            return cubin.assemble(self.assembly, self._op.processor.name).code
        from lowpasses.emit.amdgpu import CodeObjectTarget

        return CodeObjectTarget().emit_bytes(Context(), self.module)

    def __call__(
        self, *arguments: Any, grid: Sequence[int] | None = None, stream: int | None = None
    ) -> Any:
        """Gives what the source returns: nothing, an array, or a tuple of arrays.

        Results and temporaries are allocated like the first array, unless they are all passed after
        the arguments. `grid` is for a hand-written kernel with no `workgroup_count`; `stream` is a
        handle.
        """
        if self._signature is not None:
            arguments = self._completed(self._signature, arguments, stream)
        else:
            _check_plain_values(arguments, grid)
        arrays = [argument for argument in arguments if not _is_scalar(argument)]
        placements = tuple(map(device_arrays.placement_of, arrays))
        if (ordinal := device_arrays.common_device(placements)) == HOST:
            return self.simulate(*arguments, grid=grid)
        if stream is None:
            stream = device_arrays.current_stream(arrays[0], ordinal)
        key = placements, stream, *filter(_is_scalar, arguments), grid and tuple(grid)
        if (launches := self._launches.get(key)) is None:
            if len(self._launches) >= _REMEMBERED_LAUNCHES:
                self._launches.clear()
            launches = self._launches[key] = self._prepare(arguments, placements, grid, stream)
        for launch in launches:
            launch(arrays[0])
        return self._signature and _results(self._signature, arguments)

    def simulate(
        self, *arguments: Any, grid: Sequence[int] | None = None, settings: Settings | None = None
    ) -> Any:
        """Run on NumPy arrays. `settings` vary the order of warps, and watch the run."""
        from lowdialect.sim.launch import simulate, simulate_raw, simulate_steps

        self._check_call(arguments, grid)
        if (signature := self._signature) is not None:
            arguments = self._completed(signature, arguments, None)
            simulate_steps(self._ops, signature, arguments, settings)
            return _results(signature, arguments)
        if self._abi is not None:
            return simulate(self._op, self._abi, arguments, settings)
        values = [int(each) if _is_scalar(each) else each for each in arguments]
        return simulate_raw(self._op, self._raw_grid(grid), values, settings)

    def _completed(
        self, signature: Signature, arguments: tuple[Any, ...], stream: int | None
    ) -> tuple[Any, ...]:
        """The caller's arrays, and then the results and temporaries."""
        if len(arguments) == len(signature.arguments):
            return arguments
        if len(arguments) != signature.passed or not arguments:
            names = ", ".join(each.name for each in signature.arguments[: signature.passed])
            raise Error(
                f"the kernel takes {signature.passed} arrays ({names}), not {len(arguments)}"
            )
        placements = tuple(map(device_arrays.placement_of, arguments))
        key = tuple(placement.shape for placement in placements)
        if (wanted := self._allocations.get(key)) is None:
            if len(self._allocations) >= _REMEMBERED_LAUNCHES:
                self._allocations.clear()
            wanted = self._allocations[key] = signature.to_allocate([p.view() for p in placements])
        # A library may hand a freed temporary out again at once, but only in its stream's order.
        with device_arrays.using_stream(arguments[0], stream):
            return *arguments, *(device_arrays.empty_like(arguments[0], *each) for each in wanted)

    def _prepare(
        self,
        arguments: Sequence[Any],
        placements: Sequence[Placement],
        grid: Sequence[int] | None,
        stream: int,
    ) -> list[PreparedLaunch]:
        from lowtools.cuda.driver import device
        from lowtools.cuda.image import Image
        from lowtools.cuda.launch import LoadedKernel, PreparedLaunch

        if not self._is_ptx:
            raise Error(f"a kernel for {self._op.processor.name} runs only in the simulator")
        self._check_call(arguments, grid)
        views = [placement.view() for placement in placements]
        if self._signature is not None:
            launches = self._signature.bind(views)
        elif self._abi is not None:
            launches = [self._abi.bind(views)]
        else:
            scalars = map(int, filter(_is_scalar, arguments))
            launches = [Launch(self._raw_grid(grid), (*(p.address for p in placements), *scalars))]
        if (ordinal := placements[0].ordinal) not in self._loaded:
            self._loaded[ordinal] = [
                LoadedKernel(Image.of(op), device(ordinal)) for op in self._ops
            ]
        pairs = zip(self._loaded[ordinal], launches, strict=True)
        return [PreparedLaunch(kernel, launch, stream) for kernel, launch in pairs]

    def _check_call(self, arguments: Sequence[Any], grid: Sequence[int] | None) -> None:
        op, kinds = self._op, [_is_scalar(argument) for argument in arguments]
        if op.workgroup_size is None:
            raise OpError(op, "a kernel needs a workgroup_size to run; add one to its header")
        if self._abi is not None:
            if any(kinds) or grid is not None:
                raise Error(f"{self.name} takes only arrays, and derives its own grid")
            return
        _check_plain_values(arguments, grid)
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
        if self._op.table.back_end == "amdgpu":
            from lowdialect.targets.amdgpu.inputs import kernarg_layout

            return [not slot.is_pointer for slot in kernarg_layout(self._op)]
        if self._is_ptx:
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


def _check_plain_values(arguments: Sequence[object], grid: object) -> None:
    """What only a hand-written kernel is given."""
    if any(isinstance(argument, float | np.floating) for argument in arguments):
        raise Error("a kernel takes a float as its bits, such as np.float32(2).view(np.uint32)")
    if grid is not None and not (isinstance(grid, Sequence) and all(map(_is_scalar, grid))):
        raise Error(f"grid takes a list of integers, such as [4, 2], not {grid!r}")


def _results(signature: Signature, arrays: Sequence[Any]) -> Any:
    results = tuple(arrays[index] for index in signature.call.returns)
    return results[0] if len(results) == 1 else results or None


def _abi_of(kernel: low.KernelDefOp) -> Abi | None:
    try:
        return Abi.from_layout(kernel.layout)
    except Error as error:
        raise OpError(kernel, error.message) from None


def signature_of(steps: Sequence[low.KernelDefOp]) -> Signature | None:
    """None for a hand-written kernel."""
    abis = list(filter(None, map(_abi_of, steps)))
    try:
        return Signature(abis) if abis else None
    except Error as error:
        raise OpError(steps[0], error.message) from None


class Callee(NamedTuple):
    """The kernels that one call runs, in order."""

    name: str
    steps: list[low.KernelDefOp]

    def is_named(self, name: str | None) -> bool:
        return name in (None, self.name, *(step.symbol for step in self.steps))


def callees_of(module: ModuleOp) -> list[Callee]:
    found: dict[object, tuple[str, list[tuple[int, low.KernelDefOp]]]] = {}
    for op in module.ops:
        if isinstance(op, low.KernelDefOp):
            if (abi := _abi_of(op)) is not None and abi.call.steps > 1:
                found.setdefault(abi.source, (abi.source, []))[1].append((abi.call.step, op))
            else:
                found[op] = op.exported_name, [(0, op)]
    return [
        Callee(name, [op for _, op in sorted(steps, key=lambda step: step[0])])
        for name, steps in found.values()
    ]


def _find_kernels(module: ModuleOp, name: str | None) -> list[low.KernelDefOp]:
    callees = callees_of(module)
    names = [callee.name for callee in callees]
    matching = [callee for callee in callees if callee.is_named(name)]
    if not callees:
        raise Error("the source has no matmul and no kernel")
    if not matching:
        raise Error(f"the source has no kernel named {name}{suggest(str(name), names)}")
    if len(matching) > 1:
        raise Error(f"the source has several kernels; name one of {', '.join(names)}")
    return matching[0].steps
