# SPDX-License-Identifier: MIT
"""What ONNX's own cases leave out, against ONNX Runtime: sizes, options, NaN and infinity."""

import numpy as np
import pytest
from onnx import TensorProto

from graphs import Cases, Graph, check, describe
from support import SANITIZED_VNEURON, run

cases = Cases()
SPECIAL = [
    0.0,
    -0.0,
    1e-6,
    -1e-6,
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.5,
    -3.5,
    40.0,
    -40.0,
    np.inf,
    -np.inf,
    np.nan,
]

for name in [
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Ceil",
    "Celu",
    "Cos",
    "Elu",
    "Floor",
    "HardSigmoid",
    "LeakyRelu",
    "Reciprocal",
    "Round",
    "Selu",
    "Sign",
    "Sin",
    "Softplus",
    "Tan",
]:
    cases.add(f"{name}-special", lambda g, name=name: g.node(name, g.input(SPECIAL)), 18)
for name in ["Sinh", "Cosh"]:
    cases.add(
        f"{name}-largest", lambda g, name=name: g.node(name, g.input([89.0, -89.0, 90.0, np.nan]))
    )
cases.add(
    "Mod-real", lambda g: g.Mod(g.input([7.5, -7.5, 1e30, 3.0]), [2.0, 2.0, 7.0, 0.0], fmod=1)
)
cases.add("Pow-integer", lambda g: g.Pow(g.input([3, -7, 2]), g.input([20, 11, 0])))
cases.add(
    "MatMul-integer", lambda g: g.MatMul(g.x(2, 5, 7, dtype="int64"), g.x(7, 3, dtype="int64"))
)
cases.add("ReduceMax-of-more-than-one-fold", lambda g: g.ReduceMax(g.x(2049, 2048)))
cases.add("CumSum-keeps-nan-behind", lambda g: g.CumSum(g.input([1.0, 2.0, np.nan, 3.0, 4.0]), 0))

for count, k in [(1, 1), (1000, 1), (1000, 37), (129, 129), (8400, 300)]:
    for largest in (0, 1):
        cases.add(
            f"TopK-{k}-of-{count}-{largest}",
            lambda g, count=count, k=k, largest=largest: g.TopK(
                g.Round(g.x(2, count, 3, low=-99, high=99)), [k], axis=1, largest=largest, outputs=2
            ),
        )
cases.add(
    "TopK-extremes", lambda g: g.TopK(g.input([-(2**63), 2**63 - 1, -(2**63)]), [3], outputs=2)
)

for equation, shapes in {
    "bhqd,bhkd->bhqk": [(2, 3, 5, 7), (2, 3, 4, 7)],
    "ij,jk,kl->li": [(3, 4), (4, 5), (5, 2)],
    "...ij,...jk": [(2, 1, 3, 4), (1, 5, 4, 2)],
    "iji,k->kj": [(3, 4, 3), (5,)],
    "ab,cd->": [(2, 3), (4, 5)],
    "ca, ab": [(2, 3), (3, 4)],
}.items():
    cases.one("Einsum", equation, *shapes, equation=equation)

cases.each(
    "ConvTranspose",
    lambda g, options: g.ConvTranspose(g.x(2, 6, 5, 7), g.w(6, 3, 3, 4), **options),
    groups={"group": 3, "strides": [2, 3], "pads": [1, 0, 2, 1]},
    apart={"strides": [5, 4], "output_padding": [2, 1]},
    tiled={"strides": [3, 4]},
    dilated={"dilations": [2, 3], "strides": [2, 1]},
    upper={"auto_pad": "SAME_UPPER", "strides": [2, 3]},
    lower={"auto_pad": "SAME_LOWER", "strides": [2, 3]},
    shaped={"output_shape": [10, 13], "strides": [2, 2]},
)
cases.each(
    "ConvTranspose-phases",
    lambda g, options: g.ConvTranspose(g.x(2, 6, 9, 8), g.w(6, 3, 4, 6), **options),
    plain={"strides": [2, 3]},
    padded={"strides": [2, 2], "pads": [1, 2, 3, 5]},
    groups={"group": 3, "strides": [2, 3], "pads": [1, 0, 2, 4]},
    unit={"pads": [1, 2, 2, 3]},
    past_the_taps={"strides": [2, 3], "pads": [5, 7, 4, 8]},
    longer={"strides": [2, 3], "output_padding": [1, 2]},
    upper={"auto_pad": "SAME_UPPER", "strides": [2, 3]},
    tiled_down={"strides": [4, 2]},
)
cases.add(
    "ConvTranspose-vocoder",
    lambda g: g.ConvTranspose(g.x(2, 6, 9), g.w(6, 3, 16), g.w(3), strides=[8], pads=[4, 4]),
)
cases.add(
    "ConvTranspose-computed-filters",
    lambda g: g.ConvTranspose(g.x(2, 6, 9), g.x(6, 2, 4), strides=[2], group=2),
)
VOLUME = {"strides": [2, 1, 2], "pads": [1, 0, 1, 0, 1, 1], "dilations": [2, 1, 1]}
cases.add(
    "Conv-3d",
    lambda g: g.Relu(g.Conv(g.x(2, 4, 7, 5, 6), g.w(6, 2, 3, 2, 3), g.w(6), group=2, **VOLUME)),
)
cases.add(
    "MaxPool-3d-indices",
    lambda g: g.MaxPool(g.Round(g.x(2, 3, 7, 5, 6)), kernel_shape=[3, 2, 3], outputs=2, **VOLUME),
)


def recurrent(g, operator, gates, lengths=None, **options):
    ways = 2 if options.get("direction") == "bidirectional" else 1
    weights = [g.w(ways, gates * 5, *rest, low=-0.6, high=0.6) for rest in ([4], [5])]
    operands = [
        g.x(6, 3, 4),
        *weights,
        g.w(ways, 2 * gates * 5),
        lengths and g.input(np.int32(lengths)),
        g.x(ways, 3, 5),
    ]
    if operator == "LSTM":
        operands += [g.x(ways, 3, 5), g.w(ways, 15)]
    return g.node(operator, *operands, hidden_size=5, outputs=2 + (operator == "LSTM"), **options)


for operator, gates in {"RNN": 1, "GRU": 3, "LSTM": 4}.items():
    cases.each(
        operator,
        lambda g, options, operator=operator, gates=gates: recurrent(g, operator, gates, **options),
        reverse={"direction": "reverse"},
        ragged={"direction": "bidirectional", "lengths": [6, 2, 4]},
        clipped={"clip": 0.7},
    )
cases.add("GRU-as-pytorch", lambda g: recurrent(g, "GRU", 3, linear_before_reset=1))
cases.add("LSTM-coupled", lambda g: recurrent(g, "LSTM", 4, input_forget=1))
cases.add(
    "LSTM-activations",
    lambda g: recurrent(
        g,
        "LSTM",
        4,
        activations=["HardSigmoid", "LeakyRelu", "Softsign"],
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    ),
)


def bright(g, *shape):
    """So large that a sum of many is beyond float32's digits."""
    return g.values(*shape, dtype="uint8", low=200, high=255)


cases.add(
    "MatMulInteger-deep",
    lambda g: g.MatMulInteger(
        g.input(bright(g, 2, 5, 1500)),
        bright(g, 1500, 19),
        np.uint8(3),
        g.w(19, dtype="uint8", low=0),
    ),
)
cases.add(
    "ConvInteger-deep",
    lambda g: g.ConvInteger(
        g.input(bright(g, 1, 200, 14, 14)),
        bright(g, 64, 100, 3, 3),
        np.uint8(3),
        group=2,
        pads=[1] * 4,
    ),
)
cases.add(
    "DynamicQuantizeLinear-zeroes", lambda g: g.DynamicQuantizeLinear(g.input([0.0] * 3), outputs=3)
)
cases.add(
    "Resize-nearest-thirds",
    lambda g: g.Resize(
        g.x(1, 2, 6, 7),
        None,
        None,
        [1, 2, 18, 3],
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    ),
)
cases.one("Resize", "opset-10", (1, 2, 5, 7), [1.0, 1.0, 0.6, 2.0], opset=10)
cases.one("Upsample", "linear", (1, 2, 3, 4), opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear")
cases.one("Pad", "cutting", (3, 5), [1, -2, -1, 3], 7.0)
cases.one("Pad", "empty", (0, 2), [1, 0, 1, 0], 7.0)
cases.one("Tile", "empty", (2, 3), [0, 2])
cases.add(
    "ScatterND-nothing", lambda g: g.ScatterND(g.x(3, 2), g.x(0, 1, dtype="int64"), g.x(0, 2))
)
cases.add(
    "ScatterND-rows", lambda g: g.ScatterND(g.x(5, 70), g.input(np.array([[3], [-5]])), g.x(2, 70))
)
cases.add(
    "ScatterElements-columns",
    lambda g: g.ScatterElements(g.x(2, 5), g.input(np.array([[4, 0], [-2, 1]])), g.x(2, 2), axis=1),
)


@pytest.mark.parametrize("constant", [False, True], ids=["run", "folded"])
@pytest.mark.parametrize("case", cases)
def test_layer(tmp_path, case, constant):
    check(tmp_path, *cases[case], constant)


def rounded(array, element_type):
    from onnx.helper import tensor_dtype_to_np_dtype

    return array.astype(tensor_dtype_to_np_dtype(element_type)).astype(np.float64)


@pytest.mark.parametrize(
    ("option", "element_type"), [("bf16", TensorProto.BFLOAT16), ("fp16", TensorProto.FLOAT16)]
)
@pytest.mark.parametrize("operator", ["MatMul", "Conv"])
def test_precision_rounds_the_operands_and_not_the_sums(tmp_path, option, element_type, operator):
    g = Graph()
    if operator == "MatMul":
        x, w = g.values(9, 300), g.values(300, 17)
        exact = rounded(x, element_type) @ rounded(w, element_type)
    else:
        x, w = g.values(1, 32, 16, 16), g.values(32, 32, 3, 3)
        windows = np.lib.stride_tricks.sliding_window_view(rounded(x, element_type), (3, 3), (2, 3))
        exact = np.einsum("nchwyx,ocyx->nohw", windows, rounded(w, element_type))
    model = g.model([describe(g.node(operator, g.input(x), w), exact.astype("f"))])
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    np.save(tmp_path / "x.npy", x)

    def error(*options):
        files = "m.onnx", "-i", "x.npy", "-o", "y.npy"
        run(SANITIZED_VNEURON, "run", *files, *options, cwd=tmp_path)
        return np.abs(np.load(tmp_path / "y.npy") - exact).max() / np.abs(exact).max()

    assert error("--precision", option, "--no-winograd") < 2e-6
    # Winograd's method then has the same operands, and the error that it always has.
    assert error("--precision", option) < 1e-5
    assert error("--precision", "fp32") > 1e-4
