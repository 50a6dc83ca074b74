"""Where each value of a schedule comes from."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import is_side_effect_free

from lowdialect.sched.annotations import cursors_of

STRUCTURED = (scf.ForOp, scf.WhileOp, scf.IfOp)

_Links = Mapping[SSAValue, Sequence[SSAValue]]


def yielded(block: Block) -> Sequence[SSAValue]:
    return block.last_op.operands if isinstance(block.last_op, scf.YieldOp) else ()


def condition_of(loop: scf.WhileOp) -> scf.ConditionOp:
    end = loop.before_region.block.last_op
    assert isinstance(end, scf.ConditionOp)
    return end


def controls(op: Operation) -> Sequence[SSAValue]:
    """The values that decide how often the regions of `op` run."""
    match op:
        case scf.ForOp():
            return op.lb, op.ub, op.step
        case scf.WhileOp():
            return (condition_of(op).condition,)
        case scf.IfOp():
            return (op.cond,)
    return ()


def deciding(op: Operation) -> Sequence[SSAValue]:
    """The values that decide how often the regions of `op` run, or else its positions."""
    return controls(op) if op.regions else cursors_of(op)


def _copies(op: Operation) -> list[tuple[Sequence[SSAValue], Sequence[SSAValue]]]:
    """(targets, sources) for each edge of the control flow of `op`."""
    match op:
        case scf.ForOp():
            carried = op.body.block.args[1:]
            following = yielded(op.body.block)
            return [(carried, op.iter_args), (carried, following), (op.results, carried)]
        case scf.WhileOp():
            before = op.before_region.block
            after = op.after_region.block
            handed = condition_of(op).args
            entering = [(before.args, op.operands), (before.args, yielded(after))]
            return [*entering, (after.args, handed), (op.results, handed)]
        case scf.IfOp():
            return [(op.results, yielded(block)) for side in op.regions for block in side.blocks]
    return []


class Dataflow:
    def __init__(self, body: Block) -> None:
        self.ops = list(body.walk())
        self._copied_from: defaultdict[SSAValue, list[SSAValue]] = defaultdict(list)
        self._sources: defaultdict[SSAValue, list[SSAValue]] = defaultdict(list)
        for op in self.ops:
            for targets, sources in _copies(op):
                for target, source in zip(targets, sources, strict=False):
                    self._copied_from[target].append(source)
                    self._sources[target].append(source)
            for result in op.results:
                self._sources[result] += controls(op) if isinstance(op, STRUCTURED) else used(op)
            if isinstance(op, scf.ForOp):
                self._sources[op.body.block.args[0]] += (op.lb, op.step)

    def behind(self, values: Iterable[SSAValue]) -> set[SSAValue]:
        """`values`, and all that they depend on."""
        return _closure(values, self._sources)

    def ahead(self, values: Iterable[SSAValue], but: Collection[SSAValue] = ()) -> set[SSAValue]:
        """`values`, and all that depend on them by a way that avoids `but`."""
        links = {target: each for target, each in self._sources.items() if target not in but}
        return _closure(values, _reversed(links))

    def steered_by(self, values: set[SSAValue]) -> Iterator[tuple[Operation, Operation]]:
        """(op, where it is decided) for each op whose position, or running, depends on them."""
        for op in self.ops if values else ():
            if not values.isdisjoint(deciding(op)):
                yield from ((inner, op) for inner in op.walk())

    def copies_of(self, values: Iterable[SSAValue]) -> set[SSAValue]:
        """`values`, and those under whose names loops and branches pass them on."""
        return _closure(values, _reversed(self._copied_from))


def is_pure(op: Operation) -> bool:
    """Whether its results follow from its operands. xDSL does not say so of every `arith` op."""
    return not op.regions and (op.name.startswith("arith.") or is_side_effect_free(op))


def used(op: Operation) -> list[SSAValue]:
    """By `op`, or by an op in its regions."""
    return [operand for inner in op.walk() for operand in inner.operands]


def _reversed(links: _Links) -> _Links:
    turned: defaultdict[SSAValue, list[SSAValue]] = defaultdict(list)
    for start, ends in links.items():
        for end in ends:
            turned[end].append(start)
    return turned


def _closure(values: Iterable[SSAValue], links: _Links) -> set[SSAValue]:
    pending = list(values)
    found = set(pending)
    while pending:
        new = set(links.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
