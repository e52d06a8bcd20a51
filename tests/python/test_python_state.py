# SPDX-License-Identifier: MIT
"""State in Python: it is shared by all shapes, and never lost in silence."""

import errno
import gc
import importlib
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

from flows import Flow
from support import VNEURON, eventually, run

PAIRS = {"past.*": "present.*"}
X = np.float32([[1, 2, 3]])
SUMS = """
(float[rows,width] x, float[width] "past.sum", int64 "past.calls")
    => (float[width] y, int64 "present.calls", float[width] "present.sum")
<int64[1] axes = {0}, int64 one = {1}> {
    part = ReduceSum<keepdims = 0>(x, axes)
    "present.sum" = Add("past.sum", part)
    "present.calls" = Add("past.calls", one)
    y = Neg("present.sum")
}"""
CACHES = """
(float[batch,1] x, float[batch,length] "past.a", float[batch,length] "past.b")
    => (float[batch,length] "present.a", float[batch,length] "present.b") {
    "present.a" = Add("past.a", x)
    "present.b" = Sub("past.b", x)
}"""


@pytest.fixture
def vneuron(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("VNEURON_CACHE", str(tmp_path / "cache"))
    save(SUMS)
    package = importlib.import_module("vneuron")
    yield package
    gc.collect()
    assert not any(device.holders for device in package.devices())


def save(text):
    header = '<ir_version: 8, opset_import: ["": 17]> test '
    onnx.save(onnx.parser.parse_model(header + text), "m.onnx")


def tool(command):
    return run(VNEURON, *command.split()).stdout


def contents(model):
    return {name: array.tolist() for name, array in model.state.items()}


def after(calls):
    return {"past.sum": (calls * X[0]).tolist(), "past.calls": calls}


def test_random_branches_and_loops_carry_it_from_call_to_call(vneuron):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    for seed in range(20):
        flow = Flow(seed)
        onnx.save(flow.model, "m.onnx")
        session = onnxruntime.InferenceSession("m.onnx", options)
        names = [port.name for port in session.get_outputs()]
        state = {name: np.zeros_like(x) for name, x in flow.feeds.items() if name[0] == "s"}
        with vneuron.Model("m.onnx", state={"s*": "s*_next"}) as model:
            for _ in range(4):
                feeds = {"x": flow.square(), "y": flow.square()}
                expected = dict(zip(names, session.run(names, feeds | state), strict=True))
                state = {name: expected.pop(f"{name}_next") for name in state}
                np.testing.assert_equal(model.run(feeds), expected, f"seed {seed}")
            np.testing.assert_equal(dict(model.state), state, f"seed {seed}")


@pytest.mark.parametrize("compiled", [False, True])
def test_all_shapes_renew_it(vneuron, compiled):
    tool("compile m.onnx -o m.vneff --dim rows=1,2 --dim width=3 --state past.*=present.*")
    model = vneuron.Model("m.vneff") if compiled else vneuron.Model("m.onnx", state=PAIRS)
    assert ([port.name for port in model.inputs], model.outputs) == (["x"], ("y",))
    assert model.state["past.calls"] == 0
    model.state["past.calls"] = np.int32(10)
    assert model.cores == ()
    results = [model(x).tolist() for x in (X, X.repeat(2, 0), X)]
    assert results == [(-count * X[0]).tolist() for count in (1, 3, 4)]
    assert contents(model) == {"past.sum": [4, 8, 12], "past.calls": 13}

    array = np.arange(6, dtype=">f4")[::2]
    model.state.update({"past.sum": array})
    array[:] = 9
    model.state["past.sum"][:] = 9
    assert model(X).tolist() == [-1, -4, -7]
    model.state.clear()
    assert contents(model) == after(0)
    model(X)
    assert contents(model) == after(1)


def test_it_outlasts_the_shapes_that_are_loaded(vneuron):
    model = vneuron.Model("m.onnx", state=PAIRS)
    for rows in (*range(1, 70), 1):
        model(X.repeat(rows, 0))
    assert contents(model) == after(2416) | {"past.calls": 70}


def test_each_model_has_its_own(vneuron):
    first, second = (vneuron.Model("m.onnx", state=PAIRS, cores=0) for _ in range(2))
    first(X), first(X), second(X)
    assert (contents(first), contents(second)) == (after(2), after(1))
    state = first.state
    del first
    assert state["past.calls"] == 2


def test_mistakes(vneuron):
    model = vneuron.Model("m.onnx", state=PAIRS)
    assert "past.sum" in model.state and "x" not in model.state
    with pytest.raises(ValueError, match=r"\('width',\), and nothing has given its open sizes"):
        model.state["past.sum"]
    model(X)
    for name, value, kind, says in [
        ("sum", X[0], KeyError, r"no state 'sum'; it has \['past.sum', 'past.calls'\]"),
        ("past.sum", X, ValueError, r"given the shape \(1, 3\), and needs \('width',\)"),
        ("past.sum", X[0, :2], ValueError, r"\(2,\), and has \(3,\); call state.clear\(\)"),
        ("past.sum", np.uint8(X[0]), TypeError, "is given uint8, and needs float32"),
        ("past.calls", 0.5, ValueError, "0.5, which would be lost"),
    ]:
        with pytest.raises(kind, match=says):
            model.state[name] = value
    with pytest.raises(TypeError, match=r"has no input 'past\.sum'"):
        model.run({"x": X, "past.sum": X[0]})
    with pytest.raises(vneuron.CompileError, match="'width' is 2 in input 'x' and 3 in"):
        model(X[:, :2])
    assert contents(model) == after(1)

    with pytest.raises(ValueError, match="state runs on one core, since"):
        vneuron.Model("m.onnx", state=PAIRS, cores=[0, 1])
    tool("compile m.onnx -o m.vneff --dim rows=1 --dim width=3 --state past.*=present.*")
    with pytest.raises(ValueError, match="state runs on one core, since"):
        vneuron.Model("m.vneff", cores=[0, 1])


@pytest.mark.parametrize(
    ("path", "pairs", "says"),
    [
        ("m.onnx", {"old.*": "new.*"}, "matches no input"),
        ("m.onnx", {"past.sum": "new"}, "no output 'new'"),
        ("m.onnx", {"past.sum": "present.sum", "past.calls": "y"}, "is int64, and .* is float32"),
        ("m.onnx", PAIRS | {"past.sum": "y"}, "twice"),
        ("m.vneff", PAIRS, "compiled already; drop"),
    ],
)
def test_a_wrong_pair_is_refused_with_no_word_of_an_option(vneuron, path, pairs, says):
    tool("compile m.onnx -o m.vneff --dim rows=1 --dim width=3")
    with pytest.raises((vneuron.CompileError, ValueError), match=says) as caught:
        vneuron.Model(path, state=pairs)(X)
    assert "--" not in str(caught.value)


def test_open_sizes(vneuron):
    save(CACHES)
    model = vneuron.Model("m.onnx", state=PAIRS)
    with pytest.raises(ValueError, match=r"write an array to state\['past.a'\] first"):
        model([[1.0]])
    model.state["past.a"] = [[5.0, 6.0, 7.0]]
    model.state["past.a"] = [[5.0, 6.0]]
    assert model([[1.0]]) == ()
    assert contents(model) == {"past.a": [[6, 7]], "past.b": [[-1, -1]]}

    model.state.clear()
    model([[1.0], [2.0]])
    assert contents(model) == {"past.a": [[1, 1], [2, 2]], "past.b": [[-1, -1], [-2, -2]]}
    model.state.clear()
    model.state["past.b"] = [[9.0]]
    model([[1.0]])
    assert contents(model) == {"past.a": [[1]], "past.b": [[8]]}


def test_it_survives_detaching(vneuron):
    model = vneuron.Model("m.onnx", state=PAIRS)
    with model:
        model(X)
    assert (contents(model), vneuron.devices()[0].memory_used) == (after(1), 0)
    model(X)
    assert contents(model) == after(2)


def test_threads_call_and_read_while_another_detaches(vneuron):
    model = vneuron.Model("m.onnx", state=PAIRS)

    def work(number):
        if number % 20 == 0:
            model.detach()
        model(X.repeat(1 + number % 2, 0))
        return model.state["past.calls"]

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(work, range(200))) == 200
    assert contents(model) == after(300) | {"past.calls": 200}


@pytest.mark.parametrize(
    "command", ["fault add hang --core 0 --on 1", "fault add dma-abort --core 0", "reset --core 0"]
)
def test_it_survives_a_reset(vneuron, command):
    model, neighbour = (vneuron.Model("m.onnx", state=PAIRS, cores=0, timeout=1) for _ in range(2))
    model(X), neighbour(X)
    tool(command)
    with pytest.raises(vneuron.Error):
        model(X)
    assert contents(model) == after(1)
    model(X), neighbour(X)
    assert contents(model) == contents(neighbour) == after(2)


@pytest.mark.parametrize("remedy", ["clear", "write"])
@pytest.mark.parametrize("first_use", ["call", "read", "detach", "the remedy"])
@pytest.mark.parametrize("loss", ["unplug --device 0", "reset --core 0 --evict"])
def test_its_loss_is_told_until_it_is_mended(vneuron, loss, first_use, remedy):
    model = vneuron.Model("m.onnx", state=PAIRS)
    model(X)
    tool(loss)
    if first_use in ("call", "read"):
        with pytest.raises(vneuron.Error, match=r"lost|taken"):
            model(X) if first_use == "call" else contents(model)
    elif first_use == "detach":
        model.detach()
    tool("plug --device 0")
    if first_use != "the remedy":
        for use in (lambda: model(X), lambda: contents(model)) * 2:
            with pytest.raises(vneuron.Error, match=r"'past.sum' is lost, until you write it or"):
                use()

    if remedy == "clear":
        model.state.clear()
    else:
        model.state["past.sum"] = np.zeros(3)
        with pytest.raises(vneuron.Error, match=r"'past.calls' is lost"):
            model(X)
        model.state["past.calls"] = 0
    model(X)
    assert contents(model) == after(1)


def python(code):
    preamble = f"""
import os, vneuron
model, x = vneuron.Model("m.onnx", state={PAIRS}, timeout=120), {X.tolist()}
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-uc", preamble + code], text=True, **pipes)


def test_a_forked_child_has_it_only_if_it_was_detached(vneuron):
    code = """
model(x)
for _ in range(2):
    if not os.fork():
        try:
            print(model(x)[0])
        except vneuron.Error as error:
            print(error)
        os._exit(0)
    os.wait()
    model.detach()
print(model(x)[0])
"""
    refusal, *results = python(code).communicate()[0].splitlines()
    assert refusal.endswith("is on a core of the parent process; detach before the fork")
    assert results == ["-2.0", "-2.0"]


def test_it_survives_ctrl_c(vneuron):
    code = """
print(model(x)[0])
input()
try:
    model(x)
except KeyboardInterrupt:
    print(model(x)[0])
"""
    with python(code) as process:
        assert process.stdout.readline() == "-1.0\n"
        tool("fault add hang --core 0 --on 1")
        print(file=process.stdin, flush=True)
        eventually(lambda: "spent" in tool("fault list"))
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "-2.0\n"


LOOP = """
(float[1,3] x, bool go, float[1,3] "past.sum") => (float[1,3] y, float[1,3] "present.sum") {
    looped = Loop<body = body (int64 turn, bool on, float[1,3] a) => (bool still, float[1,3] b) {
        still = Identity(on)
        b = Add(a, x)
    }>("", go, x)
    "present.sum" = Add("past.sum", looped)
    y = Neg("present.sum")
}"""


def test_an_endless_loop_meets_the_timeout(vneuron):
    save(LOOP)
    model = vneuron.Model("m.onnx", state=PAIRS, timeout=0.5)
    for count in (1, 2):
        np.testing.assert_array_equal(model(X, False), -count * X)
        with pytest.raises(vneuron.Error) as caught:
            model(X, True)
        assert caught.value.errno == errno.ETIMEDOUT
    np.testing.assert_array_equal(model(X, False), -3 * X)


def test_ctrl_c_ends_an_endless_loop(vneuron):
    save(LOOP)
    code = """
import threading, time

def announce(start):
    while time.process_time() < start + 0.3:
        time.sleep(0.05)
    print("looping")

model(x, False)
try:
    threading.Thread(target=announce, args=[time.process_time()]).start()
    model(x, True)
except KeyboardInterrupt:
    print(model(x, False).tolist())
"""
    with python(code) as process:
        assert process.stdout.readline() == "looping\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == f"{(-2 * X).tolist()}\n"


def test_a_call_that_a_neighbours_reset_cuts_short_is_not_repeated(vneuron, monkeypatch):
    """It may have renewed the state by then."""
    execute = vneuron._replica.Replica.execute

    def cut_short(replica, *arguments):
        patch.undo()
        assert execute(replica, *arguments) == 0
        replica.core.reset()
        return -errno.ECANCELED

    with vneuron.Model("m.onnx", state=PAIRS) as model:
        with monkeypatch.context() as patch, pytest.raises(vneuron.Error):
            patch.setattr(vneuron._replica.Replica, "execute", cut_short)
            model(X)
        assert contents(model) == after(1)
