# SPDX-License-Identifier: MIT
"""The operators of training that are recorded as others, which the chip runs or runs faster."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ..graph import call
from ..operators import Varies
from ..rewrites import Arguments, Rewrite
from . import convolutions, normalizations, pools

aten = torch.ops.aten
NONE, MEAN = 0, 1  # reductions of a loss
HALVES = (torch.float16, torch.bfloat16)


def relu_backward(grad: torch.Tensor, x: torch.Tensor, threshold: float) -> torch.Tensor:
    return torch.where(x <= threshold, 0.0, grad)


def gelu_backward(grad: torch.Tensor, x: torch.Tensor, approximate: str = "none") -> torch.Tensor:
    if approximate == "none":
        density = (x * x * -0.5).exp() * x
        return grad * (density * (2 * math.pi) ** -0.5 + (x * 0.5**0.5).erf() * 0.5 + 0.5)
    # It is x sigmoid(u), for u = x (a + b x^2).
    a = (8 / math.pi) ** 0.5
    square = x * x
    gate = (x * (square * (a * 0.044715) + a)).sigmoid()
    return grad * gate * ((1 - gate) * x * (square * (3 * a * 0.044715) + a) + 1)


def safe_softmax(x: torch.Tensor, axis: int, dtype: Any) -> torch.Tensor:
    """The compiler knows the last part as one instruction, which would also hide a NaN."""
    result, largest = x.softmax(axis), x.amax(axis, keepdim=True)
    return torch.where(result.isnan(), 0.0, result) + largest.clamp(min=0) * 0


def log_softmax(x: torch.Tensor, axis: int, widens: bool) -> Any:
    """The chip's own keeps digits near zero that PyTorch drops, and is slower for it."""
    if not x.numel():
        return NotImplemented
    shifted = x - x.amax(axis, keepdim=True)
    return shifted - shifted.exp().sum(axis, keepdim=True).log()


def softmax_backward(grad: torch.Tensor, result: torch.Tensor, axis: int, dtype: Any) -> Any:
    product = grad * result
    return product + result * -product.sum(axis, keepdim=True)


def log_softmax_backward(grad: torch.Tensor, result: torch.Tensor, axis: int, dtype: Any) -> Any:
    return grad + result.exp() * -grad.sum(axis, keepdim=True)


def labels_of(x: Any, target: Any, weight: Any, ignored: int) -> tuple[Any, Any, int]:
    """As indices along the classes' axis, with the weight of each, and that axis."""
    axis, counts = min(x.dim() - 1, 1), target != ignored
    # The chip would count a negative index from the end, and PyTorch refuses it.
    index = torch.where(counts, torch.where(target < 0, x.shape[axis], target), 0)
    weights = counts.to(x.dtype) if weight is None else weight[index[None]][0] * counts
    return index.unsqueeze(axis), weights, axis


def nll_loss(x: torch.Tensor, target: Any, weight: Any, reduction: int, ignored: int) -> Any:
    index, weights, axis = labels_of(x, target, weight, ignored)
    losses = torch.where(target != ignored, x.gather(axis, index).squeeze(axis) * -weights, 0.0)
    total = weights.sum()
    if reduction == NONE:
        return losses, total
    return losses.sum() / total if reduction == MEAN else losses.sum(), total


def nll_loss_backward(
    grad: Any, x: Any, target: Any, weight: Any, reduction: int, ignored: int, total: Any
) -> torch.Tensor:
    index, weights, axis = labels_of(x, target, weight, ignored)
    each = torch.where(
        target != ignored, (grad / total if reduction == MEAN else grad) * -weights, 0.0
    )
    return zeroes_after(each, x.shape).scatter(axis, index, each.unsqueeze(axis))


def zeroes_after(source: torch.Tensor, shape: Any) -> torch.Tensor:
    """As a step that follows from `source`. A constant would be stored at its full size."""
    return source.reshape(-1)[:0].sum().expand(shape)


def dropout(x: torch.Tensor, share: float, is_training: bool | None) -> Any:
    """Only the mask is drawn on the CPU, in the way that gives the CPU's own."""
    if is_training is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    draws = aten.bernoulli.p(torch.zeros([]).expand(x.shape), 1 - share)
    mask = draws.bool()
    return dropout_backward(x, mask, 1 / (1 - share) if share < 1 else 0), mask


def dropout_backward(grad: torch.Tensor, mask: torch.Tensor, scale: float) -> torch.Tensor:
    return grad * mask * scale


def lerp(start: torch.Tensor, end: torch.Tensor, weight: Any) -> Any:
    return (
        NotImplemented if isinstance(weight, torch.Tensor) else start * (1 - weight) + end * weight
    )


def add_product(x: torch.Tensor, a: torch.Tensor, b: torch.Tensor, factor: Any) -> torch.Tensor:
    return x + (a * factor if factor != 1 else a) * b


def clamp_backward(grad: torch.Tensor, x: torch.Tensor, low: float, high: float) -> torch.Tensor:
    """The exporter would let it through at the bounds."""
    return torch.where(x <= low, 0.0, torch.where(x >= high, 0.0, grad))


def in_float32(function: Callable[..., Any]) -> Rewrite:
    """It gets the operator's arguments in order, and may round only its results."""

    def rewrite(varies: Varies, operator: Any, arguments: Arguments) -> Any:
        if operator._schema.is_mutable:
            return NotImplemented
        values = [arguments.get(x.name, x.default_value) for x in operator._schema.arguments]
        wide = tree_map_only(torch.Tensor, lambda x: x.float() if x.dtype in HALVES else x, values)
        results = function(*wide)
        if results is NotImplemented:
            return results
        with torch.utils._python_dispatch._disable_current_modes():
            expected = call(
                operator, tree_map_only(torch.Tensor, lambda x: x.to("meta"), arguments)
            )
        if isinstance(results, torch.Tensor):
            return results.to(expected.dtype)
        pairs = zip(results, expected, strict=True)
        return tuple(x if x is None or like is None else x.to(like.dtype) for x, like in pairs)

    return rewrite


def one_by_one(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """What PyTorch does with lists of tensors where it has no kernel for them."""
    return operator._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, **arguments)


@torch.library.custom_op("vneuron::max_pool_backward", mutates_args=())  # type: ignore[untyped-decorator]
def max_pool_backward(
    grad: torch.Tensor,
    image: torch.Tensor,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> torch.Tensor:
    return pools.max_pool_backward(grad, image, size, stride, padding, dilation).contiguous()


max_pool_backward.register_fake(lambda grad, image, *_: image.new_empty(image.shape))


def without_indices(rank: int, grad: Any, image: Any, size: Any, *rest: Any) -> Any:
    return max_pool_backward(grad, image, size * (rank // len(size)), *rest[:3])


# These decide what the forward pass must keep.
BEFORE_THE_SPLIT = {
    aten.max_pool2d_with_indices_backward.default: functools.partial(without_indices, 2),
    aten.max_pool3d_with_indices_backward.default: functools.partial(without_indices, 3),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "aten::convolution_backward": convolutions.convolution_backward,
    "vneuron::max_pool_backward": pools.max_pool_backward,
    "aten::avg_pool2d_backward": functools.partial(pools.average_pool_backward, 2),
    "aten::avg_pool3d_backward": functools.partial(pools.average_pool_backward, 3),
    "aten::_adaptive_avg_pool2d_backward": functools.partial(pools.adaptive_pool_backward, 2),
    "aten::_adaptive_avg_pool3d_backward": functools.partial(pools.adaptive_pool_backward, 3),
    "aten::_native_batch_norm_legit_functional": normalizations.batch_norm,
    "aten::_native_batch_norm_legit": normalizations.batch_norm_without_statistics,
    "aten::native_batch_norm_backward": normalizations.batch_norm_backward,
    "aten::native_layer_norm": normalizations.layer_norm,
    "aten::native_layer_norm_backward": normalizations.layer_norm_backward,
    "aten::threshold_backward": relu_backward,
    "aten::hardtanh_backward": clamp_backward,
    "aten::gelu_backward": gelu_backward,
    "aten::_safe_softmax": safe_softmax,
    "aten::_log_softmax": log_softmax,
    "prims::fma": lambda a, b, c: a * b + c,
    "aten::_softmax_backward_data": softmax_backward,
    "aten::_log_softmax_backward_data": log_softmax_backward,
    "aten::nll_loss_forward": nll_loss,
    "aten::nll_loss2d_forward": nll_loss,
    "aten::nll_loss_backward": nll_loss_backward,
    "aten::nll_loss2d_backward": nll_loss_backward,
    "aten::native_dropout": dropout,
    "aten::native_dropout_backward": dropout_backward,
    "aten::lerp": lerp,
    "aten::addcmul": add_product,
}
REWRITES: dict[str, Rewrite] = {name: in_float32(each) for name, each in FUNCTIONS.items()} | {
    f"aten::{name}": one_by_one for name in dir(torch) if name.startswith("_foreach_")
}
