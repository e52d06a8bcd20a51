# SPDX-License-Identifier: MIT
"""torch.compile(backend="neuron"), against the CPU."""

import copy
import re
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import training_models
from helpers import assert_agree, python
from tensor_error import error_of
from vneuron_torch import export
from vneuron_torch.native import stages

pytestmark = [pytest.mark.native, pytest.mark.filterwarnings("error:.*one operator at a time")]


@pytest.fixture(autouse=True)
def forget_graphs():
    torch.compiler.reset()
    torch.neuron.cpu_operators(reset=True)


def compiled(function, **options):
    return torch.compile(function, backend="neuron", **options)


def on_device(tensors):
    return [tensor.to("neuron") for tensor in tensors]


def on_cpu(tensors):
    return [tensor.detach().cpu() for tensor in tensors]


def outcome(model, run, batch):
    """The loss, its gradients and the buffers."""
    loss = run(*batch)
    return on_cpu([loss, *torch.autograd.grad(loss, [*model.parameters()]), *model.buffers()])


def assert_same_gradients(model, batch, on_the_cpu=()):
    twin = copy.deepcopy(model).to("neuron")
    torch.manual_seed(1)
    got = outcome(twin, compiled(twin, fullgraph=True), on_device(batch))
    # The one is that with which PyTorch starts the backward pass.
    assert set(torch.neuron.cpu_operators()) == {"aten::fill_", *on_the_cpu}
    names = ["loss", *dict(model.named_parameters()), *dict(model.named_buffers())]
    errors = zip(names, map(error_of, got, outcome(model, model, batch)), strict=True)
    assert not {name: error for name, error in errors if not error <= 1e-4}


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        pytest.param("mlp", (16,), marks=pytest.mark.full),
        pytest.param("resnet18", (4, 64), marks=pytest.mark.full),
        ("gpt", (2, 8, 16, 50)),
    ],
)
def test_gradients(name, sizes):
    assert_same_gradients(*getattr(training_models, name)(*sizes))


class Layers(nn.Module):
    """Side by side, each on an input of its own, so that one compilation tests many."""

    def __init__(self, cases):
        super().__init__()
        self.layers = nn.ModuleList(layer for layer, _ in cases)
        # In steps, so that pools meet equal maxima.
        self.inputs = nn.ParameterList(
            torch.randn(shape).round(decimals=0) / 2 for _, shape in cases
        )

    def forward(self):
        results = (layer(x).flatten() for layer, x in zip(self.layers, self.inputs, strict=True))
        return sum((y * torch.arange(len(y), device=y.device).sin().abs()).sum() for y in results)


class Loss(nn.Module):
    def __init__(self, shape, weighted=False, **options):
        super().__init__()
        self.register_buffer("labels", torch.randint(5, shape))
        self.register_buffer("weight", torch.rand(5) if weighted else None)
        self.options = options

    def forward(self, x):
        return functional.cross_entropy(x, self.labels, self.weight, **self.options)


IMAGE = (2, 4, 7, 6)
LAYERS = {
    "common": lambda: [
        (nn.Conv2d(4, 5, 3, padding=1), IMAGE),
        (nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2), IMAGE),
        (nn.MaxPool2d(3, 2, 1), IMAGE),
        (nn.AvgPool2d(2), IMAGE),
        (nn.BatchNorm2d(4), IMAGE),
        (nn.ReLU(), IMAGE),
    ],
    "convolutions": lambda: [
        (nn.Conv1d(4, 3, 4, stride=3, dilation=2), (2, 4, 15)),
        (nn.Conv2d(4, 4, (3, 2), padding=(4, 0), groups=4), IMAGE),
        (nn.Conv2d(4, 8, 3, padding=2, dilation=2, groups=2, bias=False), IMAGE),
        (nn.Conv2d(4, 3, 1, stride=2), IMAGE),
        (nn.Conv2d(32, 48, 3, padding=1), (3, 32, 18, 17)),
        (nn.Conv3d(2, 3, 2, stride=(1, 2, 1), padding=1), (2, 2, 3, 5, 4)),
        (nn.Conv3d(2, 3, 2), (2, 2, 3, 5, 4)),
        (nn.ConvTranspose2d(4, 6, 3, 2, 1, output_padding=1, groups=2), IMAGE),
        (nn.ConvTranspose1d(4, 2, 3, dilation=2, output_padding=1), (2, 4, 5)),
    ],
    "pools": lambda: [
        (nn.MaxPool1d(2), (2, 3, 9)),
        (nn.MaxPool2d(2, 3, ceil_mode=True), IMAGE),
        (nn.MaxPool2d((2, 3), 1, 1, dilation=2), IMAGE[1:]),
        (nn.MaxPool3d(2), (1, 2, 4, 5, 4)),
        (nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False), IMAGE),
        (nn.AvgPool2d(2, divisor_override=3), IMAGE),
        (nn.AvgPool3d(2), (1, 2, 4, 5, 4)),
        (nn.AdaptiveAvgPool2d(1), IMAGE),
        (nn.AdaptiveAvgPool2d((1, 3)), (2, 4, 6, 6)),
        (nn.Upsample(scale_factor=2), IMAGE),
    ],
    "normalisations": lambda: [
        (nn.BatchNorm1d(4, affine=False), (9, 4)),
        (nn.BatchNorm2d(4, track_running_stats=False), IMAGE),
        (nn.BatchNorm2d(4).eval(), IMAGE),
        (nn.BatchNorm2d(8), (4, 8, 32, 32)),
        (nn.LayerNorm([7, 6]), IMAGE),
        (nn.LayerNorm(6, elementwise_affine=False), IMAGE),
        (nn.GroupNorm(2, 4), IMAGE),
        (nn.RMSNorm(6), IMAGE),
    ],
    "activations and losses": lambda: [
        *((layer, IMAGE) for layer in (nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.LeakyReLU())),
        *((layer, IMAGE) for layer in (nn.Tanh(), nn.ReLU6(), nn.Softmax(1), nn.LogSoftmax(-1))),
        (Loss([]), (5,)),
        (Loss([9], weighted=True, ignore_index=2), (9, 5)),
        (Loss([9], label_smoothing=0.1, reduction="sum"), (9, 5)),
        (Loss([2, 3, 4], reduction="none"), (2, 5, 3, 4)),
    ],
}


@pytest.mark.parametrize(
    "name", [x if x == "common" else pytest.param(x, marks=pytest.mark.full) for x in LAYERS]
)
def test_layers(name):
    assert_same_gradients(Layers(LAYERS[name]()), [])


@pytest.mark.full
def test_the_manual_with_no_import_of_ours():
    page = (Path(__file__).parents[2] / "docs/training.md").read_text()
    counts = python(re.search(r"```python\n(.*?)```", page, re.S)[1])
    assert "aten::nll_loss_forward" in counts and "mm" not in counts


def test_dropout_draws_a_new_mask_for_each_call_and_uses_it_both_ways():
    function = compiled(lambda x: checkpoint(nn.functional.dropout, x, 0.25, use_reentrant=False))
    x = torch.ones(1000, device="neuron", requires_grad=True)
    first, second = function(x), function(x)
    torch.manual_seed(0)
    torch.testing.assert_close(first.cpu(), functional.dropout(torch.ones(1000), 0.25))
    assert not torch.equal(first, second)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)
    assert torch.neuron.cpu_operators()["aten::bernoulli"] == 2


OPTIMIZERS = {
    "adamw": torch.optim.AdamW,
    "sgd": lambda x: torch.optim.SGD(x, 0.1, momentum=0.9, weight_decay=0.1, nesterov=True),
    "adam": lambda x: torch.optim.Adam(x, amsgrad=True, foreach=False),
    "rmsprop": torch.optim.RMSprop,
}


@pytest.mark.parametrize(
    "name", [x if x == "adamw" else pytest.param(x, marks=pytest.mark.full) for x in OPTIMIZERS]
)
def test_an_optimizer_works_in_place_on_the_chip(name):
    expected = [torch.randn(300, 700), torch.randn(5)]
    got = on_device(expected)
    addresses = [each.data_ptr() for each in got]
    steps = OPTIMIZERS[name](expected).step, compiled(OPTIMIZERS[name](got).step)
    for _ in range(3):
        for mine, theirs in zip(got, expected, strict=True):
            theirs.grad = torch.randn_like(theirs)
            mine.grad = theirs.grad.to("neuron")
        torch.neuron.cpu_operators(reset=True)
        memory = torch.neuron.memory_allocated()
        torch.neuron.reset_peak_memory_stats()
        for step in steps:
            step()
    assert not torch.neuron.cpu_operators()
    assert torch.neuron.max_memory_allocated() < memory + expected[0].nbytes
    assert addresses == [each.data_ptr() for each in got]
    torch.testing.assert_close(on_cpu(got), expected)


def test_extreme_values():
    def function(x, tiny, whole, keys):
        weights = {"pos_weight": x.abs(), "reduction": "none"}
        loss = functional.binary_cross_entropy_with_logits(x, (x > 1).float(), **weights)
        seen = torch.ones(2, 2, dtype=torch.bool, device=x.device).tril(-1)
        mixed = functional.scaled_dot_product_attention(keys, keys, keys.nan_to_num(), seen)
        return loss, tiny.log1p(), tiny.expm1(), whole.div(3, rounding_mode="trunc"), mixed[0, 0]

    inputs = [torch.tensor(x) for x in ([-110.0, 0.5, 95], [1e-9, -0.03, 0.04, 20], [10**9, -7])]
    for keys in (torch.ones(1, 1, 2, 2), torch.tensor([[[[1, 1], [torch.nan, 1]]]])):
        got = on_cpu(compiled(function)(*on_device([*inputs, keys])))
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            expected = [*function(*inputs, keys)]
        torch.testing.assert_close(got, expected, rtol=1e-5, atol=1e-30, equal_nan=True)
        assert torch.equal(got[3], expected[3])


def test_breaks_new_shapes_and_the_cache(monkeypatch):
    def function(x):
        y = x.sin()
        return y.cos() if y.sum() > 0 else y[1:]

    inputs = [torch.rand(3), -torch.rand(5)]
    for _ in range(2):
        run = compiled(function)
        assert_agree(on_cpu(map(run, on_device(inputs))), [*map(function, inputs)])
        torch.compiler.reset()
        monkeypatch.setattr(export, "export", None)


def test_what_the_chip_lacks_runs_between_programs_and_is_counted():
    def function(x, total):
        total += x.sum()
        return torch.linalg.matrix_exp(x * 2) + total

    x, total = torch.randn(3, 3), torch.ones([])
    tensors = on_device([x, total])
    assert_agree(on_cpu([compiled(function)(*tensors), tensors[1]]), [function(x, total), total])
    assert list(torch.neuron.cpu_operators()) == ["aten::linalg_matrix_exp"]


def test_a_graph_with_too_many_tensors_for_one_program(monkeypatch):
    def function(tensors):
        first = tensors[0] * 1
        torch._foreach_mul_(tensors, tensors[-1].sum())
        return first + tensors[1]

    monkeypatch.setattr(stages, "MAX_PORTS", 7)
    expected = list(torch.randn(5, 3))
    got = on_device(expected)
    assert_agree(on_cpu([compiled(function)(got), *got]), [function(expected), *expected])


def test_results_are_views_and_types_as_on_the_cpu():
    def function(x, wide):
        y = x * 2
        wide.add_(1)
        return y.t(), y[1], x[:, 1], wide / 2, y.cpu(), torch.ones(2, device=x.device)

    x, wide = torch.randn(6, 8), torch.ones(2, dtype=torch.float64)
    tensors = on_device([x, wide])
    got = compiled(function)(tensors[0][1:, ::2], tensors[1])
    torch.testing.assert_close(on_cpu([*got, tensors[1]]), [*function(x[1:, ::2], wide), wide])
    assert [each.is_cpu for each in got] == [False] * 4 + [True, False]
    assert got[0][:, 1].data_ptr() == got[1].data_ptr()


def test_a_model_on_the_cpu_is_copied_over():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)), torch.randn(5, 4)
    twin = copy.deepcopy(model)
    results = compiled(twin)(x), model(x)
    assert results[0].is_neuron
    for result in results:
        result.exp().sum().backward()
    got, expected = ([each[0].weight.grad, each[1].running_var] for each in (twin, model))
    assert_agree([results[0].detach().cpu(), *got], [results[1].detach(), *expected])


@pytest.mark.full
def test_autocast():
    model, batch = training_models.gpt(2, 8, 16, 50)
    expected = outcome(model, model, batch)
    with torch.autocast("neuron", dtype=torch.bfloat16):
        got = outcome(model.to("neuron"), compiled(model), on_device(batch))
    errors = [(x - y).abs().max() / y.abs().max() for x, y in zip(got, expected, strict=True)]
    assert 1e-3 < max(errors) < 5e-2
    assert list(torch.neuron.cpu_operators()) == ["aten::fill_"]


def test_a_shape_that_follows_the_data_is_left_to_eager_code():
    x = torch.randn(9)
    with pytest.warns(UserWarning, match="one operator at a time, as aten::nonzero"):
        got = compiled(lambda x: x.relu().nonzero() * 2, fullgraph=True)(x.to("neuron"))
    assert torch.equal(got.cpu(), x.relu().nonzero() * 2)


@pytest.mark.full
@pytest.mark.parametrize("label", [5, -1])
def test_a_label_out_of_range_is_an_error_in_any_step(label):
    loss, x = compiled(functional.cross_entropy), torch.zeros(1, 5, device="neuron")
    loss(x, torch.tensor([4], device="neuron"))
    with pytest.raises(RuntimeError, match="Out-Of-Bounds"):
        loss(x, torch.tensor([label], device="neuron"))
