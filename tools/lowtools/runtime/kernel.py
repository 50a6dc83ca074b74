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

from lowdialect.abi import DYNAMIC, ArrayArgument, BoundLaunch, Call, Given
from lowdialect.algorithms.integers import Triple
from lowdialect.compat.constants import global_elements
from lowdialect.diagnostics import OpError, position_of
from lowdialect.dtypes import dtype_name
from lowdialect.errors import Error
from lowdialect.signature import Signature
from lowtools import text
from lowtools.arguments import check_type, wrong_type
from lowtools.runtime import arrays as device_arrays
from lowtools.runtime.arrays import HOST, Placement
from lowtools.runtime.callees import abi_of, find_kernels, signature_of
from lowtools.runtime.dispatch import needs_operator, register_kernel
from lowtools.runtime.gpus import load_kernel
from lowtools.runtime.keywords import as_tuner, compile_pass
from lowtools.runtime.memo import remember
from lowtools.runtime.raw_calls import check_numbers, checked_grid, scalar_parameters
from lowtools.runtime.temporaries import ArrayKind, chosen_temporaries
from lowtools.runtime.tensors import mark_written

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from lowdialect.sim.grid import Settings
    from lowtools.runtime.launch import LoadedKernel, PreparedLaunch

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
    `tune`, the planner's best few plans are timed on the first GPU of the target's vendor, and the
    fastest is used. They compile in a process pool, or on `tune` itself if that is an executor.
    """
    tune = as_tuner(tune)
    check_type("name", name, str | None, "a str or None")
    if isinstance(source, ModuleOp):
        module = source.clone()
    elif isinstance(source, os.PathLike):
        module = text.parse(text.read_source(source), os.fspath(source))
    elif not isinstance(source, str):
        raise wrong_type("source", source, "IR text, a Path or a ModuleOp")
    elif os.path.isfile(source):
        raise Error(f"a str is taken as IR text; to read the file, pass Path({source!r})")
    else:
        module = text.parse(source, "<source>")
    text.verify(module)
    steps = compile_pass(options)
    if tune:
        module = tuned_module(module, options, tune)
        steps = compile_pass({})
    steps.apply(Context(), module)
    text.verify(module)
    return Kernel(module, name)


def tuned_module(module: ModuleOp, options: Mapping[str, Any], tune: bool | Executor) -> ModuleOp:
    """A new module with the plan that is fastest on GPU 0."""
    from lowtools.runtime.tuning import check_tunable, first_gpu_for, tuned_plan

    check_tunable(module)
    steps = compile_pass(options)
    given = tuple((key, value) for key, value in vars(steps).items() if key in options)
    winner = tuned_plan(text.print_ir(module), given, tune, first_gpu_for(steps.target))
    return text.parse(winner, "<tuned plan>")


class KernelEffects(NamedTuple):
    allocated: list[ArrayKind]
    """The shape and type of each array that is added to the arguments."""
    written: list[int]
    returned: Sequence[int]


class Kernel:
    """A finished kernel. Call it with the source function's arguments.

    NumPy arrays run in the simulator. PyTorch and CuPy arrays run on their GPU, on the library's
    current stream, with no copy. A hand-written kernel takes an array for each resource, and then
    an integer for each argument.

    A function may have several kernels, and a call runs them in order. `assembly`
    and `binary` then hold them all, while `name`, `grid` and `block` are those of the first.
    """

    def __init__(self, module: ModuleOp, name: str | None = None) -> None:
        check_type("module", module, ModuleOp, "a ModuleOp")
        check_type("name", name, str | None, "a str or None")
        self.module = module
        self._chosen = name
        self._ops = find_kernels(module, name)
        self._first_kernel = self._ops[0]
        self._name = register_kernel(self, self._first_kernel.exported_name)
        self._abi = abi_of(self._first_kernel)
        self._signature = (
            signature_of(self._ops) if self._abi and self._abi.call != Call() else None
        )
        described = enumerate(self._abi.arguments if self._abi else ())
        self._numbers: dict[int, ArrayArgument] = {n: x for n, x in described if x.is_number}
        self._loaded: dict[int, list[LoadedKernel]] = {}
        self._constants: dict[int, Sequence[Any]] = {}
        self._launches: dict[tuple[object, ...], list[PreparedLaunch]] = {}
        self._allocations: dict[tuple[object, ...], list[ArrayKind]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """A kernel is pickled as its IR. What it has loaded on a GPU stays behind."""
        return _from_text, (text.print_ir(self.module, locations=True), self._chosen)

    @property
    def _is_ptx(self) -> bool:
        return self._first_kernel.table.back_end == "nvptx"

    def _require_emitter(self) -> None:
        if (table := self._first_kernel.table).back_end is None:
            raise OpError(
                self._first_kernel, f"{table.key} has no back end here; emit it from `module`"
            )

    @property
    def name(self) -> str:
        """The entry point in `assembly` and `binary`."""
        from lowpasses.nvptx.emit.ptx import entry_name

        return entry_name(self._first_kernel) if self._is_ptx else self._first_kernel.exported_name

    @property
    def block(self) -> Triple | None:
        return self._first_kernel.workgroup_size

    @property
    def grid(self) -> Triple | None:
        """The blocks along x, y and z. None if that depends on a `?` size or on the caller."""
        if self._abi is None:
            return self._first_kernel.workgroup_count
        sizes = {
            letter: size
            for argument in self._abi.arguments
            for letter, size in zip(argument.axes, argument.shape, strict=True)
            if size != DYNAMIC
        }
        is_static = all(axis.axis in sizes for axis in self._abi.grid if axis.axis)
        return self._abi.grid_for(sizes) if is_static else None

    @cached_property
    def assembly(self) -> str:
        """PTX, or AMDGPU assembly."""
        self._require_emitter()
        if self._is_ptx:
            from lowpasses.nvptx.emit.ptx import emit_ptx

            return emit_ptx(self._ops)
        from lowpasses.amdgpu.emit.assembly import emit_assembly

        return emit_assembly(self.module)

    @cached_property
    def binary(self) -> bytes:
        """A cubin, or an AMD code object."""
        self._require_emitter()
        if self._is_ptx:
            from lowpasses.nvptx.emit.cubin import binary_of

            return binary_of(self._ops)
        from lowpasses.amdgpu.emit.assembly import code_object

        return code_object(self.module)

    @cached_property
    def slowdowns(self) -> tuple[str, ...] | None:
        """The spills and serialised wgmmas that `ptxas` reports. None if no `ptxas` takes it."""
        from lowpasses.nvptx.emit.cubin import slowdowns_of

        found = list(map(slowdowns_of, self._ops))
        return None if None in found else tuple(line for each in found for line in each or ())

    def __call__(
        self, *arguments: Any, grid: Sequence[int] | None = None, stream: int | None = None
    ) -> Any:
        """Gives what the source returns: nothing, an array, or a tuple of arrays.

        Results and temporaries are allocated like the first array, unless they are all passed after
        the arguments. `grid` is for a hand-written kernel with no `workgroup_count`; `stream` is a
        handle.
        """
        check_grid(grid)
        if stream is not None:
            stream = stream_handle(stream)
        if not needs_operator(arguments):
            return self.launch(arguments, grid, stream)
        from lowtools.torch.kernels import call_compiled

        return call_compiled(self._name, list(arguments), grid, stream)

    def effects(self, given: Sequence[Given]) -> KernelEffects:
        """What a call with such arguments does, for a caller that must say so beforehand."""
        signature = self._signature
        is_short = signature is not None and len(given) == signature.passed
        names = self._names or [f"argument {n}" for n in range(len(given))]
        return KernelEffects(
            signature.to_allocate(given) if signature and is_short else [],
            [place for place, name in enumerate(names) if name in self._written],
            signature.call.returns if signature else (),
        )

    def launch(
        self, arguments: tuple[Any, ...], grid: Sequence[int] | None, stream: int | None = None
    ) -> Any:
        """A call that PyTorch need not know of."""
        if self._signature is not None:
            arguments = self._with_own_temporaries(self._signature, arguments, stream)
            arguments = self._completed(self._signature, arguments, stream)
        arrays = self._arrays(arguments)
        places = tuple(map(device_arrays.fingerprint, arrays.values(), arrays))
        if device_arrays.common_device(places) == HOST:
            return self.simulate(*arguments, grid=grid)
        first = next(iter(arrays.values()))
        if stream is None:
            stream = device_arrays.current_stream(first, places[0][0])
        scalars = () if self._abi else tuple(x if _is_scalar(x) else None for x in arguments)
        key = places, stream, scalars, grid and tuple(grid)
        if (launches := self._launches.get(key)) is None:
            launches = self._prepare(arguments, grid, stream)
            remember(self._launches, key, launches, _REMEMBERED_LAUNCHES)
        if self._numbers:
            bits = {n: number.bits(arguments[n]) for n, number in self._numbers.items()}
            for launch in launches:
                launch.with_numbers(first, bits)
        else:
            for launch in launches:
                launch(first)
        for name in self._written:
            mark_written(arrays[name])
        return self._signature and _results(self._signature, arguments)

    def simulate(
        self, *arguments: Any, grid: Sequence[int] | None = None, settings: Settings | None = None
    ) -> Any:
        """Run on NumPy arrays. `settings` vary the order of warps, and watch the run."""
        from lowdialect.sim.grid import Settings
        from lowdialect.sim.launch import simulate, simulate_raw, simulate_steps

        check_type("settings", settings, Settings | None, "a lowdialect.sim.Settings or None")
        check_grid(grid)
        if self._signature is not None:
            arguments = self._with_own_temporaries(self._signature, arguments, None)
        for name, array in self._arrays(arguments).items():
            device_arrays.check_numpy(
                array, name, "an array, as the simulator takes NumPy arrays of numbers"
            )
        self._check_call(arguments, grid)
        if (signature := self._signature) is not None:
            arguments = self._completed(signature, arguments, None)
            simulate_steps(self._ops, signature, arguments, settings)
            return _results(signature, arguments)
        if self._abi is not None:
            return simulate(self._first_kernel, self._abi, arguments, settings)
        values = [int(each) if _is_scalar(each) else each for each in arguments]
        return simulate_raw(self._first_kernel, self._raw_grid(grid), values, settings)

    def _arrays(self, arguments: Sequence[Any]) -> dict[str, Any]:
        """The arguments that must be arrays, by the names that errors give them."""
        if self._abi is not None:
            if not self._abi.passed <= len(arguments) <= len(self._names):
                raise self._abi.wrong_count(self._abi.passed, len(arguments))
            arrays = dict(zip(self._names, arguments, strict=False))
            for index in self._numbers:
                del arrays[self._names[index]]
            return arrays
        arrays = {f"argument {n}": x for n, x in enumerate(arguments) if not _is_scalar(x)}
        for name, value in arrays.items():
            if isinstance(value, float | np.floating):
                hint = "a kernel takes a float as its bits, such as np.float32(2).view(np.uint32)"
                raise Error(f"{name} is {value}, but {hint}")
        return arrays

    def _views(self, arguments: Sequence[Any]) -> list[Given]:
        """Where each array lies. Numbers stay as they are."""
        placements = iter(_placements(self._arrays(arguments)))
        pairs = enumerate(arguments)
        return [x if n in self._numbers else next(placements).view() for n, x in pairs]

    @cached_property
    def _names(self) -> list[str]:
        names = [each.name for each in self._abi.arguments] if self._abi else []
        return [x if names.count(x) == 1 else f"argument {n}" for n, x in enumerate(names)]

    @cached_property
    def _written(self) -> set[str]:
        """The names of the arrays that a call on a GPU may write."""
        if (contract := self._signature or self._abi) is not None:
            pairs = zip(self._names, contract.arguments, strict=False)
            return {name for name, argument in pairs if argument.written}
        if not self._is_ptx:  # Its pointers are loaded from memory, and are not followed.
            return {
                f"argument {n}" for n in range(scalar_parameters(self._first_kernel).count(False))
            }
        from lowpasses.nvptx.emit.written_resources import written_resources

        return {f"argument {index}" for index in written_resources(self._first_kernel)}

    def _with_own_temporaries(
        self, signature: Signature, arguments: tuple[Any, ...], stream: int | None
    ) -> tuple[Any, ...]:
        """If the caller passes temporaries: with just those that the kernels take."""
        first = signature.first_temporary
        least = signature.passed + signature.call.allocated
        if len(arguments) == first or not least <= len(arguments) <= least + signature.call.spare:
            return arguments
        offered = {f"argument {n}": x for n, x in enumerate(arguments[first:], first)}
        wanted = self._wanted(signature, arguments[: signature.passed])[first - signature.passed :]
        places = map(device_arrays.fingerprint, offered.values(), offered)
        kinds = [(tuple(place[3]), dtype_name(place[2])) for place in places]
        with device_arrays.using_stream(like := arguments[first], stream):
            own = [
                device_arrays.empty_like(like, *kind) if place is None else arguments[first + place]
                for kind, place in zip(wanted, chosen_temporaries(wanted, kinds), strict=True)
            ]
        return *arguments[:first], *own

    def _completed(
        self, signature: Signature, arguments: tuple[Any, ...], stream: int | None
    ) -> tuple[Any, ...]:
        """The caller's arrays, then the results and temporaries, and then the constants."""
        if len(arguments) == len(signature.arguments):
            return arguments
        if len(arguments) != signature.passed + signature.call.allocated:
            arguments = (*arguments, *self._allocated(signature, arguments, stream))
        if not signature.call.constants:
            return arguments
        ordinal = _placements(self._arrays(arguments))[0].ordinal
        if ordinal not in self._constants:
            host = [global_elements(self._first_kernel, name) for name in signature.call.constants]
            on_gpu = ordinal != HOST
            self._constants[ordinal] = device_arrays.uploaded(host, ordinal) if on_gpu else host
        return *arguments, *self._constants[ordinal]

    def _allocated(
        self, signature: Signature, arguments: tuple[Any, ...], stream: int | None
    ) -> list[Any]:
        named = self._arrays(arguments)
        if len(arguments) != signature.passed or not named:
            raise signature.steps[0].wrong_count(signature.passed, len(arguments))
        like = next(iter(named.values()))
        wanted = self._wanted(signature, arguments)
        # A library may hand a freed temporary out again at once, but only in its stream's order.
        with device_arrays.using_stream(like, stream):
            return [device_arrays.empty_like(like, *each) for each in wanted]

    def _wanted(self, signature: Signature, passed: tuple[Any, ...]) -> list[ArrayKind]:
        """The results and the temporaries."""
        named = self._arrays(passed)
        key = tuple(each[3] for each in map(device_arrays.fingerprint, named.values(), named))
        if (wanted := self._allocations.get(key)) is None:
            wanted = signature.to_allocate(self._views(passed))
            remember(self._allocations, key, wanted, _REMEMBERED_LAUNCHES)
        return wanted

    def _prepare(
        self,
        arguments: Sequence[Any],
        grid: Sequence[int] | None,
        stream: int,
    ) -> list[PreparedLaunch]:
        from lowtools.runtime.image import Image
        from lowtools.runtime.slowdowns import warn_of_slowdowns

        if self._first_kernel.table.back_end is None:
            raise Error(
                f"a kernel for {self._first_kernel.processor.name} runs only in the simulator"
            )
        self._check_call(arguments, grid)
        placements = _placements(self._arrays(arguments))
        if self._signature is not None:
            launches = self._signature.bind(self._views(arguments))
        elif self._abi is not None:
            launches = [self._abi.bind(self._views(arguments))]
        else:
            scalars = map(int, filter(_is_scalar, arguments))
            addresses = (each.address for each in placements)
            launches = [BoundLaunch(self._raw_grid(grid), (*addresses, *scalars))]
        if (ordinal := placements[0].ordinal) not in self._loaded:
            images = list(map(Image.of, self._ops))
            self._loaded[ordinal] = [load_kernel(image, ordinal) for image in images]
            for op, image in zip(self._ops, images, strict=True):
                warn_of_slowdowns(image, position_of(op))
        pairs = zip(self._loaded[ordinal], launches, strict=True)
        return [kernel.prepare(launch, stream) for kernel, launch in pairs]

    def _check_call(self, arguments: Sequence[Any], grid: Sequence[int] | None) -> None:
        op = self._first_kernel
        if op.workgroup_size is None:
            raise OpError(op, "a kernel needs a workgroup_size to run; add one to its header")
        if self._abi is not None:
            if grid is not None:
                raise Error(f"{self.name} derives its own grid; leave grid out")
            return
        if list(map(_is_scalar, arguments)) != (wanted := scalar_parameters(op)):
            listed = ", ".join("an integer" if is_scalar else "an array" for is_scalar in wanted)
            raise Error(f"{self.name} takes {listed or 'nothing'}")
        check_numbers(op, [int(each) for each in arguments if _is_scalar(each)])

    def _raw_grid(self, grid: Sequence[int] | None) -> Triple:
        return checked_grid(self._first_kernel, self.name, grid)


def _is_scalar(argument: object) -> bool:
    return isinstance(argument, Integral)


def check_grid(grid: object) -> None:
    if grid is not None and not (isinstance(grid, Sequence) and all(map(_is_scalar, grid))):
        raise Error(f"grid takes a list of integers, such as [4, 2], not {grid!r}")


def stream_handle(stream: Any) -> int:
    """An integer, or the `CUstream` of cuda-bindings."""
    if isinstance(stream, bool) or not (_is_scalar(stream) or hasattr(stream, "getPtr")):
        wanted = (
            "a CUDA or HIP stream's handle, such as `.cuda_stream` in PyTorch or `.ptr` in CuPy"
        )
        raise wrong_type("stream", stream, wanted)
    if not 0 <= (handle := int(stream)) < 2**64:
        raise Error(f"stream is {handle}, which is no stream's handle")
    return handle


def _placements(arrays: Mapping[str, Any]) -> list[Placement]:
    return [device_arrays.placement_of(array, name) for name, array in arrays.items()]


def _from_text(ir: str, name: str | None) -> Kernel:
    return Kernel(text.parse(ir, "<pickled kernel>"), name)


def _results(signature: Signature, arrays: Sequence[Any]) -> Any:
    results = tuple(arrays[index] for index in signature.call.returns)
    return results[0] if len(results) == 1 else results or None
