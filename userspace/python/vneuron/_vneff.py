# SPDX-License-Identifier: MIT
"""A compiled model's file. What is read of it here, the library has checked in loading it."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from ._files import memory_file

# As docs/vneff.md has it, with only the fields that matter here.
HEADER = struct.Struct("<16xQ16sQ8x")  # size, id, start of the weights


def header_of(file: BinaryIO) -> tuple[Any, ...]:
    return HEADER.unpack(os.pread(file.fileno(), HEADER.size, 0))


def memory_of_its_own(file: BinaryIO, *, borrows: bool) -> int:
    """About what unloading it gives back while other programs keep the weights and the scratch."""
    size, _, tables_size = header_of(file)
    return int(size if borrows else tables_size)


@dataclass(frozen=True)
class Vneff:
    """Its contents are bytes only where this process may have no file of their size."""

    contents: BinaryIO | bytes
    shapes: str = ""  # that it was compiled for
    entries: tuple[str, ...] = ()  # its names in the cache
    is_from_cache: bool = False

    def __enter__(self) -> Vneff:
        return self

    def __exit__(self, *exception: object) -> None:
        if not isinstance(self.contents, bytes):
            self.contents.close()


class Lender:
    """All that it takes to borrow from a base, whatever becomes of its file."""

    def __init__(self, file: BinaryIO, entries: Sequence[str]) -> None:
        self.size, self.id, tables_size = header_of(file)
        self.tables, self.entries = os.pread(file.fileno(), tables_size, 0), entries

    @contextlib.contextmanager
    def as_file(self) -> Iterator[BinaryIO]:
        """With a hole for the weights, which the compiler does not read."""
        with memory_file() as file:
            file.write(self.tables)
            file.truncate(self.size)
            yield file
