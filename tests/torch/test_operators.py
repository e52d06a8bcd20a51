# SPDX-License-Identifier: MIT
"""PyTorch's operators, with the arguments that translations tend to overlook.

Many share a trace, since each export has a fixed cost of about a second.
"""

import pytest
import torch
import torch.nn.functional as F

import torch_neuronx
from tensor_error import error_of

REWRITTEN = """
F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, divisor_override=2)
F.avg_pool3d(x[None], 2, divisor_override=3)
F.adaptive_max_pool2d(x, (3, 5)), F.adaptive_max_pool1d(m, 4), F.adaptive_max_pool3d(x, 2)
F.conv3d(x[:, None], w.reshape(4, 1, 3, 3, 3))
m.scatter_add(1, i[:2, None], m)
m.clone().scatter_(1, i[:2, None], m * 2)
m.scatter_reduce(1, i[:2, None], -m, "amax")
torch.vstack([m[0], m]), torch.hstack([m, m]), torch.dstack([m, m])
torch.atleast_2d(m[0], m), torch.column_stack([m[:, 0], m])
m.split(4, 1), m.split([1, 5], -1), m.chunk(3), m.unbind(1)
1.5 - i, torch.rsub(i, m[:, 0], alpha=2), i // 1.5, 7.5 // (i + 1), torch.stack([i, m[:, 0]])
[m.scatter_reduce(0, i[:, None] % 2, -m, "mean", include_self=own) for own in (False, True)]
F.cross_entropy(m, i, label_smoothing=0.2), F.cross_entropy(m, i, m[0].abs(), ignore_index=2)
m.double().masked_fill(m > -9, torch.finfo(torch.float64).min).softmax(-1)
torch.vmap(lambda row, at: row.new_ones(()) * row.gather(0, at[None]) + row.cos())(m, i)
i.floor(), i.ceil(), i.round(), i.trunc()
"""
ATTENTION = """
attend(x, x, x), attend(x, x, x, scale=0.3)
attend(x, x, x, is_causal=True), attend(x[:, :, :4], x, x, is_causal=True)
attend(x, x, x, attn_mask=x[0, 0, :, :7] > -1)
attend(x, x, x, attn_mask=x[:, :1, :1, :7] > -1)
attend(x, x, x, attn_mask=x[:, :1, :, :7])
attend(x, x, x, attn_mask=(x[0, 0, :, :7] > -1) & (torch.arange(7) > 0)[:, None])
attend(x, x[:, :1], x[:, :1], enable_gqa=True), attend(x, x[:, :1], x[:, :1])
attend(x[0], x[1], x[1, ..., :5]), attend(m, m, m), attend(x, x[0], x[1])
attend(x[None], x[None, :, :1], x[None, :, :1], x[0, 0, :, :7], enable_gqa=True)
layers["attention"](x[0], x[1], x[1])
layers["attention"](x[0], x[1], x[1], need_weights=False, key_padding_mask=x[0, ..., 0].t() > 2)
layers["transformer"](x[0], x[1], tgt_mask=torch.nn.Transformer.generate_square_subsequent_mask(3))
"""
RECURRENT = """
layers["gru"](x[0]), layers["gru"](x[0, 0])
layers["rnn"](x[0]), layers["lstm"](x[0], (x[1, :1, :, :4], x[1, 1:2, :, :4]))
layers["gru_cell"](x[0, 0]), layers["lstm_cell"](x[0, 0])
"""
IMAGES = """
F.conv2d(x, w, padding="same", dilation=2), F.conv2d(x, w[..., :2, :2], padding="same")
F.conv_transpose2d(x, w[:3], stride=2, padding=1, output_padding=1)
F.conv_transpose3d(x[:, None], w.reshape(1, 4, 3, 3, 3))
F.conv1d(x[0, 0], w.view(-1)[:21].view(1, 7, 3))
F.max_pool2d(x, 3, 2, 1, ceil_mode=True), F.max_pool2d(x, 2, dilation=2), F.max_pool1d(m, 2)
F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), F.avg_pool2d(x, 3, 2, 1, True, False)
F.adaptive_avg_pool2d(x, (3, 5)), F.adaptive_avg_pool1d(m, 4), F.adaptive_max_pool2d(x, 1)
[F.pad(x, (1, 2, 2, 0), mode) for mode in ("reflect", "replicate", "circular")]
F.pad(x, (-1, 2), value=3)
F.interpolate(x, (9, 5), mode="bilinear"), F.interpolate(x, (9, 5), mode="bicubic")
[F.interpolate(x, (9, 5), mode=mode, align_corners=True) for mode in ("bilinear", "bicubic")]
F.interpolate(x, scale_factor=1.7, mode="bilinear"), F.interpolate(x, (3, 4), mode="area")
F.pixel_unshuffle(x[:, :, :6], 2), F.pixel_shuffle(x.view(1, 4, 7, 12), 2)
F.unfold(x, 3, padding=1)
F.group_norm(x, 3), F.instance_norm(x), F.layer_norm(x, (7, 8)), F.rms_norm(x, (8,)), F.normalize(x)
"""
ELEMENTS = """
F.gelu(m), F.gelu(m, approximate="tanh"), F.silu(m), F.mish(m), F.hardswish(m), F.glu(m)
F.softplus(m, 2, 1), F.elu(m, 0.5), F.leaky_relu(m, 0.3), F.logsigmoid(m), F.hardtanh(m, -0.5, 0.2)
m.add(m.cos(), alpha=3), torch.rsub(m, 2, alpha=3), m.addcmul(m, m, value=0.5), m.lerp(m * m, 0.3)
(m * 3).round(), m.round(decimals=1), m.trunc(), m.frac(), m % -0.7, m.fmod(0.7), m // 0.3
(i - 3) // 2, (i - 3) % -4, (i - 3).div(2, rounding_mode="trunc"), i / 4, i**2, 2**m, i * 0.5
m.clamp(m[0], m[1]), m.masked_fill(m > 0, -1e9), torch.where(m > 0, 1, m), m.nan_to_num()
m.atan2(m[0])
(m * 3).long(), m.bool(), m.half(), ~(m > 0) ^ (m < 1), i & 3, m.log1p().isnan(), m.expm1()
"""
REDUCTIONS = """
m.var(1), m.std(0, correction=0), torch.var_mean(x, (0, 2), keepdim=True), m.logsumexp(1), m.prod(0)
m.norm(), m.norm(1, 1), torch.linalg.vector_norm(m, torch.inf, 0), F.cosine_similarity(m, m.flip(0))
m.max(1), m.amin((0, 1)), m.argmax(), (m > 0).any(0), (m > 0).sum(), (m > 0).cumsum(1)
m.count_nonzero()
m.topk(3), m.topk(2, 0, largest=False), m.sort(descending=True), m.argsort(0), m.log_softmax(0)
torch.einsum("bchw,bcjw->bhj", x, x), torch.addmm(m[0], m.t(), m, beta=2, alpha=3), m @ m[0]
m[0].outer(m[1])
F.cross_entropy(m, i), F.mse_loss(m, m.sin()), F.linear(x, x[0, 0], x[0, 0, :, 0])
"""
POSITIONS = """
m[i % 5], m[:, i - 6], x[:, i % 3, :, i], x[..., 1::3, None, -2], m.gather(1, i[:, None])
F.embedding(i, m.t()), F.one_hot(i, 6), m.index_select(1, i), m.take_along_dim(i[:, None], 1)
m.index_add(1, i, m[:, :5]), m.index_put((i % 5, i), m[:, 0], accumulate=True)
m.index_fill(1, i, 2)
m.index_copy(1, i[:1], m[:, 1:2]), m.slice_scatter(m[:2] * 2, 0, 1, 3)
m.scatter(1, i[:, None], 1.5)
m.roll((1, -2), (0, 1)), m.roll(7), m.flip(0, 1), m.rot90(), m.tril(1), m.triu(-1), m.diagonal(1)
m.repeat(2, 1, 2), m.repeat_interleave(2, 0), m.repeat_interleave(3), m.unfold(1, 3, 2)
m.tensor_split(4, 1)
torch.meshgrid(m[0], m[:, 1], indexing="xy"), x.movedim(1, -1).unflatten(2, (2, 4)), m.diff()
m[0].diag_embed()
"""


def inputs():
    return torch.randn(2, 3, 7, 8), torch.randn(5, 6), torch.randint(6, [5])


@pytest.mark.parametrize(
    "lines",
    [pytest.param(REWRITTEN, id="rewritten"), pytest.param(ATTENTION, id="attention")]
    + [
        pytest.param(globals()[name], id=name.lower(), marks=pytest.mark.full)
        for name in ("RECURRENT", "IMAGES", "ELEMENTS", "REDUCTIONS", "POSITIONS")
    ],
)
def test_operators(lines):
    layers = torch.nn.ModuleDict(
        {
            "attention": torch.nn.MultiheadAttention(8, 2),
            "transformer": torch.nn.Transformer(8, 2, 1, 1, 16),
            "gru": torch.nn.GRU(8, 4, 2, bidirectional=True),
            "rnn": torch.nn.RNN(8, 4, nonlinearity="relu", batch_first=True),
            "lstm": torch.nn.LSTM(8, 4, bias=False),
            "gru_cell": torch.nn.GRUCell(8, 4),
            "lstm_cell": torch.nn.LSTMCell(8, 4),
        }
    )
    names = {"torch": torch, "F": F, "attend": F.scaled_dot_product_attention}
    names |= {"layers": layers.eval(), "w": torch.randn(4, 3, 3, 3)}

    def function(x, m, i):
        scope = names | {"x": x, "m": m, "i": i}
        return {line: eval(f"[{line}]", scope) for line in lines.strip().splitlines()}

    traced, given = torch_neuronx.trace(function, inputs()), inputs()
    got, expected = traced(*given), function(*given)
    assert [line for line in expected if not error_of(got[line], expected[line]) <= 1e-4] == []
