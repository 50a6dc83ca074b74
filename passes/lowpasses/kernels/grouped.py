"""A product for each group of consecutive rows, as in a mixture of experts.

Each group is cut into tiles of `height` rows, and each tile gets a numbered *slot*. Group g's slots
begin at `start // height + g`. That leaves room for its short last tile, and needs no sum over the
earlier groups, so a work item finds its group by bisection. At most one slot of a group is empty.
"""

from operator import index
from typing import Any

from lowpasses.builder import language as ll


def grouped_matmul(x: Any, w: Any, ends: Any, out: Any, *, height: int) -> None:
    """The rows after the last group count as one more, whose results are zero."""
    groups = index(w.shape[0])
    rows = x.shape[0]

    def start_of(group: Any) -> Any:
        """Before the first entry of `ends`, a load gives 0."""
        return ll.minimum(ll.maximum(ends[group - 1], 0), rows)

    for slot, n in ll.grid(rows // height + groups + 1, w.shape[2], size=(1, None)):
        group = 0
        for bit in reversed(range(groups.bit_length())):
            later = ll.minimum(group + (1 << bit), groups)
            group = ll.where(start_of(later) // height + later <= slot, later, group)
        start = start_of(group)
        first = ll.maximum(start + (slot - start // height - group) * height, 0)
        stop = ll.where(group < groups, start_of(group + 1), rows)
        for m in ll.tiles(first, ll.minimum(first + height, stop), size=height):
            if group < groups:
                acc = ll.zeros((m, n))
                for k in ll.tiles(w.shape[1]):
                    acc += x[m, k] @ w[group, k, n]
                out[m, n] = acc
            else:
                out[m, n] = 0
