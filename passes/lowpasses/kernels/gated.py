"""Two products of one input, of which the first gates the second."""

from typing import Any

from lowpasses.builder import language as ll
from lowpasses.kernels.activations import ACTIVATIONS


def gated_matmul(x: Any, w_gate: Any, w_up: Any, out: Any, *, activation: str) -> None:
    for m, n in ll.grid(x.shape[0], w_gate.shape[1]):
        gate = ll.zeros((m, n))
        up = ll.zeros((m, n))
        for k in ll.tiles(w_gate.shape[0]):
            rows = x[m, k]
            gate += rows @ w_gate[k, n]
            up += rows @ w_up[k, n]
        out[m, n] = ACTIVATIONS[activation](gate) * up
