# SPDX-License-Identifier: MIT
"""Arrays in memory that the device can reach."""

from __future__ import annotations

import ctypes
import math
from ctypes import byref, c_void_p

import numpy as np
from numpy.typing import DTypeLike

from . import _dlpack
from ._cores import Core
from ._library import Error, c, check, error_of

Array = np.ndarray


def numpy_type(dtype: str) -> np.dtype:
    """NumPy has no bfloat16, so that travels as its bits."""
    return np.dtype("uint16" if dtype == "bfloat16" else dtype)


class Memory:
    """One of libvneuron's tensors. It is freed with its last reference, so never while in use."""

    def __init__(self, core: Core, place: int, dtype: np.dtype, shape: tuple[int, ...]) -> None:
        self.core, self.dtype, self.shape, self.handle = core, dtype, shape, c_void_p()
        self.size = math.prod(shape) * dtype.itemsize
        check(
            c.vneuron_tensor_alloc(core.machine, core.number, place, self.size, byref(self.handle))
        )

    def __del__(self) -> None:
        if self.handle and not self.core.is_inherited:
            c.vneuron_tensor_free(self.handle)
            self.core.table.sweep()

    def write(self, array: Array) -> None:
        packed = np.ascontiguousarray(array, self.dtype)
        if self.size:
            ctypes.memmove(c.vneuron_tensor_data(self.handle), packed.ctypes.data, self.size)

    def read(self) -> Array:
        if self.core.is_inherited:
            raise Error(
                "the tensor is on a core of the parent process; call numpy() before the fork"
            )
        check(c.vneuron_tensor_check(self.handle))
        array = np.empty(self.shape, self.dtype)
        if self.size:
            ctypes.memmove(array.ctypes.data, c.vneuron_tensor_data(self.handle), self.size)
        return array


class Lost:
    """Stands for memory that went with its core."""

    def __init__(self, loss: str, cause: Error) -> None:
        self.message, self.errno = f"{loss}: {cause}", cause.errno

    def read(self) -> Array:
        raise error_of(self.errno, self.message)


class Tensor:
    """An array that stays on the device between calls. It never changes.

    `Model.to_device` and `Model.run_on_device` make them. When their model detaches they move
    to the host, and they move back when they are next used.
    """

    def __init__(self, storage: Memory | Array) -> None:
        self._storage: Memory | Array | Lost = storage
        self.shape: tuple[int, ...] = storage.shape
        self.dtype: np.dtype = storage.dtype

    @property
    def on_device(self) -> bool:
        return isinstance(self._storage, Memory)

    def numpy(self) -> Array:
        """A copy on the host."""
        storage = self._storage
        return storage.copy() if isinstance(storage, np.ndarray) else storage.read()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a vneuron.Tensor can only be copied; pass copy=None")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, *, copy: bool | None = None, **_: object) -> object:
        """A copy, so that the consumer may change it. It has bfloat16 as that."""
        if copy is False:
            raise BufferError("a vneuron.Tensor can only be copied; pass copy=None")
        return _dlpack.capsule_of(self.numpy())

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.CPU

    def __reduce__(self) -> tuple[type[Tensor], tuple[Array]]:
        return Tensor, (self.numpy(),)

    def __repr__(self) -> str:
        place = "device" if self.on_device else "host"
        return f"<vneuron.Tensor {self.dtype} {self.shape} on the {place}>"
