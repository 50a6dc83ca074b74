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
        name = f"-{argument.partition('=')[0]}"
        # Two letters in common tell a long flag from `-Otarget`, and one dash from two.
        alike = [flag for flag in long_flags if flag[:4] == name[:4]]
        return f"-{argument}" if get_close_matches(name, alike, cutoff=_NEAR) else argument

    return [*map(respelt, arguments[:end]), *arguments[end:]]
