"""One run of `low-run`: compile the file, try each kernel, and save what was asked for."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

import lowtools
from lowdialect.errors import Error, suggest
from lowdialect.low import KernelDefOp
from lowdialect.targets.chips import target_named
from lowdialect.tile.control import AXES, grid_of
from lowpasses.compile import CompilePass
from lowtools import text
from lowtools.cli.run import npy
from lowtools.cli.run.devices import Gpu, Simulator
from lowtools.cli.run.flags import Flags
from lowtools.cli.run.traced import traced_calls
from lowtools.cli.run.trial import Trial, say
from lowtools.report.page import page
from lowtools.report.subjects import Reported
from lowtools.runtime.callees import Callee, callees_of
from lowtools.runtime.device import HOST
from lowtools.runtime.kernel import Kernel, tuned_module
from lowtools.runtime.keywords import compile_pass
from lowtools.text.output import write_output
from lowtools.text.pipeline import located_diagnostics
from lowtools.text.source import STANDARD_STREAM, source_name


def run_file(flags: Flags, sources: dict[str, str]) -> None:
    """Compile, run and compare. A fault or a mismatch raises an `Error`, and saves nothing."""
    _check_outputs(flags)
    device = Simulator() if flags.ordinal == HOST else Gpu(flags.ordinal)
    options: dict[str, Any] = device.options | flags.options
    compiler = compile_pass(options)
    name = source_name(flags.file)
    source = sources[name] = text.read_source(flags.file)
    module = text.parse(source, name)
    text.verify(module)
    if is_planned := _is_planned(module):
        compiler = CompilePass()
    with located_diagnostics(compiler.name):
        if flags.trace:
            replace(compiler, until="sched").apply(Context(), module)
            scheduled = module.clone()
        (CompilePass() if flags.trace else compiler).apply(Context(), module)
    text.verify(module)

    ops = [callee.steps[0] for callee in _chosen_kernels(module, flags)]
    if is_planned:
        _note_unused_options(ops, flags)
    if flags.tune:
        fresh = text.parse(source, name)
        kernels = [lowtools.compile(fresh, name=op.symbol, tune=True, **options) for op in ops]
    else:
        kernels = [Kernel(module, op.symbol) for op in ops]
    trials = [Trial(kernel, op.symbol, flags) for kernel, op in zip(kernels, ops, strict=True)]
    _check_sizes(trials, flags)
    if flags.trace:
        if flags.tune:
            scheduled = tuned_module(fresh, options, True)
            CompilePass(until="sched").apply(Context(), scheduled)
        traced = traced_calls(scheduled, ops, flags)
    measured: list[Reported] = []
    for index, trial in enumerate(trials):
        if index:
            say("")
        trial.run(device)
        if flags.trace and isinstance(device, Gpu):
            measured += trial.trace(device, traced[index])
    files = {path: npy.encoded(trials[0].array(key)) for key, path in flags.outputs.items()}
    for path, data in files.items():
        write_output(path, data)
    if measured:
        write_output(flags.trace_file, page(measured).encode())
        say(f"\nthe timeline is in {flags.trace_file}")


def _check_outputs(flags: Flags) -> None:
    """A mistyped path should not cost a long run, or leave only some of the files written."""
    outputs = [("--output", path) for path in flags.outputs.values()]
    outputs += [("--trace-file", flags.trace_file)] * flags.trace
    paths = [os.path.realpath(typed) for _, typed in outputs]
    for (flag, typed), path in zip(outputs, paths, strict=True):
        if typed == STANDARD_STREAM or os.path.isdir(path):
            raise Error(f"{flag} needs the name of a file, but got {typed}")
        if not os.path.isdir(os.path.dirname(path)):
            raise Error(f"cannot write {typed}: its folder does not exist")
        if paths.count(path) > 1:
            raise Error(f"--output names {typed} twice; give each array its own file")


def _is_planned(module: ModuleOp) -> bool:
    """Whether no function is left for the options to act on."""
    functions = (op for op in module.ops if op.name == "func.func")
    return all(map(_has_plan, functions))


def _has_plan(function: Operation) -> bool:
    if (grid := grid_of(function)) is not None and grid.plan is not None:
        return True
    return any(key.startswith("tile.") and key != AXES for key in function.attributes)


def _note_unused_options(kernels: Sequence[KernelDefOp], flags: Flags) -> None:
    unused = [key for key in flags.options if key != "target"]
    if flags.options.get("target"):
        wanted = target_named(flags.options["target"][0]).name
        unused += ["target"] * any(kernel.processor.name != wanted for kernel in kernels)
    if unused:
        message = (
            f"the file is already planned, so it runs as written; ignoring {', '.join(unused)}"
        )
        print(f"note: {message}", file=sys.stderr)


def _chosen_kernels(module: ModuleOp, flags: Flags) -> list[Callee]:
    kernels = callees_of(module)
    names = [kernel.name for kernel in kernels]
    if not kernels:
        raise Error(f"{source_name(flags.file)} has no linalg op and no kernel to run")
    chosen = [kernel for kernel in kernels if kernel.is_named(flags.kernel)]
    if not chosen:
        raise Error(f"no kernel is named {flags.kernel}{suggest(str(flags.kernel), names)}")
    given = flags.inputs, flags.outputs, flags.scalars, flags.numbers, flags.grid
    if len(chosen) > 1 and any(given):
        raise Error(f"arguments are for one kernel; add --kernel with one of {', '.join(names)}")
    return chosen


def _check_sizes(trials: Sequence[Trial], flags: Flags) -> None:
    """Each `--size` must take effect in some kernel."""
    for axis, size in flags.sizes.items():
        found = [trial.sizes[axis] for trial in trials if axis in trial.sizes]
        if not found:
            axes = {axis for trial in trials for axis in trial.sizes}
            raise Error(f"no argument has an axis {axis}{suggest(axis, axes)}")
        if size not in found:
            raise Error(f"{axis} is fixed at {found[0]}; write `?` in the source to set it here")
