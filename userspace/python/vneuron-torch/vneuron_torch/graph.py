# SPDX-License-Identifier: MIT
"""What a trace records: PyTorch's operators over numbered values, none of which ever changes.

It is all plain data, so one form serves the cache's key, the exporter, the CPU and the archive.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch

TORCH_CONSTANTS = (torch.dtype, torch.layout, torch.memory_format)


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype


def type_of(tensor: torch.Tensor) -> TensorType:
    return TensorType(tuple(tensor.shape), tensor.dtype)


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    """Of an operator's argument or result."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def encoded(argument: object, number_of: Callable[[torch.Tensor], int]) -> Any:
    if isinstance(argument, torch.Tensor):
        return {"value": number_of(argument)}
    if isinstance(argument, list | tuple):
        return [encoded(item, number_of) for item in argument]
    if isinstance(argument, TORCH_CONSTANTS):
        return {"torch": str(argument).removeprefix("torch.")}
    if isinstance(argument, torch.device):
        return "cpu"
    if isinstance(argument, complex):
        return {"complex": [argument.real, argument.imag]}
    if argument is None or isinstance(argument, int | float | str):
        return argument
    raise TypeError(f"an operator's argument of type {type(argument).__name__} cannot be traced")


def torch_constant(name: str) -> Any:
    constant = vars(torch).get(name)
    if not isinstance(constant, TORCH_CONSTANTS):
        raise ValueError(f"this PyTorch has no type or layout {name!r}")
    return constant


def decoded(argument: Any, values: Mapping[int, torch.Tensor]) -> Any:
    if isinstance(argument, list):
        return [decoded(item, values) for item in argument]
    if not isinstance(argument, dict):
        return argument
    if "value" in argument:
        return values[argument["value"]]
    if "complex" in argument:
        return complex(*argument["complex"])
    return torch_constant(argument["torch"])


def mapped(argument: Any, change: Callable[[dict[str, Any]], Any]) -> Any:
    """An encoded argument, with each value, type or the like in it changed."""
    if isinstance(argument, list):
        return [mapped(item, change) for item in argument]
    return change(argument) if isinstance(argument, dict) else argument


def numbers_in(argument: Any) -> Iterator[int]:
    if isinstance(argument, list):
        for item in argument:
            yield from numbers_in(item)
    elif isinstance(argument, dict) and "value" in argument:
        yield argument["value"]


def written_by(operator: Any) -> list[str]:
    """The names of the arguments that it changes."""
    arguments = operator._schema.arguments
    return [each.name for each in arguments if each.alias_info and each.alias_info.is_write]


def call(operator: Any, arguments: Mapping[str, Any], *, decomposed: bool = False) -> Any:
    """Operators written in Python want by position all that can be."""
    rest, positional = dict(arguments), []
    for each in operator._schema.arguments:
        if each.kwarg_only or each.name not in rest:
            break
        positional.append(rest.pop(each.name))
    return (operator.decompose if decomposed else operator)(*positional, **rest)


@dataclass
class Step:
    """Its results are the tensors that the operator gives, and then those that it changes."""

    kind: str  # such as aten::add
    overload: str
    arguments: dict[str, Any]  # encoded
    results: list[int | None]
    place: str  # the file and line of the model that called it
    # The shape of a result follows from data, here or in an earlier step.
    is_dynamic: bool = False

    @property
    def operator(self) -> Any:
        namespace, name = self.kind.split("::")
        return getattr(getattr(getattr(torch.ops, namespace), name), self.overload)

    @property
    def reads(self) -> list[int]:
        return list(dict.fromkeys(numbers_in(list(self.arguments.values()))))

    @property
    def writes(self) -> list[int]:
        return [number for number in self.results if number is not None]

    def run(self, values: dict[int, torch.Tensor]) -> None:
        operator = self.operator
        arguments = {name: decoded(each, values) for name, each in self.arguments.items()}
        written = [name for name in written_by(operator) if name in arguments]
        for name in written:
            arguments[name] = copy_of(arguments[name])
        results = tensors_in([call(operator, arguments), [arguments[name] for name in written]])
        for number, tensor in zip(self.results, results, strict=True):
            if number is not None:
                values[number] = tensor


def copy_of(argument: Any) -> Any:
    if isinstance(argument, list):
        return [copy_of(item) for item in argument]
    return argument.clone() if isinstance(argument, torch.Tensor) else argument


@dataclass
class Graph:
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    constants: dict[int, torch.Tensor] = field(default_factory=dict)
    types: dict[int, TensorType] = field(default_factory=dict)
    # Dynamic values whose traced shape the model has relied on, each with where it did.
    guards: dict[int, str] = field(default_factory=dict)

    def part(self, steps: Sequence[Step], outputs: Iterable[int]) -> "Graph":
        """Its inputs are whatever those steps lack."""
        made = {number for step in steps for number in step.writes}
        reads = dict.fromkeys(number for step in steps for number in step.reads)
        return Graph(
            [number for number in reads if number not in made and number not in self.constants],
            list(outputs),
            list(steps),
            {number: self.constants[number] for number in reads if number in self.constants},
            {number: self.types[number] for number in sorted({*reads, *made})},
            {number: place for number, place in self.guards.items() if number in made},
        )

    def pruned(self) -> "Graph":
        """Without what reaches no output."""
        needed, steps = {*self.outputs, *self.guards}, []
        for step in reversed(self.steps):
            if not needed.isdisjoint(step.writes):
                needed.update(step.reads)
                steps.append(step)
        return self.part(steps[::-1], self.outputs)

    def detached(self) -> "Graph":
        """From the model's own tensors, which may yet change."""
        return replace(self, constants={n: each.clone() for n, each in self.constants.items()})

    def is_fixed(self, step: Step, number: int) -> bool:
        """Whether that result must have its traced shape. A total over any shape has none."""
        return not step.is_dynamic or number in self.guards or not self.types[number].shape

    def run_on_cpu(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Checks each shape that a later step, or a program, may rely on."""
        values = self.constants | dict(zip(self.inputs, inputs, strict=True))
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            for step in self.steps:
                step.run(values)
                for number in step.writes:
                    is_changed = type_of(values[number]) != self.types[number]
                    if is_changed and self.is_fixed(step, number):
                        raise self.changed_shape(step, number, values[number])
        return [values[number] for number in self.outputs]

    def changed_shape(self, step: Step, number: int, tensor: torch.Tensor) -> RuntimeError:
        return RuntimeError(
            f"{step.kind} at {step.place} gave the shape {list(tensor.shape)}, and "
            f"{self.guards.get(number, 'the model')} relies on the traced one, "
            f"{list(self.types[number].shape)}; do that part outside the traced model"
        )
