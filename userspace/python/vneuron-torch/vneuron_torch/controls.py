# SPDX-License-Identifier: MIT
"""The functions that change how a traced model is loaded and called."""

import contextlib
import warnings
from collections.abc import Mapping

import torch

from . import batches, nrt, placement
from .module import NeuronModule, traced


def dynamic_batch(neuron_script: torch.nn.Module) -> NeuronModule:
    """Lets dimension 0 of its inputs have any size. It changes the model, and gives it."""
    model = traced(neuron_script, "dynamic_batch")
    if model.states:
        raise ValueError(
            "a model with input_output_aliases keeps its batch size, "
            "since each piece of a batch would renew its state"
        )
    for bucket in model.buckets:
        batches.batch_of((each.shape for each in bucket.input_types), 0)
    model.settings.dynamic_batch = True
    return model


def lazy_load(trace: torch.nn.Module, enable_lazy_load: bool = True) -> None:
    """Once saved, it takes a core at its first call, and not in torch.jit.load."""
    for model in traced_in(trace):
        model.settings.lazy_load = bool(enable_lazy_load)


def async_load(trace: torch.nn.Module, enable_async_load: bool = True) -> None:
    """Once saved, torch.jit.load leaves the loading to a thread, for which a call waits."""
    for model in traced_in(trace):
        model.settings.async_load = bool(enable_async_load)


def replace_weights(
    neuron_model: torch.nn.Module, weights: torch.nn.Module | Mapping[str, torch.Tensor]
) -> None:
    """All of them or none, in a model that was traced with inline_weights_to_neff=False."""
    residents = traced(neuron_model, "replace_weights").residents
    if not residents.weight_names:
        warnings.warn(
            "the model's weights are inlined, and stay as they are; "
            "trace it with inline_weights_to_neff=False",
            stacklevel=2,
        )
        return
    table = weights.state_dict() if isinstance(weights, torch.nn.Module) else weights
    given = {name.replace("->", "."): tensor for name, tensor in table.items()}
    for name, slot in residents.weights():
        if name not in given or given[name].shape != slot.host.shape:
            found = f"the shape {list(given[name].shape)}" if name in given else "none"
            raise ValueError(
                f"the model needs a weight {name!r} of shape {list(slot.host.shape)}, and is "
                f"given {found}; pass the weights of the same architecture"
            )
    with residents.lock:
        for name, slot in residents.weights():
            slot.tensor.copy_(given[name].detach())


def traced_in(module: torch.nn.Module) -> list[NeuronModule]:
    return [each for each in module.modules() if isinstance(each, NeuronModule)]


def move_trace_to_device(trace: torch.nn.Module, device_id: int) -> None:
    """Loads it on that core. Its calls then give the states themselves, and copy none."""
    for model in traced_in(trace):
        model.place(placement.cores_from(device_id, 1))
        model.is_on_device = True


def set_neuron_cores(trace: torch.nn.Module, start_nc: int = -1, nc_count: int = -1) -> None:
    """Loads it there. More cores than one are replicas, which take calls in turn."""
    cores = placement.cores_from(start_nc, nc_count)
    for model in traced_in(trace):
        model.place(cores)


def set_multicore(trace: torch.nn.Module) -> None:
    for model in traced_in(trace):
        model.place(placement.ALL_CORES)


def neuron_cores_context(
    start_nc: int = -1, nc_count: int = -1
) -> contextlib.AbstractContextManager[None]:
    """set_neuron_cores() for each model that is loaded within, by any thread."""
    return placement.default_cores(placement.cores_from(start_nc, nc_count))


def multicore_context() -> contextlib.AbstractContextManager[None]:
    return placement.default_cores(placement.ALL_CORES)


class Runtime:
    """torch.classes.neuron.Runtime"""

    def initialize(self) -> None:
        nrt.process.start()

    def get_visible_nc_count(self) -> int:
        return nrt.process.start().core_count

    def set_default_neuron_cores(self, start_nc: int, nc_count: int) -> None:
        placement.defaults[0] = placement.cores_from(start_nc, nc_count)

    def unsafe_close(self) -> None:
        """Gives back the cores, while no call may be under way. The next call takes them again."""
        nrt.process.close()
