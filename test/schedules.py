"""Running the `sched` passes on text, and damaging what they give."""

from contextlib import contextmanager

from lowdialect import sched
from lowdialect.algorithms.op_desc import Queue
from lowdialect.errors import Error
from lowdialect.sched.sync import RingStepOp
from lowpasses.sched.verify import VerifyPass
from lowtools import text
from products import source

UNIFORM, SPECIALISED = "target=sm_80 warps=2,2 grid=1,1", "target=sm_90a warps=4,1"
STRUCTURES = {
    **{
        f"multistage-{depth}": f"{UNIFORM} tile=64,64,32 structure=multistage stages={depth}"
        for depth in (2, 3, 5)
    },
    "single-buffer": f"{UNIFORM} tile=64,64,32 structure=single_buffer stages=1",
    "through-registers": f"{UNIFORM} tile=64,64,32 structure=multistage stages=2 align=2",
    "four-wave": f"{UNIFORM} tile=64,64,32 structure=four_wave stages=2",
    "ping-pong": "target=sm_80 warps=2,4 grid=1,1 tile=64,128,32 structure=ping_pong stages=2",
    "cluster": f"{SPECIALISED} tile=64,64,32 stages=3 cluster=2,1,1 grid=1,2",
    "dynamic": f"{SPECIALISED} tile=64,64,32 stages=3 cluster=2,1,1 grid=2,1 schedule=dynamic",
    "alternate": f"{SPECIALISED} tile=64,64,32 stages=3 cluster=1,1,1 grid=1,1 alternate=true",
}
STRUCTURES = {
    name: options + " split_k=1" + " schedule=grouped" * ("schedule" not in options)
    for name, options in STRUCTURES.items()
}


def after(pipeline, program):
    module = text.parse(program, "test.mlir")
    text.run_pipeline(module, pipeline)
    return module


def generated(structure, shape=(256, 128, 64)):
    """A finished schedule whose K is known only at run time."""
    options = STRUCTURES[structure]
    return after(f"low-compile{{{options} until=sched}}", source(shape, dynamic="k"))


def fault(module):
    """What the checker says, or None."""
    try:
        VerifyPass().apply(None, module)
    except Error as error:
        return error.message
    return None


def mutations(module):
    """(op, what replaces it) for each deletion, and each count weakened by one."""
    kinds = sched.WaitOp | sched.BarrierOp | sched.ProxyFenceOp | RingStepOp
    for op in [op for op in module.walk() if isinstance(op, kinds)]:
        yield op, None
        if isinstance(op, sched.WaitOp):
            yield op, sched.WaitOp(Queue(op.queue), op.pending.value.data + 1)


@contextmanager
def mutated(op, replacement):
    block, following = op.parent, op.next_op
    op.detach()

    def put(each):
        block.add_op(each) if following is None else block.insert_op_before(each, following)

    if replacement is not None:
        put(replacement)
    yield
    if replacement is not None:
        replacement.detach()
    put(op)
