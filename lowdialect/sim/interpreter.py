"""Runs a kernel's ops for one wave. Each block is decoded once and shared by all waves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from inspect import isgeneratorfunction
from typing import TYPE_CHECKING, Any

import numpy as np
from xdsl.ir import Block, Operation, Region, SSAValue

from lowdialect import low
from lowdialect.limits import SIMULATED_STEPS, WAVE_STEPS
from lowdialect.low.storage import StorageAccess
from lowdialect.sim.memory import AddressSpace
from lowdialect.sim.ordering import Fault, WaveEvent
from lowdialect.sim.registers import Lanes
from lowdialect.sim.wave import Blocking, Mask, Wave

if TYPE_CHECKING:
    from lowdialect.sim.grid import Grid

Step = Callable[[Wave], Blocking[None] | None]
"""Runs one op. One that may block returns a generator."""

_DTYPES = {1: np.bool_, 32: np.uint32, 64: np.uint64}
_is_generator = lru_cache(maxsize=4096)(isgeneratorfunction)


class Program:
    """A kernel decoded into Python closures, one for each op."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.table = grid.kernel.table
        self._grid_limit = SIMULATED_STEPS.value
        self._wave_limit = WAVE_STEPS.value
        self._blocks: dict[Block, list[Step]] = {}

    def run(self, wave: Wave) -> Blocking[None]:
        arguments = self.grid.kernel.body.blocks[0].args
        scalars = self.grid.parameters[len(self.grid.parameters) - len(arguments) :]
        for argument, value in zip(arguments, scalars, strict=True):
            wave.registers.write(argument, self._filled(argument, value))
        yield from self._run_function(wave, self.grid.kernel.body, ())

    def _run_block(self, wave: Wave, block: Block) -> Blocking[None]:
        if block not in self._blocks:
            if self.grid.settings.on_block:
                self.grid.settings.on_block(block)
            self._blocks[block] = [step for op in block.ops if (step := self._decode(op))]
        steps = self._blocks[block]
        self._spend(wave, block, len(steps) + 1)
        for step in steps:
            if (blocking := step(wave)) is not None:
                yield from blocking

    def _spend(self, wave: Wave, block: Block, steps: int) -> None:
        """The limit for one wave stops an endless loop long before the whole launch's would."""
        self.grid.steps += steps
        wave.spent += steps
        if wave.spent > self._wave_limit:
            message = WAVE_STEPS.refusal(f"the kernel may never end: {wave}")
            raise Fault(_loop_around(block), message)
        if self.grid.steps > self._grid_limit:
            raise Fault(self.grid.kernel, SIMULATED_STEPS.refusal("the launch"))

    def _run_function(
        self, wave: Wave, body: Region, results: Sequence[SSAValue]
    ) -> Blocking[None]:
        """Lanes that branch apart wait at their targets; the earliest block runs first."""
        position = {block: number for number, block in enumerate(body.blocks)}
        waiting: dict[Block, Mask] = {body.blocks[0]: wave.active}
        entry = wave.active
        diverged = wave.diverged
        while waiting:
            block = min(waiting, key=position.__getitem__)
            lanes = waiting.pop(block)
            if waiting or wave.diverged or np.count_nonzero(lanes) < np.count_nonzero(entry):
                wave.active = lanes
                wave.diverged = diverged or not np.array_equal(lanes, entry)
            yield from self._run_block(wave, block)
            for target, going in self._follow(wave, _terminator(block), lanes, results):
                waiting[target] = waiting.get(target, going) | going
        if wave.diverged != diverged:
            wave.active = entry
            wave.diverged = diverged

    def _follow(
        self, wave: Wave, jump: Operation, lanes: Mask, results: Sequence[SSAValue]
    ) -> list[tuple[Block, Mask]]:
        wave.issue(jump, None)
        if isinstance(jump, low.CondBranchOp):
            taken = wave.registers.read(jump.operands[0]) != 0
            ways = zip(jump.successors, (lanes & taken, lanes & ~taken), strict=True)
            return [(target, going) for target, going in ways if np.count_nonzero(going)]
        targets = jump.successors[0].args if jump.successors else results
        wave.registers.forward(targets, jump.operands)
        return [(target, lanes) for target in jump.successors]

    def _decode(self, op: Operation) -> Step | None:
        match op:
            case low.InstructionOp() | low.ConstOp():
                return self._instruction(op)
            case low.SliceOp():
                count = low.register_type(op.results[0]).count
                return _view(op, slice(op.start, op.start + count))
            case low.ConcatOp():
                return _view(op, slice(None))
            case low.AssumeOp():
                return lambda wave: wave.registers.forward(op.results, op.operands)
            case low.CopyOp() | low.MoveOp():
                return lambda wave: self._copy(wave, op)
            case low.LiveInOp():
                return self._define(op, self.table.live_ins[op.key].meaning)
            case low.ResourceOp():
                return self._define(op, lambda _: self.grid.resource(op.position))
            case low.StorageAddressOp():
                return self._define(op, lambda wave: self._storage_address(wave, op))
            case low.SpillOp():
                return lambda wave: self._spill(wave, op)
            case low.ReloadOp():
                return self._define(op, lambda wave: self._reload(wave, op))
            case low.IfOp():
                return lambda wave: self._if(wave, op)
            case low.ForOp():
                return lambda wave: self._for(wave, op)
            case low.WhileOp():
                return lambda wave: self._while(wave, op)
            case low.FenceOp() | low.StorageReserveOp() | low.StorageViewOp():
                return None
        if op.next_op is None:
            return None
        raise Fault(op, f"the simulator cannot run {op.name}; lower or inline it first")

    def _instruction(self, op: low.InstructionOp | low.ConstOp) -> Step:
        row = op.row
        counter = row.counter
        meaning = partial(row.meaning, **op.immediate_values) if row.immediates else row.meaning
        inputs = tuple(op.operands)
        results = tuple(op.results)
        queued = set(op.ties.values()) if counter or row.passes_through else ()
        named = len(row.operands)
        operands = [(value, index in queued) for index, value in enumerate(inputs[:named])]
        made = [(result, self._shaper(result)) for result in results[: len(row.results)]]
        carried = results[len(row.results) :]
        observer = self.grid.settings.on_instruction
        blocks = _is_generator(row.meaning)

        def step(wave: Wave) -> Blocking[None] | None:
            event = wave.issue(op, counter)
            read = wave.registers.read
            values = []
            for value, chained in operands:
                values.append(read(value, chained))
            if observer:
                observer(wave, op, values)
            outcome = meaning(wave, *values)
            if blocks:
                return finish_later(wave, event, outcome)
            finish(wave, event, outcome)
            return None

        def finish(wave: Wave, event: WaveEvent | None, outcome: Any) -> None:
            if len(made) == 1:
                result, shaped = made[0]
                wave.registers.write(result, shaped(outcome), event)
            elif made:
                for (result, shaped), value in zip(made, outcome, strict=False):
                    wave.registers.write(result, shaped(value), event)
            if carried:
                wave.registers.forward(carried, inputs[named:])

        def finish_later(
            wave: Wave, event: WaveEvent | None, steps: Blocking[Any]
        ) -> Blocking[None]:
            finish(wave, event, (yield from steps))

        return step

    def _define(self, op: Operation, meaning: Callable[[Wave], Any]) -> Step:
        def step(wave: Wave) -> None:
            wave.issue(op, None)
            wave.registers.write(op.results[0], self._filled(op.results[0], meaning(wave)))

        return step

    def _copy(self, wave: Wave, op: Operation) -> None:
        wave.issue(op, None)
        wave.registers.copy(op.results[0], op.operands[0])

    def _shaper(self, value: SSAValue) -> Callable[[Any], Lanes]:
        type = low.register_type(value)
        kind = self.table.classes[type.kind]
        return _shaper(kind.bits, type.count, self.grid.wave_size if kind.per_lane else 1)

    def _filled(self, value: SSAValue, data: Any) -> Lanes:
        return self._shaper(value)(data)

    def _storage_address(self, wave: Wave, op: StorageAccess) -> int:
        space, offset, _ = self.grid.storage.ranges[op.operands[0]]
        return offset + op.start + wave.workgroup.shared.base * (space == "workgroup")

    def _slot(self, wave: Wave, op: StorageAccess, units: Lanes) -> tuple[AddressSpace, Lanes]:
        """Where each lane keeps registers that are shaped like `units`."""
        space, start, length = self.grid.storage.ranges[op.operands[-1]]
        size = len(units) * units.itemsize
        offset = np.full(wave.size, start + op.start)
        if op.start + size > length:
            cause = f"accesses {size} bytes at offset {op.start} of storage of {length} bytes"
            raise Fault(op, f"out of bounds: {wave.event} {cause}")
        if offset[0] % units.itemsize:
            cause = f"{space} address {offset[0]:#x}, which is no multiple of {units.itemsize}"
            raise Fault(op, f"misaligned: {wave.event} accesses {cause}")
        if space == "workgroup":
            return wave.workgroup.shared, offset
        return wave.private(space), offset + np.arange(wave.size) * self.grid.storage_bytes(space)

    def _spill(self, wave: Wave, op: StorageAccess) -> None:
        wave.issue(op, None)
        data = np.atleast_2d(wave.registers.read(op.operands[0]))
        data = np.broadcast_to(data, (len(data), wave.size))
        memory, addresses = self._slot(wave, op, data)
        wave.store(memory, addresses, data, len(data) * data.itemsize, align=1)

    def _reload(self, wave: Wave, op: StorageAccess) -> Lanes:
        like = np.atleast_2d(self._filled(op.results[0], 0))
        memory, addresses = self._slot(wave, op, like)
        data = np.zeros((wave.size, len(like) * like.itemsize), np.uint8)
        data[wave.active] = memory.read(wave.event, addresses[wave.active], data.shape[1], 1)
        units = data.view(like.dtype).T[:, : like.shape[1]]
        return units if len(units) > 1 else units[0]

    def _masked(self, wave: Wave, lanes: Mask, steps: Blocking[None]) -> Blocking[None]:
        """Run `steps` with only `lanes` on, which are some or all of the active ones."""
        if lanes.size == 1 or lanes.tobytes() == wave.active.tobytes():
            yield from steps
            return
        before = wave.active, wave.diverged
        wave.active = lanes
        wave.diverged = True
        yield from steps
        wave.active, wave.diverged = before

    def _body(
        self, wave: Wave, region: Region, targets: Sequence[SSAValue], skip: int = 0
    ) -> Blocking[None]:
        """Run a region, and hand what it yields to `targets`."""
        yield from self._run_block(wave, region.block)
        if targets:
            wave.registers.forward(targets, _terminator(region.block).operands[skip:])

    def _if(self, wave: Wave, op: Operation) -> Blocking[None]:
        wave.issue(op, None)
        truth = wave.registers.read(op.operands[0]) != 0
        ways = (_among_active(wave, truth), _among_active(wave, ~truth))
        for region, lanes in zip(op.regions, ways, strict=False):
            if np.count_nonzero(lanes) and region.blocks:
                yield from self._masked(wave, lanes, self._body(wave, region, op.results))

    def _for(self, wave: Wave, op: low.ForOp) -> Blocking[None]:
        wave.issue(op, None)
        bounds = op.lower, op.upper, op.step
        index, upper, step = (_signed(wave.registers.read(bound)) for bound in bounds)
        counter, *carried = op.regions[0].block.args
        wave.registers.forward(carried, op.inits)
        lanes = np.ones(1, np.bool_)
        while (lanes := lanes & _among_active(wave, index < upper)).any():
            wave.registers.write(counter, self._filled(counter, index))
            yield from self._masked(wave, lanes, self._body(wave, op.regions[0], carried))
            index = index + step
        wave.registers.forward(op.results, carried)

    def _while(self, wave: Wave, op: Operation) -> Blocking[None]:
        before, after = op.regions
        condition, *values = _terminator(before.block).operands
        wave.registers.forward(before.block.args, op.operands)
        lanes = np.ones(1, np.bool_)
        while True:
            yield from self._masked(wave, lanes, self._body(wave, before, after.block.args, 1))
            lanes = lanes & _among_active(wave, wave.registers.read(condition) != 0)
            if not lanes.any():
                break
            yield from self._masked(wave, lanes, self._body(wave, after, before.block.args))
        wave.registers.forward(op.results, values)


@cache
def _shaper(bits: int, units: int, lanes: int) -> Callable[[Any], Lanes]:
    """Gives what a meaning returns, a bare number included, the register's shape and dtype."""
    dtype = _DTYPES[bits]
    shape = (lanes,) if units == 1 else (units, lanes)

    @lru_cache(maxsize=1024)
    def constant(number: int) -> Lanes:
        words = [number >> bits * unit & (1 << bits) - 1 for unit in range(units)]
        spread: Lanes = np.array(words, dtype).repeat(lanes).reshape(shape)
        spread.flags.writeable = False
        return spread

    def shaped(data: Any) -> Lanes:
        if isinstance(data, int):
            return constant(data)
        given: Lanes = np.asarray(data, dtype)
        if given.shape == shape:
            return given
        spread: Lanes = np.empty(shape, dtype)
        spread[...] = given
        return spread

    return shaped


def _view(op: Operation, units: slice) -> Step:
    result = op.results[0]
    sources = tuple(op.operands)
    return lambda wave: wave.registers.view(result, sources, units)


def _terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def _loop_around(block: Block) -> Operation:
    """The nearest structured loop, or else the branch that ends the block of the function."""
    while not isinstance(owner := block.parent_op(), low.ForOp | low.WhileOp):
        if not isinstance(owner, low.IfOp) or owner.parent is None:
            return _terminator(block)
        block = owner.parent
    return owner


def _signed(data: Lanes) -> Lanes:
    return data.astype(f"i{data.itemsize}")


def _among_active(wave: Wave, truth: Lanes) -> Mask:
    """The active lanes where `truth` holds. A scalar truth stays one lane: it steers the wave."""
    return truth if truth.size == 1 else truth & wave.active
