"""What a user may fix of a plan."""

from dataclasses import dataclass

from lowdialect.tile.decisions import Precision, Schedule, Strategy, Structure


@dataclass(frozen=True)
class Options:
    """`docs/options.md` explains each."""

    target: str | None = None
    tile: tuple[int, ...] | None = None
    warps: tuple[int, int] | None = None
    stages: int | None = None
    grid: tuple[int, int] | None = None
    cluster: tuple[int, int, int] | None = None
    schedule: Schedule | None = None
    raster_dim: int | None = None
    swizzle: int | None = None
    split_k: int | None = None
    structure: Structure | None = None
    strategy: Strategy | None = None
    alternate: bool | None = None
    promote: bool | None = None
    swap: bool | None = None
    align: tuple[int, ...] | None = None
    expect: tuple[int, ...] | None = None
    rank: int | None = None
    compute_units: int | None = None
    shared_bytes: int | None = None
    strip: int | None = None
    precision: Precision | None = None
    tensor_memory: bool | None = None
    balance: bool | None = None
    streaming: bool | None = None
    rates: tuple[float, ...] | None = None
