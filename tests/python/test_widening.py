# SPDX-License-Identifier: MIT
"""An input of a narrower type is taken as it is, by every way in."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import daemon
from command import port, refused, save_model
from linked import link_package, python
from support import SANITIZED_VNEURON, run

WIDER = {
    "bool": ["int8", "uint8", "int32", "int64", "float16", "bfloat16", "float32"],
    "int8": ["int32", "int64"],
    "int16": ["int32", "int64"],
    "int32": ["int64"],
    "uint8": ["int32", "int64"],
    "uint16": ["int32", "int64"],
    "uint32": ["int64"],
    "float16": ["float32"],
    "bfloat16": ["float32"],
}
# Each input is named after its pair of types.
PAIRS = {f"{given}-{wanted}": (given, wanted) for given in WIDER for wanted in WIDER[given]}
REFUSED = [
    ("int8", "uint8"),
    ("uint8", "int8"),
    ("uint32", "int32"),
    ("uint64", "int64"),
    ("int32", "float32"),
    ("uint16", "float32"),
    ("float32", "float16"),
    ("float16", "bfloat16"),
    ("bfloat16", "float16"),
    ("bfloat16", "int32"),
]

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def package(tmp_path):
    return link_package(tmp_path / "site") | {"VNEURON_CACHE": "cache"}


def extremes(dtype):
    if "float" in dtype:
        info = ml_dtypes.finfo(dtype)
        return np.array([info.min, info.smallest_subnormal, info.max, -np.inf], dtype)
    if dtype == "bool":
        return np.array([False, True, True, False])
    return np.array([np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max], dtype)


def save_identities(pairs):
    types = {name: helper.np_dtype_to_tensor_dtype(np.dtype(t)) for name, (_, t) in pairs.items()}
    nodes = [helper.make_node("Identity", [name], [f"{name} out"]) for name in pairs]
    inputs = [port(name, [4], types[name]) for name in pairs]
    save_model("m.onnx", nodes, inputs, [f"{name} out" for name in pairs])
    np.savez("x.npz", **{name: extremes(given) for name, (given, _) in pairs.items()})


def assert_widened():
    with np.load("y.npz") as outputs:
        for name, (given, wanted) in PAIRS.items():
            assert outputs[f"{name} out"].tobytes() == extremes(given).astype(wanted).tobytes(), (
                name
            )


@pytest.mark.parametrize("option", ["--input", "--const"])
def test_run_and_bench(option):
    save_identities(PAIRS)
    assert run(SANITIZED_VNEURON, "run", "m.onnx", option, "x.npz", "-o", "y.npz").stderr == ""
    assert_widened()
    assert "runs: 1," in run(SANITIZED_VNEURON, "bench", "m.onnx", option, "x.npz", "-n", 1).stdout


def test_neuron_cli(client):
    save_identities(PAIRS)
    model = run(daemon.CLI, "load", "m.onnx").stdout.strip()
    run(daemon.CLI, "start", model)
    run(daemon.CLI, "infer", model, "-i", "x.npz", "-o", "y.npz")
    assert_widened()


LOAD = """
import ml_dtypes
x = {name: a.view("bfloat16") if a.dtype == "V2" else a for name, a in np.load("x.npz").items()}
model = vneuron.Model("m.onnx")
"""


@pytest.mark.parametrize(
    "call",
    [
        "model.run(x)",
        "model.run(x | {'int32-int64': model.to_device(x['int32-int64'])})",
        "vneuron.Model('m.onnx', constants=x).run({})",
    ],
    ids=["arrays", "tensor", "constants"],
)
def test_python(call, package):
    save_identities(PAIRS)
    python(f"{LOAD}np.savez('y.npz', **{call})", env=package)
    assert_widened()


def test_what_could_lose_digits_or_mean_something_else_is_refused(package):
    pairs = {f"{given}-{wanted}": (given, wanted) for given, wanted in REFUSED}
    save_identities(pairs)
    for name, (given, wanted) in pairs.items():
        says = f"holds {given}, and input '{name}' needs {wanted}; save"
        refused("inspect", "m.onnx", "--const", f"{name}=x.npz", says=says)

    code = """
right = {port.name: np.zeros(4, port.dtype) for port in model.inputs}
for name in x:
    try:
        model.run(right | {name: x[name]})
    except TypeError as error:
        print(error)
"""
    assert python(LOAD + code, env=package).stdout.splitlines() == [
        f"input '{name}' is given {given}, and needs {wanted}; convert it"
        for name, (given, wanted) in pairs.items()
    ]


def test_numpys_default_types_become_the_same_bfloat16_by_each_way(package):
    # Ties in both directions, just past a tie, a subnormal, and a NaN that rounding could spoil.
    reals = np.array([1 + 2**-8, 1 + 3 * 2**-8, -1 - 2**-8 - 2**-20, 3 * 2.0**-134, -np.inf, 0])
    reals.view(np.uint64)[-1] = 2**63 - 1
    arrays = {"r": reals, "i": np.array([0, -1, 255, 256, 258, -(2**63)])}
    nodes = [helper.make_node("Cast", [name], [f"{name} out"], to=1) for name in arrays]
    inputs = [port(name, [6], TensorProto.BFLOAT16) for name in arrays]
    save_model("m.onnx", nodes, inputs, [f"{name} out" for name in arrays])
    np.savez("x.npz", **arrays)
    run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "x.npz", "-o", "command.npz")
    code = """
np.savez("python.npz", **model.run(x))
for wrong in {"r": np.full(6, 3.4e38)}, {"i": np.full(6, 257)}:
    try:
        model.run(x | wrong)
    except ValueError as error:
        print(error)
"""
    assert python(LOAD + code, env=package).stdout.splitlines() == [
        f"input '{name}' is given {value}, which would be lost in its bfloat16; correct the array"
        for name, value in [("r", 3.4e38), ("i", 257)]
    ]
    for path in "command.npz", "python.npz":
        with np.load(path) as outputs:
            rounded = [1, 1 + 2**-6, -1 - 2**-7, 2.0**-132, -np.inf, np.nan]
            np.testing.assert_array_equal(outputs["r out"], rounded, path)
            np.testing.assert_array_equal(outputs["i out"], arrays["i"], path)
