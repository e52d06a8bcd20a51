# SPDX-License-Identifier: MIT
"""init_process_group("neuron"). A collective has ended when its call returns."""

import functools
import inspect
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import _create_work_from_future

from . import NAME, accelerator, cores, library, ranks, tensors
from .ranks import Team, readable, writable

Tensors = Sequence[torch.Tensor]


def done(result: Any) -> Any:
    future = torch.futures.Future()
    future.set_result(result)
    return _create_work_from_future(future)


def joined(parts: Tensors) -> torch.Tensor:
    return torch.cat([readable(part).view(-1) for part in parts])


def share_out(whole: torch.Tensor, parts: Tensors) -> None:
    for part, piece in zip(parts, whole.view(-1).split([x.numel() for x in parts]), strict=True):
        tensors.copy(part, piece.view(part.shape))


def reduction_of(options: Any) -> Any:
    return getattr(options, "reduceOp", options or dist.ReduceOp.SUM)


def untraced(cls: type) -> Any:
    """Or torch.compile would take its methods for the user's code."""
    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method):
            setattr(cls, name, torch._disable_dynamo(method))
    return cls


@untraced
class Transfer(dist.Work):  # type: ignore[misc]
    """A send or a receive. It waits for the others of its batch, which may have to go first."""

    def __init__(self, group: "Group", move: Any, peer: int, tensor: torch.Tensor) -> None:
        super().__init__()
        self.group, self.move, self.peer, self.tensor = group, move, peer, tensor

    def wait(self, timeout: Any = None) -> bool:
        self.group.transfer()
        return True

    def is_completed(self) -> bool:
        return self.wait()


@untraced
class Group(dist.ProcessGroup):  # type: ignore[misc]
    def __init__(self, team: Team) -> None:
        super().__init__(list(team.members).index(team.rank), len(team.members))
        self.members, self.names = team, {"name": "", "description": ""}
        self.sends: list[Transfer] = []
        self.receives: list[Transfer] = []

    @property
    def team(self) -> Team:
        """Once what was asked for earlier has happened."""
        self.transfer()
        return self.members

    def transfer(self) -> None:
        while self.sends or self.receives:
            pair = [each.pop(0) for each in (self.sends, self.receives) if each]
            # In a ring or a swap, some rank must start by receiving.
            for each in pair if self.rank() < pair[0].peer else pair[::-1]:
                each.move(each.peer, each.tensor)

    def send(self, given: Tensors, peer: int, tag: int = 0) -> Transfer:
        self.sends += [Transfer(self, self.members.send, peer, tensor) for tensor in given]
        return self.sends[-1]

    def recv(self, given: Tensors, peer: int, tag: int = 0) -> Transfer:
        self.receives += [Transfer(self, self.members.receive, peer, tensor) for tensor in given]
        return self.receives[-1]

    def barrier(self, opts: Any = None) -> Any:
        self.team.run(ranks.BARRIER)
        return done([])

    def allreduce(self, given: Tensors, opts: Any = None) -> Any:
        for tensor in given:
            with writable(tensor) as seen:
                self.team.reduce(ranks.ALL_REDUCE, seen, seen, reduction_of(opts))
        return done(given)

    def reduce(self, given: Tensors, opts: Any) -> Any:
        is_root = self.rank() == opts.rootRank
        self.allreduce(given if is_root else [readable(x).clone() for x in given], opts)
        return done(given)

    def broadcast(self, given: Tensors, opts: Any = None) -> Any:
        for tensor in given:
            with writable(tensor) as seen:
                self.team.broadcast(seen, opts.rootRank if opts else 0)
        return done(given)

    def all_gather_single(self, whole: torch.Tensor, block: torch.Tensor, opts: Any = None) -> Any:
        with writable(whole) as seen:
            self.team.gather(readable(block), seen)
        return done([whole])

    def allgather(self, lists: Sequence[Tensors], blocks: Tensors, opts: Any = None) -> Any:
        for parts, block in zip(lists, blocks, strict=True):
            if all(part.numel() == block.numel() for part in parts):
                share_out(self.team.gathered(readable(block)), parts)
            else:
                self.alltoall(parts, [block] * self.size())
        return done([part for parts in lists for part in parts])

    def gather(self, lists: Sequence[Tensors], blocks: Tensors, opts: Any) -> Any:
        whole = self.team.gathered(readable(blocks[0]))
        if self.rank() == opts.rootRank:
            share_out(whole, lists[0])
        return done(blocks)

    def scatter(self, blocks: Tensors, lists: Sequence[Tensors], opts: Any) -> Any:
        is_root = self.rank() == opts.rootRank
        whole = joined(lists[0] if is_root else [blocks[0]] * self.size())
        self.team.broadcast(whole, opts.rootRank)
        share_out(whole.view(self.size(), -1)[self.rank()], blocks)
        return done(blocks)

    def reduce_scatter_single(self, block: Any, whole: torch.Tensor, opts: Any = None) -> Any:
        with writable(block) as seen:
            self.team.reduce(ranks.REDUCE_SCATTER, readable(whole), seen, reduction_of(opts))
        return done([block])

    def reduce_scatter(self, blocks: Tensors, lists: Sequence[Tensors], opts: Any = None) -> Any:
        for block, parts in zip(blocks, lists, strict=True):
            self.reduce_scatter_single(block, joined(parts), opts)
        return done(blocks)

    def alltoall(self, targets: Tensors, sources: Tensors, opts: Any = None) -> Any:
        """Of any sizes. In each round the ranks pair off, and each pair swaps."""
        self.transfer()
        for turn in range(self.size()):
            peer = (turn - self.rank()) % self.size()
            if peer == self.rank():
                share_out(readable(sources[peer]), [targets[peer]])
            else:
                self.send([sources[peer]], peer)
                self.recv([targets[peer]], peer).wait()
        return done(targets)

    def all_to_all_single(
        self, target: Any, source: Any, target_rows: Any, source_rows: Any, opts: Any = None
    ) -> Any:
        sides = (target, target_rows), (source, source_rows)
        self.alltoall(
            *(x.split(rows) if rows else x.tensor_split(self.size()) for x, rows in sides)
        )
        return done([target])

    def all_gather_single_coalesced(self, wholes: Any, blocks: Any, opts: Any = None) -> Any:
        for whole, block in zip(wholes, blocks, strict=True):
            self.all_gather_single(whole, block)
        return done(wholes)

    def reduce_scatter_single_coalesced(self, blocks: Any, wholes: Any, opts: Any = None) -> Any:
        for block, whole in zip(blocks, wholes, strict=True):
            self.reduce_scatter_single(block, whole, opts)
        return done(blocks)

    allreduce_coalesced = allreduce
    # Their names in earlier versions.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced

    def set_timeout(self, timeout: timedelta) -> None:
        self.members.timeout = timeout

    # PyTorch would keep these in a backend in C++.

    supports_coalescing = supports_splitting = False

    def _get_backend(self, device: torch.device) -> "Group":
        return self

    def getBackendName(self) -> str:
        return NAME

    def getGroupName(self) -> str:
        return self.names["name"]

    def setGroupName(self, name: str) -> None:
        self.names["name"] = name

    def getGroupDesc(self) -> str:
        return self.names["description"]

    def setGroupDesc(self, description: str) -> None:
        self.names["description"] = description


@functools.cache
def do_without_pinning() -> None:
    """To find unused parameters, DistributedDataParallel asks C++ for pinned memory."""
    operator, keys = torch.ops.aten.empty_strided.default, torch._C._after_ADInplaceOrView_keyset

    def unpinned(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        tensor = operator.redispatch(keyset & keys, *args, **kwargs | {"pin_memory": None})
        return accelerator.as_pinned(tensor) if kwargs.get("pin_memory") else tensor

    kernel = torch._disable_dynamo(unpinned)
    library("aten").impl(operator, kernel, "ADInplaceOrView", with_keyset=True)


def create(options: Any, ignored: Any) -> Group:
    rank, size = options.group_rank, options.group_size
    if options.global_ranks_in_group:
        rank, size = dist.get_rank(), dist.get_world_size()
    if options.group_size == size:
        ranks.agree_on_root(options.store, rank)
    elif not cores.has_joined:
        raise ValueError(
            "every rank must be in the first group whose backend is neuron; pass that backend to "
            "init_process_group()"
        )
    team = Team(rank, size, options.global_ranks_in_group or range(size), options.timeout)
    team.run(ranks.BARRIER)
    do_without_pinning()
    return Group(team)
