"""Imported kernels that we emit again give the bits that Triton's own code gives."""

import numpy as np
import pytest

import lowtools

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

from triton_cases import CASES, compiled  # noqa: E402

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]

ANYWHERE = ("plain", "plain tf32", "attention", "f16 rows", "bf16 rows", "i8 scan", "i64 scan")
KERNELS = [
    *((name, capability) for name in ANYWHERE for capability in (80, 90)),
    ("small tma", 80),
    *(("plain i8", capability) for capability in (80, 90, 100)),
    ("plain fp8", 89),
    *((name, 90) for name in ("plain fp8", "tma", "own maps", "tma attention")),
    *((name, 100) for name in ("plain", "tma", "attention 128", "plain fp8", "plain tf32")),
]


def on_gpu(case):
    """The case's arguments, with floats that round in place of its small integers."""
    generator = np.random.default_rng(0)
    for index, value in enumerate(case.arguments):
        if not isinstance(value, np.ndarray):
            yield value
            continue
        if value.dtype.kind != "i" and index not in case.expected:
            value = generator.normal(size=value.shape).astype(value.dtype)
        yield torch.from_numpy(value.view(np.uint8)).cuda().view(getattr(torch, value.dtype.name))


def launch_by_triton(kernel, case, arguments):
    described = [
        TensorDescriptor.from_tensor(tensor, list(block))
        for tensor, (block, _) in zip(arguments, case.blocks, strict=False)
    ]
    if kernel.metadata.target.arch < 90:  # Its cubin is for another GPU, but its PTX is portable.
        kernel.kernel = kernel.asm["ptx"].encode() + b"\0"
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8, device="cuda"))
    rest = *arguments[len(described) :], *case.constants.values()
    kernel[(*case.grid, 1, 1)[:3]](*described, *rest)


@pytest.mark.parametrize(("name", "capability"), KERNELS)
def test_an_imported_kernel_gives_tritons_bits(name, capability):
    major, minor = torch.cuda.get_device_capability()
    own = 10 * major + minor
    if capability != own and capability >= min(own, 90):
        pytest.skip(f"needs a GPU that runs sm_{capability}")
    case = CASES[name]()
    theirs, ours = list(on_gpu(case)), list(on_gpu(case))
    launch_by_triton(compiled(name, capability), case, theirs)
    lowtools.from_triton(compiled(name, capability))(*ours, grid=case.grid)
    for index in case.expected:
        assert theirs[index].view(torch.uint8).any()
        assert torch.equal(ours[index].view(torch.uint8), theirs[index].view(torch.uint8))
