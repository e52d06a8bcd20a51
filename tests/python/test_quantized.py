# SPDX-License-Identifier: MIT
"""Quantised files become products of bytes.

Scales are powers of two where a test wants equal codes: no step rounds then, but a quantisation.
"""

import numpy as np
import pytest

from graphs import Cases, Graph, check, listing, reference, results
from isas import BASIC, on

u8, s8 = np.uint8, np.int8
PADS = [1] * 4
MIDDLE, LOW, SYMMETRIC = u8(131), u8(99), s8(0)
fused, others = Cases(), Cases()


def codes(g, *shape, dtype="uint8"):
    return g.x(*shape, dtype=dtype, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max)


def weights(g, *shape, dtype="int8"):
    """Of seven bits: without VNNI, ONNX Runtime saturates the sum of two products of eight."""
    low = np.iinfo(dtype).min // 2
    return g.w(*shape, dtype=dtype, low=low, high=low + 127)


def scales(g, count):
    return np.float32(2.0 ** g.random.integers(-9, -6, count))


def reals(g, *shape, zero=MIDDLE):
    return g.DequantizeLinear(codes(g, *shape, dtype=zero.dtype.name), 2.0**-5, zero)


def stored(g, x, scale=2.0**-3, zero=LOW):
    return g.QuantizeLinear(x, scale, zero)


def rounded(g, x, scale=2.0**-3, zero=LOW):
    return g.DequantizeLinear(stored(g, x, scale, zero), scale, zero)


def conv(g, x=None, inputs=12, outputs=19, size=3, group=1, zero=SYMMETRIC, **attributes):
    shape = outputs, inputs // group, size, size
    filters = weights(g, *shape, dtype=zero.dtype.name)
    filters = g.DequantizeLinear(filters, scales(g, outputs), np.full(outputs, zero), axis=0)
    bias = g.DequantizeLinear(g.w(outputs, dtype="int32", low=-999, high=999), 2.0**-12)
    attributes.setdefault("pads", [size // 2] * 4)
    return g.Conv(x or reals(g, 2, inputs, 9, 7), filters, bias, group=group, **attributes)


def matrix(g, depth, columns):
    zeroes = np.zeros(columns, s8)
    return g.DequantizeLinear(weights(g, depth, columns), scales(g, columns), zeroes, axis=1)


def block(g, zero=LOW):
    x = rounded(g, conv(g, reals(g, 1, 12, 6, 5), 12, 20), zero=zero)
    y = rounded(g, g.Relu(conv(g, x, 20, 24, size=1)), 0.5, zero)
    y = rounded(g, g.Relu(g.Add(rounded(g, conv(g, y, 24, 20), 4.0, zero), x)), 2.0, zero)
    return conv(g, y, 20, 8, size=1)


def separable(g):
    y = rounded(g, g.Clip(conv(g, outputs=32, size=1), 0.0, 6.0), 2.0**-5, u8(0))
    y = rounded(g, g.Clip(conv(g, y, 32, 32, group=32), 0.0, 6.0), 2.0**-5, u8(0))
    return stored(g, conv(g, y, 32, 9, size=1))


fused.each(
    "conv",
    lambda g, options: stored(g, conv(g, **options)),
    plain={},
    pointwise={"size": 1},
    three_channels={"inputs": 3, "size": 7, "strides": [2, 2]},
    odd_channels={"inputs": 37},
    uneven={"pads": [2, 0, 0, 3], "dilations": [2, 1]},
    grouped={"inputs": 32, "outputs": 64, "group": 2},
    deep={"inputs": 400, "outputs": 70},
    unsigned_weights={"zero": u8(61)},
    shifted_weights={"zero": s8(-3)},
)
fused.add(
    "conv-signed", lambda g: stored(g, conv(g, reals(g, 2, 12, 9, 7, zero=s8(-9))), zero=s8(5))
)
fused.add("conv-to-reals", lambda g: g.Tanh(conv(g)))
fused.add("conv-clipped", lambda g: stored(g, g.Clip(conv(g), -1.3, 2.2)))
fused.add("conv-real-residual", lambda g: g.Add(conv(g), g.x(2, 19, 9, 7)))
fused.add(
    "conv-broadcast-residual", lambda g: stored(g, g.Add(rounded(g, conv(g)), reals(g, 9, 1)))
)
fused.add("conv-read-twice", lambda g: [y := rounded(g, conv(g)), stored(g, g.Neg(y))])
fused.add("block", block)
fused.add("separable", separable)
fused.add("matmul", lambda g: stored(g, g.MatMul(reals(g, 2, 13, 70), matrix(g, 70, 33))))
fused.add("matmul-one-row", lambda g: g.MatMul(reals(g, 1, 71), matrix(g, 71, 33)))
fused.add(
    "gemm-flattened", lambda g: g.Gemm(g.Flatten(reals(g, 3, 8, 2, 2)), matrix(g, 32, 5), g.w(5))
)


def qlinear_conv(g, **attributes):
    filters = (
        weights(g, 19, 12 // attributes.get("group", 1), 3, 3),
        scales(g, 19),
        np.zeros(19, s8),
    )
    bias = g.w(19, dtype="int32", low=-999, high=999)
    x = codes(g, 2, 12, 9, 7), 2.0**-5, u8(131)
    return g.QLinearConv(*x, *filters, 0.125, u8(99), bias, **attributes)


def dynamic(g):
    x, scale, zero = g.DynamicQuantizeLinear(g.x(2, 9, 70), outputs=3)
    sums = g.Cast(g.MatMulInteger(x, weights(g, 70, 33), zero, s8(0)), to=1)
    return g.Add(g.Mul(sums, g.Mul(scale, scales(g, 33))), g.w(33))


def triple(g, *shape, scale=2.0**-5, zero=MIDDLE):
    return codes(g, *shape, dtype=zero.dtype.name), scale, zero


# An even zero point: ONNX Runtime's own operators add it before they round halves to even.
RESULT = 2.0**-4, u8(98)
fused.add("QLinearConv", lambda g: qlinear_conv(g, pads=PADS))
fused.add(
    "QLinearConv-QLinearAdd",
    lambda g: g.ms_QLinearAdd(
        qlinear_conv(g), 0.125, u8(99), *triple(g, 2, 19, 7, 5), 0.25, u8(64)
    ),
)
fused.add(
    "QLinearMatMul",
    lambda g: g.QLinearMatMul(*triple(g, 13, 70), weights(g, 70, 33), 2.0**-7, s8(0), *RESULT),
)
fused.add(
    "QGemm",
    lambda g: g.ms_QGemm(
        *triple(g, 13, 70),
        *(weights(g, 33, 70), scales(g, 33), np.zeros(33, s8), g.w(33, dtype="int32")),
        *RESULT,
        transB=1,
    ),
)
fused.add(
    "MatMulInteger", lambda g: g.MatMulInteger(codes(g, 13, 3100), weights(g, 3100, 33), u8(7))
)
fused.add(
    "ConvInteger",
    lambda g: g.ConvInteger(
        codes(g, 1, 12, 9, 7), weights(g, 19, 12, 3, 3, dtype="uint8"), u8(7), u8(60), pads=PADS
    ),
)
fused.add("dynamic", dynamic)
fused.add(
    "DynamicQuantizeMatMul",
    lambda g: g.ms_DynamicQuantizeMatMul(
        g.x(9, 70), weights(g, 70, 33), scales(g, 33), None, g.w(33)
    ),
)
fused.add(
    "MatMulIntegerToFloat",
    lambda g: g.ms_MatMulIntegerToFloat(
        codes(g, 9, 70), weights(g, 70, 33), 0.1, scales(g, 33), u8(7), None, g.w(33)
    ),
)

others.add("two-activations", lambda g: stored(g, g.MatMul(reals(g, 9, 20), reals(g, 20, 7))))
others.add("depthwise", lambda g: stored(g, conv(g, inputs=21, outputs=21, group=21)))
others.add("reals-in", lambda g: conv(g, g.x(2, 12, 9, 7)))
others.add(
    "scales-for-each-channel",
    lambda g: conv(
        g, g.DequantizeLinear(codes(g, 2, 12, 9, 7), scales(g, 12), np.arange(12, dtype=u8))
    ),
)
others.add("QLinearMul", lambda g: g.ms_QLinearMul(*triple(g, 5, 19), *triple(g, 19), *RESULT))
others.add(
    "QLinearLeakyRelu", lambda g: g.ms_QLinearLeakyRelu(*triple(g, 5, 19), *RESULT, alpha=0.25)
)
others.add("QLinearSigmoid", lambda g: g.ms_QLinearSigmoid(*triple(g, 5, 19), 2.0**-8, u8(0)))
others.add(
    "QLinearConcat",
    lambda g: g.ms_QLinearConcat(*RESULT, *triple(g, 2, 3), *triple(g, 2, 5, scale=0.125), axis=1),
)
others.add(
    "QLinearAveragePool",
    lambda g: g.ms_QLinearAveragePool(*triple(g, 1, 5, 6, 6), 2.0**-7, u8(99), kernel_shape=[2, 2]),
)
others.each(
    "QLinearGlobalAveragePool",
    lambda g, last: g.ms_QLinearGlobalAveragePool(
        *triple(g, 2, 4, 4, 8), *RESULT, channels_last=last
    ),
    channels_first=0,
    channels_last=1,
)
others.add(
    "microsoft-QDQ",
    lambda g: g.ms_DequantizeLinear(g.ms_QuantizeLinear(g.x(5, 19), 0.03, u8(9)), 0.03, u8(9)),
)


def products(path):
    return [line for line in listing(path) if line.split()[0] in ("conv", "matmul")]


@pytest.mark.parametrize("name", fused)
def test_every_product_is_of_bytes(tmp_path, name):
    lines = products(check(tmp_path, *fused[name]))
    assert lines
    assert [line for line in lines if " of bytes" not in line] == []


@pytest.mark.parametrize("name", others)
def test_the_rest_keep_their_meaning(tmp_path, name):
    check(tmp_path, *others[name])


@pytest.mark.parametrize("name", ["block", "separable"])
@pytest.mark.parametrize("isa", list(map(on, BASIC[:2])))
def test_without_dot_products_the_codes_are_the_same(tmp_path, monkeypatch, name, isa):
    monkeypatch.setenv("VNEURON_ISA", isa)
    check(tmp_path, *fused[name])


@pytest.mark.parametrize("zero", [LOW, s8(-29)], ids=["unsigned", "signed"])
def test_a_residual_block_has_no_pass_for_its_roundings(tmp_path, zero):
    lines = listing(check(tmp_path, lambda g: block(g, zero)))
    assert [line for line in lines if line.startswith("elementwise")] == []


@pytest.mark.parametrize(
    "build",
    [
        lambda g: stored(g, conv(g), 0.1371),
        lambda g: stored(g, g.Add(rounded(g, conv(g), 0.1371), reals(g, 2, 19, 9, 7)), 0.173),
        lambda g: g.ms_QLinearSoftmax(*triple(g, 50, 19), 2.0**-8, u8(0), axis=-1, opset=13),
    ],
    ids=["conv", "residual", "softmax"],
)
def test_with_any_scale_few_codes_differ_and_by_one(tmp_path, build):
    g = Graph()
    expected = reference(g, [name := build(g)])
    apart = np.abs(results(tmp_path, g, expected)[name].astype(int) - expected[name])
    assert apart.max() <= 1
    assert apart.mean() < 0.01
