"""Seeded programs of plain values, and an interpreter that runs them on numbers."""

import random

from lowdialect.algorithms.backend.program import (
    MachineFunction,
    MachineStep,
    RegisterFileSpec,
    StepKind,
)

FILES = {
    "v": RegisterFileSpec("v", 256, lambda size: min(size, 2)),
    "a": RegisterFileSpec("a", 256, lambda size: min(size, 2)),
    "s": RegisterFileSpec("s", 256, lambda size: min(size, 4)),
}


class Writer:
    """Appends steps and blocks to a program, in reverse post-order."""

    def __init__(self):
        self.program = MachineFunction([[]], [[]])

    @property
    def here(self):
        return len(self.program.blocks) - 1

    def add(self, step):
        self.program.blocks[-1].append(step)
        return step

    def values(self, *sizes, file="v"):
        return [self.program.new_value(file, size) for size in sizes]

    def make(self, size, *uses, file="v", **more):
        return self.add(MachineStep(self.values(size, file=file), list(uses), **more)).defs[0]

    def use(self, *uses):
        return self.add(MachineStep([], list(uses)))

    def slice(self, value, offset, size):
        return self.make(size, value, file=value.file, kind=StepKind.COPY, offset=offset)

    def concat(self, *parts):
        return self.make(sum(p.size for p in parts), *parts, file=parts[0].file, kind=StepKind.COPY)

    def jump(self, arguments, values):
        self.add(MachineStep(list(arguments), list(values), StepKind.JUMP))
        return self.here

    def new_block(self, *sources):
        self.program.blocks.append([])
        self.program.successors.append([])
        for source in sources:
            self.program.successors[source].append(self.here)
        return self.here

    def like(self, values):
        return [self.program.new_value(value.file, value.size) for value in values]

    def loop(self, initial, body):
        carried = self.like(initial)
        head = self.new_block(self.jump(carried, initial))
        self.use()
        self.new_block(head)
        self.program.successors[self.jump(carried, body(carried))].append(head)
        self.new_block(head)
        return carried

    def branch(self, models, *arms):
        merged = self.like(models)
        fork = self.here
        ends = []
        self.use()
        for arm in arms:
            self.new_block(fork)
            ends.append(self.jump(merged, arm()))
        self.new_block(*ends)
        return merged


def random_program(seed):
    rng = random.Random(seed)
    out = Writer()

    def pick(scope, like=None):
        fitting = [v for v in scope if like is None or (v.file, v.size) == (like.file, like.size)]
        return rng.choice(fitting[-8:])

    def fill(scope, depth, models=()):
        scope = list(scope)
        for _ in range(rng.randint(2, 9)):
            scope += grow(scope, depth)
        return [pick(scope, model) for model in models] if models else scope

    def grow(scope, depth):
        a = pick(scope)
        b = pick(scope)
        choice = rng.randrange(8 if depth < 2 else 6)
        some = [pick(scope) for _ in range(rng.randint(1, 4))]
        if choice == 0:
            size = rng.choice([size for size in (1, 2, 4) if size <= a.size])
            return [out.slice(a, rng.randint(0, a.size - size), size)]
        if choice == 1 and a.size <= 4:
            return [out.concat(a, pick(scope, a))]
        if choice == 2:
            return [out.make(a.size, a, b, file=a.file, ties={0: 0}, early_clobber=b.size > 1)]
        if choice == 6:
            return out.loop(some, lambda carried: fill(scope + carried, depth + 1, carried))
        if choice == 7:
            return out.branch(some, *[lambda: fill(scope, depth + 1, some)] * 2)
        size = rng.choice((1, 1, 2, 4))
        file = rng.choice("vvs")
        return [out.make(size, a, b, file=file, early_clobber=choice == 3)]

    pinned = [out.program.new_value("v", 1, 0), out.program.new_value("s", 2, 2)]
    out.add(MachineStep(pinned, []))
    out.use(*fill(fill(pinned, 0), 0)[-6:])
    return out.program


def run(program, labels, assignment=None):
    """What each labelled instruction read, along one path that the labels alone decide."""
    rng = random.Random(0)
    store = {}
    seen = []
    block = 0

    def cells(values):
        if assignment is None:
            return [unit for value in values for unit in value.units]
        return [(v.file, assignment.locations[v] + k) for v in values for k in range(v.size)]

    for _ in range(60):
        for step in program.blocks[block]:
            if step.kind is StepKind.INSTRUCTION:
                seen.append((labels[step], *(store[cell] for cell in cells(step.uses))))
                store.update((cell, hash((seen[-1], k))) for k, cell in enumerate(cells(step.defs)))
            elif assignment is None:
                read = [store[cell] for cell in cells(step.uses)][step.offset :]
                store.update(zip(cells(step.defs), read, strict=False))
            else:
                for target, source in assignment.moves.get(step, ()):
                    store[target] = store.get(source)
        if not program.successors[block]:
            break
        block = rng.choice(program.successors[block])
    return seen


def label(program):
    return {step: number for number, step in enumerate(program.steps())}
