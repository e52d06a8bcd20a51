# SPDX-License-Identifier: MIT
"""Device memory for tensors. What they give back is kept, as a step asks for the same again."""

import collections
import ctypes
import threading
import weakref
from ctypes import byref, c_void_p
from typing import Any, Protocol

import torch

from .. import nrt
from . import NAME, cores

SMALLEST_BLOCK = 256
# Smaller blocks share a segment, since each of those is a mapping, and a process has few.
SMALLEST_SEGMENT = 256 << 10
CPU = torch.device("cpu")
storage_at = torch._C._construct_storage_from_data_pointer


class Loaded(Protocol):
    def unload(self) -> None: ...


def block_size(size: int) -> int:
    """At most an eighth more, so that similar sizes share their blocks."""
    step = max(SMALLEST_BLOCK, 1 << size.bit_length() >> 4)
    return -(-size // step) * step


class Segment:
    """One of libnrt's tensors, which is freed with its last block."""

    def __init__(self, pool: "Pool", handle: c_void_p, size: int) -> None:
        self.pool, self.handle, self.size = pool, handle.value, size
        self.address = pool.runtime.c.nrt_tensor_get_va(handle)
        pool.reserved.add(size)

    def __del__(self) -> None:
        self.pool.reserved.add(-self.size)
        if not self.pool.runtime.is_inherited:
            self.pool.runtime.c.nrt_tensor_free(byref(c_void_p(self.handle)))


class Lease:
    """A block, for as long as a storage has it."""

    __slots__ = ("address", "on_cpu", "segment", "size")

    def __init__(self, segment: Segment, address: int, size: int) -> None:
        self.segment, self.address, self.size = segment, address, size
        self.on_cpu: torch.UntypedStorage | None = None

    def __del__(self) -> None:
        pool = self.segment.pool
        pool.allocated.add(-self.size)
        pool.free[self.size].append((self.segment, self.address))


class Gauge:
    def __init__(self) -> None:
        # Guards the two below. A finalizer may take it a second time.
        self.lock = threading.RLock()
        self.current = self.peak = 0

    def add(self, size: int) -> None:
        with self.lock:
            self.current += size
            self.peak = max(self.peak, self.current)


class Pool:
    """Of one device. Its lists change only by single calls, which need no lock."""

    def __init__(self, index: int) -> None:
        self.runtime, self.core = cores.start(index)
        self.device = torch.device(NAME, index)
        self.free: dict[int, list[tuple[Segment, int]]] = collections.defaultdict(list)
        self.allocated, self.reserved = Gauge(), Gauge()
        self.programs: weakref.WeakSet[Loaded] = weakref.WeakSet()

    def storage(self, size: int) -> torch.UntypedStorage:
        rounded = block_size(size or 1)
        try:
            segment, address = self.free[rounded].pop()
        except IndexError:
            segment, address = self.grow(rounded)
        self.allocated.add(rounded)
        storage = storage_at(address, self.device, size)
        # PyTorch keeps this object, and so the lease, while any tensor has the storage.
        storage.lease = Lease(segment, address, rounded)
        return storage

    def grow(self, block: int) -> tuple[Segment, int]:
        size, handle = max(SMALLEST_SEGMENT // block, 1) * block, c_void_p()
        self.take(
            f"Tried to allocate {block / 2**20:.2f} MiB",
            self.runtime.c.nrt_tensor_allocate,
            *(nrt.ON_DEVICE, self.core, min(size, 1 << 63), b"torch", byref(handle)),
        )
        segment = Segment(self, handle, size)
        others = range(segment.address + block, segment.address + size, block)
        self.free[block] += [(segment, address) for address in others]
        return segment, segment.address

    def take(self, purpose: str, function: Any, *arguments: Any) -> None:
        """Makes a call that needs memory, and if there is none, makes room first."""
        status = function(*arguments)
        if status == nrt.ALLOCATION_FAILURE:
            self.empty_cache()
            status = function(*arguments)
        if status == nrt.ALLOCATION_FAILURE:
            raise torch.OutOfMemoryError(
                f"Neuron out of memory. {purpose} on {self.device}, where tensors have "
                f"{self.allocated.current / 2**20:.2f} MiB: {self.runtime.explanation}"
            )
        self.runtime.check(status, f"{purpose} on {self.device}, and failed with")

    def empty_cache(self) -> None:
        for program in list(self.programs):
            program.unload()
        for size in list(self.free):
            blocks = self.free.pop(size, [])
            counts = collections.Counter(segment for segment, _ in blocks)
            self.free[size] += [x for x in blocks if counts[x[0]] * size < x[0].size]


pools: dict[int, Pool] = {}


def pool_of(index: int) -> Pool:
    pool = pools.get(index)
    if not pool or not pool.runtime.is_open:
        if pool and not pool.runtime.is_inherited:
            pool.empty_cache()
        pool = pools[index] = Pool(index)
    return pool


def lease_of(storage: torch.UntypedStorage) -> Lease:
    lease: Lease = storage.lease
    if not lease.segment.pool.runtime.is_open:
        raise RuntimeError(
            "The tensor is on a core of the parent process, or of a runtime that has been closed; "
            "keep it on the CPU until after that, as a DataLoader's workers need it"
        )
    return lease


def on_cpu(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """The same memory, which lasts only as long as `storage` keeps it."""
    lease = lease_of(storage)
    if lease.on_cpu is None:
        lease.on_cpu = storage_at(lease.address, CPU, storage.nbytes())
    return lease.on_cpu


def check(storage: torch.UntypedStorage) -> None:
    """The memory of a lost device can still be read, and must not be trusted."""
    segment = lease_of(storage).segment
    runtime = segment.pool.runtime
    status = runtime.c.nrt_tensor_read(segment.handle, ctypes.create_string_buffer(1), 0, 1)
    runtime.check(status, "Could not read the tensor")


def resize(storage: torch.UntypedStorage, size: int) -> None:
    """For every tensor that has it."""
    old, other = lease_of(storage), pool_of(storage.device.index).storage(size)
    ctypes.memmove(other.data_ptr(), old.address, min(size, storage.nbytes()))
    storage._swap_data_ptr_(storage_at(0, storage.device, 0))
    storage._swap_data_ptr_(other)
    storage.lease = other.lease


def statistics(index: int) -> dict[str, Any]:
    pool = pools.get(index)
    gauges = (pool.allocated, pool.reserved) if pool else (Gauge(), Gauge())
    return {
        name: {"all": {"current": gauge.current, "peak": gauge.peak}}
        for name, gauge in zip(("allocated_bytes", "reserved_bytes"), gauges, strict=True)
    }


def reset_peaks(index: int) -> None:
    if pool := pools.get(index):
        for gauge in (pool.allocated, pool.reserved):
            gauge.peak = gauge.current


def empty_caches() -> None:
    for pool in list(pools.values()):
        pool.empty_cache()
