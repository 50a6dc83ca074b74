"""The code of docs/fragment-builder.md runs, and checks itself against NumPy."""

import numpy as np

from manual import snippets


def test_the_page_runs():
    names = {}
    for block in snippets("fragment-builder.md", "python"):
        exec(block, names)
    np.testing.assert_allclose(names["out"].sum(axis=1), 1, rtol=1e-5)
