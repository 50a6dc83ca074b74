"""Fit the rates of the planner's model to timings. `measure` needs PyTorch, and `fit` SciPy.

python benchmarks/fit_planner.py measure timings.jsonl --shapes 60
python benchmarks/fit_planner.py fit timings.jsonl
"""

import argparse
import json
import os
import random
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from shapes import HELD_OUT, model_shapes

from lowdialect.targets.chips import target_named
from lowdialect.targets.rates import FITTED, Rates
from lowdialect.tile import MatmulOp, Plan
from lowpasses.plan.checks import checked_config
from lowpasses.plan.cost_model import estimate
from lowpasses.plan.options import Options
from lowpasses.plan.plan_pass import matmul_subject
from lowpasses.plan.planner import Candidate, Search, Subject, rank_plans
from lowpasses.plan.work import Work
from lowtools import text
from lowtools.ops.matmul_source import Term, layer_source
from lowtools.runtime.planned import build, load, plan

Shape = tuple[int, int, int]
CYCLES_PER_SECOND = 1.75e9
TARGET = target_named("sm_90a")


def terms_of(shape: Shape) -> list[Term]:
    _, n, k = shape
    return [
        Term("a", "bf16", "mk", (None, k), (k, 1)),
        Term("b", "bf16", "kn", (k, n), (1, k)),
        Term("out", "bf16", "mn", (None, n), (n, 1)),
    ]


@cache
def subject_of(shape: Shape) -> Subject:
    planned = plan(layer_source(terms_of(shape), None), (("target", TARGET.name), ("swap", False)))
    module = text.parse(planned, "<planned>")
    op = next(op for op in module.walk() if isinstance(op, MatmulOp))
    return matmul_subject(op, op.arrays, op.axes, op.plan.align, op.epilogue)


@cache
def search_of(shape: Shape, swapped: bool) -> Search:
    return Search(subject_of(shape), TARGET, Options(expect=shape), swapped=swapped)


def contenders(shape: Shape, count: int) -> list[Candidate]:
    """The planner's favourites, and a sample of the next hundred that might prove it wrong."""
    ranking = rank_plans(subject_of(shape), TARGET, Options(expect=shape))[:100]
    best = ranking[: count // 2]
    rest = ranking[count // 2 :]
    return best + random.Random(str(shape)).sample(rest, min(count - len(best), len(rest)))


def built(shape: Shape, candidate: Candidate) -> tuple[list[dict[str, object]], bytes]:
    from lowpasses.nvptx.emit.cubin import assemble

    options = asdict(replace(candidate.plan, align=(16,))) | {"swap": candidate.swapped}
    images = build(plan(layer_source(terms_of(shape), None), tuple(options.items())))
    return images, assemble(images[0]["ptx"], TARGET.name).code


def measure(path: Path, shapes: list[Shape], count: int) -> None:
    pool = ProcessPoolExecutor(max((os.cpu_count() or 1) - 1, 1))
    lists = list(pool.map(partial(contenders, count=count), shapes))
    jobs = [[pool.submit(built, s, c) for c in cs] for s, cs in zip(shapes, lists, strict=True)]
    with path.open("a") as log:
        for shape, candidates, builds in zip(shapes, lists, jobs, strict=True):
            sound = {
                c: job for c, job in zip(candidates, builds, strict=True) if not job.exception()
            }
            for failure in filter(None, (job.exception() for job in builds)):
                print(shape, "a plan did not compile:", failure)
            seconds = time_all(shape, [job.result() for job in sound.values()])
            for candidate, time in zip(sound, seconds[1:], strict=True):
                entry = {
                    "shape": shape,
                    "swapped": candidate.swapped,
                    "plan": asdict(candidate.plan),
                }
                print(
                    json.dumps(entry | {"seconds": time, "cublas": seconds[0]}),
                    file=log,
                    flush=True,
                )
            first = seconds[0] / seconds[1]
            best = seconds[0] / min(seconds[1:])
            print(shape, f"first choice {first:.3f}x cuBLAS, best {best:.3f}x")


def time_all(shape: Shape, builds: list[tuple[list[dict[str, object]], bytes]]) -> list[float]:
    """cuBLAS first. Short turns in random order, since many kernels share each shape's time."""
    import timing
    import torch

    from lowtools.runtime.arrays import current_stream, placement_of

    def launch(kernel, *arrays):
        bound = kernel.abi.bind([placement_of(array).view() for array in arrays])
        kernel.prepare(bound, current_stream(arrays[0], 0))(arrays[0])

    def operands():
        m, n, k = shape
        normal = partial(torch.randn, device="cuda", dtype=torch.bfloat16)
        return normal(m, k), normal(n, k).T, normal(m, n)

    launches = [lambda a, b, c: torch.matmul(a, b, out=c)]
    launches += [partial(launch, load(images, 0, cubin)[0]) for images, cubin in builds]
    return timing.shuffled_seconds(launches, timing.argument_sets(operands))


def scaled(logs: np.ndarray) -> Rates:
    """The target's rates, with each fitted one multiplied by exp(log - 1)."""
    factors = zip(FITTED, np.exp(logs - 1), strict=True)
    return TARGET.rates._replace(**{name: getattr(TARGET.rates, name) * f for name, f in factors})


def fit(path: Path) -> None:
    from scipy.optimize import least_squares

    groups = defaultdict(list)
    for entry in map(json.loads, path.read_text().splitlines()):
        shape = tuple(entry["shape"])
        fields = entry["plan"].items()
        search = search_of(shape, entry["swapped"])
        chosen = Plan(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields})
        case = checked_config(search.profile, chosen, TARGET), Work(search.workload, chosen)
        groups[shape, entry["cublas"]].append((case, entry["seconds"] * CYCLES_PER_SECOND))
    measured = [np.log([cycles for _, cycles in group]) for group in groups.values()]

    def predicted(rates: Rates) -> list[np.ndarray]:
        return [np.log([estimate(*case, rates).cycles for case, _ in g]) for g in groups.values()]

    def residuals(logs: np.ndarray) -> np.ndarray:
        """Only the ranking within a shape matters, and mostly that among its faster plans."""
        parts = [0.02 * (logs - 1)]
        for guess, truth in zip(predicted(scaled(logs)), measured, strict=True):
            weights = np.exp(-3 * np.minimum(truth - truth.min(), guess - guess.min()))
            offset = np.average(guess - truth, weights=weights)
            parts += [weights * (guess - truth - offset), [1.5 * offset]]
        return np.concatenate(parts)

    # Each unknown is 1 plus the logarithm of a factor, so that all start alike and away from 0.
    start = np.ones(len(FITTED))
    found = least_squares(
        residuals, start, loss="soft_l1", f_scale=0.03, diff_step=0.02, max_nfev=20
    )
    fitted = scaled(found.x)
    fitted = fitted._replace(**{name: float(f"{getattr(fitted, name):.3g}") for name in FITTED})
    for name, rates in (("current", TARGET.rates), ("fitted", fitted)):
        pairs = zip(predicted(rates), measured, strict=True)
        losses = np.array([truth[guess.argmin()] - truth.min() for guess, truth in pairs])
        print(f"{name}: first choices lose {losses.mean():.1%}, and at most {losses.max():.1%}")
    print(fitted)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=("measure", "fit"))
    parser.add_argument("file", type=Path)
    parser.add_argument("--shapes", type=int, default=60, help="how many model shapes to measure")
    parser.add_argument("--skip", type=int, default=0, help="how many to pass over first")
    parser.add_argument("--also", nargs="*", default=[], metavar="MxNxK", help="further shapes")
    parser.add_argument("--plans", type=int, default=20, help="for each shape")
    flags = parser.parse_args()
    if flags.action == "fit":
        return fit(flags.file)
    shapes = [tuple(map(int, each.split("x"))) for each in flags.also]
    shapes += model_shapes()[HELD_OUT + flags.skip :][: flags.shapes]
    measure(flags.file, shapes, flags.plans)


if __name__ == "__main__":
    main()
