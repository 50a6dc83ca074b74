"""Kernels in the tile language give on a GPU what NumPy and the evaluator do."""

import numpy as np
import pytest

import lowtools
import tile_programs
from example_kernels import CALLS
from lowtools.runtime.arrays import DeviceArray

pytestmark = pytest.mark.gpu


def on_gpu(kernel, *arguments, **constants):
    copies = [DeviceArray(each) if isinstance(each, np.ndarray) else each for each in arguments]
    kernel(*copies, **constants)
    for copy in copies:
        if isinstance(copy, DeviceArray):
            copy.copy_back()


@pytest.mark.parametrize("target", ["sm_90a", "sm_80"])
@pytest.mark.parametrize("call", CALLS)
def test_an_example_kernel_is_right_at_ragged_sizes(call, target):
    call().check(on_gpu, target=target)


@pytest.mark.parametrize("seed", range(64))
def test_a_random_program_agrees_with_the_evaluator(seed):
    program = tile_programs.generate(seed)
    kernel = lowtools.compile(program.text, target="sm_90a", align=program.align)
    program.check(lambda *arguments: on_gpu(kernel, *arguments))
