"""From the bytes of a file, however an editor saved it, to clean text."""

import os
import re
import sys
from json import detect_encoding
from typing import IO

from lowdialect import limits
from lowdialect.errors import Error, Position
from lowtools.arguments import check_type

STANDARD_STREAM = "-"

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\n]*")
_STRING_OR_PASTED_SPACE = re.compile(rf"{_STRING}|[\u00a0\u2007\u202f\u200b\ufeff]")
_COLOR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_SAVE_AS_TEXT = "save the IR as UTF-8 text, not as MLIR bytecode, an archive or a binary"


def source_name(path: str | os.PathLike[str]) -> str:
    """What errors call the file at `path`."""
    return "<stdin>" if path == STANDARD_STREAM else os.fspath(path)


def read_source(path: str | os.PathLike[str]) -> str:
    """The text of the file at `path`, or of standard input for "-", with plain newlines."""
    check_type("path", path, str | os.PathLike, "a str or a Path")
    return decode(read_bytes(path), source_name(path))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The contents of the file at `path`, or of standard input for "-"."""
    name = source_name(path)
    try:
        if path == STANDARD_STREAM:
            return read_within_limit(sys.stdin.buffer, name)
        with open(path, "rb") as stream:
            return read_within_limit(stream, name)
    except OSError as error:
        raise Error(f"cannot read {name}: {error.strerror or error}") from error


def read_within_limit(stream: IO[bytes], name: str) -> bytes:
    """All of `stream`, refused as soon as it passes the limit on file size."""
    data = bytearray()
    limit = limits.FILE_BYTES.value
    while piece := stream.read(1 << 20):
        data += piece
        if len(data) > limit:
            raise Error(limits.FILE_BYTES.refusal(name))
    return bytes(data)


def decode(data: bytes, name: str) -> str:
    """The text of a Unicode file. A comment may hold any bytes, as it may for MLIR."""
    try:
        text = tidy(data.decode(detect_encoding(data), "surrogateescape"))
    except UnicodeDecodeError as error:
        message = f"byte {error.start} is not {error.encoding.upper()}; {_SAVE_AS_TEXT}"
        raise Error(message, Position(name, 1, 1)) from error
    if _NOT_TEXT.search(text):
        _check_outside_comments(text, name)
    return _NOT_TEXT.sub("\ufffd", text)


def tidy(text: str) -> str:
    """Drop a byte-order mark and a terminal's colors, and make line ends and spaces plain."""
    text = _COLOR_CODE.sub("", text.removeprefix("\ufeff"))
    if "\r" in text:
        text = re.sub(r"\r+\n|\r", "\n", text)
    if text.isascii():
        return text
    return _STRING_OR_PASTED_SPACE.sub(lambda match: match[0] if match[0][0] == '"' else " ", text)


def _check_outside_comments(text: str, name: str) -> None:
    code = _STRING_OR_COMMENT.sub(lambda match: match[0] if match[0][0] == '"' else "", text)
    if stray := _NOT_TEXT.search(code):
        byte = stray[0].encode(errors="surrogateescape")[0]
        message = f"byte 0x{byte:02X} is not UTF-8 text; {_SAVE_AS_TEXT}"
        raise Error(message, _position(name, code, stray.start()))


def _position(name: str, text: str, offset: int) -> Position:
    return Position(name, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
