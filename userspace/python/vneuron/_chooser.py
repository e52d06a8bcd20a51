# SPDX-License-Identifier: MIT
"""The library's rule for spreading calls over some replicas."""

import weakref
from collections.abc import Sequence
from ctypes import byref, c_void_p
from typing import Generic, TypeVar

from ._library import c, check

Replica = TypeVar("Replica")


class Chooser(Generic[Replica]):
    def __init__(self, replicas: Sequence[Replica]) -> None:
        self.replicas, self.handle = replicas, c_void_p()
        check(c.vneuron_replicas_create(len(replicas), byref(self.handle)))
        weakref.finalize(self, c.vneuron_replicas_free, self.handle).atexit = False

    def take(self) -> int:
        return int(c.vneuron_replicas_take(self.handle))

    def give(self, index: int, is_broken: bool) -> None:
        c.vneuron_replicas_give(self.handle, index, is_broken)
