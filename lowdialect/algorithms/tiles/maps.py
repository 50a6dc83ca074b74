"""Maps from an index to a (row, column) on a `rows` x `cols` grid of tiles.

Each is a bijection from [0, rows * cols). An index past that range, or an empty grid, gives some
non-negative pair and divides by nothing that is zero.
"""

from lowdialect.algorithms.integers import Index, maximum, minimum, select


def divide(value: Index, divisor: Index) -> tuple[Index, Index]:
    """Quotient and remainder for the price of one division."""
    quotient = value // divisor
    return quotient, value - quotient * divisor


def swizzled_tile(index: Index, rows: Index, cols: Index) -> tuple[Index, Index]:
    """The block swizzle: runs of 8, 4, 2 or 1 indices, the most that divides `cols`, go down.

    0  2  4  7  9 11
    1  3  5 12 14 16
    6  8 10 13 15 17
    """
    rows = maximum(rows, 1)
    cols = maximum(cols, 1)
    run = (cols | 8) & (0 - (cols | 8))  # the lowest set bit
    line, along = divide(index, cols)
    sweep, row = divide(line * run + (index & (run - 1)), rows)
    return row, along // run + sweep * (cols // run)


def grouped_tile(index: Index, rows: Index, cols: Index, group: int) -> tuple[Index, Index]:
    """Bands of `group` rows, each walked column by column; the last band may be lower.

    0  2  4
    1  3  5
    6  7  8
    """
    if isinstance(cols, int) and cols == 1:
        return index, 0
    if isinstance(rows, int) and rows <= group:
        col, row = divide(index, max(rows, 1))
        return row, col
    band, inside = divide(index, group * maximum(cols, 1))
    top = band * group
    if not isinstance(rows, int):
        col, in_band = divide(inside, maximum(minimum(rows - top, group), 1))
    elif rows % group:
        # Two divisions by constants cost less than one by a run-time height.
        is_full = band < rows // group
        last = rows % group
        col = select(is_full, inside // group, inside // last)
        in_band = inside - col * select(is_full, group, last)
    else:
        col, in_band = divide(inside, group)
    return top + in_band, col
