# SPDX-License-Identifier: MIT
"""What stays on the device: aliased state, separate weights, and what buckets share."""

import copy

import pytest
import torch

import torch_neuronx
import vneuron
from helpers import Counter, Net, assert_agree, traced_counter, traced_net
from vneuron_torch.replica import Replica

ONES = torch.ones(3)


def test_an_aliased_output_is_the_next_calls_parameter():
    model = traced_counter()
    first, second = model(ONES), model(ONES)
    assert [first[0], first[1].tolist(), second[0]] == [33, [11] * 3, 36]
    assert model.states[0].tolist() == [12] * 3


@pytest.mark.parametrize(
    "write",
    [
        "next(model.parameters()).copy_(new)",
        "model.states[0].data.copy_(new)",
        "model.states[0].data = new",
        "model.states[0] = torch.nn.Parameter(new)",
        "model.states[0][1:] = 0",
        "view[1:].zero_()",
        "model.load_state_dict({'states.0': new})",
    ],
)
def test_state_can_be_written(write):
    model = traced_counter()
    view = model.states[0].detach()
    model(ONES)
    exec(write, {"model": model, "view": view, "new": torch.tensor([11.0, 0, 0]), "torch": torch})
    assert model(ONES)[1].tolist() == [12, 1, 1]


def test_once_moved_state_is_not_copied(monkeypatch):
    model = traced_counter()
    torch_neuronx.move_trace_to_device(model, 1)
    with monkeypatch.context() as patch:
        patch.delattr(Replica, "transfer")
        total, state = [model(ONES) for _ in range(5)][-1]
    assert (model.cores, total, state.tolist()) == ((1,), 45, [15] * 3)
    assert model(state)[0] == 90


def test_state_follows_the_model():
    model = traced_counter()
    model(ONES)
    torch_neuronx.set_neuron_cores(model, 2, 2)
    assert [model(ONES)[0] for _ in range(3)] == [36, 39, 42]
    torch.jit.save(model, "model.pt")
    assert [m(ONES)[0] for m in (copy.deepcopy(model), model, torch.jit.load("model.pt"))] == [
        45
    ] * 3


def test_lost_state_is_not_replaced_in_silence():
    model = traced_counter()
    model(ONES)
    torch.classes.neuron.Runtime().unsafe_close()
    with pytest.raises(RuntimeError, match="write all of it anew"):
        model(ONES)
    model.states[0].zero_()
    assert model(ONES)[0] == 3


def test_tracing_leaves_a_state_as_it_was():
    counter = Counter()
    aliases = {counter.total: 0}
    model = torch_neuronx.trace(counter.total.add_, ONES, input_output_aliases=aliases)
    assert (counter.total.tolist(), model(ONES).tolist()) == ([10] * 3, [11] * 3)


def test_wrong_aliases():
    counter = Counter()
    for index, words in [(0, "keeps its type and shape"), (2, "the model gives 2 tensors")]:
        with pytest.raises(ValueError, match=words):
            torch_neuronx.trace(counter, ONES, input_output_aliases={counter.total: index})


def test_replacing_weights():
    model, x = traced_net(inline_weights_to_neff=False), torch.randn(8, 8)
    parallel = torch_neuronx.DataParallel(model)
    assert "first->weight" in model.weights
    assert_agree(parallel(x), Net()(x))
    torch_neuronx.replace_weights(model, Net(1))
    assert_agree(parallel(x), Net(1)(x))
    with pytest.raises(ValueError, match=r"'second\.bias' of shape \[4\]"):
        torch_neuronx.replace_weights(model, Net(2).state_dict() | {"second.bias": ONES})
    model.save("model.pt")
    loaded = torch.jit.load("model.pt")
    assert_agree(loaded(x[:2]), Net(1)(x[:2]))
    torch_neuronx.replace_weights(loaded, Net(2).state_dict())
    assert_agree(loaded(x[:2]), Net(2)(x[:2]))
    with pytest.warns(UserWarning, match="inlined"):
        torch_neuronx.replace_weights(traced_net(), Net(1))


def pad_to_a_bucket(tensors: list[torch.Tensor]):
    x, index = tensors[0], 0
    for size in [2, 8]:
        if x.shape[0] <= size:
            return [
                torch.cat([x, torch.zeros([size - x.shape[0], 1024], dtype=x.dtype)])
            ], torch.tensor([index])
        index += 1
    return tensors, torch.tensor([index])


class Summing(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = torch.nn.Linear(1024, 4096, bias=False)
        self.register_buffer("total", torch.zeros(4096))

    def forward(self, x):
        y = self.layer(x)
        return y, self.total + y.sum(0)


def test_buckets_share_weights_and_state():
    def make():
        model = Summing()
        return model, {model.total: 1}

    config = torch_neuronx.BucketModelConfig(lambda: torch.jit.script(pad_to_a_bucket))
    examples = [torch.zeros(2, 1024), torch.zeros(8, 1024)]
    torch_neuronx.bucket_model_trace(make, examples, config).save("model.pt")
    model, x = torch.jit.load("model.pt"), torch.randn(6, 1024)
    (small, _), (large, total) = model(x[:1]), model(x[1:])
    assert (len(small), len(large)) == (2, 8)
    assert_agree((torch.cat([small[:1], large[:5]]), total), Summing()(x))
    assert 16 << 20 <= vneuron.devices()[0].holders[0].memory < 24 << 20
    with pytest.raises(RuntimeError, match="larger than all of them"):
        model(torch.zeros(9, 1024))
