# SPDX-License-Identifier: MIT
"""A function of tensors, compiled for their shapes, which runs on the memory that they have."""

import array
import collections
import contextlib
import math
import weakref
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int32, c_void_p
from typing import Any

import torch

from .. import nrt
from ..compiler import Compiler
from ..export import on_device
from ..graph import Graph, TensorType
from ..operators import may_be_random
from ..progress import Progress
from ..replica import unload
from ..views import View
from . import memory, module, tensors
from .recording import Recording, Result, record
from .stages import ChipStage, stages_of

# Where a value lies: a storage, and the bytes before it there.
Place = tuple[torch.UntypedStorage, int]
Places = dict[int, Place]


def packed(kind: TensorType) -> View:
    strides = tensors.strides_in(range(len(kind.shape)), kind.shape)
    return View(kind.shape, strides, 0, on_device(kind.dtype))


def tensor_at(place: Place, view: View) -> torch.Tensor:
    storage, start = place
    if start:
        view = view._replace(offset=view.offset + start // view.dtype.itemsize)
    return tensors.over(storage, view)


class Loaded:
    """A program on a core. It is unloaded with its last reference, so never during a call."""

    def __init__(self, pool: memory.Pool, stage: ChipStage) -> None:
        self.handle, c = c_void_p(), pool.runtime.c
        file = stage.program.file.fileno()
        arguments = file, byref(c_int32(pool.core)), None, byref(self.handle)
        pool.take("Tried to load a program", c.nrt_vneuron_load_file, *arguments)
        weakref.finalize(self, unload, pool.runtime, [self.handle]).atexit = False
        pool.runtime.check(c.nrt_vneuron_state_drop(self.handle), nrt.LOADING)


class OnChip:
    def __init__(self, stage: ChipStage) -> None:
        program, self.stage = stage.program, stage
        self.sizes = [
            (number, math.prod(shape) * on_device(dtype).itemsize)
            for number, (shape, dtype) in program.output_ports
        ]
        self.ports = [*program.inputs, *program.outputs, *(old for old, _ in stage.states)]
        self.loaded: dict[memory.Pool, Loaded] = {}

    def unload(self) -> None:
        self.loaded.clear()

    def __call__(self, pool: memory.Pool, places: Places) -> None:
        for number, size in self.sizes:
            places[number] = pool.storage(size), 0
        if not (loaded := self.loaded.get(pool)):
            loaded = self.loaded[pool] = Loaded(pool, self.stage)
            pool.programs.add(self)
        words = array.array("Q")
        for number in self.ports:
            storage, start = places[number]
            lease = storage.lease
            words.append(lease.segment.handle)
            words.append(lease.address - lease.segment.address + start)
        address, _ = words.buffer_info()
        status = pool.runtime.c.nrt_vneuron_execute_at(loaded.handle, address, len(self.ports))
        if status in nrt.BROKEN:
            self.unload()
        pool.runtime.check(status, nrt.EXECUTING)


class OnCpu:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.counts = collections.Counter(step.kind for step in graph.steps)
        self.is_random = any(may_be_random(step.operator) for step in graph.steps)

    def __call__(self, pool: memory.Pool, places: Places) -> None:
        graph, types = self.graph, self.graph.types
        inputs = [tensors.alias(tensor_at(places[n], packed(types[n]))) for n in graph.inputs]
        inputs = [x.to(types[n].dtype) for x, n in zip(inputs, graph.inputs, strict=True)]
        module.fallbacks.update(self.counts)
        with module.own_random_numbers() if self.is_random else contextlib.nullcontext():
            outputs = graph.run_on_cpu(inputs)
        for number, tensor in zip(graph.outputs, outputs, strict=True):
            copy = tensors.copy(tensors.empty(packed(types[number]), pool.device), tensor)
            places[number] = copy.untyped_storage(), 0


def prepare(
    name: str, function: Callable[..., Sequence[Any]], examples: Sequence[torch.Tensor]
) -> tuple[Recording, list[ChipStage | Graph]]:
    compiler = Compiler(name, "fp32", Progress(name))
    with compiler.progress:
        recording = record(function, examples)
        return recording, stages_of(compiler, recording)


class Executable:
    """`function` gives a list of tensors and constants, with a Renewal for each changed input."""

    def __init__(
        self, name: str, function: Callable[..., Sequence[Any]], examples: Sequence[torch.Tensor]
    ) -> None:
        # A new thread has none of the modes that the caller is in, deep inside an operator.
        with ThreadPoolExecutor(1) as thread:
            recording, stages = thread.submit(prepare, name, function, examples).result()
        self.stages = [OnChip(x) if isinstance(x, ChipStage) else OnCpu(x) for x in stages]
        self.inputs, self.results = recording.inputs, recording.results
        self.views = [view._replace(dtype=on_device(view.dtype)) for view in recording.views]
        in_place = {x for stage in stages if isinstance(stage, ChipStage) for x, _ in stage.states}
        # For each input that changes, its position and where the new contents will be.
        self.renewals = [
            (self.inputs.index(old), old if old in in_place else new)
            for old, new in recording.renewals.items()
        ]

    def __call__(self, index: int, inputs: Sequence[torch.Tensor]) -> list[Any]:
        pool = memory.pool_of(index)
        places: Places = {}
        for number, view, given in zip(self.inputs, self.views, inputs, strict=True):
            fits = not given.is_cpu and given.stride() == view.strides and given.dtype is view.dtype
            tensor = given if fits else tensors.copy(tensors.empty(view, index), given)
            storage = tensor.untyped_storage()
            places[number] = storage, tensor.data_ptr() - memory.lease_of(storage).address
        for stage in self.stages:
            stage(pool, places)
        for position, number in self.renewals:
            if places[number][0] is not inputs[position].untyped_storage():
                tensors.copy(inputs[position], tensor_at(places[number], self.views[position]))
        return [result_at(places, x) if isinstance(x, Result) else x for x in self.results]


def result_at(places: Places, result: Result) -> torch.Tensor:
    number, view = result
    if on_device(view.dtype) is view.dtype:
        return tensor_at(places[number], view)
    narrow = tensor_at(places[number], view._replace(dtype=on_device(view.dtype)))
    return tensors.copy(
        tensors.empty(tensors.dense_view(narrow, view.dtype), narrow.device), narrow
    )


class Recent:
    """The executables that were used last. Each keeps a file open, and a scratch on the device."""

    def __init__(self, most: int) -> None:
        self.most = most
        # It changes only by single calls, so threads may at worst compile the same twice.
        self.kept: collections.OrderedDict[Hashable, Executable] = collections.OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Executable]) -> Executable:
        found = self.kept.pop(key, None)
        executable = self.kept[key] = found or make()
        if len(self.kept) > self.most:
            self.kept.popitem(last=False)
        return executable
