# SPDX-License-Identifier: MIT
"""A model of 16 bits runs as its float32 twin does, with conversions only at its ends."""

import numpy as np
import onnx
import pytest

from graphs import Graph, check, opcodes, reference, results


def weights(g, dtype, *shape):
    """Which either type holds exactly."""
    return (g.values(*shape, low=-0.3, high=0.3).astype("float16")).astype(dtype)


def convolutions(g, dtype):
    def layer(x, size, group=1):
        filters = weights(g, dtype, 20, 20 // group, size, size)
        return g.Conv(x, filters, weights(g, dtype, 20), pads=[size // 2] * 4, group=group)

    x = g.Relu(layer(g.input(weights(g, dtype, 1, 20, 6, 5)), 1))
    y = g.HardSwish(layer(g.Concat(*g.Split(x, [8, 12], axis=1, outputs=2)[::-1], axis=1), 3, 20))
    return g.GlobalAveragePool(g.Relu(g.Add(layer(y, 1), x)))


def encoder(g, dtype):
    def dense(x):
        return g.Add(g.MatMul(x, weights(g, dtype, 32, 32)), weights(g, dtype, 32))

    def heads(x, order):
        return g.Transpose(g.Reshape(dense(x), [1, 9, 2, 16]), perm=order)

    x = dense(g.input(weights(g, dtype, 1, 9, 32)))
    scores = g.MatMul(heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
    y = g.MatMul(g.Softmax(g.Div(scores, np.array(4, dtype))), heads(x, [0, 2, 1, 3]))
    y = g.Add(dense(g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [1, 9, 32])), x)
    return dense(g.Gelu(dense(g.LayerNormalization(y, weights(g, dtype, 32)))))


@pytest.mark.parametrize("build", [convolutions, encoder])
def test_it_has_its_twins_instructions_and_rounds_once(tmp_path, build):
    wide, narrow = Graph(20), Graph(20)
    (exact,) = reference(wide, [build(wide, "float32")]).values()
    twins = opcodes(check(tmp_path, lambda g: build(g, "float32"), 20))

    name = build(narrow, "float16")
    actual = results(tmp_path, narrow, {name: exact.astype("float16")})[name]
    np.testing.assert_allclose(actual, exact, rtol=2.0**-11, atol=1e-5 * np.abs(exact).max())
    own = opcodes(tmp_path / "model.onnx")
    assert len(own) <= len(twins) + 2, own


def test_a_cast_that_the_model_states_still_rounds(tmp_path):
    g = Graph()
    sums = g.MatMul(g.x(9, 32), g.w(32, 32))
    name = g.Cast(g.Cast(sums, to=onnx.TensorProto.FLOAT16), to=onnx.TensorProto.FLOAT)
    actual = results(tmp_path, g, reference(g, [name]))[name]
    np.testing.assert_array_equal(actual, actual.astype("float16"))


def test_what_follows_no_weights_rounds_at_every_step(tmp_path):
    g = Graph()
    x = g.input(np.float16([2048, 2050, 1]))
    name = g.Sub(g.Add(x, np.float16(1)), x)
    expected = np.float16([0, 2, 1])
    np.testing.assert_array_equal(results(tmp_path, g, {name: expected})[name], expected)
