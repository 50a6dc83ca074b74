"""`tile-choose-atoms`: gives each product the instruction that computes it."""

from dataclasses import dataclass
from dataclasses import replace as changed

from xdsl.dialects import arith
from xdsl.dialects.builtin import f16, i32
from xdsl.ir import SSAValue

from lowdialect.diagnostics import OpError
from lowdialect.dtypes import EIGHT_BIT_FLOATS, bit_width
from lowdialect.errors import suggest
from lowdialect.records import read_record, to_attribute
from lowdialect.targets.atoms import FMA, MemorySpace, MmaAtom
from lowdialect.targets.target import Target
from lowdialect.tile.compute import DotOp, FullOp, TransposeOp
from lowdialect.tile.decisions import Promotion
from lowdialect.tile.types import tile_of
from lowpasses.tile.accumulations import Accumulation, accumulations
from lowpasses.tile.bulk import plain_load, ring_atom, why_array_is_unfit
from lowpasses.tile.indices import Indices
from lowpasses.tile.program import KernelPass, TileProgram
from lowpasses.tile.rewriting import RegionBuilder, decide, insert, mapped, redirect, replace

_EXACT_K = 1024
"""So many products of two i8 add up to at most 2^24, which f32 holds exactly."""


@dataclass(frozen=True)
class ChooseAtomsPass(KernelPass):
    """Give each `tile.dot` the best MMA atom for its type, and the reason if there is a better.

    An atom that drops bits of f32 is taken only if the plan's `precision` names it.
    8-bit operands that no atom takes are widened to f16, which is exact; but fp8 in an encoding
    other than the target's own is refused. Under `promote`, a product of fp8 starts from zero, and
    a map adds it to the accumulator in true f32. Under `tensor_memory`, every sum of products
    starts from zero, and a map adds what it had started from.
    """

    name = "tile-choose-atoms"

    def rewrite(self, program: TileProgram) -> None:
        for dot in program.all_of(DotOp):
            _promote(dot if dot.placement.atom else _choose(dot, program), program)
        if program.plan.tensor_memory:
            for each in reversed(accumulations(TileProgram(program.grid))):
                _start_from_zero(each)


def mma_atoms_for(target: Target, dtype: str) -> list[MmaAtom]:
    """The best comes first."""
    return [atom for atom in (*target.mma_atoms, FMA) if dtype in atom.dtypes]


def _planned_atoms(program: TileProgram, dtype: str) -> list[MmaAtom]:
    """Those that accumulate where the plan says."""
    atoms = mma_atoms_for(program.target, dtype)
    is_tensor = program.plan.tensor_memory
    return [atom for atom in atoms if atom.uses_tensor_memory == is_tensor or atom is FMA]


def mma_atom_of(dot: DotOp, target: Target) -> MmaAtom:
    """The one that it names, which may have been edited."""
    dtype = tile_of(dot.lhs).dtype
    atoms = {atom.name: atom for atom in mma_atoms_for(target, dtype)}
    if (name := dot.placement.atom) not in atoms:
        raise OpError(
            dot, f"{target.name} multiplies {dtype} by no atom {name}{suggest(name, atoms)}"
        )
    return atoms[name]


def _choose(dot: DotOp, program: TileProgram) -> DotOp:
    _check_encoding(dot, program)
    reason = ""
    if bit_width(tile_of(dot.lhs).dtype) == 8 and (reason := _why_not_narrow(dot, program)):
        dot = _widened(dot, program)
        reason = f"its operands are widened to f16, since {reason}"
    atoms = _allowed_atoms(dot, program)
    obstacles = [_why_not(each, dot, program, swap=program.plan.swap) for each in atoms]
    if all(obstacles):
        raise OpError(dot, f"tensor_memory=true does not apply, since {obstacles[0]}")
    atom = atoms[obstacles.index("")]
    reason = reason or obstacles[0]
    if atom is FMA:
        reason = "no matrix instruction is exact to f32"
    decide(dot, atom=atom.name, **({"reason": reason} if reason else {}))
    return dot


def _promote(dot: DotOp, program: TileProgram) -> None:
    if read_record(Promotion, dot).promoted and not program.plan.promote:
        raise OpError(
            dot,
            "this product is already promoted, so promote = false would change nothing; "
            "edit the plan at until=tile",
        )
    is_wanted = program.plan.promote and dot.acc is not None
    if is_wanted and mma_atom_of(dot, program.target).needs_promotion:
        decide(_add_afterwards(dot, "promote"), promoted=True)


def _start_from_zero(chain: Accumulation) -> None:
    """Only a multiply writes an accumulator in tensor memory, and its first adds to nothing."""
    start = chain.start
    if start is None or chain.starts_from_zero:
        return
    tile = tile_of(chain.total)
    is_float = tile.dtype == "f32"
    zeros = FullOp([], tile, {"value": to_attribute(0.0 if is_float else 0)})
    chain.first.operands[chain.position] = insert(zeros, before=chain.first).result
    plus = arith.AddfOp if is_float else arith.AddiOp
    uses = list(chain.total.uses)
    following = chain.last.next_op
    assert following is not None
    total = mapped([start, chain.total], tile, lambda e, a, b: e.add(plus(a, b)), before=following)
    total.name_hint = "added"
    redirect(uses, total)


def swapping_frees_an_atom(program: TileProgram) -> bool:
    """Before atoms are chosen: whether a product's best one takes only the transposed product."""
    for dot in program.all_of(DotOp):
        for best in _allowed_atoms(dot, program)[:1]:
            plain, swapped = (_why_not(best, dot, program, swap=swap) for swap in (False, True))
            if plain and not swapped:
                return True
    return False


def _allowed_atoms(dot: DotOp, program: TileProgram) -> list[MmaAtom]:
    atoms = _planned_atoms(program, tile_of(dot.lhs).dtype)
    return [atom for atom in atoms if atom.precision in ("", program.plan.precision)]


def _why_not(atom: MmaAtom, dot: DotOp, program: TileProgram, *, swap: bool) -> str:
    """An lhs that the atom cannot read in place may go through registers, but an rhs may not."""
    if atom.reads_shared and program.plan.structure != "warp_specialized":
        return f"{atom.name} needs structure=warp_specialized"
    if not atom.needs_k_major:
        return ""
    reasons = [_why_not_k_major(dot, side, program) for side in range(2)]
    if MemorySpace.REGISTERS not in atom.lhs_memories or all(reasons):
        return reasons[0] or reasons[1]
    reason = reasons[not swap]
    return reason and f"{reason}, which {atom.name} takes only under swap={str(not swap).lower()}"


def _why_not_k_major(dot: DotOp, side: int, program: TileProgram) -> str:
    """An operand that is no plain load is written to shared memory with K contiguous."""
    operand = dot.operands[side]
    if (load := plain_load(operand, program)) is None:
        return ""
    facts = program.arrays[load.array]
    k = (1 - side) ^ _is_transposed(operand)
    return "" if load.axes[k] == facts.inner else f"the K of %{facts.name} is not contiguous"


def _check_encoding(dot: DotOp, program: TileProgram) -> None:
    target = program.target
    own = [each for each in EIGHT_BIT_FLOATS if _planned_atoms(program, each)]
    if (dtype := tile_of(dot.lhs).dtype) in EIGHT_BIT_FLOATS and own and dtype not in own:
        cause = f"{target.name} multiplies {' and '.join(own)}, and {dtype} is another encoding"
        raise OpError(dot, f"{cause}; convert the operands to one of those, or to f16")


def _why_not_narrow(dot: DotOp, program: TileProgram) -> str:
    dtype = tile_of(dot.lhs).dtype
    if not (atoms := _planned_atoms(program, dtype)):
        return f"{program.target.name} has no atom for {dtype}"
    if atoms[0].reads_shared:
        return _why_not_in_place(atoms[0], dot, program)
    if any(plain_load(operand, program) is None for operand in dot.operands[:2]):
        return f"only a plain load takes {dtype} to shared memory"
    tile_k = Indices(program, program.sizes).step(tile_of(dot.lhs).cols)
    if tile_k % (atom_k := atoms[0].shape[2]):
        return f"{atoms[0].name} takes {dtype} in steps of {atom_k} along K"
    return ""


def _why_not_in_place(atom: MmaAtom, dot: DotOp, program: TileProgram) -> str:
    """For an atom that reads shared memory by itself."""
    dtype = tile_of(dot.lhs).dtype
    copy_atom = ring_atom(program.target)
    if program.plan.structure != "warp_specialized" or copy_atom is None:
        return f"{dtype} needs structure=warp_specialized"
    for operand in dot.operands[:2]:
        if (load := plain_load(operand, program)) is None:
            return f"only a plain load takes {dtype} to shared memory"
        if reason := why_array_is_unfit(load, copy_atom, Indices(program)):
            return reason
    return _why_not(atom, dot, program, swap=program.plan.swap)


def _is_transposed(value: SSAValue) -> bool:
    """Whether an odd number of transposes has made it."""
    return isinstance(value.owner, TransposeOp) and not _is_transposed(value.owner.source)


def _widened(dot: DotOp, program: TileProgram) -> DotOp:
    for position, operand in enumerate(dot.operands[:2]):
        wide = changed(tile_of(operand), dtype="f16")
        dot.operands[position] = mapped([operand], wide, lambda e, x: e.cast(x, f16), before=dot)
    if dot.tile.dtype == "f32":
        return dot
    if (tile_k := Indices(program, program.sizes).step(tile_of(dot.lhs).cols)) > _EXACT_K:
        raise OpError(dot, f"a product of i8 has a K of at most {_EXACT_K}, not {tile_k}; tile it")
    return _add_afterwards(dot, "exact")


def _add_afterwards(dot: DotOp, name: str) -> DotOp:
    """Replace a product by one in f32 that starts from zero, and a map that adds it."""
    fresh = DotOp(dot.operands[:2], changed(dot.tile, dtype="f32"), dot.attributes)
    insert(fresh, before=dot)
    is_float = dot.tile.dtype == "f32"

    def add(e: RegionBuilder, product: SSAValue, acc: SSAValue | None = None) -> SSAValue:
        product = product if is_float else e.cast(product, i32)
        plus = arith.AddfOp if is_float else arith.AddiOp
        return product if acc is None else e.add(plus(acc, product))

    total = mapped([fresh.result, *dot.operands[2:]], dot.tile, add, before=dot)
    total.name_hint = name
    replace(dot, total)
    return fresh
