# SPDX-License-Identifier: MIT
"""The gradients of pools, an axis at a time."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn import functional

aten = torch.ops.aten


class Window(NamedTuple):
    size: int
    stride: int
    padding: int
    dilation: int = 1


def windows_of(rank: int, size: list[int], stride: list[int], *rest: list[int]) -> list[Window]:
    """PyTorch lets one number stand for all axes."""
    lists = (each * (rank // len(each)) for each in (size, stride or size, *rest))
    return [Window(*axis) for axis in zip(*lists, strict=True)]


def along(axis: int, tensor: torch.Tensor, before: int, after: int, fill: float = 0) -> Any:
    return functional.pad(tensor, [0, 0] * (-axis - 1) + [before, after], value=fill)


def taps_of(image: torch.Tensor, axis: int, window: Window, count: int) -> list[torch.Tensor]:
    size, stride, padding, dilation = window
    span = (count - 1) * stride + 1
    after = span + (size - 1) * dilation - padding - image.shape[axis]
    padded = along(axis, image, padding, max(after, 0), -torch.inf)
    starts = range(0, size * dilation, dilation)
    return [aten.slice(padded, axis, start, start + span, stride) for start in starts]


def overlap_add(shares: list[torch.Tensor], axis: int, window: Window, length: int) -> Any:
    """The reverse of taps_of(). Positions that are a stride apart get whole shares, shifted."""
    count = shares[0].shape[axis]
    last = (window.size - 1) * window.dilation // window.stride
    phases: list[list[torch.Tensor]] = [[] for _ in range(window.stride)]
    for tap, share in enumerate(shares):
        shift, phase = divmod(tap * window.dilation, window.stride)
        phases[phase].append(along(axis, share, shift, last - shift) if last else share)
    zeroes = torch.zeros([], dtype=shares[0].dtype).expand_as(phases[0][0])
    sums = [functools.reduce(torch.add, each) if each else zeroes for each in phases]
    whole = torch.stack(sums, axis).flatten(axis - 1, axis)
    return along(axis, whole, -window.padding, length + window.padding - (count + last) * len(sums))


def max_pool_backward(
    grad: torch.Tensor,
    image: torch.Tensor,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> torch.Tensor:
    """The first of equal maxima gets it all. Finding that again is cheaper than an index."""
    rank = len(size)
    windows = windows_of(rank, size, stride, padding, dilation)
    grad, best = grad.movedim(-rank - 1, -1), image.movedim(-rank - 1, -1)
    passes = []
    for axis in range(-2, -rank - 2, -1):
        taps = taps_of(best, axis, windows[axis + 1], grad.shape[axis])
        length, best = best.shape[axis], functools.reduce(torch.maximum, taps)
        passes.append((axis, taps, best, length))
    for axis, taps, best, length in reversed(passes):
        shares = []
        for tap in taps[:-1]:
            shares.append(torch.where(tap < best, 0.0, grad))
            grad = grad - shares[-1]
        grad = overlap_add([*shares, grad], axis, windows[axis + 1], length)
    return grad.movedim(-1, -rank - 1)


def through_matrices(
    grad: torch.Tensor, image: torch.Tensor, pools: list[Callable[..., Any]]
) -> Any:
    """An average is linear, so pooling a unit matrix gives what each pixel counts for."""
    for axis, pool in enumerate(pools, -len(pools)):
        shares = pool(torch.eye(image.shape[axis], dtype=grad.dtype)).t()
        grad = (grad.movedim(axis, -1) @ shares).movedim(-1, axis)
    return grad


def average_pool_backward(
    rank: int,
    grad: torch.Tensor,
    image: torch.Tensor,
    size: list[int],
    stride: list[int],
    padding: list[int],
    rounds_up: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Any:
    def pool(window: Window, lines: torch.Tensor) -> torch.Tensor:
        sizes = ([1, window.size], [1, window.stride], [0, window.padding])
        return aten.avg_pool2d(lines[None], *sizes, rounds_up, counts_padding, divisor and 1)[0]

    pools = [functools.partial(pool, each) for each in windows_of(rank, size, stride, padding)]
    return through_matrices(grad / divisor if divisor else grad, image, list(pools))


def adaptive_pool_backward(rank: int, grad: torch.Tensor, image: torch.Tensor) -> Any:
    pool = functional.adaptive_avg_pool1d
    return through_matrices(
        grad, image, [functools.partial(pool, output_size=size) for size in grad.shape[-rank:]]
    )
