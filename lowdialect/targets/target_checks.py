"""What a target from another package must satisfy, so that its mistakes show as it registers."""

import re
from collections.abc import Sequence

from lowdialect.errors import Error, suggest
from lowdialect.targets.amdgpu import chips as amdgpu
from lowdialect.targets.atoms import CopyAtom, MmaAtom
from lowdialect.targets.completion import Counter
from lowdialect.targets.nvptx import chips as nvptx
from lowdialect.targets.rows import DescriptorSet
from lowdialect.targets.target import Target

OUR_CHIPS: tuple[Target, ...] = (*nvptx.TARGETS, *amdgpu.CHIPS.values())

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_COUNTS = (
    "shared_bytes",
    "max_workgroup_size",
    "num_sms",
    "schedulers",
    "threads_per_sm",
    "register_file",
    "max_registers",
    "max_cluster",
)


def check_target(target: Target) -> None:
    if not isinstance(target, Target):
        kind = type(target).__name__
        raise Error(f"a target is a Target, not a {kind}; start from target_named(...)")
    if not isinstance(target.aliases, tuple | list):
        raise Error(f"the aliases of {target.name} must be a tuple of names")
    for name in (target.name, *target.aliases):
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise Error(
                f"{name!r} cannot name a target; use a letter, then letters, digits, _ or -"
            )
    counts = [(field, getattr(target, field)) for field in _COUNTS]
    counts += [("wave_sizes", size) for size in target.wave_sizes or (None,)]
    for field, count in counts:
        if type(count) is not int or count < 1:
            raise Error(f"{field} of {target.name} is {count!r}; use a whole number, 1 or more")
    _check_atoms(target, "mma_atoms", MmaAtom)
    _check_atoms(target, "copy_atoms", CopyAtom)
    if not (target.mma_atoms and target.mma_atoms[0].layouts):
        raise Error(f"{target.name} needs a first MMA atom with layouts, which fragments take")
    if not target.structures:
        raise Error(f'{target.name} has no structures; give it at least "multistage"')


def _check_atoms(target: Target, field: str, kind: type[MmaAtom | CopyAtom]) -> None:
    atoms = getattr(target, field)
    if not (isinstance(atoms, tuple | list) and all(isinstance(atom, kind) for atom in atoms)):
        raise Error(f"{field} of {target.name} must be a tuple of {kind.__name__}")
    for atom in atoms:
        counter = atom.completion
        if isinstance(counter, Counter) and counter not in target.counters.values():
            raise Error(
                f"the atom {atom.name} completes on {counter.name}, "
                f"which is not among the counters of {target.name}; add it"
            )


def _base_of(target: Target, table: DescriptorSet) -> Target:
    """The chip that `target` was copied from, unless the set is for other chips of ours."""
    listed = [chip for chip in OUR_CHIPS if chip in table.processors]
    chips = listed or [chip for chip in OUR_CHIPS if chip.vendor == table.back_end]
    named = [chip for chip in chips if chip.name == target.architecture]
    if not (named or listed):
        names = ", ".join(chip.name for chip in chips)
        raise Error(
            f"{target.name} must say what runs {table.key}; set architecture to one of {names}"
        )
    return (named or listed)[0]


def check_against_base(target: Target, table: DescriptorSet) -> Target:
    """For a set that one of our back ends finishes. Gives the chip whose instructions it has."""
    base = _base_of(target, table)
    if isinstance(base, amdgpu.Chip) != isinstance(target, amdgpu.Chip):
        raise Error(f"{target.name} is no record for {table.key}; copy that of {base.name}")
    for field in ("wave_sizes", "structures"):
        offered = getattr(base, field)
        for value in (value for value in getattr(target, field) if value not in offered):
            known = ", ".join(map(str, offered))
            raise Error(f"{field} of {target.name} has {value}, but {base.name} has only {known}")
    for field in ("max_workgroup_size", "max_registers"):  # No assembler takes more.
        if (value := getattr(target, field)) > (most := getattr(base, field)):
            raise Error(f"{field} of {target.name} is {value}, but {base.name} has only {most}")
    _check_emitters(base, target.mma_atoms, base.mma_atoms)
    _check_emitters(base, target.load_atoms, base.load_atoms)
    _check_emitters(base, target.store_atoms, base.store_atoms)
    for atom in target.mma_atoms:
        _check_mma(atom, base, table)
    return base


def _check_mma(atom: MmaAtom, base: Target, table: DescriptorSet) -> None:
    ours = [each for each in base.mma_atoms if each.emitter == atom.emitter]
    blocks = [(each.shape, each.layouts) for each in ours]
    # AMD's emitter follows any atom's layouts, but NVIDIA's each write out one shape.
    if table.back_end == "nvptx" and (atom.shape, atom.layouts) not in blocks:
        raise Error(f"the atom {atom.name} must have the shape and layouts of {atom.emitter}")
    if alike := [each for each in ours if each.instruction == atom.instruction]:
        if lacking := set(atom.dtypes).difference(*(each.dtypes for each in alike)):
            raise Error(
                f"{atom.emitter} of {base.name} cannot multiply {', '.join(sorted(lacking))}"
            )
        return
    if atom.reads_shared:
        raise Error(f"{atom.emitter} has only its own rows; drop the instruction of {atom.name}")
    stem = f"{table.back_end}.{atom.instruction}"
    if not (atom.instruction and any(key.startswith(stem) for key in table.rows)):
        raise Error(f"{table.key} has no rows {stem}* for the atom {atom.name}; add them")


def _check_emitters(
    base: Target, atoms: Sequence[MmaAtom | CopyAtom], ours: Sequence[MmaAtom | CopyAtom]
) -> None:
    """How an atom completes follows from the instructions, and the waits from that."""
    completions = {atom.emitter: atom.completion for atom in ours}
    for atom in atoms:
        if atom.emitter not in completions:
            raise Error(
                f"the atom {atom.name} has the emitter {atom.emitter}, "
                f"which {base.name} lacks{suggest(atom.emitter, completions)}"
            )
        if atom.completion != completions[atom.emitter]:
            raise Error(f"the atom {atom.name} must have the completion of {atom.emitter}")
