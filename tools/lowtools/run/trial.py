"""One kernel's run: its arguments, the launch, and the comparison with its source."""

from collections.abc import Sequence

from xdsl.dialects.func import FuncOp

from lowdialect import low
from lowdialect.abi import Abi
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error, suggest
from lowdialect.sim.launch import check_products
from lowtools.kernel import Kernel, callees_of, signature_of
from lowtools.reference_ops import Array
from lowtools.report.brief import brief
from lowtools.report.subjects import finished_subject
from lowtools.run import arrays, expectation, npy
from lowtools.run.devices import Gpu, Simulator
from lowtools.run.flags import Flags


def say(text: str) -> None:
    """Print it now. Names from the input cannot steer the terminal."""
    print("".join(c if c.isprintable() or c == "\n" else "?" for c in text), flush=True)


class Trial:
    """Making one checks the flags against the kernel, and reads the input files."""

    def __init__(self, kernel: Kernel, symbol: str, flags: Flags) -> None:
        self._kernel, self._flags = kernel, flags
        callees = callees_of(kernel.module)
        self._name, self._steps = next(each for each in callees if each.steps[0].symbol == symbol)
        self._op, self._signature = self._steps[0], signature_of(self._steps)
        self._subject = finished_subject(self._op)
        self._names = self._argument_names()
        self._given = self._read_inputs()
        self._arrays: list[Array] = []
        self._sizes: dict[str, int] = {}
        if self._signature is not None:
            asked = self._subject.as_in_source(flags.sizes) | self._signature.static_sizes()
            self._sizes = arrays.choose_sizes(
                self._signature.arguments, self._given, asked, timed=flags.bench
            )
        for key in flags.outputs:
            self._index(key)

    @property
    def sizes(self) -> dict[str, int]:
        return self._subject.as_in_source(self._sizes)

    def array(self, key: str) -> Array:
        """An argument, by name or index, as the run left it."""
        return self._arrays[self._index(key)]

    def run(self, device: Simulator | Gpu) -> None:
        flags, source = self._flags, self._source()
        shape = " ".join(f"{axis}={size}" for axis, size in self.sizes.items())
        say(f"@{self._name} for {self._op.processor.name}{shape and ', '}{shape}")
        if flags.show_schedule:
            say("\n".join(f"{brief(finished_subject(step))}\n" for step in self._steps))
        if isinstance(device, Simulator):  # First, since the arrays and the reference are slow too.
            for step, sizes in self._sized_steps():
                check_products(self._op, step.products(sizes))
        self._arrays = self._make_arrays(source)
        returns = self._signature.call.returns if self._signature else ()
        expected = expectation.expected_arrays(source, self._arrays, returns) if source else None
        device.run(self._kernel, self._arrays, flags.scalars, flags.grid)
        say(f"ran on {device.name}" if isinstance(device, Gpu) else f"ran in {device.name}")
        if source is None or expected is None:
            say("not compared: no source function says what this kernel computes")
        else:
            self._compare(source, expected)
        if flags.bench and isinstance(device, Gpu):
            seconds = device.time(self._kernel, self._arrays, flags.scalars, flags.grid)
            say(self._speed(seconds))

    def _argument_names(self) -> list[str]:
        if self._signature is not None:
            if self._flags.scalars or self._flags.grid:
                mend = "drop --arg and --grid"
                raise Error(f"@{self._name} derives its grid and its integers; {mend}")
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
        mend = suggest(key, self._names)
        raise Error(f"@{self._name} has no array argument {key}{mend}")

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

    def _source(self) -> FuncOp | None:
        name = self._signature.steps[0].source if self._signature else None
        functions = (op for op in self._kernel.module.ops if isinstance(op, FuncOp))
        return next((op for op in functions if op.sym_name.data == name and op.body.blocks), None)

    def _make_arrays(self, source: FuncOp | None) -> list[Array]:
        if self._signature is None:
            return [arrays.aligned_copy(array) for _, array in sorted(self._given.items())]
        arguments = self._signature.arguments
        unread = expectation.overwritten_arguments(source, len(arguments)) if source else set()
        poisoned = {index for index in unread if arguments[index].written}
        return arrays.make_arrays(arguments, self._sizes, self._given, poisoned, self._flags.seed)

    def _compare(self, source: FuncOp, expected: Sequence[Array]) -> None:
        """Check what either side writes, so that a kernel that stores nothing fails too."""
        assert self._signature is not None
        steps = self._sized_steps()
        noise = sum(expectation.noise_of(source, step.arguments, sizes) for step, sizes in steps)
        # Temporaries come last, and the source does not say what they hold.
        every = zip(self._signature.arguments, self._arrays, expected, strict=False)
        for argument, got, wanted in every:
            if not argument.written and got.tobytes() == wanted.tobytes():
                continue
            found = expectation.compare(got, wanted, noise)
            say(
                f"{argument.name}: max error {found.error:.3g} against NumPy, on {argument.dtype} "
                f"values up to {found.scale:.3g}: {'MISMATCH' if found.wrong else 'ok'}"
            )
            if found.wrong:
                raise OpError(
                    self._op,
                    f"mismatch in {found.wrong} of {got.size} elements: "
                    f"{argument.name}{list(found.worst)} is {float(got[found.worst]):.7g}, but the "
                    f"source gives {float(wanted[found.worst]):.7g} +- {found.allowed:.2g}",
                    [(source, "the source is here")],
                )

    def _sized_steps(self) -> list[tuple[Abi, dict[str, int]]]:
        """Each kernel's contract, and its sizes under its own letters."""
        if self._signature is None:
            return []
        shapes = [tuple(self._sizes[x] for x in each.axes) for each in self._signature.arguments]
        shapes += [view.shape for _, _, view in self._signature.views()]
        sizes = [size for shape in shapes for size in shape]
        return [
            (step, dict(zip("".join(a.axes for a in step.arguments), sizes, strict=True)))
            for step in self._signature.steps
        ]

    def _speed(self, seconds: float) -> str:
        line, steps = f"{seconds * 1e6:.1f} us a launch", self._sized_steps()
        products = sum(step.products(sizes) for step, sizes in steps if "k" in sizes)
        return (
            f"{line}, {2 * products / seconds / 1e12:.1f} TFLOP/s" if products * seconds else line
        )
