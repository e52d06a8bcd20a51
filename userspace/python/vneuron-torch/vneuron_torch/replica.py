# SPDX-License-Identifier: MIT
"""A traced model on one core: its programs there, and the memory that calls pass through."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from ctypes import byref, c_int32, c_void_p, memmove
from typing import Any

import torch

from . import nrt
from .compiled import Ports, Program, state_port
from .export import on_device
from .nrt import EXECUTING, LOADING


def free(runtime: nrt.Runtime, tensor_set: c_void_p, tensors: list[c_void_p]) -> None:
    if not runtime.is_inherited:
        runtime.c.nrt_destroy_tensor_set(byref(tensor_set))
        for tensor in tensors:
            runtime.c.nrt_tensor_free(byref(tensor))


def unload(runtime: nrt.Runtime, handles: list[c_void_p]) -> None:
    while runtime.is_open and handles:
        runtime.c.nrt_unload(handles.pop())


class TensorSet:
    """Host memory that the device can reach, for the inputs or the outputs of one call."""

    def __init__(self, runtime: nrt.Runtime, core: int, prefix: str, ports: Ports) -> None:
        self.handle, c = c_void_p(), runtime.c
        tensors: list[c_void_p] = []
        weakref.finalize(self, free, runtime, self.handle, tensors).atexit = False
        runtime.check(c.nrt_allocate_tensor_set(byref(self.handle)), EXECUTING)
        # For each port: its memory as a tensor, that one's address and size, and the model's type.
        self.slots: list[tuple[torch.Tensor, int, int, torch.dtype]] = []
        for index, (_, (shape, dtype)) in enumerate(ports):
            name, tensor = f"{prefix}{index}".encode(), c_void_p()
            size = math.prod(shape) * on_device(dtype).itemsize
            status = c.nrt_tensor_allocate(nrt.ON_HOST, core, size, name, byref(tensor))
            runtime.check(status, EXECUTING)
            tensors.append(tensor)
            runtime.check(c.nrt_add_tensor_to_tensor_set(self.handle, name, tensor), EXECUTING)
            address = c.nrt_tensor_get_va(tensor)
            self.slots.append((tensor_at(address, size, shape, dtype), address, size, dtype))

    def write(self, tensors: Sequence[torch.Tensor]) -> None:
        for (memory, address, size, dtype), tensor in zip(self.slots, tensors, strict=True):
            # PyTorch's own copy would wake its threads, which then spin on the core's CPUs.
            if tensor.is_contiguous() and memory.dtype is dtype and not tensor.is_neg():
                memmove(address, tensor.data_ptr(), size)
            else:
                memory.copy_(tensor.detach())

    def read(self) -> list[torch.Tensor]:
        tensors = []
        for memory, address, size, dtype in self.slots:
            if memory.dtype is dtype:
                tensor = torch.empty_like(memory)
                memmove(tensor.data_ptr(), address, size)
            else:
                tensor = memory.to(dtype)
            tensors.append(tensor)
        return tensors


def tensor_at(address: int, size: int, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    # It outlives the mode of the call that made it.
    with torch.inference_mode(False):
        if not size:
            return torch.empty(shape, dtype=on_device(dtype), device="cpu")
        memory = (ctypes.c_char * size).from_address(address)
        return torch.frombuffer(memory, dtype=on_device(dtype)).view(shape)


class Replica:
    """It is unloaded with its last reference, so never during a call."""

    def __init__(self, runtime: nrt.Runtime, core: int, programs: Sequence[Program]) -> None:
        """For a core of -1, the runtime chooses."""
        self.runtime, self.is_broken = runtime, False
        handles: list[c_void_p] = []
        self.unload = weakref.finalize(self, unload, runtime, handles)
        self.unload.atexit = False
        place = c_int32(core)
        try:
            for program in programs:
                handle, lender = c_void_p(), handles[0] if program.borrows else None
                status = runtime.c.nrt_vneuron_load_file(
                    program.file.fileno(), byref(place), lender, byref(handle)
                )
                runtime.check(status, LOADING)
                handles.append(handle)
        except BaseException:
            self.unload()
            raise
        self.core = place.value
        # Of each state and separate weight, by its index, as it last came here.
        self.versions: dict[int, int] = {}
        self.handles = dict(zip(programs, handles, strict=True))
        # Each call takes a pair and puts it back, which needs no lock.
        self.spare: dict[Program, list[tuple[TensorSet, TensorSet]]] = {p: [] for p in programs}

    def execute(self, program: Program, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        spare = self.spare[program]
        try:
            inputs, outputs = sets = spare.pop()
        except IndexError:
            inputs, outputs = sets = (
                TensorSet(self.runtime, self.core, "input", program.input_ports),
                TensorSet(self.runtime, self.core, "output", program.output_ports),
            )
        try:
            inputs.write(tensors)
            status = self.runtime.c.nrt_execute(
                self.handles[program], inputs.handle, outputs.handle
            )
            if status:
                self.is_broken |= status in nrt.BROKEN
                self.runtime.check(status, EXECUTING)
            return outputs.read()
        finally:
            spare.append(sets)

    def read_state(self, index: int, tensor: torch.Tensor) -> None:
        if not self.runtime.is_open:
            raise RuntimeError(
                "The model's state is on a core of the parent process, or of a runtime that has "
                "been closed; read the state before that happens, or write all of it anew"
            )
        memory = tensor.to(on_device(tensor.dtype))
        self.transfer(self.runtime.c.nrt_vneuron_state_read, index, memory, "read")
        if memory is not tensor:
            tensor.copy_(memory)

    def write_state(self, index: int, tensor: torch.Tensor) -> None:
        memory = tensor.to(on_device(tensor.dtype))
        self.transfer(self.runtime.c.nrt_vneuron_state_write, index, memory, "write")

    def transfer(self, function: Any, index: int, memory: torch.Tensor, verb: str) -> None:
        # All the programs of a model share its state.
        handle, name = next(iter(self.handles.values())), state_port(index).encode()
        status = function(handle, name, memory.data_ptr(), memory.nbytes)
        self.runtime.check(status, f"Could not {verb} the model's state")
