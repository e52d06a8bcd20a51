# SPDX-License-Identifier: MIT
"""The Python package, as pip installs it."""

import contextlib
import gc
import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node

from command import port, save_model
from support import DEMO_MODEL, TOP, VERSION, eventually, run

X = np.arange(6, dtype=np.float32).reshape(2, 3)
W = np.float32([1, 10, 100])


@pytest.fixture
def vneuron(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("VNEURON_CACHE", str(tmp_path / "cache"))
    save_scaling(W)
    package = importlib.import_module("vneuron")
    yield package
    gc.collect()
    assert held(package) == []


def save_scaling(weights):
    save_model(
        "m.onnx",
        [make_node("Mul", "xw", "y")],
        [port("x", ["rows", 3])],
        "y",
        [numpy_helper.from_array(weights, "w")],
    )


def held(package):
    return sorted(
        core for device in package.devices() for holder in device.holders for core in holder.cores
    )


def cached():
    return {path: path.stat().st_ino for path in Path("cache/compiled").glob("*.vneff")}


def tool(package, *arguments):
    return run(package.PREFIX / "bin/vneuron", *arguments).stdout


def python(code, **options):
    preamble = (
        "import numpy as np, vneuron\nmodel = vneuron.Model('m.onnx')\nx = np.ones((2, 3), 'f')\n"
    )
    return subprocess.Popen(
        [sys.executable, "-c", preamble + code], stdout=subprocess.PIPE, text=True, **options
    )


@pytest.mark.system
def test_the_wheel_brings_its_own_libraries_and_commands(vneuron, site):
    assert "Relu" in run(site / "bin/vneuron", "compile", "--operators").stdout
    for file in ("bin/vneuron", "lib/libnrt.so.1"):
        lines = run("ldd", vneuron.PREFIX / file).stdout.splitlines()
        foreign = {
            line.split(".")[0].strip() for line in lines if "=>" in line and str(site) not in line
        }
        assert foreign <= {"libc", "libdl", "libm", "libpthread", "libz"}
    assert vneuron.__version__ == VERSION
    assert (vneuron.PREFIX / "py.typed").exists()


@pytest.mark.full
def test_pip_installs_from_a_git_url(tmp_path):
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        tmp_path,
        f"git+file://{TOP}",
    )
    save_model(tmp_path / "m.onnx", [make_node("Neg", "x", "y")], [port("x", [1])], "y")
    code = "import vneuron; print(vneuron.Model('m.onnx')([2.0]))"
    assert (
        run(sys.executable, "-c", code, cwd=tmp_path, env={"VNEURON_CACHE": "cache"}).stdout
        == "[-2.]\n"
    )


def test_calls(vneuron):
    nodes = [make_node("Add", ["a/b", "n"], ["sum"]), make_node("Shape", ["a/b"], ["shape"])]
    save_model("two.onnx", nodes, [port("a/b", ["rows", None]), port("n", [])], ["sum", "shape"])
    model = vneuron.Model("two.onnx")
    assert model.inputs == (
        vneuron.Port("a/b", "float32", ("rows", None)),
        vneuron.Port("n", "float32", ()),
    )
    for x in (X, X.T, X.astype(">f4"), X.astype(np.float64), X[:0], [[1, 2]]):
        total, shape = model(x, n=2)
        np.testing.assert_array_equal(total, np.float32(x) + 2, strict=True)
        assert tuple(shape) == np.shape(x)
    assert list(model.run({"n": 1, "a/b": X})) == list(model.outputs) == ["sum", "shape"]


def test_a_compiled_model(vneuron):
    tool(vneuron, "compile", "m.onnx", "-o", "m.vneff", "--dim", "rows=2")
    np.testing.assert_array_equal(vneuron.Model("m.vneff")(X), X * W)
    with pytest.raises(ValueError, match=r"given the shape \(1, 3\), and needs \(2, 3\)"):
        vneuron.Model("m.vneff")(X[:1])


def test_a_model_that_has_failed_lets_go_of_its_core_without_the_collector(vneuron):
    tool(vneuron, "compile", DEMO_MODEL, "-o", "m.vneff", "--dim=batch=1", "--cores=2")
    model = vneuron.Model("m.vneff")
    gc.disable()
    try:
        with contextlib.suppress(vneuron.Error):
            model(np.zeros(model.inputs[0].shape, model.inputs[0].dtype))
        assert held(vneuron) == [0]
        del model
        assert held(vneuron) == []
    finally:
        gc.enable()


def test_a_compiled_model_with_buckets(vneuron):
    save_model("t.onnx", [make_node("Transpose", "x", "y")], [port("x", ["a", "b"])], "y")
    tool(vneuron, "compile", "t.onnx", "-o", "t.vneff", "--dim", "a=2,3", "--dim", "b=2,3")
    model = vneuron.Model("t.vneff")
    np.testing.assert_array_equal(model(X), X.T, strict=True)
    memory = vneuron.devices()[0].memory_used
    # The first has as many bytes as X.
    for x in (X.T, X[:, :2], X):
        np.testing.assert_array_equal(model(x), x.T, strict=True)
    assert vneuron.devices()[0].memory_used == memory
    for x in (X[:1], X.ravel(), np.ones([1] * 9), np.ones((0, 2**32 + 2), "f")):
        with pytest.raises(ValueError, match=r"input 'x' has the shape .* of: 2x2 \(a=2 b=2\), "):
            model(x)


@pytest.mark.parametrize(
    ("values", "named", "kind", "says"),
    [
        ((), {}, TypeError, r"needs the inputs \['x'\]"),
        ((X, X), {}, TypeError, "too many inputs"),
        ((X,), {"x": X}, TypeError, "one twice"),
        ((), {"z": X}, TypeError, r"no input 'z'; its inputs are \['x'\]"),
        ((X.astype(np.uint8),), {}, TypeError, "is given uint8, and needs float32"),
        (([[0, 1, 2**24 + 1]],), {}, ValueError, "16777217, which would be lost"),
        ((X.T,), {}, ValueError, r"shape \(3, 2\), and needs \('rows', 3\)"),
    ],
)
def test_wrong_inputs(vneuron, values, named, kind, says):
    with pytest.raises(kind, match=says):
        vneuron.Model("m.onnx")(*values, **named)


def test_constants_and_precision(vneuron):
    nodes = [make_node("Reshape", "xs", "r"), make_node("MatMul", "rr", "y")]
    save_model("r.onnx", nodes, [port("x", [1]), port("s", [2], TensorProto.INT64)], "y")
    assert vneuron.Model("r.onnx", constants={"s": [1, 1]})([257.0]) == 257**2
    assert vneuron.Model("r.onnx", constants={"s": [1, 1]}, precision="bf16")([257.0]) == 256**2
    with pytest.raises(vneuron.CompileError, match=r"cannot read .*/nowhere\.onnx"):
        vneuron.Model("nowhere.onnx")


def test_each_model_takes_a_core_and_then_they_share(vneuron):
    models = [vneuron.Model("m.onnx") for _ in range(6)]
    assert held(vneuron) == []
    for model in models:
        np.testing.assert_array_equal(model(X), X * W)
    assert [model.cores for model in models] == [(0,), (1,), (2,), (3,), (0,), (1,)]

    (device,) = vneuron.devices()
    (holder,) = device.holders
    assert (device.profile, device.backend, device.free_cores) == ("inf1.xlarge", "embedded", ())
    assert (holder.pid, holder.uid, holder.cores) == (os.getpid(), os.getuid(), (0, 1, 2, 3))
    assert holder.memory >= device.memory_used > 0
    models[0].detach()
    models[2].detach()
    assert held(vneuron) == [0, 1, 3]


def test_cores_count_within_the_visible_ones(vneuron, monkeypatch):
    monkeypatch.setenv("NEURON_RT_VISIBLE_CORES", "2-3")
    first, second = vneuron.Model("m.onnx"), vneuron.Model("m.onnx", cores=[1, 0])
    first(X), second(X)
    assert (first.cores, second.cores) == ((2,), (3, 2))
    with pytest.raises(vneuron.Error, match="no core 2: this process sees 2"):
        vneuron.Model("m.onnx", cores=[0, 2])(X)


def test_calls_take_turns_on_the_cores_and_pass_a_busy_one_by(vneuron):
    model = vneuron.Model("m.onnx", cores=[0, 1], timeout=600)
    model(X), model(X)
    tool(vneuron, "fault", "add", "hang", "--core", "0", "--on", "1")
    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(lambda: (model(X), model(X)))
        eventually(lambda: "spent" in tool(vneuron, "fault", "list"))
        for _ in range(4):
            np.testing.assert_array_equal(model(X), X * W)
        tool(vneuron, "reset", "--core", "0")
        assert "was reset" in str(stuck.exception())


def test_every_way_to_give_a_core_back(vneuron):
    with vneuron.Model("m.onnx") as model:
        model(X)
        assert held(vneuron) == [0]
    assert (held(vneuron), vneuron.devices()[0].memory_used) == ([], 0)
    np.testing.assert_array_equal(model(X), X * W)
    assert held(vneuron) == [0]
    del model
    assert held(vneuron) == []

    with python("model(x); print(flush=True); input()", stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(vneuron.BusyError, match=f"PID {process.pid}"):
            vneuron.Model("m.onnx", cores=0)(X)
        process.kill()


def test_tensors_stay_on_the_device_and_outlive_it(vneuron):
    model, other = vneuron.Model("m.onnx"), vneuron.Model("m.onnx")
    once = model.run_on_device({"x": model.to_device(X)})["y"]
    assert once.on_device
    np.testing.assert_array_equal(other(once), X * W * W)
    model.detach()
    assert (held(vneuron), once.on_device) == ([1], False)
    np.testing.assert_array_equal(model(once), X * W * W)
    assert once.on_device
    del model
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(once)), X * W)


def test_a_forked_child_takes_a_core_of_its_own(vneuron):
    code = """
import os
model(x)
if not os.fork():
    print(model(x)[0].tolist(), model.cores, flush=True)
    raise SystemExit
os.wait()
print(model(x)[0].tolist(), model.cores)
"""
    assert python(code).communicate()[0] == "[1.0, 10.0, 100.0] (1,)\n[1.0, 10.0, 100.0] (0,)\n"


def test_threads_call_while_another_detaches(vneuron):
    model = vneuron.Model("m.onnx", cores=[0, 1])

    def work(number):
        if number % 20 == 0:
            model.detach()
        x = X[: 1 + number % 2] + number
        return np.array_equal(model.run_on_device({"x": x})["y"], x * W)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(400)))


def test_a_run_leaves_the_gil_and_a_hang_ends_in_an_error(vneuron):
    model = vneuron.Model("m.onnx", timeout=600)
    model(X)
    tool(vneuron, "fault", "add", "hang", "--core", "0", "--on", "1")

    def rescue():
        eventually(lambda: "spent" in tool(vneuron, "fault", "list"))
        tool(vneuron, "reset", "--core", "0")

    # Only this thread can end the run.
    rescuer = threading.Thread(target=rescue)
    rescuer.start()
    with pytest.raises(vneuron.Error, match="was reset"):
        model(X)
    rescuer.join()
    np.testing.assert_array_equal(model(X), X * W)


@pytest.mark.parametrize("fault", ["hang", "uncorrected-memory", "dma-abort"])
def test_the_call_after_a_fault_works(vneuron, fault):
    model = vneuron.Model("m.onnx", timeout=1)
    model(X)
    tool(vneuron, "fault", "add", fault, "--core", "0", "--on", "1")
    with pytest.raises(vneuron.Error):
        model(X)
    np.testing.assert_array_equal(model(X), X * W)


def test_a_lost_device(vneuron):
    model = vneuron.Model("m.onnx")
    model(X)
    tool(vneuron, "unplug", "--device", "0")
    with pytest.raises(vneuron.Error, match="lost"):
        model(X)
    assert [device.lost for device in vneuron.devices()] == [True]
    tool(vneuron, "plug", "--device", "0")
    np.testing.assert_array_equal(model(X), X * W)


def test_a_tensor_is_lost_with_its_device(vneuron):
    model = vneuron.Model("m.onnx")
    tensor = model.to_device(X)
    tool(vneuron, "unplug", "--device", "0")
    # Its traceback keeps the tensor's memory, as a notebook's last error would.
    with pytest.raises(vneuron.Error) as kept:
        tensor.numpy()
    model.detach()
    tool(vneuron, "plug", "--device", "0")
    with pytest.raises(vneuron.Error, match="the tensor's data is lost"):
        model(tensor)
    np.testing.assert_array_equal(model(X), X * W)
    assert "device 0 was lost" in str(kept.value)


@pytest.mark.parametrize(
    "commands",
    [
        ["unplug --device 0"],
        ["reset --core 0 --evict"],
        ["fault add dma-abort --core 0", "fault add reset --core 0 --probability 1"],
    ],
)
def test_calls_keep_away_from_a_broken_replica(vneuron, commands, monkeypatch):
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.6xlarge")
    model = vneuron.Model("m.onnx", cores=[0, 4])
    model(X), model(X)
    for command in commands:
        tool(vneuron, *command.split())
    failures = 0
    for _ in range(20):
        try:
            np.testing.assert_array_equal(model(X), X * W)
        except vneuron.Error:
            failures += 1
    assert (failures, model.cores) == (len(commands), (4,))


@pytest.mark.parametrize("other_core", [0, 1])
@pytest.mark.parametrize("cause", ["was deleted", "was taken"])
def test_the_call_after_a_core_is_gone_works_beside_an_idle_model(vneuron, cause, other_core):
    model, idle = (vneuron.Model("m.onnx", cores=core) for core in (0, other_core))
    model(X), idle(X)
    if cause == "was deleted":
        run("rm", "-r", "state")
        tool(vneuron, "status")
    else:
        tool(vneuron, "reset", "--core", "0", "--evict")
    with pytest.raises(vneuron.Error, match=cause):
        model(X)
    np.testing.assert_array_equal(model(X), X * W)
    np.testing.assert_array_equal(idle(X), X * W)


INTERRUPTED = """
try:
    print(flush=True)
    {}
except KeyboardInterrupt:
    print(model(x)[0].tolist())
"""


def test_ctrl_c_interrupts_a_run(vneuron):
    code = "model = vneuron.Model('m.onnx', timeout=120); model(x); print(flush=True); input()"
    with python(code + INTERRUPTED.format("model(x)"), stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        tool(vneuron, "fault", "add", "hang", "--core", "0", "--on", "1")
        print(file=process.stdin, flush=True)
        eventually(lambda: "spent" in tool(vneuron, "fault", "list"))
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "\n[1.0, 10.0, 100.0]\n"


def test_ctrl_c_interrupts_a_compile(vneuron):
    """Folding this takes the compiler many seconds."""
    nodes = [
        make_node("ConstantOfShape", "s", "c"),
        make_node("Cos", "c", "d"),
        make_node("ReduceMean", "d", "y", axes=[1]),
    ]
    save_model("slow.onnx", nodes, [], "y", [numpy_helper.from_array(np.array([10**4] * 2), "s")])
    with python(INTERRUPTED.format("vneuron.Model('slow.onnx')()")) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        eventually(lambda: any(Path("cache/compiled").glob("*.lock")) and children.read_text())
        (compiler,) = children.read_text().split()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "\n[1.0, 10.0, 100.0]\n"
    assert not Path(f"/proc/{compiler}").exists()
    # Those of the model that it called afterwards.
    left = sorted(path.suffix for path in Path("cache/compiled").iterdir())
    assert [suffix for suffix in left if suffix != ".lock"] == [".json", ".vneff"]


def test_ctrl_c_as_the_compiler_starts_leaves_no_child(vneuron):
    code = """
import os, signal, subprocess

class Interrupted(subprocess.Popen):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        signal.raise_signal(signal.SIGINT)

subprocess.Popen = Interrupted
try:
    vneuron.Model("m.onnx")(x)
except KeyboardInterrupt:
    print(repr(open(f"/proc/self/task/{os.getpid()}/children").read()))
"""
    with python(code) as process:
        assert process.communicate(timeout=60)[0] == "''\n"


def test_each_shape_compiles_once_for_all_processes(vneuron):
    processes = [python("print(model(x).sum(), model(x[:1]).sum())") for _ in range(4)]
    assert [each.communicate()[0] for each in processes] == ["222.0 111.0\n"] * 4
    entries = cached()
    assert len(entries) == 2
    vneuron.Model("m.onnx")(X)
    assert cached() == entries


def test_the_cache_never_gives_old_or_damaged_weights(vneuron):
    old = vneuron.Model("m.onnx")
    old(X)
    (entry,) = cached()
    entry.write_bytes(entry.read_bytes()[:-1])
    np.testing.assert_array_equal(vneuron.Model("m.onnx")(X), X * W)

    save_scaling(-W)
    np.testing.assert_array_equal(vneuron.Model("m.onnx")(X), -X * W)
    with pytest.raises(vneuron.CompileError, match="has changed since it was opened"):
        old(X[:1])

    onnx.save(
        onnx.load("m.onnx"),
        "m.onnx",
        save_as_external_data=True,
        location="m.data",
        size_threshold=0,
    )
    old = vneuron.Model("m.onnx")
    old(X)
    Path("m.data").write_bytes((2 * W).tobytes())
    with pytest.raises(vneuron.CompileError, match=r"m\.data' has changed since it was opened"):
        old(X[:1])
    np.testing.assert_array_equal(vneuron.Model("m.onnx")(X), 2 * X * W)


def test_the_cache_is_bounded(vneuron, monkeypatch):
    monkeypatch.setenv("VNEURON_CACHE_MB", "1")
    table = numpy_helper.from_array(np.arange(100_000, dtype="f"), "w")
    save_model(
        "g.onnx",
        [make_node("Gather", "wi", "y")],
        [port("i", ["n"], TensorProto.INT64)],
        "y",
        [table],
    )
    for count in range(1, 12):
        os.utime("g.onnx", (count, count))
        assert vneuron.Model("g.onnx")([7] * count).tolist() == [7] * count
    assert len(cached()) == 2


def test_without_a_cache(vneuron, monkeypatch):
    monkeypatch.setenv("VNEURON_CACHE", "/dev/null/nowhere")
    np.testing.assert_array_equal(vneuron.Model("m.onnx")(X), X * W)
