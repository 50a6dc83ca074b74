"""Reads a function into a graph of arrays, in which memrefs and tensors look the same.

Reading runs the function on symbols. A tensor stands for its contents, and a memref for whatever
was last written to it. So `x @ w.T + bias` is three given nodes, a product and a sum, however many
ops and buffers spell it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from xdsl.dialects import arith, bufferization, cf, func, memref
from xdsl.dialects.builtin import (
    MemRefType,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
)
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import BroadcastOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.traits import SymbolTable
from xdsl.utils.hints import isa

from lowdialect.compat.affine import IndexingOp
from lowdialect.compat.constants import elements_of
from lowdialect.compat.linalg_softmax import SoftmaxOp
from lowdialect.diagnostics import OpError
from lowpasses.frontend.arranging import Arranger, undefined
from lowpasses.frontend.bodies import ElementReader
from lowpasses.frontend.buffers import (
    SourceBuffer,
    dense_buffer,
    dtype_of,
    element_of,
    name_of,
    passed_type,
    shape_of,
)
from lowpasses.frontend.contents import (
    ArrayViewing,
    Contents,
)
from lowpasses.frontend.expressions import Expr, Read
from lowpasses.frontend.graph import Home, Node, NodeMaker
from lowpasses.frontend.indices import (
    counters,
    loops_over,
    strided,
)
from lowpasses.frontend.preconditions import Preconditions
from lowpasses.frontend.reductions import Reducer, softmax
from lowpasses.frontend.scalars import as_size, splat_of
from lowpasses.frontend.sizes import dense_strides, symbolic
from lowpasses.frontend.structured import StructuredReader

_SUPPORTED = "a function may hold linalg, arith and math ops, allocations, copies and views"
_ON_ELEMENTS = ("tensor.extract", "memref.load", "tensor.dim", "memref.dim")
_ALLOCATIONS = ("tensor.empty", "memref.alloc", "memref.alloca")


@dataclass(eq=False)
class _Allocation:
    contents: Contents
    writer: Operation | None = None
    """The last op that wrote to it."""
    argument: SourceBuffer | None = None


class _MemRef(NamedTuple):
    allocation: _Allocation
    views: tuple[ArrayViewing, ...] = ()

    def read(self) -> Contents:
        return reduce(lambda whole, view: view.of(whole), self.views, self.allocation.contents)

    def write(self, op: Operation, contents: Contents) -> None:
        if self.views:
            outer = _MemRef(self.allocation, self.views[:-1])
            outer.write(op, self.views[-1].into(outer.read(), contents))
        else:
            self.allocation.contents = contents
            self.allocation.writer = op


def read_function(function: func.FuncOp) -> ArrayGraph:
    """Reading shows which sizes are equal. Reading again gives those one symbol."""
    preconditions = Preconditions()
    while True:
        solved = len(preconditions.solved)
        preconditions.guards.clear()
        graph = ArrayGraph(function, preconditions)
        if len(preconditions.solved) == solved:
            return graph


class ArrayGraph:
    """The graph of a verified function. An op that it cannot follow is an `OpError`."""

    def __init__(self, function: func.FuncOp, preconditions: Preconditions) -> None:
        self.preconditions = preconditions
        self.maker = NodeMaker()
        self._arranger = Arranger(self.maker, preconditions, self._get)
        self.arguments: list[SourceBuffer] = []
        self.returned: list[SourceBuffer] = []
        self.outputs: list[Node] = []
        """What the caller sees. Each has its home."""
        self.named_views: list[SourceBuffer] = []
        """The static views of arguments that the source gives a name."""
        self._values: dict[SSAValue, Contents | _MemRef] = {}
        self._constants: dict[Attribute, Contents] = {}
        self._calls: list[func.FuncOp] = []
        given = [self._argument(function, argument) for argument in function.args]
        results = self._call(function, given)
        for each in given:
            if isinstance(each, _MemRef) and (written := each.allocation).writer:
                assert written.argument is not None
                self._output(written.writer, written.argument, written.contents)
        self._return(function, results)

    def _argument(self, function: Operation, argument: BlockArgument) -> Contents | _MemRef:
        name = name_of(argument)
        kind = passed_type(function, argument, name)
        shape = tuple(
            self.preconditions.argument_size(argument.index, axis) if size < 0 else size
            for axis, size in enumerate(kind.get_shape())
        )
        strides = dense_strides(shape)
        if is_memref := isinstance(argument.type, MemRefType):
            strides = tuple(
                symbolic(f"stride({argument.index}, {axis})") if step is None else step
                for axis, step in enumerate(kind.get_strides() or ())
            )
        if any(isinstance(step, int) and step < 0 for step in strides):
            raise OpError(function, f"%{name} needs a layout of strides that are not negative")
        buffer = SourceBuffer(name, str(kind.element_type), shape, strides, kind)
        self.arguments.append(buffer)
        contents = self._given(function, buffer)
        return _MemRef(_Allocation(contents, None, buffer)) if is_memref else contents

    def _given(self, op: Operation, buffer: SourceBuffer) -> Contents:
        loops = loops_over(buffer.shape)
        home = Home(buffer, strided(counters(loops), buffer.strides))
        node = self.maker.add(Node(op, buffer.name, buffer.dtype, loops, None, home))
        return Contents(loops, Read(buffer.dtype, node, counters(loops)))

    def _call(
        self, function: func.FuncOp, arguments: Sequence[Contents | _MemRef]
    ) -> Sequence[SSAValue]:
        if len(function.body.blocks) != 1:
            raise OpError(function, f"a branch is not supported; {_SUPPORTED}")
        self._calls.append(function)
        self._values.update(zip(function.args, arguments, strict=True))
        *ops, last = function.body.block.ops
        for op in ops:
            self._read(op)
        self._calls.pop()
        return last.operands

    def _return(self, function: func.FuncOp, results: Sequence[SSAValue]) -> None:
        op = function.body.block.last_op or function
        made: dict[object, SourceBuffer] = dict(zip(function.args, self.arguments, strict=True))
        for value in results:
            held = self._value(op, value)
            key: object = value
            writer = value.owner if isinstance(value.owner, Operation) else op
            if isinstance(held, _MemRef):
                if held.allocation.argument and held.views:
                    raise OpError(op, "a view cannot be returned; return the whole argument")
                key = held
                writer = held.allocation.writer or op
                made |= {key: held.allocation.argument} if held.allocation.argument else {}
            if key not in made:
                name = name_of(value, "result")
                kind = passed_type(op, value, name)
                contents = self._get(op, value)
                made[key] = dense_buffer(name, contents.dtype, contents.shape)
                made[key].stated = MemRefType(kind.element_type, kind.shape)
                self._output(writer, made[key], contents)
            self.returned.append(made[key])

    def _output(self, op: Operation, buffer: SourceBuffer, contents: Contents) -> None:
        for part, address in contents.pieces(strided(counters(contents.loops), buffer.strides)):
            home = Home(buffer, address)
            if _given_place(part.value) != home:  # Or storing it would change nothing.
                node = Node(op, buffer.name, buffer.dtype, part.loops, part.value, home)
                self.outputs.append(self.maker.add(node))

    def _value(self, op: Operation, value: SSAValue) -> Contents | _MemRef:
        if value not in self._values:
            raise OpError(op, f"{op.name} uses a value that is not defined before it")
        return self._values[value]

    def _get(self, op: Operation, value: SSAValue) -> Contents:
        held = self._value(op, value)
        return held.read() if isinstance(held, _MemRef) else held

    def _set(self, op: Operation, value: SSAValue, contents: Contents) -> None:
        """Write a memref, or define anything else."""
        stated = shape_of(value)
        if dtype_of(op, value) != contents.dtype or len(stated) != len(contents.shape):
            found = f"{len(contents.shape)} axes of {contents.dtype}"
            raise OpError(op, f"{op.name} gives {found}, which is not {value.type}")
        pairs = zip(stated, contents.shape, strict=True)
        self.preconditions.same_shape(op, contents.shape, [own if n < 0 else n for n, own in pairs])
        if value.owner is not op and isinstance(held := self._value(op, value), _MemRef):
            self.preconditions.same_shape(op, contents.shape, held.read().shape)
            held.write(op, contents)
        elif isinstance(value.type, MemRefType):
            self._values[value] = _MemRef(_Allocation(contents))
        else:
            self._values[value] = contents

    def _read(self, op: Operation) -> None:
        match op:
            case LinalgStructuredOperation():
                self._structured(op)
            case BroadcastOp() | SoftmaxOp():
                new = self._broadcast(op) if isinstance(op, BroadcastOp) else self._softmax(op)
                self._set(op, (*op.results, op.operands[1])[0], new)
            case memref.CopyOp():
                self._set(op, op.destination, self._get(op, op.source))
            case memref.DeallocOp() if self._is_local(op.memref):
                self._set(op, op.memref, undefined(op, op.memref, self._get(op, op.memref).shape))
            case cf.AssertOp():
                self._assert(op)
            case func.CallOp():
                self._inline(op)
            case arith.CmpfOp() | arith.CmpiOp():  # xDSL's own give a scalar type on tensors too.
                self._values[op.result] = self._on_tensors(op)
            case _ if isinstance(op, IndexingOp):
                indices = ElementReader(self.maker, self._get, op, "", ()).results_of(op)
                for result, index in zip(op.results, indices, strict=True):
                    self._set(op, result, Contents((), index))
            case _ if (views := self._arranger.views(op)) is not None:
                self._view(op, views)
            case _ if len(op.results) == 1 and (contents := self._result(op)) is not None:
                self._set(op, op.results[0], contents)
            case _ if op.dialect_name() in ("linalg", "arith", "math"):
                raise OpError(op, f"{op.name} is not supported; decompose it into other ops")
            case _:
                raise OpError(op, f"this {op.name} is not supported; {_SUPPORTED}")

    def _result(self, op: Operation) -> Contents | None:
        result = op.results[0]
        match op:
            case arith.ConstantOp():
                return self._constant(op, op.value)
            case memref.GetGlobalOp():
                found = SymbolTable.lookup_symbol(op, op.name_)
                if found is None or not {"constant", "initial_value"} <= {*found.properties}:
                    raise OpError(op, f"{op.name_} is not a constant; pass it as an argument")
                return self._constant(op, found.properties["initial_value"])
            case bufferization.CloneOp():
                return self._get(op, op.input)
            case _ if op.name in _ALLOCATIONS:
                return undefined(
                    op, result, self._arranger.sizes(op, shape_of(result), op.operands)
                )
            case _ if op.name in _ON_ELEMENTS:
                return Contents((), ElementReader(self.maker, self._get, op, "", ()).result_of(op))
        if op.dialect_name() in ("arith", "math"):
            return self._on_tensors(op)
        return self._arranger.assembled(op)

    def _is_local(self, value: SSAValue) -> bool:
        held = self._values.get(value)
        return isinstance(held, _MemRef) and held.allocation.argument is None

    def _constant(self, op: Operation, data: Attribute) -> Contents:
        result = op.results[0]
        if (splat := splat_of(op, data, result)) is not None:
            return Contents(loops_over(shape_of(result)), splat)
        if data not in self._constants:
            name = name_of(result, "constant")
            kind = passed_type(op, result, name)
            elements_of(op, data)
            buffer = dense_buffer(name, str(kind.element_type), kind.get_shape())
            buffer.data = data
            self._constants[data] = self._given(op, buffer)
        return self._constants[data]

    def _on_tensors(self, op: Operation) -> Contents:
        """An `arith` or `math` op, on scalars or on tensors of one shape."""
        arrays = [self._get(op, operand) for operand in op.operands]
        loops = max((each.loops for each in arrays), key=len, default=())
        reader = ElementReader(
            self.maker, self._get, op, name_of(op.results[0], "temporary"), loops
        )
        for operand, array in zip(op.operands, arrays, strict=True):
            if array.loops:
                self.preconditions.same_shape(op, array.shape, [loop.extent for loop in loops])
                reader.known[operand] = array.at(counters(loops))
        return Contents(loops, reader.result_of(op))

    def _assert(self, op: cf.AssertOp) -> None:
        holds = as_size(self._get(op, op.arg).value)
        if holds is None:
            raise OpError(op, "this cf.assert depends on data, but a launch can check only sizes")
        if holds == 0:
            raise OpError(op, f"this cf.assert always fails: {op.msg.data}")
        if not isinstance(holds, int):
            self.preconditions.guard(op, str(holds), op.msg.data)

    def _inline(self, op: func.CallOp) -> None:
        callee = SymbolTable.lookup_symbol(op, op.callee)
        if not isinstance(callee, func.FuncOp) or callee.is_declaration or callee in self._calls:
            raise OpError(op, f"{op.callee} must have a body here, and must not call itself")
        results = self._call(callee, [self._value(op, operand) for operand in op.operands])
        self._values.update(zip(op.results, [self._value(op, x) for x in results], strict=True))

    def _structured(self, op: LinalgStructuredOperation) -> None:
        results = iter(op.results)
        targets = [x if isinstance(x.type, MemRefType) else next(results, x) for x in op.outputs]
        if len(op.results) != sum(isinstance(out.type, TensorType) for out in op.outputs):
            raise OpError(op, f"{op.name} must have a result for each tensor in its outs")
        operands = list(zip(op.operands, op.get_indexing_maps(), strict=True))
        for out, own in operands[len(op.inputs) :]:
            others = (indexing for each, indexing in operands if each is out)
            if isinstance(out.type, MemRefType) and any(each != own for each in others):
                cause = f"%{name_of(out, 'operand')} is both an input and the output"
                raise OpError(op, f"{cause}; write to another buffer")
        reader = StructuredReader(op, self.maker, self._get, self.preconditions)
        written = [reader.output(n, name_of(x, "temporary")) for n, x in enumerate(targets)]
        for target, contents in zip(targets, written, strict=True):
            self._set(op, target, contents)

    def _broadcast(self, op: BroadcastOp) -> Contents:
        source = self._get(op, op.input)
        loops = self._get(op, op.init).loops
        kept = [loop for axis, loop in enumerate(loops) if axis not in op.dimensions.get_values()]
        self.preconditions.same_shape(op, source.shape, [loop.extent for loop in kept])
        return Contents(loops, source.at(counters(kept)))

    def _softmax(self, op: SoftmaxOp) -> Contents:
        source = self._get(op, op.input)
        self.preconditions.same_shape(op, source.shape, self._get(op, op.output).shape)
        axis = op.dimension.value.data
        own = source.loops
        (over,) = loops_over([own[axis].extent], "reduced")
        along = source.at(counters((*own[:axis], over, *own[axis + 1 :])))
        name = name_of((*op.results, op.output)[0], "softmax")
        reducer = Reducer(self.maker, op, name, own, (*own[:axis], over, *own[axis:]))
        return Contents(own, softmax(reducer, source.at(counters(own)), along))

    def _view(self, op: Operation, views: Sequence[ArrayViewing]) -> None:
        source = self._value(op, op.operands[0])
        whole = source if isinstance(source, _MemRef) else _MemRef(_Allocation(source))
        view = whole._replace(views=(*whole.views, *views))
        if isinstance(op.results[0].type, UnrankedMemRefType | UnrankedTensorType):
            raise OpError(op, f"{op.name} must give an array of known rank")
        if element_of(op.results[0]) != element_of(op.operands[0]):
            raise OpError(op, f"{op.name} must keep the element type {element_of(op.operands[0])}")
        self._set(op, op.results[0], view.read())  # This checks its shape.
        if isa(op.results[0].type, MemRefType):
            self._values[op.results[0]] = view
        if name := op.results[0].name_hint:
            self._name_view(op, name, view)

    def _name_view(self, op: Operation, name: str, view: _MemRef) -> None:
        if (argument := view.allocation.argument) is not None:  # Whatever it holds by now.
            view = view._replace(allocation=_Allocation(self._given(op, argument)))
        contents = view.read()
        if (home := _given_place(contents.value)) is None or not home.address.is_linear:
            return
        base, address = home
        strides = tuple(map(address.factor, contents.loops))
        if all(isinstance(each, int) for each in (address.offset, *contents.shape, *strides)):
            self.named_views.append(
                SourceBuffer(
                    name, base.dtype, contents.shape, strides, base=base, offset=address.offset
                )
            )


def _given_place(value: Expr) -> Home | None:
    """Where it lies, if it is an element of an argument or of a constant."""
    if not (isinstance(value, Read) and value.node.is_given and value.node.home):
        return None
    buffer = value.node.home.buffer
    return Home(buffer, strided(value.subscripts, buffer.strides))
