# SPDX-License-Identifier: MIT
"""The operators that compute, against ONNX Runtime: on the chip, and folded by the compiler."""

import numpy as np
import pytest
from onnx import TensorProto

from graphs import Cases, check

cases = Cases()
SPECIALS = [np.nan, np.inf, -np.inf, 0.0, 1.5, -1.5]


def named(*words):
    return {word: word for word in words}


# Elementwise

for operator in ["Abs", "Erf", "Exp", "Identity", "Neg", "Relu", "Sigmoid", "Tanh"]:
    cases.one(operator, "matrix", (3, 37))
    cases.one(operator, "scalar", (), opset=9)
cases.each("positive", lambda g, op: g.node(op, g.x(3, 37, low=0.01)), **named("Log", "Sqrt"))
cases.each(
    "specials",
    lambda g, op: g.node(op, g.input(SPECIALS)),
    **named("Abs", "Exp", "IsNaN", "Log", "Neg", "Sqrt"),
)
cases.each("int32", lambda g, op: g.node(op, g.x(9, dtype="int32")), **named("Abs", "Neg", "Relu"))
cases.one("Gelu", "exact", (3, 37), opset=20)
cases.one("Gelu", "tanh", (3, 37), opset=20, approximate="tanh")
cases.one("Dropout", "attribute", (3, 5), opset=7, ratio=0.5)
cases.one("Dropout", "operands", (3, 5), 0.5, False, opset=13)
cases.one("Dropout", "mask", (3, 5), opset=13, outputs=2)

cases.one("Clip", "attributes", (3, 9), opset=7, min=-0.5, max=1.0)
cases.one("Clip", "one-attribute", (3, 9), opset=7, max=1.0)
cases.one("Clip", "operands", (3, 9), -0.5, 1.0)
cases.one("Clip", "low", (3, 9), -0.5)
cases.one("Clip", "high", (3, 9), None, 1.0)
cases.one("Clip", "neither", (3, 9))
cases.one("Clip", "crossed", (3, 9), 1.0, -1.0)
cases.add("Clip-bounds-as-inputs", lambda g: g.Clip(g.x(3, 9), g.input(-0.5), g.input(1.0)))
cases.add("Clip-int64", lambda g: g.Clip(g.x(20, dtype="int64", low=-9, high=9), -3, 4))

for operator in ["Add", "Sub", "Mul", "Div", "Min", "Max", "Less", "Greater"]:
    cases.one(operator, "same", (2, 3, 17), (2, 3, 17), opset=7)
    cases.one(operator, "both-broadcast", (2, 1, 5), (3, 1))
    cases.one(operator, "scalar-first", (), (3, 5))
cases.one("Add", "rank-6", (2, 1, 3, 1, 2, 1), (1, 2, 1, 3, 1, 2))
cases.one("Add", "rank-7", (2, 2, 2, 2, 2, 2, 3), (3,))
cases.one("Add", "many-tiles", (7, 67, 71), (67, 1))
cases.one("Min", "one", (3, 5))
cases.one("Max", "three", (3, 5), (5,), (2, 1, 1))

COMPARISONS = named("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
ARITHMETIC = named("Add", "Sub", "Mul", "Min", "Max")
for dtype in ["int32", "int64"]:
    cases.each(
        f"{dtype}-pair",
        lambda g, op, t=dtype: g.node(op, g.x(4, 9, dtype=t), g.x(9, dtype=t)),
        **ARITHMETIC,
        **COMPARISONS,
    )
cases.each(
    "every-special-pair",
    lambda g, op: g.node(op, g.input(SPECIALS), g.input([[value] for value in SPECIALS])),
    **COMPARISONS,
)
cases.add("Div-towards-zero", lambda g: g.Div(g.input([7, -7, 7, -7]), g.input([2, 2, -2, -2])))
cases.add("Add-beyond-float", lambda g: g.Add(g.input([2**53 + 1, -(2**62)]), 2))
cases.add("Equal-bool", lambda g: g.Equal(g.x(20, dtype="bool"), g.x(20, dtype="bool")))
cases.each(
    "bool",
    lambda g, op: g.node(op, g.x(4, 9, dtype="bool"), g.x(9, dtype="bool")),
    **named("And", "Or"),
)
cases.add("Not", lambda g: g.Not(g.x(4, 9, dtype="bool")))
cases.each(
    "Where",
    lambda g, t: g.Where(g.x(4, 1, dtype="bool"), g.x(2, 1, 9, dtype=t), g.x(dtype=t)),
    **named("float32", "int64"),
)
cases.add("Where-masks-nan", lambda g: g.Where(g.IsNaN(x := g.input(SPECIALS)), 0.0, x))

cases.add("Pow-tensor", lambda g: g.Pow(g.x(3, 9, low=0.1), g.x(9)))
cases.each(
    "Pow",
    lambda g, exponent: g.Pow(g.x(3, 9), exponent),
    zero=0.0,
    one=1.0,
    square=2.0,
    cube=3.0,
    root=0.5,
    inverse=-1.0,
    integer=2,
    broadcast=[[[2.0]]],
)
cases.add("Pow-integer-base", lambda g: g.Pow(g.x(9, dtype="int64", low=-9, high=9), 2))

TYPES = {
    "float32": TensorProto.FLOAT,
    "float16": TensorProto.FLOAT16,
    "int8": TensorProto.INT8,
    "uint8": TensorProto.UINT8,
    "int32": TensorProto.INT32,
    "int64": TensorProto.INT64,
    "bool": TensorProto.BOOL,
}


def cast_to_each_type(g, dtype):
    # ONNX leaves a float outside the integer's range undefined.
    x = g.x(40, dtype=dtype, low=-5 if dtype.startswith("int") else 0, high=5)
    return [g.Cast(x, to=to) for to in TYPES.values()]


cases.each("Cast", cast_to_each_type, **named(*TYPES))
cases.each(
    "Cast-there-and-back",
    lambda g, to: g.Cast(g.Cast(g.x(40, low=-9, high=9), to=to), to=TensorProto.FLOAT),
    bfloat16=TensorProto.BFLOAT16,
    int32=TensorProto.INT32,
    bool=TensorProto.BOOL,
)

# Reductions and normalisations

for operator in ["ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"]:
    cases.one(operator, "all", (2, 3, 4), opset=11)
    cases.one(operator, "last", (2, 3, 19), opset=11, axes=[-1], keepdims=0)
    cases.one(operator, "apart", (2, 3, 4, 5), opset=7, axes=[2, 0])
    cases.one(operator, "operand", (2, 3, 19), [1], opset=18, keepdims=0)
    cases.one(operator, "noop", (2, 3), opset=18, noop_with_empty_axes=1)
    cases.add(
        f"{operator}-int64",
        lambda g, op=operator: g.node(op, g.x(5, 4, dtype="int64", low=-9, high=9), [1]),
        opset=18,
    )
cases.one("ReduceSum", "operand-since-13", (2, 3, 4), [0, -1], opset=13)
cases.one("ReduceSum", "empty-axes", (2, 3), np.array([], np.int64), opset=13, keepdims=0)
cases.one("ReduceMean", "axis-of-one", (2, 1, 3), axes=[1])
cases.one("ReduceMean", "image", (2, 5, 7, 9), axes=[2, 3])

for operator in ["Softmax", "LogSoftmax"]:
    cases.one(operator, "default", (2, 3, 19))
    cases.one(operator, "first", (2, 3, 19), axis=0)
    cases.one(operator, "middle", (2, 3, 4, 5), axis=-3)
    # Before opset 13, the row is every axis from this one on.
    cases.one(operator, "flattening-default", (2, 3, 19), opset=11)
    cases.one(operator, "flattening-first", (2, 3, 4), opset=7, axis=0)
cases.add("Softmax-masked", lambda g: g.Softmax(g.Add(g.x(3, 4), [0, -np.inf, 0, -3e38])))
cases.add("Softmax-transposed", lambda g: g.Softmax(g.Transpose(g.x(5, 7))))
cases.add("Softmax-expanded", lambda g: g.Softmax(g.Expand(g.x(5, 1), [5, 7])))

cases.one("LayerNormalization", "bias", (2, 3, 19), (19,), (19,))
cases.one("LayerNormalization", "no-bias", (2, 3, 19), (19,), epsilon=0.5)
cases.one("LayerNormalization", "two-axes", (2, 3, 19), (3, 19), (3, 19), axis=1)
cases.one("LayerNormalization", "broadcast-scale", (2, 3, 19), (19,), (1,), axis=-2)
cases.each(
    "BatchNormalization",
    lambda g, shape: g.BatchNormalization(
        g.x(*shape), g.w(3), g.w(3), g.w(3), g.w(3, low=0.1), epsilon=0.1
    ),
    matrix=(2, 3),
    sequence=(2, 3, 5),
    image=(2, 3, 4, 5),
)
cases.add(
    "BatchNormalization-all-inputs",
    lambda g: g.BatchNormalization(g.x(2, 3, 4, 5), g.x(3), g.x(3), g.x(3), g.x(3, low=0.1)),
    opset=7,
)

# Products

MATMULS = {
    "matrices": ((7, 5), (5, 19)),
    "vectors": ((5,), (5,)),
    "vector-left": ((5,), (2, 5, 19)),
    "vector-right": ((2, 7, 5), (5,)),
    "shared-right": ((2, 3, 7, 5), (5, 19)),
    "shared-left": ((7, 5), (3, 5, 19)),
    "both-broadcast": ((2, 1, 7, 5), (3, 5, 19)),
    "three-batch-axes": ((2, 1, 2, 3, 5), (1, 3, 2, 5, 4)),
    "deep": ((3, 801), (801, 17)),
}
cases.each("MatMul", lambda g, pair: g.MatMul(g.x(*pair[0]), g.x(*pair[1])), **MATMULS)
cases.each("MatMul-weights", lambda g, pair: g.MatMul(g.x(*pair[0]), g.w(*pair[1])), **MATMULS)
cases.add("MatMul-constant-left", lambda g: g.MatMul(g.w(7, 5), g.x(5, 19)))
cases.add("MatMul-gram", lambda g: g.MatMul(g.Transpose(x := g.x(7, 5)), x))

cases.one("Gemm", "no-bias", (7, 5), (5, 19), alpha=0.5)
cases.one("Gemm", "transposed", (5, 7), (19, 5), (19,), opset=7, transA=1, transB=1)
cases.one("Gemm", "beta-zero", (7, 5), (5, 19), (19,), beta=0.0)
BIASES = {"scalar": (), "row": (1, 19), "vector": (19,), "column": (7, 1), "full": (7, 19)}
cases.each(
    "Gemm-input",
    lambda g, c: g.Gemm(g.x(7, 5), g.x(5, 19), g.x(*c), alpha=-0.5, beta=3.0),
    **BIASES,
)
cases.each("Gemm-weights", lambda g, c: g.Gemm(g.x(7, 5), g.w(19, 5), g.w(*c), transB=1), **BIASES)


def conv(g, spec):
    image, weights, attributes = spec
    return g.Conv(g.x(*image), g.w(*weights), g.w(weights[0]), **attributes)


IMAGE = (2, 6, 9, 8)
cases.each(
    "Conv",
    conv,
    pointwise=(IMAGE, (19, 6, 1, 1), {}),
    valid=(IMAGE, (5, 6, 3, 2), {"auto_pad": "VALID", "kernel_shape": [3, 2]}),
    padded=(IMAGE, (17, 6, 3, 3), {"pads": [1, 1, 1, 1]}),
    lopsided=(IMAGE, (5, 6, 3, 3), {"pads": [0, 2, 3, 1], "strides": [2, 3]}),
    dilated=(IMAGE, (5, 6, 3, 2), {"dilations": [2, 3], "pads": [1, 0, 1, 2]}),
    upper=(IMAGE, (5, 6, 2, 3), {"auto_pad": "SAME_UPPER", "strides": [1, 2]}),
    lower=(IMAGE, (5, 6, 2, 3), {"auto_pad": "SAME_LOWER", "strides": [1, 2]}),
    grouped=(IMAGE, (34, 3, 3, 3), {"group": 2}),
    depthwise=(IMAGE, (6, 1, 3, 3), {"group": 6, "pads": [1, 1, 1, 1]}),
    depthwise_strided=(IMAGE, (6, 1, 5, 2), {"group": 6, "strides": [2, 3], "dilations": [1, 2]}),
    depthwise_sequence=((2, 19, 21), (19, 1, 4), {"group": 19, "auto_pad": "SAME_UPPER"}),
    depthwise_wide=((1, 3, 14, 14), (3, 1, 13, 13), {"group": 3}),
    multiplied=(IMAGE, (12, 1, 3, 3), {"group": 6, "strides": [2, 2]}),
    grey=((1, 1, 9, 8), (4, 1, 3, 3), {}),
    whole=(IMAGE, (1, 6, 9, 8), {}),
    deep=((1, 64, 14, 14), (64, 64, 3, 3), {"pads": [1, 1, 1, 1]}),
    sequence=((2, 6, 21), (5, 6, 4), {"pads": [2, 1], "strides": [2], "dilations": [2]}),
    sequence_same=((2, 6, 21), (4, 3, 4), {"auto_pad": "SAME_LOWER", "group": 2}),
)
cases.add("Conv-no-bias", lambda g: g.Conv(g.x(*IMAGE), g.w(5, 6, 3, 3)), opset=7)
cases.one("Conv", "weights-as-inputs", IMAGE, (18, 3, 3, 3), (18,), group=2)

# Pooling

WINDOWS = {
    "plain": {"kernel_shape": [2, 3]},
    "padded": {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
    "lopsided": {"kernel_shape": [3, 3], "pads": [0, 2, 1, 0]},
    "ceil": {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1},
    "ceil-padded": {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1},
    # Rounding up would add a window that starts in the padding.
    "ceil-dropped": {"kernel_shape": [2, 2], "strides": [2, 3], "pads": [1] * 4, "ceil_mode": 1},
    "upper": {"kernel_shape": [2, 3], "strides": [1, 2], "auto_pad": "SAME_UPPER"},
    "lower": {"kernel_shape": [2, 3], "strides": [1, 2], "auto_pad": "SAME_LOWER"},
    "dilated": {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1, 1, 1, 1]},
}
for name, window in WINDOWS.items():
    cases.one("MaxPool", name, IMAGE, opset=22, **window)
    cases.one("AveragePool", name, IMAGE, opset=22, **window)
    cases.one("AveragePool", f"{name}-counting", IMAGE, opset=22, count_include_pad=1, **window)
for operator in ["MaxPool", "AveragePool"]:
    cases.one(operator, "sequence", (2, 3, 11), opset=7, kernel_shape=[3], pads=[1, 1], strides=[2])
cases.add("MaxPool-negative", lambda g: g.MaxPool(g.x(*IMAGE, high=-1), **WINDOWS["padded"]))
for operator in ["GlobalAveragePool", "GlobalMaxPool"]:
    cases.one(operator, "image", IMAGE)
    cases.one(operator, "sequence", (2, 3, 11))
    cases.one(operator, "volume", (2, 3, 2, 4, 5))

# Edges

cases.one("Add", "empty", (0, 3), (3,))
cases.one("MatMul", "no-rows", (0, 3), (3, 2))
cases.one("MatMul", "no-depth", (2, 0), (0, 3))
cases.one("ReduceSum", "of-nothing", (2, 0), [1])
cases.one("ReduceMax", "of-nothing", (2, 0), [1], opset=20)
cases.one("ReduceSum", "scalar", ())
cases.one("ReduceMax", "longest", (2048, 2048))
cases.add("ReduceMean-int32", lambda g: g.ReduceMean(g.input(np.int32([7, -20, 2, 1]))))
cases.add("Pow-root-of-specials", lambda g: g.Pow(g.input(SPECIALS), 0.5))
cases.add("Max-nan", lambda g: g.Max(g.input(SPECIALS), g.input(SPECIALS[::-1])))
cases.add("Clip-infinity", lambda g: g.Clip(g.input(SPECIALS[1:]), 0.0))
cases.add("Add-float16", lambda g: g.Add(g.x(40, dtype="float16"), g.x(40, dtype="float16")))
cases.add("Add-uint8", lambda g: g.Add(g.input(np.uint8([200, 3])), np.uint8(100)))
cases.add(
    "Conv-of-a-constant",
    lambda g: g.Relu(g.Conv(g.w(*IMAGE), g.w(5, 6, 3, 3), g.x(5))),
)


@pytest.mark.parametrize("constant", [False, True], ids=["run", "folded"])
@pytest.mark.parametrize("case", cases)
def test_operator(tmp_path, case, constant):
    check(tmp_path, *cases[case], constant)


def test_valid_graph_beyond_the_chip_is_refused(tmp_path):
    with pytest.raises(AssertionError, match=r"^exit 1\s.*folds at most 4194304 elements"):
        check(tmp_path, lambda g: g.MatMul(g.x(2049 * 2048), g.x(2049 * 2048)))
