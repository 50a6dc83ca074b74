"""`.npy` files, whose format has no bf16 and no fp8.

Such elements are read from any floats, or as raw bits, and are written as the float32 that holds
them exactly. So every file that we write loads in plain NumPy, and reads back unchanged.
"""

from io import BytesIO

import numpy as np

from lowdialect.dtypes import is_narrow_float, numpy_dtype
from lowdialect.errors import Error
from lowdialect.sim.evaluator.scalars import Array

_MAGIC = np.lib.format.MAGIC_PREFIX


def load(path: str) -> Array:
    """The file's array, in C order and this machine's byte order."""
    try:
        with open(path, "rb") as stream:
            data = stream.read()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from error
    if not data.startswith(_MAGIC):
        raise Error(f"{path} is no .npy file; write it with numpy.save")
    # NumPy saves an e5m2 array as a one-byte float, which it then cannot load.
    header, newline, elements = data.partition(b"}")
    data = header.replace(b"'<f1'", b"'|V1'") + newline + elements
    try:
        array: Array = np.load(BytesIO(data), allow_pickle=False)
    except Exception as error:  # A damaged header fails in any of NumPy's and Python's parsers.
        raise Error(f"cannot read {path} as an array of numbers: {error}") from error
    if array.dtype.kind not in "biufV" or array.dtype.names:
        raise Error(f"{path} holds {array.dtype}; give an array of real numbers")
    return array.astype(array.dtype.newbyteorder("="), order="C")


def converted(array: Array, dtype: str, path: str) -> Array:
    """A loaded array with elements of `dtype`. Floats are rounded; integers must fit."""
    wanted = numpy_dtype(dtype)
    kind = array.dtype.kind
    if is_narrow_float(wanted.type) and kind in "Vu" and array.itemsize == wanted.itemsize:
        return array.view(wanted)
    if kind == "V":
        raise Error(f"{path} holds raw {array.itemsize}-byte elements, which cannot be {dtype}")
    with np.errstate(all="ignore"):
        result = array.astype(wanted)
        is_lost = (
            result != array if wanted.kind in "iub" else np.isfinite(array) > np.isfinite(result)
        )
    if is_lost.any():
        raise Error(f"{path} holds {array[is_lost].flat[0]}, which does not fit in {dtype}")
    return result


def encoded(array: Array) -> bytes:
    """The contents of a file that holds `array`."""
    stream = BytesIO()
    np.save(
        stream,
        array.astype(np.float32 if is_narrow_float(array.dtype.type) else array.dtype, order="C"),
    )
    return stream.getvalue()
