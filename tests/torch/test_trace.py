# SPDX-License-Identifier: MIT
"""What can be traced, and what comes of it."""

import collections
import copy
import dataclasses
import os
import pickle
import pty
import sys

import pytest
import torch
import torch.nn.functional as F
from torch_neuronx.xla_impl.trace import trace

from helpers import Net, assert_agree, holders, traced_net
from tensor_error import error_of
from vneuron_torch import export, options, progress

Pair = collections.namedtuple("Pair", "low high")
TYPES = [
    *(torch.float32, torch.float16, torch.bfloat16, torch.float64),
    *(torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64, torch.bool),
]


@dataclasses.dataclass
class Record:
    total: torch.Tensor
    note: str


def test_tracing_takes_no_core_and_the_first_call_reads_the_settings(monkeypatch):
    model, x = traced_net(cpu_backend=True, compiler_args="--target inf2"), torch.randn(2, 8)
    assert holders() == {}
    monkeypatch.setenv("NEURON_RT_VISIBLE_CORES", "2-3")
    assert_agree(model(x), Net()(x))
    assert holders() == {os.getpid(): (2, 3)}


def test_nested_inputs_and_outputs():
    def function(x, more, scale, nothing, unused):
        total = x * scale + more["a"][0] + more["b"]
        rest = (Pair(x.min(), x.max()), Record(total.sum(), "text"), 7, None)
        return {"total": total, "twice": [total, x], "ones": torch.ones(2), "rest": rest}

    x, a, b = torch.randn(3, 4)
    model = trace(function, (x, {"a": [x], "b": x}, 2, None, x))
    got = model(x, {"b": b, "a": (a,)}, 2, None, x)
    assert_agree(
        [got["total"], got["twice"], got["ones"]],
        [x * 2 + a + b, [x * 2 + a + b, x], torch.ones(2)],
    )
    pair, record, *plain = pickle.loads(pickle.dumps(got["rest"]))
    assert (pair.low, pair[1], record["note"], plain) == (x.min(), x.max(), "text", [7, None])
    with pytest.raises(RuntimeError, match="received 3, expected 2, which the trace froze"):
        model(x, {"a": [a], "b": b}, 3, None, x)
    with pytest.raises(RuntimeError, match=r"received the keys \['a'\]"):
        model(x, {"a": [a]}, 2, None, x)


def test_every_type_passes_in_and_out():
    def function(*tensors):
        return [torch.cat([each[1:], each[:1]]) for each in tensors[:-1]], tensors[-1] + 1

    inputs = [torch.arange(6).view(3, 2).to(dtype) for dtype in TYPES] + [torch.zeros(0, 2)]
    inputs[-3][0, 0] = 2**62 + 1
    model = trace(function, tuple(inputs))
    torch.testing.assert_close(model(*inputs), function(*inputs), rtol=0, atol=0)
    strided = [each.t().contiguous().t() for each in inputs]
    torch.testing.assert_close(model(*strided), function(*inputs), rtol=0, atol=0)


def in_place(x):
    y = x * 2
    row, flat = y[1], y.view(-1)
    y[:, 1:3] += x[:, :2]
    before = row.clone()
    flat.relu_()
    y.t()[0] = -1
    torch.add(row, 1, out=y[2])
    x.unsqueeze_(0).mul_(3)
    return y, before, row, flat, x, y.as_strided((2, 2), (1, 2), 1)


def constants_that_change(x):
    mask = torch.zeros(4)
    first = x + mask
    mask.fill_(5)
    out = torch.empty(2, 3, 4)
    out[0], out[1] = first, x + mask
    return out, mask.expand_as(x) + torch.ones_like(x), mask.type_as(x)


def masks(x):
    y = x.clone()
    y[x > 0] = 0.5
    return y, x[torch.tensor([True, False, True])], x[:, torch.arange(4) % 2 == 0]


def pixels(x):
    image = x.repeat(5, 4)[None, None] + torch.arange(240).view(15, 16)
    scaled = [F.interpolate(image, scale_factor=scale) for scale in (0.6, 1.2, 2, 2.4)]
    return scaled, F.interpolate(image, (7, 23), mode="nearest-exact")


@pytest.mark.parametrize("function", [in_place, constants_that_change, masks, pixels])
def test_it_does_what_pytorch_does(function):
    example = torch.randn(3, 4)
    kept, x = example.clone(), torch.randn(3, 4)
    model = trace(function, example)
    assert torch.equal(example, kept)
    assert_agree(model(x), function(x.clone()))


def test_recurrent_and_transformer_layers():
    lstm = torch.nn.LSTM(8, 4, bidirectional=True, batch_first=True).eval()
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()

    def function(x, padding):
        return layer(lstm(x)[0], src_key_padding_mask=padding)

    x, padding = torch.randn(2, 5, 8), torch.arange(10).view(2, 5) > 7
    model = trace(function, (torch.zeros(2, 5, 8), torch.zeros(2, 5, dtype=torch.bool)))
    assert_agree(model(x, padding), function(x, padding))


def test_a_value_that_is_frozen_is_warned_of_at_its_line():
    def function(x):
        is_positive = bool(x.sum() > 0)
        return x + x.tolist()[0] if is_positive else x

    with pytest.warns(torch.jit.TracerWarning, match="freezes") as caught:
        model = trace(function, torch.ones(2))
    assert [each.filename for each in caught] == [__file__] * 2
    assert model(-torch.ones(2)).tolist() == [0, 0]


@pytest.mark.parametrize("make", [torch.tensor, torch.Tensor])
def test_so_is_a_tensor_that_is_made_of_such_values(make):
    with pytest.warns(torch.jit.TracerWarning, match="freezes"):
        trace(lambda x: x + make([x.min(), x.max()]), torch.ones(2))


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
def test_what_is_not_frozen_is_not_warned_of():
    scripted = torch.jit.script(Net())

    def function(x):
        y = copy.deepcopy(x)
        y.data = 1 - x
        return scripted(y) // 2, scripted(y)

    x = torch.randn(2, 8)
    assert_agree(trace(function, torch.zeros(2, 8))(x), function(x))


def test_what_a_model_keeps_is_as_in_one_call_and_is_warned_of():
    class Keeping(torch.nn.Linear):
        def forward(self, x):
            self.weight.data *= torch.ones(2, 2).tril()
            self.seen.add_(x)
            return super().forward(self.seen)

    model, x = Keeping(2, 2), torch.randn(2)
    model.register_buffer("seen", torch.ones(2))
    twin = copy.deepcopy(model)
    with pytest.warns(torch.jit.TracerWarning, match="input_output_aliases") as caught:
        traced = trace(model, torch.ones(2))
    assert sum(each.category is torch.jit.TracerWarning for each in caught) == 2
    assert_agree([traced(x), traced(x)], [twin(x)] * 2)
    assert torch.equal(model.weight, twin.weight)


def test_wrong_calls():
    model, x = traced_net(), torch.zeros(2, 8)
    shape = r"^Incorrect tensor shape at input tensor #0: received \[3, 8\], expected \[2, 8\]"
    with pytest.raises(RuntimeError, match=shape):
        model(torch.zeros(3, 8))
    with pytest.raises(RuntimeError, match=r"received torch\.float64, expected torch\.float32"):
        model(x.double())
    with pytest.raises(RuntimeError, match="received 2 values, expected 1"):
        model(x, x)
    with pytest.raises(RuntimeError, match="received a ndarray, expected a tensor"):
        model(x.numpy())
    with pytest.raises(RuntimeError, match="on the CPU"):
        model(x.to("meta"))
    with pytest.raises(TypeError, match="by position"):
        model(x=x)
    with pytest.raises(RuntimeError, match="would freeze its result"):
        torch.jit.trace(lambda x: model(x) + 1, x)
    for function in (torch.jit.script, lambda around: torch.jit.save(around, "around.pt")):
        with pytest.raises(RuntimeError, match="save the Neuron model by itself"):
            function(torch.nn.Sequential(model))
    with pytest.raises(RuntimeError, match="traced already"):
        trace(lambda x: model(x + 1), x)
    assert_agree(model(x), Net()(x))


def test_a_second_trace_comes_from_the_cache_and_other_weights_do_not(monkeypatch, tmp_path):
    traced_net()
    monkeypatch.setattr(export, "export", lambda *_: sys.exit("exported"))
    traced_net(compiler_workdir="a/b")
    assert sorted(os.listdir(tmp_path / "a/b")) == ["command.txt", "graph.neff"]
    changed = Net()
    changed.second.weight.data[3, 15] += 1
    with pytest.raises(SystemExit, match="exported"):
        trace(changed, torch.zeros(2, 8))


def test_precision_is_honoured():
    x = torch.randn(2, 8)
    model = traced_net(compiler_args=["--auto-cast", "matmult", "--model-type=transformer"])
    assert 1e-4 < error_of(model(x), Net()(x)) < 3e-2


@pytest.mark.parametrize(
    ("arguments", "default", "precision"),
    [
        ("", "fp32", "fp32"),
        ("--auto-cast-type fp16", "fp32", "fp32"),
        ("--auto-cast=all --auto-cast-type fp16 -O1 --verbose", "fp32", "fp16"),
        (["--auto-cast all", "--optlevel", 2, "--verbose", "info"], "fp32", "bf16"),
        (["--tensorizer-options", "--a --b", "--tensorizer-options=--c --d"], "fp32", "fp32"),
        (" --tensorizer-options='--a --b'\n --enable-saturate-infinity ", "fp32", "fp32"),
        (None, "bf16", "bf16"),
        (["--fast-math", "none", "--neuroncore-pipeline-cores", "4"], "bf16", "fp32"),
        ("--fast-math fp32-cast-matmult-fp16 no-fast-relayout", "bf16", "fp16"),
    ],
)
def test_compiler_args(arguments, default, precision):
    assert options.precision_of(arguments, default) == precision


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--autocast none", "unknown flag '--autocast'; did you mean --auto-cast"),
        ("--target=inf9", "--target is 'inf9'; choose one of"),
        ("--auto-cast", "needs a value"),
        ("--logfile 'a", "No closing quotation"),
    ],
)
def test_wrong_compiler_args(arguments, words):
    with pytest.raises(RuntimeError, match=f"^neuronx-cc failed with 70: .*{words}"):
        traced_net(compiler_args=arguments)


def test_a_terminal_shows_the_progress(monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    with open(terminal, "w") as stderr, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        with progress.Progress("Net"):
            assert shown.read(100).startswith(b"\r\x1b[Ktracing Net: running it (")
