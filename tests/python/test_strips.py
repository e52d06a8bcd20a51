# SPDX-License-Identifier: MIT
"""Chains of work on large tensors: joined, and done a strip at a time."""

import re

import numpy as np
import pytest

from graphs import Cases, check, count_instructions, listing

ROWS, COLUMNS = 523, 512
cut, whole = Cases(), Cases()


def x(g):
    return g.x(ROWS, COLUMNS)


def normalised(g):
    rows = x(g)
    centred = g.Sub(rows, g.ReduceMax(rows, axes=[1]))
    return g.Div(centred, g.ReduceSum(g.Exp(centred), [1]))


def kept(g):
    first = g.Abs(x(g))
    return first, g.Neg(g.Sqrt(first))


def reread(g):
    first = g.Abs(x(g))
    return g.MatMul(g.Transpose(g.Neg(first)), first)


def crossed(g, turn):
    first = g.Abs(g.x(COLUMNS, COLUMNS))
    return g.Sub(first, turn(g, first))


def widened(g, image):
    return g.Relu(g.Conv(image, g.w(96, 8, 1, 1), g.w(96)))


def inverted(g, residual=True, size=3, pads=(1, 1, 1, 1), batch=1, **attributes):
    image = g.x(batch, 8, 76, 70)
    y = g.Conv(widened(g, image), g.w(96, 1, size, size), group=96, pads=pads, **attributes)
    y = g.Conv(g.Clip(y, 0.0, 6.0), g.w(8, 96, 1, 1))
    return g.Add(y, image) if residual else y


cut.add("plain", lambda g: g.Neg(g.Sqrt(g.Abs(x(g)))))
cut.add("vectors between", lambda g: g.Sub(g.Abs(x(g)), g.Exp(g.Neg(g.x(ROWS, 1)))))
cut.add("columns", lambda g: g.Sub(g.Div(x(g), g.w(COLUMNS, low=1)), g.x(COLUMNS)))
cut.add("types", lambda g: g.Not(g.Less(g.Cast(g.Mul(x(g), 9.0), to=6), np.int32(2))))
cut.add("rows", normalised)
cut.add("a link is an output", kept)
cut.add("a link is read later", reread)
cut.add("inverted residual", inverted)
cut.each(
    "windows",
    lambda g, options: inverted(g, residual=False, **options),
    strided={"strides": [2, 2]},
    dilated={"dilations": [1, 3], "pads": [1, 2, 1, 4]},
    wide={"size": 5, "pads": [4, 2, 0, 2]},
    unpadded={"pads": [0] * 4},
    images={"batch": 5},
)
cut.add(
    "pooled",
    lambda g: g.MaxPool(
        widened(g, g.x(1, 8, 76, 70)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
    ),
)
cut.add(
    "feed-forward", lambda g: g.MatMul(g.Tanh(g.MatMul(g.x(1031, 9), g.w(9, 600))), g.w(600, 7))
)
whole.add("dilated rows", lambda g: inverted(g, dilations=[2, 1], pads=[2, 1, 2, 1]))
whole.add("small", lambda g: g.Neg(g.Abs(g.x(100, COLUMNS))))
whole.each(
    "read across",
    crossed,
    transposed=lambda g, y: g.Transpose(y),
    reversed=lambda g, y: g.Slice(y, [-1], [-9999], [0], [-1]),
    one_row=lambda g, y: g.Slice(y, [300], [301], [0]),
    sums_of_columns=lambda g, y: g.ReduceSum(y, [0]),
)


@pytest.mark.parametrize("name", [*cut, *whole])
def test_only_what_goes_in_step_is_cut(tmp_path, name):
    path = check(tmp_path, *(cut | whole)[name])
    assert (len(listing(path, after="strips")) > len(listing(path, after="coalescing"))) == (
        name in cut
    )


def test_what_passes_between_links_takes_a_strips_room(tmp_path):
    lines = listing(check(tmp_path, *cut["plain"]))
    starts = [int(start) for start in re.findall(r"scratch\+(\d+)", "".join(lines))]
    assert max(starts) < ROWS * COLUMNS * 4 / 3


@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.Add(g.Mul(g.x(3, 70), g.x(70)), g.Mul(g.x(3, 70), 0.1)),
        lambda g: g.Add(g.x(3, 1), g.Mul(g.x(3, 70), g.x(3, 70))),
    ],
)
def test_a_sum_of_products_is_one_instruction(tmp_path, build):
    assert count_instructions(check(tmp_path, build)) == 1


def test_a_condition_that_only_selects_is_never_a_bool(tmp_path):
    def build(g):
        shared = g.Less(g.x(9), 0.0)
        return g.Where(g.Less(g.x(9), 0.5), g.x(9), 0.0), g.Where(shared, g.x(9), 1.0), shared

    compared = [line for line in listing(check(tmp_path, build)) if " less " in line]
    assert sorted("bool" in line for line in compared) == [False, True]
