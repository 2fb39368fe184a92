"""Predicts, ranks, tunes and records Triton kernels, from their own code.

Importing this package needs neither Triton nor PyTorch. Only `autotune` and `record` need a GPU, to run the kernels on.
"""

from ._autotune import autotune
from ._export import export
from ._perf_model import perf_model
from ._predict import predict, rank
from ._record import Recording, record

__all__ = ["Recording", "autotune", "export", "perf_model", "predict", "rank", "record"]
