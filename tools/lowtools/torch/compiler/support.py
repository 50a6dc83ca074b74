"""Which nodes of a graph our compiler takes, and why the others stay with Inductor."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from lowpasses.arrays import WIDEST_ACCESS
from lowtools.torch.compiler.attention import ATTENTIONS
from lowtools.torch.compiler.function import FunctionWriter
from lowtools.torch.compiler.lowering import AtenKind, element_of_tensor, kind_of, lower, name_of_op
from lowtools.torch.compiler.regions import factors_of, tensor_inputs
from lowtools.torch.compiler.sizes import NoLowering, memory_order, shape_of_tensor

_ON_POSITIONS = ("iota", "full", "add", "sub")
"""What may give 64-bit integers, since positions and their differences fit in 32 bits."""


class GraphSupport:
    def __init__(self, nodes: Sequence[Any], symbols: Mapping[Any, Any]) -> None:
        self.kinds: dict[Any, AtenKind] = {}
        self.free: set[Any] = set()
        """Nodes that follow from constants and positions alone, such as a causal mask."""
        self.reasons: dict[Any, str] = {}
        self._symbols = list(symbols)
        is_functional = True
        for node in nodes:
            if node.op != "call_function":
                continue
            # A region may run later than its nodes did, and must not see a write in between.
            is_functional &= not (
                hasattr(node.target, "_schema") and node.target._schema.is_mutable
            )
            try:
                if not is_functional:
                    raise NoLowering("it writes in place, or follows an op that does")
                self.kinds[node] = self._checked_kind(node)
            except NoLowering as refusal:
                self.reasons[node] = str(refusal)

    def _checked_kind(self, node: Any) -> AtenKind:
        inputs = tensor_inputs(node)
        is_part = name_of_op(node) == "getitem"
        if is_part and node.args[0] not in self.kinds:
            raise NoLowering(self.reasons.get(node.args[0], "it has no lowering"))
        kind = kind_of(node)
        if not is_part:
            self._check(node, inputs, kind)
        if kind in (AtenKind.VIEW, AtenKind.POINTWISE) and self.free.issuperset(inputs):
            self.free.add(node)
        return kind

    def _check(self, node: Any, inputs: Sequence[Any], kind: AtenKind) -> None:
        """Its lowering is tried, on arguments of a function that is then dropped."""
        results = node.meta["val"]
        if name_of_op(node) in ATTENTIONS:
            if any(user.args[1] for user in node.users):
                raise NoLowering("the backward pass needs its statistics")
            results = results[0]
        results = list(results) if isinstance(results, tuple | list) else [results]
        tensors = [*results, *(each.meta["val"] for each in inputs)]
        if not all(torch.is_tensor(each) and each.layout == torch.strided for each in tensors):
            raise NoLowering("it does not work on dense tensors")
        device, *others = {each.device for each in tensors}
        if others or device.type not in ("cpu", "cuda"):
            raise NoLowering("its tensors are not all on one GPU")
        if any(0 in shape_of_tensor(each) for each in tensors):
            raise NoLowering("it has an empty tensor")
        bound = [each.meta["val"] for each in inputs if each not in self.free]
        is_position = not bound and (kind is AtenKind.VIEW or name_of_op(node) in _ON_POSITIONS)
        if not is_position and any(each.dtype == torch.int64 for each in (*bound, *results)):
            raise NoLowering("it works on 64-bit integers, and our kernels have 32")
        code = FunctionWriter(self._symbols)
        values = {
            each: code.argument(shape_of_tensor(value), element_of_tensor(value))
            for each, value in zip(inputs, tensors[len(results) :], strict=True)
        }
        lower(code, node, values)
        if kind is AtenKind.PRODUCT and name_of_op(node) not in ATTENTIONS:
            _check_rows([*results, *(each.meta["val"] for each in factors_of(node))])


def _check_rows(matrices: Sequence[Any]) -> None:
    """Without bulk copies our products run at half of cuBLAS's speed."""
    for matrix in matrices:
        length = shape_of_tensor(matrix)[memory_order(matrix)[-1]]
        if isinstance(length, int) and length * matrix.element_size() % WIDEST_ACCESS:
            raise NoLowering(
                f"rows of {length} elements are not a multiple of {WIDEST_ACCESS} bytes"
            )
