"""`low-opt`: read IR, run passes on it, and print it or the code that it compiles to."""

import gc
import sys
from collections.abc import Sequence

from lowtools.cli.diagnostics import report_errors
from lowtools.cli.opt.flags import parse_flags


def main() -> None:
    # Imports and IR are nearly all long-lived objects, so frequent collections find nothing,
    # and neither does the last one at exit.
    gc.set_threshold(500_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Do what `low-opt` does with these arguments, and return its exit status."""
    try:
        with report_errors() as sources:
            flags = parse_flags(arguments)
            # Importing xDSL takes most of a short run, so Ctrl-C must be quiet here too.
            from lowtools.cli.opt.driver import Driver

            return Driver(flags, sources).run()
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 1
