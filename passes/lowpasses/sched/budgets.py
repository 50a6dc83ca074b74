"""Whether a schedule fits its memories, its registers and its block."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from xdsl.ir import Block, Operation, SSAValue

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.machine_desc import SHARED, describe_memory
from lowdialect.diagnostics import OpError
from lowdialect.sched import BufferOp, SliceFragmentOp
from lowdialect.sched.annotations import desc_of, name_of
from lowdialect.sched.control import flows
from lowdialect.sched.program import RoleView, SchedProgram
from lowdialect.targets.target import Target

_BARRIER_BYTES = 16


def check_budgets(program: SchedProgram) -> None:
    for memory, budget in program.machine.memories.items():
        _check_memory(program, memory, budget)
    for role in program.roles:
        _check_registers(program, role)
    if program.target is not None:
        _check_tensor_memory(program, program.target)
        _check_warps(program, program.target)


def _check_memory(program: SchedProgram, memory: str, budget: int) -> None:
    needed = program.bytes_in(memory)
    if memory == SHARED:
        needed += sum(map(program.most_slots, program.rings.values())) * _BARRIER_BYTES
    buffers = [op for name, op in program.buffers.items() if program.memory_of(name) == memory]
    if needed > budget and buffers:
        largest = max(buffers, key=lambda b: b.slot_bytes * program.slots(b.symbol))
        raise OpError(
            largest,
            f"the buffers need {needed} bytes of {describe_memory(memory)}, but the budget is "
            f"{budget}; give @{largest.symbol} fewer slots or a smaller tile",
            _unstated_waves(program, buffers),
        )


def _check_tensor_memory(program: SchedProgram, target: Target) -> None:
    columns = {
        name: program.buffers[name].tile.tensor_columns * program.slots(name)
        for name in program.tensor_buffers
    }
    if (needed := sum(columns.values())) > target.tensor_columns:
        largest = max(columns, key=columns.__getitem__)
        raise OpError(
            program.buffers[largest],
            f"the buffers need {needed} columns of tensor memory, but {target.name} has "
            f"{target.tensor_columns}; give @{largest} fewer slots or a smaller tile",
        )


def _unstated_waves(
    program: SchedProgram, buffers: Sequence[BufferOp]
) -> list[tuple[Operation, str]]:
    if program.target or program.has_own_machine:
        return []
    cause = f"with no sched.machine there are {program.warps} waves"
    copied = (op for op in buffers if program.copies(op.symbol) > 1)
    return [(op, f"each wave has its own @{op.symbol}, and {cause}") for op in copied]


def _check_registers(program: SchedProgram, role: RoleView) -> None:
    if (budget := program.register_budget(role)) is None:
        return
    sizes = _sizes(role)
    for op, live in _live_after(role.body, sizes, {}):
        if desc_of(op) and (total := sum(sizes[value] for value in live)) > budget:
            producers = sorted({name_of(v.owner) for v in live if isinstance(v.owner, Operation)})
            raise OpError(
                op,
                f"{total} registers are live at {name_of(op)}, from {', '.join(producers)}, but "
                f"the budget is {budget}; use results sooner, or shrink the tile",
            )


def registers_through(loop: Operation, role: RoleView) -> int:
    """Those of the results that are made before a loop, and used in its body or after it."""
    sizes = _sizes(role)
    after = next(live for op, live in _live_after(role.body, sizes, {}) if op is loop)
    inside = (value for op in loop.regions[0].walk() for value in op.operands)
    kept = {value for value in (*after, *inside) if not loop.is_ancestor(value.owner)}
    return sum(sizes.get(value, 0) for value in kept)


def _sizes(role: RoleView) -> dict[SSAValue, int]:
    sizes: dict[SSAValue, int] = {}
    for op in role.body.walk(region_first=True):
        if (desc := desc_of(op)) and op.results and not isinstance(op, SliceFragmentOp):
            sizes[op.results[0]] = desc.vgpr_def
        sizes.update({target: sizes[source] for target, source in flows(op) if source in sizes})
    return sizes


def _live_after(
    block: Block, sizes: Mapping[SSAValue, int], live: dict[SSAValue, None]
) -> Iterator[tuple[Operation, list[SSAValue]]]:
    """From the last op to the first. `live` is what outlives the block."""
    for op in reversed(block.ops):
        yield op, list(live)
        for result in op.results:
            live.pop(result, None)
        for inner in (inner for region in op.regions for inner in region.blocks):
            yield from _live_after(inner, sizes, dict(live))
        used = (value for inner in op.walk() for value in inner.operands)
        live.update({v: None for v in used if v in sizes and not op.is_ancestor(v.owner)})


def _check_warps(program: SchedProgram, target: Target) -> None:
    for first, second in combinations(program.roles, 2):
        if set(first.config.all_warps) & set(second.config.all_warps):
            raise OpError(second.op, f"{second.title} shares warps with {first.title}; move one")
    if (threads := program.warps * target.wave_size) > (most := target.max_workgroup_size):
        raise OpError(program.op, f"the roles take {threads} threads; a block has {most}")
    if not any(role.config.registers for role in program.roles):
        return
    if not (group := target.register_group):
        raise OpError(
            program.op, f"warps of {target.name} cannot trade registers; drop `registers`"
        )
    at_launch = target.registers_for(program.warps)
    shares = dict.fromkeys(range(ceil_div(program.warps, group)), 0)
    for role in program.roles:
        registers = role.config.registers or at_launch
        if registers % 8 or not 24 <= registers <= 256:
            raise OpError(role.op, f"{registers} registers is no multiple of 8 from 24 to 256")
        for warp in role.config.all_warps:
            if shares[warp // group] not in (0, registers):
                raise OpError(role.op, f"roles in one group of {group} warps need equal registers")
            shares[warp // group] = registers
    asked = sum(share or at_launch for share in shares.values())
    pool = at_launch * len(shares)
    if asked > pool:
        raise OpError(
            program.op,
            f"the roles ask for {asked} registers a thread over {len(shares)} groups of {group} "
            f"warps, but the block starts with {pool}; lower a role's `registers`",
        )
