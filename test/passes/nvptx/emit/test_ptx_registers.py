"""The emitter shares register names wherever it may, and nowhere else.

Random kernels full of ties, views and permuted loop-carried values run twice: as SSA in the
simulator, and as PTX text in the little interpreter below, which knows only names.
"""

import operator
import random
import re

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from lowdialect.low import FunctionBuilder, InstructionOp, reg
from lowdialect.sim.launch import simulate_raw
from lowpasses.low.scf_to_cf import ScfToCfPass
from lowpasses.nvptx.emit.ptx import emit_ptx
from products import compiled
from sampling import seeds

B32 = reg("nvptx.b32")
_MEANINGS = {
    "mov.b32": lambda a: a,
    "add.s32": operator.add,
    "and.b32": operator.and_,
    "mad.lo.s32": lambda a, b, c: a * b + c,
    "setp.lt.s32": operator.lt,
    "setp.ne.b32": operator.ne,
}


def run_ptx(ptx):
    """The words that one thread stores, in the order of their offsets."""
    lines = [line.strip(" ;") for line in ptx[ptx.index("{") :].splitlines()]
    registers, stored, at = {}, {}, 0
    while (line := lines[at]) != "ret":
        at += 1
        if jump := re.fullmatch(r"(?:@!(\S+) )?bra (\S+)", line):
            if not (jump[1] and registers[jump[1]]):
                at = lines.index(f"{jump[2]}:")
        elif store := re.fullmatch(r"st.global.b32 \[%rd0\+?(\d*)\], (\S+)", line):
            stored[int(store[1] or 0)] = registers[store[2]]
        elif not re.match(r"[{.$]|ld.param", line):
            name, target, *sources = re.split(",? ", line)
            values = (registers[each] if each[0] == "%" else int(each) for each in sources)
            registers[target] = _MEANINGS[name](*values) % 2**32
    return [stored[offset] for offset in sorted(stored)]


class RandomKernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.b = b = FunctionBuilder.kernel("k", "nvptx.sm90a.core", workgroup_size=(1, 1, 1))
        out = b.resource(0, reg("nvptx.b64"))
        values = self.statements([self.constant(n) for n in (3, 5, 7, 11)], depth=0)
        self.results = self.random.sample(values, 3) + values[-3:]
        for place, value in enumerate(self.results):
            b.op("nvptx.st.global.b32", out, value, offset=4 * place)
        b.return_()

    def constant(self, number):
        return self.b.const("nvptx.mov.b32", number)

    def pick(self, values, count):
        return self.random.choices(values[-6:] + values, k=count)

    def statements(self, values, depth):
        """Gives `values`, and those that the new statements define."""
        values, kinds = list(values), [self.arithmetic, self.tie, self.copy, self.view]
        kinds += [self.branch, self.counted_loop, self.while_loop] * (depth < 2)
        for _ in range(self.random.randrange(0, 4) if depth else 5):
            values += self.random.choice(kinds)(values, depth + 1)
        return values

    def arithmetic(self, values, depth):
        return [self.b.value("nvptx.mad.lo.s32", *self.pick(values, 3))]

    def tie(self, values, depth):
        first, second = self.pick(values, 2)
        tied = InstructionOp("nvptx.add.s32", [self.b.copy(first), second], [B32], {}, {0: 0})
        return self.b.insert(tied).results

    def copy(self, values, depth):
        return [self.b.copy(*self.pick(values, 1))]

    def view(self, values, depth):
        whole = self.b.copy(self.b.concat(self.pick(values, 3)))
        return [self.b.slice(whole, place) for place in (2, 0)]

    def branch(self, values, depth):
        b = self.b
        with b.if_(b.value("nvptx.and.b32.imm", *self.pick(values, 1), imm=2), [B32] * 2) as op:
            b.yield_(*self.pick(self.statements(values, depth), 2))
        with b.else_(op):
            b.yield_(*self.pick(self.statements(values, depth), 2))
        return op.results

    def next_trip(self, values, carried, depth):
        """Mostly the carried values themselves, in another order."""
        inner = self.statements([*values, *carried], depth)
        return self.random.sample([*carried, *self.pick(inner, 2)], len(carried))

    def counted_loop(self, values, depth):
        bounds = [self.constant(n) for n in (0, self.random.randrange(4), 1)]
        with self.b.for_(*bounds, self.pick(values, 3)) as loop:
            self.b.yield_(*self.next_trip([*values, loop.induction], loop.carried, depth))
        return loop.results

    def while_loop(self, values, depth):
        b = self.b
        with b.while_([self.constant(0), *self.pick(values, 3)]) as loop:
            count, *carried = loop.before.block.args
            more = b.value("nvptx.setp.lt.s32.imm", count, imm=self.random.randrange(4))
            b.condition(more, count, *self.next_trip(values, carried, depth))
        with b.do(loop) as (count, *carried):
            passed = self.next_trip(values, carried, depth)
            b.yield_(b.value("nvptx.add.s32.imm", count, imm=1), *passed)
        return loop.results


@pytest.mark.parametrize("as_branches", [False, True])
@pytest.mark.parametrize("batch", seeds(3, quick=1))
def test_ptx_computes_what_the_ssa_does(as_branches, batch):
    for seed in range(batch, 100, 3):
        made = RandomKernel(seed)
        kernel, module = made.b.function, ModuleOp([made.b.function])
        simulate_raw(kernel, (1, 1, 1), [expected := np.zeros(len(made.results), np.uint32)])
        if as_branches:
            ScfToCfPass().apply(Context(), module)
        module.verify()
        assert run_ptx(emit_ptx([kernel])) == expected.tolist(), f"seed {seed}"


@pytest.mark.parametrize(
    ("options", "multiply"),
    [
        ("target=sm_90a tile=128,128,64 warps=8,1 stages=4", "wgmma.mma_async"),
        ("target=sm_80 tile=64,64,32 warps=2,2 stages=3", "mma.sync"),
    ],
)
@pytest.mark.parametrize("dynamic", ["", "k"])
def test_no_accumulator_is_ever_moved(options, multiply, dynamic):
    options += " cluster=1,1,1 schedule=grouped split_k=1"
    ptx = compiled((256, 256, 1024), options, dynamic=dynamic).assembly
    vectors = set(re.findall(rf"{multiply}\S* \{{(.*?)\}}", ptx))
    accumulators = {name for vector in vectors for name in vector.split(", ")}
    moved = set(re.findall(r"mov.b32 %r\d+, (%r\d+);", ptx))
    assert len(accumulators) == (64 if multiply == "wgmma.mma_async" else 32)
    assert not accumulators & moved


def test_products_that_are_summed_as_integers_never_share_a_name():
    """Given one name for the loop's last two products, ptxas adds the second of them twice."""
    options = "target=sm_90a tile=64,16,64 swap=false split_k=1 stages=4"
    kernel = compiled(
        (64, 64, 512), options, axes=("mk", "kn", "mn"), dtype="i8", out="i32", fill=0
    )
    *_, after_loop = kernel.assembly.partition("wgmma.wait_group")[2].split("\n$done")[1:2]
    names = re.findall(r"wgmma.mma_async\S* \{(%r\d+).*, 0, 1, 1", after_loop)
    assert len(set(names)) == len(names) > 1
