"""Checks on the Python types that public calls are given. Each error names the argument."""

from types import UnionType

from lowdialect.errors import Error


def wrong_type(name: str, value: object, wanted: str) -> Error:
    return Error(f"{name} must be {wanted}, not {type(value).__name__}")


def check_type(name: str, value: object, kind: type | UnionType, wanted: str) -> None:
    if not isinstance(value, kind):
        raise wrong_type(name, value, wanted)
