# SPDX-License-Identifier: MIT
"""An operator that the chip does not run: the CPU's kernel, on the device's memory."""

import contextlib
import functools
from typing import Any

import torch

from ..graph import tensors_in, written_by
from ..operators import may_be_random
from . import NAME, memory, module, tensors

# Arguments that PyTorch wants, or allows, on the CPU whatever the device.
FROM_ANYWHERE = ("indices", "lengths", "batch_sizes")


def device_of(operator: Any, arguments: dict[str, Any]) -> torch.device:
    """The CPU could mix devices, and a Neuron device cannot."""
    device = None
    for name, argument in arguments.items():
        for tensor in tensors_in(argument):
            if tensor.is_cpu and (not tensor.dim() or name.endswith(FROM_ANYWHERE)):
                continue
            if device is not None and tensor.device != device:
                raise RuntimeError(
                    "Expected all tensors to be on the same device, but found at least two "
                    f"devices, {device} and {tensor.device}, in {operator._schema.name}; move "
                    f"'{name}' or the others with .to()"
                )
            device = tensor.device
    return device or arguments.get("device") or torch.device(NAME)


class Fallback:
    def __init__(self, operator: Any) -> None:
        schema = operator._schema
        self.operator, self.name = operator, schema.name
        self.names = [each.name for each in schema.arguments]
        self.written = written_by(operator)
        self.is_random = may_be_random(operator)
        self.reveals_data = not any("Tensor" in str(each.type) for each in schema.returns)
        takes_numbers = torch._C._should_allow_numbers_as_tensors(self.name.partition("::")[2])
        self.wants_tensors = {
            each.name
            for each in schema.arguments
            if str(each.type) == "Tensor" and not takes_numbers
        }

    def for_cpu(self, name: str, argument: Any, arguments: dict[str, Any]) -> Any:
        if isinstance(argument, torch.Tensor):
            if argument.is_cpu:
                return argument
            if name in self.written and not argument.numel():
                # The kernel may have to resize it.
                return torch.empty(argument.shape, dtype=argument.dtype, device=memory.CPU)
            if self.reveals_data:
                memory.check(argument.untyped_storage())
            return tensors.alias(argument)
        if isinstance(argument, list | tuple):
            return [self.for_cpu(name, item, arguments) for item in argument]
        if name in self.wants_tensors and argument is not None:
            # PyTorch has unwrapped a number that stood for a tensor.
            dtype = torch.result_type(next(tensors_in(list(arguments.values()))), argument)
            return torch.tensor(argument, dtype=dtype, device=memory.CPU)
        return memory.CPU if isinstance(argument, torch.device) else argument

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        arguments = dict(zip(self.names, args, strict=False)) | kwargs
        device = device_of(self.operator, arguments)
        seen = {name: self.for_cpu(name, each, arguments) for name, each in arguments.items()}
        module.fallbacks[self.name] += 1
        randomness = module.own_random_numbers() if self.is_random else contextlib.nullcontext()
        with randomness, torch._C._DisableAutocast():
            result = self.operator(**seen)
        originals = {}
        for name in self.written:
            pairs = zip(tensors_in(arguments.get(name)), tensors_in(seen.get(name)), strict=True)
            for tensor, stand_in in pairs:
                originals[id(stand_in)] = tensor
                if not tensor.is_cpu and (tensor.shape != stand_in.shape or not tensor.numel()):
                    tensors.copy(tensor.resize_(stand_in.shape), stand_in.clone())
        return brought_back(result, originals, device)


def brought_back(result: Any, originals: dict[int, torch.Tensor], device: torch.device) -> Any:
    if isinstance(result, torch.Tensor):
        original = originals.get(id(result))
        return tensors.upload(result, device) if original is None else original
    if isinstance(result, list | tuple):
        items = [brought_back(item, originals, device) for item in result]
        return items if isinstance(result, list) else tuple(items)
    return result


fallback_for = functools.cache(Fallback)


def fall_back(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    return fallback_for(operator)(*args, **kwargs)
