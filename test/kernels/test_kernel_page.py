"""The code of docs/writing-a-kernel.md runs, and checks itself against NumPy."""

import re
from pathlib import Path

import numpy as np

PAGE = Path(__file__).parents[2] / "docs" / "writing-a-kernel.md"


def test_the_page_runs():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(block, names)
    np.testing.assert_allclose(names["out"].sum(axis=1), 1, rtol=1e-5)
