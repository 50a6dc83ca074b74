"""The command line of `low-opt`, which is that of `xdsl-opt`."""

import argparse
from collections.abc import Sequence

from lowdialect.errors import Error, suggest
from lowtools.cli.flag_parser import FlagParser
from lowtools.cli.long_flags import with_two_dashes
from lowtools.text.source import STANDARD_STREAM

_SWITCHES = {
    "--split-input-file": "treat each part between `// -----` lines as its own input",
    "--verify-diagnostics": "check errors and warnings against `// expected-...` comments",
    "--parsing-diagnostics": "expect a syntax error, and print it as output",
    "--print-between-passes": "print the IR between passes, on stderr",
    "--time-passes": "print the time that each pass takes, on stderr",
    "--print-op-generic": "print every op in the generic form",
    "--print-no-properties": "print properties as attributes",
    "--print-debuginfo": "print the location of every op",
    "--elide-derived": "print no descriptors, edges or rankings that can be derived again",
    "--syntax-highlight": "print the IR in color",
    "--allow-unregistered-dialect": "accept ops of unknown dialects, in the generic form",
    "--no-implicit-module": "require a builtin.module around the input",
    "--disable-verify": "do not verify the IR",
    "--shrink": "exit with 0 only if a pass raises ShrinkException, for test-case reducers",
}
_MLIR_SWITCHES = {
    "--mlir-print-op-generic": "print_op_generic",
    "--mlir-print-debuginfo": "print_debuginfo",
    "--mlir-print-ir-after-all": "print_between_passes",
    "--mlir-timing": "time_passes",
}


class _OptParser(FlagParser):
    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)


def parse_flags(arguments: Sequence[str]) -> argparse.Namespace:
    """The flags; `--help` and `--version` print their text and exit."""
    parser = _build_parser()
    flags, unknown = parser.parse_known_args(with_two_dashes(arguments, parser.flags))
    if unknown and unknown[0].startswith("-"):
        flag = unknown[0].partition("=")[0]
        raise Error(f"unknown flag {flag}{_hint(flag)}")
    if unknown:
        hint = "give one input file, and put quotes around a pipeline that has spaces"
        raise Error(f"unexpected argument {unknown[0]}; {hint}")
    if flags.version:
        from importlib.metadata import version

        print(f"low-opt {_own_version()}, on xDSL {version('xdsl')}")
        parser.exit()
    if flags.help is not None:
        from lowtools.cli.opt.help import describe_named, overview

        print(describe_named(flags.help) if flags.help else overview(parser.format_help()))
        parser.exit()
    return flags


def _hint(flag: str) -> str:
    from lowtools.text.registry import everything

    if (name := flag.lstrip("-")) in everything().all_passes:
        return f"; to run that pass, use -p {name}"
    return suggest(flag, _SWITCHES) or "; see low-opt --help"


def _own_version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("lowdialect")
    except PackageNotFoundError:
        return "(not installed)"


def _build_parser() -> _OptParser:
    parser = _OptParser(
        prog="low-opt",
        usage="low-opt [FILE] [-p PIPELINE] [-t FORMAT] [-o OUT] [flags]",
        description="Read IR, run passes on it, and print it or the code that it compiles to.",
        formatter_class=lambda prog: argparse.HelpFormatter(prog, max_help_position=34, width=110),
        add_help=False,
    )
    add = parser.add_argument
    add("input_file", nargs="?", default=STANDARD_STREAM, metavar="FILE", help="default: stdin")
    add(
        "-p",
        "--passes",
        "--pass-pipeline",
        action="append",
        default=[],
        metavar="PIPELINE",
        help="passes to run, such as 'low-compile{target=sm_90a tile=128x256x64}'",
    )
    add("-t", "--target", default="mlir", metavar="FORMAT", help="output format; default: mlir")
    add("-o", "--output-file", default=STANDARD_STREAM, metavar="OUT", help="default: stdout")
    add("-f", "--frontend", metavar="FORMAT", help="input format; default: MLIR text")
    for switch, meaning in _SWITCHES.items():
        add(switch, action="store_true", help=meaning)
    for switch, dest in _MLIR_SWITCHES.items():
        add(switch, dest=dest, action="store_true", help=argparse.SUPPRESS)
    add("-v", "--version", action="store_true", help="print the version")
    add(
        "-h",
        "--help",
        nargs="?",
        const="",
        metavar="NAME",
        help="print this, or the options of the pass or output format NAME",
    )
    return parser
