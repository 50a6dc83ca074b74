"""xDSL may drop a private name in any release. These tests say which, and confine their use."""

import ast
from importlib import import_module
from pathlib import Path

import pytest
import xdsl
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import DiagnosticException

from lowdialect.compat.tracebacks import op_at_fault
from manual import ROOT

COMPAT = ROOT / "lowdialect/compat"
PARSER_NAMES = [
    "_TensorLiteralElement",
    "_consume_token",
    "_current_token",
    "_get_op_by_name",
    "_parse_alias_def",
    "_parse_block",
    "_parse_block_body",
    "_parse_dense_literal_type",
    "_parse_dialect_resource_handle",
    "_parse_dialect_type_or_attribute_body",
    "_parse_file_metadata_dictionary",
    "_parse_location",
    "_parse_op_result_list",
    "_parse_optional_block_arg_list",
    "_parse_optional_token",
    "_parse_resource",
    "_parse_tensor_literal",
    "_parse_tensor_literal_element",
    "_parse_token",
    "_parser_state",
    "_register_ssa_definition",
    "_resume_from",
]
LEXER_NAMES = ["_lex_string_literal"]
PRINTER_NAMES = ["_blocks", "_get_block_name", "_print_new_line", "_ssa_values"]
NAMED_TUPLE_API = {"_asdict", "_fields", "_make", "_replace"}


def private(names):
    return {name for name in names if name.startswith("_") and not name.endswith("__")} - {"_"}


def attributes_in(tree):
    return private(node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute))


def definitions_in(tree):
    """The private names of functions, classes, variables and fields of `self`."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.Name(name, ast.Store()) | ast.Attribute(ast.Name("self"), name, ast.Store()):
                names.add(name)
    return private(names)


@pytest.fixture(scope="module")
def xdsl_names():
    """The private names of xDSL's core: IR, IRDL, parser, printer, builder and rewriters."""
    root = Path(xdsl.__file__).parent
    folders = (root, root / "ir", root / "irdl", root / "parser", root / "utils")
    trees = (ast.parse(path.read_bytes()) for folder in folders for path in folder.glob("*.py"))
    return set().union(*map(definitions_in, trees)) - NAMED_TUPLE_API


def borrowed_names(source, xdsl_names):
    """The private names of xDSL that `source` imports, reads or overrides."""
    tree = ast.parse(source)
    found = (attributes_in(tree) - definitions_in(tree)) & xdsl_names
    imported = {
        alias.asname or alias.name: (node.module, alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "xdsl"
        for alias in node.names
    }
    found |= private(name for _, name in imported.values())
    for node in ast.walk(tree):
        for base in node.bases if isinstance(node, ast.ClassDef) else ():
            if home := imported.get(ast.unparse(base)):
                module, name = home
                found |= definitions_in(node) & set(dir(getattr(import_module(module), name)))
    return found


def test_xdsl_still_has_every_private_name_that_we_use():
    parser = Parser(Context(), "")
    assert [name for name in PARSER_NAMES if not hasattr(parser, name)] == []
    assert [name for name in LEXER_NAMES if not hasattr(parser.lexer, name)] == []
    assert [name for name in PRINTER_NAMES if not hasattr(Printer(), name)] == []


def test_the_lists_hold_exactly_the_names_that_we_use(xdsl_names):
    trees = [ast.parse(path.read_bytes()) for path in COMPAT.glob("*.py")]
    used = set().union(*map(attributes_in, trees), *map(definitions_in, trees))
    assert used & xdsl_names == {*PARSER_NAMES, *LEXER_NAMES, *PRINTER_NAMES}


def test_no_private_name_is_used_outside_compat(xdsl_names):
    folders = ("lowdialect", "passes", "tools", "examples", "benchmarks")
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    uses = {
        str(path.relative_to(ROOT)): names
        for path in paths
        if COMPAT not in path.parents and (names := borrowed_names(path.read_bytes(), xdsl_names))
    }
    assert paths and uses == {}


@pytest.mark.parametrize(
    "source",
    [
        "parser._resume_from(0)",
        "from xdsl.parser import _resume_from",
        "from xdsl.parser import Parser\nclass Ours(Parser):\n def _resume_from(self): pass",
    ],
    ids=["read", "imported", "overridden"],
)
def test_each_kind_of_use_is_found(source, xdsl_names):
    assert borrowed_names(source, xdsl_names) == {"_resume_from"}


def test_a_traceback_still_shows_the_op_at_fault():
    op = ReturnOp()
    module = ModuleOp([op])
    with pytest.raises(DiagnosticException) as verifying:
        module.verify()
    assert op_at_fault(verifying.value) is op
    with pytest.raises(DiagnosticException) as reporting:
        op.emit_error("refused", DiagnosticException("refused"))
    assert op_at_fault(reporting.value) is op
