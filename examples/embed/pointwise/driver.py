"""The two commands. lowdialect's dialects, passes and formats arrive through its entry point."""

import sys
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.xdsl_opt_main import xDSLOptMain

import lowtools
from lowdialect.targets import register_descriptor_set
from lowtools import text
from pointwise.dialect import Pointwise
from pointwise.instructions import INSTRUCTIONS
from pointwise.lowering import THREADS, ToLowPass


class PointwiseOpt(xDSLOptMain):
    def register_all_dialects(self) -> None:
        super().register_all_dialects()
        self.ctx.register_dialect(Pointwise.name, lambda: Pointwise)

    def register_all_passes(self) -> None:
        super().register_all_passes()
        self.register_pass(ToLowPass.name, lambda: ToLowPass)


def optimise() -> None:
    """`pointwise-opt`, with the flags of `xdsl-opt`."""
    register_descriptor_set(INSTRUCTIONS)
    PointwiseOpt().run()


def run() -> None:
    """`pointwise-run FILE 1,2,3 4,5,6` simulates the file's function and prints its results."""
    parser = ArgumentParser(description=run.__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("arrays", type=numbers, nargs="+")
    flags = parser.parse_args()
    register_descriptor_set(INSTRUCTIONS)
    try:
        for result in simulate(flags.file, flags.arrays):
            print(*result, sep=",")
    except lowtools.Error as error:
        sys.exit(str(error))


def numbers(listed: str) -> np.ndarray:
    return np.array(listed.split(","), np.float32)


def simulate(path: Path, inputs: list[np.ndarray]) -> list[np.ndarray]:
    ctx = text.new_context()
    ctx.load_dialect(Pointwise)
    module = text.parse(text.read_source(path), str(path), ctx)
    text.verify(module)
    functions = [op for op in module.ops if isinstance(op, FuncOp)]
    outputs = [np.empty_like(inputs[0]) for each in functions for _ in each.function_type.outputs]
    ToLowPass().apply(ctx, module)
    length = len(inputs[0])
    lowtools.compile(module)(*inputs, *outputs, length, grid=[-(-length // THREADS)])
    return outputs
