"""One run of `low-opt`: each part of the input is parsed, transformed and emitted."""

import dataclasses
import os
import re
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from io import BytesIO, StringIO

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import ParseError, ShrinkException
from xdsl.utils.frontend import Frontend
from xdsl.utils.target import Target

from lowdialect.errors import Diagnostic, Error, Position
from lowpasses.binary_target import BinaryTarget
from lowtools.cli.diagnostics import format_diagnostic, handle_warnings, print_diagnostic
from lowtools.text.expectations import unmet_expectations
from lowtools.text.frontend import LowFrontend
from lowtools.text.options import configure, look_up
from lowtools.text.output import write_output
from lowtools.text.parser import parse
from lowtools.text.pipeline import located_diagnostics, parse_pipeline, verify_after
from lowtools.text.printer import TextTarget, print_ir
from lowtools.text.registry import everything, new_context
from lowtools.text.source import STANDARD_STREAM, decode, read_bytes, source_name
from lowtools.text.specs import parse_spec
from lowtools.text.verifier import verify

_SEPARATOR = re.compile(r"^[ \t]*// -----[ \t]*$", re.MULTILINE)


class Driver:
    """One run of `low-opt`. Making it checks the flags, before any input is read."""

    def __init__(self, flags: Namespace, sources: dict[str, str]) -> None:
        self._flags = flags
        self._sources = sources
        self._name = source_name(flags.input_file)
        self._ctx = new_context(flags.allow_unregistered_dialect)
        self._passes = [each for pipeline in flags.passes for each in parse_pipeline(pipeline)]
        self._frontend = _choose_frontend(flags)
        self._target = _choose_target(flags)
        self._errors = 0
        self._syntax_errors = 0

    def run(self) -> int:
        """Process the input, and return the exit status."""
        if not self._flags.shrink:
            return self._run()
        try:
            self._run()
        except ShrinkException:
            print("Success, can shrink")
            return 0
        print("Failure, can't shrink")
        return 1

    def _run(self) -> int:
        streaming = self._flags.output_file == STANDARD_STREAM
        outputs = []
        for index, part in enumerate(self._parts()):
            outputs.append((b"// -----\n" if index else b"") + self._process(part))
            if streaming:
                write_output(STANDARD_STREAM, outputs.pop())
        if self._flags.parsing_diagnostics and not self._syntax_errors:
            self._report(Error("--parsing-diagnostics expects a syntax error, but there is none"))
        if not streaming and not self._errors:
            write_output(self._flags.output_file, b"".join(outputs))
        return 1 if self._errors else 0

    def _parts(self) -> Iterator[str | bytes]:
        """The input, as bytes only for another package's front end that takes it whole."""
        data = read_bytes(self._flags.input_file)
        flags = self._flags
        needs_text = flags.split_input_file or flags.verify_diagnostics
        if not (isinstance(self._frontend, LowFrontend) or needs_text):
            yield data
            return
        text = self._sources[self._name] = decode(data, self._name)
        lines_before = 0
        for part in _SEPARATOR.split(text) if flags.split_input_file else [text]:
            yield "\n" * lines_before + part  # So that line numbers are the file's.
            lines_before += part.count("\n")

    def _process(self, part: str | bytes) -> bytes:
        """The output for one part; an error is reported, and the next part still runs."""
        output = b""
        failure = None
        module = None
        produced: list[Diagnostic] = []
        verifying = self._flags.verify_diagnostics
        try:
            with handle_warnings(produced.append) if verifying else nullcontext():
                module = self._parse(part)
                self._transform(module)
                output = self._emit(module)
        except Error as error:
            failure = error
            produced.append(error)
        if failure and module is None and self._flags.parsing_diagnostics:
            self._syntax_errors += 1
            return f"{format_diagnostic(failure, self._sources)}\n".encode()
        if verifying and isinstance(part, str):
            for fault in unmet_expectations(part, self._name, produced):
                self._report(fault)
        elif failure:
            self._report(failure)
        return output

    def _report(self, error: Error) -> None:
        self._errors += 1
        print_diagnostic(error, self._sources)

    def _parse(self, part: str | bytes) -> ModuleOp:
        if isinstance(self._frontend, LowFrontend) and isinstance(part, str):
            explicit = self._frontend.no_implicit_module or self._flags.no_implicit_module
            return parse(part, self._name, self._ctx, implicit_module=not explicit)
        stream = BytesIO(part.encode() if isinstance(part, str) else part)
        try:
            with located_diagnostics(self._frontend.name):
                return self._frontend.parse(self._ctx, stream, self._name)
        except ParseError as error:
            raise Error(error.msg, Position(*error.span.get_location())) from error

    def _transform(self, module: ModuleOp) -> None:
        flags = self._flags
        if not flags.disable_verify:
            verify(module)
        for count, each in enumerate(self._passes, start=1):
            start = time.perf_counter()
            with located_diagnostics(each.name):
                each.apply(self._ctx, module)
            if flags.time_passes:
                seconds = time.perf_counter() - start
                print(f"Pass {each.name} took {seconds:.6f} seconds", file=sys.stderr)
            if not flags.disable_verify:
                verify_after(each, module)
            if flags.print_between_passes and count < len(self._passes):
                text = print_ir(module, generic=flags.print_op_generic)
                print(f"// IR after {each.name}:\n{text}", file=sys.stderr)

    def _emit(self, module: ModuleOp) -> bytes:
        with located_diagnostics(self._target.name):
            if isinstance(self._target, BinaryTarget):
                return self._target.emit_bytes(self._ctx, module)
            text = StringIO()
            self._target.emit(self._ctx, module, text)
            return text.getvalue().encode(errors="surrogateescape")


def _choose_frontend(flags: Namespace) -> Frontend:
    """The one that `-f` or the file's extension names, and else ours, which also serves `mlir`."""
    known = everything().all_frontends.copy()
    known["mlir"] = lambda: LowFrontend
    extension = os.path.splitext(flags.input_file)[1].removeprefix(".")
    name, options = parse_spec(flags.frontend or (extension if extension in known else "mlir"))
    return configure(look_up("input format", name, known), options)


def _check_not_a_chip(name: str) -> None:
    from lowdialect.targets.chips import all_targets

    if any(name in (chip.name, *chip.aliases) for chip in all_targets()):
        hint = f"to compile for that chip, use -p 'low-compile{{target={name}}}'"
        raise Error(f"-t takes an output format, such as ptx, not {name}; {hint}")


def _choose_target(flags: Namespace) -> Target:
    known = everything().all_targets.copy()
    known["mlir"] = lambda: TextTarget
    name, options = parse_spec(flags.target)
    if name not in known:
        _check_not_a_chip(name)
    target = configure(look_up("output format", name, known), options)
    if isinstance(target, BinaryTarget):
        if flags.output_file == STANDARD_STREAM and sys.stdout.isatty():
            raise Error(f"{target.name} is binary and would garble the terminal; add -o FILE")
    elif isinstance(target, TextTarget):
        switches = {
            "print_generic_format": flags.print_op_generic,
            "print_properties_as_attributes": flags.print_no_properties,
            "print_debuginfo": flags.print_debuginfo,
            "syntax_highlight": flags.syntax_highlight,
            "elide_derived": flags.elide_derived,
        }
        return dataclasses.replace(target, **{key: True for key, on in switches.items() if on})
    return target
