# SPDX-License-Identifier: MIT
"""The devices and who holds their cores. Asking claims nothing."""

from __future__ import annotations

import ctypes
from ctypes import c_char, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from typing import TypeVar

from ._library import c, check, open_machine

QUERY_DEVICE, QUERY_CLIENTS = 0, 1
DEVICE_LOST = 1
MAX_CLIENTS = 256


@dataclass(frozen=True)
class Holder:
    """A process with cores. Its `pid` is None if it is in another PID namespace.

    `memory` is all that it has through this device, in bytes: host memory too.
    """

    pid: int | None
    uid: int
    command: str
    cores: tuple[int, ...]
    memory: int


@dataclass(frozen=True)
class Device:
    """Cores count over all the devices that this process can open. Memory is in bytes."""

    index: int
    profile: str
    backend: str
    address: str
    lost: bool
    cores: tuple[int, ...]
    free_cores: tuple[int, ...]
    memory_size: int
    memory_used: int
    holders: tuple[Holder, ...]


class DeviceRecord(ctypes.Structure):
    """The start of drm_vneuron_device_info."""

    _fields_ = (
        *((name, c_uint32) for name in ("abi_version", "index", "device_count", "core_count")),
        *((name, c_uint32) for name in ("family", "timeout_ms", "threads", "claimed_cores")),
        *((name, c_uint64) for name in ("opcodes", "layouts", "memory_size", "memory_used")),
        *((name, c_uint64) for name in ("backing_limit", "backing_used")),
        *((name, c_char * 32) for name in ("profile", "driver_version")),
        *((name, c_char * 16) for name in ("isa", "address")),
        ("serial", c_uint64),
        ("flags", c_uint32),
    )


class ClientRecord(ctypes.Structure):
    """The start of drm_vneuron_client_info."""

    _fields_ = (
        *((name, c_uint32) for name in ("pid", "uid", "cores", "flags")),
        ("opened_ns", c_uint64),
        ("command", c_char * 16),
        ("memory", c_uint64 * 64),
    )


Record = TypeVar("Record", DeviceRecord, ClientRecord)


def query(
    machine: c_void_p, device: int, kind: int, record: type[Record], most: int
) -> list[Record]:
    records = (record * most)()
    count = check(c.vneuron_query(machine, device, kind, records, ctypes.sizeof(record), most))
    return list(records[:count])


def printable(text: bytes) -> str:
    """Any user may have chosen it, so what could drive a terminal is escaped."""
    characters = text.decode(errors="backslashreplace")
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in characters)


def describe(machine: c_void_p, position: int) -> Device:
    (info,) = query(machine, position, QUERY_DEVICE, DeviceRecord, 1)
    first, lost = position * info.core_count, bool(info.flags & DEVICE_LOST)

    def cores_in(mask: int) -> tuple[int, ...]:
        return tuple(first + core for core in range(info.core_count) if mask >> core & 1)

    holders = (
        Holder(
            pid=client.pid or None,
            uid=client.uid,
            command=printable(client.command),
            cores=cores_in(client.cores),
            memory=sum(client.memory),
        )
        for client in query(machine, position, QUERY_CLIENTS, ClientRecord, MAX_CLIENTS)
        if client.cores
    )
    return Device(
        index=info.index,
        profile=info.profile.decode(),
        backend=c.vneuron_backend(machine).decode(),
        address=info.address.decode(),
        lost=lost,
        cores=cores_in(-1),
        free_cores=() if lost else cores_in(~info.claimed_cores),
        memory_size=info.memory_size,
        memory_used=info.memory_used,
        holders=tuple(holders),
    )


def devices() -> list[Device]:
    """Every device that this process can open, as it is now."""
    machine = open_machine()
    try:
        return [describe(machine, position) for position in range(c.vneuron_device_count(machine))]
    finally:
        c.vneuron_close(machine)
