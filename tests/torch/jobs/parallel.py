# SPDX-License-Identifier: MIT
"""Under torchrun: each way to share out training, against one CPU process with the whole batch."""

import copy
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import CPUOffloadPolicy, FullyShardedDataParallel, fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

STEPS = 100

dist.init_process_group("neuron")
rank, size = dist.get_rank(), dist.get_world_size()
device = torch.device("neuron", int(os.environ["LOCAL_RANK"]))
torch.neuron.set_device(device)
torch.manual_seed(0)
original = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 4))
inputs = torch.randn(STEPS, 8 * size, 16)
labels = inputs[..., :4].argmax(-1)


def losses(model, device, share):
    optimizer, history = torch.optim.AdamW(model.parameters(), 0.01), []
    for x, y in zip(inputs[:, share], labels[:, share], strict=True):
        loss = nn.functional.cross_entropy(model(x.to(device)), y.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(loss.detach())
    return torch.stack(history)


def sharded(model, **options):
    for part in (model[0], model[2], model):
        fully_shard(part, **options)
    return model


def split(model):
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    return parallelize_module(model, init_device_mesh("neuron", (size,)), plan)


WAYS = {
    "ddp": lambda model: nn.parallel.DistributedDataParallel(model, device_ids=[device.index]),
    "compiled": lambda model: torch.compile(WAYS["ddp"](model), backend="neuron"),
    "unused": lambda model: nn.parallel.DistributedDataParallel(model, find_unused_parameters=True),
    "fsdp2": sharded,
    "offloaded": lambda model: sharded(model.cpu(), offload_policy=CPUOffloadPolicy()),
    "fsdp1": lambda model: FullyShardedDataParallel(model, device_id=device),
    "tensors": split,
}

expected = losses(copy.deepcopy(original), "cpu", slice(None))
assert expected[-10:].mean() < expected[0] / 3
for name in sys.argv[1:]:
    share = slice(None) if name == "tensors" else slice(rank, None, size)
    got = losses(WAYS[name](copy.deepcopy(original).to(device)), device, share)
    dist.all_reduce(got, dist.ReduceOp.AVG)
    torch.testing.assert_close(got.cpu(), expected, rtol=0.01, atol=0, msg=name)
    if not rank:
        print(name, f"{(got.cpu() / expected - 1).abs().max():.1e}")
dist.destroy_process_group()
