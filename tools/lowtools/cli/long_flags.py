"""Long flags with one dash, as MLIR's tools take them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_NEAR = 0.85
"""So near a word is a misspelt long flag, and not a short one with its value, as `-pcse` is."""


def with_two_dashes(arguments: Sequence[str], flags: Iterable[str]) -> list[str]:
    """The arguments, with `-split-input-file` and its like spelt as argparse wants them."""
    long_flags = [flag for flag in flags if flag.startswith("--")]
    end = arguments.index("--") if "--" in arguments else len(arguments)

    def respelt(argument: str) -> str:
        name = argument.partition("=")[0]
        has_one_dash = name.startswith("-") and not name.startswith("--")
        is_long = has_one_dash and get_close_matches(f"-{name}", long_flags, cutoff=_NEAR)
        return f"-{argument}" if is_long else argument

    return [*map(respelt, arguments[:end]), *arguments[end:]]
