import pytest

from lowdialect.errors import Error
from lowtools.cli.opt import flags as opt
from lowtools.cli.run import flags as run


def test_long_flags_take_one_dash_and_short_ones_keep_their_values():
    typed = opt.parse_flags(["-print-op-generic", "-pcse", "-pass-pipeline=dce", "-ttimeline"])
    assert typed.print_op_generic and typed.passes == ["cse", "dce"] and typed.target == "timeline"
    assert opt.parse_flags(["-mlir-print-debuginfo"]).print_debuginfo
    assert opt.parse_flags(["-mlir-print-ir-after-all"]).print_between_passes
    assert opt.parse_flags(["--", "-shrink"]).input_file == "-shrink"
    typed = run.parse_flags(["in.mlir", "-show-schedule", "-seed", "3", "-Otarget=sm_80"])
    assert typed.show_schedule and typed.seed == 3 and typed.options == {"target": ["sm_80"]}


def test_a_misspelt_long_flag_is_not_taken_for_a_pass():
    with pytest.raises(Error, match="did you mean --print-op-generic"):
        opt.parse_flags(["-print-op-generc"])


@pytest.mark.parametrize("flag", ["-cse", "--low-compile"])
def test_a_pass_given_as_a_flag_gets_the_way_to_run_it(flag):
    with pytest.raises(Error, match=f"use -p {flag.lstrip('-')}$"):
        opt.parse_flags([flag])
