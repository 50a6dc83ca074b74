"""A kernel's source function as its reference: inputs that suit it, and what it makes of them."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects.func import FuncOp

from lowdialect.abi import Abi, ArrayArgument
from lowdialect.compat.constants import global_elements
from lowdialect.signature import Signature
from lowdialect.sim.evaluator.scalars import Array
from lowdialect.tile import AttentionOp
from lowtools.reference import arrays, exact, expectation
from lowtools.reference.sizes import Walk, product_walk

Plan = Mapping[str, Any]


class Reference:
    """A source of `linalg` ops or of attention. `TileReference` is that of a tile program."""

    is_product = True
    """Its sizes say how many multiply-adds it does."""

    def __init__(self, source: FuncOp, signature: Signature) -> None:
        self.source = source
        self.signature = signature

    def default_sizes(self, *, timed: bool) -> dict[str, int]:
        """For the `?` axes that the usual sizes of M, N and K do not suit."""
        return {}

    def make_arrays(
        self, sizes: Mapping[str, int], given: Mapping[int, Array], seed: int
    ) -> list[Array]:
        arguments = self.signature.arguments
        unread = expectation.overwritten_arguments(self.source, len(arguments))
        poisoned = {index for index in unread if arguments[index].written}
        names = self.signature.call.constants
        places = range(len(arguments) - len(names), len(arguments))
        constants = {n: global_elements(self.source, x) for n, x in zip(places, names, strict=True)}
        return arrays.make_arrays(arguments, sizes, {**given, **constants}, poisoned, seed)

    @property
    def has_factors(self) -> bool:
        """Whether a matmul's operands are known, so that `further_arrays` can make sums exact."""
        return any(exact.factors_of(self.signature, step) for step in self.signature.steps)

    def further_arrays(
        self, sizes: Mapping[str, int], given: Mapping[int, Array], seed: int, *, on_gpu: bool
    ) -> tuple[list[Array], list[bool]]:
        """The arguments of a further run, and for each step whether its sums are then exact."""
        made = self.make_arrays(sizes, {}, seed)
        return made, exact.fill_factors(self.signature, made, seed, on_gpu=on_gpu)

    def expected(self, inputs: Sequence[Array], plan: Plan) -> list[Array]:
        """What the arguments hold after the run, and then the results."""
        return expectation.expected_arrays(self.source, inputs, self.signature.call.returns)

    def noise(
        self,
        arguments: Sequence[ArrayArgument],
        sizes: Mapping[str, int],
        *,
        has_exact_sums: bool = False,
    ) -> float:
        """The `noise` of the tolerance, for a kernel with these arguments."""
        return expectation.noise_of(self.source, arguments, sizes, has_exact_sums=has_exact_sums)

    def walk(self, step: Abi, plan: Plan) -> Walk:
        is_attention = any(isinstance(op, AttentionOp) for op in self.source.body.ops)
        return product_walk(self.signature, step, plan, is_attention=is_attention)
