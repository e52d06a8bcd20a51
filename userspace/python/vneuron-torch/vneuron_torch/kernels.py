# SPDX-License-Identifier: MIT
"""A bucket kernel: the user's scripted function that pads a call's inputs and picks its bucket."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .compiled import Bucket

# What a kernel may do beyond PyTorch's operators on tensors and numbers.
CONTROL = frozenset(
    f"prim::{name}"
    for name in (
        *("Constant", "If", "Loop", "Uninitialized", "RaiseException", "unchecked_cast"),
        *("ListConstruct", "ListUnpack", "TupleConstruct", "TupleUnpack", "TupleIndex"),
        *("NumToTensor", "dtype", "device", "shape", "min", "max", "abs", "tolist"),
    )
)
REACH_OUTSIDE = frozenset({"aten::from_file", "aten::save", "aten::_print"})


def is_harmless(kind: str) -> bool:
    """Whether a file may name this operator of PyTorch's own."""
    return kind in CONTROL or (kind.startswith("aten::") and kind not in REACH_OUTSIDE)


def kinds_in(block: Any) -> Iterator[str]:
    for node in block.nodes():
        yield node.kind()
        for inner in node.blocks():
            yield from kinds_in(inner)


class BucketKernel:
    """It runs from the text of its graph, which is what an archive holds."""

    def __init__(self, text: str) -> None:
        graph = torch._C.parse_ir(text)
        if refused := sorted({kind for kind in kinds_in(graph) if not is_harmless(kind)}):
            raise ValueError(
                f"the bucket kernel uses {', '.join(refused)}; "
                "keep it to operators on tensors, numbers and lists"
            )
        self.text, self.function = text, torch._C._create_function_from_graph("kernel", graph)

    @classmethod
    def of(cls, function: Any) -> "BucketKernel":
        is_scripted = isinstance(function, torch.jit.ScriptFunction)
        scripted = function if is_scripted else torch.jit.script(function)
        return cls(scripted.inlined_graph.str(False))

    def choose(
        self, tensors: list[torch.Tensor], buckets: Sequence[Bucket]
    ) -> tuple[list[torch.Tensor], int]:
        tensors, choice = self.function(tensors)
        index = int(choice)
        if not 0 <= index < len(buckets) or len(tensors) != len(buckets[index].input_types):
            raise RuntimeError(
                f"the bucket kernel gave {len(tensors)} tensors for bucket {index}, and the model "
                f"has {len(buckets)} buckets of {len(buckets[0].input_types)}; "
                "perhaps the input is larger than all of them"
            )
        return tensors, index
