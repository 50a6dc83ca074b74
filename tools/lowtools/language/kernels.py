"""`@ll.kernel`: traces a function for the arguments of a call, compiles it, and launches it."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Executor
from functools import update_wrapper
from typing import Any, NamedTuple

from lowdialect.abi import ArrayArgument, ArrayView, Given
from lowdialect.errors import Error
from lowpasses.builder.language.syntax import source_of
from lowpasses.builder.language.tracer import argument_names
from lowtools import text
from lowtools.language.arguments import NUMBERS, check_own_elements, constant_key, placed
from lowtools.language.captures import Captures
from lowtools.language.traces import StaticAxes, Traces
from lowtools.runtime.arrays import HOST, common_device, current_stream, fingerprint
from lowtools.runtime.dispatch import is_traced_by_dynamo, needs_operator, register_kernel
from lowtools.runtime.kernel import Kernel, compile
from lowtools.runtime.keywords import Options, as_tuner, compile_pass, frozen
from lowtools.runtime.launch import LoadedKernel, PreparedLaunch
from lowtools.runtime.memo import remember
from lowtools.runtime.planned import device_options, loaded_kernels, module_of, plan
from lowtools.runtime.tensors import mark_written

_REMEMBERED_LAUNCHES = 4096
_REMEMBERED_OPTIONS = 256


def kernel(function: Callable[..., None]) -> TileKernel:
    """Marks a function as a kernel in the tile language.

    Positional parameters are arrays, or integers and floats that are passed at launch. Keyword-only
    ones are constants.
    """
    return TileKernel(function)


class _Launch(NamedTuple):
    """All that a repeated call needs."""

    prepared: PreparedLaunch
    written: list[int]
    numbers: list[tuple[int, ArrayArgument]]
    captures: Captures
    kernel: LoadedKernel
    given: Sequence[Given]

    def bits(self, arguments: Sequence[Any]) -> dict[int, int]:
        """Of each number, by its place."""
        return {n: number.bits(arguments[n]) for n, number in self.numbers}


class TileKernel:
    """A function in the tile language, with the options that it is compiled with."""

    def __init__(self, function: Callable[..., None], static: StaticAxes | None = None) -> None:
        """It is compiled for the sizes of the `static` axes, besides those that it needs."""
        source_of(function)  # Its file may change before the first call.
        update_wrapper(self, function)
        self._function = function
        self._count = function.__code__.co_argcount
        self._traces = Traces(function, static or {})
        self._options: Options = ()
        self._tune: bool | Executor = False
        self._launches: dict[Hashable, _Launch] = {}
        self._with_options: dict[Hashable, TileKernel] = {}
        self._name = register_kernel(self, f"{function.__module__}.{function.__qualname__}")
        self._named = self  # A copy with other options keeps the name's owner alive.

    def __repr__(self) -> str:
        return f"<kernel {self._function.__name__}>"

    def options(self, *, tune: bool | Executor | None = None, **options: Any) -> TileKernel:
        """The same kernel with these options of `low-compile`, besides those that it has.

        `tile` gives the sizes that were left to the compiler, in order of appearance. With `tune`,
        the planner's best few plans are timed on the first call's arrays, or on copies of those
        that are written.
        """
        if is_traced_by_dynamo():
            return self._as_operator().options(tune=tune, **options)  # type: ignore[no-any-return]
        key = frozen(options), self._tune if tune is None else as_tuner(tune)
        if (other := self._with_options.get(key)) is None:
            merged = dict(self._options) | dict(key[0])
            compile_pass(merged)
            other = copy.copy(self)
            other._options = tuple(pair for pair in merged.items() if pair[1] is not None)
            other._tune = key[1]
            other._launches = {}
            other._with_options = {}
            remember(self._with_options, key, other, _REMEMBERED_OPTIONS)
        return other

    def ir(self, /, *arguments: Any, **constants: Any) -> str:
        """The `tile` IR as text, which `low-opt` and `low-run` take."""
        return text.print_ir(_KernelCall(self, *self.bound(arguments, constants)).trace.module)

    def compile(self, /, *arguments: Any, **constants: Any) -> Kernel:
        """The finished kernel, for arrays like these. Nothing is written."""
        call = _KernelCall(self, *self.bound(arguments, constants))
        if self._tune:
            return compile(module_of(call.planned()))
        options: dict[str, Any] = dict(call.options)
        return compile(call.trace.module, **options)

    def __call__(self, /, *arguments: Any, **constants: Any) -> None:
        """Run it: arrays of the host in the simulator, and any others on their GPU."""
        if needs_operator((*arguments, *constants.values())):
            self._as_operator()(*arguments, **constants)
        else:
            self.launch(arguments, constants)

    def _as_operator(self) -> Any:
        from lowtools.torch.kernels import KernelOperator

        return KernelOperator(self._name, {"tune": self._tune is not False, **dict(self._options)})

    def written(self, given: Sequence[Given], constants: Mapping[str, Any]) -> list[int]:
        """The places of the arrays that a call with such arguments writes."""
        return self._traces.trace_for(given, constants).written

    def launch(self, arguments: Sequence[Any], constants: Mapping[str, Any]) -> _Launch | None:
        """A call that PyTorch need not know of. Gives what it launched, unless it simulated."""
        if len(arguments) < self._count:
            arguments, constants = self.bound(arguments, constants)
        key: tuple[object, ...] = ()
        like = None
        try:
            for argument in arguments:
                if type(argument) in NUMBERS:
                    key += (type(argument),)
                elif like is None:
                    like = argument
                    key += (place := fingerprint(like, "")), current_stream(like, place[0])
                else:
                    key += (fingerprint(argument, ""),)
            for name in constants:
                key += name, constant_key(constants[name])
            launch = self._launches.get(key)
        except (Error, TypeError):
            # This says which argument is at fault.
            _KernelCall(self, *self.bound(arguments, constants))
            raise
        if launch is None or not launch.captures.are_current():
            call = _KernelCall(self, *self.bound(arguments, constants))
            if call.ordinal == HOST:
                call.simulate()
                return None
            launch = call.prepare(current_stream(like, call.ordinal))
            remember(self._launches, key, launch, _REMEMBERED_LAUNCHES)
        if launch.numbers:
            launch.prepared.with_numbers(like, launch.bits(arguments))
        else:
            launch.prepared(like)
        for index in launch.written:
            mark_written(arguments[index])
        return launch

    def bound(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional arguments and the constants, with their defaults."""
        signature = inspect.signature(self._function, follow_wrapped=False)
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise Error(f"{self._function.__name__}{signature}: {error}") from None
        bound.apply_defaults()
        for name, value in bound.kwargs.items():
            try:
                hash(value)
            except TypeError:
                hint = "arrays are positional parameters, and a list may be a tuple"
                raise Error(f"{name} is a constant, so it must be hashable; {hint}") from None
        return bound.args, bound.kwargs


class _KernelCall:
    """One call's arguments and constants, from which a trace and a plan follow."""

    def __init__(
        self, kernel: TileKernel, arguments: Sequence[Any], constants: Mapping[str, Any]
    ) -> None:
        self._kernel = kernel
        self._arguments = arguments
        self._names = argument_names(kernel._function, len(arguments))
        places = list(map(placed, arguments, self._names))
        self._given = [given for given, _ in places]
        self.ordinal = common_device(tuple((each,) for _, each in places if each is not None))
        self.trace = kernel._traces.trace_for(self._given, constants)
        for index in self.trace.written:
            view = self._given[index]
            assert isinstance(view, ArrayView)
            check_own_elements(view, self._names[index])

    @property
    def options(self) -> Options:
        stated = dict(self._kernel._options)
        known = device_options(self.ordinal) | self.trace.options_for(self._given, stated)
        return tuple((known | stated).items())

    def planned(self) -> str:
        if not (tune := self._kernel._tune):
            return plan(self.trace.module, self.options)
        if self.ordinal == HOST:
            raise Error("tuning times kernels on a GPU, so it takes no NumPy arrays")
        from lowtools.runtime.tuning import tuned_on

        return tuned_on(self._given, self.trace.module, self.options, tune, self.ordinal)

    def simulate(self) -> None:
        if (planned := self.planned()) not in self.trace.simulated:
            self.trace.simulated[planned] = compile(module_of(planned))
        self.trace.simulated[planned].simulate(*self._arguments)

    def prepare(self, stream: int) -> _Launch:
        (loaded,) = loaded_kernels(self.planned(), self.ordinal)
        assert loaded.abi is not None
        prepared = loaded.prepare(loaded.abi.bind(self._given), stream)
        numbers = [(n, each) for n, each in enumerate(loaded.abi.arguments) if each.is_number]
        return _Launch(
            prepared, self.trace.written, numbers, self.trace.captures, loaded, self._given
        )
