# SPDX-License-Identifier: MIT
"""A model's place on one core: its programs, and its tensors."""

from __future__ import annotations

import contextlib
import errno
import threading
import weakref
from collections.abc import Sequence
from ctypes import byref, c_void_p

import numpy as np

from ._compiler import Shapes, Source
from ._cores import Core
from ._library import DTYPES, FOREVER, NO_EVENTFD, ON_DEVICE, ON_HOST, OUTPUT, Error, c, check
from ._programs import Programs
from ._state import Store
from ._tensor import Array, Lost, Memory, Tensor, numpy_type

# How long Ctrl-C may go unnoticed.
WAIT_NS = 50_000_000
EHWPOISON = 133  # which errno lacks before Python 3.14
CORE_IS_SPOILT = (
    errno.ECANCELED,
    errno.ETIMEDOUT,
    EHWPOISON,
    errno.ECOMM,
    errno.ENOTRECOVERABLE,
)


def handles(memories: Sequence[Memory]) -> object:
    return (c_void_p * len(memories))(*(memory.handle for memory in memories))


# Guarded by the lock of the table of cores.
_replicas: weakref.WeakSet[Replica] = weakref.WeakSet()


class Replica:
    def __init__(self, core: Core, source: Source, state: Store, timeout_ms: int) -> None:
        self.core, self.state = core, state
        # Guards all that follows, for the length of a call.
        self.lock = threading.Lock()
        self.closed = False
        self.resets = core.resets
        self.programs = Programs(core, source, state, timeout_ms)
        self.tensors: weakref.WeakSet[Tensor] = weakref.WeakSet()
        with core.table.lock:
            _replicas.add(self)

    def close(self) -> None:
        if self.core.is_inherited:
            self.state.lose(Error("it is on a core of the parent process; detach before the fork"))
            return
        with self.lock:
            if self.closed:
                return
            self.programs.clear()
            self.closed = True
            for tensor in self.tensors:
                try:
                    tensor._storage = tensor.numpy()
                except Error as error:
                    tensor._storage = Lost("the tensor's data is lost", error)
            self.core.leave()

    def is_broken_by(self, error: Error) -> bool:
        """Beyond what a reset mends. A lost tensor may be another core's."""
        if error.errno == errno.ENODEV:
            return self.core.is_gone
        return error.errno == errno.ENOTRECOVERABLE

    def give_up(self) -> None:
        """With those of other models whose cores are gone, which would keep us from new ones."""
        with self.core.table.lock:
            doomed = [
                each
                for each in _replicas
                if not each.closed and not each.core.is_inherited and each.core.is_gone
            ]
        for replica in (self, *doomed):
            replica.close()

    def program_for(self, shapes: Shapes) -> tuple[c_void_p, int]:
        with self.core.table.lock:
            if self.core.needs_reset:
                self.core.reset()
            resets = self.core.resets
        if self.resets != resets:
            self.programs.clear()
            self.resets = resets
        return self.programs.find(shapes)

    def adopt(self, tensor: Tensor) -> Tensor:
        self.tensors.add(tensor)
        return tensor

    def memory_of(self, value: Array | Tensor) -> Memory:
        storage = value._storage if isinstance(value, Tensor) else value
        if isinstance(storage, Memory) and not storage.core.is_inherited:
            return storage
        array = storage if isinstance(storage, np.ndarray) else storage.read()
        place = ON_DEVICE if isinstance(value, Tensor) else ON_HOST
        memory = Memory(self.core, place, array.dtype.newbyteorder("="), array.shape)
        memory.write(array)
        if isinstance(value, Tensor):
            self.adopt(value)._storage = memory
        return memory

    def execute(
        self, program: c_void_p, bucket: int, inputs: Sequence[Memory], outputs: Sequence[Memory]
    ) -> int:
        job, results = c_void_p(), [-errno.EAGAIN]
        try:
            tensors = handles(inputs), handles(outputs)
            check(c.vneuron_submit_bucket(program, bucket, *tensors, NO_EVENTFD, byref(job)))
            while results[-1] == -errno.EAGAIN:
                # A wait that ends frees the job. No signal handler runs before this has noted that.
                results.extend(map(c.vneuron_wait, [job], [WAIT_NS], [None]))
        finally:
            if job and results[-1] == -errno.EAGAIN:
                with contextlib.suppress(Error):
                    self.core.reset()
                c.vneuron_wait(job, FOREVER, None)
        return results[-1]

    def run(
        self, shapes: Shapes, values: Sequence[Array | Tensor], place: int
    ) -> list[Tensor] | None:
        """Gives None if another model's reset of this core got in the way."""
        program, bucket = self.program_for(shapes)
        inputs: list[Memory] = []
        outputs: list[Memory] = []
        try:
            inputs.extend(map(self.memory_of, values))
            while port := c.vneuron_bucket_port(program, bucket, OUTPUT, len(outputs)):
                dtype, shape = DTYPES[port[0].dtype], port[0].shape[: port[0].rank]
                outputs.append(Memory(self.core, place, numpy_type(dtype), tuple(shape)))
            result = self.execute(program, bucket, inputs, outputs)
            # State that was renewed in part must not be renewed again in silence.
            is_repeatable = not self.state.ports
            if result == -errno.ECANCELED and self.resets != self.core.resets and is_repeatable:
                return None
            self.core.needs_reset |= -result in CORE_IS_SPOILT
            check(result)
            if place == ON_HOST:
                return [Tensor(memory.read()) for memory in outputs]
            return [self.adopt(Tensor(memory)) for memory in outputs]
        finally:
            # A traceback keeps this frame, and must not keep the core with it.
            inputs.clear()
            outputs.clear()
