# SPDX-License-Identifier: MIT
"""Models and arrays in the forms that exporters and NumPy write, and the limits on them."""

import json
import os
import pty
import resource
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.helper import make_node

from command import port, refused, save_model
from support import SANITIZED_VNEURON, VNEURON, run

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 5
W = np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, private_machine):
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    np.save("x.npy", X)
    save_model("m.onnx", [make_node("Add", "xw", "y")], [port("x", X.shape)], "y", [weight(W)])
    return work


def weight(array, name="w"):
    return numpy_helper.from_array(np.asarray(array), name)


def result_of(model="m.onnx", *arguments):
    run(SANITIZED_VNEURON, "run", model, *(arguments or ("-i", "x.npy")), "-o", "y.npy")
    return np.load("y.npy")


def assert_gives(expected, *arguments):
    np.testing.assert_array_equal(result_of(*arguments), expected, strict=True)


# Arrays


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "<i8", ">i8"])
def test_order_and_type_of_an_array(order, dtype):
    np.save("x.npy", X.astype(dtype, order=order))
    notice = run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "x.npy", "-o", "y.npy").stderr
    np.testing.assert_array_equal(np.load("y.npy"), X + W, strict=True)
    converted = (
        f"vneuron: note: converted x.npy from {np.dtype(dtype).name} to float32 for input 'x'\n"
    )
    assert notice == ("" if dtype.endswith("4") else converted)


@pytest.mark.parametrize(
    ("element_type", "fits", "lost"),
    [
        (TensorProto.INT32, [-(2**31), 2**31 - 1], 2**31),
        (TensorProto.INT64, [-(2.0**63), 3.0], 2.0**63),
        (TensorProto.INT8, [-128.0, 127.0], 0.5),
        (TensorProto.UINT8, [0, 255], -1),
        (TensorProto.BOOL, [0, 1], 2),
        (TensorProto.FLOAT16, [-2048, 2048], 2049),
        (TensorProto.FLOAT16, [np.inf, 65504.0], 7e4),
        (TensorProto.INT32, [0.0, 1.0], np.nan),
    ],
)
def test_no_integer_is_lost(element_type, fits, lost):
    save_model("m.onnx", [make_node("Identity", "x", "y")], [port("x", [2], element_type)], "y")
    np.save("x.npy", fits)
    assert_gives(np.array(fits).astype(helper.tensor_dtype_to_np_dtype(element_type)))
    np.save("x.npy", [fits[0], lost])
    refused(
        "run", "m.onnx", "-i", "x.npy", says="which would be lost in the .* of input 'x'; correct"
    )


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives(save):
    a, b = "in/a=1", "вход"
    nodes = [make_node("Add", [a, b], ["out/sum"]), make_node("Sub", [a, b], ["差"])]
    save_model("m.onnx", nodes, [port(a, X.shape), port(b, X.shape)], ["out/sum", "差"])
    save("both.npz", **{a: X, b: np.asfortranarray(W)})
    save("lone.npz", W)
    for inputs in (
        ["both.npz"],
        [f"{a}=both.npz", f"{b}=lone.npz"],
        [f"{a}=x.npy", f"{b}=both.npz"],
    ):
        run(
            SANITIZED_VNEURON,
            "run",
            "m.onnx",
            *(f"--input={each}" for each in inputs),
            "-o",
            "out.npz",
        )
        with np.load("out.npz") as outputs:
            assert {name: x.tolist() for name, x in outputs.items()} == {
                "out/sum": (X + W).tolist(),
                "差": (X - W).tolist(),
            }
    refused("run", "m.onnx", "-i", "c=both.npz", says="both.npz: it has no array 'c'; save")


def test_an_archive_names_the_array_that_it_cannot_take():
    np.savez("x.npz", x=X, labels=["cat", "dog"])
    says = "x.npz: array 'labels': it holds strings.*, or name each array .* as NAME=x.npz\n"
    refused("run", "m.onnx", "-i", "x.npz", says=says)
    refused("inspect", "m.onnx", "--const", "x.npz", says=says)
    assert_gives(X + W, "m.onnx", "-i", "x=x.npz")


def test_a_bool_has_one_byte():
    np.save("x.npy", np.zeros(X.shape, np.int64))
    Path("x.npy").write_bytes(Path("x.npy").read_bytes().replace(b"<i8", b"|b8"))
    refused("run", "m.onnx", "-i", "x.npy", says="damaged")


def test_damaged_archives(folder):
    np.savez("x.npz", x=X)
    whole = (folder / "x.npz").read_bytes()
    for damaged in (whole[:-9], whole.replace(X.tobytes(), W.tobytes())):
        (folder / "x.npz").write_bytes(damaged)
        refused("run", "m.onnx", "-i", "x.npz", says="x.npz: the archive is truncated or damaged")


# External data


def save_with_external_data(location="m.data"):
    onnx.save(
        onnx.load("m.onnx"),
        "m.onnx",
        save_as_external_data=True,
        location="m.data",
        size_threshold=0,
    )
    model = onnx.load("m.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    Path("m.onnx").write_bytes(model.SerializeToString())


def test_external_data():
    save_with_external_data()
    assert_gives(X + W)
    report = run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff", "--json").stdout
    assert json.loads(report) == {"external_data": ["m.data"]}

    Path("m.data").write_bytes(Path("m.data").read_bytes()[:-1])
    refused("inspect", "m.onnx", says="'m.data' is truncated")
    Path("m.data").unlink()
    refused("inspect", "m.onnx", says="cannot read ./m.data, which holds weight 'w'.*; keep")


def test_external_data_is_not_overwritten():
    save_with_external_data()
    refused("compile", "./m.onnx", "-o", "m.data", says="overwrite the model's weights", status=2)
    assert_gives(X + W)


def test_external_data_in_a_hugging_face_cache():
    save_with_external_data()
    Path("blobs").mkdir()
    Path("snapshots/1f/onnx").mkdir(parents=True)
    for name, blob in (("m.onnx", "a1"), ("m.data", "b2")):
        Path(name).rename(f"blobs/{blob}")
        Path(f"snapshots/1f/onnx/{name}").symlink_to(f"../../../blobs/{blob}")
    assert_gives(X + W, "snapshots/1f/onnx/m.onnx")


@pytest.mark.parametrize("location", ["../work.data", "{outside}", "link"])
def test_external_data_stays_in_the_models_folder(folder, location):
    outside = folder.parent / "work.data"
    save_with_external_data(location.format(outside=outside))
    Path("m.data").rename(outside)
    Path("link").symlink_to(outside)
    refused("inspect", "m.onnx", says="weight 'w' is in .*, outside the model's folder; move")


# Graphs


def test_weights_listed_as_inputs_can_be_frozen_anew():
    save_model(
        "m.onnx", [make_node("Add", "xw", "y")], [port(n, X.shape) for n in "xw"], "y", [weight(W)]
    )
    assert_gives(X + W)
    assert_gives(X + X, "m.onnx", "-i", "x.npy", "--const", "w=x.npy")


def test_float16_in_the_int32_field():
    half = helper.make_tensor("w", TensorProto.FLOAT16, [4], [0.5, -2, 3, 1e-7])
    assert half.int32_data
    nodes = [make_node("Cast", "w", "v", to=TensorProto.FLOAT), make_node("Mul", "xv", "y")]
    save_model("m.onnx", nodes, [port("x", X.shape)], "y", [half])
    assert_gives(X * np.float16([0.5, -2, 3, 1e-7]))


@pytest.mark.parametrize("size", [0, -1, None, "?"])
def test_open_dimensions(size):
    save_model("m.onnx", [make_node("Neg", "x", "y")], [port("x", [size, size, 4])], "y")
    assert_gives(-X)


def test_nodes_in_any_order():
    nodes = [make_node("Add", "ab", "y"), make_node("Abs", "a", "b"), make_node("Neg", "x", "a")]
    save_model("m.onnx", nodes, [port("x", X.shape)], "y")
    assert_gives(abs(X) - X)
    nodes[2].input[0] = "b"
    save_model("m.onnx", nodes, [port("x", X.shape)], "y")
    refused("inspect", "m.onnx", says="'[ab]' depends on itself; export")


def test_const_freezes_what_decides_a_shape():
    nodes = [make_node("Abs", "s", "t"), make_node("Reshape", "xt", "y")]
    save_model("m.onnx", nodes, [port("x", X.shape), port("s", [2], TensorProto.INT64)], "y")
    refused(
        "inspect",
        "m.onnx",
        says="Reshape 'y': its input 't' .* freeze it with --const s=FILE.npy\n",
    )
    np.save("s.npy", [-6.0, 4.0])
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff", "--const", "s=s.npy")
    assert_gives(X.reshape(6, 4), "m.vneff")
    assert_gives(X.reshape(6, 4), "m.onnx", "-i", "x.npy", "--const", "s=s.npy")

    refused("inspect", "m.onnx", "--const", "t=s.npy", says="no input 't'; its inputs are")
    refused(
        "inspect", "m.onnx", "--const", "s=x.npy", says="holds float32, and input 's' needs int64"
    )
    np.save("two.npy", np.float32([1, 2]))
    refused(
        "inspect", "m.onnx", "--const", "x=two.npy", says="given the shape 2, and the model needs"
    )
    refused("inspect", "m.onnx", "--const", "s.npy", says="--const takes NAME=FILE", status=2)
    refused("inspect", "m.vneff", "--const", "s=s.npy", says="compiled already; drop --const")


def branch(*nodes):
    return helper.make_graph(nodes, "branch", [], [port(nodes[-1].output[0], None)])


def test_if_takes_the_branch_of_a_constant():
    choice = make_node(
        "If",
        "c",
        "y",
        name="pick",
        then_branch=branch(make_node("Neg", "a", "t")),
        else_branch=branch(make_node("Unpack", "a", "e")),
    )
    inputs = [port("x", X.shape), port("c", [], TensorProto.BOOL)]
    save_model("m.onnx", [choice, make_node("Abs", "x", "a")], inputs, "y")
    np.save("yes.npy", True)
    np.save("no.npy", False)
    assert_gives(-abs(X), "m.onnx", "-i", "x.npy", "--const", "c=yes.npy")
    refused(
        "inspect", "m.onnx", "--const", "c=no.npy", says="If 'pick': unsupported operator: Unpack"
    )
    refused("inspect", "m.onnx", says="If 'pick': unsupported .* --const c=FILE.npy")


def function(name, nodes, **options):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    return helper.make_function("own", name, ["in"], ["out"], nodes, opsets, **options)


def call(name, source="in", result="out", **attributes):
    return make_node(name, [source], [result], domain="own", **attributes)


def save_with_functions(nodes, functions):
    save_model("m.onnx", nodes, [port("x", X.shape)], "y")
    model = onnx.load("m.onnx")
    model.functions.extend(functions)
    onnx.save(model, "m.onnx")


def test_local_functions():
    leaky, inner = make_node("LeakyRelu", ["in"], ["out"]), call("Leak")
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    inner.attribute.add(name="slope", ref_attr_name="rate", type=AttributeProto.FLOAT)
    functions = [
        function("Leak", [leaky], attribute_protos=[helper.make_attribute("slope", 0.5)]),
        function("Outer", [inner], attributes=["rate"]),
        function("Unused", [make_node("Unpack", ["in"], ["out"])]),
    ]
    save_with_functions([call("Outer", "x", "a", rate=0.25), call("Outer", "a", "y")], functions)
    assert_gives(np.maximum(X, X / 8))


def test_the_interface_needs_no_shapes():
    inputs = [port("x", ["n", None, 4]), port("w", X.shape), port("k", None, TensorProto.STRING)]
    inputs.append(port("d", [1], TensorProto.DOUBLE))
    nodes = [make_node("Add", "xw", "y"), make_node("Cast", "d", "e", to=TensorProto.UINT32)]
    outputs = [port("y", None), port("e", [1], TensorProto.UINT32)]
    graph = helper.make_graph(nodes, "test", inputs, outputs, [weight(W)])
    onnx.save(helper.make_model(graph), "m.onnx")
    assert json.loads(run(SANITIZED_VNEURON, "inspect", "--interface", "m.onnx").stdout) == {
        "compiled": False,
        "inputs": [
            {"name": "x", "dtype": "float32", "shape": ["n", None, 4]},
            {"name": "k", "dtype": None, "shape": None},
            {"name": "d", "dtype": "float32", "shape": [1], "stands_for": "float64"},
        ],
        "outputs": [{"name": "y"}, {"name": "e", "dtype": "int64", "stands_for": "uint32"}],
    }


# Limits


def refused_cheaply(says):
    """Within 2 GB of addresses and ten seconds of CPU, which the sanitizers would not fit."""

    def confine():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    result = run(VNEURON, "compile", "m.onnx", "-o", "m.vneff", check=False, preexec_fn=confine)
    assert (result.returncode, says in result.stderr) == (1, True), result.stderr
    assert not Path("m.vneff").exists()


def test_limit_on_the_file():
    os.truncate("m.onnx", 3 << 30)
    refused_cheaply("holds at most 2 GiB")


def test_limit_on_unpacking():
    graph = b"\x0a\x00" * (1 << 23)
    Path("m.onnx").write_bytes(b"\x3a\x80\x80\x80\x08" + graph)
    refused_cheaply("unpacks to far more than its size")


def test_limit_on_nodes():
    doubling = [
        function(f"F{i}", [call(f"F{i + 1}", "in", "a"), call(f"F{i + 1}", "a")]) for i in range(30)
    ]
    last = function("F30", [make_node("Identity", ["in"], ["out"])])
    save_with_functions([call("F0", "x", "y")], [*doubling, last])
    refused_cheaply("over 524288 nodes; split it")


def test_limit_on_nesting():
    save_with_functions([call("Again", "x", "y")], [function("Again", [call("Again")])])
    refused_cheaply("nest over 32 deep; flatten them")


def test_limit_on_branches_that_give_each_others_results():
    def choice(i):
        branch = helper.make_graph([], "branch", [], [port(f"v{i + 1}", None)])
        return make_node("If", ["c"], [f"v{i}"], then_branch=branch, else_branch=branch)

    nodes = [*map(choice, range(30000)), make_node("Neg", "x", ["v30000"])]
    save_model("m.onnx", nodes, [port("x", [1])], ["v0"], [weight(True, "c")])
    refused_cheaply("nest over 32 deep; flatten them")


def test_a_negative_scale_is_refused():
    node = make_node("Resize", ["x", "", "w"], "y", mode="linear", antialias=1)
    scales = weight(np.float32([1, 1, -0.1, 2]))
    save_model("m.onnx", [node], [port("x", [1, 1, 4, 4])], "y", [scales], opset=18)
    refused_cheaply("its scales must be above 0")


def test_limit_on_unrolling():
    weights = [weight(np.ones((1, 4, 1), "f"), name) for name in "wr"]
    save_model("m.onnx", [make_node("LSTM", "xwr", "y")], [port("x", [10**7, 1, 1])], "y", weights)
    refused_cheaply("over 1048576 tensors; split it")


def test_limit_on_rank():
    save_model(
        "m.onnx", [make_node("Unsqueeze", "xw", "y")], [port("x", [1] * 8)], "y", [weight([0])]
    )
    refused_cheaply("has 9 axes, and the limit is 8")


@pytest.mark.parametrize(
    ("nodes", "side", "says"),
    [
        ([make_node("Neg", "c", "y")], 10**5, "constants that the compiler makes over their limit"),
        ([make_node("MatMul", "cc", "y")], 4000, "arithmetic on constants over its limit"),
    ],
)
def test_limits_on_folding(nodes, side, says):
    save_model(
        "m.onnx", [make_node("ConstantOfShape", "w", "c"), *nodes], [], "y", [weight([side, side])]
    )
    refused_cheaply(says)


def save_chain(count):
    """In reverse order, with each value used twice."""
    nodes = [make_node("Max", [f"v{i}", f"v{i // 2}"], [f"v{i + 1}"]) for i in range(count)]
    save_model("m.onnx", nodes[::-1], [port("v0", X.shape)], [f"v{count}"])


@pytest.mark.slow
def test_a_hundred_thousand_nodes():
    save_chain(100_000)
    assert_gives(X)


@pytest.mark.slow
def test_progress_shows_on_a_terminal_only():
    """Under the sanitizers, this takes far longer than the half second before it shows."""
    save_chain(100_000)
    reader, terminal = pty.openpty()
    command = [SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff"]
    shown = ""
    with subprocess.Popen(command, stderr=terminal) as compiler:
        os.close(terminal)
        # A terminal ends with an error.
        with suppress(OSError):
            while True:
                shown += os.read(reader, 4096).decode()
    assert compiler.returncode == 0
    assert "\rcompiling: " in shown
    assert shown.endswith(" \r")
    assert run(*command).stderr == ""


def test_a_path_may_hold_an_equals_sign():
    save_model("m.onnx", [make_node("Neg", "x", "y")], [port("x", X.shape)], "y")
    Path("rate=0.1").mkdir()
    np.save("rate=0.1/values.npy", X)
    for argument in ("rate=0.1/values.npy", "x=rate=0.1/values.npy"):
        run(SANITIZED_VNEURON, "run", "m.onnx", "--input", argument, "--output", "y.npy")
        assert np.load("y.npy").tolist() == (-X).tolist()
