"""Which copy atoms can take a tile to or from an array, and why the fastest cannot."""

from math import gcd

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from lowdialect.targets.atoms import CopyAtom
from lowdialect.targets.completion import MBARRIER
from lowdialect.targets.target import Target
from lowdialect.tile.compute import DotOp
from lowdialect.tile.memory import AccessOp, TileLoadOp
from lowdialect.tile.types import is_tile
from lowpasses.arrays import WIDEST_ACCESS
from lowpasses.tile.indices import Indices
from lowpasses.tile.program import TileProgram, enclosing, readers, untransposed
from lowpasses.tile.sources import Sources

REGISTERS = "registers"
"""In place of an atom's name: plain loads and stores."""


def plain_load(value: SSAValue, program: TileProgram) -> TileLoadOp | None:
    """The load of an operand that can go straight to shared memory, past the registers."""
    op = untransposed(value).owner
    if not isinstance(op, TileLoadOp) or op.array in program.written:
        return None
    return None if any(map(is_tile, op.subscripts)) else op


def ring_atom(target: Target) -> CopyAtom | None:
    """The atom that fills a ring: TMA, which completes on an mbarrier."""
    return next((atom for atom in target.load_atoms if atom.completion == MBARRIER), None)


def start_alignment(op: AccessOp, indices: Indices) -> int:
    """The bytes, up to 16, that divide the offset of a tile's start along the contiguous axis."""
    facts = indices.program.arrays[op.array]
    offset = 0 if facts.inner is None else indices.divisor(op.subscripts[facts.inner])
    return gcd(offset * facts.element_bytes, WIDEST_ACCESS)


def why_array_is_unfit(op: AccessOp, atom: CopyAtom, indices: Indices) -> str:
    """Nothing, if the array's strides and the tile's start suit the atom."""
    facts = indices.program.arrays[op.array]
    if facts.inner is None or facts.inner not in op.axes:
        return f"%{facts.name} has no contiguous axis{' in the tile' * (facts.inner is not None)}"
    if (aligned := facts.align if atom.partial_vectors else facts.vector) % atom.alignment:
        return f"%{facts.name} is aligned to {aligned} bytes only, in its address or its row pitch"
    if atom.max_rank is not None and len(facts.axes) > atom.max_rank:
        return f"%{facts.name} has more than {atom.max_rank} axes"
    if start_alignment(op, indices) % atom.alignment:
        return f"the tile may start off a multiple of {atom.alignment} bytes in %{facts.name}"
    return ""


def why_loader_cannot(op: TileLoadOp, sources: Sources) -> str:
    """Nothing, if a role that computes nothing can run ahead with this load."""
    if any(map(sources.is_computed_data, sources.addressing(op))):
        return "its address, or a loop or branch around it, depends on computed data"
    if any(is_conditional(reader, op) for reader in readers(op.result)):
        return "it is used in a branch, which might leave its slot unreleased; load it there"
    return ""


def is_conditional(reader: Operation, maker: Operation) -> bool:
    """Whether a branch lies between an op and one that reads its result."""
    between = enclosing(reader)[len(enclosing(maker)) :]
    return any(isinstance(outer, scf.IfOp) for outer in between)


def unfit_operands(program: TileProgram) -> list[str]:
    """Why TMA cannot take the arrays of some products' operands, which are plain loads."""
    if (atom := ring_atom(program.target)) is None:
        return []
    indices = Indices(program)
    loads = (plain_load(each, program) for op in program.all_of(DotOp) for each in op.operands[:2])
    return [why for op in loads if op and (why := why_array_is_unfit(op, atom, indices))]
