# SPDX-License-Identifier: MIT
"""A guard against slowing down that needs no clock: what a few small models cost the chip.

A change that lowers a figure lowers it here too. One that raises it must say why that is faster.
"""

import math
import re

import pytest

import test_halves
import test_layouts
import test_quantized
import test_strips
import test_winograd
from graphs import check, listing
from support import SANITIZED_VNEURON, run

# Instructions; multiply-adds; elements that the other instructions go through; bytes on the device.
WORK = {
    "inverted residual": (test_strips.inverted, (31, 12_768_000, 208_320, 1_187_840)),
    "Winograd": (test_winograd.CASES["chain"][0], (9, 1_474_560, 17_984, 593_920)),
    "branches": (test_layouts.branches, (9, 152_628, 8414, 40_960)),
    "dense block": (test_layouts.dense, (10, 110_880, 4996, 45_056)),
    "encoder": (lambda g: test_halves.encoder(g, "float32"), (9, 67_104, 288, 45_056)),
    "quantised block": (test_quantized.block, (18, 53_400, 4440, 28_672)),
    "quantised separable": (test_quantized.separable, (6, 57_456, 6678, 45_056)),
    "dynamically quantised": (test_quantized.dynamic, (21, 10_692, 5251, 20_480)),
}
PRODUCTS = ("matmul", "conv", "depthwise", "attention")


def volume(line):
    sizes = re.search(r"\[([\d,]+)\]", line)[1].split(",")
    if window := re.search(r"window=(\d+)x(\d+)", line):
        sizes += window.groups()
    return math.prod(map(int, sizes))


@pytest.mark.parametrize("name", WORK)
def test_the_work_is_what_it_was(tmp_path, name):
    build, expected = WORK[name]
    path = check(tmp_path, build, opset=20)
    lines = listing(path)
    products = sum(volume(line) for line in lines if line.startswith(PRODUCTS))
    rest = sum(map(volume, lines)) - products
    memory = int(re.search(r"\((\d+) bytes\)", run(SANITIZED_VNEURON, "inspect", path).stdout)[1])
    assert (len(lines), products, rest, memory) == expected
