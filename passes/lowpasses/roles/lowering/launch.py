"""The launch of a planned kernel: its grid, cluster and workspace."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from xdsl.ir import BlockArgument

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.tiles.balanced import balancing_workers, has_bands_of_columns
from lowdialect.sched.structure import Launch
from lowdialect.tile.types import SpanType, span_of
from lowpasses.plan.config import KernelConfig
from lowpasses.roles.lowering.work import launch_axes, tile_walk


class _Clusters(NamedTuple):
    """The clusters along one extent of the grid: `number` for each `per` elements of an axis."""

    number: int = 1
    letter: str = ""
    per: int = 1


def _clusters(config: KernelConfig, argument: BlockArgument | None, blocks: int = 1) -> _Clusters:
    if argument is None:
        return _Clusters()
    indices = config.geometry.indices
    extent = config.profile.program.grid.extents[argument.index]
    step = indices.step(span_of(argument).axis) if isinstance(argument.type, SpanType) else 1
    per = blocks * step
    if (letter := indices.letter(extent)) is not None:
        return _Clusters(1, letter, per)
    return _Clusters(max(ceil_div(indices.static(extent) or 0, per), 1))


def _starts_early(config: KernelConfig) -> bool:
    """Whether the next launch's blocks may take SMs as they fall idle, and so in no order.

    On an H100 that costs two kinds of kernel more than the start saves. A streaming chain's blocks
    crowd onto a few paths to memory, and lone blocks that share a weight no longer share a GPC.
    """
    plan = config.plan
    if plan.streaming:
        return not config.profile.is_chain
    if (axis := config.geometry.short) is None:
        return True
    # A short tile is for products with one span, whose blocks share no weight.
    return config.geometry.is_rounded(axis) or not has_bands_of_columns(plan.cluster)


def launch_of(config: KernelConfig, source: str) -> Launch:
    plan = config.plan
    program = config.profile.program
    align = tuple(
        program.arrays[each].align if each in program.arrays else 1 for each in program.body.args
    )
    order = 1 if launch_axes(plan) == "xy" else -1
    cluster_x, cluster_y = plan.cluster[:2][::order]
    tiled = list(map(_clusters, [config] * 2, config.profile.grid_arguments, plan.cluster))
    launch = Launch(plan.target, plan.grid or (1, 1), program.letters, align, source=source)
    launch = replace(launch, cluster=(cluster_x, cluster_y), early_successor=_starts_early(config))
    if plan.grid is None:
        x, y = tiled[::order]
        grid = (x.number * cluster_x * plan.split_k, y.number * cluster_y)
        launch = replace(launch, grid=grid, grid_axes=(x.letter, y.letter), grid_per=(x.per, y.per))
    if plan.schedule == "dynamic":
        return replace(launch, counters=int(plan.grid is not None))
    if config.split_loop is None:
        return launch
    batches = [_clusters(config, argument) for argument in config.profile.batches]
    return _with_workspace(launch, config, [*tiled, *batches] if plan.split_k > 1 else [])


def _with_workspace(launch: Launch, config: KernelConfig, extents: Sequence[_Clusters]) -> Launch:
    """Split-K has slots for each cluster of tiles along `extents`, and stream-K for each block."""
    plan = config.plan
    one_cluster = tile_walk(plan, (*plan.cluster[:2], plan.split_k))
    slots = one_cluster.workspace_slots
    counters = one_cluster.workspace_tiles
    assert isinstance(slots, int) and isinstance(counters, int)
    times = prod(each.number for each in extents)
    if plan.balance and extents:  # Filling the last wave adds at most a wave of spans.
        items = times // extents[1].number * plan.split_k
        times *= 1 + balancing_workers(plan.schedule, plan.cluster, prod(launch.grid)) // items
    return replace(
        launch,
        partials=slots * times,
        counters=counters * times,
        partial_tile=config.product_tile[:2],
        workspace_axes="".join(each.letter for each in extents),
        workspace_per=tuple(each.per for each in extents if each.letter),
    )
