# SPDX-License-Identifier: MIT
"""No rewrite moves a result across a jump, or makes or loses an infinity."""

import numpy as np
import pytest
from onnx import TensorProto

from graphs import Cases, check, count_instructions
from test_fusion import batch_norm, gelu, layer_norm
from test_winograd import points

cases = Cases()
ONE = np.ones((1, 1), np.float32)


def multiples(g, *shape, of=41):
    """41 times the float32 that is nearest to 1/41 is less than 1."""
    return g.input(np.float32(of * np.arange(np.prod(shape)).reshape(shape)))


def counts(g):
    return multiples(g, 99, 1, of=1)


def whole(g, *shape):
    return np.float32(g.values(*shape, dtype="int32", low=-3, high=3))


def quotients(g):
    return g.Div(g.MatMul(multiples(g, 8, 1), ONE), 41.0)


JUMPS = {
    "Floor": lambda g, q: g.Floor(q),
    "Ceil": lambda g, q: g.Ceil(g.Neg(q)),
    "Round": lambda g, q: g.Round(g.Sub(q, 0.5)),
    "Cast": lambda g, q: g.Cast(q, to=TensorProto.INT32),
    "Cast-to-bool": lambda g, q: g.Cast(g.Sub(q, 2.0), to=TensorProto.BOOL),
    "Equal": lambda g, q: g.Equal(q, 2.0),
    "Less": lambda g, q: g.Less(q, 2.0),
    "GreaterOrEqual": lambda g, q: g.GreaterOrEqual(q, 2.0),
    "Sign": lambda g, q: g.Sign(g.Sub(q, 2.0)),
    "Mod": lambda g, q: g.Mod(q, 2.0, fmod=1),
    "ArgMax": lambda g, q: g.ArgMax(g.Concat(q, multiples(g, 8, 1, of=1), axis=1), axis=1),
    "TopK": lambda g, q: g.TopK(g.Concat(q, multiples(g, 8, 1, of=1), axis=1), [1], outputs=2),
    "Hardmax": lambda g, q: g.Hardmax(g.Concat(q, multiples(g, 8, 1, of=1), axis=1)),
    "OneHot": lambda g, q: g.OneHot(q, 8.0, [0.0, 1.0]),
    "QuantizeLinear": lambda g, q: g.QuantizeLinear(g.Sub(q, 0.5), 1.0),
    "ThresholdedRelu": lambda g, q: g.ThresholdedRelu(g.Sub(3.0, q), alpha=1.0),
    "Sqrt": lambda g, q: g.Sqrt(g.Sub(q, 2.0)),
    "Log": lambda g, q: g.Log(g.Sub(q, 2.0)),
    "Acosh": lambda g, q: g.Acosh(q),
    "Pow": lambda g, q: g.Pow(-2.0, q),
    "Reciprocal": lambda g, q: g.Reciprocal(g.Sub(q, 2.0)),
}
cases.each("quotient-then", lambda g, jump: jump(g, quotients(g)), **JUMPS)
cases.each(
    "floor-beyond",
    lambda g, step: g.Floor(step(g, quotients(g))),
    views=lambda g, q: g.Slice(g.Transpose(g.Reshape(q, [2, 4])), [1], [3]),
    gather=lambda g, q: g.Gather(q, [2, 1, 4]),
    pad=lambda g, q: g.Pad(q, [1, 0, 0, 1]),
    arithmetic=lambda g, q: g.Mul(g.Abs(g.Relu(q)), 4.0),
    where=lambda g, q: g.Where(g.x(8, 9, dtype="bool"), q, g.w(8, 9)),
    reduction=lambda g, q: g.ReduceSum(g.Expand(q, [8, 2]), [1]),
    pool=lambda g, q: g.MaxPool(g.Reshape(q, [1, 1, 8]), kernel_shape=[2]),
    product=lambda g, q: g.MatMul(q, whole(g, 1, 40)),
    beside_an_output=lambda g, q: g.Concat(q, g.MatMul(g.x(8, 9), g.w(9, 5)), axis=1),
)


def pointwise(g, channels=1):
    weights = np.eye(channels, dtype=np.float32)[..., None, None]
    return g.Conv(multiples(g, 1, channels, 2, 4), weights)


cases.each(
    "floor-of",
    lambda g, build: g.Cast(g.Floor(build(g)), to=TensorProto.INT32),
    divided_conv=lambda g: g.Div(pointwise(g), 41.0),
    divided_bias=lambda g: g.Div(g.Gemm(counts(g), ONE, [1.0]), 41.0),
    scaled_bias=lambda g: g.Mul(g.Gemm(counts(g), ONE, [9.0]), 0.7),
    bias_after_scale=lambda g: g.Add(g.Mul(g.MatMul(multiples(g, 9, 1, of=10), ONE), 0.7), -7.0),
    two_scales=lambda g: g.Mul(g.Mul(g.MatMul(counts(g), ONE), 0.7), 10.0),
    two_biases=lambda g: g.Add(g.Gemm(counts(g), ONE, [0.3]), [-0.3 - 1e-7]),
    scaled_operand=lambda g: g.MatMul(g.Mul(counts(g), 0.7), 10 * ONE),
    channel_scales=lambda g: g.Mul(g.MatMul(counts(g), np.float32([range(1, 41)])), [0.7] * 40),
    computed_weights=lambda g: g.Div(g.MatMul(multiples(g, 8, 1), g.input(ONE)), 41.0),
    winograd=lambda g: g.Conv(g.input(whole(g, 1, 32, 14, 14)), whole(g, 32, 32, 3, 3)),
    fixed_point_winograd=lambda g: g.Conv(
        g.input(128 * whole(g, 1, 32, 14, 14)), np.round(g.values(32, 32, 3, 3) * 128) / 128
    ),
    layer_norm=lambda g: layer_norm(g, g.input([[-41.0, 41.0]]), epsilon=0.0, gain=None)[1],
    gelu=lambda g: gelu(g, g.input([-100.0, -7.0, 7.0])),
)
cases.add("floor-of-Gelu", lambda g: g.Floor(g.Gelu(g.input([-100.0, -7.0, 7.0]))), 20)


def tenths(*shape):
    """They look learned."""
    return np.float32(0.1 * np.arange(1, np.prod(shape) + 1)).reshape(shape)


def ramps(g, channels):
    return g.input(np.tile(np.arange(256, dtype="f").reshape(16, 16), (1, channels, 1, 1)))


def selected(g):
    return g.MatMul(g.input(np.eye(16, dtype="f")), 41 * tenths(16, 16))


cases.each(
    "floor-of-tenths",
    lambda g, build: g.Cast(build(g), to=TensorProto.INT32),
    outer_product=lambda g: g.Div(g.MatMul(multiples(g, 256, 1), tenths(1, 32)), 41.0),
    depthwise=lambda g: g.Div(g.Conv(ramps(g, 16), tenths(16, 1, 1, 1), group=16), 1.7),
    one_channel=lambda g: g.Div(g.Conv(ramps(g, 1), tenths(16, 1, 1, 1)), 0.1),
    identity=lambda g: g.Div(
        g.MatMul(g.Mul(multiples(g, 16, 1, of=410), tenths(16)), np.eye(16, dtype="f")), 41.0
    ),
    one_hot=lambda g: g.Div(selected(g), 41.0),
    one_hot_and_more=lambda g: g.MatMul(g.Reshape(g.Relu(g.Div(selected(g), 41.0)), [-1, 1]), ONE),
    scaled_gains=lambda g: g.Mul(g.MatMul(counts(g), tenths(1, 32)), [10.0] * 32),
)


def conv(g, scale=1.0, weights=1.0, bias=None):
    x = g.input(g.values(1, 3, 4, 4) * np.float32(scale))
    return g.Conv(x, g.values(2, 3, 2, 2) * np.float32(weights), bias)


def each_channel(g, y):
    """Apart, since the tolerance follows an output's largest value."""
    return g.Split(y, axis=1, outputs=2)


def scaled_channel(g, factor, **options):
    return each_channel(g, g.Mul(conv(g, **options), [[[factor]], [[1.0]]]))


cases.each(
    "channel-scale",
    lambda g, options: scaled_channel(g, **options),
    infinite={"factor": np.inf, "bias": [0.5, -0.5]},
    minus_infinite={"factor": -np.inf},
    nan={"factor": np.nan},
    zero={"factor": 0.0},
    huge={"factor": 3e38, "scale": 1e-10},
    tiny={"factor": 1e-36, "scale": 1e30, "weights": 1e-3},
    huge_weights={"factor": 1000.0, "scale": 1e-20, "weights": 1e37},
    tiny_weights={"factor": 1e-10, "scale": 1e30, "weights": 1e-30},
)
cases.add(
    "batch-norm-of-no-variance",
    lambda g: g.BatchNormalization(
        conv(g), [1.0] * 2, [0.0] * 2, [-1.0] * 2, [0.0, 1], epsilon=0.0
    ),
)
cases.each(
    "scale",
    lambda g, factor: g.Mul(conv(g, bias=[1.5, -1.5]), factor),
    infinite=np.inf,
    nan=np.nan,
    huge=3e38,
)
cases.add("scale-of-a-huge-bias", lambda g: g.Mul(g.Gemm(g.input([[3e38]]), ONE, [-2.9e38]), 8.0))
cases.add("scales-that-overflow", lambda g: g.Mul(g.Mul(conv(g, scale=1e10), 1e30), 1e-30))
cases.add(
    "operands-scaled-into-range",
    lambda g: g.MatMul(*(g.Mul(g.input(g.values(3, 3) * 1e20), 1e-15) for _ in range(2))),
)
cases.add("biases-that-round", lambda g: g.Add(g.Add(conv(g), 1.5 * 2**23), -1.5 * 2**23))


def infinite_weight(g):
    weights = g.values(32, 32, 3, 3)
    weights[0, 0, 1, 1] = np.inf
    return g.Conv(g.x(1, 32, 14, 14), weights)


cases.add("winograd-of-an-infinite-weight", infinite_weight)
cases.add(
    "Sum-of-halves",
    lambda g: g.Sum(*(g.input(np.float16([value])) for value in [60000, 60000, -60000])),
)


@pytest.mark.parametrize("case", cases)
def test_keeps_its_meaning(tmp_path, case):
    check(tmp_path, *cases[case])


def network(g):
    """Its batch normalisation has a dead channel and an almost dead one."""
    x = g.Conv(g.x(1, 32, 14, 14), g.w(32, 32, 3, 3, low=-0.1, high=0.1), g.w(32))
    gains = np.float32([0, 1e-12, *g.values(30)])
    x = g.Relu(g.BatchNormalization(x, gains, g.w(32), g.w(32), g.w(32, low=0.1)))
    x = g.Div(g.MatMul(g.Reshape(x, [32, 144]), g.w(144, 5)), 41.0)
    x = gelu(g, layer_norm(g, x)[1])
    return batch_norm(g, g.MatMul(x, g.w(5, 5)))


@pytest.mark.parametrize("jump", ["Floor", "ArgMax"])
def test_learned_weights_keep_their_fusions(tmp_path, jump):
    alone = count_instructions(check(tmp_path, lambda g: g.node(jump, g.x(32, 5))))
    # A copy before Winograd's three instructions, two products, the norm and GELU.
    assert count_instructions(check(tmp_path, network)) == 8
    assert count_instructions(check(tmp_path, lambda g: g.node(jump, network(g)))) <= 8 + alone


def test_weights_of_16_bits_count_as_learned(tmp_path):
    def build(g):
        weights = np.float32(g.values(32, 32, 3, 3, dtype="float16"))
        return g.ArgMax(g.Conv(g.x(1, 32, 14, 14), weights), axis=1)

    assert points(check(tmp_path, build)) == [36]


def test_exact_steps_still_fuse(tmp_path):
    def build(g):
        return g.Floor(g.Add(g.Gemm(multiples(g, 8, 1), ONE, [0.5]), g.x(8, 1)))

    assert count_instructions(check(tmp_path, build)) == 1
