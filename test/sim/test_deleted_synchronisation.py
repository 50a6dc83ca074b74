"""A compiled kernel, less one wait, barrier or fence, fails with the ops and their lines named."""

import re
from functools import cache

import pytest

import lowtools
from lowdialect import low
from lowdialect.sim import Fault, Settings
from lowtools import text
from products import check, compiled

_HOPPER = "target=sm_90a tile=64,32,16 warps=4,1 stages=2 "
_WHOLE_TILES = _HOPPER + "schedule=grouped split_k=1 "
_BLACKWELL = "target=sm_100a tile=128,16,16 stages=1 schedule=grouped split_k=1 "
KERNELS = {
    "tensor": ((8, 48, 16), _BLACKWELL + "cluster=1,1,1 grid=1,1"),
    "pair": ((136, 48, 16), _BLACKWELL + "cluster=2,1,1 grid=1,2"),
    "persistent": ((128, 32, 80), _WHOLE_TILES + "cluster=1,1,1 grid=1,1"),
    "cluster": ((256, 32, 48), _WHOLE_TILES + "cluster=2,1,1 grid=1,2"),
    "split_k": ((64, 32, 64), _HOPPER + "cluster=1,1,1 schedule=grouped split_k=2 grid=2,1"),
    "stream_k": ((64, 32, 256), _HOPPER + "cluster=1,1,1 schedule=stream_k grid=2,1"),
    "multistage": (
        (64, 32, 192),
        "target=sm_80 structure=multistage tile=32,32,32 warps=2,1 stages=3 schedule=grouped "
        "grid=1,1 split_k=1",
    ),
}


@cache
def finished_text(name):
    return text.print_ir(compiled(*KERNELS[name]).module)


def in_loop(op):
    while (op := op.parent_op()) is not None:
        if isinstance(op, low.ForOp):
            return True
    return False


def in_loader(op):
    """Whether the role that `op` belongs to starts the loads."""
    while not isinstance(op.parent_op().parent_op(), low.KernelDefOp):
        op = op.parent_op()
    return any("tma.load" in getattr(other, "key", "") for other in op.parent.walk())


def waits_for_empty(op):
    return in_loader(op) and in_loop(op)


def drains(op):
    return in_loader(op) and not in_loop(op)


def waits_for_full(op):
    return not in_loader(op)


def precedes(key):
    """For a wait on a ring that tensor memory takes part in: what it lets go ahead."""

    def test(op):
        for other in op.parent.walk():
            name = getattr(other, "key", "")
            if op.is_before_in_block(op.parent.find_ancestor_op_in_block(other)) and re.match(
                r"nvptx.(mbarrier.wait|tcgen05.(mma|ld)|tma.load)", name
            ):
                return name.startswith(f"nvptx.{key}")
        return False

    return test


def frees(op):
    return follows("tcgen05.fence.before_thread_sync")(op) and not any(
        "tcgen05.alloc" in getattr(other, "key", "") for other in op.prev_op.prev_op.walk()
    )


def retires_accumulators(op):
    return bool(op.results)


def follows(key):
    return lambda op: getattr(op.prev_op, "key", None) == f"nvptx.{key}"


def opposite(test):
    return lambda op: not test(op)


def anywhere(op):
    return True


def without(name, key, where):
    module = text.parse(finished_text(name), "kernel.loom")
    doomed = [op for op in module.walk() if getattr(op, "key", "") == f"nvptx.{key}" and where(op)]
    assert doomed
    for op in doomed:
        # Without its poll, a warp takes the count that it wanted for the count that it saw.
        operands = op.operands[1:] if key == "poll.ge.u32" else op.operands
        for result, operand in zip(op.results, operands, strict=False):
            result.replace_all_uses_with(operand)
        op.detach()
        op.erase()
    return lowtools.compile(module)


# The kernel, what to delete, the complaint, and the ops that it must name.
DELETIONS = {
    "wait on full": ("persistent", "mbarrier.wait", waits_for_full, "race", "wgmma tma.load"),
    "wait on empty": ("persistent", "mbarrier.wait", waits_for_empty, "race", "tma.load"),
    "drain": ("cluster", "mbarrier.wait", drains, "can exit", "mbarrier.arrive.cluster"),
    "barrier after init": ("persistent", "bar.sync", anywhere, "race", "mbarrier.init"),
    "cluster barrier": ("cluster", "barrier.cluster.wait", anywhere, "race", "mbarrier.init"),
    "cluster arrival": (
        *("cluster", "barrier.cluster.arrive.relaxed", anywhere),
        *("has not arrived", "barrier.cluster.wait"),
    ),
    # The cluster's arrival is relaxed, so only this fence publishes the barriers.
    "init fence": ("cluster", "fence.mbarrier_init", anywhere, "race", "mbarrier.init"),
    "wgmma fence": ("persistent", "wgmma.fence", anywhere, "needs an nvptx.wgmma.fence", "wgmma"),
    "wgmma commit": ("persistent", "wgmma.commit_group", anywhere, "no wait has covered", "wgmma"),
    "wgmma wait before a release": (
        *("persistent", "wgmma.wait_group", opposite(retires_accumulators)),
        *("race", "tma.load wgmma"),
    ),
    "wgmma wait before the epilogue": (
        *("persistent", "wgmma.wait_group", retires_accumulators),
        *("no wait has covered", "cvt wgmma"),
    ),
    "proxy fence": ("persistent", "fence.proxy.async", anywhere, "no fence", "tma.store stmatrix"),
    "named barrier before a store": (
        *("persistent", "bar.sync.named", follows("fence.proxy.async")),
        *("race", "tma.store stmatrix"),
    ),
    "named barrier before reuse": (
        *("persistent", "bar.sync.named", opposite(follows("fence.proxy.async"))),
        *("race", "tma.store stmatrix"),
    ),
    "store wait before reuse": (
        *("persistent", "tma.store.wait_group", in_loop),
        *("race", "tma.store stmatrix"),
    ),
    "store wait before exit": (
        *("persistent", "tma.store.wait_group", opposite(in_loop)),
        *("can exit", "tma.store"),
    ),
    "release": ("persistent", "mbarrier.arrive", anywhere, "deadlock", "mbarrier.wait"),
    "cp.async wait": ("multistage", "cp.async.wait_group", anywhere, "race", "ldmatrix cp.async"),
    "block barrier": ("multistage", "bar.sync", anywhere, "race", "ldmatrix cp.async"),
    "wait for operands": (
        *("tensor", "mbarrier.wait", precedes("tcgen05.mma")),
        *("race", "tcgen05.mma tma.load"),
    ),
    "wait for a stage": ("pair", "mbarrier.wait", precedes("tma.load"), "race", "tma.load"),
    "wait for a sum": (
        "tensor",
        "mbarrier.wait",
        precedes("tcgen05.ld"),
        "race|nothing",
        "tcgen05.ld",
    ),
    "wait for an accumulator": (
        *("pair", "mbarrier.wait", precedes("mbarrier.wait")),
        *("race|too many", "tcgen05"),
    ),
    "wait for a load": ("tensor", "tcgen05.wait.ld", anywhere, "no wait has covered", "tcgen05.ld"),
    "commit": ("tensor", "tcgen05.commit", anywhere, "deadlock", "mbarrier.wait"),
    "barrier before freeing": ("tensor", "bar.sync", frees, "race|not allocated", "tcgen05"),
    "poll of split-K": ("split_k", "poll.ge.u32", anywhere, "race", "ld.global st.global"),
    "poll of stream-K": ("stream_k", "poll.ge.u32", anywhere, "race", "ld.global st.global"),
}


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.every_other
def test_the_whole_kernel_is_right(name):
    check(lowtools.compile(finished_text(name)), KERNELS[name][0])


@pytest.mark.parametrize("kind", DELETIONS)
@pytest.mark.every_other
def test_a_deletion_is_reported_whatever_the_order_of_warps(kind):
    name, key, where, complaint, culprits = DELETIONS[kind]
    kernel, lines = without(name, key, where), finished_text(name).splitlines()
    with pytest.raises(Fault, match=complaint) as caught:
        check(kernel, KERNELS[name][0])
    places = [caught.value.position, *(place for place, _ in caught.value.notes)]
    blamed = "\n".join(lines[place.line - 1] for place in places)
    assert re.search(r"warp [\d, ]+ of block", str(caught.value))
    for culprit in culprits.split():
        assert f"nvptx.{culprit}" in str(caught.value)
        assert culprit.replace(".", "_") in blamed
    for seed in range(2):
        with pytest.raises(Fault):
            check(kernel, KERNELS[name][0], seeded(kernel, seed))


def seeded(kernel, seed):
    return lambda *arrays: kernel.simulate(*arrays, settings=Settings(seed=seed))
