"""Which of the arrays that a caller offers serve as a function's temporaries.

A caller may go by the source, and pass one for each value that a product hands to the next. Fusion
leaves some of those unused, and may store another transposed or before a cast.
"""

from collections.abc import Sequence
from math import prod

ArrayKind = tuple[tuple[int, ...], str]
"""A shape and a dtype."""


def chosen_temporaries(
    wanted: Sequence[ArrayKind], offered: Sequence[ArrayKind]
) -> list[int | None]:
    """For each temporary, its place among `offered`; or None, if the call must allocate it.

    One that nothing resembles keeps its own place, so that the launch says what is wrong there.
    """
    free = dict(enumerate(offered))
    sizes = {prod(shape) for shape, _ in offered}
    chosen: list[int | None] = []
    for own, kind in enumerate(wanted):
        place = next((place for place, other in free.items() if other == kind), None)
        if place is not None:
            del free[place]
        chosen.append(own if place is None and prod(kind[0]) not in sizes else place)
    return chosen
