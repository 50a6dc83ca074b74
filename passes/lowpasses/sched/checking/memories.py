"""A schedule's rings and buffers, as the checker's records."""

from collections import defaultdict
from math import prod

from lowdialect.algorithms.checker import model
from lowdialect.algorithms.op_desc import Engine
from lowdialect.sched.annotations import desc_of
from lowdialect.sched.attributes import Access
from lowdialect.sched.program import RoleView, SchedProgram
from lowdialect.sched.structure import RingOp
from lowpasses.sched.checking.clusters import cluster_of

_Use = tuple[RoleView, Access, Engine]


class Memories:
    def __init__(self, program: SchedProgram) -> None:
        self._program = program
        self.warpgroups: dict[RoleView, range] = {}
        uses: defaultdict[str, list[_Use]] = defaultdict(list)
        first = 0
        for role in program.roles:
            self.warpgroups[role] = range(first, first + role.config.teams)
            first += role.config.teams
            for op in role.body.walk():
                for access in program.accesses(op):
                    engine = desc.engine if (desc := desc_of(op)) else Engine.NONE
                    uses[access.buffer].append((role, access, engine))
        self.rings = {name: self._ring(name) for name in program.rings}
        self.buffers = {
            name: self._buffer(name, uses[name]) for name in {**program.buffers, **uses}
        }

    def _ring(self, name: str) -> model.Ring:
        program = self._program
        op = program.rings[name]
        return model.Ring(
            name,
            program.ring_slots(op),
            [self.warpgroups[role] for role in program.parties(op, producing=True)],
            [self.warpgroups[role] for role in program.parties(op, producing=False)],
            exclusive=op.config.exclusive,
            spans_blocks=op.config.spans_blocks,
            skipped_by=self._skipping(op),
            released_by_engine=bool(program.multipliers(name, producing=False)),
        )

    def _skipping(self, ring: RingOp) -> frozenset[int]:
        if ring.config.reach != "first_block" or prod(cluster_of(self._program)) == 1:
            return frozenset()
        roles = (role for role in self._program.roles if not role.config.first_block)
        return frozenset(index for role in roles for index in self.warpgroups[role])

    def _buffer(self, name: str, uses: list[_Use]) -> model.CheckedBuffer:
        program = self._program
        slots = program.slots(name)
        ring = self.rings.get(program.ring_of(name) or "")
        rivals = (role for role, access, _ in uses if access.writes or ring is None)
        moving = [access for _, access, _ in uses if access.cursor is not None]
        # An implied buffer has no depth, but a loop runs only as far ahead as it was filled.
        depth = slots if name in program.buffers else sum(access.writes for access in moving)
        reach = depth + max((abs(access.offset) for access in moving), default=0)
        by_engine = [access for _, access, engine in uses if engine is not Engine.NONE]
        return model.CheckedBuffer(
            name,
            slots,
            program.storage(name).scope,
            ring,
            frozenset(index for role in rivals for index in self.warpgroups[role]),
            reach=max(reach, 1) if moving else 0,
            engine_reads=any(not access.writes for access in by_engine),
            engine_writes=any(access.writes for access in by_engine),
        )
