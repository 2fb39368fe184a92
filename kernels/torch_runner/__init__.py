"""Measures library kernels through PyTorch, for `tilecast validate`. The protocol is in docs/runners.md."""
