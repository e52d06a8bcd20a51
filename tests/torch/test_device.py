# SPDX-License-Identifier: MIT
"""The device "neuron", one operator at a time. Nothing here needs an import of ours."""

import copy
import gc
import io
import json
import os
import pickle

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from helpers import assert_agree, holders, python, tool

pytestmark = pytest.mark.native


def both(function, *tensors):
    return function(*(x.to("neuron") for x in tensors)), function(*(x.clone() for x in tensors))


def changed_through_a_view(x):
    x.t()[1:3].mul_(2).add_(x[0, 0].item())
    return x


def grown(x):
    x = x.flatten()
    whole = x.view(-1).resize_(40)
    whole[20:] = 7
    return whole


CASES = {
    "numbers": lambda x: (2 - x) % 0.75 + x**2 // 3,
    "views": lambda x: x.unfold(1, 2, 2).diagonal(0, 0, 1).expand(3, -1, -1),
    "in place": changed_through_a_view,
    "resize": grown,
    "masks": lambda x: x[x > 0],
    "indices on the CPU": lambda x: x[torch.tensor([3, 0])],
    "several results": lambda x: torch.stack([each.float() for each in x.sort(1)]),
    "out": lambda x: torch.cumsum(x, 0, out=x.new_empty(0)),
    "types": lambda x: (x * 50).to(torch.int8).view(torch.uint8).double(),
    "complex": lambda x: torch.view_as_real(torch.fft.fft(x).conj().resolve_conj()),
    "empty": lambda x: x[:0].t() @ x[:0],
    "integer product": lambda x: x.long() @ x.long().t(),
    "copies": lambda x: copy.deepcopy(x[1:]) + x.to("cpu", non_blocking=True)[0].to(x.device),
}


@pytest.mark.parametrize("name", CASES)
def test_an_operator_gives_what_it_does_on_the_cpu(name):
    got, expected = both(CASES[name], torch.randn(4, 5))
    assert got.device == torch.device("neuron", 0)
    torch.testing.assert_close(got.cpu(), expected, rtol=0, atol=0)
    assert got.stride() == expected.stride()


def gradients_of(module, x):
    x = x.detach().requires_grad_()
    result = module(x)
    result = result[0] if isinstance(result, tuple) else result
    grads = torch.autograd.grad(result.sin().sum(), [x, *module.parameters()])
    return [each.cpu() for each in (result.detach(), *grads)]


def test_products_and_convolutions_are_the_chips_and_the_rest_is_counted():
    model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.Tanh(), nn.Flatten(), nn.Linear(12, 4))
    x = torch.randn(4, 2, 4, 4)
    expected = gradients_of(model, x)
    torch.neuron.cpu_operators(reset=True)
    assert_agree(gradients_of(model.to("neuron"), x.to("neuron")), expected)
    counts = torch.neuron.cpu_operators()
    assert counts["aten::tanh"] == counts["aten::tanh_backward"] == 1
    assert not [name for name in counts if "mm" in name or "conv" in name]


@pytest.mark.full
@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU])
def test_recurrent_layers(layer):
    model, x = layer(4, 4), torch.randn(3, 4, 4)
    expected = gradients_of(model, x)
    assert_agree(gradients_of(model.to("neuron"), x.to("neuron")), expected)


@pytest.mark.parametrize("function", [torch.add, torch.mm, lambda x, y: x.gather(0, y.long())])
def test_devices_do_not_mix(function):
    with pytest.raises(RuntimeError, match="same device"):
        function(torch.zeros(2, 2, device="neuron"), torch.zeros(2, 2))


def test_autocast():
    x = torch.randn(4, 4)
    with torch.autocast("neuron", dtype=torch.bfloat16):
        product = x.to("neuron") @ x.to("neuron")
        assert product.softmax(0).dtype is (x @ x).dtype is torch.float32
    expected = x.bfloat16().float() @ x.bfloat16().float()
    torch.testing.assert_close(product.cpu(), expected.bfloat16())


def test_it_has_random_numbers_of_its_own():
    drawn = torch.rand(5, device="neuron")
    assert torch.equal(drawn.cpu(), torch.rand(5))
    assert not torch.equal(drawn, torch.rand(5, device="neuron"))
    torch.neuron.manual_seed(0)
    assert torch.equal(drawn, torch.rand(5, device="neuron"))


def test_saving_keeps_the_device_and_what_is_shared():
    model, file = nn.Linear(3, 2).to("neuron"), io.BytesIO()
    torch.save(model.state_dict() | {"row": model.weight.detach()[1]}, file)
    state = torch.load(io.BytesIO(file.getvalue()))
    assert state["weight"].is_neuron and torch.equal(state["weight"], model.weight)
    assert state["row"].data_ptr() == state["weight"][1].data_ptr()
    assert torch.equal(torch.load(io.BytesIO(file.getvalue()), "cpu")["bias"], model.bias.cpu())


def test_pickle():
    x = pickle.loads(pickle.dumps(torch.arange(3, device="neuron")))
    assert x.is_neuron and x.tolist() == [0, 1, 2]


def test_moving_a_module_keeps_its_parameters():
    model = nn.Sequential(nn.Embedding(4, 4), nn.Linear(4, 4))
    shared = model[1].weight = model[0].weight
    model.to("neuron")
    assert model[0].weight is model[1].weight is shared and shared.is_neuron


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_draws_the_same_mask_again(reentrant):
    x = torch.ones(32, device="neuron", requires_grad=True)
    y = checkpoint(nn.Dropout(), x, use_reentrant=reentrant)
    y.sum().backward()
    assert torch.equal(x.grad, y)


def bytes_in_use():
    return sum(each["memory_used"] for each in json.loads(tool("status", "--json"))["devices"])


def test_its_memory_is_the_devices():
    size = 64 << 20
    x = torch.empty(size, dtype=torch.uint8, device="neuron")
    assert torch.neuron.memory_allocated() == torch.accelerator.memory_allocated() == size
    assert size <= bytes_in_use() < 2 * size
    address = x.data_ptr()
    del x
    assert (torch.neuron.memory_allocated(), torch.neuron.memory_reserved()) == (0, size)
    assert torch.empty(size - 1, dtype=torch.uint8, device="neuron").data_ptr() == address
    torch.accelerator.empty_cache()
    assert bytes_in_use() < size
    assert torch.neuron.max_memory_allocated() == size


def test_running_out_is_pytorchs_error_and_only_once_the_cache_is_empty():
    x = torch.empty(5 << 30, dtype=torch.uint8, device="neuron")
    with pytest.raises(torch.OutOfMemoryError, match=r"4096.00 MiB on neuron:0, .* 5120.00 MiB"):
        torch.empty(4 << 30, dtype=torch.uint8, device="neuron")
    del x
    gc.collect()
    assert torch.empty(4 << 30, dtype=torch.uint8, device="neuron").is_neuron


def test_each_core_is_a_device(monkeypatch):
    monkeypatch.setenv("NEURON_RT_NUM_CORES", "2")
    assert torch.accelerator.device_count() == 2
    assert not holders()
    with torch.neuron.device(1):
        x = torch.ones(3, device="neuron", requires_grad=True)
    (x * x).sum().backward()
    assert (x.grad.device.index, x.grad.tolist()) == (1, [2, 2, 2])
    assert list(holders()[os.getpid()]) == [0, 1]
    with pytest.raises(RuntimeError, match="there is no neuron:2, as this process has 2 cores"):
        x.to("neuron:2")


def test_a_lost_device_is_not_believed():
    x = torch.ones(3, device="neuron")
    tool("unplug", "--device", "0")
    for read in (x.cpu, x[0].item):
        with pytest.raises(RuntimeError, match="status=6 message=Hardware Error"):
            read()


def test_a_worker_is_told_that_it_cannot_have_the_parents_tensor():
    loader = torch.utils.data.DataLoader(
        torch.ones(4, device="neuron"), num_workers=1, collate_fn=lambda rows: rows[0].cpu()
    )
    with pytest.raises(RuntimeError, match="on a core of the parent process"):
        next(iter(loader))


UNAWARE = """
import os, sys, torch
model = torch.nn.Linear(2, 2)
optimizer = torch.optim.Adam(model.parameters())
assert torch.neuron.initial_seed() == torch.initial_seed() != torch.Generator().initial_seed()
torch.manual_seed(1)
store = torch.distributed.HashStore()
torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
for x in torch.utils.data.DataLoader(torch.ones(4, 2), 2, pin_memory=True):
    torch.nn.parallel.DistributedDataParallel(model)(x).sum().backward()
    optimizer.step()
torch.distributed.barrier()
assert x.is_pinned() and torch.neuron.is_available() and not torch.neuron.is_initialized()
assert not {"vneuron", "torch_neuron", "torch_neuronx"} & set(sys.modules)
assert not os.path.exists(os.environ["VNEURON_STATE_DIR"])
"""


def test_a_program_that_never_uses_it_loads_none_of_it():
    python(UNAWARE, GLOO_SOCKET_IFNAME="lo")


def test_a_count_of_zero_means_all_cores():
    code = "import torch, torch_neuronx; print(torch.accelerator.device_count())"
    assert python(code, NEURON_RT_NUM_CORES="0") == python(code)
