"""Modules in one process may give one `dense_resource` name to different data."""

import re
from io import StringIO

from xdsl.dialects.builtin import Builtin
from xdsl.printer import Printer

from lowtools.text import parse, print_ir, run_pipeline

ONE, TWO = "0x0400000001000000", "0x0400000002000000"


def holding(blob):
    return parse(f"""
        %w = arith.constant dense_resource<weights> : tensor<1xi32>
        "test.op"(%w) : (tensor<1xi32>) -> ()
        {{-# dialect_resources: {{builtin: {{weights: "{blob}"}}}} #-}}""")


def constants(text):
    """The data behind each use of a resource, in order."""
    blobs = dict(re.findall(r'([\w$]+): "(0x\w+)"', text))
    return [blobs[name] for name in re.findall(r"dense_resource<(.*?)>", text)]


def test_each_module_keeps_its_name_and_its_data():
    blobs = [ONE, TWO, ONE, TWO]
    modules = [holding(blob) for blob in blobs]
    for module, blob in zip(modules, blobs, strict=True):
        text = print_ir(module.clone())
        assert f'weights: "{blob}"' in text and constants(text) == [blob]
        assert print_ir(parse(text)) == text


def test_merged_modules_keep_both_blobs():
    merged = holding(TWO)
    for op in list(holding(ONE).ops):
        op.detach()
        merged.body.block.add_op(op)
    run_pipeline(merged, "cse")
    assert constants(print_ir(merged)) == [TWO, ONE]


def test_the_stock_printer_finds_the_data_too():
    for module, blob in [(holding(ONE), ONE), (holding(TWO), TWO)]:
        text = StringIO()
        printer = Printer(text)
        printer.print_op(module)
        printer.print_metadata([Builtin])
        assert constants(text.getvalue()) == [blob]
