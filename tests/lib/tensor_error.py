# SPDX-License-Identifier: MIT
"""How far a traced model's outputs are from PyTorch's."""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves


def error_of(got: Any, expected: Any) -> float:
    """The largest difference in any output, over the largest value in that one."""
    errors = [0.0]
    for ours, theirs in zip(tree_leaves(got), tree_leaves(expected), strict=True):
        if theirs is None:
            assert ours is None
            continue
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ours.numel():
            wanted = theirs.detach().double()
            largest = (ours.detach().double() - wanted).abs().max()
            errors.append(float(largest / wanted.abs().max().clamp(min=1e-30)))
    return float(torch.tensor(errors).max())
