"""The rules of target records, of function headers, and of a function's contents as a whole."""

import math
from collections.abc import Sequence

from xdsl.ir import Operation

from lowdialect.diagnostics import OpError
from lowdialect.entry_points import find_with_plugins
from lowdialect.errors import suggest
from lowdialect.low.functions import (
    CHOICES,
    TRIPLES,
    Definition,
    FuncDeclOp,
    FuncDefOp,
    Helper,
    KernelDefOp,
    LowFunction,
)
from lowdialect.low.names import hint_for, safe_name
from lowdialect.low.registers import RESOURCE_KINDS, LiveInOp, ResourceOp
from lowdialect.low.storage import StorageReserveOp, storage_layout
from lowdialect.low.symbols import is_missing_in_sweep
from lowdialect.low.target import OVERRIDES, TargetOp
from lowdialect.low.types import RegType, spell_type
from lowdialect.low.verifier.descriptors import SelectedTarget, check_type
from lowdialect.low.verifier.shape import check_choice
from lowdialect.low.verifier.structure import has_effects
from lowdialect.targets.rows import Processor
from lowdialect.targets.sets import all_descriptor_sets

# A property, and the one without which it has no meaning or no spelling.
_NEEDS = {
    "export_linkage": "export_symbol",
    "export_attrs": "export_symbol",
    "abi_attrs": "abi",
    "import_kind": "code_symbol",
    "code_symbol": "import_kind",
}


def check_record(record: TargetOp) -> None:
    name = record.processor.data
    if (processor := find_with_plugins(lambda: _processors().get(name))) is None:
        raise OpError(record, f"lowdialect has no processor {name}{suggest(name, _processors())}")
    for key in record.facts:
        if key not in OVERRIDES:
            raise OpError(record, f"a target has no fact {key}{suggest(key, OVERRIDES)}")
    _check_wave_size(record, processor)


def _processors() -> dict[str, Processor]:
    return {chip.name: chip for table in all_descriptor_sets() for chip in table.processors}


def _check_wave_size(record: TargetOp, processor: Processor) -> None:
    size = record.facts.get("subgroup_size", processor.wave_sizes[0])
    if type(size) is not int or size not in processor.wave_sizes:
        allowed = " or ".join(map(str, sorted(processor.wave_sizes)))
        raise OpError(
            record, f"subgroup_size is {size!r}, but must be {allowed} on {processor.name}"
        )


def check_header(function: LowFunction) -> SelectedTarget:
    for name, choices in CHOICES.items():
        check_choice(function, name, choices)
    for name, needed in _NEEDS.items():
        if name in function.properties and needed not in function.properties:
            spelled = {"export_linkage": "linkage", "export_symbol": 'export("name")'}
            cause = f"{spelled.get(name, name)} requires {spelled.get(needed, needed)}"
            raise OpError(function, f"{cause}; add the one or remove the other")
    target = _selected_target(function)
    _check_signature(function, target)
    if isinstance(function, KernelDefOp):
        _check_launch(function)
    if isinstance(function, FuncDeclOp):
        _check_declaration(function)
    return target


def _selected_target(function: LowFunction) -> SelectedTarget:
    table = function.table
    is_missing = function.target is not None and is_missing_in_sweep(function, function.target)
    record = None if is_missing else function.target_record
    if record is not None:
        # The record may come later in the module, and so be unchecked as yet.
        record.verify()
    return SelectedTarget(table, function.processor_of(record), function.wave_size_of(record))


def _check_signature(function: LowFunction, target: SelectedTarget) -> None:
    arguments = function.argument_types
    results = function.return_types
    for role, types in (("argument", arguments), ("result", results)):
        for index, type in enumerate(types):
            if not isinstance(type, RegType):
                cause = f"{role} {index} of {function.callee} is a {spell_type(type)}"
                raise OpError(function, f"{cause}; it must be a register, reg<...>")
            check_type(function, type, target.table)
    for predicate in function.preconditions:
        if flaw := predicate.flaw(len(arguments)):
            raise OpError(function, flaw)
    for result, argument in function.ties.items() if isinstance(function, Helper) else ():
        if result >= len(results) or not 0 <= argument < len(arguments):
            raise OpError(
                function, f"result {result} is tied to argument {argument}; one is missing"
            )


def _check_launch(kernel: KernelDefOp) -> None:
    for clause, stem in TRIPLES.items():
        missing = [name for axis in "xyz" if (name := f"{stem}_{axis}") not in kernel.properties]
        if 0 < len(missing) < 3:
            raise OpError(kernel, f"{clause} lacks {missing[0]}; give all of x, y and z, or none")
        for axis, size in zip("xyz", kernel.triple(clause) or (), strict=False):
            if not 1 <= size < 1 << 32:
                cause = f"{clause} is {size} along {axis}"
                raise OpError(kernel, f"{cause}, but must be in 1 .. {(1 << 32) - 1}")
    if (cluster := kernel.cluster_size) is None:
        return
    if cluster == (1, 1, 1):
        raise OpError(kernel, "cluster_size(1, 1, 1) means no cluster; omit it")
    if (blocks := math.prod(cluster)) >= 1 << 32:
        raise OpError(kernel, f"cluster_size makes {blocks} workgroups, but must stay below 2^32")
    for axis, count, size in zip("xyz", kernel.workgroup_count or (), cluster, strict=False):
        if count % size:
            cause = f"workgroup_count is {count} along {axis}, no multiple of the cluster's {size}"
            raise OpError(kernel, f"{cause}; round it up to {count + -count % size}")


def _check_declaration(function: FuncDeclOp) -> None:
    if function.code_symbol is not None and not function.code_symbol.data:
        raise OpError(function, "the import names an empty symbol; give the code's name")
    if function.input_names is not None:
        names = [name.data for name in function.input_names]
        are_legal = all(name and safe_name(hint_for(name)) == hint_for(name) for name in names)
        if not are_legal or not len(set(names)) == len(names) == len(function.argument_types):
            raise OpError(function, f"{names} do not name each argument with a different name")


def check_contents(function: Definition, ops: Sequence[Operation], target: SelectedTarget) -> None:
    for block in list(function.body.blocks)[1:]:
        for argument in block.args:
            check_type(block.first_op or function, argument.type, target.table)
    _check_inputs(function, ops, target)
    _check_footprint(function, ops, target.processor)
    if isinstance(function, FuncDefOp) and function.is_pure:
        for op in filter(has_effects, ops):
            cause = f"{function.callee} is marked pure, but this op has effects"
            raise OpError(op, f"{cause}; remove the mark", [(function, "it is marked here")])


def _check_inputs(function: Definition, ops: Sequence[Operation], target: SelectedTarget) -> None:
    live_ins: dict[str, LiveInOp] = {}
    for op in ops:
        if type(op) is not LiveInOp and type(op) is not ResourceOp:
            continue
        if op.parent is not function.body.first_block:
            raise OpError(op, f"{op.name} must stand in the entry block; move it to the top")
        if op.prev_op is not None and not isinstance(op.prev_op, LiveInOp | ResourceOp):
            raise OpError(op, f"{op.name} must come before all other ops; move it to the top")
        if isinstance(op, LiveInOp):
            _check_live_in(op, live_ins, target)
            live_ins[op.key] = op
        elif isinstance(function, Helper) and function.abi is not None:
            needed = RESOURCE_KINDS[op.kind]
            abi = function.abi.data
            if needed is not None and abi not in (needed, "unknown"):
                raise OpError(op, f"a {op.kind} resource needs abi({needed}), not abi({abi})")


def _check_live_in(op: LiveInOp, earlier: dict[str, LiveInOp], target: SelectedTarget) -> None:
    known = target.table.live_ins
    for key, other in earlier.items():
        if key == op.key:
            message = f"the live-in {key} appears twice; use the first"
            raise OpError(op, message, [(other, "the first is here")])
        if key in known[op.key].excludes or op.key in known[key].excludes:
            message = f"the live-ins {op.key} and {key} exclude each other; keep one"
            raise OpError(op, message, [(other, "the other is here")])


def _check_footprint(function: Definition, ops: Sequence[Operation], processor: Processor) -> None:
    reserves = [op for op in ops if type(op) is StorageReserveOp and op.space == "workgroup"]
    if not reserves:
        return
    layout = storage_layout(function)
    for op in reserves:
        if layout.ranges[op.result].offset + op.length > processor.shared_bytes:
            need = f"workgroup storage takes {layout.totals['workgroup']} bytes"
            raise OpError(
                op, f"{need}, but {processor.name} has {processor.shared_bytes}; use less"
            )
