"""`Rates`: how fast a chip does each part of a matmul, for the planner's cost model."""

from typing import NamedTuple


class Rates(NamedTuple):
    """The cost model's constants. Times are in cycles, and bandwidths in bytes a cycle."""

    # `low-fit` fits these to timings.

    shared_bandwidth: float
    """At which an MMA atom reads shared memory by itself."""
    sm_load: float
    sm_request: float
    """The bandwidth into one SM: with what its cluster multicasts to it, and without."""
    accesses: float
    """The loads that reach an SM in a cycle, each as wide as its array's alignment allows."""
    outside_load: float
    inside_load: float
    """TMA's bandwidth in a tile on the array's edge, for rows outside the array and inside."""
    cache_bandwidth: float
    memory_bandwidth: float
    streaming: float
    """How much more of it there is for operands that the cache drops first, in long runs."""
    dropped: float
    """The share of such operands that later waves must fetch again."""
    short_runs: float
    """The extra traffic of such operands in short runs: what is fetched ahead is dropped unread."""
    open_rows: float
    """The extra traffic for each 256 rows of the larger operand that a block reads side by side."""
    each_run: float
    """The extra traffic, in cache lines, for each run of a row that a step reads."""
    few_blocks: float
    few_clusters: float
    """How steeply its bandwidth falls when only some SMs draw on it: alone, and in clusters."""
    merging: float
    cluster_merging: float
    """So many more loads of a tile, or multicasts of it, halve what each takes of the cache."""
    neighbour_merging: float
    """How many more of their requests are merged where those blocks are neighbours."""
    half_lines: float
    """How much more a byte costs the cache in requests for half a line."""
    lone_half_lines: float
    """What such requests add to the waits of a block in no cluster, in its first wave."""
    crossing: float
    """The extra traffic of data that must reach both halves of the L2 cache."""
    neighbours: float
    """The share of that which remains where consecutive lone blocks ask for the data."""
    unshared: float
    """Of the loads that stream-K's blocks make too far apart to share, those that cost traffic."""
    store: float
    """The bandwidth of one block's results."""
    scattered: float
    """How many times slower they are where lanes write them across their array's rows."""
    staged: float
    """How much faster results leave if they all have a slot in shared memory."""
    piece: float
    """The time to stage one piece of the results."""
    narrow_pieces: float
    """How much longer that is for lines of half a cache line."""
    last_epilogue: float
    """The share of a block's last epilogue in which the memory has nothing to load."""
    load_latency: float
    cluster_latency: float
    """From freeing a slot until it is full again, and what a cluster adds to that."""
    least_step: float
    narrower: float
    """The share of their saving that narrower balanced spans give the slowest block."""
    tile: float
    start: float
    """What each tile adds, and what the launch does."""
    fill: float
    """The stages that load before the first multiply."""
    cluster_start: float
    coupling: float
    shallow: float
    """Shares of time lost to stalls: blocks of a cluster in step, and a ring with few stages."""
    wide_coupling: float
    """What clusters of more than two blocks add to that, over several waves."""
    cold_shallow: float
    """What a shallow ring adds in the first wave, whose loads all wait for memory."""
    covered: float
    """The share of those stalls that multiplies hide, where they limit a step."""
    drift: float
    """The share that lone blocks lose over many waves, as they fall out of step."""
    split: float
    split_store: float
    stream: float
    """Split-K's fixed time, the bandwidth of partial accumulators, and stream-K's fixed time."""
    split_wave: float
    """What split-K adds for each further wave."""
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

    lone_margin: float
    """What counts against lone blocks in a long launch. In the fit's short turns they equal
    clusters, but under sustained load they have been up to a fifth slower."""
    ragged_margin: float
    """Where one kernel serves many M, what counts against a fixed tile for its share of rows past
    the end. TMA fills them slowly: on an H100 a quarter of such rows has cost 15%."""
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


FITTED = Rates._fields[: Rates._fields.index("lone_margin")]

GENERAL_RATES = Rates(
    shared_bandwidth=305,
    sm_load=123,
    sm_request=99.4,
    accesses=4,
    outside_load=41.7,
    inside_load=59.5,
    cache_bandwidth=10300,
    memory_bandwidth=1800,
    streaming=0.04,
    dropped=0.3,
    short_runs=0.001,
    open_rows=0.001,
    each_run=0,
    few_blocks=0.281,
    few_clusters=0,
    merging=1000,
    cluster_merging=1000,
    neighbour_merging=0,
    half_lines=0.001,
    lone_half_lines=0,
    crossing=0.259,
    neighbours=1,
    unshared=0.3,
    store=11.6,
    scattered=4,
    staged=0.868,
    piece=32.3,
    narrow_pieces=0.001,
    last_epilogue=0,
    load_latency=1690,
    cluster_latency=1,
    least_step=239,
    narrower=0.3,
    tile=11.6,
    start=1720,
    fill=0.856,
    cluster_start=157,
    coupling=0.0302,
    shallow=0.174,
    wide_coupling=0,
    cold_shallow=0,
    covered=0,
    drift=0,
    split=2380,
    split_store=14.4,
    stream=4000,
    split_wave=2400,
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
    lone_margin=0,
    ragged_margin=0.3,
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
"""For chips that have not been timed, and for kernels that are unlike the timed ones.

They rank an H100's attention and `mma.sync` kernels well, and leave out effects that are its own.
"""

H100_RATES = GENERAL_RATES._replace(
    shared_bandwidth=232,
    sm_load=187,
    sm_request=97.3,
    accesses=10,
    outside_load=51.4,
    inside_load=97.6,
    cache_bandwidth=5210,
    memory_bandwidth=2400,
    streaming=0.0321,
    dropped=0.0308,
    short_runs=0.0199,
    open_rows=0.0563,
    each_run=0.0498,
    few_blocks=0.131,
    few_clusters=0.0687,
    merging=40.1,
    cluster_merging=91.8,
    neighbour_merging=0.714,
    half_lines=0.256,
    lone_half_lines=0.153,
    crossing=0.0557,
    neighbours=0.48,
    unshared=0.236,
    store=13.3,
    scattered=1.81,
    staged=1.54,
    piece=142,
    narrow_pieces=0.682,
    last_epilogue=1.01,
    load_latency=1520,
    cluster_latency=58.6,
    least_step=166,
    narrower=0.408,
    tile=66,
    start=5010,
    fill=1.54,
    cluster_start=46.3,
    coupling=0.0708,
    shallow=0.257,
    wide_coupling=0.0971,
    cold_shallow=0.806,
    covered=0.311,
    drift=0.067,
    split=3790,
    split_store=21.9,
    stream=5890,
    split_wave=7220,
    one_warpgroup=0.00335,
    odd_rows=0.106,
    odd_results=0.552,
    multiply_energy=0.161,
    shared_energy=5.28e-05,
    cache_energy=0.000891,
    memory_energy=0.00298,
    step_sharpness=9.13,
    sharpness=3.99,
    power_sharpness=1,
    lone_margin=0.05,
)
"""Fitted to `benchmarks/h100_timings.csv`. A fit starts from these, so another moves them a bit."""
