# SPDX-License-Identifier: MIT
"""What a trace gives and an archive holds. None of it changes, and none of it needs a core."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from .graph import Graph, TensorType
from .structure import Form

Ports = list[tuple[int, TensorType]]  # the number of each value, and its type
CHUNK = 8 << 20


def state_port(index: int) -> str:
    return f"state{index}"


@dataclass(eq=False)
class Program:
    """A .vneff. Its ports are input0, output0, state0 and so on."""

    file: BinaryIO
    input_ports: Ports
    output_ports: Ports
    borrows: bool = False  # the weights and the state of the model's first program
    key: str = ""  # in the cache

    def __post_init__(self) -> None:
        self.inputs = [number for number, _ in self.input_ports]
        self.outputs = [number for number, _ in self.output_ports]

    def __del__(self) -> None:
        self.file.close()

    def chunks(self) -> Iterator[bytes]:
        """Threads and forked children share the file's position, so this leaves it alone."""
        offset = 0
        while chunk := os.pread(self.file.fileno(), CHUNK, offset):
            offset += len(chunk)
            yield chunk


@dataclass(eq=False)
class Bucket:
    """The model for one set of input shapes. Its inputs are the values 0, 1 and so on."""

    input_form: Form
    input_types: list[TensorType]
    stages: list[Program | Graph]
    output_form: Form
    # A value, or for a state's new contents, the complement of that state's index.
    outputs: list[int]
