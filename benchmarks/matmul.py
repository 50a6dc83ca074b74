"""Time lowtools.matmul against cuBLAS and Triton on a GPU, in one run. Needs PyTorch.

python benchmarks/matmul.py
python benchmarks/matmul.py --shapes 4096x4096x4096 --layout both --variant 'tile=128x192x64'
"""

import argparse
import json
import re
import statistics
import sys
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from shapes import HELD_OUT, model_shapes
from timing import Arguments, Launch, Timing, WrongResult, argument_sets, race

import lowtools
from lowdialect.errors import Error

BASELINE = "cuBLAS"
DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16}
COLUMN = 13


class Shape(NamedTuple):
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"


SUITE = (
    Shape(1024, 1024, 1024),
    Shape(2048, 2048, 2048),
    Shape(3072, 3072, 3072),
    Shape(4096, 4096, 4096),
    Shape(8192, 8192, 8192),
    Shape(4096, 6144, 4096),
    Shape(4096, 28672, 4096),
    Shape(4096, 4096, 14336),
    Shape(8192, 8192, 512),
    Shape(5000, 3000, 2008),
    Shape(512, 512, 32768),
    Shape(64, 14336, 4096),
    Shape(16, 4096, 4096),
)


@dataclass(frozen=True)
class Row:
    """Every contender's outcome on one shape and layout."""

    shape: Shape
    layout: str
    outcomes: dict[str, Timing | Exception]

    def figures(self, name: str) -> dict[str, float | str]:
        outcome = self.outcomes[name]
        baseline = self.outcomes[BASELINE]
        if isinstance(outcome, Exception):
            return {"status": status_of(outcome), "cause": f"{type(outcome).__name__}: {outcome}"}
        operations = 2 * self.shape.m * self.shape.n * self.shape.k
        figures = {"status": "ok", **asdict(outcome), "tflops": operations / outcome.seconds / 1e12}
        if isinstance(baseline, Timing):
            figures["ratio"] = baseline.seconds / outcome.seconds
        return figures

    def cell(self, name: str) -> str:
        figures = self.figures(name)
        if "tflops" not in figures:
            return str(figures["status"])
        ratio = f" {figures['ratio']:5.3f}x" if "ratio" in figures and name != BASELINE else ""
        return f"{figures['tflops']:.1f}{ratio}"


def status_of(failure: Exception) -> str:
    if isinstance(failure, WrongResult):
        return "WRONG"
    return "refused" if isinstance(failure, Error) else "failed"


def parse_shape(text: str) -> Shape:
    if not re.fullmatch(r"[1-9]\d*([x,][1-9]\d*){2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not MxNxK, such as 4096x4096x4096")
    return Shape(*map(int, re.split("[x,]", text)))


def parse_variant(text: str) -> dict[str, object]:
    """`tile=128x256x64 stages=4` as keyword arguments."""
    options: dict[str, object] = {}
    for item in text.split():
        key, equals, value = item.partition("=")
        if not equals:
            raise argparse.ArgumentTypeError(f"{item!r} is not key=value")
        if re.fullmatch(r"\d+([x,]\d+)+", value):
            options[key] = tuple(map(int, re.split("[x,]", value)))
        else:
            truth = {"true": True, "false": False}
            options[key] = int(value) if value.isdecimal() else truth.get(value.lower(), value)
    return options


def add_variant_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--variant",
        action="append",
        type=parse_variant,
        default=[],
        metavar="'KEY=VALUE ...'",
        help="also time ours with these options; may be repeated",
    )


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--shapes", nargs="+", type=parse_shape, default=SUITE, metavar="MxNxK")
    add("--held-out", action="store_true", help="use model shapes that the planner never saw")
    add("--layout", choices=("nk", "kn", "both"), default="nk", help="how B is stored")
    add("--dtype", choices=DTYPES, default="bf16")
    add("--target", help="for ours and its variants, instead of the GPU's own")
    add("--no-triton", action="store_true")
    add_variant_flag(parser)
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser.parse_args()


def ours(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, **options: object) -> None:
    lowtools.matmul(a, b, out=c, **options)


def cublas(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    torch.matmul(a, b, out=c)


def triton(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    import triton_matmul  # Here, so that a missing or broken Triton costs only its own column.

    triton_matmul.matmul(a, b, c)


def measure(contenders: dict[str, Launch], shape: Shape, layout: str, dtype: torch.dtype) -> Row:
    def operands() -> Arguments:
        normal = partial(torch.randn, device="cuda", dtype=dtype)
        b = normal(shape.n, shape.k).T if layout == "nk" else normal(shape.k, shape.n)
        return normal(shape.m, shape.k), b, b.new_empty(shape.m, shape.n)

    torch.manual_seed(0)
    outcomes = race(contenders, argument_sets(operands), lambda a, b: a.float() @ b.float())
    return Row(shape, layout, outcomes)


def print_line(label: str, cells: list[str]) -> None:
    print(f"{label:21}" + "".join(f" {cell:>{COLUMN}}" for cell in cells), flush=True)


def print_summary(rows: list[Row], names: list[str]) -> None:
    """The geometric mean of each contender that ran every row, then the cause of each failure."""
    means = []
    for name in names:
        ratios = [row.figures(name).get("ratio") for row in rows]
        complete = name != BASELINE and None not in ratios
        means.append(f"{statistics.geometric_mean(ratios):.3f}x" if complete else "")
    print_line("geometric mean", means)
    failures: dict[str, list[str]] = {}
    for row in rows:
        for name in names:
            if cause := row.figures(name).get("cause"):
                failures.setdefault(f"{name}: {cause}", []).append(f"{row.shape} {row.layout}")
    for cause, places in failures.items():
        print(f"{cause[:400]} (at {', '.join(places)})")


def write_json(path: Path, setup: dict[str, object], rows: list[Row]) -> None:
    results = [
        {"shape": row.shape, "layout": row.layout, **{n: row.figures(n) for n in row.outcomes}}
        for row in rows
    ]
    path.write_text(json.dumps({**setup, "rows": results}, indent=1) + "\n")


def main() -> int:
    flags = parse_flags()
    if not torch.cuda.is_available():
        sys.exit("error: this benchmark needs an NVIDIA GPU and a CUDA build of PyTorch")
    torch.set_float32_matmul_precision("highest")  # The reference must not use TF32.
    variants = {f"v{number}": options for number, options in enumerate(flags.variant, start=1)}
    on_target = partial(ours, target=flags.target)
    contenders: dict[str, Launch] = {BASELINE: cublas, "ours": on_target}
    contenders |= {name: partial(on_target, **options) for name, options in variants.items()}
    if not flags.no_triton:
        contenders["Triton"] = triton
    device = torch.cuda.get_device_name()
    setup = {"device": device, "torch": torch.__version__, "dtype": flags.dtype}
    setup |= {"target": flags.target, **variants}

    print(f"{device}, PyTorch {torch.__version__}, {flags.dtype}: TFLOP/s and ratio to {BASELINE}")
    for name, options in variants.items():
        print(f"{name}: {' '.join(f'{key}={value}' for key, value in options.items())}")
    print_line("MxNxK, layout of B", list(contenders))
    rows: list[Row] = []
    held_out = [Shape(*shape) for shape in model_shapes()[:HELD_OUT]]
    for shape in held_out if flags.held_out else flags.shapes:
        for layout in ("nk", "kn") if flags.layout == "both" else (flags.layout,):
            rows.append(measure(contenders, shape, layout, DTYPES[flags.dtype]))
            print_line(f"{shape} {layout}", [rows[-1].cell(name) for name in contenders])
            if flags.json:  # After every row, since a faulting kernel ends the whole run.
                write_json(flags.json, setup, rows)
    print_summary(rows, list(contenders))

    allowed = {"ours": ("ok",), **dict.fromkeys(variants, ("ok", "refused"))}
    passed = all(row.figures(n)["status"] in allowed[n] for row in rows for n in allowed)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
