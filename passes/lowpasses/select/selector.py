"""Walks a schedule in order, and has the machine emit each op. Static sizes fold here."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, MemRefType
from xdsl.ir import Block, Operation, Region, SSAValue

from lowdialect import low, sched
from lowdialect.algorithms.integers import Index, equal, fits_i32, maximum, minimum, select
from lowdialect.algorithms.op_desc import Queue
from lowdialect.diagnostics import OpError, errors_at, warn
from lowdialect.dtypes import size_of
from lowdialect.layout.linear import Layout
from lowdialect.layout.shared import SharedTile
from lowdialect.sched.annotations import cursors_of, desc_of, name_of
from lowdialect.sched.control import is_innermost
from lowdialect.sched.program import RoleView, SchedProgram
from lowdialect.sched.steps import StepOp
from lowdialect.sched.structure import NamedOp
from lowdialect.sched.sync import RingStepOp, SyncOp
from lowpasses.arrays import ArrayFacts
from lowpasses.builder.arith import BINARY_OPS
from lowpasses.builder.integers import Int, bounded, compare
from lowpasses.builder.scopes import defining_block
from lowpasses.builder.signs import Signs
from lowpasses.sched.cursors import CursorFamilies
from lowpasses.sched.edits import keeps_order
from lowpasses.select import narrowing
from lowpasses.select.carried import Carrier, branch
from lowpasses.select.machine import Lowering
from lowpasses.select.scalars import lookup
from lowpasses.select.stamps import stamp
from lowpasses.select.trimming import TrimmedRing
from lowpasses.select.values import (
    Cursor,
    GlobalArray,
    RegisterTile,
    SharedSlot,
    Step,
    Value,
    Warpgroup,
)
from lowpasses.select.vendors import machine_for

_FUNCTIONS: dict[str, Callable[[Index, Index], Index]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: 0 if isinstance(b, int) and not b else a // b,
    "rem": lambda a, b: 0 if isinstance(b, int) and not b else a % b,
    "min": minimum,
    "max": maximum,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
}
_ARITHMETIC: dict[type[Operation], Callable[..., Index]] = {
    **{kind: _FUNCTIONS[name] for name, kind in BINARY_OPS.items()},
    arith.SelectOp: select,
}


class Selector:
    def __init__(self, program: SchedProgram) -> None:
        assert program.target is not None
        self.program = program
        self.machine = machine_for(program, program.target)
        self.values: dict[SSAValue, Value] = {}
        for argument in program.body.args:
            is_array = isinstance(argument.type, MemRefType)
            select_argument = self._array if is_array else self.machine.number
            self.values[argument] = select_argument(argument.index)
        self._addresses: dict[str, Index] = {}
        self._trimmed: dict[str | None, TrimmedRing] = {}
        self._signs = Signs()
        self._families = CursorFamilies(program.body)
        self._periods = self._find_periods()

    def _array(self, index: int) -> GlobalArray:
        launch = self.machine.launch
        argument = self.program.body.args[index]
        with errors_at(self.program.op):
            facts = ArrayFacts.of(argument, launch.axes[index], launch.align[index])
        return GlobalArray(facts, index)

    def _slots(self, buffer: str) -> int:
        return self.program.storage(buffer).slots or 1

    def _find_periods(self) -> dict[SSAValue, set[tuple[str | None, int]]]:
        """Each with its ring, if any. A ring's parity repeats only after two phases."""
        program = self.program
        periods = defaultdict[SSAValue, set[tuple[str | None, int]]](set)
        for op in program.body.walk():
            if isinstance(op, RingStepOp):
                period = 2 * program.ring_slots(program.ring(op))
                periods[self._families.of(op.cursor)].add((op.ring.data, period))
            for access in program.accesses(op):
                if access.cursor is not None:
                    ring = program.ring_of(access.buffer)
                    period = self._slots(access.buffer) * (1 + bool(ring))
                    periods[self._families.of(cursors_of(op)[access.cursor])].add((ring, period))
        return periods

    def start(self, cursor: SSAValue) -> Cursor:
        periods = self._periods[self._families.of(cursor)]
        for ring in (ring for ring, _ in periods if ring in self._trimmed):
            if len(periods) > 1:
                raise OpError(self.program.trims[str(ring)], f"@{ring} needs cursors of its own")
            return self._trimmed[ring].start()
        return Cursor(dict.fromkeys(sorted(period for _, period in periods), 0))

    def reserve_buffers(self) -> None:
        program = self.program
        shared = (name for name in program.buffers if name not in program.tensor_buffers)
        tiles = {name: self._slot_tile(name) for name in shared}
        for ring, op in program.trims.items():
            own = {name: tiles.pop(name) for name in program.rings[ring].config.buffers}
            self._trimmed[ring] = TrimmedRing(self.machine, op, own)
        aligned = {name: self.machine.alignment_of(tile) for name, tile in tiles.items()}
        for name in sorted(aligned, key=lambda name: -aligned[name]):
            size = program.buffers[name].tile.bytes * self._slots(name) * program.copies(name)
            self._addresses[name] = self.machine.reserve(name, size, aligned[name])

    def _slot_tile(self, name: str) -> SharedTile:
        tile = self.program.buffers[name].tile
        by_column = self.program.storage(name).column_major
        usual = self.machine.shared_tile(tile.rows, tile.cols, size_of(tile.dtype), by_column)
        return self.machine.buffer_tile(name, usual)

    def select_kernel(self) -> None:
        self.reserve_buffers()
        self.machine.begin()
        for op in self.program.body.ops:
            if isinstance(op, sched.TrimOp):
                self._trimmed[self.program.ring_of(op.buffer.data)].trim(self.index(op.lines))
            elif not isinstance(op, NamedOp | sched.CostOp):
                self._pure(op, None)
        self.machine.run_roles(lambda role: self._block(role.body, self.warpgroup_of(role)))
        self.machine.end()
        self.machine.scopes.add(low.ReturnOp())
        self.machine.sweep()

    def warpgroup_of(self, role: RoleView) -> Warpgroup:
        m = self.machine
        role_config = role.config
        wave = bounded(m.wave - role_config.first_warp, len(role_config.all_warps))
        warp = wave % role_config.warpgroup_warps
        whole_block = role_config.warpgroup_warps == self.program.warps
        thread = m.thread if whole_block else warp * m.target.wave_size + m.lane
        earlier = self.program.roles[: self.program.roles.index(role)]
        return Warpgroup(
            role_config,
            wave // role_config.warpgroup_warps,
            warp,
            thread,
            sum(r.config.teams for r in earlier),
            role_config.warpgroup_warps * m.target.wave_size,
        )

    def index(self, value: SSAValue) -> Index:
        found = self.values[value]
        assert not isinstance(found, RegisterTile | Cursor | GlobalArray)
        return found

    def array(self, value: SSAValue) -> GlobalArray:
        found = self.values[value]
        assert isinstance(found, GlobalArray)
        return found

    def _define(self, results: Sequence[SSAValue], values: Sequence[Value]) -> None:
        for result, value in zip(results, values, strict=True):
            self.values[result] = value
            if hint := result.name_hint:
                plain = [value.base] if isinstance(value, Int) and not value.offset else []
                for made in value.ranges if isinstance(value, RegisterTile) else plain:
                    made.name_hint = made.name_hint or low.safe_name(hint)

    def _block(self, block: Block, warpgroup: Warpgroup) -> list[Value]:
        """Gives what the block's terminator yields."""
        is_fenced = self._needs_fences(block)
        run: list[Operation] = []
        for op in block.ops:
            if isinstance(op, scf.YieldOp | scf.ConditionOp):
                return [self.values[value] for value in op.operands]
            if op in run:
                continue
            if isinstance(op, sched.ZeroColumnsOp) and (run := narrowing.narrowed_run(op)):
                self._by_width(run, warpgroup)
            else:
                self._op(op, warpgroup, is_fenced=is_fenced)
        return []

    def _op(self, op: Operation, warpgroup: Warpgroup, *, is_fenced: bool) -> None:
        m = self.machine
        m.scopes.location = op.location
        match op:
            case scf.ForOp():
                self._define(op.results, self._for(op, warpgroup))
            case scf.IfOp():
                self._define(op.results, self._if(op, warpgroup))
            case scf.WhileOp():
                self._define(op.results, self._while(op, warpgroup))
            case StepOp():
                self._checked_step(op, warpgroup)
                if is_fenced:
                    m.scopes.add(low.FenceOp())
            case SyncOp():
                self._sync(op, warpgroup)
            case sched.StampOp():
                at, condition = map(self.index, op.operands[1:])
                stamp(m, warpgroup, op.site.value.data, self.array(op.log), at, condition)
            case _:
                self._pure(op, warpgroup)

    def _needs_fences(self, block: Block) -> bool:
        """An edited order is kept, unless the block's own hints ask for another."""
        if not keeps_order(self.program, block):
            return False
        hint = next((op for op in block.ops if isinstance(op, sched.GroupBarrierOp)), None)
        if hint is not None:
            cause = "the order of this block's ops was edited, but its hints may undo that"
            warn(hint, f"{cause}; remove each sched.group_barrier to keep the order")
        return hint is None

    def _pure(self, op: Operation, warpgroup: Warpgroup | None) -> None:
        value: Value
        match op:
            case arith.ConstantOp(value=IntegerAttr() as number):
                value = number.value.data
                if not fits_i32(value):
                    raise OpError(op, f"{value} does not fit the 32 bits of a kernel's indices")
            case arith.CmpiOp():
                value = self._compare(op)
            case sched.SizeOp():
                value = self.machine.size(self.array(op.array), op.axis.value.data)
            case sched.LookupOp():
                indices = [self.index(index) for index in op.indices]
                signed = {n for n, index in enumerate(op.indices) if self._may_be_negative(index)}
                value = lookup(self.machine, op, self.array(op.array), indices, signed)
            case sched.BlockIdOp():
                launch = self.machine.launch
                axis = op.axis.value.data
                limit = None if launch.grid_axes[axis] else launch.grid[axis]
                value = bounded(self.machine.block_id(axis), limit)
            case sched.TeamIdOp() if warpgroup is not None:
                value = warpgroup.id
            case sched.CursorOp():
                value = self.start(op.result)
            case sched.AdvanceOp():
                value = self._cursor(op.cursor).advanced(
                    self.index(op.amount), backwards=self._signs.may_be_negative(op.amount)
                )
            case arith.ShLIOp() | arith.ShRUIOp() if (
                isinstance(amount := self.index(op.rhs), int) and not 0 <= amount < 32
            ):
                raise OpError(op, f"a kernel's indices shift by 0 to 31 bits, not {amount}")
            case _ if type(op) in _ARITHMETIC and str(op.results[0].type) in ("index", "i1", "i32"):
                value = _ARITHMETIC[type(op)](*map(self.index, op.operands))
            case _:
                raise OpError(
                    op, f"{op.name} has no instructions here; remove it or lower it first"
                )
        self._define(op.results, [value])

    def _compare(self, op: arith.CmpiOp) -> Index:
        predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        a = self.index(op.lhs)
        b = self.index(op.rhs)
        if not predicate.startswith("u") or not any(map(self._signs.may_be_negative, op.operands)):
            return compare(predicate[-2:], a, b)
        # Unsigned, a negative number is the larger, so unlike signs turn the answer round.
        turned = select(compare("lt", a ^ b, 0), 1, 0)
        return compare("ne", select(compare(predicate[-2:], a, b), 1, 0), turned)

    def _cursor(self, value: SSAValue) -> Cursor:
        cursor = self.values[value]
        assert isinstance(cursor, Cursor)
        return cursor

    def step(self, op: StepOp, warpgroup: Warpgroup) -> Lowering:
        """Emit an op, and say which lowering it took."""
        values = [self.values[value] for value in op.values]
        slots = list(self._slots_of(op, warpgroup))
        layout = Layout()
        gives_fragment = any(isinstance(each, sched.FragmentType) for each in op.result_types)
        if gives_fragment and not (isinstance(op, sched.ReadOp) and op.fragment.use == "copy"):
            layout = self.machine.layout_of(op, op.fragment, warpgroup)
        step = Step(op, values, slots, warpgroup, self._signed_axes(op), layout)
        lowering = self.machine.lowering(step)
        self._define(op.results, lowering.emit(self.machine, step))
        return lowering

    def _signed_axes(self, op: StepOp) -> set[int]:
        """The axes of the op's array along which its origin may be negative."""
        values = op.values
        arrays = (
            at for at, value in enumerate(values) if isinstance(self.values[value], GlobalArray)
        )
        origin = values[next(arrays, len(values)) + 1 :]
        rank = len(origin) // op.options.pieces
        return {n % rank for n, index in enumerate(origin) if self._may_be_negative(index)}

    def _may_be_negative(self, value: SSAValue) -> bool:
        known = self.index(value)
        return known < 0 if isinstance(known, int) else self._signs.may_be_negative(value)

    def _checked_step(self, op: StepOp, warpgroup: Warpgroup) -> None:
        """The waits were derived from the descriptor, so it must be true to the instructions."""
        m = self.machine
        first = len(m.issued)
        lowering = self.step(op, warpgroup)
        if (desc := desc_of(op)) is None:
            if m.issued[first:]:
                raise OpError(op, f"{op.name} has no descriptor; run sched-annotate first")
            return
        increments = m.target.increments(m.issued[first:])
        counts = {
            "vm_cost": increments.get(Queue.VM, 0),
            "lgkm_cost": increments.get(Queue.LGKM, 0),
        }
        true = replace(desc, engine=lowering.engine, queue="", **counts)  # type: ignore[arg-type]
        if true != desc or desc.scoreboard > m.SCOREBOARD:
            raise OpError(
                op,
                f"the descriptor of {name_of(op)} is untrue: its instructions have vm_cost = "
                f"{true.vm_cost}, lgkm_cost = {true.lgkm_cost} and engine = {true.engine.value}; "
                + "it takes no queue; " * bool(desc.queue)
                + "restore those, or reduce it to <tag = N> and run sched-annotate",
            )

    def _slots_of(self, op: StepOp, warpgroup: Warpgroup) -> Iterator[SharedSlot]:
        for access in op.accesses:
            name = access.buffer
            slots = self._slots(access.buffer)
            tile = self.program.buffers[access.buffer].tile
            if access.part is not None:
                raise OpError(op, f"{op.name} accesses whole slots; use a buffer for each part")
            number: Index = access.offset % slots
            if access.cursor is not None:
                cursor = self._cursor(cursors_of(op)[access.cursor])
                number = cursor.advanced(access.offset).slot(slots)
            owners = {
                "team": warpgroup.id,
                "wave": warpgroup.id * warpgroup.config.warpgroup_warps + warpgroup.warp,
            }
            owner = owners.get(self.program.storage(name).scope, 0)
            ring = self.program.ring_of(name)
            slot = SharedSlot(self._slot_tile(name), tile.dtype, 0, ring, number)
            if ring in self._trimmed:
                yield self._trimmed[ring].placed(name, slot)
            elif name in self.program.tensor_buffers:
                address = self.machine.tensor_address(name, number)
                yield slot._replace(address=address, in_tensor_memory=True)
            else:
                address = self._addresses[name] + owner * (slots * tile.bytes) + number * tile.bytes
                yield slot._replace(address=address)

    def _sync(self, op: SyncOp, warpgroup: Warpgroup) -> None:
        m = self.machine
        match op:
            case RingStepOp():
                m.ring_step(op, self._cursor(op.cursor).advanced(op.offset.value.data), warpgroup)
            case sched.WaitOp():
                self._wait(op)
            case sched.BarrierOp(orders_global=True):
                m.global_barrier(warpgroup)
            case sched.BarrierOp():
                half = warpgroup.warp * 2 // warpgroup.config.warpgroup_warps
                with m.when(op.group is None or equal(half, op.group)):
                    m.barrier(warpgroup)
            case sched.ProxyFenceOp():
                m.proxy_fence(op)
            case _:
                m.hint(op)

    def _wait(self, op: sched.WaitOp) -> None:
        retired = list(_retired_by(op)) if op.queue is Queue.MMA else []
        tiles = {
            value: tile for value in retired if isinstance(tile := self.values[value], RegisterTile)
        }
        ranges = list(dict.fromkeys(each for tile in tiles.values() for each in tile.ranges))
        results = self.machine.wait(Queue(op.queue), op.pending.value.data, *ranges)
        renewed = dict(zip(ranges, results, strict=True))
        for value, tile in tiles.items():
            units = tuple(unit._replace(range=renewed[unit.range]) for unit in tile.units)
            self._define([value], [replace(tile, units=units)])

    def _if(self, op: scf.IfOp, warpgroup: Warpgroup) -> list[Value]:
        m = self.machine
        truth = self.index(op.cond)
        if isinstance(truth, int):
            region = op.regions[not truth]
            return self._block(region.block, warpgroup) if region.blocks else []
        blocks = (region.block for region in op.regions if region.blocks)
        return branch(m, m.ssa(truth), (partial(self._block, each, warpgroup) for each in blocks))

    def _by_width(self, run: Sequence[Operation], warpgroup: Warpgroup) -> None:
        m = self.machine
        first = run[0]
        assert isinstance(first, sched.ZeroColumnsOp)
        # What does not depend on the run stays outside it, so that constants remain so.
        inside: list[Operation] = []
        for op in run:
            if op.dialect_name() == "arith" and not any(x.owner in inside for x in op.operands):
                self._pure(op, warpgroup)
            else:
                inside.append(op)
        results = narrowing.used_after(inside)
        zeros = [op for op in inside if narrowing.is_alike(op, first)]
        accumulators = {op: narrowing.Accumulator(m, op, warpgroup) for op in zeros}
        homes = {x: each for op, each in accumulators.items() for x in narrowing.products_of(op)}

        def whole(value: SSAValue) -> Value:
            found = self.values[value]
            is_narrow = isinstance(found, RegisterTile) and value in homes
            return homes[value].widened(cast(RegisterTile, found)) if is_narrow else found

        def emit(width: int) -> list[Value]:
            self.values |= {op.result: each.narrowed(width) for op, each in accumulators.items()}
            for op in inside:
                if op not in zeros:
                    self._op(op, warpgroup, is_fenced=False)
            return list(map(whole, results))

        self._define(results, narrowing.by_width(m, self.index(first.width), first.widths, emit))

    def _for(self, op: scf.ForOp, warpgroup: Warpgroup) -> list[Value]:
        m = self.machine
        body = op.body.block
        lower, upper, step = map(self.index, op.operands[:3])
        values = [self.values[value] for value in op.iter_args]
        if isinstance(step, int) and step < 1:
            raise OpError(op, f"a loop's step must be positive, not {step}")
        if isinstance(lower, int) and isinstance(upper, int) and isinstance(step, int):
            if lower >= upper:
                return values
            if lower + step >= upper:
                self._define(body.args, [lower, *values])
                return self._block(body, warpgroup)
        carrier = Carrier(m, values)
        bounds = [m.ssa(bound) for bound in (lower, upper, step)]
        initial = carrier.flatten(values)
        block = Block(arg_types=[bounds[0].type, *carrier.types])
        with m.scopes.inside(block, hoisting=is_innermost(op)):
            self._define(body.args, [Int(m, block.args[0]), *carrier.rebuild(block.args[1:])])
            m.scopes.add(low.YieldOp(*carrier.flatten(self._block(body, warpgroup))))
        m.scopes.location = op.location
        loop = low.ForOp(bounds[0], bounds[1], bounds[2], initial, Region(block))
        return carrier.rebuild(m.scopes.add(loop).results)

    def _while(self, op: scf.WhileOp, warpgroup: Warpgroup) -> list[Value]:
        m = self.machine
        values = [self.values[value] for value in op.operands]
        entering = Carrier(m, values)
        initial = entering.flatten(values)
        with m.scopes.inside(Block(arg_types=entering.types), hoisting=False) as before:
            self._define(op.before_region.block.args, entering.rebuild(before.args))
            _, *values = self._block(op.before_region.block, warpgroup)
            test = op.before_region.block.last_op
            assert test is not None
            leaving = Carrier(m, values)
            goes_on = m.truth(self.index(test.operands[0]))
            m.scopes.add(low.ConditionOp(goes_on, *leaving.flatten(values)))
        with m.scopes.inside(Block(arg_types=leaving.types), hoisting=False) as after:
            self._define(op.after_region.block.args, leaving.rebuild(after.args))
            following = self._block(op.after_region.block, warpgroup)
            m.scopes.add(low.YieldOp(*entering.flatten(following)))
        m.scopes.location = op.location
        loop = low.WhileOp(initial, leaving.types, Region(before), Region(after))
        return leaving.rebuild(m.scopes.add(loop).results)


def _retired_by(wait: sched.WaitOp) -> Iterator[SSAValue]:
    """The accumulators of this block that are next used by anything but a multiply."""
    block = wait.parent
    op = wait.next_op
    later = set[SSAValue]()
    while op is not None and not (isinstance(op, sched.WaitOp) and op.queue is Queue.MMA):
        is_forwarded = op.dialect_name() == "scf" and wait.pending.value.data
        if not (is_forwarded or isinstance(op, sched.MmaOp)):
            for value in (value for inner in op.walk() for value in inner.operands):
                owner = value.owner
                is_local = defining_block(value) is block
                is_acc = isinstance(value.type, sched.FragmentType) and value.type.data.use == "acc"
                is_ready = isinstance(owner, StepOp) and not isinstance(owner, sched.MmaOp)
                if is_local and is_acc and not is_ready and value not in later:
                    yield value
        later.update(op.results)
        op = op.next_op
