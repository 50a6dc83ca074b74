"""Whether a fusion that is possible also pays. Costs count elements that come from the L2 cache."""

from collections import Counter
from collections.abc import Sequence
from math import prod

from lowpasses.frontend.expressions import Expr, Fold
from lowpasses.frontend.forms import Form
from lowpasses.frontend.graph import Node
from lowpasses.frontend.indices import Loops, extents
from lowpasses.frontend.nests import Nest
from lowpasses.frontend.sizes import guess, guessed_count

_LAUNCH = 2**20
"""What one more kernel costs, however little it does."""
_ROUND_TRIP = 4
"""What it costs to write an element to DRAM and to read it back."""
_SCATTERED = 16
"""What it costs to store an element apart from its neighbours."""
_TILE_M = 128
_TILE_N = 256
_LEAST_TILE = 64
_LEAST_SPLIT_K = 1024
_MOST_LOADS = 48
_TILES_TO_FILL = 128
_ROWS_TO_FILL = 4096
_LONG_ROW = 2**15


def points(loops: Loops) -> int:
    return guessed_count(extents(loops))


def repeats_work(nests: Sequence[Nest]) -> bool:
    """Whether the nests compute more elements of some reduction than it has."""
    computed = Counter[Node]()
    for nest in nests:
        for fold in nest.folds:
            if fold.origin is not None:
                computed[fold.origin] += points(nest.loops if fold.multiplies else nest.rows)
    return any(count > points(node.loops) for node, count in computed.items())


def product_cost(nest: Nest, form: Form) -> float:
    """For each element of one product. An epilogue that cuts M or N short makes tiles small."""
    assert form.row and form.column
    fold = nest.folds[-1]
    rows = min(max(guess(form.row.extent), 1), _TILE_M)
    columns = min(max(guess(form.column.extent), 1) * len(nest.folds), _TILE_N)
    is_dense = all(1 in map(x.address.factor, (form.row, form.column)) for x in nest.stores)
    return points(fold.over) * (1 / rows + 1 / columns) + _SCATTERED * (not is_dense)


def pays(nest: Nest, form: Form, cost_alone: float) -> bool:
    """`cost_alone` is the `product_cost` of its product with no epilogue."""
    size = points(nest.loops)
    if len(nest.loads) > _MOST_LOADS:
        return False
    if form.kind == "product" and len(nest.folds) > 1 and _needs_split(nest, form):
        return False
    if form.kind in ("product", "attention"):
        return (product_cost(nest, form) - cost_alone - _ROUND_TRIP) * size <= _LAUNCH
    if form.kind == "reduce":  # The block that reduces a row also writes all that follows from it.
        written = size // max(points(nest.rows), 1)
        return size <= _LAUNCH or written <= _ROUND_TRIP * max(points(x.over) for x in nest.folds)
    return True


def _is_tiny(nest: Nest) -> bool:
    return all(points(nest.loops + x.over) <= _LAUNCH * _TILE_M // 8 for x in nest.folds)


def _needs_split(nest: Nest, form: Form) -> bool:
    """A lone product may split K to fill the GPU. Several in one kernel cannot."""
    sides = (
        (guess(x.extent), _LEAST_TILE if x in (form.row, form.column) else 1) for x in nest.loops
    )
    tiles = prod(-(-extent // side) for extent, side in sides)
    is_long = points(nest.folds[-1].over) >= _LEAST_SPLIT_K
    return tiles < _TILES_TO_FILL and is_long


def siblings_pay(nest: Nest) -> bool:
    """Whether products that only share an operand are better in one kernel."""
    is_large = points(nest.loops) >= _TILES_TO_FILL * _TILE_M * _TILE_M // 2
    return _is_tiny(nest) or is_large or not any(fold.multiplies for fold in nest.folds)


def is_short_map(nest: Nest) -> bool:
    """Whether it costs less than its launch."""
    return not nest.folds and points(nest.loops) <= _LAUNCH


def shares_of(fold: Fold, rows: Loops) -> int:
    """Into how many parts to cut a reduction whose rows are too few to fill the GPU."""
    length = fold.over[0].extent
    is_long = points(fold.over) >= _LONG_ROW and points(fold.over) * points(rows) >= 4 * _LAUNCH
    if fold.how not in ("add", "max", "min") or not (is_long and isinstance(length, int)):
        return 1
    most = min(_ROWS_TO_FILL // max(points(rows), 1), points(fold.over) * 8 // _LONG_ROW)
    return next((count for count in range(most, 3, -1) if length % count == 0), 1)


def is_used_once(factor: Expr, product: Node) -> bool:
    """Whether one tile takes all uses of an element of a factor, and so computes it only once."""
    return points(tuple(x for x in product.loops if x not in factor.loops)) <= _TILE_M
