"""Cutting a function into matmuls with epilogues, one for each kernel. This only reads the IR.

Each array that the caller sees afterwards is written by the last matmul that it depends on, with
every elementwise op between the two as that matmul's epilogue. Whatever such a kernel needs from
an earlier matmul, as an operand or in its epilogue, goes through memory: a buffer that the caller
sees anyway if one ends up holding it, and else a temporary.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat
from xdsl.dialects.func import FuncOp
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Operation, Region, SSAValue

from lowdialect.abi import UNIT_AXIS, Call
from lowdialect.diagnostics import OpError
from lowpasses.frontend.buffers import SourceBuffer, dense_like, element_of, name_of, shape_of
from lowpasses.frontend.dataflow import (
    ArrayGraph,
    Elementwise,
    InitialValue,
    Node,
    Output,
    Product,
    Use,
)
from lowpasses.frontend.fusion import Element, EpilogueBuilder
from lowpasses.frontend.linalg_match import Axes

_BATCH_LETTERS = "bcdefghij"


class IndexedBuffer(NamedTuple):
    """A buffer with a letter for each axis, as in an einsum: `"mk"` for a matmul's lhs."""

    buffer: SourceBuffer
    axes: str


@dataclass
class Contraction:
    """A matmul with its epilogue and operands, from which one `tile.matmul` is made."""

    product: Product
    operands: list[IndexedBuffer] = field(default_factory=list)
    """lhs, rhs, out, and then what the epilogue reads."""
    epilogue: Region = field(default_factory=Region)
    reads_given: list[IndexedBuffer] = field(default_factory=list)
    """The operands that must still hold what the caller passed."""

    @property
    def out(self) -> IndexedBuffer:
        return self.operands[2]


class Layer(NamedTuple):
    """A function's kernels in the order in which they run, and the arrays that each takes."""

    contractions: list[Contraction]
    arguments: list[SourceBuffer]
    allocated: list[SourceBuffer]
    """Results, and then temporaries."""
    views: list[SourceBuffer]
    returned: list[SourceBuffer]

    @property
    def buffers(self) -> list[SourceBuffer]:
        return [*self.arguments, *self.allocated, *self.views]

    def call(self, step: int) -> Call:
        index = self.buffers.index
        views = [buffer.view for buffer in self.views if buffer.view]
        return Call(
            step,
            len(self.contractions),
            len(self.allocated),
            tuple(map(index, self.returned)),
            tuple(index(view.base) for view in views),
            tuple(view.offset for view in views),
        )


def find_layer(function: FuncOp) -> Layer | None:
    """The matmuls of a verified function; None if it has no linalg op.

    Anything unsupported is an `OpError`.
    """
    if not any(op.dialect_name() == "linalg" for op in function.walk()):
        return None
    flow = ArrayGraph(function)
    found = _in_order(_Partitioner(flow.outputs).contractions())
    if not found:
        hint = "return a matmul's result, or write it to a memref argument"
        raise OpError(function, f"@{function.sym_name.data} has no effect; {hint}")
    used = [operand.buffer for each in found for operand in each.operands]
    others = [each for each in dict.fromkeys(flow.returned + used) if each not in flow.arguments]
    allocated, views = ([b for b in others if bool(b.view) == kind] for kind in (False, True))
    return Layer(found, flow.arguments, allocated, views, flow.returned)


class _Partitioner:
    """Gives each output a kernel, and adds a temporary for what one kernel passes to the next."""

    def __init__(self, outputs: Sequence[Output]) -> None:
        self._wanted = list(outputs)
        self._homes: dict[Node, Output] = {}
        for output in outputs:
            if _is_rearrangement(output.contents.axes, output.buffer.rank):
                self._homes.setdefault(output.contents.node, output)

    def contractions(self) -> Iterator[Contraction]:
        for output in self._wanted:  # Reading a temporary adds to the list.
            yield self._contraction(output)

    def _contraction(self, output: Output) -> Contraction:
        _check_written(output.contents.node, output.op)
        if (product := output.contents.node.last_product) is None:
            hint = "only a matmul and the elementwise ops after it are supported"
            raise OpError(
                output.op, f"what this leaves in %{output.buffer.name} comes from no matmul; {hint}"
            )
        uses = _fused_uses(output.contents, product)
        along, *others = (use.axes for use in uses if use.node is product)
        if others or not _is_rearrangement(along, output.buffer.rank):
            cause = (
                f"each element of %{output.buffer.name} must come from one element of the matmul"
            )
            raise OpError(output.op, f"{cause}; do not broadcast a matmul, or read it two ways")
        (lhs, rhs), own = _lettered(product)
        letters = "".join(own[along.index(axis)] for axis in range(len(along)))
        found = Contraction(product)
        for factor in (lhs, rhs):
            if not isinstance(factor.node, InitialValue) and factor.node.last_product is None:
                _check_written(factor.node, product.op)
                hint = "pass it as an argument, or apply the op to the matmul's result"
                raise OpError(factor.node.op, f"this computes an operand of a matmul; {hint}")
            self._read(found, factor, own)
        found.operands.append(IndexedBuffer(output.buffer, letters))
        found.epilogue = self._epilogue(found, uses, letters)
        _check_sizes(found)
        return found

    def _epilogue(self, found: Contraction, uses: Sequence[Use], letters: str) -> Region:
        """The epilogue's region. `uses` has each node after those that it needs."""
        builder = EpilogueBuilder(found.product.op.location)
        elements = dict[Use, Element]()
        for use in uses:
            node = use.node
            if node is found.product:
                elements[use] = builder.plus(
                    builder.accumulator, elements[node.start.through(use.axes)]
                )
            elif isinstance(node, Elementwise) and _is_fused(node, found.product):
                known = {k: elements[each.through(use.axes)] for k, each in node.inputs.items()}
                for op in node.body:
                    known[op.results[0]] = builder.apply(op, [known[x] for x in _inputs(op)])
                elements[use] = known[node.result]
            else:
                buffer = self._read(found, use, letters)
                _check_epilogue_reads(buffer, found.product.op)
                elements[use] = builder.argument(buffer.name, buffer.type.element_type)
        return builder.finish(elements[uses[-1]])

    def _read(self, found: Contraction, use: Use, letters: str) -> SourceBuffer:
        """Add the buffer that holds a node to the operands. `letters` name the user's axes."""
        node = use.node
        if isinstance(node, InitialValue):
            buffer = node.buffer
            stored = node.whole
        else:
            if node not in self._homes:
                temporary = dense_like(node.value, name_of(node.value, "temporary"))
                self._homes[node] = Output(temporary, node.whole, node.op)
                self._wanted.append(self._homes[node])
            buffer, stored, _ = self._homes[node]
        axes = (use.axes[stored.axes.index(axis)] for axis in range(buffer.rank))
        operand = IndexedBuffer(
            buffer, "".join(UNIT_AXIS if x is None else letters[x] for x in axes)
        )
        found.operands.append(operand)
        found.reads_given += [operand] * isinstance(node, InitialValue)
        return buffer


def _inputs(op: Operation) -> Sequence[SSAValue]:
    return op.operands if op.dialect_name() in ("arith", "math") else ()


def _is_rearrangement(axes: Axes, rank: int) -> bool:
    return len(axes) == rank and set(axes) == set(range(rank))


def _is_fused(node: Node, product: Product) -> bool:
    """Whether `node` is computed in the epilogue of `product`. A comparison always is."""
    is_float = isinstance(element_of(node.value), AnyFloat)
    return node.last_product in (None, product) or not is_float


def _fused_uses(result: Use, product: Product) -> list[Use]:
    """All that the epilogue computes or reads, along the output's axes."""
    found = {result: None}
    waiting = [result]
    while waiting:
        node, axes = waiting.pop()
        needs = [product.start] * (node is product)
        if isinstance(node, Elementwise) and _is_fused(node, product):
            needs = list(node.inputs.values())
        for need in (each.through(axes) for each in needs):
            _check_written(need.node, node.op)
            if need not in found:
                found[need] = None
                waiting.append(need)
    return sorted(found, key=lambda use: use.node.order)


def _check_written(node: Node, reader: Operation) -> None:
    if not isinstance(node, InitialValue | Elementwise | Product):
        message = "this uses an array that nothing has written; give it a linalg.fill first"
        raise OpError(reader, message, [(node.op, "its contents are undefined from here")])


def _check_epilogue_reads(buffer: SourceBuffer, at: Operation) -> None:
    if (element := str(buffer.type.element_type)) not in ("f32", "f16", "bf16"):
        raise OpError(at, f"%{buffer.name} holds {element}; use f32, f16 or bf16")


def _lettered(product: Product) -> tuple[tuple[Use, Use], str]:
    """The left and right operands, and a letter for each axis of the product and then "k".

    The left operand is the one that the op's first unshared loop moves through, wherever it stands
    in `ins`. Of several axes that only one operand has, the longest is M or N, and the rest are
    batches that the other operand lacks.
    """
    op = product.op
    shape = shape_of(product.value)
    assert isinstance(op, LinalgStructuredOperation)
    factors = _unwidened(product.factors)
    rank = len(shape)
    has = [set(factor.axes) for factor in factors]
    own = [[axis for axis in range(rank) if axis in a - b] for a, b in (has, has[::-1])]
    if not (all(own) and rank in has[0] & has[1]):
        raise OpError(
            op,
            "this reduction is no matmul, which is (m, k) x (k, n) -> (m, n) in any order, with "
            "any batch axes; give a vector a second axis of size 1",
        )
    if rank - 2 > len(_BATCH_LETTERS):
        raise OpError(op, f"a matmul has at most {len(_BATCH_LETTERS)} batch axes; collapse some")
    loops = [min(index.used_dims()) for index in op.get_indexing_maps().data[-1].data.results]
    left, right = sorted(range(2), key=lambda side: min(loops[axis] for axis in own[side]))
    m, n = (
        max(own[side], key=lambda axis: (shape[axis] if shape[axis] >= 0 else inf, axis))
        for side in (left, right)
    )
    batches = iter(_BATCH_LETTERS)
    letters = ("m" if axis == m else "n" if axis == n else next(batches) for axis in range(rank))
    return (factors[left], factors[right]), "".join(letters) + "k"


def _unwidened(factors: tuple[Use, Use]) -> tuple[Use, Use]:
    """Look through ops that only widen the operands, since a kernel multiplies exactly anyway."""

    def narrow(use: Use) -> Use:
        node = use.node
        if isinstance(node, Elementwise) and all(isinstance(x, arith.ExtFOp) for x in node.body):
            (source,) = node.inputs.values()
            return source.through(use.axes)
        return use

    lhs, rhs = map(narrow, factors)
    kinds = {element_of(use.node.value) for use in (lhs, rhs)}
    are_bytes = all(isinstance(kind, AnyFloat) and kind.bitwidth == 8 for kind in kinds)
    return (lhs, rhs) if len(kinds) == 1 or are_bytes else factors


def _check_sizes(found: Contraction) -> None:
    """Refuse operands whose sizes differ, which a `?` between two ops can hide."""
    known: dict[str, tuple[int, str]] = {}
    for buffer, axes in found.operands:
        for letter, size in zip(axes, buffer.type.get_shape(), strict=True):
            if size >= 0 and (first := known.setdefault(letter, (size, buffer.name)))[0] != size:
                sizes = f"{first[0]} in %{first[1]} but {size} in %{buffer.name}"
                raise OpError(found.product.op, f"{letter.upper()} is {sizes}; make them equal")


def _in_order(contractions: Iterator[Contraction]) -> list[Contraction]:
    """The source's order. Where one matmul serves several kernels, any that overwrite go last."""
    found = list(contractions)
    needed = {operand.buffer for each in found for operand in each.reads_given}
    found.sort(key=lambda each: (each.product.order, each.out.buffer in needed))
    for index, writer in enumerate(found):
        for reader in found[index:]:
            for read in reader.reads_given:
                if read.buffer is writer.out.buffer and (
                    reader is not writer or read != writer.out
                ):
                    cause = (
                        f"a kernel would overwrite %{read.buffer.name} while this still needs it"
                    )
                    raise OpError(reader.product.op, f"{cause}; write to another buffer")
    return found
