"""Instruction tables and the records of the chips that run them."""

from typing import TYPE_CHECKING

from lowdialect.lazy import lazy_exports

if TYPE_CHECKING:
    from lowdialect.targets.atoms import CopyAtom, MmaAtom
    from lowdialect.targets.chips import register_target, target_named
    from lowdialect.targets.numbers import Array, bits_of, floats
    from lowdialect.targets.rows import (
        Cost,
        DescriptorSet,
        Effect,
        Immediate,
        Instruction,
        Processor,
        RegisterClass,
        Registers,
    )
    from lowdialect.targets.sets import descriptor_set, register_descriptor_set
    from lowdialect.targets.target import Target

__all__ = [
    "Array",
    "CopyAtom",
    "Cost",
    "DescriptorSet",
    "Effect",
    "Immediate",
    "Instruction",
    "MmaAtom",
    "Processor",
    "RegisterClass",
    "Registers",
    "Target",
    "bits_of",
    "descriptor_set",
    "floats",
    "register_descriptor_set",
    "register_target",
    "target_named",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "Array": "lowdialect.targets.numbers",
        "CopyAtom": "lowdialect.targets.atoms",
        "Cost": "lowdialect.targets.rows",
        "DescriptorSet": "lowdialect.targets.rows",
        "Effect": "lowdialect.targets.rows",
        "Immediate": "lowdialect.targets.rows",
        "Instruction": "lowdialect.targets.rows",
        "MmaAtom": "lowdialect.targets.atoms",
        "Processor": "lowdialect.targets.rows",
        "RegisterClass": "lowdialect.targets.rows",
        "Registers": "lowdialect.targets.rows",
        "Target": "lowdialect.targets.target",
        "bits_of": "lowdialect.targets.numbers",
        "descriptor_set": "lowdialect.targets.sets",
        "floats": "lowdialect.targets.numbers",
        "register_descriptor_set": "lowdialect.targets.sets",
        "register_target": "lowdialect.targets.chips",
        "target_named": "lowdialect.targets.chips",
    },
)
