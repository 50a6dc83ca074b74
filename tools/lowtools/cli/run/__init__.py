"""`low-run`: compile a file, run its kernels, and compare them with NumPy."""

import gc
import sys
from collections.abc import Sequence

from lowtools.cli.diagnostics import report_errors
from lowtools.cli.run.flags import parse_flags


def main() -> None:
    gc.set_threshold(100_000)  # Imports and IR are long-lived, so collections find little.
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """Do what `low-run` does with these arguments, and return its exit status."""
    try:
        with report_errors() as sources:
            flags = parse_flags(arguments)
            # Importing xDSL takes most of a short run, so Ctrl-C must be quiet here too.
            from lowtools.cli.run.driver import run_file

            run_file(flags, sources)
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 1
    return 0
