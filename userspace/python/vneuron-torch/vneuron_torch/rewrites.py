# SPDX-License-Identifier: MIT
"""Calls that are recorded as other calls, which the exporter gets right and the device can run.

Each gives the operator's result, or NotImplemented where the call is fine as it is.
"""

import itertools
from collections.abc import Callable
from typing import Any

import torch

from .graph import call
from .operators import Varies, is_mask

Arguments = dict[str, Any]


def without_constant_masks(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """The positions in such a mask are known, and with them the result's shape."""
    indices = arguments["indices"]
    if not any(is_mask(index) and index.dim() and not varies(index) for index in indices):
        return NotImplemented
    positions: list[torch.Tensor | None] = []
    for index in indices:
        is_known = is_mask(index) and index.dim() and not varies(index)
        positions += index.nonzero().unbind(1) if is_known else [index]
    return call(operator, arguments | {"indices": positions})


def index_put(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """x[mask] = number"""
    target, values, (mask, *others) = arguments["self"], arguments["values"], arguments["indices"]
    if others or not is_mask(mask) or values.numel() != 1 or arguments.get("accumulate"):
        return without_constant_masks(varies, operator, arguments)
    mask = mask.bool().reshape([*mask.shape, *[1] * (target.dim() - mask.dim())])
    result = torch.where(mask, values.reshape([]).to(target.dtype), target)
    return target.copy_(result) if operator._schema.is_mutable else result


def upsample_nearest(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """ONNX's formula picks other pixels at some scales, so PyTorch's own is asked."""
    name = next(iter(arguments))
    image = arguments[name]
    sizes = image.shape[2:]
    numbered = torch.arange(sizes.numel(), dtype=torch.float32).view(1, 1, *sizes)
    picked = call(operator, arguments | {name: numbered})[0, 0].long()
    repeated = numbered[0, 0].long()
    for axis, (old, new) in enumerate(zip(sizes, picked.shape, strict=True)):
        repeated = repeated.repeat_interleave(max(new // old, 1), axis)
    is_exact = "exact" in operator._schema.name
    if sizes.numel() > 1 << 24 or (torch.equal(picked, repeated) and not is_exact):
        return NotImplemented
    for axis, size in enumerate(sizes):
        line = picked.movedim(axis, 0).reshape(picked.shape[axis], -1)[:, 0]
        image = image.index_select(2 + axis, line // sizes[axis + 1 :].numel() % size)
    return image


def batch_norm(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """In training it renews its statistics, without a word of that in its schema."""
    is_training = arguments.get("training") or arguments.get("use_input_stats")
    if not is_training or arguments["running_mean"] is None:
        return NotImplemented
    return call(operator, arguments | {"running_mean": None, "running_var": None})


def split(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """The exporter would make a sequence, which the device lacks."""
    whole, dim = arguments["self"], arguments.get("dim", 0)
    stand_in = torch.empty(whole.shape, device="meta")
    sizes = [piece.shape[dim] for piece in call(operator, arguments | {"self": stand_in})]
    starts = itertools.accumulate(sizes, initial=0)
    return [whole.narrow(dim, start, size) for start, size in zip(starts, sizes, strict=False)]


REWRITES: dict[str, Callable[[Varies, Any, Arguments], Any]] = {
    "aten::index": without_constant_masks,
    "aten::index_put": index_put,
    "aten::index_put_": index_put,
    "aten::batch_norm": batch_norm,
    "aten::instance_norm": batch_norm,
    **{
        f"aten::{prefix}{name}": split
        for prefix in ("", "unsafe_")
        for name in ("split", "split_with_sizes", "chunk")
    },
    **{
        f"aten::{name}{rank}d": upsample_nearest
        for name in ("upsample_nearest", "_upsample_nearest_exact")
        for rank in (1, 2, 3)
    },
}
