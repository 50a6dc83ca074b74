"""From the bytes of a file, however an editor saved it, to clean text."""

import codecs
import os
import re
import sys
from typing import IO

from lowdialect import limits
from lowdialect.errors import Error, Position
from lowtools.runtime.arguments import check_type

STANDARD_STREAM = "-"

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"ML\xefR": "MLIR bytecode; print it as text with mlir-opt first",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"\x7fELF": "a compiled binary; give the IR that it was made from",
}
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\n]*")
_STRING_OR_PASTED_SPACE = re.compile(rf"{_STRING}|[\u00a0\u2007\u202f\u200b\ufeff]")
_COLOR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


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
    data, limit = bytearray(), limits.FILE_BYTES.value
    while piece := stream.read(1 << 20):
        data += piece
        if len(data) > limit:
            raise Error(limits.FILE_BYTES.refusal(name))
    return bytes(data)


def decode(data: bytes, name: str) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. Other encodings pass where only comments depend on them."""
    for magic, cause in _NOT_TEXT.items():
        if data.startswith(magic):
            raise Error(f"this file is {cause}", Position(name, 1, 1))
    encoding = _encoding_of(data)
    try:
        text = tidy(data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "strict"))
    except UnicodeDecodeError as error:
        cause = f"this file starts as {encoding.upper()} but is damaged at byte {error.start}"
        raise Error(f"{cause}; save it as UTF-8", Position(name, 1, 1)) from error
    if (offset := text.find("\0")) >= 0:
        raise Error("a NUL byte: this file is binary, not IR text", _position(name, text, offset))
    return _without_undecoded_bytes(text, name) if _UNDECODED_BYTE.search(text) else text


def tidy(text: str) -> str:
    """Drop a byte-order mark and a terminal's colors, and make line ends and spaces plain."""
    text = _COLOR_CODE.sub("", text.removeprefix("\ufeff"))
    if "\r" in text:
        text = re.sub(r"\r+\n|\r", "\n", text)
    if text.isascii():
        return text
    return _STRING_OR_PASTED_SPACE.sub(lambda match: match[0] if match[0][0] == '"' else " ", text)


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    # IR starts with ASCII, so without a mark UTF-16 shows as a zero in every other byte.
    match [byte == 0 for byte in data[:4]]:
        case [False, True, False, True]:
            return "utf-16-le"
        case [True, False, True, False]:
            return "utf-16-be"
    return "utf-8"


def _without_undecoded_bytes(text: str, name: str) -> str:
    def clean_comment(match: re.Match[str]) -> str:
        return _UNDECODED_BYTE.sub("\ufffd", match[0]) if match[0][0] == "/" else match[0]

    text = _STRING_OR_COMMENT.sub(clean_comment, text)
    if stray := _UNDECODED_BYTE.search(text):
        byte = stray[0].encode("utf-8", "surrogateescape")[0]
        message = f"byte 0x{byte:02X} is not UTF-8; save the file as UTF-8"
        raise Error(message, _position(name, text, stray.start()))
    return text


def _position(name: str, text: str, offset: int) -> Position:
    return Position(name, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
