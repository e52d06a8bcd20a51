# SPDX-License-Identifier: MIT
"""torch.autocast("neuron"): products in 16 bits, and what would suffer from that in float32."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ..graph import tensors_in
from . import NAME, library

KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)

NARROW = (
    *("linear", "matmul", "einsum", "mm", "mv", "bmm", "addmm", "addmv", "addbmm", "baddbmm"),
    *("addr", "linalg_vecdot", "linalg_multi_dot", "prelu", "scaled_dot_product_attention"),
    *("convolution", "conv1d", "conv2d", "conv3d"),
    *("conv_transpose1d", "conv_transpose2d", "conv_transpose3d"),
    *("lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell"),
)
WIDE = (
    *("exp", "expm1", "log", "log2", "log10", "log1p", "pow", "reciprocal", "rsqrt", "softplus"),
    *("acos", "asin", "cosh", "sinh", "tan", "erfinv"),
    *("softmax", "log_softmax", "logsumexp", "sum", "prod", "cumsum", "cumprod"),
    *("layer_norm", "group_norm", "rms_norm", "linalg_vector_norm", "linalg_matrix_norm"),
    *("cosine_similarity", "dist", "cdist", "pdist", "renorm"),
    *("cross_entropy_loss", "nll_loss", "nll_loss2d", "poisson_nll_loss", "kl_div"),
    *("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "binary_cross_entropy_with_logits"),
    *("cosine_embedding_loss", "hinge_embedding_loss", "triplet_margin_loss"),
    *("margin_ranking_loss", "soft_margin_loss", "multi_margin_loss", "multilabel_margin_loss"),
)
# These want one type for all their operands.
WIDEST = (
    *("addcdiv", "addcmul", "atan2", "bilinear", "cross", "dot", "vdot", "tensordot"),
    *("grid_sampler", "index_put", "scatter_add"),
)


def is_cast(tensor: torch.Tensor) -> bool:
    is_float = tensor.is_floating_point() and tensor.dtype is not torch.float64
    return bool(is_float and tensor.device.type == NAME)


def cast(argument: Any, dtype: torch.dtype) -> Any:
    if isinstance(argument, torch.Tensor):
        return argument.to(dtype) if is_cast(argument) else argument
    return [cast(item, dtype) for item in argument] if isinstance(argument, list) else argument


def narrow(args: Any) -> torch.dtype:
    return torch.get_autocast_dtype(NAME)


def wide(args: Any) -> torch.dtype:
    return torch.float32


def widest(args: Any) -> torch.dtype:
    dtypes = {tensor.dtype for tensor in tensors_in(args) if is_cast(tensor)}
    return dtypes.pop() if len(dtypes) == 1 else torch.float32


def call(operator: Any, choose: Callable[[Any], torch.dtype], *args: Any, **kwargs: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(KEY):
        return operator(*cast(list(args), choose(args)), **kwargs)


def overloads_of(name: str) -> list[Any]:
    """Those that take a tensor and change none."""
    packet = getattr(torch.ops.aten, name)
    overloads = [getattr(packet, each) for each in packet.overloads()]
    return [
        each
        for each in overloads
        if not each._schema.is_mutable and torch._C._dispatch_has_kernel(each.name())
    ]


def install() -> None:
    kernels = library("aten")
    library("_").fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for names, choose in ((NARROW, narrow), (WIDE, wide), (WIDEST, widest)):
        for operator in (each for name in names for each in overloads_of(name)):
            kernel = torch._disable_dynamo(functools.partial(call, operator, choose))
            kernels.impl(operator, kernel, "AutocastPrivateUse1")
