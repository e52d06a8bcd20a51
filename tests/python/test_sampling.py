# SPDX-License-Identifier: MIT
"""Operators that read at computed places, Fourier transforms, and very long reductions."""

import numpy as np
import pytest

from graphs import Cases, Graph, check, check_against

cases = Cases()


def grid(g, *shape):
    return g.x(*shape, low=-1.6, high=1.6)


for mode in ("linear", "nearest", "cubic"):
    for beyond in ("zeros", "border", "reflection"):
        cases.each(
            f"GridSample-{mode}-{beyond}",
            lambda g, aligned, mode=mode, beyond=beyond: g.GridSample(
                g.x(2, 3, 5, 7),
                grid(g, 2, 4, 6, 2),
                mode=mode,
                padding_mode=beyond,
                align_corners=aligned,
            ),
            opset=20,
            centres=0,
            corners=1,
        )
cases.add("GridSample-3d", lambda g: g.GridSample(g.x(2, 3, 4, 5, 3), grid(g, 2, 2, 3, 4, 3)), 20)
cases.add(
    "GridSample-old",
    lambda g: g.GridSample(g.x(1, 2, 1, 6), grid(g, 1, 3, 3, 2), mode="bilinear"),
    16,
)
cases.add("AffineGrid", lambda g: g.AffineGrid(g.x(2, 2, 3), [2, 3, 5, 4]), 20)
cases.add(
    "AffineGrid-3d", lambda g: g.AffineGrid(g.x(2, 3, 4), [2, 1, 3, 5, 4], align_corners=1), 20
)


def regions(g, **attributes):
    corners = g.values(6, 2, low=-6, high=20)
    boxes = np.concatenate([corners, corners + g.values(6, 2, low=0, high=25)], 1)
    images = g.x(6, dtype="int64", low=0, high=1)
    sizes = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
    return g.RoiAlign(g.x(2, 5, 11, 9), g.input(boxes), images, **sizes, **attributes)


cases.each(
    "RoiAlign",
    lambda g, attributes: regions(g, **attributes),
    adaptive={},
    two={"sampling_ratio": 2},
    many={"sampling_ratio": 5},
    greatest={"mode": "max"},
    shifted={"coordinate_transformation_mode": "output_half_pixel"},
)
cases.add("RoiAlign-old", regions, 10)
cases.add(
    "Col2Im",
    lambda g: g.Col2Im(
        g.x(2, 18, 12), [6, 5], [3, 2], strides=[2, 1], dilations=[1, 2], pads=[1, 0, 0, 1]
    ),
    18,
)
cases.add(
    "DeformConv",
    lambda g: g.DeformConv(
        *(g.x(2, 4, 6, 5), g.w(6, 2, 3, 2), g.x(2, 24, 3, 5), g.w(6), g.x(2, 12, 3, 5)),
        group=2,
        offset_group=2,
        strides=[2, 1],
        pads=[1, 0, 1, 1],
    ),
    19,
)
cases.each(
    "DFT",
    lambda g, attributes: g.DFT(g.x(2, 12, 5, 1), **attributes),
    whole={},
    half={"onesided": 1},
    inverse={"inverse": 1},
    second_axis={"axis": 2},
)
cases.each("DFT-length", lambda g, length: g.DFT(g.x(2, 12, 2), length), shorter=7, longer=20)
cases.add("STFT", lambda g: g.STFT(g.x(2, 100, 1), 7, g.HannWindow(20), 20))
cases.add("STFT-complex", lambda g: g.STFT(g.x(1, 64, 2), 16, None, 16, onesided=0))
cases.add(
    "MelWeightMatrix", lambda g: g.Mul(g.MelWeightMatrix(20, 256, 16000, 50.0, 7000.0), g.x(1))
)
cases.add("Det", lambda g: g.Det(g.x(3, 2, 5, 5)))
cases.add("Det-singular", lambda g: g.Det(g.input([[[0.0, 1], [0, 2]], [[0, 1], [3, 0]]])))
cases.add(
    "Resize-bytes",
    lambda g: g.Resize(
        g.x(1, 2, 5, 4, dtype="uint8", low=0, high=255), None, [1, 1, 2.0, 4], mode="linear"
    ),
)


@pytest.mark.parametrize("constant", [False, True], ids=["run", "folded"])
@pytest.mark.parametrize("name", cases)
def test_matches_onnx_runtime(tmp_path, name, constant):
    check(tmp_path, *cases[name], constant)


@pytest.mark.parametrize("length", [1031, 4096, 30000])
def test_a_long_transform_and_its_inverse(tmp_path, length):
    g = Graph(20)
    signal = g.values(2, length, 1)
    spectrum = g.DFT(g.input(signal), onesided=1)
    exact = np.fft.rfft(signal[..., 0].astype("d"))
    expected = {spectrum: np.stack([exact.real, exact.imag], -1).astype("f")}
    check_against(tmp_path, g, expected | {g.DFT(spectrum, length, inverse=1, onesided=1): signal})


@pytest.mark.slow
def test_rows_longer_than_an_instruction_takes(tmp_path):
    g = Graph(17)
    row = g.values(1, 4_300_001)
    x, wide = g.input(row), row.astype("d")
    powers = np.exp(wide)
    expected = {
        g.ReduceMean(g.Abs(x), keepdims=0): np.abs(wide).mean(),
        g.Softmax(x): powers / powers.sum(),
        g.LogSoftmax(x): wide - np.log(powers.sum()),
        g.LayerNormalization(x, [2.0]): 2 * (wide - wide.mean()) / np.sqrt(wide.var() + 1e-5),
    }
    expected = {name: np.asarray(value, "f") for name, value in expected.items()}
    check_against(tmp_path, g, expected | {g.ArgMax(x, axis=1, keepdims=0): row.argmax(1)})
