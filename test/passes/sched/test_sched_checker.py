"""Each thing that `sched-verify` refuses. A fault is at the line that ends in `// here`."""

import pytest

from lowdialect.errors import Error
from schedules import after

BUFFER = "sched.buffer @b {slots = 1}"
RING = 'sched.buffer @b {slots = 2}\nsched.ring @r {buffers = ["b"]}'
FILL, USE = 'sched.op "fill" writes @b[%at] <tag = 0>', 'sched.op "use" reads @b[%at] <tag = 0>'
BULK = FILL.replace(">", ", engine = bulk_load>")
HERE = "  // here"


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
    "hand-over before landing": kernel(
        RING, role(0, ring("acquire commit", FILL.replace(">", ", vm_cost = 1>"), mark="commit"))
    ),
    "one arrival too many": kernel(
        RING, role(0, PRODUCER, ring("acquire commit", mark="commit")), role(1, CONSUMER)
    ),
    "deadlock: .* look for a missing or late sched.commit @r": kernel(
        RING, role(0, PRODUCER), role(1, ring("await release", at="%at + 1", mark="await"))
    ),
    "can run a lap ahead": kernel(
        SIGNALS.replace("}", ", exclusive = true}"),
        role(0, ring("acquire commit"), ring("acquire commit", at="%at + 1")),
        role(
            1,
            "%team = sched.team_id\n%own = sched.advance %at by %team",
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
    # What the replay of one block takes for granted.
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
