# SPDX-License-Identifier: MIT
"""This process as a rank of a job: finding the others, and libnrt's collectives on tensors."""

import atexit
import contextlib
import ctypes
import functools
import os
import socket
import uuid
from collections.abc import Iterator, Sequence
from ctypes import byref, c_uint32, c_uint64, c_void_p
from datetime import timedelta
from typing import Any

import torch
from torch.distributed import ReduceOp

from vneuron._library import DTYPES

from .. import nrt
from . import cores, memory, module, tensors

# As vneuron_collective.h and vneuron_isa.h have them.
BARRIER, ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL, SEND_RECEIVE = range(6)
FUNCTIONS = {ReduceOp.SUM: 64, ReduceOp.AVG: 64, ReduceOp.MIN: 69, ReduceOp.MAX: 70}
NO_RANK = 0xFFFFFFFF
TYPES = {getattr(torch, name): number for number, name in enumerate(DTYPES) if name}

# What the runtime lacks, each rank works out from all the terms.
FOLDS = {
    ReduceOp.SUM: torch.add,
    ReduceOp.AVG: torch.add,
    ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: torch.bitwise_and,
    ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}


class Collective(ctypes.Structure):
    _fields_ = (
        *(("kind", c_uint32), ("dtype", c_uint32), ("count", c_uint64)),
        *(("input", c_void_p), ("output", c_void_p)),
        *(("function", c_uint32), ("group_size", c_uint32), ("group", c_void_p)),
        *(("to", c_uint32), ("origin", c_uint32), ("timeout_ms", c_uint32), ("pad", c_uint32)),
    )


def host_of(store: Any) -> str:
    """By which the others have reached rank 0. Without a network's store they are all here."""
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    return os.environ.get("MASTER_ADDR") or getattr(store, "host", "127.0.0.1")


def free_address(host: str) -> str:
    family, kind, _, _, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
    with socket.socket(family, kind) as probe:
        probe.bind(address)
        name = f"[{host}]" if ":" in host else host
        return f"{name}:{probe.getsockname()[1]}"


def agree_on_root(store: Any, rank: int) -> None:
    """The job's name keeps out what is left of an earlier try, and torchrun keeps its store."""
    if os.environ.get("NEURON_RT_ROOT_COMM_ID"):
        return
    key = f"root/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}"
    if not rank:
        store.set(key, f"{free_address(host_of(store))} {uuid.uuid4().hex}")
    root, job = store.get(key).decode().split()
    os.environ["NEURON_RT_ROOT_COMM_ID"] = root
    os.environ.setdefault("VNEURON_JOB", job)


def readable(tensor: torch.Tensor) -> torch.Tensor:
    """A packed CPU tensor with its contents, in its own memory if that can be."""
    seen = tensor.detach() if tensor.is_cpu else tensors.alias(tensor)
    return seen.resolve_conj().resolve_neg().contiguous()


@contextlib.contextmanager
def writable(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    seen = readable(tensor)
    yield seen
    if seen.data_ptr() != tensor.data_ptr():
        tensors.copy(tensor, seen)


class Team:
    """Some of a job's ranks, of which this is one. It wants a collective's tensors readable()."""

    def __init__(
        self, rank: int, world_size: int, members: Sequence[int], timeout: timedelta
    ) -> None:
        cores.has_joined = True
        module.init()
        self.pool = memory.pool_of(module.current_device())
        self.rank, self.world_size = rank, world_size
        self.members = (c_uint32 * len(members))(*members)
        self.timeout = timeout
        # Or the others would take its end for a death, and fail even where they do not need it.
        atexit.register(nrt.process.close)

    def run(
        self, kind: int, count: int = 0, source: Any = None, target: Any = None, **more: Any
    ) -> None:
        runtime = self.pool.runtime
        collective = Collective(
            kind=kind,
            count=count,
            input=None if source is None else source.data_ptr(),
            output=None if target is None else target.data_ptr(),
            group_size=len(self.members),
            group=ctypes.addressof(self.members),
            timeout_ms=min(int(self.timeout.total_seconds() * 1000), 0xFFFFFFFF),
            **{"dtype": TYPES[torch.uint8]} | more,
        )
        place = self.pool.core, self.rank, self.world_size
        try:
            runtime.check(
                runtime.c.nrt_vneuron_collective(*place, byref(collective)),
                f"A collective failed on rank {self.rank}",
            )
        except RuntimeError as error:
            raise torch.distributed.DistBackendError(*error.args) from None

    def check_blocks(self, whole: torch.Tensor, block: torch.Tensor) -> None:
        if whole.dtype is not block.dtype or whole.numel() != block.numel() * len(self.members):
            raise ValueError(
                f"a {whole.dtype} {list(whole.shape)} is not {len(self.members)} times a "
                f"{block.dtype} {list(block.shape)}; give it room for a block of each rank"
            )

    def gather(self, block: torch.Tensor, whole: torch.Tensor) -> None:
        self.check_blocks(whole, block)
        self.run(ALL_GATHER, block.nbytes, block, whole)

    def gathered(self, block: torch.Tensor) -> torch.Tensor:
        whole = block.new_empty(len(self.members), *block.shape)
        self.gather(block, whole)
        return whole

    def reduce(self, kind: int, source: torch.Tensor, target: torch.Tensor, how: Any) -> None:
        """`kind` is ALL_REDUCE or REDUCE_SCATTER."""
        operation = getattr(how, "op", how)
        if kind == REDUCE_SCATTER:
            self.check_blocks(source, target)
        if operation == ReduceOp.PREMUL_SUM:
            source, operation = source * torch.as_tensor(how.factor).cpu(), ReduceOp.SUM
        if operation in FUNCTIONS and source.dtype in TYPES:
            more = {"dtype": TYPES[source.dtype], "function": FUNCTIONS[operation]}
            self.run(kind, target.numel(), source, target, **more)
        else:
            blocks = functools.reduce(FOLDS[operation], self.gathered(source)).reshape(-1)
            start = (
                list(self.members).index(self.rank) * target.numel() if kind != ALL_REDUCE else 0
            )
            target.copy_(blocks[start : start + target.numel()].view(target.shape))
        if operation == ReduceOp.AVG:
            rounding = None if target.is_floating_point() or target.is_complex() else "trunc"
            target.div_(len(self.members), rounding_mode=rounding)

    def broadcast(self, tensor: torch.Tensor, root: int) -> None:
        """As the largest of each byte, so that every rank waits for all, and misses any."""
        if self.members[root] != self.rank:
            ctypes.memset(tensor.data_ptr(), 0, tensor.nbytes)
        self.run(ALL_REDUCE, tensor.nbytes, tensor, tensor, function=FUNCTIONS[ReduceOp.MAX])

    def send(self, member: int, tensor: torch.Tensor) -> None:
        ends = {"to": self.members[member], "origin": NO_RANK}
        self.run(SEND_RECEIVE, tensor.nbytes, readable(tensor), None, **ends)

    def receive(self, member: int, tensor: torch.Tensor) -> None:
        ends = {"to": NO_RANK, "origin": self.members[member]}
        with writable(tensor) as seen:
            self.run(SEND_RECEIVE, tensor.nbytes, None, seen, **ends)
