"""PTX that is written by hand: its arithmetic, its control flow, and what is refused."""

import math
import random
import re
import struct
from contextlib import suppress

import numpy as np
import pytest

import lowtools
from lowdialect.errors import SourceWarning
from lowdialect.sim import Fault, Settings
from lowtools import text
from lowtools.cli.run import run as low_run
from ptx_snippets import one_instruction, results, source, words


def bits(number):
    is_float = isinstance(number, float)
    return struct.unpack("I", struct.pack("f", number))[0] if is_float else number % 2**64


# Worked out from the PTX manual. A 16-bit operand has other bits set above its own.
CASES = [
    ("div.s32 %r0, %r1, %r2", (-7, 2), 2**32 - 3),
    ("rem.s64 %d0, %d1, %d2", (-7, 2), -1),
    ("mul.hi.s64 %d0, %d1, %d2", (-(2**62), 12), -3),
    ("shr.s64 %d0, %d1, 70", (-8,), -1),
    ("shl.b64 %d0, %d1, 64", (1,), 0),
    ("neg.s64 %d0, %d1", (5,), -5),
    ("setp.hi.u64 %p0, %d1, %d2", (-1, 2**40), 1),
    ("bfe.s32 %r0, %r1, 4, 4", (0xA0,), 2**32 - 6),
    ("bfe.s32 %r0, %r1, 28, 8", (2**31,), 2**32 - 8),
    ("bfe.s32 %r0, %r1, 4, 0", (-1,), 0),
    ("bfi.b32 %r0, %r1, %r2, 4, 8", (0x123, 0xFFFFF), 0xFF23F),
    ("prmt.b32 %r0, %r1, %r2, 0x4B71U", (0x8033_2211, 0x7766_5544), 0x44FF_7722),
    ("lop3.b32 %r0, %r1, %r2, %r3, 0xEA", (0b1100, 0b1010, 1), 0b1001),
    ("shf.l.wrap.b32 %r0, %r1, %r2, 36", (0xA000_0000, 1), 0x1A),
    ("clz.b32 %r0, %r1", (0xFF,), 24),
    ("cvt.u16.u32 %h1, %r1; shr.u16 %h0, %h1, 4", (0x7_8000,), 0x0800),
    ("cvt.u16.u32 %h1, %r1; shr.s16 %h0, %h1, 4", (0x7_8000,), 0xF800),
    ("cvt.u16.u32 %h1, %r1; setp.eq.b16 %p0, %h1, -1", (0x7_FFFF,), 1),
    ("mad.wide.s16 %r0, %h1, -300, %r2", (-300, 1), 90001),
    ("cvt.s8.s32 %h0, %r1", (0x180,), 0xFF80),
    ("cvt.s64.s8 %d0, %h1", (0x180,), -128),
    ("cvt.u64.s32 %d0, %r1", (-2,), -2),
    ("min.s16x2 %r0, %r1, %r2", (0x0001_FFFF, 0xFFFE_0003), 0xFFFE_FFFF),
    ("mov.b64 %d0, {%h1, %h2, %h3, %h1}", (1, 2, 3), 0x0001_0003_0002_0001),
    ("mov.b64 {_, %r0}, %d1", (0x5_0000_0007,), 5),
    ("ld.global.s8 %d0, [%at+8]; or.b64 %d0, %d0, %d1", (0x80,), -128),
    ("ld.global.v4.u8 {%h4, %h5, %r0, %h6}, [%at+8]; // %r1", (0x4433_2211,), 0x33),
    ("setp.ltu.f32 %p0, %r1, %r2", (math.nan, 1.0), 1),
    ("setp.lt.and.f32 %p4|%p0, %r1, 2.5, !%p2", (3.0, 0), 1),
    ("setp.gt.bf16x2 %p4|%p0, %r1, %r2", (0x4000_0000, 0x3F80_3F80), 1),
    ("fma.rm.f32 %r0, %r1, %r1, 0fBF800000", (1 + 2.0**-23,), 2.0**-22),
    ("fma.rp.f32 %r0, %r1, %r1, 0fBF800000", (1 + 2.0**-23,), 2.0**-22 + 2.0**-45),
    ("max.f32 %r0, %r1, %r2, %r3", (1.0, 2.0, 3.0), 3.0),
    ("fma.rn.f16 %h0, %h1, %h1, %h2", (0x4000, 0xBC00), 0x4200),
    ("cvt.rn.bf16.f32 %h0, %r1", (1 + 3 * 2.0**-8,), 0x3F82),
    ("cvt.rz.bf16.f32 %h0, %r1", (-1 - 3 * 2.0**-8,), 0xBF81),
    ("cvt.rz.f16.f32 %h0, %r1", (1e9,), 0x7BFF),
    ("cvt.rn.bf16x2.e4m3x2 %r0, %h1", (0xC07E,), 0xC000_43E0),
    ("cvt.rzi.s16.f32 %h0, %r1", (-1e9,), 0x8000),
    ("cvt.rzi.s64.f32 %d0, %r1", (math.inf,), 2**63 - 1),
    ("cvt.rni.f32.f32 %r0, %r1", (2.5,), 2.0),
    ("shfl.sync.down.b32 %r0, %t, 3, 31, -1", (), 3),
    ("shfl.sync.up.b32 %r0, %t, 3, 0, -1", (), 0),
    ("redux.sync.add.s32 %r0, %t, -1", (), 496),
    ("setp.lt.u32 %p4, %t, 3; vote.sync.ballot.b32 %r0, %p4, -1", (), 7),
    ("atom.global.max.s32 %r4, [%at+8], 9; ld.global.b32 %r0, [%at+8]; // %r1", (-1,), 9),
    (
        "atom.global.add.u64 %d4, [%at+8], %d2; ld.global.b64 %d0, [%at+8]",
        (2**32 - 1, 2),
        2**32 + 1,
    ),
    ("atom.global.min.s64 %d0, [%at+8], 3", (-(2**40),), -(2**40)),
    (
        "red.global.add.noftz.f16 [%at+10], %h2; ld.global.b32 %r0, [%at+8]",
        (0x3C00_1234, 0x4000),
        0x4200_1234,
    ),
    (
        "atom.global.add.noftz.v2.bf16x2 {%r4, %r5}, [%at+8], {%r2, %r2}; "
        "ld.global.b64 %d0, [%at+8]",
        (0x3F80_4000_0000_BF80, 0x3F80_3F80),
        0x4000_4040_3F80_0000,
    ),
    ("min.xorsign.abs.f32 %r0, %r1, %r2", (-3.0, 2.0), -2.0),
]


@pytest.mark.parametrize(("instruction", "operands", "expected"), CASES)
def test_arithmetic(instruction, operands, expected):
    data = words(np.array([*map(bits, operands), 0, 0, 0][:3], np.uint64))
    assert results(one_instruction(instruction), data)[0] == bits(expected)


COLLATZ = """
  add.s32 %r1, %t, 1;
  mov.b32 %r0, 0;
  bra.uni test;
done:                        // A join that stands before all that leads to it.
  shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;
  st.global.b32 [%at], %r0;
  ret;
odd:
  mad.lo.s32 %r1, %r1, 3, 1;
next:
  add.s32 %r0, %r0, 1;
test:
  setp.eq.s32 %p1, %r1, 1;
  @%p1 bra done;
  and.b32 %r2, %r1, 1;
  setp.eq.s32 %p2, %r2, 0;
  @%p2 shr.u32 %r1, %r1, 1;
  @%p2 bra next;
  bra odd;"""


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


def test_lanes_that_branch_apart_meet_again_and_the_emitted_ptx_means_the_same():
    expected = [collatz((thread ^ 1) + 1) for thread in range(32)]
    assert results(source(COLLATZ), words()) == expected
    printed = text.print_ir(text.parse(source(COLLATZ)))
    assert results(lowtools.compile(printed).assembly, words()) == expected


def test_a_jump_table_and_scoped_names():
    body = """
      table: .branchtargets first, second, third;
      rem.u32 %r1, %t, 3;
      mov.b32 %r0, 100;
      brx.idx %r1, table;
    first:  { .reg .b32 %r0; mov.b32 %r0, 7; bra skip; add.s32 %r1, %r1, 50; skip: }
    second: { bra skip; add.s32 %r0, %r0, 50; skip: add.s32 %r0, %r0, 1; }
    third:  setp.eq.s32 %p1, %t, 5;
      @%p1 ret;
      add.s32 %r0, %r0, %r1;
      st.global.b32 [%at], %r0;"""
    assert results(source(body), words())[:6] == [101, 102, 102, 101, 102, 0]


@pytest.mark.parametrize("loop", ["@!%p1 bra again;", "@%p1 bra out; bra again; out:"])
def test_a_loop_around_try_wait_is_one_wait(loop):
    body = f"""
      setp.eq.s32 %p2, %t, 0;
      @%p2 mbarrier.init.shared::cta.b64 [scratch], 3;
      @%p2 mbarrier.arrive.shared::cta.b64 _, [scratch], COUNT;
      again: mbarrier.try_wait.parity.shared::cta.b64 %p1, [scratch], 0;
      {loop}
      st.global.b32 [%at], 1;"""
    assert set(results(source(body.replace("COUNT", "3")), words())) == {1}
    with pytest.raises(Fault, match=r"(?s)deadlock.* 2 of 3 arrivals"):
        results(source(body.replace("COUNT", "2")), words())


def test_warps_may_repeat_one_store_of_one_value_and_get_a_warning():
    def run(body):
        return results(source(body, threads=64), words(threads=64))

    with pytest.warns(SourceWarning, match=r":15:1: .* the same value"):
        run("st.shared.b32 [scratch], 4;")
    for body in (
        "shr.u32 %r1, %t, 5; st.shared.b32 [scratch], %r1;",
        "st.shared.b32 [scratch], 4; st.shared.b32 [scratch], 4;",
    ):
        with pytest.raises(Fault, match="race"):
            run(body)


@pytest.mark.parametrize("seed", [None, 1, 2])
def test_a_load_may_race_only_if_its_warp_does_nothing_with_it(seed):
    def run(writer, more=""):
        body = f"""
          ld.param.u64 %d1, [data];
          ld.global.b32 %r1, [%d1];
          add.s32 %r1, %r1, 5;
          setp.eq.s32 %p1, %t, {writer};
          @%p1 st.global.b32 [%d1], %r1;
          {more}"""
        kernel = lowtools.compile(source(body, threads=64))
        kernel.simulate(data := words(threads=64), grid=[1], settings=Settings(seed=seed))
        return data[0, 0]

    for writer in (0, 32):
        with pytest.warns(SourceWarning, match=r":17:11: .* never uses the value"):
            assert run(writer) == 5
        for use in ("st.global.b32 [%at+8], %r1;", "setp.eq.s32 %p2, %r1, 0; @%p2 bar.sync 0;"):
            with pytest.raises(Fault, match="race"):
                run(writer, use)


def test_atomics_in_shared_memory_race_only_with_plain_accesses():
    body = """
      setp.eq.s32 %p1, %t, 0;
      @%p1 st.shared.b32 [scratch], 0;
      bar.sync 0;
      atom.relaxed.sys.shared.add.u32 %r1, [scratch], %t;
      BARRIER
      ld.shared.b32 %r0, [scratch];
      st.global.b32 [%at], %r0;"""
    ptx = source(body, threads=64)
    assert set(results(ptx.replace("BARRIER", "bar.sync 0;"), words(threads=64))) == {2016}
    with pytest.raises(Fault, match="race"):
        results(ptx.replace("BARRIER", ""), words(threads=64))


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("add.f64 %d0, %d1, %d2;", "cannot import add.f64: .* no such instruction for sm_90a"),
        ("tcgen05.wait::ld.sync.aligned;", "no such instruction for sm_90a"),
        ("ld.b32 %r0, [%at];", "generic addresses"),
        ("ld.global.mmio.b32 %r0, [%at];", "no such instruction"),
        ("atom.sys.global.add.u32 %r0, [%at], 1;", "up to the scope of a GPU"),
        ("call.uni (x), vprintf, (y);", "drop the assertion or print"),
        ("add.s32 %r0, %r1;", "takes 3 operands"),
        ("selp.b32 %r0, %r1;", "no form of it with 2 operands"),
        ("add.s32 %r0, %d1, %r2;", "operand a has the wrong width"),
        ("add.s64 %r0, %d1, %d2;", "does not fit %r0"),
        ("mov.u32 %r0, %smid;", "%smid is neither declared nor"),
        (".local .b8 stack[8]; mov.u32 %r0, stack;", "stack lies in local memory"),
        (".shared .b8 s[8]; mov.u32 %r0, other;", "no variable in shared memory"),
        ("atom.shared.max.u32 %r0, [scratch], 1;", "relaxed integer adds in shared memory"),
        ("add.s32 %r9, %r1, %r2;", "no declared register"),
        ("bar.sync 1, %t;", "thread count must be a constant"),
        ("bar.sync 1, 33;", "cannot be 33"),
        ("bar.warp.sync 15;", "all 32 lanes"),
        ("elect.sync %r1|%p1, -1; st.global.b32 [%at], %r1;", "elected lane's number is used"),
        ("mbarrier.try_wait.parity.shared.b64 %p1, [scratch], 0;", "only in a loop of its own"),
        ("{ inner: } bra inner;", "no label in its scope"),
        ("add.s32 %r0 %r1;", "expected `;` in this PTX, not `%r1`"),
        ("mov.b32 %r0, 0xZ;", "expected a number"),
    ],
)
def test_what_cannot_be_imported_is_named_with_its_line(body, complaint):
    with pytest.raises(lowtools.Error, match=rf"^k\.ptx:15:\d+: error: .*{complaint}"):
        text.parse(source(body), "k.ptx")


def test_the_target_must_be_known():
    assert lowtools.compile(source("", "sm_75")).assembly.count(".target sm_80") == 1
    with pytest.raises(lowtools.Error, match=r":2:9: .* sm_103a; the targets are sm_80"):
        text.parse(source("", "sm_103a"))


def test_damaged_ptx_gets_an_error_and_no_traceback():
    body = "\n".join(f"{instruction.partition('//')[0]};" for instruction, _, _ in CASES[::3])
    tokens = re.findall(r"[\w%.:]+|\S", source(body + re.sub("//.*", "", COLLATZ)))
    generator = random.Random(0)
    refused = 0
    for _ in range(150):
        damaged = list(tokens)
        at = generator.randrange(9, len(tokens))
        damaged[at : at + 1] = generator.choices(tokens, k=generator.randrange(2))
        refused += 1
        with suppress(lowtools.Error):
            text.verify(text.parse(" ".join(damaged).replace("sm_90a", "sm_90a\n"), "k.ptx"))
            refused -= 1
    assert 50 < refused < 150


def test_low_run_takes_a_kernel_in_the_style_of_nvcc(tmp_path, capsys):
    (tmp_path / "reverse.ptx").write_text("""
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry reverse(.param .u32 add, .param .u64 data) .maxntid 64, 1, 1 {
      .reg .b32 %r<6>; .reg .b64 %rd<4>;
      .shared .align 4 .b8 tile[256];
      ld.param.u32 %r5, [add]; ld.param.u64 %rd1, [data]; cvta.to.global.u64 %rd2, %rd1;
      mov.u32 %r1, %tid.x; mad.wide.u32 %rd3, %r1, 4, %rd2; ld.global.nc.u32 %r2, [%rd3];
      mov.u32 %r3, tile; mad.lo.s32 %r4, %r1, 4, %r3; st.shared.u32 [%r4], %r2;
      bar.sync 0;
      mad.lo.s32 %r4, %r1, -4, %r3; ld.shared.u32 %r2, [%r4+252];
      add.s32 %r2, %r2, %r5; st.global.u32 [%rd3], %r2;
    }""")
    np.save(data := tmp_path / "data.npy", np.arange(64, dtype=np.int32))
    flags = f"--input arg1={data} --output 0={data} --arg 100 --grid 1".split()
    assert low_run([str(tmp_path / "reverse.ptx"), *flags]) == 0, capsys.readouterr()
    assert np.load(data).tolist() == list(range(163, 99, -1))
