# SPDX-License-Identifier: MIT
"""Attention, rotation, normalisation and gates: as ONNX Runtime's operators, and spelt out."""

import math
import re

import numpy as np
import pytest

from graphs import Cases, Graph, check, check_against
from support import SANITIZED_VNEURON, VNEURON, run

HEADS, GROUPS, WIDTH = 6, 2, 16
cases, fused, misses = Cases(), Cases(), Cases()


def grouped(
    g,
    tokens=3,
    past=5,
    room=None,
    batch=1,
    packed=False,
    rotary=0,
    bias=False,
    lengths=None,
    positions=None,
    **more,
):
    sizes = (
        [(HEADS + 2 * GROUPS) * WIDTH] if packed else [n * WIDTH for n in (HEADS, GROUPS, GROUPS)]
    )
    inputs = [*(g.x(batch, tokens, size) for size in sizes), None, None][:3]
    inputs += [g.x(batch, GROUPS, room or past, WIDTH) if past else None for _ in "kv"]
    inputs += [g.input(np.int32(lengths or [past + tokens - 1] * batch)), np.int32(past + tokens)]
    if rotary:
        inputs += [g.w(20, rotary // 2), g.w(20, rotary // 2)]
    if positions:
        inputs += [g.input(np.int64([positions]))]
    if bias:
        inputs += [None, None, None, g.x(batch, HEADS, tokens, past + tokens)]
    more |= {"num_heads": HEADS, "kv_num_heads": GROUPS, "do_rotary": int(rotary > 0)}
    outputs = g.ms_GroupQueryAttention(*inputs, outputs=3, **more)
    # ONNX Runtime leaves what lies beyond a length as it finds it.
    return outputs[0] if room or lengths else outputs


cases.each(
    "GroupQueryAttention",
    lambda g, options: grouped(g, **options),
    prompt={"past": 0, "batch": 2},
    chunk={},
    token={"tokens": 1, "batch": 2},
    packed={"packed": True, "scale": 0.5},
    rotary={"rotary": WIDTH, "packed": True},
    interleaved={"rotary": WIDTH, "rotary_interleaved": 1},
    window={"local_window_size": 4},
    capped={"softcap": 1.5},
    biased={"bias": True},
    placed={"rotary": WIDTH, "positions": [5, 9, 2]},
    placed_prompt={"past": 0, "rotary": WIDTH, "positions": [5, 9, 2]},
    room={"room": 12, "rotary": WIDTH},
    uneven={"tokens": 1, "batch": 2, "lengths": [5, 2], "rotary": WIDTH},
)


def multi(g, mask=None, offsets=False, bias=False, past=0, apart=False, **more):
    shape = (2, HEADS, 4, WIDTH) if apart else (2, 4, HEADS * WIDTH)
    inputs = [
        g.x(2, 4, HEADS * WIDTH),
        g.x(*shape),
        g.x(*shape),
        g.w(3 * HEADS * WIDTH) if offsets else None,
    ]
    inputs += [mask and g.input(np.int32(mask)), g.x(1, HEADS, 4, 4 + past) if bias else None]
    inputs += [g.x(2, HEADS, past, WIDTH) for _ in "kv" if past]
    return g.ms_MultiHeadAttention(*inputs, num_heads=HEADS, outputs=3 if past else 1, **more)


cases.each(
    "MultiHeadAttention",
    lambda g, options: multi(g, **options),
    plain={},
    offsets={"offsets": True, "scale": 0.1},
    apart={"apart": True},
    lengths={"mask": [3, 1]},
    mask={"mask": [[1, 0, 1, 1], [0, 1, 1, 0]], "bias": True},
    causal={"unidirectional": 1},
    past={"past": 3, "bias": True, "unidirectional": 1},
)
cases.each(
    "RotaryEmbedding",
    lambda g, form: g.ms_RotaryEmbedding(
        g.x(*form[0]), g.input(np.int64(form[1])), g.w(9, form[2]), g.w(9, form[2]), **form[3]
    ),
    joined=((2, 3, 32), [[0, 4, 2], [8, 1, 1]], 4, {}),
    apart=((1, 2, 3, 8), [[5, 6, 7]], 4, {"interleaved": 1}),
    offset=((2, 3, 32), [4], 8, {}),
    partial=((1, 3, 32), [[1, 2, 3]], 2, {"rotary_embedding_dim": 4, "num_heads": 2}),
)
cases.add(
    "SimplifiedLayerNormalization",
    lambda g: g.SimplifiedLayerNormalization(g.x(2, 3, 9), g.w(9), epsilon=0.1),
)
cases.add(
    "SkipLayerNormalization",
    lambda g: g.ms_SkipLayerNormalization(g.x(2, 3, 9), g.x(3, 9), g.w(9), g.w(9), g.w(9)),
)


def skip_and_sum(g):
    outputs = g.ms_SkipSimplifiedLayerNormalization(
        g.x(2, 3, 9), g.x(2, 3, 9), g.w(9), g.w(9), outputs=4, epsilon=0.1
    )
    g.nodes[-1].output[1:3] = ["", ""]
    return outputs[::3]


cases.add("SkipSimplifiedLayerNormalization", skip_and_sum)
cases.add("Gelu", lambda g: g.ms_Gelu(g.x(3, 9)))
cases.add("BiasGelu", lambda g: g.ms_BiasGelu(g.x(3, 9), g.w(9)))
cases.add("FastGelu", lambda g: g.ms_FastGelu(g.x(3, 9), g.w(9)))
cases.add("QuickGelu", lambda g: g.ms_QuickGelu(g.x(3, 9)))


def rms_norm(g, x, divide=False, other=None, axis=-1):
    root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(other or x, 2.0), axes=[axis]), 0.1))
    return g.Mul(g.w(8), g.Div(x, root) if divide else g.Mul(x, g.Div(1.0, root)))


def gelu_tanh(g, x, cubic=0.044715):
    inner = g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), cubic)), math.sqrt(2 / math.pi))
    return g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(inner), 1.0))


def gated(g, activate):
    x = g.x(2, 5, 8)
    return g.Mul(activate(g, g.MatMul(x, g.w(8, 9))), g.MatMul(x, g.w(8, 9)))


def rotation(g, x, split=4, negated=0, other=None):
    halves = [g.Slice(x, [split], [8], [3]), g.Slice(x, [0], [split], [3])]
    halves[negated] = g.Neg(halves[negated])
    return g.Add(g.Mul(other or x, g.w(5, 8)), g.Mul(g.Concat(*halves, axis=3), g.w(1, 5, 8)))


def attention(
    g, on_scores=lambda g, x: x, keys=(2, 3), axis=-1, width=6, on_weights=lambda g, x: x
):
    scores = g.MatMul(g.x(2, 3, 7, 8), g.Transpose(g.x(*keys, 7, 8), perm=[0, 1, 3, 2]))
    return g.MatMul(on_weights(g, g.Softmax(on_scores(g, scores), axis=axis)), g.x(*keys, 7, width))


def flattened(g):
    scores = g.Reshape(g.MatMul(g.x(6, 7, 8), g.x(6, 8, 7)), [2, 3, 7, 7])
    return g.MatMul(g.Reshape(g.Softmax(g.Add(scores, g.w(2, 3, 7, 7))), [6, 7, 7]), g.x(6, 7, 5))


def blind_mask(g):
    mask = g.values(7, 7)
    mask[2] = -math.inf
    return g.input(mask)


FUSED = {
    "rms": (["normalize"], lambda g: rms_norm(g, g.x(5, 8))),
    "rms-divided": (["normalize"], lambda g: rms_norm(g, g.x(5, 8), divide=True)),
    "gelu-tanh": (["elementwise"], lambda g: gelu_tanh(g, g.x(5, 8))),
    "silu-gate": (["matmul"] * 2, lambda g: gated(g, lambda g, x: g.Mul(x, g.Sigmoid(x)))),
    "quick-gate": (["matmul"] * 2, lambda g: gated(g, lambda g, x: g.ms_QuickGelu(x, alpha=1.0))),
    "gelu-gate": (["matmul"] * 2, lambda g: gated(g, gelu_tanh)),
    "rotation": (["elementwise"], lambda g: rotation(g, g.x(2, 3, 5, 8))),
    "attention": (["attention"], attention),
    "scaled": (
        ["attention"],
        lambda g: attention(g, lambda g, x: g.Add(g.x(2, 1, 1, 7), g.Div(x, 3.0))),
    ),
    "capped": (
        ["attention"],
        lambda g: attention(g, lambda g, x: g.Mul(g.Tanh(g.Div(x, 5.0)), 3.0)),
    ),
    "shared-keys": (["attention"], lambda g: attention(g, keys=(2, 1))),
    "flattened": (["attention"], flattened),
    "blind": (["attention"], lambda g: attention(g, lambda g, x: g.Add(x, blind_mask(g)))),
    "guarded": (
        ["attention"],
        lambda g: attention(
            g,
            lambda g, x: g.Add(x, blind_mask(g)),
            on_weights=lambda g, x: g.Where(g.IsNaN(x), 0.0, x),
        ),
    ),
}
for name, (_, build) in FUSED.items():
    fused.add(name, build)

misses.add("rms-of-another", lambda g: rms_norm(g, g.x(5, 8), other=g.x(5, 8)))
misses.add("rms-of-columns", lambda g: rms_norm(g, g.x(8, 8), axis=0))
misses.add("other-cubic", lambda g: gelu_tanh(g, g.x(5, 8), cubic=0.1))
misses.add("sigmoid-of-another", lambda g: g.Mul(g.x(5, 8), g.Sigmoid(g.x(5, 8))))
misses.add(
    "gate-after-residual",
    lambda g: g.Mul(g.Add(g.MatMul(g.x(5, 8), g.w(8, 9)), g.x(5, 9)), g.x(5, 9)),
)
misses.add(
    "sum-after-gate", lambda g: g.Add(g.Mul(g.MatMul(g.x(5, 8), g.w(8, 9)), g.x(5, 9)), g.w(9))
)
misses.add("uneven-halves", lambda g: rotation(g, g.x(2, 3, 5, 8), split=3))
misses.add("other-half-negated", lambda g: rotation(g, g.x(2, 3, 5, 8), negated=1))
misses.add("rotation-of-another", lambda g: rotation(g, g.x(2, 3, 5, 8), other=g.x(2, 3, 5, 8)))
misses.each(
    "attention",
    lambda g, options: attention(g, **options),
    columns={"axis": 2},
    wide={"width": 257},
    scaled_bias={"on_scores": lambda g, x: g.Mul(g.Add(x, g.x(7, 7)), 0.5)},
    capped_bias={"on_scores": lambda g, x: g.Tanh(g.Add(x, g.x(7, 7)))},
    negative_cap={"on_scores": lambda g, x: g.Mul(g.Tanh(x), -2.0)},
    two_biases={"on_scores": lambda g, x: g.Add(g.Add(x, g.x(7, 7)), g.x(3, 1, 7))},
    deeper_bias={"on_scores": lambda g, x: g.Add(x, g.x(1, 1, 1, 7, 7))},
    column_bias={"on_scores": lambda g, x: g.Add(x, g.x(7, 1))},
    divisor={"on_scores": lambda g, x: g.Div(0.01, g.Add(g.Abs(x), 1.0))},
    filled={"on_scores": lambda g, x: g.Where(g.x(7, 7, dtype="bool"), x, -3.0)},
    reshaped={
        "on_scores": lambda g, x: g.Reshape(g.Softmax(g.Reshape(x, [2, 3, 49])), [2, 3, 7, 7])
    },
    damped={"on_weights": lambda g, x: g.Mul(x, g.x(3, 1, 1))},
)


@pytest.mark.parametrize("name", [*cases, *misses])
def test_matches_onnx_runtime(tmp_path, name):
    check(tmp_path, *(cases | misses)[name])


def opcodes(path):
    return re.findall(r"^ +\d+  (\w+)", run(SANITIZED_VNEURON, "inspect", path).stdout, re.M)


@pytest.mark.parametrize("name", FUSED)
def test_what_is_spelt_out_is_fused(tmp_path, name):
    assert opcodes(check(tmp_path, *fused[name])) == FUSED[name][0]


def test_no_matrix_of_scores_is_stored(tmp_path):
    graph = Graph(23)
    x = graph.x(1, 2, 2048, 4)
    y = graph.Attention(x, x, graph.input(np.ones((1, 2, 2048, 4), "f")), is_causal=1)
    path = check_against(tmp_path, graph, {y: np.ones((1, 2, 2048, 4), "f")})
    # Only the keys and the values, in panels. The scores would be 32 MiB.
    assert opcodes(path) == ["copy", "copy", "attention"]
    assert "activations 320.0 KiB" in run(VNEURON, "inspect", path).stdout


def test_a_count_of_keys_is_the_instructions_length(tmp_path):
    def build(g):
        counts = g.input(np.int64([30, 2]))
        return g.Attention(
            g.x(2, 4, 2, 8),
            g.x(2, 2, 40, 8),
            g.x(2, 2, 40, 8),
            None,
            None,
            None,
            counts,
            is_causal=1,
        )

    code = run(VNEURON, "compile", check(tmp_path, build, 24), "--print-after=lowering").stdout
    assert re.search(r"attention softmax \[.*,40,8\] .*:int32\(.* last=0", code)
