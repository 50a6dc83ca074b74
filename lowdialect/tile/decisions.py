"""What the compiler decides about a tile program, as its passes write it on the ops."""

from dataclasses import dataclass
from typing import Literal

Schedule = Literal[
    "none", "tile1d", "tile2d", "deepseek", "grouped", "dynamic", "stream_k", "paired"
]
Structure = Literal["single_buffer", "ping_pong", "four_wave", "multistage", "warp_specialized"]
Strategy = Literal["identity", "greedy", "exact", "modulo", "rotated"]
Precision = Literal["f32", "tf32"]


@dataclass(frozen=True)
class Plan:
    """A kernel config: every choice of how its grid runs. `docs/options.md` explains each."""

    target: str
    structure: Structure
    tile: tuple[int, ...]
    """The step of each span that has none stated, in order of appearance."""
    warps: tuple[int, int]
    stages: int
    strategy: Strategy
    schedule: Schedule
    align: tuple[int, ...]
    """For each array, the bytes that divide its address and its row pitch."""
    grid: tuple[int, int] | None = None
    """Left out where the launch has a block for each tile."""
    cluster: tuple[int, int, int] = (1, 1, 1)
    raster_dim: int = 1
    swizzle: int = 8
    split_k: int = 1
    alternate: bool = False
    promote: bool = False
    swap: bool = False
    """Each product is computed as its transpose."""
    strip: int = 0
    """If not 0, an accumulator with a constant width is multiplied so many columns at a time."""
    precision: Precision = "f32"
    """How much of an f32 operand a product must keep."""
    tensor_memory: bool = False
    """A warp of their own issues the products, which accumulate in tensor memory."""
    balance: bool = False
    """The tile's N is only the widest span. Each launch cuts N into spans that fill its waves."""
    streaming: bool = False
    """Operands are marked to leave the L2 cache first, since each is wanted only once."""
    shared_bytes: int | None = None
    """The device's shared memory, if the target has more and the buffers would grow into that."""


@dataclass(frozen=True)
class Budget:
    """On `tile.grid`."""

    registers: tuple[int, int] | None = None
    """For a thread of the loader and for one of the other warps; zeros keep those of the launch."""


@dataclass(frozen=True)
class OpDecisions:
    """On an op that multiplies, or that moves a tile. A pass fills in what is missing."""

    atom: str = ""
    """One of the target's MMA or copy atoms, or `registers` for plain loads and stores."""
    reason: str = ""
    """Why it is not the target's fastest."""
    buffer: str = ""
    """The shared memory that its tile lies in, or passes through."""
    slots: int | None = None
    role: Literal["", "loader"] = ""
    ring: str = ""


@dataclass(frozen=True)
class Promotion:
    """On `tile.dot`."""

    promoted: bool = False
    """The plan's `promote` has moved its accumulator to the map that follows."""
