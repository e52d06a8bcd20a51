# SPDX-License-Identifier: MIT
"""A compiled model's file. What is read of it here, the library has checked in loading it."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

# As docs/vneff.md has them, with only the fields that matter here.
HEADER = struct.Struct("<16xQ16sQI4x")  # size, id, start of the weights, count of sections
SECTION = struct.Struct("<I4xQ8x")  # kind, offset
BUCKET = struct.Struct("<Q")  # size of its scratch
BUCKETS_KIND = 4


def read(file: BinaryIO, record: struct.Struct, offset: int) -> tuple[Any, ...]:
    return record.unpack(os.pread(file.fileno(), record.size, offset))


def memory_of_its_own(file: BinaryIO, *, borrows: bool) -> int:
    """About what unloading it gives back while other programs keep the base's weights."""
    size, _, tables_size, count = read(file, HEADER, 0)
    offsets = dict(read(file, SECTION, HEADER.size + i * SECTION.size) for i in range(count))
    (scratch,) = read(file, BUCKET, offsets[BUCKETS_KIND])
    return int(scratch + (size if borrows else tables_size))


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
        self.size, self.id, tables_size, _ = read(file, HEADER, 0)
        self.tables, self.entries = os.pread(file.fileno(), tables_size, 0), entries

    def write_to(self, file: BinaryIO) -> None:
        """With a hole for the weights, which the compiler does not read."""
        file.write(self.tables)
        file.truncate(self.size)
