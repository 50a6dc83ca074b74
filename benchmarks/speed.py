"""Times our kernels on a GPU, untuned, each against one peer. Needs PyTorch.

python benchmarks/speed.py
python benchmarks/speed.py layers --seed 7
python benchmarks/speed.py 4096x4096x4096 gated --variant 'tile=128,192,64 stages=4'

Several processes compile at once. Then one at a time runs its contests, while the others sleep.
Results go to the standard error as they come, and in order to the standard output at the end.
"""

import argparse
import multiprocessing
import os
import random
import re
import statistics
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Barrier, Lock
from typing import NamedTuple

import torch
from contests import Contest, Entry, attention, language, library, matmul
from timing import Launch, argument_sets, race

SUITES = matmul.SUITES | attention.SUITES | library.SUITES | language.SUITES
_PEER_ROUNDINGS = {"peer": 3}
_MOST_PROCESSES = 16
"""Each holds PyTorch and a CUDA context, and a container may report all of its host's cores."""

Variant = dict[str, str]


class Job(NamedTuple):
    suite: str
    entry: Entry
    variant: Variant


class Outcome(NamedTuple):
    line: str
    ratios: list[float]
    """The peer's time over ours: back to back, and then maybe spaced. None, if either failed."""


def spaced(launch: Launch, counter: torch.Tensor) -> Launch:
    """A small kernel follows each launch, so that none can start during the one before."""

    def both(*arrays: torch.Tensor) -> object:
        result = launch(*arrays)
        counter.add_(1)
        return result

    return both


def measure(contest: Contest, variant: Variant) -> list[list[float]]:
    """Our seconds and the peer's: back to back, and then maybe spaced."""
    torch.manual_seed(0)
    sets = argument_sets(contest.arguments)
    counter = torch.zeros(1024, device="cuda")
    modes = [{"ours": partial(contest.ours, **variant), "peer": contest.peer}]
    if contest.is_also_spaced:
        modes.append({name: spaced(each, counter) for name, each in modes[0].items()})
    times = []
    for contenders in modes:
        outcomes = race(contenders, sets, contest.reference, _PEER_ROUNDINGS)
        for name, outcome in outcomes.items():
            if isinstance(outcome, Exception):
                raise RuntimeError(f"{name}: {outcome}") from outcome
        times.append([outcome.seconds for outcome in outcomes.values()])
    return times


def outcome_of(contest: Contest, variant: Variant) -> Outcome:
    """A failure, in a contender or in the reference, costs only this contest's line."""
    label = f"{contest.label} {' '.join(map('='.join, variant.items()))}"
    try:
        times = measure(contest, variant)
    except Exception as failure:
        return Outcome(f"{label:44} failed: {str(failure)[:400]}", [])
    ratios = [peer / ours for ours, peer in times]
    shown = ", spaced ".join(f"{ratio:.3f}x" for ratio in ratios)
    return Outcome(f"{label:44} {times[0][0] * 1e6:8.1f} us  {shown}  {contest.peer_name}", ratios)


def share(barrier: Barrier, lock: Lock) -> None:
    global compiled_all, turn
    compiled_all, turn = barrier, lock
    torch.set_float32_matmul_precision("highest")  # The references must not use TF32.


def run_share(jobs: Sequence[Job]) -> list[Outcome]:
    try:
        contests = [job.entry() for job in jobs]
        for contest, job in zip(contests, jobs, strict=True):
            with suppress(Exception):  # `measure` meets it again, and reports it.
                arguments = contest.arguments()
                contest.ours(*arguments, **job.variant)
                contest.peer(*arguments)
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
    finally:
        compiled_all.wait()
    with turn:
        outcomes = list(map(outcome_of, contests, (job.variant for job in jobs)))
        print(*(each.line for each in outcomes), sep="\n", file=sys.stderr, flush=True)
        torch.cuda.empty_cache()
    return outcomes


def run(jobs: Sequence[Job]) -> list[Outcome]:
    count = min(os.cpu_count() or 1, _MOST_PROCESSES, len(jobs))
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(
        count, context, share, (context.Barrier(count), context.Lock())
    ) as pool:
        shares = list(pool.map(run_share, [jobs[first::count] for first in range(count)]))
    return [shares[number % count][number // count] for number in range(len(jobs))]


def entries_of(name: str, seed: int) -> list[Entry]:
    if re.fullmatch(r"\d+x\d+x\d+", name):
        return [partial(matmul.plain, *map(int, name.split("x")))]
    if name not in ("layers", *SUITES):
        sys.exit(f"error: {name} is neither MxNxK nor one of layers, {', '.join(SUITES)}")
    return matmul.layers(seed) if name == "layers" else SUITES[name]


def parse_variant(text: str) -> Variant:
    return dict(word.partition("=")[::2] for word in text.split())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="*", default=["layers", *SUITES], help="names, or MxNxK; left out, all")
    add("--seed", type=int, default=random.randrange(10**6), help="draws `layers`; left out, anew")
    add(
        "--variant", action="append", type=parse_variant, default=[], help="also with these options"
    )
    flags = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("error: this benchmark needs an NVIDIA GPU and a CUDA build of PyTorch")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, seed {flags.seed}")
    variants = [{}, *flags.variant]
    suites = {name: entries_of(name, flags.seed) for name in flags.suites}
    jobs = [Job(name, x, each) for name in suites for x in suites[name] for each in variants]
    results = list(zip(jobs, run(jobs), strict=True))
    for name in suites:
        print(f"\n{name}", *(each.line for job, each in results if job.suite == name), sep="\n")
        usual = [each.ratios for job, each in results if job.suite == name and not job.variant]
        for ratios in zip(*usual, strict=False) if len(usual) > 1 else ():
            print(
                f"geometric mean {statistics.geometric_mean(ratios):.3f}x, least {min(ratios):.3f}x"
            )
    return not all(each.ratios for _, each in results)


if __name__ == "__main__":
    sys.exit(main())
