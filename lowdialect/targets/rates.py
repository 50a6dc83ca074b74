"""`Rates`: how fast a chip does each part of a matmul, for the planner's cost model."""

from typing import NamedTuple


class Rates(NamedTuple):
    """The cost model's constants. Times are in cycles, and bandwidths in bytes a cycle."""

    # `benchmarks/fit_planner.py` fits these to timings.

    shared_bandwidth: float
    """At which an MMA atom reads shared memory by itself."""
    sm_load: float
    sm_request: float
    """The bandwidth into one SM: with what its cluster multicasts to it, and without."""
    outside_load: float
    inside_load: float
    """TMA's bandwidth in a tile on the array's edge, for rows outside the array and inside."""
    cache_bandwidth: float
    memory_bandwidth: float
    apart: float
    """Blocks in step wait for each other's misses, in an operand that they do not share."""
    few_blocks: float
    few_clusters: float
    """How steeply the memory's bandwidth falls when only some SMs draw on it."""
    crossing: float
    """The extra traffic of data that must reach both halves of the L2 cache."""
    unshared: float
    """Stream-K's pieces are at different K, so this share of their loads misses the cache."""
    store: float
    """The bandwidth of one block's results."""
    staged: float
    """How much faster results leave if they all have a slot in shared memory."""
    piece: float
    """The time to stage one piece of the results."""
    load_latency: float
    step: float
    least_step: float
    """What each K step adds, and the least that one takes."""
    tile: float
    start: float
    """What each tile adds, and what the launch does."""
    fill: float
    """The stages that load before the first multiply."""
    cluster_start: float
    coupling: float
    shallow: float
    """Shares of time lost to stalls: blocks of a cluster in step, and a ring with few stages."""
    split: float
    split_store: float
    stream: float
    """Split-K's fixed time, the bandwidth of partial accumulators, and stream-K's fixed time."""
    one_warpgroup: float
    """The share of multiply time that is lost where no second warpgroup fills the gaps."""
    odd_rows: float
    odd_results: float
    """The extra traffic of operands, and of results, whose rows straddle cache lines."""
    multiply_energy: float
    shared_energy: float
    cache_energy: float
    memory_energy: float
    """In cycles of one SM's power budget: for a cycle of multiplies, and for a byte."""
    step_sharpness: float
    sharpness: float
    power_sharpness: float
    """How closely the soft maxima, of a step and of the whole, follow their largest term."""

    # The fit leaves the rest alone.

    cache_bytes: float
    """How much of the L2 cache operands can count on."""
    cache_line: float
    register_load: float
    """The bandwidth from shared memory into registers."""
    copy_issue: float
    load_issue: float
    barrier: float
    """What stalls the multiplies of a one-role kernel: the bytes that copies, and loads, move for
    each cycle that they cost, and the cycles of a barrier."""
    short_rows: float
    """How much more a copy costs in rows of half a cache line."""
    narrow_store: float
    """Results that leave in accesses of fewer bytes take longer in proportion."""


FITTED = Rates._fields[: Rates._fields.index("cache_bytes")]

H100_RATES = Rates(
    shared_bandwidth=305,
    sm_load=123,
    sm_request=99.4,
    outside_load=41.7,
    inside_load=59.5,
    cache_bandwidth=10300,
    memory_bandwidth=1800,
    apart=0.1,
    few_blocks=0.281,
    few_clusters=0.0122,
    crossing=0.259,
    unshared=0.174,
    store=11.6,
    staged=0.868,
    piece=32.3,
    load_latency=1690,
    step=5,
    least_step=239,
    tile=11.6,
    start=1720,
    fill=0.856,
    cluster_start=157,
    coupling=0.0302,
    shallow=0.174,
    split=2380,
    split_store=14.4,
    stream=4000,
    one_warpgroup=0.00371,
    odd_rows=1.31,
    odd_results=0.515,
    multiply_energy=0.525,
    shared_energy=6.94e-05,
    cache_energy=0.00695,
    memory_energy=0.00323,
    step_sharpness=12.6,
    sharpness=2.74,
    power_sharpness=2.29,
    cache_bytes=24 << 20,
    cache_line=128,
    register_load=128,
    # These three are the cycles that an `mma.sync` loop saves when such instructions are deleted.
    copy_issue=225,
    load_issue=1600,
    barrier=60,
    short_rows=0.3,  # A guess.
    narrow_store=12,
)
