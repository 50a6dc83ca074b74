"""One kernel's runs: their arguments, the launches, and the comparisons with its source."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np
from xdsl.dialects.func import FuncOp

from lowdialect import low
from lowdialect.abi import Abi, ArrayArgument
from lowdialect.diagnostics import OpError, warn
from lowdialect.errors import Error, suggest
from lowdialect.sim.evaluator.scalars import Array
from lowdialect.sim.launch import check_products
from lowtools.cli.run import npy
from lowtools.cli.run.coverage import never_ran
from lowtools.cli.run.devices import Gpu, Simulator
from lowtools.cli.run.flags import Flags, parse_number
from lowtools.cli.run.traced import TracedCall
from lowtools.reference import arrays, expectation
from lowtools.reference.sizes import Case, Tiling, further_cases
from lowtools.reference.source import Reference
from lowtools.reference.tile_program import reference_of
from lowtools.report.brief import brief, printable
from lowtools.report.measurement import Measurement
from lowtools.report.stalls import describe_cost, describe_measurement
from lowtools.report.subjects import Reported, finished_subject
from lowtools.runtime.callees import callees_of, signature_of
from lowtools.runtime.kernel import Kernel

_AFFORDABLE_STEPS = 600
"""The most steps of the main loop that a further run may simulate, unless the first took more."""


def say(text: str) -> None:
    print(printable(text), flush=True)


class Trial:
    """The runs of one kernel. Making it checks the flags against the kernel, and reads inputs."""

    def __init__(self, kernel: Kernel, symbol: str, flags: Flags) -> None:
        self._kernel = kernel
        self._flags = flags
        callees = callees_of(kernel.module)
        self._name, self._steps = next(each for each in callees if each.steps[0].symbol == symbol)
        self._op = self._steps[0]
        self._signature = signature_of(self._steps)
        self._subject = finished_subject(self._op)
        self._names = self._argument_names()
        self._given = self._read_inputs()
        self._read_numbers()
        self._reference = self._find_reference()
        self._arrays: list[Array] = []
        self._first_expected: list[Array] = []
        self._sizes: dict[str, int] = {}
        self._free_axes: set[str] = set()
        if self._signature is not None:
            asked = self._subject.as_in_source(flags.sizes) | self._signature.static_sizes()
            defaults = (
                self._reference.default_sizes(timed=flags.is_timed) if self._reference else {}
            )
            self._sizes = arrays.choose_sizes(
                self._signature.arguments,
                self._given,
                asked,
                timed=flags.is_timed,
                defaults=defaults,
            )
            self._sizes = self._signature.derived_sizes(self._sizes)
            given = "".join(self._signature.arguments[index].axes for index in self._given)
            self._free_axes = set(self._sizes) - {*asked, *given}
        for key in flags.outputs:
            self._index(key)

    @property
    def sizes(self) -> dict[str, int]:
        return self._subject.as_in_source(self._sizes)

    def array(self, key: str) -> Array:
        """An argument, by name or index, as the run left it."""
        return self._arrays[self._index(key)]

    def run(self, device: Simulator | Gpu) -> None:
        flags = self._flags
        shape = self._spelled(self._sizes)
        say(f"@{self._name} for {self._op.processor.name}{shape and ', '}{shape}")
        if flags.show_schedule:
            say("\n".join(f"{brief(finished_subject(step))}\n" for step in self._steps))
        else:
            for step in self._steps:
                for reason in finished_subject(step).summary.reasons:
                    say(f"note: {reason}")
        if isinstance(device, Simulator):  # Loading it onto a GPU warns by itself.
            for message in self._kernel.slowdowns or ():
                warn(self._op, message)
        verdicts = self._first_run(device)
        if self._reference is not None:
            self._further_runs(device, self._reference)
        self._report_coverage(device)
        say("\n".join(verdicts))  # Last, so that "ok" stands only once every run has passed.
        if flags.bench and isinstance(device, Gpu):
            seconds = device.time(self._kernel, self._arrays, flags.scalars, flags.grid)
            say(self._speed(seconds))

    def trace(self, device: Gpu, traced: TracedCall) -> list[Reported]:
        """Check the stamped kernels as the plain ones were, time both, and read the stamps."""
        flags = self._flags
        made = self._make_arrays()  # As they were before the first run.
        plain = partial(device.time, self._kernel, made, (), None)
        stamped = partial(device.time, traced.kernel, [*made, *traced.empty_logs()], (), None)
        # A busy GPU's clock drifts, and this order favours neither.
        first, second, third, fourth = plain(), stamped(), stamped(), plain()
        plain_seconds = (first + fourth) / 2
        traced_seconds = (second + third) / 2
        logs = traced.empty_logs()
        device.run_warm(traced.kernel, made, logs)
        device.run(traced.kernel, [*made, *traced.empty_logs()], (), None)
        if self._reference is not None:
            try:
                list(self._comparisons(made, self._first_expected, self._noise(self._sizes)))
            except Error as error:
                error.notes += ((None, "in the traced run"),)
                raise
            say("the traced run agrees with NumPy")
        blank = Measurement(device.name, flags.trace_block, (), plain_seconds, traced_seconds)
        say(describe_cost(blank))
        subjects = []
        for step, groups in zip(self._steps, traced.read(logs), strict=True):
            measured = replace(blank, groups=groups)
            say(f"\n{describe_measurement(step.symbol, measured)}")
            subjects.append(finished_subject(step)._replace(measured=measured))
        if not any(each.measured and each.measured.groups for each in subjects):
            raise OpError(self._op, "the traced block ran no op, so there is nothing to draw")
        return subjects

    def _first_run(self, device: Simulator | Gpu) -> list[str]:
        """The run that the flags describe, whose arrays are saved and timed. Gives its verdicts."""
        if isinstance(device, Simulator):  # First, since the arrays and the reference are slow too.
            for step, sizes in self._sized_steps(self._sizes):
                check_products(self._op, step.products(sizes))
        self._arrays = self._make_arrays()
        self._say_numbers()
        expected = self._first_expected = self._expected(self._arrays)
        untested = list(self._untested(expected))
        device.run(self._kernel, self._arrays, self._flags.scalars, self._flags.grid)
        say(f"ran on {device.name}" if isinstance(device, Gpu) else f"ran in {device.name}")
        if self._reference is None:
            return ["not compared: no source function says what this kernel computes"]
        verdicts = []
        for argument, found in self._comparisons(self._arrays, expected, self._noise(self._sizes)):
            verdicts.append(
                f"{argument.name}: max error {found.error:.3g} against NumPy, on {argument.dtype} "
                f"values up to {found.scale:.3g}: {'MISMATCH' if found.wrong else 'ok'}"
            )
            if found.wrong:
                say(verdicts[-1])
        return untested + verdicts

    def _say_numbers(self) -> None:
        pairs = zip(self._names, self._arrays, strict=False)
        if numbers := [f"{name}={value!s}" for name, value in pairs if np.isscalar(value)]:
            say(f"with {' '.join(numbers)}")

    def _untested(self, expected: Sequence[Array]) -> Iterator[str]:
        """Outputs on which agreement would show little. Ask before the run changes them."""
        arguments = self._signature.arguments if self._signature else ()
        for argument, before, after in zip(arguments, self._arrays, expected, strict=False):
            if argument.written and after.size:
                if not np.isfinite(after).any():
                    yield f"note: on these inputs the source gives no finite {argument.name}"
                elif after.tobytes() == before.tobytes():
                    yield f"note: on these inputs the source leaves {argument.name} as it was"

    def _further_runs(self, device: Simulator | Gpu, reference: Reference) -> None:
        """What the first run cannot show: a lost term, and the code that other sizes reach."""
        signature = reference.signature
        plans = (finished_subject(kernel).summary.plan for kernel in self._steps)
        tilings = [
            Tiling(reference.walk(step, plan), step, plan)
            for step, plan in zip(signature.steps, plans, strict=True)
        ]
        cases = further_cases(signature, tilings, self._sizes, self._free_axes)
        if reference.has_factors:
            cases.insert(0, Case("the same sizes", self._sizes))
        affordable = max(_AFFORDABLE_STEPS, _loop_steps(tilings, self._sizes))
        for purpose, sizes in cases:
            title = f"{purpose}, {self._spelled(sizes)}"
            if isinstance(device, Simulator) and _loop_steps(tilings, sizes) > affordable:
                say(f"left out, as slow to simulate: {title}")
                continue
            try:
                self._further_run(device, sizes, title)
            except Error as error:
                error.notes += ((None, f"in the run with {title}"),)
                raise

    def _further_run(self, device: Simulator | Gpu, sizes: Mapping[str, int], title: str) -> None:
        assert self._reference is not None
        on_gpu = isinstance(device, Gpu)
        seed = self._flags.seed
        made, is_exact = self._reference.further_arrays(sizes, self._given, seed, on_gpu=on_gpu)
        expected = self._expected(made)
        device.run(self._kernel, made, (), None)
        title += ", on integers" * any(is_exact)
        error = 0.0
        for _, found in self._comparisons(made, expected, self._noise(sizes, is_exact)):
            error = max(error, found.error)
            if found.wrong:
                say(f"MISMATCH with {title}: max error {error:.3g}")
        say(f"agrees with NumPy for {title}: max error {error:.3g}")

    def _report_coverage(self, device: Simulator | Gpu) -> None:
        if isinstance(device, Gpu):
            say("a GPU does not show which loops and branches never ran; the simulator does")
            return
        missed = [f"never ran: {way}" for way in never_ran(self._steps, device.entered)]
        say("\n".join(missed) or "every loop and branch ran")

    def _spelled(self, sizes: Mapping[str, int]) -> str:
        if self._signature is not None and self._signature.call.view_bases:
            own = "".join(each.axes for each in self._signature.arguments[: self._signature.passed])
            sizes = {axis: size for axis, size in sizes.items() if axis in own}
        named = self._subject.as_in_source(sizes)
        return " ".join(f"{axis}={size}" for axis, size in named.items())

    def _argument_names(self) -> list[str]:
        if self._signature is not None:
            if self._flags.scalars or self._flags.grid:
                hint = "drop --arg and --grid"
                if numbers := [each.name for each in self._signature.arguments if each.is_number]:
                    hint = f"drop --grid, and name each --arg, as in --arg {numbers[0]}=3"
                raise Error(f"@{self._name} derives its grid and its integers; {hint}")
            return [argument.name for argument in self._signature.arguments]
        ops = self._op.body.blocks[0].ops
        names = {
            op.position: op.results[0].name_hint for op in ops if isinstance(op, low.ResourceOp)
        }
        # A finished AMD kernel has no resources left, so there the flags say how many it had.
        count = max(names) + 1 if names else len(self._flags.inputs)
        return [names.get(index) or str(index) for index in range(count)]

    def _index(self, key: str) -> int:
        if key in self._names:
            return self._names.index(key)
        if key.isdecimal() and int(key) < len(self._names):
            return int(key)
        hint = suggest(key, self._names)
        raise Error(f"@{self._name} has no array argument {key}{hint}")

    def _read_inputs(self) -> dict[int, Array]:
        given: dict[int, Array] = {}
        for key, path in self._flags.inputs.items():
            if (index := self._index(key)) in given:
                raise Error(f"--input names {self._names[index]} twice; keep one")
            given[index] = npy.load(path)
            if self._signature is not None:
                given[index] = npy.converted(
                    given[index], self._signature.arguments[index].dtype, path
                )
        missing = [name for index, name in enumerate(self._names) if index not in given]
        if self._signature is None and missing:
            flags = " ".join(f"--input {name}=FILE.npy" for name in missing)
            raise OpError(self._op, f"this kernel does not describe its buffers; add {flags}")
        return given

    def _read_numbers(self) -> None:
        arguments = self._signature.arguments if self._signature else ()
        numbers = {each.name: index for index, each in enumerate(arguments) if each.is_number}
        for name, word in self._flags.numbers.items():
            if name not in numbers:
                raise Error(f"@{self._name} takes no number named {name}{suggest(name, numbers)}")
            if (index := numbers[name]) in self._given:
                raise Error(f"--arg and --input both name {name}; keep one")
            number = parse_number(word, arguments[index].dtype)
            arguments[index].check_type(number)
            self._given[index] = np.asarray(number)

    def _find_reference(self) -> Reference | None:
        if self._signature is None:
            return None
        name = self._signature.steps[0].source
        functions = (op for op in self._kernel.module.ops if isinstance(op, FuncOp))
        source = next((op for op in functions if op.sym_name.data == name and op.body.blocks), None)
        return reference_of(source, self._signature) if source else None

    def _make_arrays(self) -> list[Array]:
        seed = self._flags.seed
        if self._signature is None:
            return [arrays.aligned_copy(array) for _, array in sorted(self._given.items())]
        if self._reference is None:
            return arrays.make_arrays(self._signature.arguments, self._sizes, self._given, (), seed)
        return self._reference.make_arrays(self._sizes, self._given, seed)

    def _expected(self, inputs: Sequence[Array]) -> list[Array]:
        if self._reference is None:
            return []
        return self._reference.expected(inputs, self._subject.summary.plan)

    def _noise(self, sizes: Mapping[str, int], is_exact: Sequence[bool] = ()) -> float:
        """`is_exact` says which steps add without rounding; by default none does."""
        assert self._reference is not None
        steps = zip_longest(self._sized_steps(sizes), is_exact)
        cutting = expectation.precision_noise(self._subject.summary.plan)
        return sum(
            self._reference.noise(step.arguments, own, has_exact_sums=bool(flag)) + cutting
            for (step, own), flag in steps
        )

    def _comparisons(
        self, results: Sequence[Array], expected: Sequence[Array], noise: float
    ) -> Iterator[tuple[ArrayArgument, expectation.Comparison]]:
        """Each array that either side writes, so that a kernel that stores nothing fails too.

        A mismatch is given first, for the caller to print, and then raised.
        """
        assert self._signature is not None and self._reference is not None
        # Temporaries come last, and the source does not say what they hold.
        every = zip(self._signature.arguments, results, expected, strict=False)
        for argument, got, wanted in every:
            if not argument.written and got.tobytes() == wanted.tobytes():
                continue
            found = expectation.compare(got, wanted, noise)
            yield argument, found
            if found.wrong:
                raise OpError(
                    self._op,
                    f"mismatch in {found.wrong} of {got.size} elements: "
                    f"{argument.name}{list(found.worst)} is {float(got[found.worst]):.7g}, but the "
                    f"source gives {float(wanted[found.worst]):.7g} +- {found.allowed:.2g}",
                    [(self._reference.source, "the source is here")],
                )

    def _sized_steps(self, joined: Mapping[str, int]) -> list[tuple[Abi, dict[str, int]]]:
        """Each kernel's contract, and the signature's sizes under its own letters."""
        if self._signature is None:
            return []
        joined = self._signature.static_sizes() | dict(joined)
        sizes = [joined[x] for each in self._signature.every_argument for x in each.axes]
        return [
            (step, dict(zip("".join(a.axes for a in step.arguments), sizes, strict=True)))
            for step in self._signature.steps
        ]

    def _speed(self, seconds: float) -> str:
        line = f"{seconds * 1e6:.1f} us a launch"
        steps = self._sized_steps(self._sizes)
        counted = self._reference is None or self._reference.is_product
        products = counted * sum(
            step.accumulators * step.products(sizes) for step, sizes in steps if "k" in sizes
        )
        return (
            f"{line}, {2 * products / seconds / 1e12:.1f} TFLOP/s" if products * seconds else line
        )


def _loop_steps(tilings: Sequence[Tiling], sizes: Mapping[str, int]) -> int:
    return sum(tiling.loop_steps(sizes) for tiling in tilings)
