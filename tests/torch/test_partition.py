# SPDX-License-Identifier: MIT
"""Operators that the device cannot run."""

import inspect

import pytest
import torch

import torch_neuron
import torch_neuronx
from helpers import Net, assert_agree
from tensor_error import error_of
from torch_neuronx import PartitionerConfig
from vneuron._process import HostError

X = torch.linspace(-1, 2, 9).view(3, 3)


def mixed(x):
    y = (x @ x).sin() + 1
    return (torch.linalg.matrix_exp(y) * y).tanh(), x.cos()


CPU_LINE = inspect.getsourcelines(mixed)[1] + 2


def partition(function, **options):
    with pytest.warns(UserWarning, match="run on the CPU"):
        return torch_neuronx.trace(function, X, partitioner_config=PartitionerConfig(**options))


def test_the_refusal_names_the_operator_and_the_line():
    with pytest.raises(RuntimeError, match=r"^neuronx-cc failed with 70") as caught:
        torch_neuronx.trace(mixed, X)
    assert f"aten::linalg_matrix_exp at {__file__}:{CPU_LINE}: " in str(caught.value)
    assert "PartitionerConfig" in str(caught.value)
    assert str(caught.value).count("aten::") == 1


def test_dropout_is_not_frozen_in_silence():
    with pytest.raises(RuntimeError, match=r"(?s)aten::dropout.*eval\(\)"):
        torch_neuronx.trace(torch.nn.Dropout(), X)


@pytest.mark.parametrize("draw", [torch.rand_like, torch.randn_like, torch.bernoulli])
def test_nor_are_other_random_numbers(draw):
    model = partition(lambda x: draw(x.sigmoid()) * x + 1)
    assert len({tuple(model(X).flatten().tolist()) for _ in range(8)}) > 1


def test_sampling_and_determinants_are_the_devices():
    def function(x):
        grid = torch.stack([x, x.T], -1)[None] / 2
        sampled = torch.nn.functional.grid_sample(x[None, None], grid, align_corners=False)
        return sampled, torch.linalg.det(x + 4 * torch.eye(3))

    assert_agree(torch_neuronx.trace(function, X)(-X), function(-X))


def test_analyze():
    report = torch_neuronx.analyze(mixed, X)
    assert report["support_percentage"] == "85.71%"
    assert report["supported_operators"]["aten::matmul"] == 1
    (failure,) = report["unsupported_operators"]
    assert failure["kind"] == "aten::linalg_matrix_exp"
    assert f"({CPU_LINE}): return (torch.linalg.matrix_exp" in failure["call"]


def test_a_partitioned_model_is_right_and_can_be_saved():
    model, x = partition(mixed), torch.randn(3, 3)
    assert model.cpu_operators == ["aten::linalg_matrix_exp"]
    model.save("model.pt")
    assert_agree(torch.jit.load("model.pt")(x), mixed(x))


def test_operators_can_be_sent_to_the_cpu():
    model = partition(mixed, ops_to_partition={"aten::cos"})
    assert model.cpu_operators == ["aten::cos", "aten::linalg_matrix_exp"]
    assert_agree(model(-X), mixed(-X))


def test_the_cpus_weights_are_the_traces_own():
    net, x = Net(), torch.randn(2, 8)
    config = PartitionerConfig(ops_to_partition={"aten::linear"})
    with pytest.warns(UserWarning, match="aten::linear"):
        model = torch_neuronx.trace(net, x, partitioner_config=config)
    net.load_state_dict(Net(1).state_dict())
    assert_agree(model(x), Net()(x))


@pytest.mark.parametrize(
    "limit",
    [
        {"max_subgraph_count": 1},
        {"min_subgraph_size": 3},
        {"model_support_percentage_threshold": 0.9},
    ],
)
def test_limits(limit):
    with pytest.raises(ValueError, match=f"(?s){next(iter(limit))}=.*aten::linalg_matrix_exp"):
        torch_neuronx.trace(mixed, X, partitioner_config=PartitionerConfig(**limit))


def test_shapes_that_follow_the_data():
    def function(x):
        chosen = x[x > 0]
        return chosen * 2, (x * chosen.sum()).tanh()

    model = partition(function, model_support_percentage_threshold=0)
    assert model.cpu_operators == ["aten::index", "aten::mul", "aten::sum"]
    assert_agree(model(-X), function(-X))


@pytest.mark.parametrize("use", [lambda y: y / len(y), lambda y: y[:7]])
def test_such_a_shape_is_never_frozen_in_silence(use):
    model = partition(lambda x: use(x[x > 0]), model_support_percentage_threshold=0)
    assert_agree(model(X * 2), use(X[X > 0] * 2))
    with pytest.raises(RuntimeError, match=r"gave the shape \[9\].*relies on the traced one"):
        model(X + 5)


def test_inf1_falls_back_unless_told_not_to():
    exact = ["--fast-math", "none"]
    with pytest.warns(UserWarning, match="aten::linalg_matrix_exp"):
        assert_agree(torch.neuron.trace(mixed, [X], compiler_args=exact)(-X), mixed(-X))
    with pytest.raises(AttributeError, match=r"(?s)aten::linalg_matrix_exp.*fallback=True"):
        torch_neuron.trace(mixed, X, compiler_args=exact, fallback=False)
    assert torch.neuron.analyze_model(mixed, example_inputs=[X])["support_percentage"] == "85.71%"


def test_inf1_makes_a_pipeline():
    x, flags = torch.randn(2, 8), ["--fast-math", "none", "--neuroncore-pipeline-cores"]
    assert_agree(torch.neuron.trace(Net(), x, compiler_args=[*flags, "2"])(x), Net()(x))
    with pytest.raises(RuntimeError, match="pipeline of 64 cores"):
        torch.neuron.trace(Net(), x, compiler_args=[*flags, "64"])(x)
    with pytest.raises(RuntimeError, match="give a count from 1 to 64"):
        torch.neuron.trace(Net(), x, compiler_args=[*flags, "many"])


def test_inf1_computes_in_bfloat16():
    model = torch.neuron.trace(
        Net().forward, example_inputs=[torch.zeros(2, 8)], dynamic_batch_size=True, strict=False
    )
    x = torch.randn(5, 8)
    assert 1e-4 < error_of(model(x), Net()(x)) < 3e-2


def test_a_compiler_that_is_killed_has_refused_nothing(monkeypatch):
    def killed(*arguments, **options):
        raise HostError("signal 9 ended the compiler")

    with monkeypatch.context() as patch, pytest.raises(HostError):
        patch.setattr("vneuron_torch.compiler.vneuron", killed)
        torch_neuronx.trace(torch.erf, torch.ones(37))
    assert_agree(
        torch_neuronx.trace(torch.erf, torch.ones(37))(torch.zeros(37) + 0.5),
        torch.full([37], 0.5).erf(),
    )
