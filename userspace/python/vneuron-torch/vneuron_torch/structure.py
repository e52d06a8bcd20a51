# SPDX-License-Identifier: MIT
"""Nested inputs and outputs, as a list of tensors and a form that can be saved as JSON."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

# A list of a kind and its contents, or TENSOR.
Form = Any
TENSOR = None
PLAIN = (type(None), bool, int, float, str)


@functools.cache
def named_type(fields: tuple[str, ...]) -> Any:
    """Stands for any named tuple, whose own class the loading process may lack."""
    base = collections.namedtuple("base", fields, rename=True)  # type: ignore[misc]
    return type("Output", (base,), {"__reduce__": lambda self: (named_tuple, (fields, [*self]))})


def named_tuple(fields: Iterable[str], items: Iterable[Any]) -> Any:
    return named_type(tuple(fields))(*items)


def flatten(value: Any, tensors: list[torch.Tensor]) -> Form:
    """Appends the tensors in `value`."""
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return TENSOR
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, PLAIN):
        return ["plain", value]
    if isinstance(value, Mapping) and all(isinstance(key, PLAIN) for key in value):
        return ["dict", [flatten(item, tensors) for item in value.values()], list(value)]
    if isinstance(value, tuple) and (names := getattr(value, "__match_args__", None)):
        return ["named", [flatten(item, tensors) for item in value], list(names)]
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return [kind, [flatten(item, tensors) for item in value]]
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return flatten({field.name: getattr(value, field.name) for field in fields}, tensors)
    if isinstance(value, Iterable) and hasattr(value, "get_seq_length"):
        # A cache of Hugging Face's becomes the tuples that it once was.
        layers = (
            tuple(each for each in layer if each is not None and each.dim()) for layer in value
        )
        return flatten(tuple(layers), tensors)
    raise TypeError(
        f"a traced model can neither take nor give a {type(value).__name__}; use tensors, "
        "or tuples, lists and dicts of them"
    )


def unflatten(form: Form, tensors: Iterator[torch.Tensor]) -> Any:
    if form is TENSOR:
        return next(tensors)
    kind = form[0]
    if kind == "plain":
        return form[1]
    items = [unflatten(each, tensors) for each in form[1]]
    if kind == "dict":
        return dict(zip(form[2], items, strict=True))
    if kind == "named":
        return named_tuple(form[2], items)
    return items if kind == "list" else tuple(items)


def gather(form: Form, value: Any, tensors: list[torch.Tensor]) -> None:
    """Appends the tensors of a call, in the order in which the example had them."""
    if form is TENSOR:
        if not isinstance(value, torch.Tensor):
            raise mismatch(form, value)
        tensors.append(value)
        return
    if form[0] == "plain":
        if not isinstance(value, (*PLAIN, np.generic)) or value != form[1]:
            raise mismatch(form, value)
        return
    if form[0] == "dict":
        if not isinstance(value, Mapping) or set(value) != set(form[2]):
            raise mismatch(form, value)
        value = [value[key] for key in form[2]]
    if not isinstance(value, list | tuple) or len(value) != len(form[1]):
        raise mismatch(form, value)
    for each, item in zip(form[1], value, strict=True):
        gather(each, item, tensors)


def mismatch(form: Form, value: Any) -> RuntimeError:
    given = repr(value) if isinstance(value, PLAIN) else f"a {type(value).__name__}"
    if isinstance(value, Mapping):
        given = f"the keys {list(value)}"
    elif isinstance(value, list | tuple):
        given = f"{len(value)} values"
    if form is TENSOR:
        expected = "a tensor"
    elif form[0] == "plain":
        expected = f"{form[1]!r}, which the trace froze (only a tensor can vary)"
    else:
        expected = f"the keys {form[2]}" if form[0] == "dict" else f"{len(form[1])} values"
    return RuntimeError(
        f"Incorrect inputs: received {given}, expected {expected}. "
        "Pass what the example had, in the same structure"
    )
