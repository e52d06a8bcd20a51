# SPDX-License-Identifier: MIT
"""What passes from one part of a model to the next, in one call. docs/parts.md has the protocol."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_void_p

import numpy as np

from ._library import INPUT, PortRecord, c, check
from ._tensor import Array, Memory

KEPT, SIZE, DRAW = b"vneuron:kept:", b"vneuron:size:", b"vneuron:draw"
QUESTIONS = (
    SIZE,
    b"vneuron:nonzero:",
    b"vneuron:unique:",
    b"vneuron:sorted-unique:",
    b"vneuron:suppress:",
)
ANSWER_ROOM = 3


def ports_of(
    program: c_void_p, bucket: int, direction: int, first: int = 0
) -> Iterator[PortRecord]:
    for index in itertools.count(first):
        if not (port := c.vneuron_bucket_port(program, bucket, direction, index)):
            return
        yield port[0]


def answer_to(question: PortRecord, memory: Memory) -> Array:
    room = np.empty(ANSWER_ROOM * memory.size // memory.dtype.itemsize, np.int64)
    data = c.vneuron_tensor_data(memory.handle)
    return room[: check(c.vneuron_answer(byref(question), data, room.ctypes.data))]


class Parts:
    def __init__(self, to_memory: Callable[[Array], Memory], draws: Iterator[int]) -> None:
        self.to_memory, self.draws = to_memory, draws
        self.findings = b""
        self.left: dict[bytes, Memory] = {}

    def further_inputs(self, program: c_void_p, bucket: int, first: int) -> Iterator[Memory]:
        for port in ports_of(program, bucket, INPUT, first):
            if port.name == DRAW and DRAW not in self.left:
                self.left[DRAW] = self.to_memory(np.array(next(self.draws), np.int64))
            yield self.left[port.name]

    def take(self, ports: Sequence[PortRecord], outputs: Sequence[Memory]) -> None:
        for port, memory in zip(ports, outputs):
            if port.name.startswith(KEPT):
                self.left[port.name] = memory
            elif port.name.startswith(SIZE):
                self.findings += memory.read().tobytes()
            else:
                answer = answer_to(port, memory)
                self.left[port.name] = self.to_memory(answer)
                self.findings += np.int64(len(answer)).tobytes()
