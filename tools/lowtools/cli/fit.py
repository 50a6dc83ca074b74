"""`low-fit`: fits the planner's cost model to the GPU at hand."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lowdialect.errors import Error
from lowtools.cli.diagnostics import report_errors
from lowtools.cli.flag_parser import FlagParser

if TYPE_CHECKING:
    from lowtools.fitting.timings import Timed

_DESCRIPTION = """\
Time matmul kernels on a GPU, fit the planner's rates to them, and store those in the disk cache.
From then on, kernels for that model of GPU are planned with them."""


def parser() -> argparse.ArgumentParser:
    flags = FlagParser("low-fit", description=_DESCRIPTION)
    add = flags.add_argument
    add("--device", choices=("cuda", "hip"), default="cuda", help="the first GPU of this driver")
    add("--weights", type=int, default=24, help="how many shapes of weights to time (24)")
    add("--seed", type=int, default=0, help="draws those shapes (0)")
    add("--save", type=Path, metavar="FILE", help="also write the timings here")
    add(
        "--load",
        type=Path,
        metavar="FILE",
        help="time and store nothing; print the rates for these",
    )
    add("--target", default="sm_90a", help="on which the loaded timings were taken (sm_90a)")
    return flags


def main(arguments: Sequence[str] | None = None) -> None:
    with report_errors():
        flags = parser().parse_args(arguments)
        from lowdialect.targets.chips import target_named
        from lowdialect.targets.rates import FITTED
        from lowtools.fitting import fit, timings
        from lowtools.runtime.device import FIRST_HIP
        from lowtools.runtime.gpus import device
        from lowtools.runtime.rates import store_rates

        if flags.load and flags.save:
            raise Error("--load times nothing, so there is nothing to --save; drop one")
        fit.check_installed()
        gpu = None if flags.load else device(FIRST_HIP * (flags.device == "hip"))
        target = target_named(gpu.target if gpu else flags.target)
        timed = _measured(gpu.ordinal, flags) if gpu else timings.read(flags.load)
        problem = fit.Problem(timed, target, (gpu or target).num_sms)
        rates = problem.fitted()
        for name, each in (("built-in", target.rates), ("fitted", rates)):
            mean, worst = problem.loss(each)
            print(
                f"{name} rates: first choices lose {mean:.1%} on average, and at most {worst:.1%}"
            )
        # They are printed first, since storing them may fail.
        print(*(f"{name}={getattr(rates, name):g}" for name in FITTED), sep="\n", flush=True)
        if gpu:
            store_rates(gpu.name, rates)
            print(f"stored for {gpu.name}")


def _measured(ordinal: int, flags: argparse.Namespace) -> list["Timed"]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from lowtools.fitting import measure, samples, timings

    if flags.weights < 1:
        raise Error(f"--weights {flags.weights} must be positive")
    weights = samples.weights(flags.weights, flags.seed)
    timed: list[Timed] = []
    # A forked process would inherit the GPU's context.
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for number, more in enumerate(measure.measure(weights, ordinal, pool), start=1):
            timed += more
            if flags.save:
                timings.write(flags.save, timed)
            print(
                f"timed {len(timed)} kernels, for {number} of {len(weights)} weights",
                file=sys.stderr,
            )
    return timed


if __name__ == "__main__":
    main()
