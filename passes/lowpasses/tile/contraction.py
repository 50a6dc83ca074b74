"""Finding the matmuls in a function. This only reads the IR."""

from dataclasses import dataclass, replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    bf16,
    f16,
    f32,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.utils.hints import isa

from lowdialect.diagnostics import OpError
from lowpasses.tile.linalg_match import Matrix, filled_value, float_constant, match_matmul, sums

_ELEMENT_TYPES = (bf16, f16, f32)
_SUPPORTED = (
    "a function may hold one matmul (linalg.matmul or a linalg.generic) on its memref arguments, "
    "a linalg.fill of the output before it, constants and a return"
)


@dataclass(frozen=True)
class Contraction:
    """out = lhs @ rhs + (fill, or the old out), where lhs is M x K, rhs K x N and out M x N.

    The three are memref arguments of the function. One that is `transposed` has its two
    dimensions the other way round in its type; strides are a separate matter, left in the type.
    """

    op: Operation
    lhs: SSAValue[MemRefType]
    rhs: SSAValue[MemRefType]
    out: SSAValue[MemRefType]
    lhs_transposed: bool
    rhs_transposed: bool
    out_transposed: bool
    fill: float | None

    def swapped(self) -> "Contraction":
        """The same computation seen as out^T = rhs^T @ lhs^T, which exchanges M and N."""
        return replace(
            self,
            lhs=self.rhs,
            rhs=self.lhs,
            lhs_transposed=not self.rhs_transposed,
            rhs_transposed=not self.lhs_transposed,
            out_transposed=not self.out_transposed,
        )


def find_contractions(func: FuncOp) -> list[Contraction]:
    """The matmuls that make up all of the verified function `func`; none if it has no linalg op.

    Anything else in a function that has one gets an `OpError` at that op.
    """
    if not any(op.dialect_name() == "linalg" for op in func.walk()):
        return []
    found: list[Contraction] = []
    fills: dict[SSAValue, tuple[Operation, float]] = {}  # Those that no matmul has used yet.
    for op in (op for block in func.body.blocks for op in block.ops):
        match op:
            case arith.ConstantOp():
                pass
            # A function that was bufferized from tensors returns its output argument.
            case ReturnOp() if set(op.operands) - {each.out for each in found}:
                raise OpError(op, "only the matmul's output may be returned; drop other results")
            case ReturnOp() if len(func.body.blocks) == 1:
                pass
            case LinalgStructuredOperation() if found:
                raise _unsupported(op, "a second matmul" if sums(op) else "an op after the matmul")
            case LinalgStructuredOperation() if sums(op):
                found.append(_contraction(op, fills))
            case LinalgStructuredOperation() if (value := filled_value(op)) is not None:
                if (constant := float_constant(value)) is None:
                    raise OpError(op, "the value of a fill must come from an arith.constant")
                if op.outputs[0] in fills:
                    raise _unsupported(op, "a second fill")
                fills[op.outputs[0]] = op, constant
            case _:
                raise _unsupported(op, f"this {op.name}")
    for fill, _ in fills.values():
        raise _unsupported(fill, "a fill of anything but a matmul's output")
    return found


def _unsupported(op: Operation, what: str) -> OpError:
    return OpError(op, f"{what} is not supported; {_SUPPORTED}")


def _contraction(
    op: LinalgStructuredOperation, fills: dict[SSAValue, tuple[Operation, float]]
) -> Contraction:
    """Read the matmul `op`, taking the fill of its output out of `fills`."""
    # Operands come first: for an integer matmul, the types say more than the body would.
    memref_of = {operand: _memref(op, operand) for operand in op.operands}
    lhs, rhs, out = match_matmul(op)
    _, fill = fills.pop(out.value, (None, None))
    contraction = Contraction(
        op,
        memref_of[lhs.value],
        memref_of[rhs.value],
        memref_of[out.value],
        lhs_transposed=lhs.loops == "km",
        rhs_transposed=rhs.loops == "nk",
        out_transposed=out.loops == "nm",
        fill=fill,
    )
    _check_operands_suit_each_other(contraction)
    _check_sizes_agree(op, (lhs, rhs, out))
    return contraction


def _memref(op: Operation, value: SSAValue) -> SSAValue[MemRefType]:
    """`value`, once it is known to be a buffer that a kernel can take."""
    name = _name(value)
    if not isa(value, SSAValue[MemRefType]):
        options = "bufferize-function-boundaries function-boundary-type-conversion"
        mend = f"run mlir-opt --one-shot-bufferize='{options}=identity-layout-map' first"
        raise OpError(op, f"{name} is {value.type}, but only memrefs are supported; {mend}")
    if not isinstance(value, BlockArgument):
        raise OpError(op, f"{name} must be an argument of the function")
    memref = value.type
    if memref.element_type not in _ELEMENT_TYPES:
        supported = ", ".join(map(str, _ELEMENT_TYPES))
        raise OpError(
            op, f"{name} holds {memref.element_type}; the supported types are {supported}"
        )
    if not _is_strided(memref):
        mend = "use no layout, or strided<[...]> with one stride per dimension"
        raise OpError(op, f"{name} has the layout {memref.layout}; {mend}")
    if not _is_global(memref.memory_space):
        mend = "a kernel's arguments are in global memory, so remove the memory space"
        raise OpError(op, f"{name} is in memory space {memref.memory_space}; {mend}")
    return value


def _is_strided(memref: MemRefType) -> bool:
    layout, rank = memref.layout, memref.get_num_dims()
    if isinstance(layout, StridedLayoutAttr):
        return len(layout.strides) == rank
    return layout in (NoneAttr(), AffineMapAttr(AffineMap.identity(rank)))


def _is_global(space: Attribute) -> bool:
    if isa(space, IntegerAttr):
        return space.value.data in (0, 1)  # Generic and global, for both NVPTX and AMDGPU.
    return isinstance(space, NoneAttr) or str(space) == "#gpu.address_space<global>"


def _check_operands_suit_each_other(contraction: Contraction) -> None:
    op, lhs, rhs, out = contraction.op, contraction.lhs, contraction.rhs, contraction.out
    if out in (lhs, rhs):
        raise OpError(op, f"{_name(out)} is both an input and the output; write to another buffer")
    if (left := lhs.type.element_type) != (right := rhs.type.element_type):
        cause = f"{_name(lhs)} holds {left} but {_name(rhs)} holds {right}"
        raise OpError(op, f"{cause}; give both inputs one element type")


def _check_sizes_agree(op: Operation, matrices: tuple[Matrix, ...]) -> None:
    """xDSL's verifier checks no size once any of them is `?`."""
    known: dict[str, tuple[int, SSAValue]] = {}
    for value, loops in matrices:
        assert isinstance(value.type, MemRefType)
        for loop, size in zip(loops, value.type.get_shape(), strict=True):
            if size != DYNAMIC_INDEX:
                first_size, first = known.setdefault(loop, (size, value))
                if size != first_size:
                    sizes = f"{first_size} in {_name(first)} but {size} in {_name(value)}"
                    raise OpError(op, f"{loop.upper()} is {sizes}; make them equal")


def _name(value: SSAValue) -> str:
    if value.name_hint:
        return f"%{value.name_hint}"
    return f"argument {value.index}" if isinstance(value, BlockArgument) else "an operand"
