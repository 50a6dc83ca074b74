"""The hand-written examples, on the GPU."""

import pytest

import lowtools
from examples.hand_written import EXAMPLES, check_row_sums, check_saxpy

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs a GPU", allow_module_level=True)


def send(array):
    return torch.from_numpy(array).cuda()


def fetch(tensor):
    return tensor.cpu().numpy()


@pytest.mark.parametrize("n", [0, 1, 300, 1_000_003])
def test_saxpy(n):
    check_saxpy(n, send, fetch)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 77), (1000, 4099)])
def test_row_sums(rows, columns):
    check_row_sums(rows, columns, send, fetch)


def test_each_launch_checks_the_predicates():
    kernel, data = lowtools.compile(EXAMPLES / "row_sums.loom"), torch.ones(4, device="cuda")
    accumulators = torch.zeros(1, device="cuda")
    kernel(data, accumulators, 4, grid=[1])
    with pytest.raises(lowtools.Error, match="%columns = 0 breaks `where range"):
        kernel(data, accumulators, 0, grid=[1])
    assert accumulators.item() == 4
