"""The command line of `low-run`."""

import argparse
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lowdialect.errors import Error, suggest
from lowtools.cli.flag_parser import FlagParser
from lowtools.cli.long_flags import with_two_dashes
from lowtools.runtime.device import FIRST_HIP, HOST

_DEVICES = {"sim": HOST, "cuda": 0, "hip": FIRST_HIP}


@dataclass(frozen=True)
class Flags:
    """The parsed command line."""

    file: str
    options: dict[str, list[str]]
    """Those of `low-compile`, the target among them, each as the words that were typed."""
    ordinal: int
    """Of the GPU, or `HOST` for the simulator."""
    kernel: str | None
    sizes: dict[str, int]
    inputs: dict[str, str]
    outputs: dict[str, str]
    seed: int
    scalars: list[int]
    numbers: dict[str, str]
    """The arguments that are numbers, by name, as they were typed."""
    grid: list[int] | None
    show_schedule: bool
    bench: bool
    tune: bool
    trace: bool
    trace_file: str
    trace_block: tuple[int, ...]
    trace_items: int

    @property
    def is_timed(self) -> bool:
        return self.bench or self.trace


class _RunParser(FlagParser):
    def parse_all(self, arguments: Sequence[str]) -> argparse.Namespace:
        typed, unknown = self.parse_known_args(
            with_two_dashes(arguments, self._option_string_actions)
        )
        if unknown and unknown[0].startswith("-"):
            flag = unknown[0].partition("=")[0]
            hint = suggest(flag, self._option_string_actions) or "; see low-run --help"
            raise Error(f"unknown flag {flag}{hint}")
        if unknown:
            hint = "give one input file, and put -O before each option"
            raise Error(f"unexpected argument {unknown[0]}; {hint}")
        return typed


def parse_flags(arguments: Sequence[str]) -> Flags:
    """The flags; `--help` prints its text and exits."""
    typed = _build_parser().parse_all(arguments)
    if typed.trace and typed.device != "cuda":
        raise Error("--trace reads the clock of an NVIDIA GPU; add --device cuda")
    for switch in ("bench", "tune"):
        if getattr(typed, switch) and typed.device == "sim":
            raise Error(
                f"--{switch} times on a GPU, and the simulator has no clock; "
                "add --device cuda or --device hip"
            )
    if not typed.trace and any((typed.trace_file, typed.trace_block, typed.trace_items)):
        raise Error("--trace-file, --trace-block and --trace-items say how to trace; add --trace")
    block = _integers("--trace-block", typed.trace_block or "0", least=0)
    if len(block) > 2:
        raise Error(f"--trace-block takes X or X,Y, but got {typed.trace_block!r}")
    if typed.seed < 0:
        raise Error(f"--seed is {typed.seed}; use 0 or more")
    sizes = _pairs(
        "--size", "AXIS=SIZE", ",".join(typed.size).lower().split(",") * bool(typed.size)
    )
    words = [word for each in typed.arg for word in each.split(",")]
    return Flags(
        file=typed.file,
        options=_options(typed.options, typed.target),
        ordinal=_DEVICES[typed.device],
        kernel=typed.kernel and typed.kernel.removeprefix("@"),
        sizes={axis: _integer("--size", size, least=0) for axis, size in sizes.items()},
        inputs=_pairs("--input", "NAME=FILE.npy", typed.input),
        outputs=_pairs("--output", "NAME=FILE.npy", typed.output),
        seed=typed.seed,
        scalars=[_integer("--arg", word) for word in words if "=" not in word],
        numbers=_pairs("--arg", "NAME=NUMBER", (word for word in words if "=" in word)),
        grid=typed.grid and _integers("--grid", typed.grid, least=1),
        show_schedule=typed.show_schedule,
        bench=typed.bench,
        tune=typed.tune,
        trace=typed.trace,
        trace_file=typed.trace_file or "trace.html",
        trace_block=(*block, 0)[:2],
        trace_items=_integer("--trace-items", typed.trace_items or "2", least=1),
    )


def _options(texts: Iterable[str], target: str | None) -> dict[str, list[str]]:
    from lowtools.text.specs import parse_spec

    typed = [pair for text in texts for pair in parse_spec(f"low-compile{{{text}}}").options]
    options = {} if target is None else {"target": [target]}
    for key, words in typed:
        if options.setdefault(key.lower().replace("-", "_"), words) != words:
            raise Error(f"option {key} is given twice; keep one")
    return options


def _pairs(flag: str, form: str, texts: Iterable[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, _, value = text.removeprefix("%").partition("=")
        if not key or not value:
            raise Error(f"{flag} takes {form}, but got {text!r}")
        if pairs.setdefault(key, value) != value:
            raise Error(f"{flag} names {key} twice; keep one")
    return pairs


def parse_number(word: str, dtype: str) -> float:
    """The value of an `--arg` for an argument of f32 or i32."""
    if dtype != "f32":
        return _integer("--arg", word)
    try:
        return float(word)
    except ValueError:
        raise Error(f"--arg takes numbers, but got {word!r}") from None


def _integer(flag: str, word: str, least: int | None = None) -> int:
    try:
        number = int(word, 16 if "0x" in word.lower() else 10)
    except ValueError:
        raise Error(f"{flag} takes integers, but got {word!r}") from None
    if least is not None and number < least:
        raise Error(f"{flag} has {number}; use {least} or more")
    return number


def _integers(flag: str, words: str, least: int) -> list[int]:
    return [_integer(flag, word, least) for word in re.split("[,xX]", words)]


def _build_parser() -> _RunParser:
    parser = _RunParser(
        prog="low-run",
        usage="low-run FILE [--target T] [--device sim|cuda|hip] [-O KEY=VALUE]... [flags]",
        description="Compile what needs compiling, run it, and compare the result with NumPy.",
        formatter_class=lambda prog: argparse.HelpFormatter(prog, max_help_position=30, width=100),
    )
    add = parser.add_argument

    def add_list(flag: str, form: str, meaning: str) -> None:
        add(flag, action="append", default=[], metavar=form, help=meaning)

    add("file", metavar="FILE", help="IR at any level; - is standard input")
    add("--target", metavar="T", help="default: sm_90a, or on a GPU that GPU's")
    add("--device", choices=list(_DEVICES), default="sim", type=str.lower, help="default: sim")
    add(
        "-O",
        dest="options",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option of low-compile, such as tile=128,256,64",
    )
    add("--kernel", metavar="NAME", help="the kernel to run; default: all")
    add("--show-schedule", action="store_true", help="print the plan and each role's ops")
    add_list("--size", "AXIS=SIZE", "the size of a `?` axis, such as m=100")
    add_list("--input", "NAME=FILE.npy", "fill an argument, given by name or index, from a file")
    add_list("--output", "NAME=FILE.npy", "save an argument, if the run succeeds")
    add("--seed", type=int, default=0, metavar="N", help="for the random inputs; default: 0")
    add_list("--arg", "[NAME=]NUMBER", "a number that the kernel takes; with no name, the next")
    add("--grid", metavar="X[,Y[,Z]]", help="the blocks of a hand-written kernel")
    add("--bench", action="store_true", help="time the kernel on the GPU")
    add(
        "--tune", action="store_true", help="time the best few plans on the GPU, and use the winner"
    )
    add("--trace", action="store_true", help="time each op and wait of one block on the GPU")
    add("--trace-file", metavar="FILE.html", help="the page that draws them; default: trace.html")
    add("--trace-block", metavar="X[,Y]", help="the block to trace; default: 0")
    add("--trace-items", metavar="N", help="how many of its work items to trace; default: 2")
    return parser
