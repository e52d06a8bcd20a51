# SPDX-License-Identifier: MIT
"""Types that the chip lacks, and carries in others; and weights in their rarer forms."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from advice import refusal, save
from graphs import Graph, check, check_against
from support import SANITIZED_VNEURON, run

INTEGERS = ["int16", "uint16", "uint32", "uint64"]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def whole_range(g, dtype):
    limits = np.iinfo(dtype)
    numbers = g.random.integers(limits.min, limits.max, 60, dtype, endpoint=True)
    numbers[:3] = limits.max, limits.min, limits.max // 2 + 1
    return numbers


@pytest.mark.parametrize("constant", [False, True], ids=["run", "folded"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_order_as_their_own_type(tmp_path, dtype, constant):
    g = Graph(18, constant)
    a, b = whole_range(g, dtype), np.roll(whole_range(g, dtype), 7) | 1
    b[20:40] = b[20:40] % 1000 + 2
    x, y = g.input(a), g.input(b)
    expected = {
        g.Max(g.Add(x, y), y): np.maximum(a + b, b),
        g.Less(g.Sub(x, y), y): a - b < b,
        g.Mul(x, y): a * b,
        g.Mod(x, y): a % b,
        g.BitwiseNot(x): ~a,
        g.ArgMax(x, keepdims=0): np.array(a.argmax()),
        g.Shape(x): np.array([60]),
        g.Where(g.Greater(x, y), x, y): np.maximum(a, b),
        g.Concat(*g.Split(x, [20, 40], outputs=2)[::-1], axis=0): np.roll(a, 40),
        g.Cast(x, to=TensorProto.FLOAT): a.astype("f"),
        g.Cast(x, to=TensorProto.INT16): a.astype("int16"),
    }
    if dtype != "int16":
        counts = np.arange(60, dtype=dtype) % (8 * a.itemsize)
        expected[g.Div(x, y)] = a // b
        expected[g.BitShift(x, counts, direction="RIGHT")] = a >> counts
        expected[g.BitShift(x, counts, direction="LEFT")] = a << counts
    check_against(tmp_path, g, expected)


@pytest.mark.parametrize("zero", [np.int16(-300), np.uint16(40000)], ids=["int16", "uint16"])
def test_quantising_to_16_bits_saturates(tmp_path, zero):
    def build(g):
        codes = g.QuantizeLinear(g.x(50), 2.0**-15, zero)
        return codes, g.DequantizeLinear(codes, 2.0**-15, zero)

    check(tmp_path, build, 21)


@pytest.mark.parametrize("kind", [TensorProto.INT4, TensorProto.UINT4], ids=["int4", "uint4"])
def test_quantising_to_4_bits_saturates(tmp_path, kind):
    def build(g):
        g.constants.append(helper.make_tensor("zero", kind, [], [3]))
        return g.DequantizeLinear(g.QuantizeLinear(g.x(50), 0.125, "zero"), 0.125, "zero")

    check(tmp_path, build, 21)


def test_float64_has_one_notice_and_comes_out_as_itself(tmp_path):
    g = Graph()
    g.constants.append(helper.make_tensor("w", TensorProto.DOUBLE, [2, 2], [0.1, 0.2, 0.3, 0.4]))
    g.feeds["x"] = x = np.array([[1 / 3, 2], [3, 4]])
    path = check_against(
        tmp_path, g, {g.Tanh(g.MatMul("x", "w")): np.tanh(x @ [[0.1, 0.2], [0.3, 0.4]])}
    )
    (notice,) = run(SANITIZED_VNEURON, "run", path, "-i", "x.npy").stderr.splitlines()
    assert "float64" in notice


SIZED = """(float[8] x) => (float[] y) <double k = {%s}, int64[1] zero = {0}> {
    s = Shape(x)  d = Cast<to=11>(s)  m = Mul(d, k)  f = Floor(m)  n = Cast<to=7>(f)
    y = Slice(x, zero, n) }"""


@pytest.mark.parametrize(("factor", "length"), [("0.5", 4), ("0.7", 5)])
def test_a_size_from_float64_is_taken_if_float32_cannot_change_it(factor, length):
    save(SIZED % factor)
    assert f"y: float32 {length} " in run(SANITIZED_VNEURON, "inspect", "m.onnx").stdout


@pytest.mark.parametrize(
    "model",
    [
        SIZED % "0.499999999999",
        "(float[1] x) => (double[] y) <double a = {0}, double b = {0.3}, double c = {0.1}>"
        " { y = Range(a, b, c) }",
        "(float[8] x, double[2] i) => (float[] y) { j = Cast<to=7>(i)  y = Gather(x, j) }",
        "(int64[2] i) => (int64[] y) { d = Cast<to=11>(i)  y = Cast<to=7>(d) }",
    ],
    ids=["size", "range", "index", "large integers"],
)
def test_otherwise_it_is_refused(model):
    save(model)
    assert "an index or a size from float64" in refusal("inspect", "m.onnx")


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["positions", "coordinates"])
def test_sparse_weights(indices):
    parts = (
        numpy_helper.from_array(np.float32([7, 9]), "w"),
        numpy_helper.from_array(np.array(indices)),
    )
    save("(float[2,3] x) => (float[] y) { y = Add(x, w) }")
    model = onnx.load("m.onnx")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    onnx.save(model, "m.onnx")
    np.save("x.npy", np.ones((2, 3), "f"))
    assert (
        run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "x.npy").stdout
        == "y: float32 2x3: 1 8 1 1 1 10\n"
    )


def test_one_refusal_lists_all_that_is_lacking():
    save("""(string[2] words, float[2] x, bool c) => (float[] y) {
        a = StringNormalizer(words)  b = Cast<to=17>(x)
        y = If<then_branch = t () => (float[] p) { p = Conjure(x) },
               else_branch = e () => (float[] q) { z = Cast<to=14>(x)  q = Neg(x) }>(c) }""")
    message = refusal("inspect", "m.onnx")
    for lack in ("string", "float8e4m3fn", "complex64", "StringNormalizer", "Conjure"):
        assert lack in message
    assert "needs 5 things" in message
