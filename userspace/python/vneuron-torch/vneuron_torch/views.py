# SPDX-License-Identifier: MIT
"""Which value a tensor holds, when tensors share memory and change it in place."""

import math
from typing import NamedTuple

import torch


class View(NamedTuple):
    """How a tensor lies in its storage."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    dtype: torch.dtype
    is_conjugate: bool = False

    def on(self, storage: torch.UntypedStorage) -> torch.Tensor:
        empty = torch.empty(0, dtype=self.dtype)
        return empty.set_(storage, self.offset, self.shape, self.strides)

    @property
    def end(self) -> int:
        if 0 in self.shape:
            return self.offset
        steps = zip(self.shape, self.strides, strict=True)
        return self.offset + 1 + sum((size - 1) * stride for size, stride in steps)

    def is_reshape_of(self, other: "View") -> bool:
        return self.is_packed and other.is_packed and self.span == other.span

    @property
    def span(self) -> tuple[int, int]:
        return self.offset, self.end

    @property
    def is_packed(self) -> bool:
        return all(
            size == 1 or stride == math.prod(self.shape[axis + 1 :])
            for axis, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True))
        )

    def positions_in(self, whole: "View") -> torch.Tensor:
        """For each element, its index in `whole` once that is flattened."""
        indices = torch.full([max(self.end, whole.end)], -1)
        numbered = torch.arange(math.prod(whole.shape)).view(whole.shape)
        indices.as_strided(whole.shape, whole.strides, whole.offset).copy_(numbered)
        positions = indices.as_strided(self.shape, self.strides, self.offset).contiguous()
        if self[3:] != whole[3:] or (positions < 0).any():
            raise RuntimeError(
                "the model changes a tensor in place, and sees its memory as another type or "
                "beyond its end; clone() the tensor first"
            )
        return positions


def view_of(tensor: torch.Tensor) -> View:
    layout = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    return View(*layout, tensor.dtype, tensor.is_conj())


def whole_storage(tensor: torch.Tensor) -> View:
    """The tensor's own view if that covers it."""
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    flat, view = View((count,), (1,), 0, tensor.dtype), view_of(tensor)
    return view if view.is_reshape_of(flat) else flat


class Memory:
    """A storage whose contents depend on the model's inputs."""

    def __init__(self, whole: View, number: int) -> None:
        self.whole = whole
        # What each view holds now. Any other can be taken from the whole, which is always here.
        self.values = {whole: number}
