# SPDX-License-Identifier: MIT
"""Which convolutions go by Winograd's method, and that they give the same answers."""

import re

import numpy as np
import pytest

from graphs import Cases, check
from isas import BASIC, on
from support import SANITIZED_VNEURON, run

CASES = Cases()
PADS = [1, 1, 1, 1]


def conv(g, size=(14, 14), inputs=32, outputs=32, batch=1, pads=PADS, **attributes):
    x = g.x(batch, inputs, *size)
    return g.Conv(x, g.w(outputs, inputs, 3, 3), g.w(outputs), pads=pads, **attributes)


CASES.add("plain", conv)
CASES.add("odd", lambda g: conv(g, (13, 19), 27, 37, batch=2))
CASES.add("unpadded", lambda g: conv(g, (18, 23), pads=[0, 0, 0, 0]))
CASES.add("uneven-pads", lambda g: conv(g, pads=[3, 0, 1, 5]))
CASES.add("small-image", lambda g: conv(g, (7, 7), 256, 256))
CASES.add("residual", lambda g: g.Relu(g.Add(conv(g), g.x(1, 32, 14, 14))))
CASES.add("broadcast-residual", lambda g: g.Add(conv(g), g.x(14, 1)))
CASES.add(
    "groups-of-images",
    lambda g: g.Relu(g.Add(conv(g, (56, 56), batch=5), g.x(5, 32, 56, 56))),
)
CASES.add("bands", lambda g: g.Relu(g.Add(conv(g, (83, 90)), g.x(1, 32, 83, 90))))
CASES.add("grouped", lambda g: g.Conv(g.x(1, 64, 14, 14), g.w(80, 32, 3, 3), g.w(80), group=2))
CASES.add("scaled", lambda g: g.Mul(conv(g), 0.25))
CASES.add("activation", lambda g: g.Tanh(g.Div(conv(g), 40.0)))
CASES.add("computed", lambda g: g.Conv(g.x(2, 40, 16, 15), g.x(37, 40, 3, 3), pads=PADS))
CASES.add("chain", lambda g: g.Conv(g.Relu(conv(g)), g.w(48, 32, 3, 3), pads=PADS))


def points(path, *options):
    """The number of products in each Winograd convolution."""
    listing = run(SANITIZED_VNEURON, "inspect", path, *options).stdout
    return [int(count) for count in re.findall(r"spread .*\n.* matmul +(?:1x)?(\d+)x", listing)]


@pytest.mark.parametrize("isa", [on(BASIC[0]), on(BASIC[-1])])
@pytest.mark.parametrize("name", CASES)
def test_matches_onnx_runtime(tmp_path, monkeypatch, name, isa):
    monkeypatch.setenv("VNEURON_ISA", isa)
    path = check(tmp_path, *CASES[name])
    assert points(path) == {
        "small-image": [16],
        "chain": [36, 36],
        "groups-of-images": [36] * 20,
        "bands": [36] * 11,
    }.get(name, [36])


@pytest.mark.parametrize(
    "build",
    [
        lambda g: conv(g, strides=[2, 2]),
        lambda g: conv(g, dilations=[1, 2]),
        lambda g: conv(g, inputs=3),
        lambda g: g.Conv(g.x(1, 64, 14, 14), g.w(64, 1, 3, 3), group=64),
        lambda g: g.Conv(g.x(1, 32, 6, 6), g.x(32, 32, 3, 3)),
    ],
    ids=["strided", "dilated", "few-channels", "depthwise", "few-pixels-for-computed-weights"],
)
def test_the_rest_go_the_direct_way(tmp_path, build):
    assert points(check(tmp_path, build)) == []


def test_without_it_a_nan_stays_in_its_windows(tmp_path):
    path = check(tmp_path, conv)
    assert points(path, "--no-winograd") == []
    image = np.zeros((1, 32, 14, 14), np.float32)
    image[0, 0, 5, 5] = np.nan
    np.save(tmp_path / "x.npy", image)
    run(SANITIZED_VNEURON, "run", path, "--no-winograd", "-i", "x.npy", "-o", "y.npy", cwd=tmp_path)
    assert np.isnan(np.load(tmp_path / "y.npy")).sum() == 32 * 3 * 3
