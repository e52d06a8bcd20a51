# SPDX-License-Identifier: MIT
"""Just enough of libnrt, through ctypes, for the benchmark and the tests."""

import ctypes
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

NO_FRAMEWORK = 1
PLACEMENT_VIRTUAL = 2
USAGE_INPUT = 0
QUERY_DEVICE = 0
QUERY_CLIENTS = 1
QUERY_COUNTERS = 2
DTYPES = {2: "int8", 3: "uint8", 7: "float16", 8: "int32", 10: "float32", 12: "int64"}


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char * 256),
        ("usage", c_int),
        ("size", c_size_t),
        ("dtype", c_int),
        ("shape", ctypes.POINTER(c_uint32)),
        ("ndim", c_uint32),
    )


class Library:
    """The libnrt of an installation."""

    def __init__(self, prefix: Path) -> None:
        self.c = ctypes.CDLL(str(prefix / "lib/libnrt.so.1"))
        self.c.nrt_get_status_as_str.restype = ctypes.c_char_p

    def call(self, function: str, *arguments: object) -> None:
        status = getattr(self.c, function)(*arguments)
        if status:
            raise RuntimeError(f"{function}: {self.c.nrt_get_status_as_str(status).decode()}")

    def _query(self, kind: int, record: ctypes.Array[Any]) -> int:
        """The last field that fits the record. libnrt cannot ask, but libvneuron can."""
        machine = c_void_p()
        if self.c.vneuron_open(byref(machine)) == 0:
            self.c.vneuron_query(machine, 0, kind, record, c_size_t(ctypes.sizeof(record)), 1)
            self.c.vneuron_close(machine)
        return int(record[-1])

    def compute_threads(self) -> int:
        return self._query(QUERY_DEVICE, (c_uint32 * 7)())

    def weight_memory(self) -> int:
        """The bytes of weights that the device's first client has on core 0."""
        return self._query(QUERY_CLIENTS, (c_uint64 * 7)())

    def operations(self) -> int:
        """The arithmetic that core 0 has done so far."""
        return self._query(QUERY_COUNTERS, (c_uint64 * 4)())


@dataclass
class Tensor:
    handle: c_void_p
    dtype: str
    shape: tuple[int, ...]


class Model:
    """A loaded model with a tensor for each input and output, all freed with `cleanup`."""

    def __init__(self, library: Library, vneff: Path, cleanup: ExitStack) -> None:
        self.library, self.cleanup = library, cleanup
        self.inputs: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self.handle = c_void_p()
        data = vneff.read_bytes()
        library.call("nrt_load", data, c_size_t(len(data)), -1, -1, byref(self.handle))
        cleanup.callback(library.call, "nrt_unload", self.handle)

        for info in self._tensor_info():
            tensors = self.inputs if info.usage == USAGE_INPUT else self.outputs
            tensors[info.name.decode()] = self._allocate(info)
        self.sets = self._set_of(self.inputs), self._set_of(self.outputs)

    def _tensor_info(self) -> list[TensorInfo]:
        array = ctypes.pointer(c_uint64())
        self.library.call("nrt_get_model_tensor_info", self.handle, byref(array))
        self.cleanup.callback(self.library.call, "nrt_free_model_tensor_info", array)
        first = ctypes.addressof(array.contents) + ctypes.sizeof(c_uint64)
        return list((TensorInfo * array[0]).from_address(first))

    def _allocate(self, info: TensorInfo) -> Tensor:
        handle, size = c_void_p(), c_size_t(info.size)
        self.library.call(
            "nrt_tensor_allocate", PLACEMENT_VIRTUAL, -1, size, info.name, byref(handle)
        )
        self.cleanup.callback(self.library.c.nrt_tensor_free, byref(handle))
        return Tensor(handle, DTYPES[info.dtype], tuple(info.shape[: info.ndim]))

    def _set_of(self, tensors: Mapping[str, Tensor]) -> c_void_p:
        handle = c_void_p()
        self.library.call("nrt_allocate_tensor_set", byref(handle))
        self.cleanup.callback(self.library.c.nrt_destroy_tensor_set, byref(handle))
        for name, tensor in tensors.items():
            self.library.call("nrt_add_tensor_to_tensor_set", handle, name.encode(), tensor.handle)
        return handle

    def _transfer(self, function: str, tensor: Tensor, array: Array) -> Array:
        data, size = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
        self.library.call(function, tensor.handle, data, c_size_t(0), size)
        return array

    def execute(self) -> None:
        """Runs again on the last inputs."""
        self.library.call("nrt_execute", self.handle, *self.sets)

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        for name, tensor in self.inputs.items():
            if (inputs[name].dtype.name, inputs[name].shape) != (tensor.dtype, tensor.shape):
                raise ValueError(f"input '{name}' must be {tensor.dtype} {tensor.shape}")
            self._transfer("nrt_tensor_write", tensor, np.ascontiguousarray(inputs[name]))
        self.execute()
        return {
            name: self._transfer("nrt_tensor_read", tensor, np.empty(tensor.shape, tensor.dtype))
            for name, tensor in self.outputs.items()
        }


@contextmanager
def runtime(prefix: Path, threads: int) -> Iterator[Library]:
    """Opens the runtime, and makes sure that it computes on that many threads."""
    library = Library(prefix)
    with ExitStack() as cleanup:
        os.environ["VNEURON_THREADS"] = str(threads)
        cleanup.callback(os.environ.pop, "VNEURON_THREADS")
        library.call("nrt_init", NO_FRAMEWORK, b"", b"")
        cleanup.callback(library.c.nrt_close)
        if (actual := library.compute_threads()) != threads:
            raise RuntimeError(f"the device computes on {actual} threads, not {threads}")
        yield library


@contextmanager
def loaded(prefix: Path, vneff: Path, threads: int) -> Iterator[Model]:
    with runtime(prefix, threads) as library, ExitStack() as cleanup:
        yield Model(library, vneff, cleanup)
