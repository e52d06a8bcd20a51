# SPDX-License-Identifier: MIT
"""If, Loop and Scan, and state that changes in place."""

import os
import re
import signal
import subprocess
import time

import numpy as np
import onnx
import onnxruntime
import pytest

from advice import pasted, refusal, save
from flows import Flow
from graphs import assert_matches
from support import SANITIZED_VNEURON, only_full, run

X = np.float32([[1, -2, 3], [4, 5, -6]])


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reference(feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession("m.onnx", options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_outputs()]
    arrays = {name: np.asarray(value) for name, value in feeds.items()}
    return dict(zip(names, session.run(names, arrays), strict=True))


def results(feeds, *options):
    np.savez("in.npz", **feeds)
    run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "in.npz", "-o", "out.npz", *options)
    with np.load("out.npz") as arrays:
        return dict(arrays)


def compare(feeds, *options):
    actual, expected = results(feeds, *options), reference(feeds)
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        assert_matches(actual[name], value, name)


def code(*options, after="placing"):
    return run(SANITIZED_VNEURON, "compile", "m.onnx", "--print-after", after, *options).stdout


def opcodes(*options):
    return [line.split()[0] for line in code(*options).splitlines()]


def seeds(first, count):
    return range(first, first + count)


@pytest.mark.parametrize("batch", [seeds(0, 120), only_full(seeds(120, 3000))], ids=len)
@pytest.mark.slow
def test_random_flows(batch):
    for seed in batch:
        flow = Flow(seed)
        onnx.save(flow.model, "m.onnx")
        expected = reference(flow.feeds)
        actual = results(flow.feeds, *(["--state=s*=s*_next"] if seed % 4 else []))
        for name, value in expected.items():
            np.testing.assert_array_equal(actual[name], value, f"seed {seed}, {name}")


ADDING = """body = b (int64 i, bool c, float[2,3] s) => (bool d, float[2,3] t)
    { d = Identity(c)  t = Add(s, x) }"""
STACKING = """body = b (int64 i, bool c, float[2,3] s) => (bool d, float[2,3] t, int64 u)
    { d = Identity(c)  t = Add(s, x)  u = Mul(i, i) }"""

# name: (model, the inputs beside x for each run)
CASES = {
    "sums of bytes that both branches cast": (
        """(float[2,3] x, bool c) => (float[2,2] y) <int8[3,2] w = {1, 2, 3, -4, 5, 6}> {
           p = Abs(x)  u = Cast<to=2>(p)  s = MatMulInteger(u, w)
           y = If<then_branch = t () => (float[2,2] a) { f = Cast<to=1>(s)  a = Neg(f) },
                  else_branch = e () => (float[2,2] b) { h = Cast<to=1>(s)  b = Abs(h) }>(c) }""",
        [{"c": True}, {"c": False}],
    ),
    "codes that both branches dequantise": (
        """(float[2,3] x, bool c) => (float[2,3] y) <float s = {0.5}, int8 z = {0}> {
           q = QuantizeLinear(x, s, z)  y = If<
           then_branch = t () => (float[2,3] a) { f = DequantizeLinear(q, s, z)  a = Neg(f) },
           else_branch = e () => (float[2,3] b) { h = DequantizeLinear(q, s, z)  b = Abs(h) }>(c)
           }""",
        [{"c": True}, {"c": False}],
    ),
    "codes that a loop of no turns dequantises": (
        """(float[2,3] x, int64 n) => (float[2,3] y) <float s = {0.5}, int8 z = {0}> {
           q = QuantizeLinear(x, s, z)
           l = Loop<body = b (int64 i, bool c, float[2,3] a) => (bool d, float[2,3] t)
               { d = Identity(c)  f = DequantizeLinear(q, s, z)  t = Add(a, f) }>(n, , x)
           h = DequantizeLinear(q, s, z)  y = Add(l, h) }""",
        [{"n": 0}, {"n": 2}],
    ),
    "a branch on an input": (
        """(float[2,3] x, bool[1] c) => (float[2,3] y) { y = If<
           then_branch = t () => (float[2,3] a) { a = Relu(x) },
           else_branch = e () => (float[2,3] b) { b = Neg(x) }>(c) }""",
        [{"c": [True]}, {"c": [False]}],
    ),
    "a condition that is an output too": (
        """(float[2,3] x, int64 n) => (bool c, float[2,3] y) <int64 two = {2}> { c = Less(n, two)
           y = If<then_branch = t () => (float[2,3] a) { a = Relu(x) },
                  else_branch = e () => (float[2,3] b) { b = Neg(x) }>(c) }""",
        [{"n": 1}, {"n": 2}],
    ),
    "a bad index in the branch that is left out": (
        """(float[2,3] x, int64 n) => (float[3] y) <int64 two = {2}, int64 zero = {0}> {
           c = Less(n, two)
           y = If<then_branch = t () => (float[3] a) { a = Gather(x, n) },
                  else_branch = e () => (float[3] b) { b = Gather(x, zero) }>(c) }""",
        [{"n": 1}, {"n": 7}],
    ),
    "a count and a condition": (
        f"(float[2,3] x, int64 n, bool go) => (float[2,3] y) {{ y = Loop<{ADDING}>(n, go, x) }}",
        [{"n": n, "go": go} for n in (-1, 0, 1, 300) for go in (False, True)],
    ),
    "a count alone": (
        f"(float[2,3] x, int64[1] n) => (float[2,3] y) {{ y = Loop<{ADDING}>(n, , x) }}",
        [{"n": [3]}],
    ),
    "a count alone, and a body that stops early": (
        """(float[2,3] x, int64 n) => (float[2,3] y) <int64 two = {2}> {
           y = Loop<body = b (int64 i, bool c, float[2,3] s) => (bool d, float[2,3] t)
               { d = Less(i, two)  t = Add(s, x) }>(n, , x) }""",
        [{"n": 9}],
    ),
    "PyTorch's while": (
        """(float[2,3] x, float top) => (float[2,3] y, int64 steps)
           <int64 most = {9223372036854775807}, int64 zero = {0}, int64 one = {1}> {
           m = ReduceMax<keepdims=0>(x)  go = Less(m, top)
           y, steps = Loop<body = b (int64 i, bool c, float[2,3] s, int64 k)
               => (bool d, float[2,3] t, int64 l) {
               t = Add(s, s)  l = Add(k, one)  n = ReduceMax<keepdims=0>(t)  d = Less(n, top)
           }>(most, go, x, zero) }""",
        [{"top": np.float32(top)} for top in (0, 6, 1000)],
    ),
    "PyTorch's for, over rows": (
        """(float[2,3] x, float[3,3] w) => (float[3] y) <int64 zero = {0}, bool go = {1}> {
           shape = Shape(x)  n = Gather(shape, zero)  first = Gather(x, zero)
           y = Loop<body = b (int64 i, bool c, float[3] h) => (bool d, float[3] t) {
               row = Gather(x, i)  p = MatMul(h, w)  q = Add(p, row)  t = Tanh(q)  d = Identity(go)
           }>(n, go, first) }""",
        [{"w": np.float32(np.arange(9).reshape(3, 3) / 20)}],
    ),
    "scan outputs": (
        f"""(float[2,3] x) => (float[2,3] y, int64[5] z) <int64 n = {{5}}>
            {{ y, z = Loop<{STACKING}>(n, , x) }}""",
        [{}],
    ),
    "no turn": (
        f"""(float[2,3] x) => (float[2,3] y, int64[0] z) <int64 n = {{0}}>
            {{ y, z = Loop<{STACKING}>(n, , x) }}""",
        [{}],
    ),
    "a turn that is a vector, and a name that hides a weight": (
        """(float[2,3] x) => (int64[3,1] z, int64 m) <int64 n = {3}, bool go = {1}> {
           z = Loop<body = b (int64[1] n, bool c) => (bool d, int64[1] u)
               { d = Identity(c)  u = Neg(n) }>(n, go)
           m = Neg(n) }""",
        [{}],
    ),
    "an empty tensor that is carried": (
        """(float[2,3] x, int64 n) => (float[2,3] y, float[0] z) <float[0] none = {}> {
           y, z = Loop<body = b (int64 i, bool c, float[2,3] s, float[0] e)
               => (bool d, float[2,3] t, float[0] f)
               { d = Identity(c)  t = Add(s, x)  f = Neg(e) }>(n, , x, none) }""",
        [{"n": 2}],
    ),
    "a scan of two inputs": (
        """(float[2,3] x, float[3,2] z) => (float[2] last, float[2,3] y) <float[2] s = {1, 2}> {
           last, y = Scan<num_scan_inputs=2, scan_input_axes=[1, 0], scan_input_directions=[0, 1],
               scan_output_axes=[-1], scan_output_directions=[1],
               body = b (float[2] a, float[2] p, float[2] q) => (float[2] t, float[2] u)
               { u = Mul(a, p)  t = Sub(u, q) }>(s, x, z) }""",
        [{"z": X.T + 1}],
    ),
    "a loop in a function that is called twice": (
        f"""(float[2,3] x, int64 n) => (float[2,3] y) {{ a = own.F(x, n)  y = own.F(a, n) }}
            <domain: "own", opset_import: ["" : 18]>
            F (x, n) => (o) {{ o = Loop<{ADDING}>(n, , x) }}""",
        [{"n": 3}],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_against_onnx_runtime(case):
    text, runs = CASES[case]
    save(text)
    for feeds in runs:
        compare({"x": X, **feeds})


def test_a_body_may_use_what_a_later_node_computes():
    text = "(float[2,3] w, int64 n) => (float[2,3] y) {{ y = Loop<{}>(n, , w)  x = Neg(w) }}"
    save(text.format(ADDING))
    np.testing.assert_array_equal(results({"w": X, "n": 3})["y"], -2 * X)
    assert opcodes().index("elementwise") < opcodes().index("if")
    assert "Neg" not in code().split("\nif ")[1]


def test_a_product_from_before_a_loop_stays_there():
    save(
        f"""(float[2,2] p, float[2,3] q, int64 n) => (float[2,3] y)
            {{ x = MatMul(p, q)  y = Loop<{ADDING}>(n, , q) }}"""
    )
    assert opcodes().index("matmul") < opcodes().index("if")


def test_a_division_that_reaches_a_floor_in_the_next_turn_stays_one():
    save(
        """(float[1,1] x, int64 n) => (float[1,1] y, float[1,1] z)
           <float[1,1] w = {82}, float k = {41}> {
           y, z = Loop<body = b (int64 i, bool c, float[1,1] s, float[1,1] f)
               => (bool d, float[1,1] t, float[1,1] g)
               { d = Identity(c)  g = Floor(s)  p = MatMul(x, w)  t = Div(p, k) }>(n, , x, x) }"""
    )
    assert results({"x": np.float32([[1]]), "n": 2})["z"] == 2


def test_a_loop_of_no_turns_is_folded():
    save(f"(float[2,3] x) => (float[] y) <int64 n = {{0}}> {{ y = Loop<{ADDING}>(n, , x) }}")
    assert opcodes() == ["copy"]


def test_a_scan_of_nothing_gives_its_first_state():
    save(
        """(float[2] s, float[N,2] x) => (float[] last, float[] y) { last, y = Scan<
           num_scan_inputs=1, body = b (float[2] a, float[2] r) => (float[2] t, float[2] u)
           { t = Add(a, r)  u = Neg(t) }>(s, x) }"""
    )
    given = results({"s": np.float32([1, 2]), "x": np.zeros((0, 2), "f")})
    assert (given["last"].tolist(), given["y"].shape) == ([1, 2], (0, 2))


def test_sequences_that_fill_up_take_memory_in_proportion():
    """A copy of each at every turn would pass the limit on what the compiler may make."""

    def each(text):
        return " ".join(text.format(k) for k in range(17)).rstrip(",")

    save(
        f"""(float[1] x) => ({each("int64 n{},")}) <int64 turns = {{4096}}> {{
            {each("e{} = SequenceEmpty()")}
            {each("s{},")} = Loop<body = b (int64 i, bool c, {each("seq(float[1]) a{},")})
                => (bool d, {each("seq(float[1]) b{},")})
                {{ d = Identity(c)  {each("b{0} = SequenceInsert(a{0}, x)")} }}
                >(turns, , {each("e{},")})
            {each("n{0} = SequenceLength(s{0})")} }}"""
    )
    assert list(results({"x": np.float32([1])}).values()) == [4096] * 17


@pytest.mark.parametrize("length", range(1, 6))
def test_sequences_that_grow_from_the_same_one_stay_apart(length):
    save(
        f"""(float[{length}] x, float[1] p, float[1] q) => (float[] y, float[] z, float[] w)
            <int64 first = {{0}}> {{
            s = SplitToSequence(x)  a = SequenceInsert(s, p)  b = SequenceInsert(s, q)
            c = SequenceInsert(a, q, first)  d = SequenceInsert(a, p)  e = SequenceInsert(b, q)
            y = ConcatFromSequence<axis=0>(c)  z = ConcatFromSequence<axis=0>(d)
            w = ConcatFromSequence<axis=0>(e) }}"""
    )
    compare({"x": np.arange(length, dtype="f"), "p": np.float32([-1]), "q": np.float32([-2])})


def test_the_search_for_inputs_that_decide_shapes_stays_within_a_sequence():
    save(
        """(float[6] x, int64[2] p, int64[1] a) => (float[] y, float[] z) <int64 zero = {0}> {
           s = SequenceConstruct(a)  y = Reshape(x, p)
           t = SequenceAt(s, zero)  z = Reshape(x, t) }"""
    )
    result = run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff", check=False)
    assert result.returncode == 1 and re.fullmatch(r"vneuron: .*'p'.*\n", result.stderr), result


ENDLESS = f"""(float[2,3] x, bool go) => (float[2,3] y) {{ y = Loop<{ADDING}>("", go, x) }}"""


def test_an_endless_loop_meets_the_timeout():
    save(ENDLESS)
    np.savez("in.npz", x=X, go=True)
    result = run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "in.npz", "--timeout=1", check=False)
    assert result.returncode == 1
    assert re.search("timed out|timeout", result.stderr), result.stderr


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as file:
        return sum(map(int, file.read().rsplit(")", 1)[1].split()[11:13])) / os.sysconf(
            "SC_CLK_TCK"
        )


def test_an_endless_loop_ends_on_an_interrupt():
    save(ENDLESS)
    np.savez("in.npz", x=X, go=True)
    command = [SANITIZED_VNEURON, "run", "m.onnx", "-i", "in.npz", "--timeout=600"]
    with subprocess.Popen(["env", "--default-signal=INT", *command]) as process:
        try:
            while process.poll() is None and cpu_seconds(process.pid) < 0.5:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()


# Refusals

# name: (model, arrays, what it says)
FROZEN = {
    "scan outputs of a count that is an input": (
        f"""(float[2,3] x, int64 n, bool go) => (float[2,3] y, int64[?] z)
            {{ y, z = Loop<{STACKING}>(n, go, x) }}""",
        {"x": X, "n": 3, "go": True},
        "each turn: its input 'n' .* with --const n=FILE.npy --const go=FILE.npy$",
    ),
    "a branch that decides a shape": (
        """(float[2,3] x, bool c) => (float[?,?] y) <int64[2] p = {3, 2}, int64[2] q = {1, 6}> {
           s = If<then_branch = t () => (int64[2] a) { a = Identity(p) },
                  else_branch = e () => (int64[2] b) { b = Identity(q) }>(c)
           y = Reshape(x, s) }""",
        {"x": X, "c": False},
        "with --const c=FILE.npy$",
    ),
    "a branch that cannot be compiled": (
        """(float[2,3] x, bool c) => (float[2,3] y) { y = If<
           then_branch = t () => (float[2,3] a) { a = Neg(x) },
           else_branch = e () => (float[2,3] b) { n = Cast<to=8>(x)  b = Abs(x) }>(c) }""",
        {"x": X, "c": True},
        "string.*; a branch that is not needed is left out .* with --const c=FILE.npy$",
    ),
}


@pytest.mark.parametrize("case", FROZEN)
def test_freezing_what_is_advised_is_enough(case):
    text, arrays, says = FROZEN[case]
    save(text)
    message = refusal("inspect", "m.onnx")
    assert re.search(says, message)
    compare(arrays, *pasted(message[message.rindex(";") :], arrays))


def looping(nodes, outputs="float[] t", results="y", limit="n"):
    return f"""(float[2,3] x, int64 m) => (float[] y) <int64 n = {{2}}, int64[1] zero = {{0}}> {{
        {results} = Loop<body = b (int64 i, bool c, float[] s) => (bool d, {outputs})
        {{ {nodes} }}>({limit}, , x) }}"""


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (
            looping("d = Identity(c)  t = Concat<axis=0>(s, x)", limit="m"),
            "'y' enters a turn as 2x3 and leaves it as 4x3, .*; give it its final shape.*run'",
        ),
        (
            looping("d = Identity(c)  t = Cast<to=7>(s)"),
            "'y' enters a turn as float32 and leaves it as int64",
        ),
        (
            looping("d = Less(i, m)  t = Neg(s)  u = Abs(s)", "float[] t, float[] u", "y, z"),
            "'z' has a row for each turn, .*; carry a tensor of the greatest length",
        ),
        (
            looping("d = Identity(c)  e = Unsqueeze(i, zero)  t = Slice(x, zero, e)", limit="m"),
            "Slice 't': its input 'e' .*; that depends on the turns of Loop 'y', .*; index with",
        ),
        (looping("d = Less(s, s)  t = Neg(s)"), "its body's condition must be one number"),
        (looping("d = Identity(c)  t = Neg(s)", results="y, z"), "has 3 inputs and 2 outputs"),
        (looping("d = Identity(c)  t = Neg(s)", limit="x"), "its trip count must be one number"),
    ],
)
def test_what_no_option_mends_is_refused_without_one(text, says):
    save(text)
    message = refusal("inspect", "m.onnx")
    assert re.search(says, message)
    assert "--const" not in message


def test_a_zero_that_a_subgraph_computes_with_may_mean_any_size():
    save(
        """(float[0] past, float[2] x, bool c) => (float[] y, float[] z) {
           y = Concat<axis=0>(past, x)
           z = If<then_branch = t () => (float[] a) { a = Neg(past) },
                  else_branch = e () => (float[] b) { b = Abs(past) }>(c) }"""
    )
    assert refusal("inspect", "m.onnx").endswith("--shape past=A")


# State

ROWS = "float[64,8] s, int64[1,1] i, float[1,8] u"

# name: (inputs, nodes, the opcodes that are left beside those that find positions)
IN_PLACE = {
    "a step of descent": (
        "float[64,8] s, float[64,8] g, float rate",
        "d = Mul(rate, g)  t = Sub(s, d)  y = Neg(t)",
        ["elementwise"] * 3,
    ),
    "two scatters": (
        ROWS,
        'a = ScatterND(s, i, u)  t = ScatterND<reduction="add">(a, i, u)  y = Gather(t, i)',
        [*["gather", "elementwise", "scatter"] * 2, "gather"],
    ),
    "elements": (
        "float[64,8] s, int64[1,8] i, float[1,8] u",
        "y = Gather(s, i)  t = ScatterElements(s, i, u)",
        ["gather", "scatter"],
    ),
    "a cache": (
        "float[1,64,8] s, int64[1] i, float[1,1,8] u",
        "t = TensorScatter(s, u, i)  y = Neg(u)",
        ["elementwise", "scatter", "elementwise"],
    ),
    "nothing": ("float[64,8] s, float u", "t = Identity(s)  y = Neg(u)", ["elementwise"]),
}


@pytest.mark.parametrize("case", IN_PLACE)
def test_state_is_not_copied(case):
    inputs, nodes, expected = IN_PLACE[case]
    save(f"({inputs}) => (float[] t, float[] y) {{ {nodes} }}", opset=24)
    assert opcodes("--state=s=t") == expected


def test_a_loop_changes_state_in_place():
    save(
        """(float[64,8] s, int64 n, float[1,8] u) => (float[] t) <int64[2] cell = {1, 1}> {
           t = Loop<body = b (int64 i, bool c, float[64,8] a) => (bool d, float[64,8] e)
           { d = Identity(c)  p = Reshape(i, cell)  e = ScatterND(a, p, u) }>(n, , s) }"""
    )
    assert "[512]" not in code("--state=s=t")
    compare({"s": np.zeros((64, 8), "f"), "n": 5, "u": np.ones((1, 8), "f")}, "--state=s=t")


def test_a_long_chain_of_scatters_stays_in_place():
    count = 20000
    nodes = " ".join(f"s{k + 1} = ScatterElements(s{k}, i, u)" for k in range(count))
    save(f"(float[64] s0, int64[1] i, float[1] u) => (float[] s{count}) {{ {nodes} }}")
    assert opcodes(f"--state=s0=s{count}") == ["scatter"] * count
