# SPDX-License-Identifier: MIT
"""One run of the user's model on its example, and what is needed to call the result alike."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from .graph import Graph, TensorType, type_of
from .lookout import recording
from .recorder import Recorder
from .structure import Form, flatten
from .views import view_of

Aliases = Mapping[torch.Tensor, int]


@dataclass
class Capture:
    graph: Graph
    input_form: Form
    input_types: list[TensorType]
    output_form: Form
    outputs: list[int]  # as a Bucket has them
    # For each state and then each separate weight: its contents, and its value before and after.
    residents: list[torch.Tensor]
    renewals: list[tuple[int, int]]
    weight_names: list[str]


def module_of(func: Callable[..., Any]) -> torch.nn.Module | None:
    module = getattr(func, "__self__", func)
    return module if isinstance(module, torch.nn.Module) else None


def name_of(func: Callable[..., Any]) -> str:
    module = module_of(func)
    name = getattr(func, "__name__", None) if module is None else type(module).__name__
    return re.sub(r"\W", "", name or type(func).__name__, flags=re.ASCII)[:60] or "model"


def with_copies(example: Any) -> Any:
    """The model may change its inputs, and one tensor may be the example for two."""
    if isinstance(example, torch.Tensor):
        if not example.is_cpu or example.layout != torch.strided:
            raise ValueError(
                f"an example is {example.layout} on {example.device}; pass dense CPU tensors"
            )
        return example.detach().clone(memory_format=torch.contiguous_format)
    if isinstance(example, Mapping):
        return {key: with_copies(item) for key, item in example.items()}
    if isinstance(example, tuple) and hasattr(example, "_fields"):
        return type(example)(*map(with_copies, example))
    if isinstance(example, list | tuple):
        return (list if isinstance(example, list) else tuple)(map(with_copies, example))
    if not isinstance(example, bool | int | float | str | None):
        raise TypeError(
            f"an example is a {type(example).__name__}; pass a tensor, or a tuple with an item for "
            "each argument, made of tensors, numbers, tuples, lists and dicts"
        )
    return example


def separate_weights(func: Callable[..., Any], aliases: Aliases) -> dict[str, torch.Tensor]:
    module = module_of(func)
    if module is None:
        raise ValueError("inline_weights_to_neff=False needs a module, whose weights have names")
    weights, seen = {}, {(each.untyped_storage(), view_of(each)) for each in aliases}
    for name, tensor in module.state_dict(keep_vars=True).items():
        if isinstance(tensor, torch.Tensor):
            identity = tensor.untyped_storage(), view_of(tensor)
            if identity not in seen:
                seen.add(identity)
                weights[name] = tensor
    return weights


@contextlib.contextmanager
def standing_in(tensors: list[torch.Tensor]) -> Iterator[None]:
    """Gives each memory of its own meanwhile, if it shares it, as slices of one cache do."""
    storages = [tensor.untyped_storage() for tensor in tensors]
    shared = [
        (tensor, tensor.data)
        for tensor, storage in zip(tensors, storages, strict=True)
        if storage.nbytes() != tensor.nbytes or sum(storage is each for each in storages) > 1
    ]
    try:
        for tensor, data in shared:
            tensor.data = data.clone()
        yield
    finally:
        for tensor, data in shared:
            tensor.data = data


@contextlib.contextmanager
def keeping(module: torch.nn.Module | None, tensors: list[torch.Tensor]) -> Iterator[None]:
    """A model may replace its state, as with `self.cache = new`."""
    modules, kept = module.modules() if module is not None else [], set(map(id, tensors))
    tables = [table for each in modules for table in (each._parameters, each._buffers)]
    entries = [(table, n, x) for table in tables for n, x in table.items() if id(x) in kept]
    try:
        yield
    finally:
        for table, name, tensor in entries:
            table[name] = tensor


def check_aliases(aliases: Aliases, outputs: list[torch.Tensor]) -> None:
    for state, index in aliases.items():
        if not isinstance(index, int) or not 0 <= index < len(outputs):
            raise ValueError(
                f"input_output_aliases names output {index!r}, and the model gives "
                f"{len(outputs)} tensors, counted from 0"
            )
        if type_of(state) != type_of(outputs[index]):
            raise ValueError(
                f"input_output_aliases pairs a {state.dtype} {list(state.shape)} with output "
                f"{index}, a {outputs[index].dtype} {list(outputs[index].shape)}; "
                "a state keeps its type and shape"
            )
    if len(set(aliases.values())) < len(aliases):
        raise ValueError("input_output_aliases names an output twice; return it twice instead")


def capture(
    func: Callable[..., Any], example_inputs: Any, aliases: Aliases, inline_weights: bool = True
) -> Capture:
    if not callable(func):
        raise TypeError(f"a {type(func).__name__} cannot be traced; pass a module or a function")
    if not all(isinstance(state, torch.Tensor) for state in aliases):
        raise TypeError("input_output_aliases must map parameters of the model to output indices")
    is_sequence = isinstance(example_inputs, list | tuple)
    arguments = with_copies(tuple(example_inputs) if is_sequence else (example_inputs,))
    weights = {} if inline_weights else separate_weights(func, aliases)
    inputs: list[torch.Tensor] = []
    outputs: list[torch.Tensor] = []
    input_form, recorder = flatten(arguments, inputs), Recorder()
    input_types = list(map(type_of, inputs))
    residents = [*aliases, *weights.values()]
    with standing_in(residents), keeping(module_of(func), residents):
        olds = [recorder.add_input(tensor) for tensor in inputs + residents][len(inputs) :]
        with recording(recorder):
            result = func(*arguments)
        output_form = flatten(result, outputs)
        if not outputs:
            raise ValueError("the model gives no tensor, so there is nothing to trace")
        check_aliases(aliases, outputs)
        sources = [recorder.number_of(tensor) for tensor in outputs]
    graph = recorder.graph
    numbers = [recorder.add_output(source) for source in sources]
    renewals = [(old, numbers[index]) for old, index in zip(olds, aliases.values(), strict=False)]
    for position, index in enumerate(aliases.values()):
        numbers[index] = ~position
    used = set(graph.pruned().inputs)
    pairs = zip(weights, olds[len(aliases) :], strict=True)
    kept = {name: old for name, old in pairs if old in used}
    renewals += [(old, recorder.add_output(old)) for old in kept.values()]
    pruned = graph.pruned()
    pruned.types |= {old: graph.types[old] for old, _ in renewals}
    residents = [*aliases, *(weights[name] for name in kept)]
    return Capture(
        pruned, input_form, input_types, output_form, numbers, residents, renewals, list(kept)
    )
