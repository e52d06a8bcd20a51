# SPDX-License-Identifier: MIT
"""The operators that only move data, alone and in chains, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from graphs import Cases, check

cases = Cases()
BLOCK = (3, 4, 5)
HUGE = 2**63 - 1


def tensor(value, dtype):
    return numpy_helper.from_array(np.array(value, dtype))


cases.one("Transpose", "default", BLOCK)
cases.one("Transpose", "rotate", BLOCK, perm=[1, 2, 0])
cases.one("Transpose", "rank-6", (2, 3, 2, 3, 2, 3), perm=[5, 3, 1, 4, 2, 0])
cases.one("Reshape", "inferred", BLOCK, [2, -1, 3], opset=7)
cases.one("Reshape", "kept", BLOCK, [0, -1])
cases.one("Reshape", "to-scalar", (1, 1), np.array([], np.int64))
cases.one("Flatten", "default", BLOCK, opset=7)
cases.one("Flatten", "first", BLOCK, axis=0)
cases.one("Flatten", "past-last", BLOCK, axis=3)
cases.one("Flatten", "negative", BLOCK, axis=-1)
cases.one("Squeeze", "all", (1, 3, 1, 2))
cases.one("Squeeze", "attribute", (1, 3, 1, 2), opset=11, axes=[-2])
cases.one("Squeeze", "operand", (1, 3, 1, 2), [0])
cases.one("Unsqueeze", "attribute", (3, 2), opset=7, axes=[0, 3])
cases.one("Unsqueeze", "unordered", (3, 2), [-1, 1])
cases.one("Unsqueeze", "scalar", (), [0])
cases.one("Expand", "new-axes", (3, 1), [2, 3, 4], opset=8)
cases.one("Expand", "ones-keep", (2, 3, 1), [1, 4])

cases.one("Slice", "attributes", BLOCK, opset=7, starts=[1, -3], ends=[1000, -1], axes=[0, 2])
cases.one("Slice", "leading-axes", BLOCK, [1, 0], [2, 3])
cases.one("Slice", "steps", BLOCK, [0, 1], [HUGE, HUGE], [-1, 1], [2, 2])
cases.one("Slice", "steps-without-axes", BLOCK, [0], [3], None, [2])
cases.one("Slice", "reversed", BLOCK, [-1], [-HUGE - 1], [2], [-1])
cases.one("Slice", "backwards", BLOCK, [HUGE, 3], [0, -5], [2, 1], [-3, -2])
cases.one("Slice", "huge-step", BLOCK, [1], [4], [1], [2**40])
cases.one("Slice", "int32", BLOCK, np.int32([-100]), np.int32([2]), np.int32([1]))
cases.one("Split", "even", (4, 6), opset=7, axis=1, outputs=3)
cases.one("Split", "attribute", BLOCK, opset=11, axis=-1, split=[1, 4], outputs=2)
cases.one("Split", "operand", BLOCK, [2, 1], outputs=2)
cases.one("Split", "uneven", BLOCK, opset=18, axis=2, num_outputs=3, outputs=3)
cases.one("Concat", "first", BLOCK, (1, 4, 5), opset=7, axis=0)
cases.one("Concat", "last", BLOCK, (3, 4, 1), BLOCK, axis=-1)
cases.one("Concat", "alone", BLOCK, axis=1)
cases.one("Concat", "empty-part", BLOCK, np.zeros((3, 0, 5)), axis=1)
cases.add("Concat-twice", lambda g: g.Concat(x := g.x(2, 3), g.w(2, 2), x, axis=1))
cases.add("Concat-empty-slice", lambda g: g.Concat(g.Slice(x := g.x(4), [2], [2]), x, axis=0))

INDICES = {"scalar": -1, "vector": [2, -3, 2], "matrix": [[0, 1], [-1, 0]], "int32": np.int32([1])}
for axis in [0, 1, -1]:
    cases.each(
        f"Gather-axis{axis}-fixed",
        lambda g, index, axis=axis: g.Gather(g.x(*BLOCK), index, axis=axis),
        **INDICES,
    )
    cases.each(
        f"Gather-axis{axis}",
        lambda g, index, axis=axis: g.Gather(g.w(*BLOCK), g.input(index), axis=axis),
        **INDICES,
    )
cases.add("Gather-bool", lambda g: g.Gather(g.x(9, dtype="bool"), g.x(20, dtype="int64")))
cases.add("Gather-transposed", lambda g: g.Gather(g.Transpose(g.x(*BLOCK)), g.input([4, 0])))
PLACES = {"elements": [[0, 1, 2], [-1, -4, 4]], "rows": [[[2, 3]], [[1, -1]]], "planes": [[1], [0]]}
cases.each("GatherND", lambda g, index: g.GatherND(g.x(*BLOCK), g.input(index)), **PLACES)
cases.each("GatherND-fixed", lambda g, index: g.GatherND(g.x(*BLOCK), index), **PLACES)
cases.add(
    "GatherND-batched",
    lambda g: g.GatherND(g.x(*BLOCK), g.x(3, 2, 2, dtype="int64"), batch_dims=1),
)

cases.one("Shape", "whole", BLOCK, opset=7)
cases.one("Shape", "part", BLOCK, start=-2, end=100)
cases.each(
    "Constant",
    lambda g, attribute: g.Constant(**attribute),
    tensor={"value": tensor([[1, 2], [3, 4]], np.int32)},
    float={"value_float": 1.5},
    floats={"value_floats": [1.5, -2.0]},
    int={"value_int": -7},
    ints={"value_ints": [2**40, -1]},
)
cases.add("ConstantOfShape-zeroes", lambda g: g.ConstantOfShape(g.Shape(g.x(2, 3))), opset=9)
cases.one("ConstantOfShape", "value", [2, 3], value=tensor([7], np.int64))
cases.one("Range", "up", 2, 11, 3)
cases.one("Range", "down", np.int32(10), np.int32(3), np.int32(-2))
cases.one("Range", "float", 0.5, 2.1, 0.25)

cases.one("Slice", "empty", BLOCK, [2], [1], [1])
cases.one("Split", "empty-part", BLOCK, [0, 3], outputs=2)
cases.one("Gather", "no-indices", BLOCK, np.array([], np.int64), axis=1)
cases.one("Range", "empty", 5, 5, 1)
cases.one("Reshape", "allowzero", (0, 3), [3, 0], allowzero=1)
cases.one("Transpose", "rank-8", (2,) * 8)


def flatten_as_exported(g):
    x = g.x(*BLOCK)
    batch = g.Unsqueeze(g.Gather(g.Shape(x), 0), [0])
    return g.Reshape(x, g.Concat(batch, [-1], axis=0))


def attention(g):
    x = g.x(2, 7, 12)
    query, key, value = (
        g.Transpose(
            g.Reshape(g.MatMul(x, g.w(12, 12, low=-0.5, high=0.5)), [2, 7, 3, 4]), perm=perm
        )
        for perm in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    hidden = g.Sub(1.0, g.Cast(g.input([[1] * 7, [1] * 4 + [0] * 3]), to=TensorProto.FLOAT))
    scores = g.Add(g.Div(g.MatMul(query, key), 2.0), g.Mul(g.Unsqueeze(hidden, [1, 2]), -1e4))
    heads = g.MatMul(g.Softmax(scores), value)
    return g.Reshape(g.Transpose(heads, perm=[0, 2, 1, 3]), [2, 7, 12])


def channel_shuffle(g):
    x = g.Reshape(g.Conv(g.x(2, 3, 5, 4), g.w(6, 3, 1, 1)), [2, 2, 3, 5, 4])
    x = g.Reshape(g.Transpose(x, perm=[0, 2, 1, 3, 4]), [2, 6, 5, 4])
    left, right = g.Split(x, axis=1, outputs=2)
    x = g.Concat(g.Conv(right, g.w(4, 3, 3, 3), pads=[1] * 4), left, axis=1)
    return g.Gemm(g.Flatten(g.MaxPool(x, kernel_shape=[2, 2])), g.w(84, 5))


cases.add("flatten-as-exported", flatten_as_exported)
cases.add("attention", attention)
cases.add("channel-shuffle", channel_shuffle)
cases.add("output-is-input", lambda g: [x := g.x(2, 3), g.Neg(x)])
cases.add("output-is-constant", lambda g: [w := g.w(2, 3), g.Add(g.x(2, 3), w)])
cases.add("output-is-used", lambda g: [y := g.Exp(g.x(2, 3)), g.Neg(y)])
cases.add(
    "outputs-share-a-value",
    lambda g: [g.Identity(y := g.Exp(g.x(2, 3))), y, g.Transpose(y), g.Reshape(y, [6])],
)
cases.add("output-is-part", lambda g: g.Slice(g.Exp(g.x(4, 3)), [0], [2]))
cases.add("output-is-broadcast", lambda g: g.Expand(g.Exp(g.x(1, 3)), [4, 3]))
cases.add("input-is-unused", lambda g: [g.Exp(g.x(2)), g.Neg(g.x(3))][1])
cases.add(
    "value-meets-its-transpose", lambda g: g.Neg(g.Sub(y := g.Exp(g.x(99, 99)), g.Transpose(y)))
)


@pytest.mark.parametrize("constant", [False, True], ids=["run", "folded"])
@pytest.mark.parametrize("case", cases)
def test_view(tmp_path, case, constant):
    check(tmp_path, *cases[case], constant)
