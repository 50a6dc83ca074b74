"""Division by a constant without a divide, after Granlund and Montgomery (1994)."""

from dataclasses import dataclass

from lowdialect.algorithms.integers import Index, multiply_high
from lowdialect.errors import Error


@dataclass(frozen=True)
class FastDiv:
    """Divides by multiplying with a fixed-point reciprocal and keeping the upper 32 bits.

    For any unsigned 32-bit dividend the reciprocal needs 33 bits, and `divide` makes up for the
    missing one with three more steps. An index is below 2^31, so `divide_index` does without them.
    """

    divisor: int

    def __post_init__(self) -> None:
        if not 1 <= self.divisor < 1 << 32:
            raise Error(f"cannot divide by {self.divisor}; a divisor is from 1 to 2^32 - 1")

    @property
    def log2(self) -> int:
        """The divisor's logarithm, rounded up."""
        return (self.divisor - 1).bit_length()

    @property
    def is_power_of_two(self) -> bool:
        return self.divisor == 1 << self.log2

    @property
    def multiplier(self) -> int:
        """The low 32 bits of the 33-bit reciprocal."""
        return (((1 << self.log2) - self.divisor) << 32) // self.divisor + 1

    @property
    def index_steps(self) -> tuple[int | None, int]:
        """The (multiplier, shift) of `divide_index`. A power of two has no multiplier."""
        if self.is_power_of_two:
            return None, self.log2
        # Rounding the reciprocal up is harmless while its error times 2^31 is within the scale.
        shift = next(s for s in range(self.log2) if -(1 << 32 + s) % self.divisor <= 2 << s)
        return (1 << 32 + shift) // self.divisor + 1, shift

    def divide(self, value: Index) -> Index:
        """`value // divisor` for 0 <= value < 2^32."""
        if self.is_power_of_two:
            return value >> self.log2
        high = multiply_high(value, self.multiplier)
        return (high + ((value - high) >> 1)) >> (self.log2 - 1)

    def remainder(self, value: Index) -> Index:
        """`value % divisor` for 0 <= value < 2^32."""
        if self.is_power_of_two:
            return value & (self.divisor - 1)
        return value - self.divide(value) * self.divisor

    def divide_index(self, value: Index) -> Index:
        """`value // divisor` for 0 <= value < 2^31, in one multiply and one shift at most."""
        multiplier, shift = self.index_steps
        high = value if multiplier is None else multiply_high(value, multiplier)
        return high >> shift if shift else high
