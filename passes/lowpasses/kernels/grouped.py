"""A product for each group of consecutive rows, as in a mixture of experts.

A first, tiny kernel cuts each group into tiles of `height` rows and lists them. The product then
takes its work items from that list, so they are balanced however uneven the groups are. The rows
after the last group count as one more, whose results are zero.
"""

from typing import Any

from lowpasses.builder import language as ll


def list_tiles(ends: Any, table: Any, count: Any, rows: Any, *, height: int) -> None:
    """Each row of `table` gets a tile's group, its first row and its end."""
    groups = ends.shape[0]

    def end_of(group: Any) -> Any:
        """Before the first entry of `ends`, a load gives 0."""
        return ll.minimum(ll.maximum(ends[group], 0), rows)

    def tiles_in(start: Any, stop: Any) -> Any:
        return (ll.maximum(stop - start, 0) + height - 1) // height

    for group in ll.grid(groups + 1, size=1):
        start = end_of(group - 1)
        stop = ll.where(group < groups, end_of(group), rows)
        slot = 0
        for earlier in ll.tiles(group, size=256):
            slot += ll.sum(tiles_in(end_of(earlier.ids - 1), end_of(earlier)), axis=0)
        for own in ll.tiles(tiles_in(start, stop), size=256):
            slots = ll.span_at(slot + own.start, own)
            first = start + own.ids * height
            table[slots, 0] = group
            table[slots, 1] = first
            table[slots, 2] = stop
        if group == groups:
            count[0] = ll.minimum(slot + tiles_in(start, stop), table.shape[0])


def grouped_matmul(x: Any, w: Any, table: Any, count: Any, out: Any, *, height: int) -> None:
    for slot, n in ll.grid(count[0], w.shape[2], size=(1, None)):
        group = table[slot, 0]
        first = ll.maximum(table[slot, 1], 0)
        for m in ll.tiles(first, ll.minimum(first + height, table[slot, 2]), size=height):
            if group < w.shape[0]:
                acc = ll.zeros((m, n))
                for k in ll.tiles(w.shape[1]):
                    acc += x[m, k] @ w[group, k, n]
                out[m, n] = acc
            else:
                out[m, n] = 0


def weight_gradient(x: Any, grad: Any, ends: Any, out: Any) -> None:
    """For each group, its rows of `x`, transposed, times those of `grad`."""
    for group, k, n in ll.grid(*out.shape, size=(1, None, None)):
        acc = ll.zeros((k, n))
        for m in ll.tiles(ll.maximum(ends[group - 1], 0), ll.minimum(ends[group], x.shape[0])):
            acc += x[m, k].T @ grad[m, n]
        out[group, k, n] = acc
