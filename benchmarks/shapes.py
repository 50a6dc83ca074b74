"""Seeded matmul shapes from the layers of real language models."""

import random

# Hidden size, feed-forward size, and the width of the fused query, key and value projection.
MODELS = {
    "BERT base": (768, 3072, 2304),
    "BERT large": (1024, 4096, 3072),
    "GPT-2 XL": (1600, 6400, 4800),
    "Gemma 2B": (2048, 16384, 2560),
    "Phi-2": (2560, 10240, 7680),
    "Phi-3 mini": (3072, 8192, 9216),
    "Qwen2 7B": (3584, 18944, 4608),
    "Llama 2 7B": (4096, 11008, 12288),
    "Llama 3 8B": (4096, 14336, 6144),
    "Llama 2 13B": (5120, 13824, 15360),
    "Llama 3 70B": (8192, 28672, 10240),
}
TOKENS = (1, 8, 16, 32, 64, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3000, 4096, 8192)


def model_shapes() -> list[tuple[int, int, int]]:
    """Every (M, N, K) once, in one fixed random order.

    The first `HELD_OUT` are for judging the planner. It is fitted only to the others.
    """
    shapes = {
        (tokens, n, k)
        for hidden, wide, fused in MODELS.values()
        for n, k in ((fused, hidden), (hidden, hidden), (wide, hidden), (hidden, wide))
        for tokens in TOKENS
    }
    return random.Random(0).sample(sorted(shapes), len(shapes))


HELD_OUT = 20
