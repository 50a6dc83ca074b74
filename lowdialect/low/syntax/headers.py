"""The text of symbols: kernels, helpers, declarations and target records."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, StringAttr, SymbolRefAttr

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
)
from lowdialect.low.syntax.reader import Draft, LowReader, TypedName
from lowdialect.low.syntax.writer import LowWriter, spell, spell_name, spell_optional
from lowdialect.low.target import TargetOp
from lowdialect.low.types import spell_type

_FLAGS = ("visibility", "retain", "cc", "purity")
_MODES = ("allocation", "schedule")
_KERNEL_CLAUSES = ("retain", *_MODES, "target", "abi_layout", "export", "linkage", *TRIPLES)
_HELPER_CLAUSES = (
    *("public", "retain", *CHOICES["cc"], "pure", *_MODES),
    *("import", "target", "abi", "abi_layout", "export"),
)


def _refuse_clause(r: LowReader, clauses: Sequence[str], wanted: str) -> None:
    if r.token in clauses:
        order = ", ".join(clause for clause in clauses if clause not in CHOICES["cc"][1:])
        r.fail(f"{r.token} is out of place; clauses come once each, in the order {order}")
    if r.token.isidentifier():
        r.fail(f"there is no clause {r.token} here{suggest(r.token, clauses)}")
    r.expected(wanted)


def _read_choice(r: LowReader, d: Draft, clause: str, name: str) -> None:
    if r.accept(clause):
        d.set(name, r.within("()", lambda: r.choice(clause, CHOICES[name])))


def _read_modifiers(r: LowReader, d: Draft, flags: Sequence[str]) -> None:
    for name in flags:
        d.set(name, r.parser.parse_optional_keyword_in(CHOICES[name]))
    for name in _MODES:
        _read_choice(r, d, name, name)


def _spell_modifiers(op: LowFunction) -> str:
    words = {
        name: attr.data for name, attr in op.properties.items() if isinstance(attr, StringAttr)
    }
    flags = (f" {words[name]}" for name in _FLAGS if name in words)
    modes = (f" {name}({words[name]})" for name in _MODES if name in words)
    return "".join([*flags, *modes])


def _read_target(r: LowReader, d: Draft, clauses: Sequence[str]) -> None:
    if not r.accept("target"):
        _refuse_clause(r, clauses, "target<...>")
    if r.token != "<":
        r.expected("a descriptor set, as in target<amdgpu.cdna3.core>(@name)")
    d.set("descriptor_set", r.within("<>", r.name))
    if r.token == "(":
        d.set("target", SymbolRefAttr(r.within("()", r.symbol)))


def _spell_target(op: LowFunction) -> str:
    record = "" if op.target is None else f"({op.target})"
    return f" target<{spell_name(op.descriptor_set.data)}>{record}"


def _read_layout(r: LowReader, d: Draft) -> None:
    if r.accept("abi_layout"):
        d.set("abi_layout", r.within("()", r.dictionary))


def _spell_clause(clause: str, *parts: str | None) -> str:
    """` clause(a, b)`, or nothing if the first part is absent."""
    return "" if parts[0] is None else f" {clause}({', '.join(filter(None, parts))})"


def _spelled(op: LowFunction, name: str) -> str | None:
    return spell(op.properties[name]) if name in op.properties else None


def _word(attr: StringAttr | None) -> str | None:
    return None if attr is None else spell_name(attr.data)


def _read_signature(
    r: LowReader, d: Draft, clauses: Sequence[str], *, has_results: bool
) -> list[TypedName]:
    if not r.token.startswith("@"):
        _refuse_clause(r, clauses, "the function's @name")
    d.set("sym_name", r.symbol())
    parameters = r.listed("()", r.parameter)
    names = [name.text for name, _ in parameters]
    if r.token == "->" and not has_results:
        r.fail("a kernel has no results; store them through a buffer")
    if r.accept("->") and (results := r.listed("()", lambda: read_result(r))):
        d.set("outputs", ArrayAttr(settle_ties(r, d, results, names, {})))
    if r.accept("where"):
        d.set("predicates", read_predicates(r, names, "argument of the function"))
    return parameters


def _spell_signature(op: LowFunction, names: Sequence[str]) -> str:
    pairs = zip(names, op.argument_types, strict=True)
    text = f" {op.callee}({', '.join(f'{name}: {spell_type(type)}' for name, type in pairs)})"
    if isinstance(op, Helper) and op.return_types:
        text += f" -> ({spell_results(op.return_types, op.ties, names)})"
    if op.predicates is not None:
        text += f" where {spell_predicates(op.preconditions, names)}"
    return text


def _read_definition(r: LowReader, d: Draft, parameters: Sequence[TypedName]) -> None:
    key = d.properties["descriptor_set"]
    assert isinstance(key, StringAttr)
    outer = r.set_key, r.in_asm
    r.set_key = key.data
    r.in_asm = False
    read_body(r, d, parameters, isolated=True)
    r.set_key, r.in_asm = outer


def _write_definition(w: LowWriter, op: Definition, header: str) -> None:
    w = LowWriter(w.printer)
    w.table = table_of(op.descriptor_set.data)
    w.name_values_in(op)
    arguments = () if (entry := op.body.first_block) is None else entry.args
    w.write(header + _spell_signature(op, [w.value(argument) for argument in arguments]))
    write_body(w, op, 0)


@reads(KernelDefOp)
def _read_kernel(r: LowReader, d: Draft) -> None:
    _read_modifiers(r, d, ["retain"])
    _read_target(r, d, _KERNEL_CLAUSES)
    _read_layout(r, d)
    if r.accept("export"):
        d.set("export_symbol", r.within("()", r.string))
    _read_choice(r, d, "linkage", "export_linkage")
    for clause, stem in TRIPLES.items():
        position = r.position
        if r.accept(clause):
            if len(sizes := r.listed("()", r.integer)) != 3:
                r.fail(f"{clause} takes 3 numbers (x, y, z), not {len(sizes)}", position)
            for axis, size in zip("xyz", sizes, strict=True):
                d.set(f"{stem}_{axis}", size)
    _read_definition(r, d, _read_signature(r, d, _KERNEL_CLAUSES, has_results=False))


@writes(KernelDefOp)
def _write_kernel(w: LowWriter, op: KernelDefOp) -> None:
    header = _spell_modifiers(op) + _spell_target(op)
    header += _spell_clause("abi_layout", _spelled(op, "abi_layout"))
    header += _spell_clause("export", _spelled(op, "export_symbol"))
    header += _spell_clause("linkage", _word(op.export_linkage))
    for clause, stem in TRIPLES.items():
        header += _spell_clause(clause, *(_spelled(op, f"{stem}_{axis}") for axis in "xyz"))
    _write_definition(w, op, header)


def _read_helper_tail(r: LowReader, d: Draft) -> list[TypedName]:
    _read_target(r, d, _HELPER_CLAUSES)
    if r.accept("abi"):
        r.expect("(")
        d.set("abi", r.name())
        d.set("abi_attrs", r.dictionary() if r.accept(",") else None)
        r.expect(")")
    _read_layout(r, d)
    if r.accept("export"):
        r.expect("(")
        d.set("export_symbol", r.string())
        d.set("export_attrs", r.dictionary() if r.accept(",") else None)
        r.expect(")")
    return _read_signature(r, d, _HELPER_CLAUSES, has_results=True)


def _spell_helper_tail(op: Helper) -> str:
    return (
        _spell_target(op)
        + _spell_clause("abi", _word(op.abi), _spelled(op, "abi_attrs"))
        + _spell_clause("abi_layout", _spelled(op, "abi_layout"))
        + _spell_clause("export", _spelled(op, "export_symbol"), _spelled(op, "export_attrs"))
    )


@reads(FuncDefOp)
def _read_helper(r: LowReader, d: Draft) -> None:
    _read_modifiers(r, d, _FLAGS)
    _read_definition(r, d, _read_helper_tail(r, d))


@writes(FuncDefOp)
def _write_helper(w: LowWriter, op: FuncDefOp) -> None:
    _write_definition(w, op, _spell_modifiers(op) + _spell_helper_tail(op))


@reads(FuncDeclOp)
def _read_declaration(r: LowReader, d: Draft) -> None:
    _read_modifiers(r, d, _FLAGS)
    if r.accept("import"):
        r.expect("(")
        d.set("import_kind", r.choice("kind of import", CHOICES["import_kind"]))
        r.expect(",")
        d.set("code_symbol", r.string())
        r.expect(")")
    parameters = _read_helper_tail(r, d)
    names = [name.text[1:] for name, _ in parameters]
    if parameters:
        d.set("inputs", ArrayAttr(type for _, type in parameters))
    if names != _numbered(len(names)):
        d.set("input_names", ArrayAttr(StringAttr(name) for name in names))


def _numbered(count: int) -> list[str]:
    return [f"arg{index}" for index in range(count)]


@writes(FuncDeclOp)
def _write_declaration(w: LowWriter, op: FuncDeclOp) -> None:
    names = [name.data for name in op.input_names or ()] or _numbered(len(op.argument_types))
    w.write(
        _spell_modifiers(op)
        + _spell_clause("import", _word(op.import_kind), _spelled(op, "code_symbol"))
        + _spell_helper_tail(op)
        + _spell_signature(op, [f"%{name}" for name in names])
    )


@reads(TargetOp)
def _read_record(r: LowReader, d: Draft) -> None:
    d.set("processor", r.within("<>", r.name))
    d.set("sym_name", r.symbol())
    d.set("overrides", r.optional_dictionary())


@writes(TargetOp)
def _write_record(w: LowWriter, op: TargetOp) -> None:
    name = SymbolRefAttr(op.sym_name)
    w.write(f"<{spell_name(op.processor.data)}> {name}{spell_optional(op.overrides)}")
