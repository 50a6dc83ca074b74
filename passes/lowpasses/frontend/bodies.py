"""Reads scalar ops, in a body or on their own, into expressions and nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects import arith, memref, tensor
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Operation, SSAValue

from lowdialect.compat.affine import IndexingOp
from lowdialect.diagnostics import OpError
from lowpasses.frontend.affine import affine_results
from lowpasses.frontend.contents import Contents
from lowpasses.frontend.expressions import Expr, Read
from lowpasses.frontend.graph import NodeMaker
from lowpasses.frontend.indices import Loops, Subscripts, fixed
from lowpasses.frontend.scalars import as_index, index_value, scalar_op, splat_of


class ElementReader:
    """Follows scalar ops. Each that works on data becomes a node over the loops that it needs."""

    def __init__(
        self,
        maker: NodeMaker,
        outer: Callable[[Operation, SSAValue], Contents],
        op: Operation,
        name: str,
        loops: Loops | None,
    ) -> None:
        """`outer` gives what is defined outside `op`. With no `loops`, nothing becomes a node."""
        self._maker = maker
        self._outer = outer
        self._op = op
        self._name = name
        self._loops = loops
        self.known: dict[SSAValue, Expr] = {}
        self.indices: Subscripts = ()
        """What `linalg.index` gives."""

    def __getitem__(self, value: SSAValue) -> Expr:
        if not (isinstance(op := value.owner, Operation) and self._op.is_ancestor(op)):
            return self.known.get(value) or self._outer(self._op, value).value
        for inner in slice_of(value, self._op):
            if inner.results[0] not in self.known:
                self.known.update(zip(inner.results, self.results_of(inner), strict=True))
        return self.known[value]

    def _operand(self, op: Operation, value: SSAValue) -> Expr:
        return self.known.get(value) or self._outer(op, value).value

    def results_of(self, op: Operation) -> list[Expr]:
        if isinstance(op, IndexingOp):
            return affine_results(op, [self._operand(op, each) for each in op.operands])
        return [self.result_of(op)]

    def result_of(self, op: Operation) -> Expr:
        operand = partial(self._operand, op)
        match op:
            case arith.ConstantOp() if (constant := splat_of(op, op.value, op.result)) is not None:
                return constant
            case IndexOp() if 0 <= op.dim.value.data < len(self.indices):
                return index_value("i32", self.indices[op.dim.value.data])
            case tensor.ExtractOp() | memref.LoadOp():
                subscripts = tuple(as_index(operand(each)) for each in op.operands[1:])
                if len(subscripts) != len((array := self._outer(op, op.operands[0])).shape):
                    raise OpError(op, f"{op.name} needs {len(array.shape)} indices")
                return array.at(subscripts)
            case tensor.DimOp() | memref.DimOp():
                shape = self._outer(op, op.operands[0]).shape
                axes = {fixed(axis): size for axis, size in enumerate(shape)}
                if (size := axes.get(as_index(operand(op.operands[1])))) is None:
                    raise OpError(op, f"{op.name} needs a constant axis below {len(shape)}")
                return index_value("i32", fixed(size))
        return self.held(scalar_op(op, list(map(operand, op.operands))))

    def held(self, value: Expr) -> Expr:
        """`value` as a read of its own node, if it works on data."""
        if self._loops is None or not any(isinstance(each, Read) for each in value.operands):
            return value
        return self._maker.read_of(self._op, self._name, value, self._loops)


def slice_of(value: SSAValue, outer: Operation) -> list[Operation]:
    """The ops of a body that a value depends on, in order."""
    needed = {value}
    found = []
    for op in reversed(outer.regions[0].block.ops):
        if needed.intersection(op.results):
            needed.update(op.operands)
            found.append(op)
    return found[::-1]


def yielded(op: Operation, count: int) -> Sequence[SSAValue]:
    """The results of a body, which must have no effects."""
    *ops, last = op.regions[0].block.ops
    if not last.name.endswith(".yield") or len(last.operands) != count:
        raise OpError(op, f"the body must yield {count} values, one per output")
    for inner in ops:
        if inner.regions or not (inner.results or inner.name == "cf.assert"):
            raise OpError(inner, f"{inner.name} cannot be applied to each element")
    return last.operands
