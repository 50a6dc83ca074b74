"""Names for values that print well and read back."""

import re
from functools import lru_cache

_ILLEGAL = re.compile(r"[^A-Za-z0-9_$.-]")
_NUMBERED = re.compile(r"(_[0-9]+)+$")


@lru_cache(maxsize=4096)
def safe_name(hint: str | None) -> str | None:
    """A name hint like `hint` that xDSL neither refuses nor prints twice.

    xDSL tells equal hints apart by a suffix `_1`, `_2`, ..., and strips one such suffix from a
    hint. So numbers at the end are joined on: `acc_0_1` becomes `acc0x1`.
    """
    if not hint:
        return None
    name = _NUMBERED.sub(lambda match: match[0][1:].replace("_", "x"), _ILLEGAL.sub("_", hint))
    name = _NUMBERED.sub(lambda match: match[0].replace("_", ""), name)
    return f"v{name}" if name[0].isdigit() else name
