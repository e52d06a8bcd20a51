# SPDX-License-Identifier: MIT
"""From a Graph to an ONNX file, by PyTorch's exporter."""

import contextlib
import dataclasses
import logging
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from .graph import Graph, mapped

OPSET = 23
# What the device computes in, for each type that it lacks. AWS narrows float64 too.
STAND_INS = {torch.float64: torch.float32, torch.int16: torch.int32}
DEVICE_TYPES = {
    *(torch.float32, torch.float16, torch.bfloat16),
    *(torch.int8, torch.uint8, torch.int32, torch.int64, torch.bool),
}

# Guards PyTorch's exporter, which keeps its state in globals.
lock = threading.Lock()


class ExportError(Exception):
    pass


def on_device(dtype: torch.dtype) -> torch.dtype:
    return STAND_INS.get(dtype, dtype)


def narrowed(argument: dict[str, Any]) -> dict[str, Any]:
    dtype = vars(torch).get(argument.get("torch", ""))
    return (
        {"torch": str(STAND_INS[dtype]).removeprefix("torch.")} if dtype in STAND_INS else argument
    )


class Replay(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self.steps = [
            dataclasses.replace(
                step, arguments={name: mapped(x, narrowed) for name, x in step.arguments.items()}
            )
            for step in graph.steps
        ]
        for number, tensor in graph.constants.items():
            self.register_buffer(f"constant{number}", tensor.to(on_device(tensor.dtype)))

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        buffers = self.named_buffers(remove_duplicate=False)
        values = {int(name.removeprefix("constant")): tensor for name, tensor in buffers}
        values |= zip(self.inputs, inputs, strict=True)
        for step in self.steps:
            step.run(values)
        return tuple(values[number] for number in self.outputs)


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """The exporter's remarks are about a module that the user has never seen."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or type(error).__name__


def export(graph: Graph, inputs: Sequence[str], outputs: Sequence[str], path: Path) -> None:
    """With those names for its ports. The weights go into a file beside it."""
    types = (graph.types[number] for number in graph.inputs)
    examples = tuple(torch.empty(shape, dtype=on_device(dtype)) for shape, dtype in types)
    with lock, silence(), torch.no_grad(), torch.autocast("cpu", enabled=False):
        try:
            # Given a module, the exporter would try its slower ways too before it failed.
            program = torch.onnx.export(
                torch.export.export(Replay(graph).eval(), examples, strict=False),
                input_names=inputs,
                output_names=outputs,
                opset_version=OPSET,
                optimize=False,
                verbose=False,
            )
        except Exception as error:
            raise ExportError(f"PyTorch cannot export it: {root_cause(error)}") from error
        program.save(path, external_data=True)
