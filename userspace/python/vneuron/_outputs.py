# SPDX-License-Identifier: MIT
"""From what a model gives to what it declares."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any

from ._compiler import Source
from ._tensor import Tensor


def array_of(source: Source, name: str, tensor: Tensor) -> Any:
    """The model may declare one type and compute another."""
    array: Any = tensor._storage
    # NumPy is slow to name a type, and few models need that.
    declared = source.output_types and source.output_types.get((name, array.dtype.name))
    return array.astype(declared) if declared else array


def gather(source: Source, tensors: Sequence[tuple[str, Tensor]], *, to_host: bool) -> list[Any]:
    """Item N of a sequence is the port NAME.N, and an empty optional has no port."""
    left, results = deque(tensors), []

    def take(name: str) -> Any:
        tensor = left.popleft()[1]
        return array_of(source, name, tensor) if to_host else tensor

    for name in source.outputs:
        if source.is_whole or (left and left[0][0] == name):
            results.append(take(name))
            continue
        items: list[Any] = []
        while left and left[0][0] == f"{name}.{len(items)}":
            items.append(take(name))
        results.append(items if items or name in source.sequences else None)
    return results
