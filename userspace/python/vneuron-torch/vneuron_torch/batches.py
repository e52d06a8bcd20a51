# SPDX-License-Identifier: MIT
"""A batch of any size, through a model that was traced for one."""

from collections.abc import Callable, Iterable, Sequence

import torch

from .compiled import Bucket

Tensors = Sequence[torch.Tensor]
Run = Callable[[Tensors], list[torch.Tensor]]
Map = Callable[[Run, Iterable[Tensors]], Iterable[list[torch.Tensor]]]


def batch_of(shapes: Iterable[Sequence[int]], dim: int) -> int:
    """A tensor of no dimensions has none, and goes whole with each piece."""
    sizes = [shape[dim] if -len(shape) <= dim < len(shape) else None for shape in shapes if shape]
    if len(set(sizes)) != 1 or not sizes[0]:
        raise ValueError(
            f"the inputs must have one size in dimension {dim}, of 1 or more, and have {sizes}"
        )
    return sizes[0]


def split(tensors: Tensors, size: int, dim: int) -> list[Tensors]:
    batch = batch_of((tensor.shape for tensor in tensors), dim)
    return [
        [x.narrow(dim, start, min(size, batch - start)) if x.dim() else x for x in tensors]
        for start in range(0, batch, size)
    ]


def joined(results: Iterable[list[torch.Tensor]], dim: int) -> list[torch.Tensor]:
    outputs = list(zip(*results, strict=True))
    if len(outputs[0]) == 1:
        return [pieces[0] for pieces in outputs]
    return [
        torch.cat(pieces, dim) if pieces[0].dim() else torch.stack(pieces) for pieces in outputs
    ]


def run_in_pieces(
    bucket: Bucket, tensors: Tensors, run: Run, map_: Map = map
) -> list[torch.Tensor]:
    """Splits dimension 0 into pieces of the traced size, and pads the last."""
    traced = batch_of((each.shape for each in bucket.input_types), 0)
    for index, (tensor, (shape, _)) in enumerate(zip(tensors, bucket.input_types, strict=True)):
        if tensor.dim() != len(shape) or tensor.shape[1:] != shape[1:]:
            raise ValueError(
                f"Incorrect tensor shape at input tensor #{index}: received {list(tensor.shape)}, "
                f"expected {list(shape)}. Only dimension 0 may differ from the example's"
            )
    if batch_of((tensor.shape for tensor in tensors), 0) == traced:
        return run(tensors)

    def run_padded(piece: Tensors) -> list[torch.Tensor]:
        size = batch_of((tensor.shape for tensor in piece), 0)
        if size < traced:
            # With the last row again: zeroes could make a NaN, or an index that is out of range.
            rows = torch.arange(traced).clamp(max=size - 1)
            piece = [tensor[rows] if tensor.dim() else tensor for tensor in piece]
        outputs = run(piece)
        for index, output in enumerate(outputs):
            if output.shape[:1] != (traced,):
                raise ValueError(
                    f"output tensor #{index} has the shape {list(output.shape)}, which does not "
                    f"start with the traced batch of {traced}, so no other batch can be run"
                )
        return [output[:size] for output in outputs]

    return joined(map_(run_padded, split(tensors, traced, 0)), 0)
