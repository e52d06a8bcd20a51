# SPDX-License-Identifier: MIT
"""vneuron compile --print-after."""

import re
from pathlib import Path

import onnx
import pytest
from onnx import helper

from advice import refusal, save
from graphs import Graph, every_kernel
from support import SANITIZED_VNEURON, run

MODEL = """(float[2,3] x, float[2,3] s, int64 n) => (float[] y, float[] t)
    <float[3,3] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}, float[3] b = {0.5, 1, 2}> {
    p = MatMul(x, w)  q = Add(p, b)  t = Add(s, q)  unused = Neg(x)  r = Transpose(q)
    y = Loop<body = b (int64 i, bool c, float[3,2] a) => (bool d, float[3,2] e)
        { d = Identity(c)  e = Add(a, r) }>(n, , r) }"""
PASSES = [
    "import",
    "mark-exact",
    "keep-wide",
    "fuse-patterns",
    "fuse-attention",
    "make-decoder",
    "fuse-quantized",
    "fuse-epilogues",
    "fit-convolutions",
    "look-up-rows",
    "fuse-elementwise",
    "lowering",
    "coalescing",
    "strips",
    "placing",
]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(after, *options):
    return run(SANITIZED_VNEURON, "compile", "m.onnx", "--print-after", after, *options).stdout


@pytest.mark.parametrize("after", PASSES)
def test_the_text_after_each_pass(after):
    save(MODEL)
    expected = Path(__file__).with_name("printed") / f"{after}.txt"
    assert printed(after, "--state=s=t") == expected.read_text()
    assert [path.name for path in Path().glob("*.*")] == ["m.onnx"]


def test_a_wrong_name_lists_the_passes():
    assert ", ".join(PASSES) in refusal("compile", "m.onnx", "--print-after", "parsing")


def test_each_bucket_has_a_heading_and_names_are_escaped():
    save("(float[N] x) => (float[N] y) { y = Neg(x) }", names={"x": "a\nb"})
    assert printed("placing", "--dim=N=2,3") == (
        "bucket 'N=2'\n"
        "elementwise neg [2] 'y':float32(1) <- 'a\\x0ab':float32(1)  # Neg 'y'\n"
        "\n"
        "bucket 'N=3'\n"
        "elementwise neg [3] 'y':float32(1) <- 'a\\x0ab':float32(1)  # Neg 'y'\n"
    )


@pytest.mark.parametrize("after", ["fuse-epilogues", "placing"])
def test_printing_changes_no_byte_of_the_model(after):
    graph = Graph(20)
    onnx.save(graph.model([helper.make_empty_tensor_value_info(every_kernel(graph))]), "m.onnx")
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "quiet.vneff")
    text = printed(after, "-o", "m.vneff")
    assert Path("m.vneff").read_bytes() == Path("quiet.vneff").read_bytes()
    assert re.search(r"conv clip.* window=5x5 stride=2x2 dilation=1x1 pad=2x2.* beta=inf", text)
