"""As much of a tensor as Triton and Tilecast look at, so that tests need no PyTorch."""

import math
from types import SimpleNamespace


class DType(str):
    @property
    def itemsize(self):
        return int("".join(filter(str.isdigit, self.split("_")[0])) or 8) // 8


class Tensor:
    """Dense, and a meta tensor unless it has `values`. With `inside`, it starts `offset` elements into that one."""

    def __init__(self, dtype, *shape, values=None, inside=None, offset=0):
        self.dtype, self.shape, self.values, self.offset = DType(f"torch.{dtype}"), shape, values, offset
        device = SimpleNamespace(type="meta" if values is None else "cpu")
        own = SimpleNamespace(device=device, _cdata=id(self), data_ptr=lambda: 256 * id(self))
        self.storage = inside.storage if inside else own
        self.zeroed = 0

    def untyped_storage(self):
        return self.storage

    def stride(self):
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def storage_offset(self):
        return self.offset

    def element_size(self):
        return self.dtype.itemsize

    def data_ptr(self):
        return self.storage.data_ptr() + self.offset * self.element_size()

    def as_strided(self, shape, strides):
        return SimpleNamespace(tolist=lambda: self.values[: shape[0] * strides[0]])

    def zero_(self):
        self.zeroed += 1
