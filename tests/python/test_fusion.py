# SPDX-License-Identifier: MIT
"""What the compiler fuses costs no instruction, and what only looks alike keeps its meaning."""

import math

import pytest

from graphs import Cases, check, count_instructions

IMAGE = (2, 5, 6, 5)
ROWS = (2, 5, 5)


def conv(g):
    return g.Conv(g.x(2, 3, 6, 5), g.w(5, 3, 3, 3), g.w(5), pads=[1] * 4)


def line_conv(g):
    return g.Conv(g.x(2, 3, 5), g.w(5, 3, 3), pads=[1, 1])


def matmul(g):
    # Square, so that an operand on the wrong axis would still fit.
    return g.MatMul(g.x(2, 5, 7), g.w(7, 5))


def gemm(g):
    return g.Gemm(g.x(5, 7), g.w(5, 7), g.w(5), transB=1, alpha=0.5)


def batch_norm(g, x):
    return g.BatchNormalization(x, g.w(5), g.w(5), g.w(5), g.w(5, low=0.1))


def gelu(g, x, order=0, root=2**0.5, one=1.0, half=0.5, inner=None):
    """The orders that exporters write it in."""
    scaled = g.Mul(x, 1 / root) if order == 2 else g.Div(inner or x, root)
    cdf = g.Add(g.Erf(scaled), one)
    if order == 0:
        return g.Mul(g.Mul(x, cdf), half)
    if order == 1:
        return g.Mul(g.Mul(x, half), cdf)
    return g.Mul(x, g.Mul(half, cdf))


def layer_norm(g, x, axes=(-1, -1), power=2.0, epsilon=1e-2, gain=(5,), flipped=False):
    """Gives the deviation from the mean, and the result."""
    mean = g.ReduceMean(x, axes=[axes[0]])
    deviation = g.Sub(mean, x) if flipped else g.Sub(x, mean)
    square = g.Pow(deviation, power) if power else g.Mul(deviation, deviation)
    spread = g.Sqrt(g.Add(g.ReduceMean(square, axes=[axes[1]]), epsilon))
    result = g.Div(deviation, spread)
    return deviation, g.Add(g.Mul(result, g.w(*gain)), g.w(*gain)) if gain else result


def masked_rows(g):
    rows = g.values(*ROWS)
    rows[0, 1], rows[0, 2, 3], rows[1, 0, :4] = -math.inf, math.nan, -math.inf
    return g.input(rows)


def guarded(g, p, instead=0.0, tested=None):
    return g.Where(g.IsNaN(tested or p), instead, p)


ALONE = {
    "guarded-softmax": lambda g: guarded(g, g.Softmax(masked_rows(g))),
    "scaled-factors": lambda g: g.MatMul(g.Mul(g.x(5, 7), 0.5), g.Mul(-3.0, g.x(7, 5))),
    "gelu": lambda g: gelu(g, g.x(*ROWS)),
    "gelu-half-first": lambda g: gelu(g, g.x(*ROWS), order=1),
    "gelu-multiplied": lambda g: gelu(g, g.x(*ROWS), order=2),
    "layer-norm": lambda g: layer_norm(g, g.x(*ROWS))[1],
    "layer-norm-positive-axis": lambda g: layer_norm(g, g.x(*ROWS), axes=(2, 2))[1],
    "layer-norm-multiplied": lambda g: layer_norm(g, g.x(*ROWS), power=None)[1],
    "layer-norm-bare": lambda g: layer_norm(g, g.x(*ROWS), gain=None)[1],
    "views": lambda g: g.Exp(g.Slice(g.Transpose(g.Reshape(g.x(*ROWS), [10, 5])), [1], [4])),
    "transposed-product": lambda g: g.MatMul(g.Transpose(g.x(7, 5)), g.Transpose(g.x(5, 7))),
    "dead-code": lambda g: [g.Exp(x := g.x(*ROWS)), g.Neg(x)][1],
}


@pytest.mark.parametrize("case", ALONE)
def test_becomes_one_instruction(tmp_path, case):
    assert count_instructions(check(tmp_path, ALONE[case])) == 1


def test_constants_fold_to_a_copy(tmp_path):
    def build(g):
        return g.Softmax(g.MatMul(g.Flatten(g.Relu(conv(g))), g.w(150, 3, low=-0.1, high=0.1)))

    assert count_instructions(check(tmp_path, build, constant=True)) == 1


EPILOGUES = {
    "conv-relu": (conv, lambda g, y: g.Relu(y)),
    "conv-relu6": (conv, lambda g, y: g.Clip(y, 0.0, 6.0)),
    "conv-sigmoid": (conv, lambda g, y: g.Sigmoid(y)),
    "conv-batch-norm": (conv, batch_norm),
    "conv-batch-norm-relu": (conv, lambda g, y: g.Relu(batch_norm(g, y))),
    "conv-scale-bias": (conv, lambda g, y: g.Add(g.w(1, 5, 1, 1), g.Mul(y, g.w(5, 1, 1)))),
    "line-conv-bias-relu": (line_conv, lambda g, y: g.Relu(g.Add(y, g.w(5, 1)))),
    "line-conv-batch-norm": (line_conv, batch_norm),
    "line-conv-divide": (line_conv, lambda g, y: g.Div(y, 8.0)),
    "gemm-batch-norm-tanh": (gemm, lambda g, y: g.Tanh(batch_norm(g, y))),
    "gemm-second-bias": (gemm, lambda g, y: g.Add(y, g.w(5))),
    "gemm-scale": (gemm, lambda g, y: g.Mul(-0.25, y)),
    "matmul-bias": (matmul, lambda g, y: g.Add(g.w(5), y)),
    "matmul-zero-mask": (matmul, lambda g, y: g.Add(g.Add(y, [[0.0] * 5] * 5), g.x(*ROWS))),
    "matmul-divide": (matmul, lambda g, y: g.Div(y, 8.0)),
    "matmul-residual": (matmul, lambda g, y: g.Add(y, g.x(*ROWS))),
    "matmul-bias-gelu": (matmul, lambda g, y: gelu(g, g.Add(y, g.w(5)))),
    "matmul-everything": (
        matmul,
        lambda g, y: g.Relu(g.Add(g.x(*ROWS), g.Add(g.Mul(y, 0.5), g.w(5)))),
    ),
}


@pytest.mark.parametrize("case", EPILOGUES)
def test_epilogue_is_free(tmp_path, case):
    product, epilogue = EPILOGUES[case]
    bare = count_instructions(check(tmp_path, product))
    assert count_instructions(check(tmp_path, lambda g: epilogue(g, product(g)))) == bare


@pytest.mark.parametrize("shortcut_first", [False, True])
def test_residual_block_costs_its_convolutions(tmp_path, shortcut_first):
    def layer(g, x):
        return g.Conv(x, g.w(5, 5, 3, 3), pads=[1] * 4)

    def block(g):
        x = g.Relu(conv(g))
        early = layer(g, x) if shortcut_first else None
        y = batch_norm(g, layer(g, g.Relu(batch_norm(g, layer(g, x)))))
        return g.Relu(g.Add(y, early or layer(g, x)))

    one = count_instructions(check(tmp_path, conv))
    assert count_instructions(check(tmp_path, block)) == one + 3


def test_residual_block_along_one_axis_costs_its_convolutions(tmp_path):
    def block(g):
        x = line_conv(g)
        return g.Tanh(g.Add(g.Conv(x, g.w(5, 5, 3), g.w(5), pads=[2, 2], dilations=[2]), x))

    one = count_instructions(check(tmp_path, line_conv))
    assert count_instructions(check(tmp_path, block)) == one + 1


misses = Cases()
misses.each(
    "line-conv",
    lambda g, epilogue: epilogue(g, line_conv(g)),
    bias_along_the_line=lambda g, y: g.Add(y, g.w(5)),
    gain_along_the_line=lambda g, y: g.Mul(y, g.w(5)),
    addend_for_each_sample=lambda g, y: g.Add(y, g.x(2, 1, 5)),
    divisor=lambda g, y: g.Div(3.0, g.Add(y, 9.0)),
    used_twice=lambda g, y: (g.Relu(y), g.Add(y, y)),
)
misses.each(
    "gelu",
    lambda g, options: gelu(g, g.x(*ROWS), **options),
    root={"root": 1.42},
    one={"one": 1.01},
    half={"half": 0.501},
    halves={"half": [0.5, 0.5, 0.5, 0.5, 1.0]},
    wider={"one": [[[[1.0]]]]},
)
misses.add("gelu-of-two-values", lambda g: gelu(g, g.x(*ROWS), inner=g.x(*ROWS)))
misses.add("gelu-erf-is-output", lambda g: [gelu(g, g.x(*ROWS)), g.nodes[1].output[0]])
misses.add(
    "gelu-divided-the-other-way",
    lambda g: g.Mul(g.Mul(x := g.x(*ROWS), g.Add(g.Erf(g.Div(math.sqrt(2), x)), 1.0)), 0.5),
)
misses.each(
    "layer-norm",
    lambda g, options: layer_norm(g, g.x(*ROWS), **options)[1],
    axis={"axes": (1, 1)},
    axes={"axes": (-1, 1)},
    power={"power": 4.0},
    epsilons={"epsilon": [0.1, 0.2, 0.3, 0.4, 0.5]},
    flipped={"flipped": True},
    column_gain={"gain": (5, 1)},
    scalar_gain={"gain": (1,)},
    wider_gain={"gain": (3, 1, 1, 5)},
)
misses.add("softmax-guarded-by-one", lambda g: guarded(g, g.Softmax(masked_rows(g)), 1.0))
misses.add("log-softmax-guarded", lambda g: guarded(g, g.LogSoftmax(g.x(*ROWS))))
misses.add(
    "softmax-guarded-by-another",
    lambda g: guarded(g, g.Softmax(g.x(*ROWS)), tested=masked_rows(g)),
)
misses.add("factor-is-a-vector", lambda g: g.MatMul(g.Mul(g.x(5, 7), g.w(7)), g.x(7, 5)))
misses.add("factor-is-wider", lambda g: g.MatMul(g.Mul(g.x(5, 7), [[[2.0]]]), g.x(7, 5)))
misses.add("factor-is-zero", lambda g: g.Add(g.MatMul(g.Mul(g.x(5, 7), 0.0), g.x(7, 5)), 1.0))
misses.add("layer-norm-deviation-is-output", lambda g: layer_norm(g, g.x(*ROWS)))
misses.add("layer-norm-deviation-is-used", lambda g: g.Add(*layer_norm(g, g.x(*ROWS))))

for product in [conv, matmul, gemm]:
    misses.each(
        product.__name__,
        lambda g, after, product=product: after(g, product(g)),
        is_output=lambda g, y: [y, g.Relu(y)],
        is_used_again=lambda g, y: g.Add(g.Relu(y), y),
        is_added_to_itself=lambda g, y: g.Add(y, y),
        is_gated=lambda g, y: g.Mul(y, g.Sigmoid(y)),
        bias_after_activation=lambda g, y: g.Add(g.Relu(y), g.w(5)),
        scale_after_activation=lambda g, y: g.Mul(g.Relu(y), -2.0),
        norm_after_activation=lambda g, y: batch_norm(g, g.Relu(y)),
        norm_of_axis_1=batch_norm,
        two_activations=lambda g, y: g.Tanh(g.Relu(y)),
        scale_after_bias=lambda g, y: g.Mul(g.Add(y, g.x(5)), 3.0),
        last_axis_scale=lambda g, y: g.Mul(y, g.w(5)),
        subtracted=lambda g, y: g.Sub(g.w(5), y),
        divisor=lambda g, y: g.Div(2.0, g.Add(y, 100.0)),
        zero_scale=lambda g, y: g.Add(g.Mul(y, 0.0), g.w(5)),
        widened=lambda g, y: g.Add(y, g.w(3, 1, 1, 1, 1)),
        transposed=lambda g, y: g.Relu(g.Add(g.Transpose(y), g.w(1))),
        partly_used=lambda g, y: g.Relu(g.Slice(y, [1], [3], [1])),
    )
misses.add("matmul-column-bias", lambda g: g.Add(matmul(g), g.w(5, 1)))
misses.add("matmul-column-scale", lambda g: g.Mul(matmul(g), g.w(5, 1)))
misses.add("matmul-two-residuals", lambda g: g.Add(g.Add(matmul(g), g.x(*ROWS)), g.x(*ROWS)))
misses.add("matmul-scaled-residual", lambda g: g.Mul(g.Add(matmul(g), g.x(*ROWS)), g.w(5)))
misses.add("matmul-later-residual", lambda g: g.Add(matmul(g), g.Exp(g.x(*ROWS))))
misses.add("matmul-transposed-residual", lambda g: g.Add(matmul(g), g.Transpose(g.x(5, 5))))
misses.add("matmul-input-is-residual", lambda g: g.Add(g.MatMul(x := g.Exp(g.x(*ROWS)), x), x))
misses.add("conv-norm-after-residual", lambda g: batch_norm(g, g.Add(conv(g), g.x(*IMAGE))))
misses.add("conv-broadcast-residual", lambda g: g.Add(conv(g), g.x(2, 5, 1, 1)))
misses.add("conv-constant-residual", lambda g: g.Add(conv(g), g.w(5, 6, 5)))


def shared_weights(g):
    x, weights, bias = g.x(*IMAGE), g.w(5, 5, 1, 1), g.w(5)
    return [batch_norm(g, g.Conv(x, weights, bias)), g.Conv(x, weights, bias), weights]


misses.add("conv-shared-weights", shared_weights)
misses.add(
    "matmul-shared-weights",
    lambda g: g.MatMul(g.Mul(g.MatMul(g.x(*ROWS), w := g.w(5, 5)), g.w(5)), w),
)


@pytest.mark.parametrize("case", misses)
def test_near_miss(tmp_path, case):
    check(tmp_path, *misses[case])
