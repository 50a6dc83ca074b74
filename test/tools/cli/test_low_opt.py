import io
import os
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException, ShrinkException

from lowdialect.diagnostics import warn
from lowdialect.errors import Error
from lowpasses.binary_target import BinaryTarget
from lowtools.cli.opt import run
from lowtools.text import parse
from lowtools.text.registry import everything
from lowtools.universe import UNIVERSE
from manual import ROOT

GOOD = "func.func @f() {\n  %unused = arith.constant 1 : i32\n  return\n}\n"
BAD = "func.func @f(%x: i32) -> f32 {\n\treturn %x : i32\n}\n"


@dataclass(frozen=True)
class Misbehave(ModulePass):
    """Go wrong in a chosen way."""

    name = "misbehave"

    how: str
    times: int = 1

    def apply(self, ctx, op):
        last = list(op.walk())[-1]
        if self.how == "diagnose":
            last.emit_error("no good", PassFailedException("no good"))
        if self.how == "corrupt":
            return last.detach()
        if self.how == "warn":
            return warn(last, "looks odd")
        if self.how == "deprecate":
            return warnings.warn("old", FutureWarning, stacklevel=1)
        raise {"crash": KeyError, "stop": KeyboardInterrupt, "shrink": ShrinkException}[self.how]


@dataclass(frozen=True)
class Blob(BinaryTarget):
    name = "blob"

    def emit_bytes(self, ctx, module):
        return b"\xff\r\n\0"


@pytest.fixture
def low_opt(tmp_path, monkeypatch, capsys):
    """Run on `text`, saved as in.txt in an empty folder; give the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LOWDIALECT_TRACEBACK", raising=False)
    monkeypatch.setitem(everything().all_passes, "misbehave", lambda: Misbehave)
    monkeypatch.setitem(everything().all_targets, "blob", lambda: Blob)

    def call(text, *flags):
        Path("in.txt").write_text(text)
        return run(["in.txt", *flags]), *capsys.readouterr()

    return call


def test_an_error_quotes_its_line(low_opt):
    status, out, err = low_opt(BAD)
    head, line, caret = err.splitlines()
    assert (status, out, line, caret) == (1, "", "\treturn %x : i32", "\t^")
    assert head.startswith("in.txt:2:2: error: func.return: ")


def test_a_long_line_is_cut_around_the_caret(low_opt):
    _, line, caret = low_opt(" " * 900 + "oops" + " " * 900 + "x")[2].splitlines()
    assert len(line) < 200
    assert line[caret.index("^") :].startswith("oops")


def test_standard_input_and_output(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(GOOD.encode("utf-16"))))
    assert run(["-", "-o", "-"]) == 0
    assert "%unused" in capsys.readouterr().out
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(BAD.encode())))
    assert run([]) == 1
    assert "\treturn %x : i32" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-t", "mlri"], "unknown output format mlri; did you mean mlir"),
        (["--target", "sm_80"], "use -p 'low-compile{target=sm_80}'"),
        (["-f", "lo"], "unknown input format lo; did you mean low"),
        (["--split-input-files"], "did you mean --split-input-file"),
        (["-p", "cse,", "dce"], "unexpected argument dce"),
        (["-o"], "expected one argument"),
        (["-o", "missing/out"], "cannot write missing/out: No such file"),
        (["--no-implicit-module"], "in.txt:1:1: error: expected one builtin.module"),
        (["--parsing-diagnostics"], "expects a syntax error, but there is none"),
        (["-p", "misbehave{how=diagnose}"], "in.txt:3:3: error: misbehave: no good"),
        (["-p", "misbehave{how=corrupt}"], "note: the IR was valid before misbehave"),
        (["-p", "misbehave{how=crash}"], "this is a bug; set LOWDIALECT_TRACEBACK=1"),
    ],
)
def test_failures_are_messages(low_opt, flags, message):
    status, _, err = low_opt(GOOD, *flags)
    assert status == 1
    assert message in err


def test_a_missing_file(tmp_path, capsys):
    assert run([str(tmp_path / "gone.mlir")]) == 1
    assert "gone.mlir: No such file or directory" in capsys.readouterr().err


def test_ctrl_c_is_quiet(low_opt):
    assert low_opt(GOOD, "-p", "misbehave{how=stop}") == (130, "", "")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "lowtools.opt"]
    done = subprocess.run(command, input=GOOD.encode(), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("text", [BAD, f"{GOOD}// -----\n{BAD}"])
def test_a_failed_run_leaves_the_output_alone(low_opt, text):
    Path("out").write_text("precious")
    assert low_opt(text, "--split-input-file", "-o", "out")[0] == 1
    assert Path("out").read_text() == "precious"
    assert sorted(os.listdir()) == ["in.txt", "out"]


def test_the_output_may_be_the_input_through_a_link_and_keeps_its_mode(low_opt):
    Path("in.txt").touch(0o600)
    Path("link").symlink_to("in.txt")
    assert low_opt(GOOD, "-p", "dce", "-o", "link") == (0, "", "")
    text = Path("in.txt").read_text()
    assert "@f" in text and "%unused" not in text
    assert Path("in.txt").stat().st_mode & 0o777 == 0o600


def test_a_binary_target_writes_its_bytes(low_opt):
    assert low_opt(GOOD, "-t", "blob", "-o", "out")[0] == 0
    assert Path("out").read_bytes() == b"\xff\r\n\0"
    stream = io.TextIOWrapper(io.BytesIO())
    Blob().emit(None, None, stream)
    assert stream.buffer.getvalue() == b"\xff\r\n\0"
    with pytest.raises(Error, match="blob is binary"):
        Blob().emit(None, None, io.StringIO())


def test_split_parts_go_on_after_an_error_and_keep_their_line_numbers(low_opt):
    status, out, err = low_opt(f"{GOOD}// -----\n{BAD}// -----\n{GOOD}", "--split-input-file")
    assert (status, out.count("@f"), out.count("// -----")) == (1, 2, 2)
    assert err.startswith("in.txt:7:2: error:")


def test_progress_goes_to_stderr(low_opt):
    _, out, err = low_opt(GOOD, "-p", "dce", "-p", "cse", "--time-passes", "--print-between-passes")
    assert out == low_opt(GOOD, "-p", "dce")[1]
    assert "// IR after dce:\nbuiltin.module" in err
    assert "Pass cse took" in err


@pytest.mark.parametrize(
    ("text", "flag", "shown"),
    [
        (GOOD, "--print-op-generic", '"func.return"()'),
        (GOOD, "--print-debuginfo", 'func.return loc("in.txt":3:3)'),
        (GOOD, "--syntax-highlight", "\x1b["),
        (BAD, "--disable-verify", "func.return %x"),
        ("oops", "--parsing-diagnostics", "in.txt:1:1: error: unknown op oops"),
        (GOOD, "--version", "on xDSL 0."),
    ],
)
def test_flags_of_xdsl_opt(low_opt, text, flag, shown):
    status, out, _ = low_opt(text, flag)
    assert status == 0
    assert shown in out


def test_shrink(low_opt):
    assert low_opt(GOOD, "--shrink", "-p", "misbehave{how=shrink}")[0] == 0
    assert low_opt(GOOD, "--shrink")[0] == 1


def test_help_lists_ours_first_with_a_line_each(low_opt):
    ours, _, others = low_opt("", "--help")[1].partition("passes from xDSL")
    summaries = dict(line.split(maxsplit=1) for line in ours.splitlines() if len(line.split()) > 1)
    assert {"mlir", *UNIVERSE.all_passes, *UNIVERSE.all_targets} <= summaries.keys()
    assert "canonicalize" in others


def test_help_for_one_pass(low_opt):
    assert low_opt("", "--help", "misbehave")[1].splitlines() == [
        "misbehave: Go wrong in a chosen way.",
        "",
        "options:",
        "  how    a name (required)",
        "  times  an integer (default: 1)",
    ]


def test_the_universe_loads_nothing_heavy():
    code = "import sys, lowtools.universe; print({'numpy', 'lowdialect.low'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_compiling_needs_no_ml_dtypes():
    code = (
        "import sys, pathlib, lowtools; "
        "lowtools.compile(pathlib.Path(sys.argv[1]), target='sm_90a').assembly; "
        "print('ml_dtypes' in sys.modules)"
    )
    command = [sys.executable, "-c", code, ROOT / "examples" / "matmul.mlir"]
    assert subprocess.check_output(command, text=True) == "False\n"


OOPS = "{{unknown op oops}}"


@pytest.mark.parametrize(
    "text",
    [
        f"oops // expected-error {OOPS}",
        f"// expected-error@+2 {OOPS}\n\noops",
        f"oops\n// expected-error @-1 {OOPS}",
        f"// expected-error@below {OOPS}\noops",
        f"oops\n// expected-error@above {OOPS}",
        "oops // expected-error-re {{unknown op {{o{2}}}ps}}",
        GOOD,
    ],
)
def test_expected_errors_that_happen(low_opt, text):
    status, _, err = low_opt(text, "--verify-diagnostics")
    assert (status, err) == (0, "")


WARN = "-pmisbehave{how=warn}"


def test_a_warning_is_located_and_printed_once_and_the_run_succeeds(low_opt):
    status, out, err = low_opt(GOOD, WARN, WARN)
    assert (status, err) == (0, "in.txt:3:3: warning: looks odd\n  return\n  ^\n")
    assert "func.func @f" in out


def test_warnings_are_checked_against_comments(low_opt):
    expecting = GOOD.replace("return", "return // expected-warning {{looks odd}}")
    status, _, err = low_opt(expecting, WARN, "--verify-diagnostics")
    assert (status, err) == (0, "")
    status, _, err = low_opt(expecting, "--verify-diagnostics")
    assert status == 1 and 'expected warning "looks odd" was not produced' in err
    status, _, err = low_opt(GOOD, WARN, "--verify-diagnostics")
    assert status == 1 and "3:3: error: unexpected warning: looks odd" in err


def test_a_warning_before_an_error_is_checked_too(low_opt):
    text = GOOD.replace("return", "return // expected-warning {{looks odd}}")
    text = text.replace("\n}", "\n} // expected-error@-1 {{no good}}")
    status, _, err = low_opt(text, WARN, "-pmisbehave{how=diagnose}", "--verify-diagnostics")
    assert (status, err) == (0, "")


def test_other_python_warnings_pass_through(low_opt):
    with pytest.warns(FutureWarning, match="old"):
        assert low_opt(GOOD, "-pmisbehave{how=deprecate}", "--verify-diagnostics")[0] == 0


def test_from_python_a_warning_is_a_user_warning_with_a_position():
    with pytest.warns(UserWarning, match="f.mlir:3:3: warning: looks odd") as caught:
        Misbehave("warn").apply(None, parse(GOOD, "f.mlir"))
    assert caught[0].message.position == ("f.mlir", 3, 3)


TWICE = "func.func @f() {\n^a: return\n^a: return // expected-error {{twice}}\n}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("oops", "in.txt:1:1: error: unexpected error: unknown op oops"),
        (f"// expected-error {OOPS}", '1:4: error: expected error "unknown op oops" was not'),
        (f"// expected-error {OOPS}\noops", "2:1: error: unexpected error"),
        ("oops // expected-error {{unknown op .*}}", "was not produced"),
        (f"oops // expected-error {OOPS}\n// expected-error@-1 {OOPS}", "was not produced"),
        (f"oops // expected-warning {OOPS}", 'expected warning "unknown op oops" was not'),
        (TWICE + "// expected-note {{first here}}", "2:1: error: unexpected note: first here"),
        ("oops // expected-error-re {{ {{(}} }}", "regular expression is malformed"),
    ],
)
def test_missing_and_unexpected_errors_fail(low_opt, text, message):
    status, _, err = low_opt(text, "--verify-diagnostics")
    assert status == 1
    assert message in err
