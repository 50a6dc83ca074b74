"""A function as kernels that run one after another, and the arrays that they all take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import gcd
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from lowdialect.abi import Call
from lowdialect.diagnostics import OpError, position_of
from lowdialect.dtypes import size_of
from lowdialect.errors import Error, Position
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.frontend.buffers import SourceBuffer
from lowpasses.frontend.dataflow import read_function
from lowpasses.frontend.expressions import Load, Read
from lowpasses.frontend.forms import Form, form_of
from lowpasses.frontend.fusion import FusedNest, cut_into_kernels
from lowpasses.frontend.nests import Nest
from lowpasses.frontend.operands import KernelOperands, Views
from lowpasses.frontend.sharing import saved_temporaries, sharing_memory
from lowpasses.frontend.sizes import Size, enclosed, known_divisor


class LayerKernel(NamedTuple):
    nest: Nest
    form: Form
    operands: KernelOperands
    ops: list[Operation]
    """The source's ops that it computes, in order."""
    main: Operation
    """The one that its errors point at."""


class Layer:
    """Made from a verified function. Anything unsupported is an `OpError`."""

    def __init__(self, function: FuncOp, *, modest: bool = False) -> None:
        graph = read_function(function)
        fused = cut_into_kernels(graph, modest=modest)
        if not fused:
            hint = "return what it computes, or write that to a memref argument"
            raise OpError(function, f"@{function.sym_name.data} has no effect; {hint}")
        self.modest = modest
        self._function = function
        self._guards = graph.preconditions.guards
        self.arguments = graph.arguments
        self.returned = graph.returned
        nests = sharing_memory([each.nest for each in fused], [*self.arguments, *self.returned])
        self._spare = saved_temporaries([each.nest for each in fused], nests)
        views = Views(graph.named_views)
        self.kernels = [_kernel(nest, each, views) for nest, each in zip(nests, fused, strict=True)]
        used = [buffer for nest in nests for buffer in nest.buffers]
        others = [x for x in dict.fromkeys(self.returned + used) if x not in self.arguments]
        self.allocated = [each for each in others if each.data is None]
        """Results, and then temporaries."""
        self.constants = [each for each in others if each.data is not None]
        self.views = list(views.made.values())
        self.buffers = [*self.arguments, *self.allocated, *self.constants, *self.views]

    @property
    def is_modest(self) -> bool:
        """Whether cutting it with `modest` would gain nothing."""
        return self.modest or all(
            kernel.form.kind == "product"
            and len(kernel.nest.folds) == len(kernel.nest.stores) == 1
            and all(isinstance(factor, Load) for factor in kernel.nest.folds[0].terms)
            for kernel in self.kernels
        )

    def alignments(self, kernel: LayerKernel, stated: Sequence[int] | None) -> tuple[int, ...]:
        """What a kernel may count on for each buffer. `stated` is the option `align`.

        A product is slow on rows that are not aligned, so it has the launch refuse them. Any other
        kernel takes a `?` as it comes, unless the option is given.
        """
        align = stated or (WIDEST_ACCESS,)
        if 1 < len(align) < len(self.arguments):
            used = {each.buffer.base or each.buffer for each in kernel.operands.arrays}
            if not used.isdisjoint(self.arguments[len(align) :]):
                raise Error("align takes one number, or one for each argument of the function")
        trusts = stated is not None or kernel.form.kind in ("product", "attention")

        def alignment(buffer: SourceBuffer) -> int:
            root = buffer.base or buffer
            if root in self.arguments:
                promised = align[self.arguments.index(root) * (len(align) > 1)]
            else:  # The launcher aligns what it allocates, but cannot help a row's length.
                steps = *buffer.strides, *buffer.shape[-1:]
                pitch = known_divisor(*(x for x in steps if not isinstance(x, int)))
                is_open = pitch * size_of(buffer.dtype) % WIDEST_ACCESS
                promised = min(align) if is_open else WIDEST_ACCESS
            axes = list(zip(buffer.shape, buffer.strides, strict=True))
            lengths = [size if step == 1 else step for size, step in axes if size != 1]
            doubtful: list[Size] = [
                each for each in lengths if not (trusts or isinstance(each, int))
            ]
            if buffer.base is None:  # Its type has a `?` for a pitch that we know, too.
                stated_strides = zip(buffer.strides, buffer.type.get_strides() or (), strict=True)
                doubtful += (x for x, own in stated_strides if own is None and not trusts)
            divisor = known_divisor(buffer.offset, *doubtful) * size_of(buffer.dtype)
            return gcd(promised, divisor) if divisor else promised

        own = {each.buffer for each in kernel.operands.arrays}
        return tuple(alignment(buffer) if buffer in own else 1 for buffer in self.buffers)

    def call(self, constants: Sequence[str], *, letters_suffice: bool) -> Call:
        """That of the first step. `letters_suffice` if its kernels tie all sizes that are equal."""
        index = self.buffers.index
        offsets = [view.offset for view in self.views]
        is_moving = not all(isinstance(offset, int) for offset in offsets)
        guards = self._guards | dict(self._density_guards())
        call = Call(
            steps=len(self.kernels),
            allocated=len(self.allocated),
            returns=tuple(map(index, self.returned)),
            view_bases=tuple(index(view.base) for view in self.views if view.base),
            view_offsets=tuple(0 if is_moving else int(str(offset)) for offset in offsets),
            view_shifts=tuple(map(str, offsets)) * is_moving,
            view_strides=tuple(
                str(step)
                for view in self.views
                for step in view.strides
                if not isinstance(step, int)
            ),
            constants=tuple(constants),
            guards=tuple(guards),
            guard_messages=tuple(guards.values()),
            spare=self._spare,
        )
        sizes = [
            (buffer, size)
            for buffer in self.buffers
            for size, stated in zip(buffer.shape, buffer.type.get_shape(), strict=True)
            if stated < 0
        ]
        given = {size for buffer in self.arguments for size in buffer.shape}
        is_plain = all(size in given and not buffer.base for buffer, size in sizes)
        if letters_suffice and is_plain and not (is_moving or guards):
            return call
        return replace(call, sizes=tuple(str(size) for _, size in sizes))

    def _density_guards(self) -> Iterator[tuple[str, str]]:
        """A view of a tensor counts on its being dense, which its type's `?` strides do not say."""
        bases = {view.base for view in self.views}
        for argument, buffer in zip(self._function.args, self.arguments, strict=True):
            if buffer in bases and not isinstance(argument.type, MemRefType):
                for axis, stated in enumerate(buffer.type.get_strides() or ()):
                    if stated is None:
                        at = f"({argument.index}, {axis})"
                        wanted = enclosed(buffer.strides[axis])
                        formula = f"(stride{at} == {wanted}) | (size{at} * {wanted} <= {wanted})"
                        yield formula, f"{buffer.name} must be dense; copy it"


def _kernel(nest: Nest, fused: FusedNest, views: Views) -> LayerKernel:
    form = form_of(nest)
    assert form is not None
    nodes = [each for node in fused.nodes for each in (*node.absorbed[::-1], node)]
    ops = [node.op for node in nodes if not node.is_given and not isinstance(node.value, Read)]
    main = next((node.op for node in fused.nodes[::-1] if node.fold), nodes[-1].op)
    listed = sorted(
        dict.fromkeys(ops or [main]), key=lambda op: position_of(op) or Position("", 0, 0)
    )
    return LayerKernel(nest, form, KernelOperands(nest, form, views), listed, main)
