"""The wait planner against the checker, on random schedules: safe, and nothing needless."""

import random
from itertools import count

import pytest

from sampling import seeds
from schedules import after, fault, mutated, mutations

COSTS = [
    "",
    ", vm_cost = 1",
    ", vm_cost = 2",
    ", lgkm_cost = 1",
    ", lgkm_cost = 2, scoreboard = true",
    ", engine = mma",
]
FRAME = """
func.func @f(%n: index, %m: index, %p: i1, %q: i1) attributes {{{attributes}}} {{
  sched.buffer @x {{slots = 2}}
  sched.buffer @y {{slots = 1}}
  sched.buffer @own {{slots = 1, scope = "wave"}}
  sched.buffer @deep {{slots = {depth}}}
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  sched.op writes @x[0], @x[1], @y[0] <tag = 0, role = compute>
  {body}
  return
}}"""


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.numbers = count()

    def op(self, values, access=None):
        rng = self.rng
        number = next(self.numbers)
        place = rng.choice(["@x[0]", "@x[1]", "@y[0]", "@y[0] part 0", "@y[0] part 1", "@own[0]"])
        access = access or f"{rng.choice(['reads', 'writes'])} {place}"
        cost = rng.choice(COSTS[:-1] if access.startswith("writes") else COSTS)
        unit = rng.choice(["lds", "global_mem", "valu"])
        latency = rng.choice([1, 4, 20])
        used = f"({rng.choice(values)})" if values and rng.random() < 0.4 else ""
        values.append(f"%v{number}")
        desc = f"<tag = 0, resource = {unit}, latency = {latency}{cost}>"
        return f'%v{number} = sched.op "op{number}"{used} {access} {desc} : i32'

    def block(self, values, depth):
        rng = self.rng
        values = list(values)
        lines = []
        for _ in range(rng.randint(1, 3)):
            draw = rng.random() if depth else 1
            number = next(self.numbers)
            bounds = f"%i{number} = %c0 to {rng.choice(['%n', '%m'])} step %c1"
            if draw < 0.15:
                inner = self.block(values, depth - 1)
                lines.append(f"scf.for {bounds} {{\n{inner}\n}} {{sched.as_written}}")
            elif draw < 0.3:
                sides = (self.block(values, depth - 1) for _ in range(2))
                lines.append(
                    "scf.if {} {{\n{}\n}} else {{\n{}\n}}".format(rng.choice(["%p", "%q"]), *sides)
                )
            elif draw < 0.45:
                lines.append(self.pipeline(list(values), bounds, number))
            else:
                lines.append(self.op(values))
        return "\n".join(lines)

    def pipeline(self, values, bounds, number):
        accesses = [f"writes @deep[%at{number}]", f"reads @deep[%at{number}]", None]
        body = "\n".join(self.op(values, access) for access in accesses)
        return f"""%end{number} = scf.for {bounds}
            iter_args(%at{number} = %start) -> (!sched.cursor) {{
          {body}
          %next{number} = sched.advance %at{number} by %c1
          scf.yield %next{number} : !sched.cursor
        }}"""


@pytest.mark.parametrize("seed", seeds(24, quick=12))
def test_derived_waits_are_safe_and_needed(seed):
    rng = random.Random(seed)
    attributes = "sched.staggered" * (seed % 4 == 0)
    body = Writer(rng).block([], 2)
    module = after(
        "sched-order,sched-pipeline,sched-stagger,sched-derive-waits",
        FRAME.format(attributes=attributes, depth=rng.randint(1, 3), body=body),
    )
    assert fault(module) is None, module
    for op, replacement in mutations(module):
        if "sched.for" in op.attributes:
            with mutated(op, replacement):
                is_needed = fault(module) is not None
            assert is_needed, f"{op} -> {replacement}\n{module}"
