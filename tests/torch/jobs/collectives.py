# SPDX-License-Identifier: MIT
"""Under torchrun: each of torch.distributed's calls, against what it is defined to give."""

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional

dist.init_process_group("neuron")
rank, size = dist.get_rank(), dist.get_world_size()
everyone = range(size)
assert torch.neuron.device_count() == size


def of(who, count=6, dtype=torch.float32):
    return (torch.arange(count) % 3 + who + 1).to(dtype)


def mine(*args, **options):
    return of(rank, *args, **options).to("neuron")


def same(got, expected):
    torch.testing.assert_close(got.cpu(), expected, rtol=0, atol=0)


for dtype in (torch.float32, torch.bfloat16, torch.int64, torch.float64):
    terms = torch.stack([of(who, dtype=dtype) for who in everyone])
    for name, fold in {"SUM": torch.sum, "MAX": torch.amax, "PRODUCT": torch.prod}.items():
        x = mine(dtype=dtype)
        dist.all_reduce(x, getattr(dist.ReduceOp, name))
        same(x, fold(terms, 0))
terms = torch.stack([of(who) for who in everyone])

x = mine().view(2, 3).t()
dist.all_reduce(x, dist.ReduceOp.AVG, async_op=True).wait()
same(x, terms.mean(0).view(2, 3).t())

x = -mine()
dist.broadcast(x, 1)
same(x, -of(1))

x = mine()
dist.reduce(x, 1)
same(x, terms.sum(0) if rank == 1 else of(rank))

x = torch.empty(size * 6, device="neuron")
dist.all_gather_into_tensor(x, mine())
same(x, terms.flatten())

parts = [torch.empty(who + 1, device="neuron") for who in everyone]
dist.all_gather(parts, mine(rank + 1))
same(torch.cat(parts), torch.cat([of(who, who + 1) for who in everyone]))

for dtype in (torch.float32, torch.float64):
    x = torch.empty(2, dtype=dtype, device="neuron")
    dist.reduce_scatter_tensor(x, mine(2 * size, dtype))
    same(x, sum(of(who, 2 * size, dtype) for who in everyone).view(size, 2)[rank])

x = torch.empty(size * (rank + 1), device="neuron")
counts = [who + 1 for who in everyone]
dist.all_to_all_single(x, mine(sum(counts)), [rank + 1] * size, counts)
same(x, torch.cat([of(who, sum(counts)).split(counts)[rank] for who in everyone]))

x = mine()
dist.scatter(x, [of(7 * who).to("neuron") for who in everyone] if rank == 1 else None, 1)
same(x, of(7 * rank))

objects = [None] * size
dist.gather_object({"rank": rank}, objects if rank == 0 else None)
assert rank or objects == [{"rank": who} for who in everyone]

# Too large for any buffer, so that every rank must receive while it sends.
x, before = torch.empty(1 << 22, device="neuron"), (rank - 1) % size
batch = [
    dist.P2POp(dist.isend, mine(1 << 22), (rank + 1) % size),
    dist.P2POp(dist.irecv, x, before),
]
for work in dist.batch_isend_irecv(batch):
    work.wait()
same(x, of(before, 1 << 22))

ends, x = dist.new_group([0, size - 1]), mine()
if rank in (0, size - 1):
    dist.all_reduce(x, group=ends)
    same(x, of(0) + of(size - 1))


@torch.compile(backend="neuron", fullgraph=True)
def within_a_graph(x):
    total = functional.all_reduce(x * 2, "sum", dist.group.WORLD)
    return functional.all_gather_tensor(total + x, 0, dist.group.WORLD) - 1


for _ in range(2):
    torch.neuron.cpu_operators(reset=True)
    same(within_a_graph(mine()), (2 * terms.sum(0) + terms).flatten() - 1)
    assert all(name.startswith("_c10d_functional::") for name in torch.neuron.cpu_operators())
torch.manual_seed(0)
images, norms = torch.randn(size, 2, 3, 4), (torch.nn.SyncBatchNorm(3), torch.nn.BatchNorm1d(3))
inputs = images[rank].to("neuron").requires_grad_(), images.flatten(0, 1).requires_grad_()
for norm, x in zip(norms, inputs, strict=True):
    norm.to(x.device)(x).exp().sum().backward()
dist.all_reduce(norms[0].weight.grad)
torch.testing.assert_close(inputs[0].grad.cpu(), inputs[1].grad.view_as(images)[rank])
torch.testing.assert_close(norms[0].weight.grad.cpu(), norms[1].weight.grad)
torch.testing.assert_close(norms[0].running_var.cpu(), norms[1].running_var)

for index in (0, rank):
    torch.neuron.set_device(index)
    made = mine(), torch.ones(1, device="neuron"), torch.tensor([1], device="neuron")
    assert {each.device.index for each in made} == {index}
dist.barrier()
dist.destroy_process_group()
