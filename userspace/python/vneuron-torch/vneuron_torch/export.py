# SPDX-License-Identifier: MIT
"""From a Graph to an ONNX file, by PyTorch's exporter."""

import contextlib
import dataclasses
import io
import logging
import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from .graph import Graph, Step, mapped

OPSET = 23
LARGEST = torch.finfo(torch.float32).max
# What the device computes in, for each type that it lacks. AWS narrows float64 too.
STAND_INS = {torch.float64: torch.float32, torch.int16: torch.int32}
DEVICE_TYPES = {
    *(torch.float32, torch.float16, torch.bfloat16),
    *(torch.int8, torch.uint8, torch.int32, torch.int64, torch.bool),
}

# Guards PyTorch's exporter and the flags that say that it is at work, which are globals.
lock = threading.RLock()


class ExportError(Exception):
    pass


def on_device(dtype: torch.dtype) -> torch.dtype:
    return STAND_INS.get(dtype, dtype)


def narrowed(argument: dict[str, Any]) -> dict[str, Any]:
    dtype = vars(torch).get(argument.get("torch", ""))
    return (
        {"torch": str(STAND_INS[dtype]).removeprefix("torch.")} if dtype in STAND_INS else argument
    )


def within_range(number: Any) -> Any:
    """The least float64 is a common mask, and must not become an infinity."""
    if isinstance(number, torch.Tensor):
        return number.where(number.isinf(), number.clamp(-LARGEST, LARGEST))
    is_finite = isinstance(number, float) and math.isfinite(number)
    return max(-LARGEST, min(number, LARGEST)) if is_finite else number


def for_device(graph: Graph, step: Step) -> Step:
    arguments = {name: mapped(each, narrowed) for name, each in step.arguments.items()}
    if any(graph.types[number].dtype is torch.float64 for number in step.writes):
        arguments = {name: within_range(each) for name, each in arguments.items()}
    return dataclasses.replace(step, arguments=arguments)


class Replay(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self.steps = [for_device(graph, step) for step in graph.steps]
        for number, tensor in graph.constants.items():
            fitting = within_range(tensor) if tensor.dtype is torch.float64 else tensor
            self.register_buffer(f"constant{number}", fitting.to(on_device(tensor.dtype)))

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
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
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
        except MemoryError:
            raise
        except Exception as error:
            raise ExportError(f"PyTorch cannot export it: {root_cause(error)}") from error
        program.save(path, external_data=True)
