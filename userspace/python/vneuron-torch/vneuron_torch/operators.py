# SPDX-License-Identifier: MIT
"""What the recorder must know of PyTorch's operators, beyond their schemas."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from .graph import tensors_in

aten = torch.ops.aten
Varies = Callable[[torch.Tensor], bool]


def named(*names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names)


UNINITIALISED = named(
    *("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
)
SHAPE_ONLY = named(
    *("empty_like", "zeros_like", "ones_like", "full_like", "is_same_size"),
    *("new_empty", "new_empty_strided", "new_zeros", "new_ones", "new_full"),
)
METADATA = named(
    *("result_type", "_has_compatible_shallow_copy_type", "is_same_size", "is_set_to", "is_pinned"),
    *("size", "stride", "dim", "numel", "is_contiguous", "is_floating_point", "is_complex"),
    *("sym_size", "sym_stride", "sym_numel", "sym_storage_offset", "sym_is_contiguous"),
)
# PyTorch's tag is only on operators that are not made of others.
UNTAGGED_DYNAMIC = named(
    "argwhere", "nonzero_numpy", "unique_dim_consecutive", "_pack_padded_sequence"
)
# Each with the argument on whose contents the shape then depends.
DYNAMIC_BY_ARGUMENT = {
    "aten::repeat_interleave": "repeats",
    "aten::tensor_split": "tensor_indices_or_sections",
    "aten::narrow": "start",
}


def name_of(function: Callable[..., Any]) -> str:
    """Of a function, or of the attribute that it reads or writes."""
    name = getattr(function, "__name__", "")
    if name in ("__get__", "__set__"):
        return str(getattr(getattr(function, "__self__", None), "__name__", ""))
    return str(name)


def leaves_garbage(operator: Any) -> bool:
    return operator._schema.name in UNINITIALISED


def reads_only_a_shape(operator: Any) -> bool:
    return operator._schema.name in SHAPE_ONLY


def reads_only_metadata(operator: Any) -> bool:
    return operator._schema.name in METADATA or operator._schema.name.startswith("prim::")


def may_be_random(operator: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in operator.tags


def depends_on_layout(operator: Any) -> bool:
    """Its result is found from how it lies in memory, as that of any view can be."""
    return operator._schema.name in named("as_strided", "_reshape_alias")


def free_of_layout(operator: Any, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """When a step runs again, its operands may lie otherwise in memory."""
    if operator in (aten.view.default, aten._unsafe_view.default):
        return aten.reshape.default, {"self": arguments["self"], "shape": arguments["size"]}
    if operator is aten.view_as.default:
        return aten.reshape_as.default, arguments
    return operator, arguments


def is_mask(index: torch.Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def shape_follows_data(operator: Any, arguments: Mapping[str, Any], varies: Varies) -> bool:
    kind = operator._schema.name
    if kind == "aten::index":
        return any(is_mask(index) for index in arguments["indices"])
    if kind == "aten::one_hot":
        return bool(arguments.get("num_classes", -1) < 0)
    if kind in DYNAMIC_BY_ARGUMENT:
        deciding = tensors_in(arguments.get(DYNAMIC_BY_ARGUMENT[kind]))
        return any(map(varies, deciding)) and arguments.get("output_size") is None
    return (
        operator is aten.where.default
        or kind in UNTAGGED_DYNAMIC
        or kind == "torchvision::nms"
        or torch.Tag.dynamic_output_shape in operator.tags
    )
