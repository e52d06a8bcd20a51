# SPDX-License-Identifier: MIT
"""Calls that are recorded as other calls, which the exporter gets right and the device can run.

Each gives the operator's result, or NotImplemented where the call is fine as it is.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch

from .graph import call, tensors_in
from .operators import Varies, is_mask

Arguments = dict[str, Any]
Rewrite = Callable[[Varies, Any, Arguments], Any]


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


def average_pool(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """The exporter ignores a divisor of the caller's."""
    if arguments.get("divisor_override") is None:
        return NotImplemented
    plain, ones = arguments | {"divisor_override": None}, torch.ones_like(arguments["self"])
    factors = call(operator, arguments | {"self": ones}) / call(operator, plain | {"self": ones})
    return call(operator, plain) * factors


def adaptive_max_pool(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """The exporter lacks most sizes. The positions cost nothing, unless the model uses them."""
    image, sizes = arguments["self"], arguments["output_size"]
    for axis, new in enumerate(sizes, -len(sizes)):
        old = image.shape[axis]
        spans = [(i * old // new, -(-(i + 1) * old // new)) for i in range(new)]
        pieces = [image.narrow(axis, start, end - start).amax(axis, True) for start, end in spans]
        image = torch.cat(pieces, axis)
    return image, call(operator, arguments)[1]


def conv3d(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """The exporter would make up a bias of the wrong shape."""
    if arguments.get("bias") is not None:
        return NotImplemented
    weight = arguments["weight"]
    return call(operator, arguments | {"bias": weight.new_zeros(len(weight))})


def scatter(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """PyTorch lets the source be larger than the index, and has a mean. ONNX has neither."""
    target, source, index = arguments["self"], arguments.get("src"), arguments["index"]
    if source is None or source.dim() != index.dim():
        return NotImplemented
    source = source[tuple(map(slice, index.shape))]
    if arguments.get("reduce") != "mean":
        return call(operator, arguments | {"src": source})
    places, own = (arguments["dim"], index), arguments.get("include_self", True)
    count = torch.full_like(target, int(own)).scatter_add(*places, torch.ones_like(source))
    total = target.scatter_reduce(*places, source, "sum", include_self=own)
    rounding = None if target.is_floating_point() else "floor"
    mean = total.div(count.clamp(min=1), rounding_mode=rounding)
    return target.copy_(mean) if operator._schema.is_mutable else mean


def attention(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """The exporter wants four dimensions, of which the first two do not broadcast."""
    tensors = {name: arguments[name] for name in ("query", "key", "value")}
    batches = {tensor.shape[:-2] for tensor in tensors.values()}
    is_grouped = arguments.get("enable_gqa") and len(batches) > 1
    if (len(batches) == 1 or is_grouped) and all(len(each) == 2 for each in batches):
        return NotImplemented
    if is_grouped:
        heads = tensors["query"].shape[-3]
        tensors = {n: x.repeat_interleave(heads // x.shape[-3], -3) for n, x in tensors.items()}
    batch = torch.broadcast_shapes(*(tensor.shape[:-2] for tensor in tensors.values()))
    if (mask := arguments.get("attn_mask")) is not None:
        tensors["attn_mask"] = torch.atleast_2d(mask)
    flat = {
        name: tensor.expand(*batch, -1, -1).reshape(1, -1, *tensor.shape[-2:])
        for name, tensor in tensors.items()
    }
    result = call(operator, arguments | flat | {"enable_gqa": False})
    return result.reshape(*batch, *result.shape[-2:])


def promoted(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """The exporter would not bring these operands to one type, as in 1.0 - mask."""
    operands = arguments["self"], arguments["other"]
    dtype = torch.result_type(*operands)
    if "out" in arguments or all(each.dtype == dtype for each in tensors_in(operands)):
        return NotImplemented
    first, second = (torch.as_tensor(each, dtype=dtype) for each in operands)
    if operator._schema.name == "aten::rsub":
        return torch.sub(second, first, alpha=arguments.get("alpha", 1))
    return torch.floor_divide(first, second)


def stack(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """Nor these."""
    dtypes = {tensor.dtype for tensor in arguments["tensors"]}
    if len(dtypes) == 1:
        return NotImplemented
    dtype = functools.reduce(torch.promote_types, dtypes)
    return call(operator, arguments | {"tensors": [x.to(dtype) for x in arguments["tensors"]]})


def rounding(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """ONNX rounds no integers."""
    is_plain = list(arguments) == ["self"] and not arguments["self"].is_floating_point()
    return arguments["self"].clone() if is_plain else NotImplemented


def truncated(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """The exporter would divide integers in float32."""
    x, divisor = arguments["self"], arguments["other"]
    if arguments.get("rounding_mode") != "trunc" or "out" in arguments:
        return NotImplemented
    if torch.result_type(x, divisor).is_floating_point:
        return NotImplemented
    return torch.floor_divide(x - x.fmod(divisor), divisor)


def near_zero(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """For log1p and expm1 the exporter would add the 1, and lose what they are for."""
    x = arguments["self"]
    if "out" in arguments or not x.is_floating_point():
        return NotImplemented
    terms = (-1 / 2, 1 / 3, -1 / 4) if "log" in operator._schema.name else (1 / 2, 1 / 6, 1 / 24)
    series = x * (x * (x * (x * terms[2] + terms[1]) + terms[0]) + 1)
    return torch.where(x.abs() < 1 / 32, series, operator(x))


def binary_cross_entropy(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """The exporter would take the logarithm of a sigmoid, which may have become 0."""
    x, target = arguments["self"], arguments["target"]
    if "out" in arguments:
        return NotImplemented
    surprise = (-x).relu() + (-x.abs()).exp().log1p()
    if (positive := arguments.get("pos_weight")) is not None:
        surprise = surprise * (target * (positive - 1) + 1)
    losses = x * (1 - target) + surprise
    losses = losses if arguments.get("weight") is None else losses * arguments["weight"]
    return (torch.clone, torch.mean, torch.sum)[arguments.get("reduction", 1)](losses).to(
        target.dtype
    )


def taken_apart(varies: Varies, operator: Any, arguments: Arguments) -> Any:
    """As PyTorch defines it. The exporter would make a sequence, or overlook an argument."""
    return call(operator, arguments, decomposed=True)


REWRITES: dict[str, Rewrite] = {
    "aten::index": without_constant_masks,
    "aten::index_put": index_put,
    "aten::index_put_": index_put,
    "aten::batch_norm": batch_norm,
    "aten::instance_norm": batch_norm,
    "aten::avg_pool2d": average_pool,
    "aten::avg_pool3d": average_pool,
    **{f"aten::adaptive_max_pool{rank}d": adaptive_max_pool for rank in (1, 2, 3)},
    "aten::conv3d": conv3d,
    "aten::rsub": promoted,
    "aten::floor_divide": promoted,
    "aten::stack": stack,
    "aten::div": truncated,
    "aten::log1p": near_zero,
    "aten::expm1": near_zero,
    "aten::binary_cross_entropy_with_logits": binary_cross_entropy,
    **{f"aten::{name}": rounding for name in ("floor", "ceil", "round", "trunc")},
    "aten::scaled_dot_product_attention": attention,
    **{
        f"aten::{name}{suffix}": scatter
        for name in ("scatter", "scatter_add", "scatter_reduce")
        for suffix in ("", "_")
    },
    **{
        f"aten::{name}": taken_apart
        for name in (
            *("atleast_1d", "atleast_2d", "atleast_3d"),
            *("hstack", "vstack", "dstack", "row_stack", "column_stack"),
            *("gru_cell", "lstm_cell", "cross_entropy_loss"),
        )
    },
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
