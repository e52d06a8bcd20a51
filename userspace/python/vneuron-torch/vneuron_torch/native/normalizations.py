# SPDX-License-Identifier: MIT
"""Batch and layer normalisation in training, in as few passes over the data as the chip allows."""

from typing import Any

import torch

LONG_ROW = 2048


def as_rows(image: torch.Tensor) -> torch.Tensor:
    """With a column for each channel."""
    return image.movedim(1, -1).reshape(-1, image.shape[1])


def as_image(rows: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return rows.reshape(len(like), *like.shape[2:], -1).movedim(-1, 1)


def column_sums(rows: torch.Tensor) -> torch.Tensor:
    """Many rows at once, which gives each thread columns of its own, and rounds less."""
    most = max(min(LONG_ROW // max(rows.shape[1], 1), len(rows) // 8), 1)
    abreast = next(count for count in range(most, 0, -1) if not len(rows) % count)
    return rows.unflatten(0, (-1, abreast)).sum(0).sum(0)


def batch_norm(
    image: torch.Tensor,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_variance: Any,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> tuple[Any, ...]:
    rows = as_rows(image)
    mean = column_sums(rows) / len(rows) if is_training else running_mean
    centred = rows - mean
    variance = column_sums(centred * centred) / len(rows) if is_training else running_variance
    inverse = (variance + epsilon).rsqrt()
    result = centred * (inverse if weight is None else inverse * weight)
    result = as_image(result if bias is None else result + bias, image)
    if is_training and running_mean is not None:
        unbiased = momentum * len(rows) / max(len(rows) - 1, 1)
        running_mean = running_mean * (1 - momentum) + mean * momentum
        running_variance = running_variance * (1 - momentum) + variance * unbiased
    return result, mean, inverse, running_mean, running_variance


def batch_norm_without_statistics(image: Any, weight: Any, bias: Any, *rest: Any) -> Any:
    return batch_norm(image, weight, bias, None, None, *rest)[:3]


def batch_norm_backward(
    grad: torch.Tensor,
    image: torch.Tensor,
    weight: Any,
    running_mean: Any,
    running_variance: Any,
    mean: Any,
    inverse: Any,
    is_training: bool,
    epsilon: float,
    wanted: list[bool],
) -> tuple[Any, ...]:
    if not is_training:
        mean, inverse = running_mean, (running_variance + epsilon).rsqrt()
    rows, centred = as_rows(grad), as_rows(image) - mean
    for_bias, for_weight = column_sums(rows), column_sums(rows * centred) * inverse
    gain = inverse if weight is None else inverse * weight
    if is_training:
        share = gain / -len(rows)
        rows = rows * gain + centred * (for_weight * inverse * share) + for_bias * share
    else:
        rows = rows * gain
    results = as_image(rows, image), for_weight, for_bias
    return tuple(
        each if is_wanted else None for each, is_wanted in zip(results, wanted, strict=True)
    )


def layer_norm(x: torch.Tensor, shape: list[int], weight: Any, bias: Any, epsilon: float) -> Any:
    axes = list(range(-len(shape), 0))
    mean = x.mean(axes, keepdim=True)
    centred = x - mean
    inverse = ((centred * centred).mean(axes, keepdim=True) + epsilon).rsqrt()
    result = centred * inverse if weight is None else centred * inverse * weight
    return result if bias is None else result + bias, mean, inverse


def layer_norm_backward(
    grad: torch.Tensor,
    x: torch.Tensor,
    shape: list[int],
    mean: torch.Tensor,
    inverse: torch.Tensor,
    weight: Any,
    bias: Any,
    wanted: list[bool],
) -> tuple[Any, ...]:
    axes, normal = list(range(-len(shape), 0)), (x - mean) * inverse
    scaled = grad if weight is None else grad * weight
    slope = (scaled * normal).mean(axes, keepdim=True) * -inverse
    for_x = scaled * inverse + normal * slope - scaled.mean(axes, keepdim=True) * inverse
    results = for_x, (grad * normal).reshape(-1, *shape).sum(0), grad.reshape(-1, *shape).sum(0)
    return tuple(
        each if is_wanted else None for each, is_wanted in zip(results, wanted, strict=True)
    )
