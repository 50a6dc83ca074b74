"""Every op, attribute and type of `sched` prints and parses back with nothing lost."""

from pathlib import Path

import pytest
from xdsl.dialects.builtin import IntegerAttr, i64

from lowdialect import OpDesc, sched
from lowtools import text

SAMPLE = (Path(__file__).parent / "Inputs" / "every-op.mlir").read_text()


def test_the_sample_is_complete_and_prints_as_written():
    module = text.parse(SAMPLE)
    text.verify(module)
    # A summary is the compiler's own record, which is tested with the reports.
    assert set(sched.Sched.operations) - {type(op) for op in module.walk()} <= {sched.SummaryOp}
    printed = "".join(map(text.print_ir, module.ops))
    assert printed == SAMPLE.partition("\n")[2]


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("extra", [False, True])
def test_round_trip(generic, extra):
    module = text.parse(SAMPLE)
    for op in module.walk() if extra else ():
        op.attributes["note"] = IntegerAttr(1, i64)
    again = text.parse(printed := text.print_ir(module, generic=generic))
    assert again.is_structurally_equivalent(module)
    assert text.print_ir(again, generic=generic) == printed


@pytest.mark.parametrize(
    ("desc", "spelling"),
    [
        (OpDesc(tag=0), "<tag = 0>"),
        (OpDesc.logical(3, channel=0, stage=0), "<tag = 3, channel = 0>"),
        (OpDesc.wait_vm(2), "<tag = 129, wait_value = 2, resource = scalar, role = sync>"),
    ],
)
def test_a_descriptor_prints_only_what_differs_from_the_defaults(desc, spelling):
    assert str(sched.DescAttr(desc)) == f"#sched.desc{spelling}"
