# SPDX-License-Identifier: MIT
"""Weights in fewer bits than float32: that they give the right sums, and stay as small."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from command import refused
from graphs import Cases, Graph, blockwise, check, check_against, reference
from support import SANITIZED_VNEURON, VNEURON, run

cases = Cases()
WIDE = (512, 256)


def nibbles(g, *shape, signed):
    """A constant of one of ONNX's 4-bit types."""
    values = g.values(*shape, dtype="int8", low=-8 * signed, high=15 - 8 * signed)
    name, kind = f"nibbles{len(g.constants)}", TensorProto.INT4 if signed else TensorProto.UINT4
    g.constants.append(helper.make_tensor(name, kind, shape, values.ravel()))
    return name


def codes(g, dtype, *shape):
    if dtype.endswith("4"):
        return nibbles(g, *shape, signed=dtype == "int4")
    return g.w(*shape, dtype=dtype, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max)


def dequantized(g, dtype, shape, scales, zero_points=True, **attributes):
    rest = [codes(g, dtype, *scales)] if zero_points else []
    return g.DequantizeLinear(codes(g, dtype, *shape), g.w(*scales), *rest, **attributes)


def integer_product(g, rows, depth, left="uint8", right="int8", zero_points=((), ())):
    x = g.x(*rows, depth, dtype=left, low=np.iinfo(left).min, high=np.iinfo(left).max)
    zeroes = (
        [g.x(*zero_points[0], dtype=left, low=0, high=99), codes(g, right, *zero_points[1])]
        if zero_points
        else []
    )
    return g.MatMulInteger(x, codes(g, right, depth, 37), *zeroes)


def quantized_rows(g, dtype, bits, zero_points=True):
    packed = dtype == "uint8" and bits == 4
    table = codes(g, dtype, 50, 96 // (1 + packed))
    rest = [codes(g, dtype, 50, 2 if packed else 3)] if zero_points else []
    ids = g.x(2, 5, dtype="int64", low=-50, high=49)
    return g.ms_GatherBlockQuantized(table, ids, g.w(50, 3), *rest, bits=bits, block_size=32)


for bits in (4, 8):
    for block in (16, 32, 128):
        cases.each(
            f"MatMulNBits-{bits}-{block}",
            lambda g, rows, bits=bits, block=block: blockwise(
                g, g.x(*rows, 256), 256, 37, bits, block, zero_points=len(rows) > 1
            ),
            row=(1,),
            rows=(2, 9),
        )
    cases.add(
        f"MatMulNBits-{bits}-ragged",
        lambda g, bits=bits: blockwise(g, g.x(3, 70), 70, 5, bits, 64, True, g.w(5)),
    )
cases.add(
    "MatMulNBits-real-zero-points", lambda g: blockwise(g, g.x(2, 64), 64, 5, zero_points=g.w(5, 2))
)
for dtype in ("int8", "uint8", "int4", "uint4"):
    cases.each(
        f"DequantizeLinear-{dtype}",
        lambda g, form, dtype=dtype: g.MatMul(
            g.x(3, 99), dequantized(g, dtype, (99, 21), form[0], **form[1])
        ),
        21,
        whole=((), {}),
        columns=((21,), {"axis": 1, "zero_points": False}),
        rows=((99,), {"axis": 0}),
        blocks=((2, 21), {"axis": 0, "block_size": 64}),
        across=((99, 3), {"axis": 1, "block_size": 8}),
    )
    cases.add(
        f"DequantizeLinear-{dtype}-transposed",
        lambda g, dtype=dtype: g.Gemm(
            g.x(9, 64), dequantized(g, dtype, (21, 64), (21, 2), block_size=32), transB=1
        ),
        21,
    )
    cases.add(
        f"DequantizeLinear-{dtype}-table",
        lambda g, dtype=dtype: g.Gather(
            dequantized(g, dtype, (50, 70), (50,), axis=0), g.x(6, dtype="int32", low=-50, high=49)
        ),
        21,
    )
cases.add(
    "DequantizeLinear-sliced",
    lambda g: g.MatMul(g.x(3, 32), g.Slice(dequantized(g, "int8", (64, 21), (21,)), [32], [64])),
    21,
)
cases.each(
    "GatherBlockQuantized",
    lambda g, form: quantized_rows(g, *form),
    21,
    packed=("uint8", 4),
    centred=("uint8", 4, False),
    bytes=("uint8", 8),
    signed=("int4", 4),
    unsigned=("uint4", 4, False),
)
cases.each(
    "MatMulInteger",
    lambda g, form: integer_product(g, *form),
    plain=((3,), 40, "int8", "int8", None),
    deep=((2, 7), 1100, "uint8", "uint8"),
    columns=((1,), 300, "uint8", "uint8", ((), (37,))),
)
cases.add(
    "MatMulInteger-to-reals",
    lambda g: g.Cast(integer_product(g, (7,), 1100, right="uint8"), to=TensorProto.FLOAT),
)


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", cases)
def test_matches_onnx_runtime(tmp_path, name):
    check(tmp_path, *cases[name])


def save(build, opset=21):
    graph = Graph(opset)
    outputs = build(graph)
    names = [outputs] if isinstance(outputs, str) else outputs
    onnx.save(graph.model(map(helper.make_empty_tensor_value_info, names)), "m.onnx")
    return graph, names


def weight_bytes(*options):
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff", *options)
    data = Path("m.vneff").read_bytes()
    return len(data) - int.from_bytes(data[40:48], "little")


def outputs_of(graph, names, *options):
    for name, value in graph.feeds.items():
        np.save(name, value)
    inputs = [f"--input={name}={name}.npy" for name in graph.feeds]
    run(SANITIZED_VNEURON, "run", "m.onnx", *inputs, *(f"-o{x}={x}.npy" for x in names), *options)
    return [np.load(f"{name}.npy") for name in names]


def relative_error(actual, expected):
    return np.linalg.norm(actual.astype("f") - expected) / np.linalg.norm(expected.astype("f"))


FILES = {
    "float16": (16, lambda g: g.MatMul(g.x(3, 512, dtype="float16"), g.w(*WIDE, dtype="float16"))),
    "cast": (
        16,
        lambda g: g.Gemm(g.x(3, 256), g.Cast(g.w(*WIDE, dtype="float16"), to=1), transB=1),
    ),
    "scaled": (
        16,
        lambda g: g.Mul(g.MatMul(g.x(3, 512), g.Cast(g.w(*WIDE, dtype="float16"), to=1)), g.w(256)),
    ),
    "int8": (8.2, lambda g: g.MatMul(g.x(3, 512), dequantized(g, "int8", WIDE, (256,)))),
    "int4": (
        4.7,
        lambda g: g.MatMul(
            g.x(3, 512), dequantized(g, "int4", WIDE, (8, 256), axis=0, block_size=64)
        ),
    ),
    "nbits": (5, lambda g: blockwise(g, g.x(3, 512), *WIDE)),
    "nbits-float16": (
        4.5,
        lambda g: blockwise(g, g.x(3, 512, dtype="float16"), *WIDE, dtype="float16"),
    ),
    "integer": (
        8.2,
        lambda g: g.MatMulInteger(g.x(3, 512, dtype="uint8", low=0), codes(g, "int8", *WIDE)),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_files_weights_keep_their_bits(name):
    bits, build = FILES[name]
    graph, names = save(build)
    assert weight_bytes() <= np.prod(WIDE) * bits / 8 + 2048
    assert relative_error(*outputs_of(graph, names), *reference(graph, names).values()) < 1e-3


# Uniform rounding to n levels leaves 1 / n of uniform weights; float16 has 11 bits, bfloat16 8.
FORMS = {"fp16": (16, 2**-12), "bf16": (16, 2**-9), "int8": (8.5, 1 / 240), "int4": (4.5, 1 / 16)}


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("form", FORMS)
def test_weights_are_rounded_as_asked(form, rows):
    bits, error = FORMS[form]
    graph, names = save(lambda g: g.MatMul(g.x(rows, 512), g.w(*WIDE)))
    assert weight_bytes(f"--weights={form}") == np.prod(WIDE) * bits / 8 + 16
    (y,) = outputs_of(graph, names, f"--weights={form}")
    assert error / 2 < relative_error(y, *reference(graph, names).values()) < 1.1 * error


@pytest.mark.parametrize("size", [1e-12, 1e12])
@pytest.mark.parametrize("form", ["int8", "int4"])
def test_blocks_take_weights_of_any_size(form, size):
    graph, names = save(lambda g: g.MatMul(g.x(9, 512), g.w(*WIDE, low=-size, high=size)))
    (y,) = outputs_of(graph, names, f"--weights={form}")
    assert relative_error(y, reference(graph, names)[names[0]]) < 1.1 * FORMS[form][1]


def test_a_product_of_integers_is_never_narrowed():
    graph, names = save(lambda g: integer_product(g, [2], 256))
    (y,) = outputs_of(graph, names, "--weights=int4")
    assert np.array_equal(y, outputs_of(graph, names)[0])


def test_weights_never_grow():
    save(FILES["nbits"][1])
    assert weight_bytes("--weights=int8") == weight_bytes("--weights=fp16") == weight_bytes()
    save(FILES["int8"][1])
    assert weight_bytes("--weights=int4") < 0.6 * weight_bytes()


def test_what_the_compiler_multiplies_by_is_no_weight():
    graph, names = save(lambda g: g.CumSum(g.x(3, 100), np.int64(1)))
    assert np.array_equal(outputs_of(graph, names, "--weights=int4"), outputs_of(graph, names))


@pytest.mark.parametrize(
    ("level", "options", "rounds"),
    [(0, [], False), (1, [], False), (4, [], True), (0, ["--precision=int8"], True)],
)
def test_activations_are_rounded_only_if_somebody_asks(level, options, rounds):
    graph, names = save(lambda g: blockwise(g, g.x(9, 512), *WIDE, accuracy_level=level))
    (y,) = outputs_of(graph, names, *options)
    graph, names = save(lambda g: blockwise(g, g.x(9, 512), *WIDE))
    error = relative_error(y, *reference(graph, names).values())
    assert 1 / 500 < error < 1 / 240 if rounds else error < 1e-6


def tied(g, way, dtype="float32"):
    values = g.values(*WIDE, dtype=dtype)
    turned = g.operand(values.T.copy()) if way == "turned" else None
    table = g.Transpose(turned) if turned else g.operand(values)
    rows = g.Gather(table, g.x(2, 3, dtype="int64", low=-512, high=511))
    if way == "almost":
        values[-1, -1] += 1
    weights = g.Transpose(table) if way == "shared" else turned or values.T.copy()
    return rows, g.MatMul(rows, weights)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("way", "copies"), [("shared", 1), ("turned", 1), ("copied", 1), ("almost", 2)]
)
def test_a_tied_table_is_stored_once(way, copies, dtype):
    graph, names = save(lambda g: tied(g, way, dtype))
    assert weight_bytes() // (np.prod(WIDE) * np.dtype(dtype).itemsize) == copies
    (rows, y), expected = outputs_of(graph, names), [*reference(graph, names).values()]
    assert np.array_equal(rows, expected[0])
    assert relative_error(y, expected[1]) < 1e-3


@pytest.mark.parametrize("form", FORMS)
def test_a_tied_table_is_narrowed_once(form):
    bits, error = FORMS[form]
    graph, names = save(lambda g: tied(g, "copied"))
    assert weight_bytes(f"--weights={form}") < np.prod(WIDE) * bits / 8 + 4096
    rows, _ = outputs_of(graph, names, f"--weights={form}")
    assert error / 2 < relative_error(rows, reference(graph, names)[names[0]]) < 1.1 * error


def test_a_table_may_be_as_large_as_a_real_models():
    def build(g):
        table = g.operand(np.tile(g.values(8, 8192, dtype="float16"), (512, 1)))
        rows = g.Gather(table, g.x(2, dtype="int64", low=4000, high=4095))
        return rows, g.MatMul(rows, g.Transpose(table))

    graph, names = save(build)
    assert np.array_equal(outputs_of(graph, names)[0], reference(graph, names)[names[0]])


def test_only_the_vocabulary_is_narrowed():
    def build(g):
        ids = g.x(3, dtype="int64", low=0, high=99)
        words, places, angles = (g.Gather(g.w(*x), ids) for x in (WIDE, (100, 256), (9000, 32)))
        return g.MatMul(g.Add(words, places), g.w(256, 8)), words, places, angles

    graph, names = save(build)
    pairs = zip(
        outputs_of(graph, names, "--weights=int4"), reference(graph, names).values(), strict=True
    )
    assert [np.array_equal(*pair) for pair in pairs] == [False, False, True, True]


@pytest.mark.parametrize("index", [500, -501])
def test_a_row_in_the_padding_of_a_panel_is_out_of_range(index):
    save(lambda g: g.MatMul(g.Gather(g.w(500, 64), g.x(1, dtype="int64")), g.w(64, 8)))
    np.save("ids", [index])
    refused("run", "m.onnx", "-i", "ids.npy", "--weights=int8", says="index.*Gather|Gather.*index")


def test_a_weight_that_is_no_number_spoils_only_its_column():
    weights = np.ones((64, 3), np.float32) * [1, 0, 1]
    weights[40, 2] = np.nan
    graph, names = save(lambda g: g.MatMul(g.input(np.ones((1, 64), "f")), weights))
    for form in FORMS:
        np.testing.assert_array_equal(
            *outputs_of(graph, names, f"--weights={form}"), [[64, 0, np.nan]]
        )


def test_the_largest_integer_sums_are_exact(tmp_path):
    graph = Graph()
    x, weights = np.full((7, 4001), 255, np.uint8), np.full((4001, 3), -128, np.int8)
    y = graph.MatMulInteger(graph.input(x), weights, np.uint8(0), np.int8(127))
    check_against(tmp_path, graph, {y: np.full((7, 3), -255 * 255 * 4001, np.int32)})


REFUSED = {
    "weights have 2 bits; quantise to 4 or 8": lambda g: blockwise(g, g.x(1, 64), 64, 8, bits=2),
    "without g_idx": lambda g: g.ms_MatMulNBits(
        g.x(1, 32),
        codes(g, "uint8", 1, 1, 16),
        g.w(1),
        None,
        codes(g, "int32", 32),
        K=32,
        N=1,
        block_size=32,
    ),
    "too little for 2 rows of 64": lambda g: g.ms_MatMulNBits(
        g.x(1, 64), codes(g, "uint8", 2, 1, 16), g.w(4), K=64, N=2, block_size=32
    ),
    "blocks of 0": lambda g: g.ms_MatMulNBits(
        g.x(1, 32), codes(g, "uint8", 1, 1, 16), g.w(1), K=32, N=1
    ),
    "computed at run time": lambda g: g.ms_MatMulNBits(
        g.x(1, 32), codes(g, "uint8", 1, 1, 16), g.x(1), K=32, N=1, block_size=32
    ),
    "unequal numbers of queries and new keys": lambda g: g.ms_MultiHeadAttention(
        g.x(1, 3, 8), g.x(1, 5, 8), g.x(1, 5, 8), num_heads=2, unidirectional=1
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    save(REFUSED[message])
    refused("compile", "m.onnx", "-o", "m.vneff", says=re.escape(message))


def test_the_options_are_checked():
    save(FILES["int8"][1])
    refused(
        "compile", "m.onnx", "-o", "m", "--weights=q4", says="fp16, bf16, int8 or int4", status=2
    )
    run(VNEURON, "compile", "m.onnx", "-o", "m.vneff")
    refused("bench", "m.vneff", "--weights=int4", says="compiled already; drop --weights")
