"""A kernel that zeroes workspace counters.

A memset would do, but it is no kernel, so neither it nor the launch after it could overlap the
work before.
"""

from functools import cache

from lowdialect import low
from lowdialect.locking import serialized
from lowdialect.targets.chips import target_named
from lowtools.runtime.image import Image

THREADS = 128


@cache
@serialized
def clearing_image(target: str) -> Image:
    """Takes the counters' address, and how many words they have."""
    word = low.reg("nvptx.b32")
    table = target_named(target).descriptor_set
    b = low.FunctionBuilder.kernel("clear", table, {"words": word}, workgroup_size=(THREADS, 1, 1))
    counters = b.resource(0, low.reg("nvptx.b64"))
    b.op("nvptx.griddepcontrol.launch_dependents")
    b.op("nvptx.griddepcontrol.wait")
    zero, four, stride = (b.const("nvptx.mov.b32", value) for value in (0, 4, THREADS))
    with b.for_(b.live_in("nvptx.tid.x"), b.arguments[0], stride) as loop:
        b.op(
            "nvptx.st.global.b32",
            b.value("nvptx.mad.wide.s32", loop.induction, four, counters),
            zero,
        )
    b.return_()
    assert isinstance(b.function, low.KernelDefOp)
    return Image.of(b.function)
