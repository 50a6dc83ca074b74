"""Kernels over virtual registers for the back end to finish."""

import random

import numpy as np
from xdsl.dialects.builtin import ModuleOp, UnitAttr

from lowdialect import low
from lowdialect.sim.launch import simulate_raw
from lowdialect.targets.amdgpu.chips import CHIPS
from lowdialect.targets.amdgpu.control import barrier

SETS = {
    "gfx942": "amdgpu.cdna3.core",
    "gfx950": "amdgpu.cdna4.core",
    "gfx1100": "amdgpu.rdna3.core",
    "gfx1201": "amdgpu.rdna4.core",
}
MULTIPLIES = {
    "gfx942": "v_mfma_f32_16x16x16_bf16",
    "gfx950": "v_mfma_f32_16x16x32_bf16",
    "gfx1100": "v_wmma_f32_16x16x16_bf16",
    "gfx1201": "v_wmma_f32_16x16x16_bf16",
}
S = low.reg("amdgpu.sgpr")
V = low.reg("amdgpu.vgpr")
BF16_ONES = 0x3F803F80


class Kernel:
    """Takes a source buffer, a target buffer and a count. `k.v_add_u32(a, b)` adds that op."""

    def __init__(self, chip, threads):
        buffer = low.reg("amdgpu.sgpr", 4)
        arguments = {"source": buffer, "target": buffer, "n": S}
        self.b = low.FunctionBuilder.kernel(
            "k", SETS[chip], arguments, workgroup_size=(threads, 1, 1)
        )
        self.chip = chip
        self.threads = threads
        self.source, self.target, self.n = self.b.arguments
        self.tid = self.b.live_in("amdgpu.workitem_id.x")
        self.zero, self.one = self.s_mov_b32(imm32=0), self.s_mov_b32(imm32=1)
        self.at = self.op("v_lshlrev_b32.src0_inline", self.tid, imm32=4)
        self.multiply = self.b.row(f"amdgpu.{MULTIPLIES[chip]}")
        self.wide = "dwordx4" if CHIPS[chip].cdna else "b128"

    def op(self, name, *operands, **immediates):
        results = self.b.op(f"amdgpu.{name}", *operands, **immediates)
        return results[0] if len(results) == 1 else results

    def __getattr__(self, name):
        return lambda *operands, **immediates: self.op(name, *operands, **immediates)

    def units(self, operand):
        return self.multiply.operands[operand].units

    def load(self, offset):
        return self.op(f"buffer_load_{self.wide}", self.source, self.at, offset)

    def store(self, value, slot):
        offset = self.s_mov_b32(imm32=slot * self.threads * 16)
        self.op(f"buffer_store_{self.wide}", value, self.target, self.at, offset)

    def barrier(self):
        for name in barrier(CHIPS[self.chip]):
            self.op(name)

    def mma(self, a, b, acc):
        return self.op(MULTIPLIES[self.chip], a, b, acc)

    def finish(self):
        self.b.return_()
        return ModuleOp([self.b.function])


def outputs(module, n=3, slots=80, mask=0xFFFFFFFF):
    """What the kernel stores, given seeded words of which `mask` keeps some bits."""
    kernel = next(op for op in module.ops if isinstance(op, low.KernelDefOp))
    words = kernel.workgroup_size[0] * 4 * slots
    source = np.random.default_rng(0).integers(0, 2**32, words, np.uint32) & np.uint32(mask)
    target = np.zeros(words, np.uint32)
    simulate_raw(kernel, (1, 1, 1), [source, target, n])
    return target


def matmul_shaped(chip, rows, columns, threads=256, depth=2, tiles=2):
    """A matmul's structure: for tile { zero; if { prologue; for k; epilogue } else {...} }.

    It multiplies whatever it loads, with `rows` by `columns` accumulators in each wave.
    """
    k = Kernel(chip, threads)
    b = k.b
    stride = threads * 16
    staged = 4
    width = k.units("a")
    b.function.attributes["amdgpu.memory_ordered"] = UnitAttr()
    lds = k.v_add_u32(b.storage_address(b.storage(staged * stride, 16), S), k.at)

    def fetch(step):
        base = k.op("s_mul_i32.lit", step, imm32=stride)
        return [k.load(k.op("s_add_u32.lit", base, imm32=n * stride)) for n in range(staged)]

    def publish(loaded):
        for values in ((), loaded):  # One barrier frees the buffer, and one publishes it.
            for n, value in enumerate(values):
                k.ds_write_b128(lds, value, offset=n * stride)
            counter = CHIPS[chip].counters["lgkm"]
            b.op(counter.wait_row, **{counter.wait_immediate: 0})
            k.barrier()

    def fragment(offset):
        """WMMA takes two reads, which are the same in both halves of the wave."""
        if width <= 4:
            return k.ds_read_b128(lds, offset=offset)
        at = k.op("v_and_b32.lit", lds, imm32=0xF0)
        return b.concat([k.ds_read_b128(at, offset=offset + half) for half in (0, 256)])

    def compute(accumulators):
        for step in range(depth):
            offsets = [(step + n) % staged * stride for n in range(rows + columns)]
            read = [fragment(offset) for offset in offsets]
            for start in range(0, 4, width):
                parts = [b.slice(each, start, width) if width < 4 else each for each in read]
                accumulators = [
                    k.mma(parts[n // columns], parts[rows + n % columns], acc)
                    for n, acc in enumerate(accumulators)
                ]
        return accumulators

    with b.for_(k.zero, k.s_mov_b32(imm32=tiles), k.one):
        zero = k.v_mov_b32(imm32=0)
        zeros = [b.concat([zero] * k.units("acc")) for _ in range(rows * columns)]
        with b.if_(k.s_cmp_gt_i32(k.n, k.one), [each.type for each in zeros]) as branch:
            publish(fetch(k.zero))
            with b.for_(k.one, k.n, k.one, zeros) as loop:
                loaded = fetch(loop.induction)
                b.insert(low.FenceOp())
                accumulators = compute(loop.carried)
                publish(loaded)
                b.yield_(*accumulators)
            b.yield_(*compute(loop.results))
        with b.else_(branch):
            with b.for_(k.zero, k.n, k.one, zeros) as loop:
                publish(fetch(loop.induction))
                b.yield_(*compute(loop.carried))
            b.yield_(*loop.results)
        for slot, acc in enumerate(branch.results):
            doubled = [k.v_add_f32(*[b.slice(acc, unit)] * 2) for unit in range(4)]
            k.store(b.concat(doubled), slot)
    return k.finish()


class RandomKernel(Kernel):
    """Loops, branches and masks around loads, shuffles, shared comparisons and multiplies."""

    def __init__(self, chip, seed):
        super().__init__(chip, threads=64)
        self.rng = random.Random(seed)
        self.slots = iter(range(80))
        self.b.storage(64 * 16, 16)
        first = self.load(self.zero)
        self.ds_write_b128(self.at, first)
        ones = self.v_mov_b32(imm32=BF16_ONES)
        bases = (0, 256) if CHIPS[chip].cdna else ()
        self.bases = [self.op("s_mov_b32_m0.imm", imm32=base) for base in bases]
        self.ones = self.b.concat([ones] * self.units("a"))
        scope = [self.tid, self.n, self.one, first, self.s_cmp_lt_i32(self.one, self.n)]
        scope = self.fill(self.fill(scope, 0), 0)
        for value in scope[-8:]:
            self.show(value)

    def pick(self, scope, kind, units=1):
        type = low.reg(f"amdgpu.{kind}", units)
        return self.rng.choice([value for value in scope if value.type == type][-4:])

    def show(self, value):
        if value.type.kind == "amdgpu.scc":
            value = self.s_cselect_b32(self.n, self.one, value)
        value = self.v_mov_b32_copy(value) if value.type == S else value
        if (slot := next(self.slots, None)) is not None:
            self.store(self.b.concat([value] * 4) if value.type == V else value, slot)

    def fill(self, scope, depth):
        scope = list(scope)
        for _ in range(self.rng.randint(3, 8)):
            scope += self.nest(scope, depth) if self.rng.random() < 0.2 else self.compute(scope)
        return scope

    def compute(self, scope):
        b = self.b
        rng = self.rng
        x, y, z = (self.pick(scope, "vgpr") for _ in range(3))
        s = self.pick(scope, "sgpr")
        t = self.pick(scope, "sgpr")
        quad = self.pick(scope, "vgpr", 4)
        choices = [
            lambda: self.v_add_u32(rng.choice((s, x)), y),
            lambda: self.s_add_u32(s, t),
            lambda: self.s_cmp_lt_u32(s, t),
            lambda: self.s_cselect_b32(s, t, self.pick(scope, "scc")),
            lambda: self.v_cndmask_b32(x, y, self.v_cmp_ult_u32(x, z)),
            lambda: self.v_readfirstlane_b32(x),
            lambda: self.v_cvt_u32_f32(self.v_sqrt_f32(self.v_cvt_f32_u32(x))),
            lambda: self.load(self.op("s_and_b32.lit", s, imm32=0xF0)),
            lambda: self.ds_read_b128(self.at),
            lambda: self.ds_write_b128(self.at, quad) or x,
            lambda: b.slice(quad, rng.randrange(4)),
            lambda: b.concat([x, b.slice(quad, rng.randrange(3), 2), y]),
            lambda: self.show(quad) or x,
            lambda: self.accumulate(quad),
            lambda: self.load_to_lds() or x,
        ]
        return [rng.choice(choices)()]

    def load_to_lds(self):
        if self.bases:
            self.s_waitcnt(lgkmcnt=0)
            self.buffer_load_lds_dword(self.source, self.at, self.zero, self.rng.choice(self.bases))
            self.s_waitcnt(vmcnt=0)

    def accumulate(self, quad):
        acc = self.b.concat([quad] * (self.units("acc") // 4))
        return self.b.slice(self.mma(self.ones, self.ones, acc), 0, 4)

    def nest(self, scope, depth):
        if depth == 2:
            return []
        b = self.b
        rng = self.rng
        kinds = [("vgpr", 1), ("vgpr", 1), ("sgpr", 1), ("sgpr", 1), ("vgpr", 4), ("scc", 1)]
        kinds = rng.sample(kinds, rng.randint(1, 5))

        def choose(values):
            return [self.pick(values, *kind) for kind in kinds]

        initial = choose(scope)
        if rng.random() < 0.5:
            with b.for_(self.zero, self.n, self.one, initial) as loop:
                b.yield_(*choose(self.fill([*scope, loop.induction, *loop.carried], depth + 1)))
            return loop.results
        masked = rng.random() < 0.4
        if masked:
            odd = self.op("v_and_b32.src0_inline", self.tid, imm32=1)
            saved, _ = self.s_and_saveexec_b64(self.v_cmp_ult_u32(odd, self.tid))
        # What a mask leaves in the other lanes is undefined, so only older values pass through.
        with b.if_(self.pick(scope, "scc"), [value.type for value in initial]) as branch:
            b.yield_(*choose(scope if masked else self.fill(scope, depth + 1)))
        with b.else_(branch):
            b.yield_(*initial)
        if masked:
            self.s_mov_b64_exec(saved)
        return branch.results
