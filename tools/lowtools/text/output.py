"""Writing a file whole or not at all."""

import os
import shutil
import sys
from contextlib import suppress

from lowdialect.errors import Error
from lowtools.text.source import STANDARD_STREAM


def write_output(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the file at `path` in one step, so that a failure leaves the old one as it was."""
    if path == STANDARD_STREAM:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device.
            with open(path, "wb") as stream:
                stream.write(data)
        else:
            _replace(os.path.realpath(path), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)}: {error.strerror or error}") from error


def _replace(path: str, data: bytes) -> None:
    draft = os.path.join(os.path.dirname(path), f".lowdialect-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as stream:
            stream.write(data)
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)
