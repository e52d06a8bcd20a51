# SPDX-License-Identifier: MIT
"""Operators that PyTorch calls on every device but the CPU, which so has no kernel to lend."""

from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten


def biased(gates: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return gates if bias is None else gates + bias


def lstm_cell(inputs: Any, hiddens: Any, cell: Any, bias: Any = None, more: Any = None) -> Any:
    enter, forget, news, leave = (biased(inputs, bias) + biased(hiddens, more)).chunk(4, 1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * news.tanh()
    return leave.sigmoid() * cell.tanh(), cell, inputs.new_empty(0)


def gru_cell(inputs: Any, hiddens: Any, hidden: Any, bias: Any = None, more: Any = None) -> Any:
    inputs, hiddens = biased(inputs, bias).chunk(3, 1), biased(hiddens, more).chunk(3, 1)
    reset, keep = (inputs[0] + hiddens[0]).sigmoid(), (inputs[1] + hiddens[1]).sigmoid()
    news = (inputs[2] + reset * hiddens[2]).tanh()
    return news + keep * (hidden - news), hidden.new_empty(0)


# The rest are SyncBatchNorm's.


def channel_sums(image: torch.Tensor) -> torch.Tensor:
    return image.flatten(0, -2).sum(0)


def statistics(image: torch.Tensor, epsilon: float) -> Any:
    variance, mean = torch.var_mean(image.float().movedim(1, -1).flatten(0, -2), 0, correction=0)
    return mean, (variance + epsilon).rsqrt()


def joint_statistics(
    image: Any,
    means: torch.Tensor,
    inverses: torch.Tensor,
    running_mean: Any,
    running_variance: Any,
    momentum: float,
    epsilon: float,
    counts: torch.Tensor,
) -> Any:
    shares, total = counts[:, None] / counts.sum(), counts.sum()
    mean = channel_sums(means * shares)
    variance = channel_sums((inverses**-2 - epsilon + (means - mean) ** 2) * shares)
    if running_mean is not None:
        running_mean.lerp_(mean.to(running_mean), momentum)
        running_variance.lerp_((variance * total / (total - 1)).to(running_variance), momentum)
    return mean, (variance + epsilon).rsqrt()


def normalise(image: Any, weight: Any, bias: Any, mean: Any, inverse: Any, epsilon: float) -> Any:
    gain = inverse if weight is None else inverse * weight
    return biased((image.movedim(1, -1) - mean) * gain, bias).movedim(-1, 1).to(image)


def gradient_sums(
    grad: Any, image: Any, mean: Any, inverse: Any, weight: Any, *wanted: bool
) -> Any:
    grad = grad.float().movedim(1, -1)
    plain, weighted = channel_sums(grad), channel_sums(grad * (image.movedim(1, -1) - mean))
    dtype = plain.dtype if weight is None else weight.dtype
    return plain, weighted, (weighted * inverse).to(dtype), plain.to(dtype, copy=True)


def image_gradient(
    grad: Any,
    image: Any,
    mean: Any,
    inverse: Any,
    weight: Any,
    plain: Any,
    weighted: Any,
    counts: Any,
) -> Any:
    slope = (image.movedim(1, -1) - mean) * inverse**2 * weighted
    rest = grad.movedim(1, -1) - (plain + slope) / counts.sum()
    return (rest * (inverse if weight is None else inverse * weight)).movedim(-1, 1).to(image)


KERNELS: dict[Any, Callable[..., Any]] = {
    aten._thnn_fused_lstm_cell: lstm_cell,
    aten._thnn_fused_gru_cell: gru_cell,
    aten.batch_norm_stats: statistics,
    aten.batch_norm_gather_stats_with_counts: joint_statistics,
    aten.batch_norm_elemt: normalise,
    aten.batch_norm_backward_reduce: gradient_sums,
    aten.batch_norm_backward_elemt: image_gradient,
}
