# SPDX-License-Identifier: MIT
"""Moves that the compiler leaves out or makes cheap: concatenations, shuffles, transpositions."""

import re

import pytest

from graphs import Cases, check, listing, opcodes

cases = Cases()


def layer(g, x, inputs, outputs, size=1, group=1):
    filters = g.w(outputs, inputs // group, size, size, low=-0.3, high=0.3)
    return g.Conv(x, filters, g.w(outputs), group=group, pads=[size // 2] * 4)


def stem(g, channels):
    return g.Relu(layer(g, g.x(2, 3, 7, 6), 3, channels))


def pooled(g, x):
    return g.GlobalAveragePool(x)


def branches(g):
    x = stem(g, 9)
    pool = g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4)
    parts = layer(g, x, 9, 5), g.Relu(layer(g, x, 9, 18, 3)), pool, g.Tanh(x)
    return pooled(g, layer(g, g.Concat(*parts, axis=1), 41, 7))


def dense(g):
    x = stem(g, 8)
    for channels in (8, 12, 16):
        norm = (g.w(channels), g.w(channels), g.w(channels), g.w(channels, low=0.5))
        grown = layer(g, g.Relu(g.BatchNormalization(x, *norm)), channels, 4, 3)
        x = g.Concat(x, grown, axis=1)
    return pooled(g, x)


def shuffle(g, x, channels, rows):
    split = g.Reshape(x, [2, rows, channels // rows, 7, 6])
    return g.Reshape(g.Transpose(split, perm=[0, 2, 1, 3, 4]), [2, channels, 7, 6])


def shuffled(g, *layers):
    x = shuffle(g, stem(g, 24), 24, 3)
    for options in layers:
        x = layer(g, x, 24, 24, **options)
    return pooled(g, x)


cases.add("branches", branches)
cases.add("dense", dense)
cases.add("shuffle", lambda g: shuffled(g, {"size": 3}))
cases.add("shuffle-through-depthwise", lambda g: shuffled(g, {"size": 3, "group": 24}, {}))
WITHOUT_COPIES = list(cases)

cases.add("shuffle-before-groups", lambda g: shuffled(g, {"group": 2}))
cases.add("part-is-an-output", lambda g: [x := stem(g, 5), g.Concat(x, stem(g, 4), axis=1)])
cases.add("part-twice", lambda g: g.Neg(g.Concat(x := stem(g, 5), stem(g, 4), x, axis=1)))
cases.add(
    "part-of-two",
    lambda g: [g.Neg(g.Concat(x, stem(g, 4), axis=1)) for x in [stem(g, 5)] * 2],
)
cases.add("part-is-an-input", lambda g: g.Neg(g.Concat(g.x(2, 2, 7, 6), stem(g, 4), axis=1)))
cases.each(
    "along",
    lambda g, axis: layer(g, g.Concat(stem(g, 5), stem(g, 5), axis=axis), 5, 3, 3),
    images=0,
    rows=2,
    columns=3,
)
cases.each(
    "groups",
    lambda g, sizes: layer(g, stem(g, sizes[0]), *sizes),
    of_four=(32, 32, 3, 8),
    of_three=(18, 18, 1, 6),
    prime=(28, 14, 3, 7),
    multiplier=(8, 16, 3, 8),
)
cases.each(
    "transposed",
    lambda g, shape: g.Transpose(g.x(*shape), perm=[0, 2, 1]),
    wide=(2, 67, 131),
    three_rows=(1, 3, 1100),
    three_columns=(3, 1100, 3),
    long=(1, 1030, 33),
)


@pytest.mark.parametrize("name", cases)
def test_matches_onnx_runtime(tmp_path, name):
    check(tmp_path, *cases[name])


@pytest.mark.parametrize("name", WITHOUT_COPIES)
def test_only_the_input_is_copied(tmp_path, name):
    assert "copy" not in opcodes(check(tmp_path, *cases[name]))[1:]


def test_narrow_groups_are_merged_until_they_fill_a_panel(tmp_path):
    def groups(*options):
        return re.findall(r"conv.*? \[2,7,6,(\d+),(\d+),", "\n".join(listing(path, *options)))[-1]

    path = check(tmp_path, *cases["groups-of_four"])
    assert groups() == ("2", "16")
    assert groups("--no-winograd") == ("8", "4")
