# SPDX-License-Identifier: MIT
"""Indices, sizes and counts that come from floats, at values where the rounding decides them."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from graphs import Graph, check, check_against

SCALES = [1 / 3, 0.2, 0.3, 0.35, 0.6, 0.7, 0.8, 0.9, 1.1, 1.2, 1.3, 1.6, 1.8, 7 / 3, 10 / 3]
STRETCHES = [*itertools.product([6, 9, 10, 45], SCALES), (6, 1.15), (2000, 0.7), (1000, 1.6)]
SIZES = [(2, 82), (3, 1), (6, 14), (7, 3), (9, 21), (10, 3), (14, 46), (26, 22), (1080, 486)]
MAPPINGS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
]
METHODS = {
    **{
        rounding: {"nearest_mode": rounding}
        for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    },
    "linear": {"mode": "linear"},
    "cubic": {"mode": "cubic"},
}
AS_PYTORCH_EXPORTS = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}


def pytorch_picks(width, size):
    return np.int64(np.arange(size, dtype="f") * (np.float32(width) / np.float32(size))).tolist()


def onnx_runtime_picks(width, size):
    return np.int64(np.arange(size, dtype="f") / (np.float32(size) / np.float32(width))).tolist()


def images(g, widths):
    """One of each width. They are two rows high, so that a shift between rows shows too."""
    return {width: g.x(1, 1, 2, width) for width in sorted(set(widths))}


def resizes(g, **attributes):
    x = images(g, [width for width, _ in STRETCHES + SIZES])
    sizes = SIZES
    if attributes == AS_PYTORCH_EXPORTS:
        sizes = [pair for pair in SIZES if pytorch_picks(*pair) == onnx_runtime_picks(*pair)]
    return [
        *(g.Resize(x[width], None, [1, 1, 1, scale], **attributes) for width, scale in STRETCHES),
        *(g.Resize(x[width], None, None, [1, 1, 2, size], **attributes) for width, size in sizes),
        g.Resize(x[6], None, [1, 1, 2, 1.15], **attributes),
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mapping", MAPPINGS)
def test_resize(tmp_path, mapping, method):
    attributes = METHODS[method] | {"coordinate_transformation_mode": mapping}
    check(tmp_path, lambda g: resizes(g, **attributes), opset=19)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mapping", ["half_pixel", "asymmetric"])
def test_resize_agrees_with_onnx_s_evaluator_where_no_rounding_decides(tmp_path, mapping, method):
    """It works in double, so it differs where a length or a position is all but whole."""
    graph = Graph(19)
    attributes = METHODS[method] | {"coordinate_transformation_mode": mapping}
    scales = [0.25, 0.5, 2.0, 4.0, *(SCALES if "mode" in attributes else [])]
    x = graph.x(1, 1, 2, 23)
    names = [graph.Resize(x, None, [1, 1, 1, scale], **attributes) for scale in scales]
    model = graph.model([helper.make_empty_tensor_value_info(name) for name in names])
    outputs = ReferenceEvaluator(model).run(None, graph.feeds)
    check_against(tmp_path, graph, dict(zip(names, outputs, strict=True)))


def test_resize_to_a_size_is_exact_unless_pytorch_and_onnx_runtime_agree(tmp_path):
    g, expected = Graph(19), {}
    pairs = [(224, 256), (224, 128), (112, 64), (28, 32), (62, 194), (156, 100), *SIZES]
    pairs += itertools.product([2, 14, 26], range(1, 100))
    x = {width: g.input(np.arange(width, dtype="f")) for width in dict(pairs)}
    agreed_but_inexact = 0
    for width, size in pairs:
        picks = exact = [i * width // size for i in range(size)]
        if pytorch_picks(width, size) == onnx_runtime_picks(width, size):
            picks = pytorch_picks(width, size)
        agreed_but_inexact += picks != exact
        expected[g.Resize(x[width], None, None, [size], **AS_PYTORCH_EXPORTS)] = np.float32(picks)
    assert agreed_but_inexact
    check_against(tmp_path, g, expected)


@pytest.mark.parametrize("exclude_outside", [0, 1])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resize_with_antialiasing(tmp_path, mode, exclude_outside):
    attributes = {"mode": mode, "antialias": 1, "exclude_outside": exclude_outside}
    check(tmp_path, lambda g: resizes(g, **attributes), opset=19)


@pytest.mark.parametrize("method", METHODS)
def test_crop_and_resize(tmp_path, method):
    """A position that rounds past the last pixel gets the extrapolation value."""

    def build(g):
        x = images(g, [6, 11, 31])
        return [
            g.Resize(
                x[width],
                [0, 0, 0, start, 1, 1, 1, end],
                None,
                [1, 1, 2, size],
                coordinate_transformation_mode="tf_crop_and_resize",
                extrapolation_value=9.0,
                **METHODS[method],
            )
            for width, size in itertools.product(x, [1, 4, 7, 10])
            for start, end in [(0.1, 1.0), (0.2, 0.8), (1 / 3, 1.0), (-0.2, 1.6), (0.9, 0.3)]
        ]

    check(tmp_path, build, opset=19)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("opset", [7, 9, 10])
def test_resize_before_it_had_options(tmp_path, opset, mode):
    def stretch(g, x, scales):
        if opset == 7:
            return g.Upsample(x, scales=scales, mode=mode)
        return g.node("Resize" if opset == 10 else "Upsample", x, scales, mode=mode)

    def build(g):
        x = images(g, [width for width, _ in STRETCHES])
        return [
            stretch(g, x[width], [1.0, 1.0, 1.0, scale])
            for width, scale in STRETCHES
            if scale > 1 or opset == 10
        ]

    check(tmp_path, build, opset)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_resize_that_keeps_the_aspect(tmp_path, policy):
    """Each of these lengths ends in a half."""

    def build(g):
        return [
            g.Resize(x, None, None, [size, size], axes=[0, 1], keep_aspect_ratio_policy=policy)
            for x in [g.x(10, 15), g.x(10, 45), g.x(22, 11), g.x(50, 25)]
            for size in [3, 7, 9, 13, 21, 53]
        ]

    check(tmp_path, build, opset=19)


def test_range_of_floats(tmp_path):
    def build(g):
        return [
            g.Range(start, start + count * step, step)
            for start in [0.0, 0.1, -0.7, -1e-8]
            for step in [0.1, 0.2, 1 / 3, 0.8, 1.6, -0.1, -0.3]
            for count in [-1, 0, 3, 5, 7, 10]
        ]

    check(tmp_path, build)


def test_range_of_integers(tmp_path):
    def build(g):
        return [
            g.Range(0, 2**60 + 1, 2**59),
            g.Range(2**60 + 1, 2**60 - 6, -3),
            g.Range(-(2**62), 2**62 + 1, 2**61 + 1),
            g.Range(*np.int32([2**24 + 1, 2**24 + 6, 2])),
            g.Range(5, 5, 1),
            g.Range(5, 9, -1),
        ]

    check(tmp_path, build)


def test_sizes_folded_through_floats(tmp_path):
    """As exporters write int(length * scale) and its like."""

    def build(g):
        sizes = g.Cast(np.arange(1, 300), to=TensorProto.FLOAT)
        reals = [g.node(op, sizes, scale) for op in ["Mul", "Div"] for scale in SCALES]
        reals += [g.Pow(g.Mul(sizes, sizes), 0.5), g.Sqrt(sizes), g.Pow(2.0, g.Min(sizes, 40.0))]
        return [
            g.Cast(g.node(rounding, real), to=TensorProto.INT64)
            for real in reals
            for rounding in ["Identity", "Floor", "Ceil", "Round"]
        ]

    check(tmp_path, build)


def test_one_hot_truncates(tmp_path):
    check(tmp_path, lambda g: g.OneHot(g.input([1.7, -0.5, -1.5, 2.999]), 3.9, [0.0, 1.0]))
