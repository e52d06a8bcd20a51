# SPDX-License-Identifier: MIT
"""What a model has loaded on one core: weights and state once, and a program for each shape."""

from __future__ import annotations

import errno
from ctypes import byref, c_uint, c_uint32, c_void_p
from typing import BinaryIO

from ._compiler import Shapes, Source
from ._cores import Core
from ._library import Error, ShapeRecord, c, check
from ._process import Compiler, OutputError
from ._state import Store
from ._vneff import Lender, Vneff, memory_of_its_own

# They share the weights, but each has its code, and such masks and filters as depend on its shape.
# So more than a few stay loaded only while they are cheap.
FEW_PROGRAMS, MAX_PROGRAMS = 8, 64
CHEAP_BYTES = 256 << 20
OUT_OF_MEMORY = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM)


def bucket_of(program: c_void_p, shapes: Shapes) -> int:
    records = [
        ShapeRecord((c_uint32 * len(shape))(*(min(size, 2**32 - 1) for size in shape)), len(shape))
        for shape in shapes.values()
    ]
    bucket = c_uint()
    if c.vneuron_bucket_of_shapes(program, (ShapeRecord * len(records))(*records), byref(bucket)):
        raise ValueError(c.vneuron_error().decode())
    return bucket.value


class Programs:
    """Those of one part, which most models have only one of. Its replica's lock guards it."""

    def __init__(
        self,
        core: Core,
        source: Source,
        compiler: Compiler,
        state: Store,
        timeout_ms: int,
        part: int,
    ) -> None:
        self.part, self.compiler = part, compiler
        self.core, self.source, self.state, self.timeout_ms = core, source, state, timeout_ms
        # By Vneff.shapes. The one used last comes last.
        self.loaded: dict[str, c_void_p] = {}
        self.bytes_taken: dict[str, int] = {}
        self.lender: Lender | None = None
        self.state_shapes: Shapes = {}

    @property
    def any(self) -> c_void_p | None:
        """Each leads to what they all share."""
        return next(iter(self.loaded.values()), None)

    def clear(self) -> None:
        if program := self.any:
            self.state.move_from(program)
        self.lender = None
        self.keep(0)

    def keep(self, count: int) -> None:
        while len(self.loaded) > count:
            oldest = next(iter(self.loaded))
            self.bytes_taken.pop(oldest, None)
            c.vneuron_model_unload(self.loaded.pop(oldest))

    def make_room(self) -> None:
        self.keep(MAX_PROGRAMS - 1)
        while len(self.loaded) >= FEW_PROGRAMS and sum(self.bytes_taken.values()) > CHEAP_BYTES:
            self.keep(len(self.loaded) - 1)

    def find(self, inputs: Shapes) -> tuple[c_void_p, int]:
        """A program that is ready to run, with the state, and its bucket."""
        state_shapes = self.state.shapes_for(inputs)
        if state_shapes != self.state_shapes:
            self.clear()
            self.state_shapes = state_shapes
        shapes = {**inputs, **state_shapes}
        key = "" if self.source.is_whole else repr(shapes)
        if key in self.loaded:
            self.loaded[key] = self.loaded.pop(key)
        else:
            self.add(key, shapes)
        program = self.loaded[key]
        bucket = bucket_of(program, inputs) if self.source.has_buckets else 0
        self.state.move_to(program, state_shapes)
        return program, bucket

    def add(self, key: str, shapes: Shapes) -> None:
        starting = not self.loaded
        if starting:
            self.load(("base", self.part, self.state_shapes), shapes, None)
        if key in self.loaded:
            return
        if not self.borrow(shapes):
            self.clear()
            self.load(shapes, shapes, None)
        elif starting:
            # The base was for other shapes, and was wanted only for its weights.
            self.keep(1)

    def borrow(self, shapes: Shapes) -> bool:
        """False if that cannot be done for lack of room."""
        if not self.lender:
            return False
        self.make_room()
        try:
            self.load(shapes, shapes, self.lender)
        except Error as error:
            if isinstance(error, OutputError) or error.errno in OUT_OF_MEMORY:
                return False
            raise
        return True

    def load(self, variant: object, shapes: Shapes, lender: Lender | None) -> None:
        with self.source.compiled(self.compiler, variant, shapes, lender) as vneff:
            try:
                self.load_file(vneff, lender)
                return
            except Error as error:
                is_too_large = error.errno in OUT_OF_MEMORY and vneff.shapes != repr(shapes)
                if not vneff.is_from_cache or not (error.errno == errno.EBADMSG or is_too_large):
                    raise
        with self.source.compiled(self.compiler, variant, shapes, lender, anew=True) as vneff:
            self.load_file(vneff, lender)

    def load_file(self, vneff: Vneff, lender: Lender | None) -> None:
        """Makes room at the cost of this model's other shapes, if it must, all but one."""
        program, contents = c_void_p(), vneff.contents
        while (result := self.try_to_load(contents, program)) and len(self.loaded) > 1:
            if -result not in OUT_OF_MEMORY:
                break
            self.keep(len(self.loaded) - 1)
        check(result)
        c.vneuron_model_set_timeout(program, self.timeout_ms)
        self.loaded[vneff.shapes] = program
        if self.source.is_whole or isinstance(contents, bytes):
            return
        self.bytes_taken[vneff.shapes] = memory_of_its_own(contents, borrows=bool(lender))
        self.lender = lender or Lender(contents, vneff.entries)

    def try_to_load(self, contents: BinaryIO | bytes, program: c_void_p) -> int:
        place = (self.core.machine, self.core.number)
        if isinstance(contents, bytes):
            return int(c.vneuron_model_load(*place, contents, len(contents), byref(program)))
        return int(c.vneuron_model_load_file(*place, contents.fileno(), self.any, byref(program)))
