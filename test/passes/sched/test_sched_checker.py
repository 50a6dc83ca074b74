"""Each thing that `sched-verify` refuses. A fault is at the line that ends in `// here`."""

import pytest

import lowtools
from lowdialect.errors import Error, SourceWarning
from lowtools import text
from lowtools.report.brief import brief
from lowtools.report.subjects import subjects_of
from products import check, source
from sampling import slow
from schedules import after, generated

BUFFER = "sched.buffer @b {slots = 1}"
RING = 'sched.buffer @b {slots = 2}\nsched.ring @r {buffers = ["b"]}'
FILL, USE = 'sched.op "fill" writes @b[%at] <tag = 0>', 'sched.op "use" reads @b[%at] <tag = 0>'
BULK = FILL.replace(">", ", engine = bulk_load>")
HERE = "  // here"
FENCED = f"{FILL}\nsched.proxy_fence"
EITHER = "%is_one = arith.cmpi eq, %n, %c1 : index\nscf.if %is_one {"


def lines(*texts):
    return "\n".join(texts)


def function(*body, attributes=""):
    head = f"func.func @f(%n: index) attributes {{{attributes}}} {{"
    return lines(head, "%at = sched.cursor", *body, "return }")


def kernel(*body, target="sm_90a", cluster=1):
    launch = f'target = "{target}", grid = [2, 1], cluster = [{cluster}, 1], axes = [], align = []'
    values = "%at = sched.cursor\n%c1 = arith.constant 1 : index\n%n = sched.block_id 0"
    return lines(
        f"sched.kernel @k() attributes {{{launch}}} {{{HERE * (HERE not in lines(*body))}",
        values,
        *body,
        "}",
    )


def role(warp, *body, more="", mark=""):
    return lines(
        f"sched.role @r{warp} attributes {{first_warp = {warp}{more}}} {{{mark}", *body, "}"
    )


def ring(words, *inside, at="%at", mark=None):
    """`inside` between the two ring ops in `words`."""
    first, *rest = (f"sched.{word} @r[{at}]{HERE * (word == mark)}" for word in words.split())
    return lines(first, *inside, *rest)


PRODUCER, CONSUMER = ring("acquire commit", FILL), ring("await release", USE)
SIGNALS = "sched.ring @r {slots = 1}"
FIRST_BLOCK = ", first_block = true"
CLAIMS = 'sched.buffer @b {slots = 2} : 1x4xi32\nsched.ring @r {buffers = ["b"]}'
CLAIM = "sched.claim(%c1, %c1) writes @b[%at] <tag = 12>"
TILE = "sched.buffer @b {slots = 2} : 64x32xf16"
ZERO = "%zero = sched.zero : !sched.fragment<64x32xf32, acc>"
STORE = "sched.store(%zero) writes @b[%at] <tag = 2>"


def reaching(reach, declaration=SIGNALS):
    head, _, _ = declaration.rpartition("}")
    return f'{head}, reach = "{reach}"}}'


FAULTS = {
    "use reads position 0 of @b, which nothing has written": function(BUFFER, USE + HERE),
    "while fill may be unfinished; it needs a sched.barrier between them": function(
        BUFFER, FILL, USE + HERE
    ),
    "while fill may be unfinished; it needs sched.wait vm 0 and then a sched.barrier": function(
        BUFFER, FILL.replace(">", ", vm_cost = 1>"), USE + HERE
    ),
    "it needs sched.wait lgkm 0 before the barrier": function(
        BUFFER,
        FILL.replace(">", ", lgkm_cost = 1>"),
        "sched.barrier",
        "sched.wait lgkm 0",
        USE + HERE,
    ),
    "it needs sched.wait vm 0 first": function(
        BUFFER.replace("}", ', scope = "wave"}'), FILL.replace(">", ", vm_cost = 1>"), USE + HERE
    ),
    "overwrite before the last read: fill .* while use .* another sched.barrier": function(
        *(BUFFER, "sched.barrier {group = 1}", FILL, "sched.barrier", "sched.barrier", USE),
        *("sched.barrier", FILL + HERE, "sched.barrier {group = 0}"),
        attributes="sched.staggered",
    ),
    "wrong tile: use reads position 0 of @b, but its slot holds position 1": function(
        BUFFER, FILL.replace("%at", "%at + 1"), "sched.barrier", USE + HERE
    ),
    "may not see what fill stored in @b; it needs a sched.proxy_fence": function(
        BUFFER,
        FILL,
        "sched.barrier",
        "sched.proxy_fence",
        USE.replace(">", ", engine = mma>") + HERE,
    ),
    "a bulk copy lands on a ring; put @b in one": function(BUFFER, BULK + HERE),
    "early exit: .* it needs sched.wait store 0": kernel(
        role(0, "sched.op <tag = 0, engine = bulk_store>", mark=HERE)
    ),
    "it needs a ring between them": kernel(BUFFER, role(0, FILL), role(1, FILL + HERE)),
    "fill needs position 0 of @r, which its role does not hold": kernel(RING, role(0, FILL + HERE)),
    "sched.release needs position 0": kernel(RING, role(0, ring("release", mark="release"))),
    "position 0 of @r is never given up; add a sched.commit": kernel(
        RING, role(0, ring("acquire", mark="acquire"))
    ),
    "early release: sched.release gives up @b while use may be in flight": kernel(
        RING,
        role(0, PRODUCER),
        role(1, ring("await release", USE.replace(">", ", vm_cost = 1>"), mark="release")),
    ),
    "commit before landing": kernel(
        RING, role(0, ring("acquire commit", FILL.replace(">", ", vm_cost = 1>"), mark="commit"))
    ),
    "one arrival too many": kernel(
        RING, role(0, PRODUCER, ring("acquire commit", mark="commit")), role(1, CONSUMER)
    ),
    "deadlock: .* look for a missing or late sched.commit @r": kernel(
        RING, role(0, PRODUCER), role(1, ring("await release", at="%at + 1", mark="await"))
    ),
    "can run a phase ahead": kernel(
        SIGNALS.replace("}", ", exclusive = true}"),
        role(0, ring("acquire commit"), ring("acquire commit", at="%at + 1")),
        role(
            1,
            "%id = sched.team_id\n%own = sched.advance %at by %id",
            ring("await release", at="%own", mark="await"),
            more=", teams = 2",
        ),
    ),
    "another block can still release .* end the role with sched.drain @r": kernel(
        RING.replace('"]', '"], reach = "cluster"'),
        role(0, ring("acquire commit", FILL, mark="commit")),
        role(1, CONSUMER),
    ),
    "the block can end while fill is in flight": kernel(
        RING, role(0, ring("acquire commit", BULK + HERE))
    ),
    "promises a bulk copy to @b at position 1, but none was started": kernel(
        RING,
        role(0, ring("acquire commit", BULK), ring("acquire commit", at="%at + 1", mark="commit")),
    ),
    "none was started; put the commit beside the copies; each arm of a branch needs": kernel(
        RING,
        role(0, ring("acquire commit", EITHER, BULK, "} else {", FENCED, "}", mark="commit")),
        role(1, CONSUMER),
    ),
    "sched.commit does not expect the bytes that fill copies to @b": kernel(
        RING,
        role(
            0,
            ring("acquire", BULK, EITHER, ring("commit", mark="commit")),
            ring("acquire commit", FENCED, at="%at + 1"),
            lines("} else {", ring("commit"), "}"),
        ),
        role(1, CONSUMER),
    ),
    "may overwrite @b before use has read it; it needs a sched.proxy_fence": kernel(
        RING,
        role(0, ring("acquire commit", BULK)),
        role(1, ring("await release", USE, mark="release")),
    ),
    # What the model of one block takes for granted.
    "the waves may differ on the position of use": kernel(
        BUFFER,
        role(
            0,
            "%old = sched.signal(%n) : index\n%own = sched.advance %at by %old",
            USE.replace("%at", "%own") + HERE,
        ),
    ),
    "the blocks of a cluster may differ on this sched.acquire": kernel(
        SIGNALS.replace("}", ', reach = "cluster"}'),
        role(0, "scf.for %i = %c1 to %n step %c1 {", ring("acquire", mark="acquire"), "}"),
        cluster=2,
    ),
    "cannot drain @r while another may go on filling it": kernel(
        SIGNALS.replace("}", ", exclusive = true}"),
        role(0, ring("drain", mark="drain"), more=", teams = 2"),
    ),
    'scope "team", but both @r0 and @r1 access it': kernel(
        BUFFER.replace("}", ', scope = "team"}') + HERE, role(0, FILL), role(1, FILL)
    ),
    "each gets its own result from sched.signal": kernel(
        role(
            0,
            "%old = sched.signal(%n) : index\n%is = arith.cmpi eq, %old, %c1 : index",
            f"scf.if %is {{\nsched.barrier{HERE}\n}}",
        )
    ),
    "only a cluster's first block has @r0": kernel(
        SIGNALS + HERE,
        role(0, ring("acquire commit"), more=", first_block = true"),
        role(1, ring("await release")),
        cluster=2,
    ),
    "its producer must have first_block = true": kernel(
        SIGNALS.replace("}", ', reach = "broadcast"}') + HERE,
        role(0, ring("acquire commit")),
        cluster=2,
    ),
    "every block's @r0 accesses @b": kernel(
        RING.replace('"]', '"], reach = "first_block"') + HERE, role(0, PRODUCER), cluster=2
    ),
    "it needs a ring between them that every block of the cluster runs": kernel(
        lines(BUFFER, reaching("first_block")),
        role(0, ring("acquire commit", FILL)),
        role(1, ring("await release", USE + HERE)),
        cluster=2,
    ),
    "only a cluster's first block runs fill, but every block's @r1 reads @b": kernel(
        lines(BUFFER, reaching("broadcast")),
        role(0, ring("acquire commit", FILL + HERE), "sched.drain @r[%at + 1]", more=FIRST_BLOCK),
        role(1, CONSUMER),
        cluster=2,
    ),
    "sched.store writes @b in its own block only": kernel(
        lines(TILE, reaching("broadcast", 'sched.ring @r {buffers = ["b"]}')),
        role(0, ZERO, ring("acquire commit", STORE + HERE), more=FIRST_BLOCK),
        role(1, CONSUMER),
        cluster=2,
    ),
    "the other blocks may exit before @r reaches them": kernel(
        reaching("broadcast") + HERE,
        role(0, ring("acquire commit"), "sched.drain @r[%at + 1]", more=FIRST_BLOCK),
        role(1, ring("await release"), more=FIRST_BLOCK),
        cluster=2,
    ),
    'sched.claim writes @b in every block of the cluster; .* reach = "broadcast"': kernel(
        CLAIMS, role(0, ring("acquire commit", CLAIM + HERE)), role(1, CONSUMER), cluster=2
    ),
    "may differ on this sched.acquire, which depends on the result of own": kernel(
        reaching("cluster"),
        role(
            0,
            '%is = sched.op "own" <tag = 0> : i1',
            lines("scf.if %is {", ring("acquire commit", mark="acquire")),
            lines(ring("await release"), "sched.drain @r[%at + 1]", "}"),
        ),
        cluster=2,
    ),
    'the warps of sched.store share one slot, but @b has scope "wave"': kernel(
        TILE.replace("}", ', scope = "wave"}'), role(0, ZERO, STORE + HERE)
    ),
    # Budgets.
    "the buffers need 128 bytes of shared memory, but the budget is 127": function(
        f"{BUFFER} : 8x8xf16{HERE}", FILL, attributes="sched.shared_bytes = 127"
    ),
    "16 registers are live at b, from a, b, but the budget is 15": function(
        '%x = sched.op "a" <tag = 0, vgpr_def = 8> : i32',
        '%y = sched.op "b" <tag = 0, vgpr_def = 8> : i32' + HERE,
        "sched.op(%x, %y) <tag = 0>",
        attributes="sched.registers = 15",
    ),
    "@r1 shares warps with @r0": kernel(role(0, more=", teams = 2"), role(1, mark=HERE)),
    "warps of sm_80 cannot trade registers": kernel(
        role(0, more=", registers = 24"), target="sm_80"
    ),
    "25 registers is no multiple of 8": kernel(role(0, more=", registers = 25", mark=HERE)),
    "in one group of 4 warps need equal registers": kernel(
        role(0, more=", registers = 24"), role(1, more=", registers = 32", mark=HERE)
    ),
    "the roles ask for 768 registers": kernel(role(0, more=", teams = 12, registers = 256")),
    "sm_80 has no mma queue": kernel(role(0, "sched.wait mma 0" + HERE), target="sm_80"),
    "cannot encode a count of 64; use 63": kernel(role(0, "sched.wait vm 64" + HERE)),
    # Names and places.
    "unknown target sm_1": kernel(role(0), target="sm_1"),
    "the array of sched.size must be an argument": kernel(
        role(
            0,
            '%a = "test.op"() : () -> memref<4xf32>',
            "%m = sched.size %a[0] : memref<4xf32>" + HERE,
        )
    ),
    "this loop may never end": function(
        "%p = arith.index_cast %n : index to i1",
        "scf.while () : () -> () {" + HERE,
        "scf.condition(%p) } do { sched.barrier\nscf.yield }",
    ),
    "a kernel needs a role": kernel(),
    "@b is declared twice": function(BUFFER, BUFFER + HERE, FILL),
    "no sched.buffer is named @b": function(FILL + HERE),
    "no sched.buffer is named @c": function(
        'sched.ring @r {buffers = ["c"]}' + HERE, "sched.barrier"
    ),
    "no sched.ring is named @r": function(ring("await", mark="await")),
    "@b has no number of slots": function("sched.buffer @b" + HERE, FILL),
    r"one number of slots, not \[1, 2\]": function(
        "sched.buffer @a {slots = 1}", RING.replace('["b"]', '["a", "b"]') + HERE, FILL
    ),
    "@b is already in the ring @r": function(RING, 'sched.ring @s {buffers = ["b"]}' + HERE, FILL),
    "sched.barrier must stand inside a sched.role": kernel("sched.barrier" + HERE, role(0)),
    "sched.buffer must stand directly in its kernel": kernel(role(0, BUFFER + HERE)),
    "stands inside test.op, which a schedule cannot see into": function(
        '"test.op"() ({', "sched.barrier" + HERE, '"test.termop"() : () -> () }) : () -> ()'
    ),
    "put the scheduled ops that stand beside it in a function too": lines(
        "sched.barrier", function("sched.barrier" + HERE)
    ),
    "sched.barrier takes no sched.desc": function(
        "sched.barrier {sched.desc = #sched.desc<tag = 0>}" + HERE
    ),
    "tag 128 is reserved": function(
        '"test.op"() {sched.desc = #sched.desc<tag = 128>} : () -> ()' + HERE
    ),
    "needs structured control flow": lines(
        "func.func @f() {" + HERE, "sched.barrier", "cf.br ^next", "^next:", "return }"
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_refused(message):
    with pytest.raises(Error, match=message) as caught:
        after("sched-verify", FAULTS[message])
    assert FAULTS[message].splitlines()[caught.value.position.line - 1].endswith(HERE)


def counted_loop(kind, body, lower="%c0", step="%c1", upper="%n"):
    advance = "%next = sched.advance %own by %c1"
    if kind == "for":
        head = f"%end = scf.for %i = {lower} to {upper} step {step} iter_args(%own = %at)"
        return lines(
            head, "-> (!sched.cursor) {", body, advance, "scf.yield %next : !sched.cursor }"
        )
    types = "index, !sched.cursor"
    return lines(
        f"%end:2 = scf.while (%j = {lower}, %it = %at) : ({types}) -> ({types}) {{",
        f"%more = arith.cmpi slt, %j, {upper} : index",
        f"scf.condition(%more) %j, %it : {types} }} do {{ ^bb0(%i: index, %own: !sched.cursor):",
        *(body, advance, f"%then = arith.addi %i, {step} : index"),
        f"scf.yield %then, %next : {types} }}",
    )


@pytest.mark.parametrize("kind", ["for", "while"])
@pytest.mark.parametrize(("rounding", "agree"), [(63, True), (0, False)])
def test_roles_may_count_their_trips_in_different_ways(kind, rounding, agree):
    constants = (f"%c{n} = arith.constant {n} : index" for n in (0, 63, 64))
    tiles = f"%up = arith.addi %n, %c{rounding} : index\n%tiles = arith.divui %up, %c64 : index"
    program = kernel(
        *(RING, *constants, tiles),
        role(0, counted_loop(kind, PRODUCER.replace("%at", "%own"), upper="%tiles")),
        role(1, counted_loop("for", CONSUMER.replace("%at", "%own"), step="%c64")),
    )
    if agree:
        after("sched-verify", program)
    else:
        with pytest.raises(Error, match="deadlock"):
            after("sched-verify", program)


def test_roles_may_share_a_lower_bound_under_modulo():
    fill = BULK.replace("%at", "%own").replace(">", ", latency = 900>")
    cost = ", resource = mma_unit, latency = 200, engine = mma>"
    use = USE.replace("%at", "%own").replace(">", cost)
    for step in ("%c1", "%c3", "%stride"):
        program = kernel(
            RING.replace("2", "4"),
            "%first = sched.block_id 1\n%c3 = arith.constant 3 : index",
            "%stride = arith.addi %first, %c1 : index",
            role(0, counted_loop("for", fill, lower="%first", step=step)),
            role(1, counted_loop("for", use, lower="%first", step=step)),
        )
        program = program.replace("!sched.cursor }", '!sched.cursor } {sched.strategy = "modulo"}')
        assert "scf.if" in str(after("low-compile{until=sched}", program))


WRAPS = {
    "select": "%is = arith.cmpi slt, %i, %c40 : index\n%by = arith.select %is, %c1, %c2 : index",
    "division": "%more = arith.divui %i, %c40 : index\n%by = arith.addi %more, %c1 : index",
    "wrap": "%rest = arith.remui %i, %c40 : index\n%by = arith.minsi %rest, %c1 : index",
}


@pytest.mark.parametrize("kind", WRAPS)
def test_a_cursor_that_strays_late_is_refused_by_name(kind):
    consumer = counted_loop("for", lines(CONSUMER.replace("%at", "%own"), WRAPS[kind]), "%c1")
    program = kernel(
        *(RING, "%c2 = arith.constant 2 : index", "%c40 = arith.constant 40 : index"),
        role(0, counted_loop("for", PRODUCER.replace("%at", "%own"), "%c1")),
        role(1, consumer.replace("by %c1", "by %by")),
    )
    after("sched-verify", program.replace("by %by", "by %c1"))
    with pytest.raises(Error, match="for some value of %by"):
        after("sched-verify", program)


def test_stopping_at_the_limit_is_told(monkeypatch):
    module = generated("cluster")
    monkeypatch.setenv("LOWDIALECT_MAX_CHECKED_STEPS", "200")
    with pytest.warns(SourceWarning, match="only partly checked: .* limit of 200 checked steps"):
        text.run_pipeline(module, "sched-verify,sched-to-low")
    (subject,) = subjects_of(text.parse(str(module), "stored.mlir"))
    assert "races and deadlocks are not ruled out" in brief(subject)


def test_a_cursor_steps_back_on_the_machine_as_it_does_in_the_checker():
    """The pair cancels. 3 slots do not divide 2^32, so an unsigned remainder would not."""
    detour = """%c99 = arith.constant 99 : index
      %far = arith.subi %tiles_k, %c99 : index
      %home = arith.subi %c99, %tiles_k : index
      %first = sched.cursor
      %away = sched.advance %first by %far
      %at = sched.advance %away by %home"""
    program = str(generated("cluster", (128, 128, 64))).replace("%at = sched.cursor", detour)
    assert detour in program
    check(lowtools.compile(program), (128, 128, 160))


def assert_verdict(program, message):
    """Refused with `message` at the marked line, or accepted if that is None."""
    if message is None:
        after("sched-verify", program)
        return
    with pytest.raises(Error, match=message) as caught:
        after("sched-verify", program)
    assert program.splitlines()[caught.value.position.line - 1].endswith(HERE)


def constants(*numbers):
    return lines(*(f"%c{n} = arith.constant {n} : index" for n in numbers))


def load(row, col):
    fragment = "!sched.fragment<32x16xf16, lhs>"
    return f"%x = sched.load({row}, {col}) reads @b[%at] <tag = 3> : {fragment}{HERE}"


def mma(lhs_row, rhs_row):
    acc = "!sched.fragment<64x16xf32, acc>"
    operands = f"(%acc, {lhs_row}, {rhs_row}) reads @b[%at], @b[%at]"
    return f"%acc = sched.zero : {acc}\n%x = sched.mma{operands} <tag = 4> : {acc}{HERE}"


def by_warpgroup(rows):
    return lines(
        "%id = sched.team_id", f"%row = arith.muli %id, {rows} : index", load("%row", "%c0")
    )


def by_block(count):
    row = f"%part = arith.remui %n, {count} : index\n%row = arith.muli %part, %c16 : index"
    return lines(row, load("%row", "%c0"))


def along_k(end):
    return lines(f"scf.for %k = %c0 to {end} step %c16 {{", load("%c0", "%k"), "}")


WINDOWS = [
    (load("%c32", "%c16"), None),
    (load("%c48", "%c0"), "32 rows of @b, whose slots have 64; its first row must be from 0 to 32"),
    (load("%c0", "%c32"), "16 columns of @b, whose slots have 32"),
    (load("%c-16", "%c0"), "32 rows of @b"),
    (load("%n", "%c0"), "32 rows of @b"),
    (mma("%c0", "%c48"), None),
    (mma("%c16", "%c0"), "64 rows of @b"),
    (mma("%c0", "%c64"), "16 rows of @b"),
    (by_warpgroup("%c32"), None),
    (by_warpgroup("%c48"), "32 rows of @b"),
    (by_block("%c3"), None),
    (by_block("%c4"), "32 rows of @b.*for some value of %row"),
    (along_k("%c32"), None),
    (along_k("%c48"), "16 columns of @b"),
]


@pytest.mark.parametrize(("read", "message"), WINDOWS, ids=range(len(WINDOWS)))
def test_a_tile_stays_inside_its_slot(read, message):
    program = kernel(
        lines(TILE, 'sched.ring @r {buffers = ["b"]}', constants(-16, 0, 3, 4, 16, 32, 48, 64)),
        role(0, PRODUCER),
        role(1, ring("await release", read), more=", teams = 2"),
    )
    assert_verdict(program, message and f"outside its slot: .*{message}")


def test_a_store_stays_inside_its_slot():
    program = kernel(TILE, role(0, ZERO.replace("64x", "128x"), STORE + HERE))
    assert_verdict(program, "outside its slot: sched.store .* 128 rows of @b.*larger buffer")


@pytest.mark.parametrize("cluster", [1, 2])
def test_a_first_block_ring_orders_what_only_that_block_runs(cluster):
    more = FIRST_BLOCK * (cluster > 1)
    roles = role(0, PRODUCER, more=more), role(1, CONSUMER, more=more)
    assert_verdict(kernel(BUFFER, reaching("first_block"), *roles, cluster=cluster), None)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        ("%x, %y, %got = sched.claimed reads @b[%at] <tag = 13> : index, index, index", None),
        ('%got = sched.op "NAME" reads @b[%at] <tag = 0> : index', "deadlock|never given up"),
    ],
)
def test_only_claims_are_known_to_read_alike(read, message):
    def reader(warp, name, steps):
        fetch = ring("await release", read.replace("NAME", name))
        test = "%is = arith.cmpi sgt, %got, %c1 : index"
        return role(warp, fetch, test, "scf.if %is {", steps.replace("@r", "@s"), "}")

    program = kernel(
        lines(CLAIMS, SIGNALS.replace("@r", "@s")),
        role(0, ring("acquire commit", CLAIM)),
        reader(1, "first word", ring("acquire commit")),
        reader(2, "second word", ring("await release", mark="await")),
    )
    assert_verdict(program, message)


def test_a_race_stands_when_the_exact_search_runs_out(monkeypatch):
    """Every `min` splits the exact search before it comes to a loop or a branch."""
    sizes = (f"%m{i + 1} = arith.minsi %m{i}, %a{i} : index" for i in range(8))
    program = function(
        BUFFER,
        *(f'%{name} = "test.op"() : () -> index' for name in ["m0", *(f"a{i}" for i in range(8))]),
        *sizes,
        "%own = sched.advance %at by %m8",
        FILL.replace("%at", "%own"),
        USE.replace("%at", "%own") + HERE,
    )
    monkeypatch.setenv("LOWDIALECT_MAX_CHECKED_STEPS", "60")
    assert_verdict(program, "read before landing")


@pytest.mark.parametrize(
    ("op", "other"), [("xori", "%p{i}"), slow("andi", "%q{i}"), slow("ori", "%p0")]
)
@pytest.mark.slow
def test_a_long_chain_of_logic_gets_its_answer(op, other):
    length = 1200
    chain = (
        f'%q{i} = "test.op"() : () -> i1\n%p{i + 1} = arith.{op} {other.format(i=i)}, %p{i} : i1'
        for i in range(length)
    )
    start = lines(BUFFER, '%p0 = "test.op"() : () -> i1', *chain, FILL)
    branch = f"scf.if %p{length} {{ sched.barrier }}"
    assert_verdict(function(start, branch, "sched.barrier", USE), None)
    assert_verdict(function(start, branch, USE + HERE), "read before landing")


@pytest.mark.parametrize("slots", [1, 2, 3, 8])
@pytest.mark.parametrize("flat_side", [0, 1])
@pytest.mark.parametrize(("inner", "agree"), [(4, True), (3, False), (5, False)])
def test_one_loop_may_face_a_nest(slots, flat_side, inner, agree):
    bodies = [body.replace("%at", "%own") for body in (PRODUCER, CONSUMER)]
    nest = lines(
        "%last = scf.for %o = %c0 to %n step %c1 iter_args(%from = %at) -> (!sched.cursor) {",
        counted_loop("for", bodies[1 - flat_side], upper=f"%c{inner}").replace("%at", "%from"),
        "scf.yield %end : !sched.cursor }",
    )
    flat = counted_loop("for", bodies[flat_side], upper="%all")
    program = kernel(
        lines(RING.replace("2", str(slots)), constants(0, 3, 4, 5)),
        "%all = arith.muli %n, %c4 : index",
        role(flat_side, flat),
        role(1 - flat_side, nest),
    )
    if agree:
        after("sched-verify", program)
    else:
        with pytest.raises(Error, match="deadlock"):
            after("sched-verify", program)


@pytest.mark.filterwarnings("error")
def test_a_loop_that_only_sums_partial_results_adds_no_paths(monkeypatch):
    """Its step is known only at run time."""
    monkeypatch.setenv("LOWDIALECT_MAX_CHECKED_STEPS", "20000")
    options = "target=sm_90a split_k=4 tile=128,128,64 until=sched"
    module = after(f"low-compile{{{options}}}", source((4096, 4096, 4096), out="f32"))
    assert "sched.gather" in str(module) and "partly_checked" not in str(module)
