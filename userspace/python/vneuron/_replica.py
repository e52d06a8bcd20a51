# SPDX-License-Identifier: MIT
"""A model's place on one core: its programs, and its tensors."""

from __future__ import annotations

import contextlib
import errno
import itertools
import threading
import weakref
from collections.abc import Iterator, Sequence
from ctypes import byref, c_void_p

import numpy as np

from ._compiler import FINDINGS, Shapes, Source
from ._cores import Core
from ._library import (
    DTYPES,
    FOREVER,
    NO_EVENTFD,
    ON_DEVICE,
    ON_HOST,
    OUTPUT,
    Error,
    PortRecord,
    c,
    check,
)
from ._parts import QUESTIONS, Parts, ports_of
from ._process import Compiler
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
        self.core, self.source, self.state, self.timeout_ms = core, source, state, timeout_ms
        # Guards all that follows, for the length of a call.
        self.lock = threading.Lock()
        self.closed = False
        self.resets = core.resets
        self.compiler = Compiler(source.constants)
        self.parts = [self.new_part(0)]
        self.tensors: weakref.WeakSet[Tensor] = weakref.WeakSet()
        with core.table.lock:
            _replicas.add(self)

    def new_part(self, part: int) -> Programs:
        return Programs(self.core, self.source, self.compiler, self.state, self.timeout_ms, part)

    @property
    def programs(self) -> Programs:
        """A model with state has only one part."""
        return self.parts[0]

    def unload(self) -> None:
        for programs in self.parts:
            programs.clear()

    def close(self) -> None:
        if self.core.is_inherited:
            self.state.lose(Error("it is on a core of the parent process; detach before the fork"))
            return
        with self.lock:
            if self.closed:
                return
            self.unload()
            self.compiler.dismiss()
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

    def program_for(self, shapes: Shapes, part: int = 0) -> tuple[c_void_p, int]:
        with self.core.table.lock:
            if self.core.needs_reset:
                self.core.reset()
            resets = self.core.resets
        if self.resets != resets:
            self.unload()
            self.resets = resets
        if part == len(self.parts):
            self.parts.append(self.new_part(part))
        return self.parts[part].find(shapes)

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
        self, shapes: Shapes, values: Sequence[Array | Tensor], place: int, draws: Iterator[int]
    ) -> list[tuple[str, Tensor]] | None:
        """Gives None if another model's reset of this core got in the way."""
        parts = Parts(self.memory_of, draws)
        inputs: list[Memory] = []
        outputs: list[Memory] = []
        try:
            for part in itertools.count():
                resets = self.resets
                found = {FINDINGS: tuple(parts.findings)} if part else {}
                program, bucket = self.program_for({**shapes, **found}, part)
                if part and self.resets != resets:
                    return None
                ports = list(ports_of(program, bucket, OUTPUT))
                asks = (
                    not self.source.is_whole and bool(ports) and ports[0].name.startswith(QUESTIONS)
                )
                inputs[len(values) :] = ()
                inputs.extend(() if part else map(self.memory_of, values))
                inputs.extend(parts.further_inputs(program, bucket, len(values)))
                outputs[:] = (self.room_for(port, ON_HOST if asks else place) for port in ports)
                result = self.execute(program, bucket, inputs, outputs)
                # State that was renewed in part must not be renewed again in silence.
                is_repeatable = not self.state.ports
                if result == -errno.ECANCELED and self.resets != self.core.resets and is_repeatable:
                    return None
                self.core.needs_reset |= -result in CORE_IS_SPOILT
                check(result)
                if not asks:
                    break
                parts.take(ports, outputs)
            tensors = [
                Tensor(x.read()) if place == ON_HOST else self.adopt(Tensor(x)) for x in outputs
            ]
            return [(port.name.decode(errors="replace"), x) for port, x in zip(ports, tensors)]
        finally:
            # A traceback keeps this frame, and must not keep the core with it.
            inputs.clear()
            outputs.clear()
            parts.left.clear()
            self.compiler.dismiss()

    def room_for(self, port: PortRecord, place: int) -> Memory:
        return Memory(
            self.core, place, numpy_type(DTYPES[port.dtype]), tuple(port.shape[: port.rank])
        )
