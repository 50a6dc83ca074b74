"""Time lowtools.attention against cuDNN and PyTorch's flash kernel, in one run. Needs PyTorch.

python benchmarks/attention.py
python benchmarks/attention.py --lengths 4096 --head-dim 64 --variant 'tile=192x128x64'
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial

import torch
from matmul import DTYPES, add_variant_flag, print_line, status_of
from timing import Arguments, Launch, Timing, argument_sets, race
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import lowtools

BASELINE = "cuDNN"
LENGTHS = (1024, 2048, 4096, 8192, 16384)
Outcomes = dict[str, Timing | Exception]


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--lengths", nargs="+", type=int, default=LENGTHS)
    add("--batch", type=int, default=4)
    add("--heads", type=int, default=16)
    add("--head-dim", "--depth", type=int, choices=(64, 128), default=128)
    add("--dtype", choices=DTYPES, default="bf16")
    add_variant_flag(parser)
    return parser.parse_args()


def ours(q: Tensor, k: Tensor, v: Tensor, out: Tensor, causal: bool, **options: object) -> None:
    lowtools.attention(q, k, v, causal, out=out, **options)


def pytorch(
    backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, out: Tensor, causal: bool
) -> Tensor:
    """It cannot write into `out`, and a copy would slow it, so its own result is checked."""
    with sdpa_kernel(backend):
        return scaled_dot_product_attention(q, k, v, is_causal=causal)


def reference(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    """In float32, a head at a time."""
    out = torch.empty_like(q, dtype=torch.float32)
    hidden = torch.full(2 * [q.shape[2]], causal, device=q.device).triu_(1)
    for head in zip(*(each.flatten(0, 1) for each in (q, k, v, out)), strict=True):
        scores = head[0].float() @ head[1].float().T * q.shape[3] ** -0.5
        head[3].copy_(scores.masked_fill_(hidden, -torch.inf).softmax(-1) @ head[2].float())
    return out


def measure(
    contenders: dict[str, Callable[..., object]], shape: list[int], dtype: str, causal: bool
) -> Outcomes:
    def operands() -> Arguments:
        return tuple(torch.randn(shape, device="cuda", dtype=DTYPES[dtype]) for _ in range(4))

    torch.manual_seed(0)
    bound: dict[str, Launch] = {n: partial(run, causal=causal) for n, run in contenders.items()}
    return race(bound, argument_sets(operands), partial(reference, causal=causal))


def cell(outcomes: Outcomes, name: str, operations: float) -> str:
    outcome = outcomes[name]
    baseline = outcomes[BASELINE]
    if isinstance(outcome, Exception):
        print(f"{name}: {str(outcome)[:400]}", file=sys.stderr)
        return status_of(outcome)
    speed = f"{operations / outcome.seconds / 1e12:.1f}"
    if name == BASELINE or isinstance(baseline, Exception):
        return speed
    return f"{speed} {baseline.seconds / outcome.seconds:5.3f}x"


def main() -> int:
    flags = parse_flags()
    if not torch.cuda.is_available():
        sys.exit("error: this benchmark needs an NVIDIA GPU and a CUDA build of PyTorch")
    torch.set_float32_matmul_precision("highest")  # The reference must not use TF32.
    variants = {f"v{number}": options for number, options in enumerate(flags.variant, start=1)}
    contenders: dict[str, Callable[..., object]] = {
        BASELINE: partial(pytorch, SDPBackend.CUDNN_ATTENTION),
        "ours": ours,
        **{name: partial(ours, **options) for name, options in variants.items()},
        "flash": partial(pytorch, SDPBackend.FLASH_ATTENTION),
    }
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {flags.dtype}, batch "
        f"{flags.batch}, {flags.heads} heads of {flags.head_dim}: TFLOP/s and ratio to {BASELINE}"
    )
    for name, options in variants.items():
        print(f"{name}: {' '.join(f'{key}={value}' for key, value in options.items())}")
    print_line("length", list(contenders))
    passed = True
    for causal in (False, True):
        for length in flags.lengths:
            shape = [flags.batch, flags.heads, length, flags.head_dim]
            outcomes = measure(contenders, shape, flags.dtype, causal)
            # Two products of two operations a term; by custom, a causal mask counts as half.
            operations = 4 * flags.batch * flags.heads * length**2 * flags.head_dim / (1 + causal)
            cells = [cell(outcomes, name, operations) for name in contenders]
            print_line(f"{length}{' causal' * causal}", cells)
            passed &= isinstance(outcomes["ours"], Timing)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
