# SPDX-License-Identifier: MIT
"""Sizes that depend on the data, sequences, and loops whose shapes change."""

import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from advice import refusal, save
from graphs import Cases, assert_matches, check
from linked import python
from support import SANITIZED_VNEURON, VNEURON, eventually, run

cases = Cases()


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def few(g, *shape, dtype="int64"):
    return g.input(g.values(*shape, dtype="int64").astype(dtype))


def suppressed(g, *settings, **attributes):
    boxes = g.x(2, 60, 4, low=0.2 * bool(attributes), high=1)
    return g.NonMaxSuppression(boxes, g.x(2, 3, 60), *settings, **attributes)


def twice(g):
    x = g.Exp(g.x(40))
    large = g.Compress(x, g.Greater(x, 1.0))
    return g.Add(g.ReduceSum(x), g.Compress(large, g.Less(large, 3.0))), g.Neg(x)


def counted(g):
    length = g.ReduceSum(g.Abs(few(g, 5)), keepdims=0)
    return g.Range(0, length, 1), g.Expand(g.x(1), g.Unsqueeze(length, [0]))


cases.each(
    "NonZero", lambda g, shape: g.NonZero(few(g, *shape, dtype="f")), vector=[9], cube=[3, 4, 5]
)
cases.add("NonZero-none", lambda g: g.Neg(g.NonZero(g.Greater(g.x(3, 4), 5.0))))
cases.add("Compress", lambda g: g.Compress(g.x(3, 9), g.x(7, dtype="bool"), axis=-1))
cases.add("Compress-flat", lambda g: g.Compress(g.x(3, 3), g.x(9, dtype="bool")))
for order in (0, 1):
    cases.each(
        f"Unique-{order}",
        lambda g, dtype, order=order: g.Unique(few(g, 4, 5, dtype=dtype), sorted=order, outputs=4),
        reals="f",
        integers="int64",
    )
    cases.add(
        f"Unique-{order}-rows",
        lambda g, order=order: g.Unique(few(g, 2, 50), axis=1, sorted=order, outputs=4),
    )
cases.add("NonMaxSuppression", lambda g: suppressed(g, [9], [0.2], [0.5]))
cases.add("NonMaxSuppression-all", lambda g: suppressed(g, [2**63 - 1], [0.5]))
cases.add("NonMaxSuppression-centres", lambda g: suppressed(g, [9], [0.1], center_point_box=1))
cases.add("NonMaxSuppression-none", suppressed)
cases.add("twice", twice)
cases.add("counted", counted)
cases.add("TopK", lambda g: g.TopK(g.x(9), g.input([4]), outputs=2))


@pytest.mark.parametrize("constant", [False, True], ids=["run", "folded"])
@pytest.mark.parametrize("name", cases)
def test_matches_onnx_runtime(tmp_path, name, constant):
    path = check(tmp_path, *cases[name], constant)
    assert (run(SANITIZED_VNEURON, "inspect", path, check=False).returncode == 0) == constant


LOOP = "Loop<body = b (int64 i, bool c, %s) => (bool d, %s) { %s }>"
ZERO = "<float zero = {0}, int64[1] first = {0}, int64 three = {3}, int64[1] one = {1}>"
POSITIVE = "m = Greater(x, zero)  p = Compress(x, m)"
SUM = "t = ReduceSum<keepdims=0>(x)  g = Greater(t, zero)"
# Those that vneuron compile takes too, and the others. Each has the input x, and the output y.
STATIC = {
    "split and joined": """s = SplitToSequence<keepdims=0>(x)  n = SequenceLength(s)
        a = SequenceAt(s, three)  e = SequenceErase(s)  i = SequenceInsert(e, a, three)
        y = ConcatFromSequence<axis=0, new_axis=1>(i)""",
    "mapped": """s = SplitToSequence(x, three)
        m = SequenceMap<body = b (float[] i) => (float[] o) { o = Mul(i, i) }>(s)
        y = ConcatFromSequence<axis=0>(m)""",
    "optional": """o = Optional(x)  h = OptionalHasElement(o)
        y = If<then_branch = t () => (float[] a) { a = OptionalGetElement(o) },
               else_branch = e () => (float[] b) { b = Neg(x) }>(h)""",
    "a list that a loop fills": "e = SequenceEmpty()  s = "
    + LOOP
    % (
        "seq(float[]) l",
        "seq(float[]) k",
        "d = Identity(c)  f = Cast<to=1>(i)  v = Mul(x, f)  k = SequenceInsert(l, v)",
    )
    + "(three, , e)  y = ConcatFromSequence<axis=0>(s)",
    "a tensor that grows": "y = "
    + LOOP % ("float[] a", "float[] z", "d = Identity(c)  z = Concat<axis=0>(a, x)")
    + "(three, , x)",
    "a slice by the turn": "w, y = "
    + LOOP
    % (
        "float[] a",
        "float[] z, float r",
        "d = Identity(c)  z = Neg(a)  u = Unsqueeze(i, first)  v = Add(u, one)"
        "  q = Slice(a, first, v)  r = ReduceSum<keepdims=0>(q)",
    )
    + "(three, , x)",
    "a size that a loop of constants gives": "n = "
    + LOOP % ("int64[1] a", "int64[1] z", "d = Identity(c)  z = Add(a, one)")
    + "(three, , one)  y = Slice(x, first, n)",
}
DYNAMIC = {
    "branches of two shapes": SUM
    + """  y = If<then_branch = t () => (float[] a) { a = Slice(x, first, one) },
                  else_branch = e () => (float[] b) { b = Neg(x) }>(g)""",
    "a cut in a branch": SUM
    + f"""  y = If<then_branch = t () => (float[] p) {{ {POSITIVE} }},
                   else_branch = e () => (float[] b) {{ b = Neg(x) }}>(g)""",
    "a branch after a cut": f"""k = Exp(x)  {POSITIVE}  {SUM}
        y = If<then_branch = t () => (float[] a) {{ a = Concat<axis=0>(p, k) }},
               else_branch = e () => (float[] b) {{ b = Concat<axis=0>(k, p) }}>(g)""",
    "a loop before a cut": "k = "
    + LOOP % ("float[] a", "float[] z", "d = Identity(c)  z = Add(a, x)")
    + f"(three, , x)  {POSITIVE}  y = Concat<axis=0>(k, p)",
    "a cut in each turn": "y = "
    + LOOP
    % (
        "float[] a",
        "float[] z",
        "d = Identity(c)  e = ReduceMin(a)  m = Greater(a, e)  z = Compress(a, m)",
    )
    + "(three, , x)",
    "a row for each of some turns": f"{POSITIVE}  s = Size(p)  w, y = "
    + LOOP
    % (
        "float[] a",
        "float[] z, float[] r",
        "z = Add(a, a)  r = Neg(a)  e = ReduceMax<keepdims=0>(z)"
        "  l = Cast<to=1>(three)  d = Less(e, l)",
    )
    + "(s, , x)",
    "a sequence across a cut": f"""k = Exp(x)  s = SequenceConstruct(k, x)  {POSITIVE}
        l = SequenceInsert(s, p)  y = ConcatFromSequence<axis=0>(l)""",
}


def model_text(body):
    return f"(float[6] x) => (float[] y) {ZERO} {{ {body} }}"


def save_body(body):
    save(model_text(body))


@pytest.mark.parametrize("name", STATIC | DYNAMIC)
def test_control_flow(name):
    save_body((STATIC | DYNAMIC)[name])
    session = onnxruntime.InferenceSession("m.onnx")
    for x in np.float32([[0.5, -1, 0.25, 0.75, -0.125, 0], [-3, 0.125, -2, 0.25, -1, 0.375]]):
        np.save("x.npy", x)
        run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "x.npy", "-o", "y.npy")
        assert_matches(np.load("y.npy"), session.run(None, {"x": x})[0], name)
    assert (run(SANITIZED_VNEURON, "inspect", "m.onnx", check=False).returncode == 0) == (
        name in STATIC
    )


def test_compile_refuses_and_names_the_way():
    save_body(f"{POSITIVE}  y = Neg(p)")
    message = refusal("compile", "m.onnx", "-o", "m.vneff")
    assert "Compress 'p'" in message
    assert "'vneuron run' and vneuron.Model" in message


def test_a_pipeline_is_not_sent_that_way():
    save_body(f"{POSITIVE}  y = Neg(p)")
    assert "split the model" in refusal("compile", "m.onnx", "-o", "m.vneff", "--cores=2")


def test_run_says_once_that_the_host_has_worked():
    save_body(DYNAMIC["a cut in each turn"])
    np.save("x.npy", np.arange(6, dtype="f"))
    (notice,) = run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "x.npy").stderr.splitlines()
    assert "The host works out" in notice


@pytest.mark.parametrize("length", [2**28, 2**40, 2**63 - 1])
@pytest.mark.parametrize("node", ["Range(z, n, o)", "Expand(n, v)"])
def test_a_size_past_the_limits_takes_no_memory(node, length):
    save(f"""(int64[1] x) => (int64[] y) <int64 z = {{0}}, int64 o = {{1}}, int64[1] k = {{16}}> {{
        n = ReduceSum<keepdims=0>(x)  v = Concat<axis=0>(x, k)  y = {node} }}""")
    np.save("x.npy", np.array([length]))
    limited = "ulimit -v 2000000; exec $0 run m.onnx -i x.npy"
    result = run("sh", "-c", limited, VNEURON, check=False)
    assert result.returncode == 1
    assert re.search("limit|too large|may take", result.stderr.splitlines()[-1])


@pytest.mark.parametrize(
    ("findings", "cause"),
    [
        ("0", "pairs"),
        ("xy", "pairs"),
        ("0100", "within a part"),
        ("01" + "00" * 15, "more findings"),
        ("ff" * 8, "negative"),
    ],
)
def test_findings_that_do_not_fit(findings, cause):
    save_body(f"{POSITIVE}  y = Neg(p)")
    assert cause in refusal("compile", "m.onnx", "-o", "m.vneff", f"--findings={findings}")


THREE_PARTS = f"{POSITIVE}  e = ReduceMin(p)  n = Greater(p, e)  q = Compress(p, n)  y = Neg(q)"


@contextmanager
def staying_compiler():
    save_body(THREE_PARTS)
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    command = [SANITIZED_VNEURON, "compile", "m.onnx", "--json", "-o0", f"--stay={theirs.fileno()}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with theirs, subprocess.Popen(command, pass_fds=[theirs.fileno()], **pipes) as process, ours:
        assert json.loads(process.stdout.readline())["stays"]
        yield process, ours


def test_a_compiler_that_stays_gives_the_bytes_of_one_that_starts_anew():
    findings = [np.int64(length).tobytes() for length in (4, 3)]
    with staying_compiler() as (process, channel):
        for part, finding in enumerate(findings, 1):
            with open(f"{part}", "wb") as output:
                socket.send_fds(channel, [b"F", finding], [output.fileno()])
            assert ("stays" in json.loads(process.stdout.readline())) == (part == 1)
        assert process.wait() == 0
    for part in range(3):
        so_far = b"".join(findings[:part]).hex()
        run(VNEURON, "compile", "m.onnx", "--lend", f"--findings={so_far}", "-o", "anew")
        assert Path(f"{part}").read_bytes() == Path("anew").read_bytes()


def test_its_child_ends_with_it():
    os.mkfifo("unread")
    save_body(THREE_PARTS)
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    command = [VNEURON, "compile", "m.onnx", "-o", "unread", f"--stay={theirs.fileno()}"]
    with ours, subprocess.Popen(command, pass_fds=[theirs.fileno()]) as process:
        theirs.close()
        eventually(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text)
        process.kill()
        # The child has the other end too.
        ours.settimeout(60)
        assert ours.recv(1) == b""


def test_it_leaves_when_its_socket_is_closed():
    with staying_compiler() as (process, channel):
        channel.close()
        assert (process.wait(), process.stdout.read()) == (0, b"")


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([b"X"], "not B or F"),
        ([b"F\4"], "within a part"),
        ([b"F" + bytes(40_000)], "pass fewer"),
        ([b"B", b"F" + bytes(8)], "is empty"),
    ],
)
def test_it_refuses_what_makes_no_sense(messages, cause):
    with staying_compiler() as (process, channel), open("empty", "w+b") as file:
        for message in messages:
            socket.send_fds(channel, [message], [file.fileno()])
        assert cause in json.loads(process.stdout.readline())["error"]["message"]
        assert process.wait() > 0


def test_python_starts_one_compiler_for_a_call_and_leaves_none(package):
    save_body(THREE_PARTS)
    code = """
import os, sys
model, started = vneuron.Model("m.onnx"), []
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and started.append(1))
for x in ([1, 2, 3, 0, 0, 0], [1, 2, 3, 4, 0, 0], [5, 5, 5, 6, 7, 0], [1, 1, 1, 1, 1, 1]):
    x = np.float32(x)
    assert np.array_equal(model(x), -x[x > x[x > 0].min()])
print(len(started), open(f"/proc/self/task/{os.getpid()}/children").read().split())
"""
    assert python(code, env=package).stdout == "4 []\n"


def test_python_compiles_for_each_size_once_and_keeps_one_copy_of_the_weights(package):
    save("""(float[6] x) => (float[] y) <float zero = {0}, int64[2] column = {-1, 1}> {
        m = Greater(x, zero)  p = Compress(x, m)  r = Reshape(p, column)
        h = MatMul(r, v)  y = MatMul(h, w) }""")
    model, random = onnx.load("m.onnx"), np.random.default_rng(0)
    for name, shape in {"v": (1, 1024), "w": (1024, 1024)}.items():
        np.save(name, weights := random.normal(size=shape).astype("f"))
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, "m.onnx")
    code = """
import json, warnings
row = np.load("v.npy") @ np.load("w.npy")

def call(model, *x):
    x = np.float32([*x, *[0] * (6 - len(x))])
    np.testing.assert_allclose(model(x), x[x > 0, None] * row, atol=1e-2)
    return vneuron.devices()[0].memory_used

with warnings.catch_warnings(record=True) as notices, vneuron.Model("m.onnx") as model:
    warnings.simplefilter("always")
    used = [call(model, 1, 2), call(model, 1, -2, 3, 4), call(model), call(model, 5)]
vneuron._compiler.Source.compile = None
call(vneuron.Model("m.onnx"), -1, 7, 0, 9)
print(json.dumps([used, [[each.category.__name__, each.filename] for each in notices]]))
"""
    used, notices = json.loads(python(code, env=package).stdout)
    assert used[-1] < used[0] + (1 << 20)
    assert notices == [["Notice", "<string>"]]


def test_python_is_not_held_up_by_a_compiler_with_much_to_say(package):
    names = [f"{'c' * 100}{number}" for number in range(600)]
    ports = ", ".join(f"float[1] {name}" for name in names)
    save(f"(float[1] x, {ports}) => (float[] y) {{ y = Sum(x, {', '.join(names)}) }}")
    code = f"print(vneuron.Model('m.onnx', constants=dict.fromkeys({names}, np.ones(1)))([1.0]))"
    assert python(code, env=package, timeout=120).stdout == "[601.]\n"


def test_python_gives_lists_and_declared_types(package):
    save("""(uint64[3] x) => (seq(uint64[]) s, seq(float[]) e, double[3] d) {
        s = SequenceConstruct(x, x)  e = SequenceEmpty()  d = Cast<to=11>(x) }""")
    code = """
s, e, d = vneuron.Model("m.onnx")(np.uint64([1, 2, 2**63]))
print([item.tolist() for item in s], e, d.dtype, d[2] == 2**63)
"""
    assert python(code, env=package).stdout == f"{[[1, 2, 2**63]] * 2} [] float64 True\n"
