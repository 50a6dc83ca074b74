"""The long form of the ops that stand in a body. Each class's docstring has an example."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Operation, Region
from xdsl.parser import UnresolvedOperand

from lowdialect.low import control, registers, storage
from lowdialect.low.attributes import integer
from lowdialect.low.instructions import ConstOp, InstructionOp, declared_ties
from lowdialect.low.syntax.bodies import read_body, write_body
from lowdialect.low.syntax.grammar import (
    read_predicates,
    read_result,
    reads,
    settle_ties,
    spell_predicates,
    spell_results,
    table_of,
    writes,
    written_name,
)
from lowdialect.low.syntax.reader import Draft, LowReader, TypedName
from lowdialect.low.syntax.writer import (
    LowWriter,
    spell,
    spell_dict,
    spell_name,
    spell_optional,
    spell_types,
    use_type,
    use_types,
)
from lowdialect.low.types import spell_type, unplaced

_NO_OFFSET = integer(0)
_RESOURCE_KEYS = ("index", "source_type", "extent", "cache_swizzle_stride")


def _read_fields(r: LowReader, d: Draft, *keys: str) -> None:
    """A dict whose entries are properties of the op."""
    for key, value in r.entries(keys).items():
        if key != "offset" or value != _NO_OFFSET:
            d.set(key, value)


def _spell_fields(w: LowWriter, op: Operation, *keys: str) -> str:
    """`keys` are in the order of the short form; the long form sorts them."""
    shown = [key for key in keys if key != "offset" or op.properties.get(key) != _NO_OFFSET]
    return spell_dict(op.properties, shown if w.in_asm else sorted(shown))


def _read_result_type(r: LowReader, d: Draft, mark: str = ":") -> None:
    r.expect(mark)
    d.result_types = [r.type()]


def _read_conversion(r: LowReader, d: Draft, operand: UnresolvedOperand) -> None:
    """`: T -> U`"""
    r.expect(":")
    d.operands = [r.use(operand, r.type())]
    _read_result_type(r, d, "->")


def _spell_conversion(op: Operation) -> str:
    return f" : {use_types(op.operands)} -> {spell_types(op.result_types)}"


def _read_operand_types(
    r: LowReader, d: Draft, operands: Sequence[UnresolvedOperand], *, brackets: bool
) -> None:
    r.expect(":")
    position = r.position
    d.operands = r.uses(operands, r.types() if brackets else r.several(r.type), position)


def _read_result_types(r: LowReader, d: Draft) -> None:
    if r.accept("->"):
        d.result_types = r.types()


def _spell_result_types(op: Operation) -> str:
    return f" -> ({spell_types(op.result_types)})" if op.results else ""


# Instructions


@reads(InstructionOp)
def _read_instruction(r: LowReader, d: Draft) -> None:
    d.set("descriptor", key := r.within("<>", r.name))
    operands = r.listed("()", r.operand)
    d.set("immediates", r.optional_dictionary())
    if r.accept("memory_access"):
        d.set("memory_access", ArrayAttr(r.within("()", lambda: r.listed("[]", r.integer))))
    _read_operand_types(r, d, operands, brackets=True)
    if r.accept("->"):
        results = r.several(lambda: read_result(r))
        names = [written_name(operand) for operand in operands]
        is_ambiguous = len(set(names)) < len(names) and any(name for name, _, _ in results)
        table = table_of(r.set_key) if is_ambiguous else None
        row = None if table is None else table.rows.get(key)
        declared = {} if row is None else declared_ties(row, len(names))
        d.result_types = settle_ties(r, d, results, names, declared)


@writes(InstructionOp)
def _write_instruction(w: LowWriter, op: InstructionOp) -> None:
    names = [w.value(operand) for operand in op.operands]
    text = f"<{spell_name(op.key)}>({', '.join(names)}){spell_optional(op.immediates)}"
    if op.memory_access is not None:
        text += f" memory_access({spell(op.memory_access)})"
    text += f" : ({use_types(op.operands)})"
    if op.results:
        text += f" -> {spell_results(op.result_types, op.written_ties, names)}"
    w.write(text)


@reads(ConstOp)
def _read_const(r: LowReader, d: Draft) -> None:
    d.set("descriptor", r.within("<>", r.name))
    d.set("immediates", r.optional_dictionary())
    _read_result_type(r, d)


@writes(ConstOp)
def _write_const(w: LowWriter, op: ConstOp) -> None:
    w.write(f"<{spell_name(op.key)}>{spell_optional(op.immediates)} : {spell_type(op.result.type)}")


# Registers


@reads(registers.CopyOp, registers.MoveOp)
def _read_transfer(r: LowReader, d: Draft) -> None:
    operand = r.operand()
    _read_fields(r, d, "detached")
    _read_conversion(r, d, operand)


@writes(registers.CopyOp, registers.MoveOp)
def _write_transfer(w: LowWriter, op: registers.TransferOp) -> None:
    w.write(f" {w.value(op.source)}{_spell_fields(w, op, 'detached')}{_spell_conversion(op)}")


@reads(registers.SliceOp)
def _read_slice(r: LowReader, d: Draft) -> None:
    operand = r.operand()
    d.set("offset", r.within("[]", r.integer))
    _read_conversion(r, d, operand)


@writes(registers.SliceOp)
def _write_slice(w: LowWriter, op: registers.SliceOp) -> None:
    w.write(f" {w.value(op.source)}[{op.start}]{_spell_conversion(op)}")


@reads(registers.ConcatOp)
def _read_concat(r: LowReader, d: Draft) -> None:
    _read_operand_types(r, d, r.listed("()", r.operand), brackets=True)
    _read_result_type(r, d, "->")


@writes(registers.ConcatOp)
def _write_concat(w: LowWriter, op: registers.ConcatOp) -> None:
    result = spell_type(op.result.type)
    w.write(f"({w.values(op.operands)}) : ({use_types(op.operands)}) -> {result}")


@reads(registers.AssumeOp)
def _read_assume(r: LowReader, d: Draft) -> None:
    operands = r.several(r.operand)
    names = [written_name(operand) for operand in operands]
    d.set("predicates", read_predicates(r, names, "operand of this op"))
    r.expect(":")
    position = r.position
    d.result_types = r.several(r.type)
    d.operands = r.uses(operands, d.result_types, position)


@writes(registers.AssumeOp)
def _write_assume(w: LowWriter, op: registers.AssumeOp) -> None:
    names = [w.value(operand) for operand in op.operands]
    facts = spell_predicates(op.facts, names)
    w.write(f" {', '.join(names)} {facts} : {spell_types(op.result_types)}")


@reads(registers.FenceOp)
def _read_fence(r: LowReader, d: Draft) -> None:
    """The name is all of it."""


@writes(registers.FenceOp)
def _write_fence(w: LowWriter, op: registers.FenceOp) -> None:
    """The name is all of it."""


@reads(registers.LiveInOp)
def _read_live_in(r: LowReader, d: Draft) -> None:
    d.set("source", r.within("<>", r.name))
    d.set("details", r.optional_dictionary())
    _read_result_type(r, d)


@writes(registers.LiveInOp)
def _write_live_in(w: LowWriter, op: registers.LiveInOp) -> None:
    w.write(f"<{spell_name(op.key)}>{spell_optional(op.details)} : {spell_type(op.result.type)}")


@reads(registers.ResourceOp)
def _read_resource(r: LowReader, d: Draft) -> None:
    kind = r.within("<>", lambda: r.choice("kind of resource", registers.RESOURCE_KINDS))
    d.set("import_kind", kind)
    if r.accept("extent"):
        d.operands = [r.use(r.within("()", r.operand))]
    _read_fields(r, d, *_RESOURCE_KEYS)
    _read_result_type(r, d)


@writes(registers.ResourceOp)
def _write_resource(w: LowWriter, op: registers.ResourceOp) -> None:
    extent = f" extent({w.values(op.operands)})" if op.operands else ""
    fields = _spell_fields(w, op, *_RESOURCE_KEYS)
    w.write(f"<{op.kind}>{extent}{fields} : {spell_type(op.result.type)}")


# Storage


@reads(storage.StorageReserveOp)
def _read_reserve(r: LowReader, d: Draft) -> None:
    _read_fields(r, d, "byte_alignment", "byte_length")
    _read_result_type(r, d)


@writes(storage.StorageReserveOp)
def _write_reserve(w: LowWriter, op: storage.StorageReserveOp) -> None:
    fields = _spell_fields(w, op, "byte_alignment", "byte_length")
    w.write(f"{fields} : {spell_type(op.result.type)}")


@reads(storage.StorageViewOp)
def _read_view(r: LowReader, d: Draft) -> None:
    operand = r.operand()
    _read_fields(r, d, "offset", "byte_length")
    _read_conversion(r, d, operand)


@reads(storage.StorageAddressOp, storage.ReloadOp)
def _read_access(r: LowReader, d: Draft) -> None:
    operand = r.operand()
    _read_fields(r, d, "offset")
    _read_conversion(r, d, operand)


@writes(storage.StorageViewOp, storage.StorageAddressOp, storage.ReloadOp)
def _write_access(w: LowWriter, op: storage.StorageAccess) -> None:
    fields = _spell_fields(w, op, "offset", "byte_length")
    w.write(f" {w.values(op.operands)}{fields}{_spell_conversion(op)}")


@reads(storage.SpillOp)
def _read_spill(r: LowReader, d: Draft) -> None:
    operands = r.several(r.operand)
    _read_fields(r, d, "offset")
    _read_operand_types(r, d, operands, brackets=False)


@writes(storage.SpillOp)
def _write_spill(w: LowWriter, op: storage.SpillOp) -> None:
    w.write(f" {w.values(op.operands)}{_spell_fields(w, op, 'offset')} : {use_types(op.operands)}")


# Control


@reads(control.ReturnOp, control.YieldOp, control.ConditionOp)
def _read_exit(r: LowReader, d: Draft) -> None:
    if r.token.startswith("%") and r.on_line_of(d.start):
        operands = r.several(r.operand)
        if r.in_asm and r.token != ":":
            d.operands = [r.use(operand) for operand in operands]
        else:
            _read_operand_types(r, d, operands, brackets=False)


@writes(control.ReturnOp, control.YieldOp, control.ConditionOp)
def _write_exit(w: LowWriter, op: Operation) -> None:
    if op.operands:
        is_short = w.in_asm and isinstance(op, control.ReturnOp)
        w.write(f" {w.values(op.operands)}" + ("" if is_short else f" : {use_types(op.operands)}"))


@reads(control.BranchOp)
def _read_branch(r: LowReader, d: Draft) -> None:
    d.successors = [r.successor()]
    if r.token == "(":
        d.operands = r.listed("()", r.typed_use)


@writes(control.BranchOp)
def _write_branch(w: LowWriter, op: control.BranchOp) -> None:
    arguments = f"({w.typed_uses(op.operands)})" if op.operands else ""
    w.write(f" {w.block(op.destination)}{arguments}")


@reads(control.CondBranchOp)
def _read_cond_branch(r: LowReader, d: Draft) -> None:
    condition = r.operand()
    for _ in range(2):
        r.expect(",")
        d.successors.append(r.successor())
    _read_operand_types(r, d, [condition], brackets=False)


@writes(control.CondBranchOp)
def _write_cond_branch(w: LowWriter, op: control.CondBranchOp) -> None:
    blocks = f"{w.block(op.then_block)}, {w.block(op.else_block)}"
    w.write(f" {w.value(op.condition)}, {blocks} : {use_type(op.condition)}")


@reads(control.IfOp)
def _read_if(r: LowReader, d: Draft) -> None:
    d.operands = [r.use(r.operand())]
    _read_result_types(r, d)
    read_body(r, d, implied_yield=True)
    if r.accept("else"):
        read_body(r, d, implied_yield=True)
    else:
        d.regions.append(Region())


@writes(control.IfOp)
def _write_if(w: LowWriter, op: control.IfOp) -> None:
    w.write(f" {w.value(op.condition)}{_spell_result_types(op)}")
    write_body(w, op, 0, implied_yield=True)
    if op.else_region.blocks:
        w.write(" else")
        write_body(w, op, 1, implied_yield=True)


@reads(control.ForOp)
def _read_for(r: LowReader, d: Draft) -> None:
    for word in ("[", "to", "step"):
        r.expect(word)
        d.operands.append(r.use(r.operand()))
    r.expect("]")
    if r.accept("iter_args"):
        d.operands += r.listed("()", r.typed_use)
    _read_result_types(r, d)
    while "unroll_policy" not in d.properties and r.accept("unroll"):
        if r.token == "(" and "has_unroll_factor" not in d.properties:
            d.operands.append(r.use(r.within("()", r.operand)))
            d.set("has_unroll_factor", UnitAttr())
        else:
            d.set("unroll_policy", "unroll")
    r.expect("do")
    read_body(r, d, r.listed("()", r.parameter), implied_yield=True)


@writes(control.ForOp)
def _write_for(w: LowWriter, op: control.ForOp) -> None:
    text = f" [{w.value(op.lower)} to {w.value(op.upper)} step {w.value(op.step)}]"
    text += f" iter_args({w.typed_uses(op.inits)})" if op.inits else ""
    text += _spell_result_types(op)
    text += "" if op.unroll_factor is None else f" unroll({w.value(op.unroll_factor)})"
    text += "" if op.unroll_policy is None else " unroll"
    w.write(f"{text} do({w.parameters(op.body.blocks[0].args)})")
    write_body(w, op, 0, implied_yield=True)


@reads(control.WhileOp)
def _read_while(r: LowReader, d: Draft) -> None:
    def binding() -> TypedName:
        name = r.operand().span
        r.expect("=")
        init = r.operand()
        r.expect(":")
        type = r.type()
        # The type is that of the new value, which may be placed elsewhere than the initial one.
        d.operands.append(r.use(init, unplaced(type)))
        return TypedName(name, type)

    parameters = r.listed("()", binding) if r.token == "(" else []
    _read_result_types(r, d)
    read_body(r, d, parameters)
    r.expect("do")
    read_body(r, d, r.listed("()", r.parameter) if r.token == "(" else [])


@writes(control.WhileOp)
def _write_while(w: LowWriter, op: control.WhileOp) -> None:
    pairs = zip(op.before.blocks[0].args, op.inits, strict=False)
    bindings = ", ".join(f"{w.value(x)} = {w.value(a)} : {spell_type(x.type)}" for x, a in pairs)
    w.write((f"({bindings})" if bindings else "") + _spell_result_types(op))
    write_body(w, op, 0)
    arguments = op.after.blocks[0].args
    w.write(f" do({w.parameters(arguments)})" if arguments else " do")
    write_body(w, op, 1)


# Calls


def _read_call(r: LowReader, d: Draft, *, has_dict: bool) -> None:
    d.set("purity", "pure" if r.accept("pure") else None)
    d.set("callee", SymbolRefAttr(r.symbol()))
    operands = r.listed("()", r.operand)
    d.set("details", r.optional_dictionary() if has_dict else None)
    _read_operand_types(r, d, operands, brackets=True)
    _read_result_types(r, d)


@reads(control.CallOp)
def _read_func_call(r: LowReader, d: Draft) -> None:
    _read_call(r, d, has_dict=False)


@reads(control.InvokeOp)
def _read_invoke(r: LowReader, d: Draft) -> None:
    _read_call(r, d, has_dict=True)


@writes(control.CallOp, control.InvokeOp)
def _write_call(w: LowWriter, op: control.CallLikeOp) -> None:
    details = spell_optional(op.details) if isinstance(op, control.InvokeOp) else ""
    text = f"{'' if op.purity is None else ' pure'} {op.callee}({w.values(op.operands)}){details}"
    w.write(f"{text} : ({use_types(op.operands)}){_spell_result_types(op)}")
