# SPDX-License-Identifier: MIT
"""The gradients of a convolution, as convolutions and products that the chip has."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.functional import pad

aten = torch.ops.aten
# Of a product: columns that repay copying its rows, a depth that repays its start, and results.
WIDE_ENOUGH, LEAST_DEPTH, MOST_SUMS = 96, 512, 1 << 19


class Geometry(NamedTuple):
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int


def channels_last(image: torch.Tensor) -> torch.Tensor:
    """Only in memory. The chip has images so, and a port that differed would cost a copy."""
    return image.movedim(1, -1).contiguous().movedim(-1, 1)


def convolve(image: Any, filters: Any, geometry: Geometry, extra: Any = None) -> torch.Tensor:
    """Transposed, if there is an `extra` for the far ends of the result."""
    *steps, groups = geometry
    zeroes = [0] * len(geometry.stride)
    bias = filters.new_zeros(filters.shape[1] * groups if extra else len(filters))
    return channels_last(
        aten.convolution(image, filters, bias, *steps, bool(extra), extra or zeroes, groups)
    )


def for_image(grad: Any, filters: Any, shape: Sequence[int], geometry: Geometry) -> torch.Tensor:
    stride, padding, dilation, groups = geometry
    reach = [(size - 1) * step for size, step in zip(filters.shape[2:], dilation, strict=True)]
    rest = [far - near for far, near in zip(reach, padding, strict=True)]
    if set(stride) == {1} and min(rest) >= 0:
        turned = filters.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
        flipped = turned.flip(list(range(2, filters.dim())))
        return convolve(grad, flipped, geometry._replace(padding=rest))
    axes = zip(shape[2:], padding, reach, stride, strict=True)
    extra = [(size + 2 * near - far - 1) % step for size, near, far, step in axes]
    return convolve(grad, filters, geometry, extra)


def tap_of(image: torch.Tensor, axis: int, start: int, count: int, step: int) -> torch.Tensor:
    return aten.slice(image, axis, start, start + (count - 1) * step + 1, step)


def parts_for(pixels: int, size: int) -> int:
    """A small result has too few tiles for the threads, so several are summed at the end."""
    most = max(min(pixels // LEAST_DEPTH, MOST_SUMS // size), 1)
    return next(parts for parts in range(most, 0, -1) if not pixels % parts)


def for_filters(grad: Any, image: Any, shape: Sequence[int], geometry: Geometry) -> torch.Tensor:
    """A product over all pixels, of the gradient and what each tap fell on.

    The taps are copied side by side. In a large image those of the first axis can do without, as
    overlapping stretches of one matrix.
    """
    stride, padding, dilation, groups = geometry
    counts, channels = grad.shape[2:], image.shape[1]
    ends = [end for end in (padding[-1] * channels, *padding[-2::-1]) for _ in range(2)]
    # With pixels and channels as one axis, the copies are channels-last whatever the image is.
    lines = pad(image.movedim(1, -1).flatten(-2), ends)
    windows = lines.unflatten(-1, (-1, groups, channels // groups))

    def taps_along(axis: int, windows: torch.Tensor) -> list[torch.Tensor]:
        starts = range(0, shape[2 + axis] * dilation[axis], dilation[axis])
        return [tap_of(windows, 1 + axis, start, counts[axis], stride[axis]) for start in starts]

    for axis in range(len(stride) - 1, 0, -1):
        windows = torch.cat(taps_along(axis, windows), -1)
    stretches, parts = taps_along(0, windows), len(grad)
    if counts.numel() < LEAST_DEPTH or windows.shape[-1] < WIDE_ENOUGH or stride[0] > 1:
        stretches = [torch.cat(stretches, -1)]
        parts = parts_for(len(grad) * counts.numel(), shape[0] * stretches[0].shape[-1])
    rows = grad.movedim(1, -1).reshape(parts, -1, groups, shape[0] // groups).permute(0, 2, 3, 1)
    products = (rows @ x.reshape(parts, -1, *x.shape[-2:]).transpose(1, 2) for x in stretches)
    sums = torch.cat([each.sum(0) if parts > 1 else each.squeeze(0) for each in products], -1)
    return sums.reshape(shape[0], *shape[2:], shape[1]).movedim(-1, 1).flatten().view(shape)


def convolution_backward(
    grad: torch.Tensor,
    image: torch.Tensor,
    filters: torch.Tensor,
    bias_sizes: Any,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    is_transposed: bool,
    output_padding: list[int],
    groups: int,
    wanted: list[bool],
) -> tuple[Any, Any, Any]:
    rank = image.dim() - 2
    stride, padding, dilation = (x * (rank // len(x)) for x in (stride, padding, dilation))
    geometry, results = Geometry(stride, padding, dilation, groups), [None] * 3
    if wanted[0] and is_transposed:
        results[0] = convolve(grad, filters, geometry)[tuple(map(slice, image.shape))]
    elif wanted[0]:
        results[0] = for_image(grad, filters, image.shape, geometry)
    if wanted[1]:
        sides = (image, grad) if is_transposed else (grad, image)
        results[1] = for_filters(*sides, filters.shape, geometry)
    if wanted[2]:
        results[2] = grad.sum([0, *range(2, grad.dim())])
    return results[0], results[1], results[2]
