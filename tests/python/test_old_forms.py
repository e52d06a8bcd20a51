# SPDX-License-Identifier: MIT
"""What early exporters wrote, and what ONNX Runtime's optimisers do."""

import math

import numpy as np
import pytest

from graphs import Cases, Graph, check, check_against

X = np.random.default_rng(0).normal(size=(2, 3, 4, 5)).astype("f")
ONES = np.ones(3, "f")
# The opset, the node, and its result.
OLD = {
    "consumed_inputs": (1, lambda g, x: g.Relu(x, consumed_inputs=[0]), X.clip(0)),
    "Reshape": (1, lambda g, x: g.Reshape(x, shape=[0, -1]), X.reshape(2, -1)),
    "Cast": (1, lambda g, x: g.Cast(x, to="INT32"), X.astype("int32")),
    "Pad": (
        1,
        lambda g, x: g.Pad(x, paddings=[0, 0, 0, 1] * 2),
        np.pad(X, [(0, 0)] * 3 + [(1, 1)]),
    ),
    "Upsample": (1, lambda g, x: g.Upsample(x, height_scale=2.0, width_scale=1.0), X.repeat(2, 2)),
    "BatchNormalization": (
        6,
        lambda g, x: g.BatchNormalization(x, ONES, ONES, ONES, 4 * ONES, epsilon=0.0),
        (X + 1) / 2,
    ),
    "for each pixel": (
        7,
        lambda g, x: g.BatchNormalization(
            x, X[0], X[1], 0 * X[0], 0 * X[0] + 1, spatial=0, epsilon=0.0
        ),
        X * X[0] + X[1],
    ),
    "ImageScaler": (
        7,
        lambda g, x: g.ImageScaler(x, scale=0.5, bias=[1.0, 2, 3]),
        X / 2 + np.float32([1, 2, 3])[:, None, None],
    ),
    "Crop": (7, lambda g, x: g.Crop(x, border=[1, 0, 2, 1]), X[..., :3, 1:3]),
    "Crop to a size": (
        7,
        lambda g, x: g.Crop(x, border=[1, 2, 0, 0], scale=[1, 3]),
        X[..., 2:3, 1:4],
    ),
    "Affine": (7, lambda g, x: g.Affine(x, alpha=2.0, beta=1.0), 2 * X + 1),
    "ScaledTanh": (7, lambda g, x: g.ScaledTanh(x, alpha=2.0, beta=0.5), 2 * np.tanh(X / 2)),
    "ParametricSoftplus": (
        7,
        lambda g, x: g.ParametricSoftplus(x, alpha=2.0, beta=0.5),
        2 * np.log1p(np.exp(X / 2)),
    ),
    "DynamicSlice": (9, lambda g, x: g.DynamicSlice(x, [1], [3], [2]), X[:, :, 1:3]),
    "ConstantFill": (
        7,
        lambda g, x: g.ConstantFill(g.Shape(x), input_as_shape=1, value=3.0),
        0 * X + 3,
    ),
    "MeanVarianceNormalization": (
        7,
        lambda g, x: g.MeanVarianceNormalization(x, across_channels=1, normalize_variance=0),
        X - X.mean(),
    ),
}


@pytest.mark.parametrize("name", OLD)
def test_old_form(tmp_path, name):
    opset, build, expected = OLD[name]
    g = Graph(opset)
    check_against(tmp_path, g, {build(g, g.input(X)): expected})


def attention(g, mask=None, past=None, **attributes):
    operands = g.x(2, 5, 8), g.w(8, 24, low=-0.5, high=0.5), g.w(24), mask, past
    return g.ms_Attention(*operands, num_heads=2, outputs=2 if past else 1, **attributes)


def embedded(g):
    ids = [g.x(2, 5, dtype="int32", low=0, high=high) for high in (8, 1)]
    tables = g.w(9, 6), g.w(7, 6), g.w(2, 6), g.w(6), g.w(6)
    mask = g.input(np.int32([[1, 1, 1, 0, 0], [1] * 5]))
    return g.ms_EmbedLayerNormalization(*ids, *tables, mask, outputs=3)


def quantised_attention(g):
    codes = g.x(2, 5, 8, dtype="uint8", low=0, high=255), g.w(8, 24, dtype="int8", low=-60, high=60)
    return g.ms_QAttention(
        *codes, g.w(24), 0.01, 0.01, None, np.uint8(120), np.int8(0), num_heads=2
    )


fused = Cases()
fused.each(
    "FusedConv",
    lambda g, attributes: g.ms_FusedConv(g.x(1, 3, 6, 5), g.w(4, 3, 3, 3), g.w(4), **attributes),
    relu={"activation": "Relu"},
    clip={"activation": "Clip", "activation_params": [-1.0, 2.0]},
    leaky={"activation": "LeakyRelu", "activation_params": [0.3]},
)
fused.add(
    "FusedConv-residual",
    lambda g: g.ms_FusedConv(
        g.x(1, 3, 6, 5), g.w(4, 3, 3, 3), g.w(4), g.x(1, 4, 4, 3), activation="Relu"
    ),
)
fused.add(
    "FusedGemm",
    lambda g: g.ms_FusedGemm(
        g.x(3, 7), g.w(5, 7), g.w(5), transB=1, activation="LeakyRelu", activation_alpha=0.2
    ),
)
fused.add(
    "FusedMatMul",
    lambda g: g.ms_FusedMatMul(g.x(2, 7, 3), g.x(2, 5, 7), transA=1, transB=1, alpha=0.5),
)
fused.add(
    "FusedMatMul-batch", lambda g: g.ms_FusedMatMul(g.x(3, 2, 7), g.x(2, 7, 5), transBatchA=1)
)
fused.add("Attention", attention)
fused.add("Attention-lengths", lambda g: attention(g, g.input(np.int32([3, 5]))))
fused.add("Attention-mask", lambda g: attention(g, g.input(np.int32([[1, 0, 1, 1, 0], [1] * 5]))))
fused.add("Attention-past", lambda g: attention(g, past=g.x(2, 2, 2, 3, 4), unidirectional=1))
fused.add("QAttention", quantised_attention)
fused.add("EmbedLayerNormalization", embedded)


@pytest.mark.parametrize("name", fused)
def test_fused_operator(tmp_path, name):
    check(tmp_path, *fused[name])


def test_those_that_onnx_runtime_has_only_for_gpus(tmp_path):
    g = Graph(20)
    x, last, rows = g.input(X), X[0, 0, 0], X.reshape(2, 6, 10)
    powers = np.exp(X + last).reshape(2, 3, 20)
    normal = (X - X.mean((1, 2), keepdims=True)) / np.sqrt(X.var((1, 2), keepdims=True) + 1e-5)
    normal = normal * last + 1
    gate = rows[..., 5:] + 1
    gelu = gate * (1 + np.vectorize(math.erf)(gate / 2**0.5).astype("f")) / 2
    expected = {
        g.ms_BiasAdd(x, last, x): 2 * X + last,
        g.ms_BiasSoftmax(x, last, axis=2, is_inner_broadcast=0): (
            powers / powers.sum(2, keepdims=True)
        ).reshape(X.shape),
        g.ms_BiasSplitGelu(g.input(rows), np.ones(10, "f")): (rows[..., :5] + 1) * gelu,
        g.ms_GroupNorm(x, last, 0 * last + 1, groups=5, activation=1): normal
        / (1 + np.exp(-normal)),
        g.ms_NhwcConv(x, X[0, :, :1, None]): X @ X[0, :, 0].T,
    }
    check_against(tmp_path, g, expected)
