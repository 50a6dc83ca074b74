"""What to write in place of the names that a user brings from Triton, NumPy or PyTorch."""

from types import ModuleType

from lowpasses.builder.language.spans import grid
from lowpasses.builder.language.values import Value

_FUNCTIONS_ON_TILES = ("sum", "max", "min", "abs", "exp", "log", "sqrt", "tanh", "sigmoid")
_DTYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "int32": "i32", "int8": "i8"}
_INSTEAD: dict[tuple[str, ...], str] = {
    ("program_id", "num_programs", "cdiv"): "loop over the work items: for m, n in ll.grid(M, N)",
    ("load", "store"): "subscript the array, as in out[m, n] = x[m, n]; edges need no mask",
    ("arange",): "a span's indices are its .ids",
    ("dot", "matmul"): "write x @ y",
    ("trans", "transpose"): "write x.T",
    ("to", "cast", "float", "half"): "write x.astype(dtype)",
    ("expand_dims", "unsqueeze"): "write x[:, None] or x[None, :]",
    ("constexpr",): "a keyword-only parameter is a constant",
    ("argmin", "argmax"): "take ll.min of the span's .ids where the tile equals its extreme",
    **{(name,): f'write "{dtype}"' for name, dtype in _DTYPES.items()},
}


def explained(cause: Exception) -> str:
    """The message for an exception that a kernel's own Python raised."""
    if isinstance(cause, AttributeError) and cause.name:
        if isinstance(cause.obj, Value):
            return f"{cause.obj} has no .{cause.name}{_hint(cause.name)}"
        if isinstance(cause.obj, ModuleType) and vars(cause.obj).get("grid") is grid:
            return f"the tile language has no `{cause.name}`{_hint(cause.name)}"
    if isinstance(cause, TypeError) and "'Value' does not support ufuncs" in str(cause):
        return "NumPy cannot compute with a run-time value; use the language's own functions"
    return f"{type(cause).__name__}: {cause}".removesuffix(": ")


def _hint(name: str) -> str:
    if name in _FUNCTIONS_ON_TILES:
        return f"; use ll.{name}"
    return next((f"; {hint}" for names, hint in _INSTEAD.items() if name in names), "")
