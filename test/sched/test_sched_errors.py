"""What the parsers and verifiers of `sched` refuse. Each fault is on the text's last line."""

import pytest

from lowdialect.errors import Error
from lowtools import text

ACC = "!sched.fragment<16x16xf32, acc>"
LHS = "!sched.fragment<16x16xf16, lhs>"
VALUES = f"""
%x, %i, %at, %acc, %lhs = "test.op"() : () -> (memref<4x4xf16>, index, !sched.cursor, {ACC}, {LHS})
"""
LAUNCH = 'target = "sm_80", grid = [1, 1], axes = [], align = []'


def kernel(attributes=LAUNCH, arguments="", body=""):
    return f"sched.kernel @k({arguments}) attributes {{{attributes}}} {{{body}}}"


def role(attributes):
    return kernel(body=f"sched.role @r attributes {{{attributes}}} {{}}")


def attribute(spelling):
    return f'"test.op"() {{a = {spelling}}} : () -> ()'


FAULTS = {
    "sched.op <stage = 1>": "a descriptor needs a tag",
    "sched.op <tag = 0, tag = 1>": "tag is given twice",
    "sched.op <tag = 0, latncy = 1>": "unknown field latncy; did you mean latency",
    "sched.op <tag = 0, resource = gpu>": "unknown resource gpu",
    '"test.op"() {sched.desc = #sched.desc<tag = 0, queue = q>} : () -> ()': "unknown queue q",
    "sched.op <tag = 256>": "tag 256 is out of range",
    "sched.op <tag = 0, latency = -1>": "-1 is out of range; use 0 to 2147483647",
    "sched.op <tag = 0, channel = -2>": "use -1 to",
    "sched.op <tag = 128>": "tag 128 is reserved; write sched.barrier",
    'sched.op "x"': "sched.op needs a descriptor",
    "sched.op {sched.desc = 1}": "sched.desc must be a #sched.desc",
    "sched.op {sched.name = 1} <tag = 0>": "sched.name must be a string",
    "sched.op {sched.access = [1]} <tag = 0>": "must be a list of #sched.access",
    "sched.op {sched.access = [#sched.access<read @a, cursor = 0>]} <tag = 0>": "uses cursor 0",
    "sched.op(%later) <tag = 0>": "%later is not defined here",
    "sched.op(1) <tag = 0>": "expected an operand",
    "sched.op reads @a[%i] <tag = 0>": "a position needs a !sched.cursor, not index",
    "sched.op reads @a[%at + 9999999999] <tag = 0>": "9999999999 is out of range",
    attribute("#sched.access<change @a>"): "unknown access change",
    attribute("#sched.access<read @a, offset = -1>"): "the offset is a slot; use 0 or more",
    attribute("#sched.access<read @a, part = 0, part = 1>"): "part is given twice",
    attribute('#sched.edge<"a" -> "b", true>'): "unknown kind of edge",
    attribute('#sched.edge<"a" -> "b", flow, distance = -1>'): "-1 is out of range",
    attribute("#sched.tile<4xf16>"): "a tile has two static sizes",
    attribute("#sched.tile<?x4xf16>"): "a tile has two static sizes",
    attribute("#sched.tile<4x4097xf16>"): "a tile's side is at most 4096",
    attribute("#sched.tile<4x4xi3>"): "i3",
    attribute("!sched.fragment<4x4xf16, sum>"): "unknown use sum",
    "sched.copy(%x[%i, %i])": "sched.copy is written `sched.copy(%array[%i, %j]) writes",
    "sched.copy(%x[%i]) writes @a[0]": "an array of rank 2 takes 2 indices, not 1",
    "sched.copy(%x[%i, %i]) writes @a[0] {axes = [0, 0]}": "are not two axes of an array",
    'sched.copy(%x[%i, %i]) writes @a[0] {multicast = "z"}': "multicast of sched.copy must be one",
    "sched.copy_out(%x[%i, %i]) writes @a[0]": "sched.copy_out is written",
    "sched.read(%x[%i, %i])": "sched.read is written",
    "sched.write(%x[%i, %i])": "sched.write is written",
    f"%r = sched.load(%i) reads @a[0] : {LHS}": "sched.load is written",
    "sched.store(%i) writes @a[0]": "sched.store is written",
    f"%r = sched.mma(%acc, %lhs) : {ACC}": "sched.mma is written",
    f"%r = sched.mma(%lhs, %lhs, %lhs) : {LHS}": "takes an `acc` fragment and gives one",
    f"%r = sched.mma(%acc, %i, %lhs) reads @a[0] : {ACC}": "needs an rhs in shared memory",
    f"%r = sched.mma(%acc, %i, %i) reads @a[0] : {ACC}": "a buffer for each operand that is",
    f"%r = sched.mask(%acc, %acc) : {ACC}": "operand 'count' at position 1 does not verify",
    f"%c = arith.constant 8 : index\n%r = sched.zero_columns(%i, %i, %c) : {ACC}": "least width",
    "%r = sched.zero : f32": "sched.zero is written",
    f"%r = sched.slice(%acc) : {ACC}": "sched.slice is written",
    f"%r = sched.map(%lhs) : {ACC} {{^b(%e: f32): sched.yield %e : f32}}": "shape and layout",
    f"%r = sched.map(%acc) : {ACC} {{^b(%e: f32): sched.yield}}": "and yields one",
    "sched.share(%acc)": "sched.share is written",
    "sched.gather(%i, %i, %i)": "sched.gather is written",
    "sched.signal(%at)": "sched.signal is written",
    "sched.await_signals(%i)": "sched.await_signals is written",
    "sched.claim(%i, %i)": "sched.claim is written",
    "%r = sched.claimed reads @a[0] : index": "sched.claimed is written",
    "%r = sched.size %x[2] : memref<4x4xf16>": "has no axis 2",
    "%r = sched.block_id 2": "the grid has axes 0 and 1, not 2",
    "sched.await @r[0]": "a ring's position needs a cursor",
    "sched.wait vmcnt 0": "unknown queue vmcnt",
    "sched.wait vm -1": "-1 is out of range",
    '"sched.wait"() <{queue_name = "x", pending = 0}> : () -> ()': "unknown queue",
    '"sched.wait"() <{queue_name = "vm", pending = -1}> : () -> ()': "use 0 to wait for all",
    "sched.barrier {group = 2}": "there are wave groups 0 and 1, not 2",
    "sched.barrier {group = true}": "group must be an integer",
    "sched.set_prio 4": "a priority is from 0 to 3, not 4",
    "sched.group_barrier valu 1": "unknown class of instruction valu",
    "sched.group_barrier mma 0": "at least one instruction",
    "sched.cost <tag = 128>": "tag 128 takes no cost",
    "sched.cost <tag = 1>\nsched.cost <tag = 1>": "tag 1 has two costs",
    "sched.buffer @a {slots = 0}": "slots of sched.buffer is 0; it must be at least 1",
    'sched.buffer @a {scope = "grid"}': "scope of sched.buffer must be one of",
    "sched.ring @r": "a ring has either buffers or, to pass bare signals, slots",
    "sched.ring @r {slots = -1}": "it must be at least 1",
    "sched.role @r {}": "expects parent op 'sched.kernel'",
    kernel('target = "sm_80"'): "sched.kernel needs the attribute grid",
    kernel(LAUNCH.replace("[1, 1]", "[0, 1]")): "grid of sched.kernel is 0",
    kernel(f"{LAUNCH}, cluster = [1, 0]"): "cluster of sched.kernel is 0",
    kernel(arguments="%a: index"): "axes and align each need 1 items",
    kernel(
        'target = "", grid = [1, 1], axes = ["m"], align = [1]', "%a: memref<f32>"
    ): "need a memref",
    role("warps = [0, 1]"): "warps of sched.role is 0",
    role("first_warp = -1"): "may not be negative",
    role("teams = 99999999999"): "this role needs 99999999999 warps",
    role("staggered = true"): "a warpgroup of 1 has no two halves",
}


@pytest.mark.parametrize("line", FAULTS)
def test_refused(line):
    with pytest.raises(Error) as caught:
        text.verify(text.parse(program := VALUES + line))
    assert FAULTS[line] in caught.value.message
    assert caught.value.position.line == program.count("\n") + 1
