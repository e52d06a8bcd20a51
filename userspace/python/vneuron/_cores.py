# SPDX-License-Identifier: MIT
"""The cores that this process holds. The devices are open only while there are any."""

from __future__ import annotations

import errno
import os
import threading
from ctypes import byref, c_uint, c_void_p

from ._library import BusyError, Error, c, check, open_machine

MAX_CORES = 512


def visible_on(machine: c_void_p) -> list[int]:
    cores = (c_uint * MAX_CORES)()
    return cores[: check(c.vneuron_visible_cores(machine, cores, MAX_CORES))]


def visible_cores() -> list[int]:
    """Those of NEURON_RT_VISIBLE_CORES, or else all."""
    machine = open_machine()
    try:
        return visible_on(machine)
    finally:
        c.vneuron_close(machine)


class Core:
    def __init__(self, table: Table, number: int) -> None:
        self.table, self.machine, self.number = table, table.machine, number
        self.users = 0
        # The models that were loaded under an earlier count must be loaded again.
        self.resets = 0
        # It starts so, as its last owner may have left it broken.
        self.needs_reset = True

    @property
    def is_inherited(self) -> bool:
        """A forked child has the handles of its parent, and none of what they stand for."""
        return self.table is not table()

    @property
    def is_gone(self) -> bool:
        """Lost, or taken back."""
        return bool(c.vneuron_check_core(self.machine, self.number))

    def reset(self) -> None:
        with self.table.lock:
            self.resets += 1
            check(c.vneuron_reset_core(self.machine, self.number))
            self.needs_reset = False

    def leave(self) -> None:
        with self.table.lock:
            self.users -= 1
            self.table.sweep()


class Table:
    def __init__(self) -> None:
        # Guards the two below, and each core's counts. A finalizer may take it a second time.
        self.lock = threading.RLock()
        self.machine = c_void_p()
        self.cores: dict[int, Core] = {}
        self.joining = False

    def join(self, position: int | None) -> Core:
        """Takes the visible core at `position`, or else a free one, or else the least shared."""
        with self.lock:
            self.joining = True
            try:
                self.machine = self.machine or open_machine()
                number = self.claim_any() if position is None else self.claim(position)
                core = self.cores.setdefault(number, Core(self, number))
                core.users += 1
                return core
            finally:
                self.joining = False
                self.sweep()

    def claim_any(self) -> int:
        number = c_uint()
        try:
            check(c.vneuron_claim_any(self.machine, byref(number)))
        except BusyError:
            if not self.cores:
                raise
            return min(self.cores.values(), key=lambda core: core.users).number
        return number.value

    def claim(self, position: int) -> int:
        visible = visible_on(self.machine)
        count = len(visible)
        if not 0 <= position < count:
            raise Error(f"there is no core {position}: this process sees {count}, counted from 0")
        if visible[position] not in self.cores:
            check(c.vneuron_claim(self.machine, byref(c_uint(visible[position])), 1))
        return int(visible[position])

    def sweep(self) -> None:
        """Gives back the cores without users. One whose memory is still in use has to wait."""
        with self.lock:
            if self.joining:
                return
            for core in [core for core in self.cores.values() if not core.users]:
                if c.vneuron_release(self.machine, core.number) != -errno.EBUSY:
                    self.cores.pop(core.number, None)
            # Memory that is gone is not worth waiting for, and a traceback may keep it for long.
            if self.machine and all(
                not core.users and core.is_gone for core in self.cores.values()
            ):
                self.cores.clear()
                machine, self.machine = self.machine, c_void_p()
                c.vneuron_close(machine)


_tables = [Table()]
os.register_at_fork(after_in_child=lambda: _tables.append(Table()))


def table() -> Table:
    return _tables[-1]
