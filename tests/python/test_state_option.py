# SPDX-License-Identifier: MIT
"""What the compiler makes of --state."""

import json

import numpy as np
import pytest

from advice import refusal, save
from support import SANITIZED_VNEURON, run

CACHES = """(float[2] past_b, float[2] x, float[2] past_a, float[2] w)
    => (float[2] present_a, float[2] y, float[2] present_b) <float[2] w = {1, 2}> {
    present_a = Add(past_a, x)  present_b = Mul(past_b, w)  y = Neg(present_a) }"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def options(*pairs):
    return [f"--state={pair}" for pair in pairs]


def interface(*arguments):
    report = json.loads(run(SANITIZED_VNEURON, "inspect", "--interface", *arguments).stdout)
    return (
        [port["name"] for port in report["inputs"]],
        [port["name"] for port in report["outputs"]],
        report["state"],
    )


@pytest.mark.parametrize(
    "pairs",
    [
        ["past_*=present_*"],
        ["past_a=present_a", "past_b=present_b"],
        ["past*b=present*b", "past_a*=present_a*"],
    ],
)
def test_pairs_leave_the_ports_in_the_order_of_the_inputs(pairs):
    save(CACHES)
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff", *options(*pairs))
    state = [
        {
            "input": {"name": f"past_{name}", "dtype": "float32", "shape": [2]},
            "output": f"present_{name}",
        }
        for name in "ba"
    ]
    assert interface("m.vneff") == interface("m.onnx", *options(*pairs)) == (["x"], ["y"], state)


def test_a_star_alone_takes_the_inputs_that_have_such_an_output():
    save("(float[2] w, float[2] x) => (float[2] new_w) { new_w = Add(w, x) }")
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff", "--state=*=new_*")
    inputs, outputs, (state,) = interface("m.vneff")
    assert (inputs, outputs, state["output"]) == (["x"], [], "new_w")


@pytest.mark.parametrize("name", ["a=b", "a*", "*", "=y="])
def test_any_name_can_be_spelt(name):
    save("(float[2] s, float[2] ab) => (float[2] y) { y = Add(s, ab) }", names={"s": name})
    assert interface("m.onnx", f"--state={name}=y")[:2] == (["ab"], [])


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["past_a"], "--state takes INPUT=OUTPUT, not 'past_a'"),
        (["old_*=present_*"], "matches no input of the model, with one '*' for the same text"),
        (["past_*=present_a"], "on both sides; its inputs are 'past_b', 'x', 'past_a', 'w'"),
        (["past_*=new_*"], "no output 'new_b' to renew 'past_b'; its outputs are 'present_a', 'y'"),
        (["past_*=present_*", "past_a=y"], "names the input 'past_a' twice; keep one"),
        (["past_a=y", "past_b=y"], "has the output 'y' renew both 'past_a' and 'past_b'"),
        (["w=y"], "'w' is a weight, and so cannot be state"),
    ],
)
def test_a_wrong_pair_is_refused(pairs, message):
    save(CACHES)
    assert message in refusal("inspect", "m.onnx", *options(*pairs))
    assert message in refusal("inspect", "--interface", "m.onnx", *options(*pairs))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Cast<to=7>(s)", "state 's' is float32, and 'y', which renews it, is int64; cast"),
        (
            "Concat<axis=0>(s, x)",
            "is 4, as a cache is that grows by Concat; export it with a fixed",
        ),
        ("ReduceSum(s)", "state 's' is 2, and 'y', which renews it, is 1; pair two of one shape"),
    ],
)
def test_the_output_must_fit_the_input(node, message):
    save(f"(float[2] s, float[2] x) => (float[] y) {{ y = {node} }}")
    assert message in refusal("inspect", "m.onnx", "--state=s=y")


def test_state_is_not_frozen():
    save("(int64[1] n, float[2] x) => (int64[1] m, float[] y) { m = Neg(n)  y = Tile(x, n) }")
    assert "depends on the state 'n'" in refusal("inspect", "m.onnx", "--state=n=m")
    np.save("n.npy", [1])
    assert "drop its --const" in refusal("inspect", "m.onnx", "--state=n=m", "--const=n=n.npy")


def test_a_compiled_model_takes_no_more_state():
    save(CACHES)
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff")
    for command in (["inspect"], ["inspect", "--interface"]):
        assert "drop --state" in refusal(*command, "m.vneff", "--state=past_a=present_a")


def test_buckets_share_the_state():
    save("(float[N] s, float[N] x) => (float[N] y) { y = Add(s, x) }")
    assert "the buckets share it" in refusal("inspect", "m.onnx", "--state=s=y", "--dim=N=1,2")


def test_a_run_takes_the_shape_of_the_state_from_the_other_inputs():
    text = "(float[{}] s, float[N] x) => (float[N] t, float[N] y) {{ t = Add(s, x)  y = Neg(t) }}"
    command = ["run", "m.onnx", "--state=s=t", "--input=x.npy", "--output=y.npy"]
    np.save("x.npy", np.float32([1, 2, 3]))
    save(text.format("N"))
    run(SANITIZED_VNEURON, *command)
    assert np.load("y.npy").tolist() == [-1, -2, -3]
    save(text.format("M"))
    assert "the shape of state 's' is open" in refusal(*command)
