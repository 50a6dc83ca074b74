"""Time matmuls of i8, of tf32, and of a batch of single rows, against PyTorch. Needs a GPU.

python benchmarks/matmul_types.py
python benchmarks/matmul_types.py tf32 --layouts kn --variant 'tile=128x128x32'
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from matmul import add_variant_flag
from timing import Arguments, Launch, Timing, argument_sets, race

import lowtools


class Duel(NamedTuple):
    peer: str
    theirs: Launch
    rows: tuple[int, ...]
    """The shape of `a`, but for K."""
    values: Callable[..., torch.Tensor]
    result: torch.dtype
    options: dict[str, object]


def cublas(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    """With TF32 allowed, which changes nothing for other types than f32."""
    torch.set_float32_matmul_precision("high")
    torch.matmul(a, b, out=out)
    torch.set_float32_matmul_precision("highest")


def int_mm(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    torch._int_mm(a, b, out=out)


SIDE = 4096
halves = partial(torch.randn, device="cuda", dtype=torch.bfloat16)
singles = partial(torch.randn, device="cuda")
integers = partial(torch.randint, -128, 128, device="cuda", dtype=torch.int8)
DUELS = {
    "batch": Duel("cuBLAS", cublas, (64, 1), halves, torch.bfloat16, {}),
    "i8": Duel("torch._int_mm", int_mm, (SIDE,), integers, torch.int32, {}),
    "tf32": Duel("cuBLAS", cublas, (SIDE,), singles, torch.float32, {"precision": "tf32"}),
}


def operands(duel: Duel, layout: str) -> Arguments:
    b = duel.values((SIDE, SIDE))
    out = torch.empty((*duel.rows, SIDE), device="cuda", dtype=duel.result)
    return duel.values((*duel.rows, SIDE)), b.T if layout == "nk" else b, out


def measure(duel: Duel, sets: list[Arguments], options: dict[str, object]) -> str:
    def ours(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
        lowtools.matmul(a, b, out, **duel.options | options)

    contenders = {duel.peer: duel.theirs, "ours": ours}
    peer, own = race(contenders, sets, lambda a, b: (a.double() @ b.double()).float()).values()
    if not (isinstance(peer, Timing) and isinstance(own, Timing)):
        return f"failed: {peer if isinstance(own, Timing) else own}"
    return (
        f"{duel.peer:13} {peer.seconds * 1e6:6.1f} us, ours {own.seconds * 1e6:6.1f} us, "
        f"{peer.seconds / own.seconds:.3f}x; errors {peer.relative_error:.1e} and "
        f"{own.relative_error:.1e}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("duels", nargs="*", help=f"of {', '.join(DUELS)}; left out, all")
    parser.add_argument(
        "--layouts", nargs="+", choices=["nk", "kn"], default=["nk", "kn"], help="how b is stored"
    )
    add_variant_flag(parser)
    flags = parser.parse_args()
    if unknown := set(flags.duels) - set(DUELS):
        parser.error(f"there is no {min(unknown)}; choose from {', '.join(DUELS)}")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    lines = []
    for name in flags.duels or DUELS:
        for layout in flags.layouts:
            sets = argument_sets(partial(operands, DUELS[name], layout))
            for options in [{}, *flags.variant]:
                lines.append(measure(DUELS[name], sets, options))
                print(f"{name:5} b {layout}  {lines[-1]} {options or ''}", flush=True)
    return any(line.startswith("failed") for line in lines)


if __name__ == "__main__":
    sys.exit(main())
