"""A handle on device memory."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """A C-contiguous array on a device. It has no way to read an element: every copy goes through `Device`."""

    owner: object  # the allocation, which lives as long as any view of it
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int | slice) -> "DeviceArray":
        """A view along the first axis. Kernels ignore strides, so no view that has them can be made."""
        if not isinstance(index, int | np.integer | slice):
            raise TypeError(f"Only a view along the first axis is contiguous, not one indexed by {index!r}.")
        chosen = range(len(self))[index]
        inner = self.shape[1:]
        stride = math.prod(inner) * self.dtype.itemsize
        if isinstance(chosen, int):
            return DeviceArray(self.owner, self.address + chosen * stride, inner, self.dtype)
        if chosen.step != 1:
            raise TypeError(f"A view with a step of {chosen.step} is not contiguous.")
        return DeviceArray(self.owner, self.address + chosen.start * stride, (len(chosen), *inner), self.dtype)

    def reshape(self, *shape: int) -> "DeviceArray":
        if math.prod(shape) != self.size:
            raise ValueError(f"An array of shape {self.shape} cannot take the shape {shape}.")
        return replace(self, shape=shape)

    def part(self, first_byte: int, shape: tuple[int, ...], dtype: DTypeLike) -> "DeviceArray":
        """Some of these bytes, seen as another array."""
        view = DeviceArray(self.owner, self.address + first_byte, shape, np.dtype(dtype))
        if not 0 <= first_byte <= self.nbytes - view.nbytes or view.address % view.dtype.itemsize:
            raise ValueError(
                f"{view.dtype} {shape} is misaligned or does not fit at byte {first_byte} of {self.nbytes}."
            )
        return view

    def __array__(self, *args: object, **options: object) -> None:
        raise TypeError("Device memory cannot be read on the host; download it first.")
