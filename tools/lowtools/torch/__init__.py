"""lowdialect in PyTorch. Importing this registers the operators of `torch.ops.lowdialect`."""

from lowtools.torch import gradients, kernels
from lowtools.torch.compiler import backend

__all__ = ["backend"]

gradients.register()
kernels.register()
