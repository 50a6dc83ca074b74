import codecs
import gzip
import re
import struct
from math import inf
from pathlib import Path

import pytest
from xdsl.dialects.builtin import FileLineColLoc
from xdsl.parser import Parser

from lowdialect.diagnostics import position_of
from lowdialect.errors import Error
from lowtools.text import parse, print_ir, read_source, run_pipeline, verify
from lowtools.text.registry import new_context

INPUTS = Path(__file__).parent / "Inputs"
LAYERS = (INPUTS / "layers.mlir").read_text()
CLEAN = '// caf\u00e9\nfunc.func @f() {\n  "test.op"() : () -> ()\n  return\n}\n'


def reprinted(text, **how):
    module = parse(text)
    verify(module)
    return print_ir(module, **how)


def nameless(text, pipeline=""):
    module = parse(text)
    run_pipeline(module, pipeline)
    for op in module.walk():
        arguments = (arg for region in op.regions for block in region.blocks for arg in block.args)
        for value in (*op.results, *arguments):
            value.name_hint = None
    return print_ir(module)


@pytest.mark.parametrize("form", ["generic", "debuginfo"])
def test_every_way_that_mlir_prints_a_file_reads_the_same(form):
    assert nameless(read_source(INPUTS / f"layers-{form}.mlir")) == nameless(LAYERS)


def test_named_ops_mean_what_mlir_generalizes_them_to():
    def computations(text):
        ops = parse(text).walk()
        return [
            (
                op.get_indexing_maps(),
                op.get_iterator_types(),
                [(inner.name, inner.operand_types) for inner in op.body.ops],
            )
            for op in ops
            if hasattr(op, "get_indexing_maps")
        ]

    # mlir-opt moves the constant out of the reciprocal's body.
    *ours, reciprocal = computations(LAYERS)
    assert ours == computations(read_source(INPUTS / "layers-generalized.mlir"))[:-1]
    assert [name for name, _ in reciprocal[2]] == ["arith.constant", "arith.divf", "linalg.yield"]


@pytest.mark.parametrize("how", [{}, {"generic": True}, {"locations": True}])
def test_printed_text_reads_back_unchanged(how):
    printed = reprinted(LAYERS, **how)
    assert reprinted(printed, **how) == printed


def test_a_transposed_matmul_built_elsewhere_prints_its_maps():
    maps = ", ".join(f"affine_map<(m, n, k) -> ({x})>" for x in ("m, k", "n, k", "m, n"))
    text = (
        "!t = memref<4x4xf32> func.func @f(%a: !t) { "
        f"linalg.matmul {{indexing_maps = [{maps}]}} ins(%a, %a : !t, !t) outs(%a : !t) return }}"
    )
    by_xdsl = Parser(new_context(), text).parse_module()
    assert "(d0, d1, d2) -> (d1, d2)" in reprinted(print_ir(by_xdsl))


def test_every_op_has_the_line_that_it_was_written_on():
    module = parse(LAYERS, "layers.mlir")
    assert all(isinstance(op.location, FileLineColLoc) for op in module.walk())
    widen = next(op for op in module.walk() if op.name == "arith.extf")
    assert position_of(widen) == ("layers.mlir", 15, 3)


@pytest.mark.parametrize(
    ("location", "position"),
    [
        ('"m.py":3:4', ("m.py", 3, 4)),
        ('"m.py":3:4 to :9', ("m.py", 3, 4)),
        ('"m.py":3:4 to 5:9', ("m.py", 3, 4)),
        ('"m.py":3', ("m.py", 3, 0)),
        ('fused<"why">[unknown, "n"("m.py":1:2)]', ("m.py", 1, 2)),
        ('callsite("f" at #late)', ("late.py", 7, 8)),
        ("unknown", ("<text>", 1, 1)),
        ('"only a name"', ("<text>", 1, 1)),
    ],
)
def test_written_locations(location, position):
    module = parse(f'"test.op"() : () -> () loc({location})\n#late = loc("late.py":7:8)')
    assert position_of(module.body.block.first_op) == position


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("  ", "\t").rstrip().encode(),
        CLEAN.replace("  ", "\u00a0\u00a0").encode(),
        CLEAN.replace("return", "\x1b[1;36mreturn\x1b[0m").encode(),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        *(CLEAN.encode(name) for name in ("utf-32", "utf-32-le", "latin-1")),
    ],
    ids=lambda data: data[:12].hex(),
)
def test_files_as_people_save_them(tmp_path, data):
    path = tmp_path / "r\u00e9sum\u00e9 1.loom"
    path.write_bytes(data)
    module = parse(read_source(path))
    assert print_ir(module) == reprinted(CLEAN)
    assert [position_of(op).line for op in module.walk()] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'\n"test.op"() {a = "//caf\xe9"} : () -> ()', "f:2:24: error: byte 0xE9 is not UTF-8"),
        (CLEAN.encode("utf-16")[:-1], r"f:1:1: error: byte \d+ is not UTF-16"),
        (b"ML\xefR\x0d", "MLIR bytecode"),
        (gzip.compress(b"module {}", mtime=0), "f:1:2: error: byte 0x8B .* an archive"),
        (b"// caf\xe9\nmodule {}\0", "f:2:10: error: byte 0x00 .* a binary"),
    ],
    ids=["latin-1", "cut", "bytecode", "gzip", "nul"],
)
def test_undecodable_files_name_the_cause(tmp_path, data, message):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(Error, match=message):
        read_source(tmp_path / "f")


@pytest.mark.parametrize("text", ["", "// nothing\n", "module {}"])
def test_an_empty_file_is_an_empty_module(text):
    assert reprinted(text) == "builtin.module {\n}\n"


def test_names_with_numeric_suffixes_stay_distinct():
    names = ("acc", "acc_7", "acc_1_2", "acc_0_0", "_1")
    module = parse("\n".join(f'%{name} = "test.op"() : () -> i32' for name in names))
    module.body.block.last_op.results[0].name_hint = "acc_1_0"
    printed = print_ir(module.clone())
    assert len(set(re.findall(r"%\w+", printed))) == len(names)
    assert reprinted(printed) == printed


def test_numbered_blocks():
    assert "cf.br ^bb1" in reprinted("func.func @f() { cf.br ^0\n^0: return }")


@pytest.mark.parametrize(
    ("literal", "values"),
    [
        ("0xFF800000", [float("-inf")] * 2),
        ("[0.0, -0.0]", [0.0, -0.0]),
        ("[0.127517432, 0x7F800000]", [0.127517432, float("inf")]),
    ],
)
def test_dense_floats_keep_their_bits(literal, values):
    text = reprinted(f"arith.constant dense<{literal}> : tensor<2xf32>")
    constant = parse(text).body.block.first_op
    assert constant.value.data.data == struct.pack("<2f", *values)


@pytest.mark.parametrize(
    ("literal", "value"), [("0.127517432", 0.127517432), ("-0.0", -0.0), ("0xFF800000", -inf)]
)
def test_scalar_floats_keep_their_bits(literal, value):
    constant = parse(reprinted(f"arith.constant {literal} : f32")).body.block.first_op
    assert struct.pack("<f", constant.value.value.data) == struct.pack("<f", value)


def nested_regions(depth):
    return '"builtin.module"() ({' * depth + '"test.op"() : () -> ()' + "}) : () -> ()" * depth


@pytest.mark.parametrize(
    "text",
    [
        nested_regions(150),
        '"test.op"() {a = ' + "[" * 5000,
        '"test.op"() : () -> ' + "tuple<" * 5000,
        '"test.op"() : () -> () loc(#a)\n#a = loc(#a)',
    ],
    ids=["regions", "arrays", "types", "aliases"],
)
def test_deep_nesting_is_refused(text):
    with pytest.raises(Error, match=r"64 levels of nesting; set LOWDIALECT_MAX_NESTING"):
        parse(text)


def test_the_nesting_limit_can_be_raised(monkeypatch):
    monkeypatch.setenv("LOWDIALECT_MAX_NESTING", "300")
    assert reprinted(nested_regions(250)).count("builtin.module") == 250


def test_the_file_size_limit(tmp_path, monkeypatch):
    (path := tmp_path / "f").write_text("module {}")
    monkeypatch.setenv("LOWDIALECT_MAX_FILE_BYTES", "9")
    assert read_source(path) == "module {}"
    monkeypatch.setenv("LOWDIALECT_MAX_FILE_BYTES", "8")
    with pytest.raises(Error, match="limit of 8 bytes; set LOWDIALECT_MAX_FILE_BYTES"):
        read_source(path)
