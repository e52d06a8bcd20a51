# SPDX-License-Identifier: MIT
"""The device's tensors: making them, seeing them from the CPU, and copying them there and back."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import torch

from ..views import View
from . import memory, module

aten = torch.ops.aten
# These kernels of the CPU's only arrange sizes and strides, which they do for any device.
AS_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
as_strided = aten.as_strided.default
set_storage = aten.set_.source_Storage_storage_offset


class Blank(torch.Tensor):  # type: ignore[misc]
    """Only a subclass can have any device without a kernel's help. Its views are plain tensors."""

    @classmethod
    def __torch_dispatch__(cls, *args: Any) -> Any:
        return NotImplemented


@functools.cache
def blanks(device: torch.device, dtype: torch.dtype, is_inference: bool) -> torch.Tensor:
    wrapper = torch.Tensor._make_wrapper_subclass(Blank, (0,), dtype=dtype, device=device)
    return as_strided.redispatch(AS_ON_CPU, wrapper, (0,), (1,))


def over(storage: torch.UntypedStorage, view: View) -> torch.Tensor:
    blank = blanks(storage.device, view.dtype, torch.is_inference_mode_enabled())
    tensor = as_strided.redispatch(AS_ON_CPU, blank, (0,), (1,))
    return set_storage.redispatch(AS_ON_CPU, tensor, storage, view.offset, view.shape, view.strides)


def empty(view: View, device: torch.device | int | None) -> torch.Tensor:
    pool = memory.pool_of(module.index_of(device))
    return over(pool.storage(view.end * view.dtype.itemsize), view)


def strides_in(order: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    """Without gaps, for axes that lie in that order."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = stride
        stride *= shape[axis] or 1
    return tuple(strides)


def order_of(strides: Sequence[int]) -> list[int]:
    """The axes from the outermost in. Those that repeat their elements show no order."""
    axes = range(len(strides))
    return sorted(axes, key=lambda axis: -strides[axis]) if all(strides) else list(axes)


def dense_view(tensor: torch.Tensor, dtype: torch.dtype | None = None) -> View:
    """For a copy that lies as much like `tensor` as it can."""
    shape = tuple(tensor.shape)
    strides = tensor.stride() if is_dense(tensor) else strides_in(order_of(tensor.stride()), shape)
    return View(shape, strides, 0, dtype or tensor.dtype)


def is_dense(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_contiguous() or aten.is_non_overlapping_and_dense(tensor))


def alias(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor on the same memory, which is good for as long as `tensor` is."""
    storage = memory.on_cpu(tensor.untyped_storage())
    seen = torch.empty(0, dtype=tensor.dtype, device=memory.CPU)
    seen.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    if tensor.is_conj():
        seen = seen.conj()
    return seen._neg_view() if tensor.is_neg() else seen


def copy(target: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Either may be on either side."""
    if target.is_cpu and not source.is_cpu:
        memory.check(source.untyped_storage())
    to, start = (x if x.is_cpu else alias(x) for x in (target, source))
    is_alike = to.dtype is start.dtype and to.shape == start.shape and not to.is_complex()
    if is_alike and to.is_contiguous() and start.is_contiguous() and to.is_neg() == start.is_neg():
        # PyTorch's own copy would wake its threads, which then spin on the core's CPUs.
        ctypes.memmove(to.data_ptr(), start.data_ptr(), to.nbytes)
    else:
        to.detach().copy_(start.detach())
    return target


def upload(tensor: torch.Tensor, device: torch.device | int | None) -> torch.Tensor:
    return copy(empty(dense_view(tensor), device), tensor)
