"""Stated limits, most of which turn a runaway input into a quick refusal."""

import os
from dataclasses import dataclass

from lowdialect.errors import Error


@dataclass(frozen=True)
class Limit:
    """A ceiling that the environment variable `LOWDIALECT_MAX_<name>` overrides."""

    name: str
    default: int
    unit: str

    @property
    def variable(self) -> str:
        return f"LOWDIALECT_MAX_{self.name}"

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable)
        if text is None:
            return self.default
        if not text.isdecimal():
            raise Error(f"{self.variable} is {text!r}; set it to a whole number of {self.unit}")
        return int(text)

    def refusal(self, subject: str) -> str:
        """The message for a `subject` that is past this limit."""
        return (
            f"{subject} is past the limit of {self.value} {self.unit}; "
            f"set {self.variable} to raise it"
        )


FILE_BYTES = Limit("FILE_BYTES", 64 << 20, "bytes")
CACHE_BYTES = Limit("CACHE_BYTES", 1 << 30, "bytes")
NESTING = Limit("NESTING", 64, "levels of nesting")
UNROLLED_OPS = Limit("UNROLLED_OPS", 100_000, "unrolled ops")
SCHEDULE_OPS = Limit("SCHEDULE_OPS", 512, "scheduled ops")
CHECKED_STEPS = Limit("CHECKED_STEPS", 1_000_000, "checked steps")
SIMULATED_STEPS = Limit("SIMULATED_STEPS", 20_000_000, "simulated instructions")
SIMULATED_PRODUCTS = Limit("SIMULATED_PRODUCTS", 1 << 35, "simulated multiply-adds")
WAVE_STEPS = Limit("WAVE_STEPS", 250_000, "simulated instructions in one wave")
