# SPDX-License-Identifier: MIT
"""In Python, all the shapes of a model share one copy of its weights, on disk and on the device."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node

from advice import save
from command import port, save_model
from linked import MISHAPS, after_mounting, link_package, python
from support import PREFIX

W = (np.arange(1 << 20, dtype=np.float32) % 7).reshape(1024, 1024)
PREAMBLE = """
import pathlib, shutil
w = (np.arange(1 << 20, dtype="f") % 7).reshape(1024, 1024)
model = vneuron.Model("m.onnx")

def call(*counts):
    for count in counts:
        x = np.arange(count * 1024, dtype="f").reshape(count, 1024) % 3
        assert np.array_equal(model(x), x @ w)
    return vneuron.devices()[0].memory_used
"""
NO_COMPILER = "vneuron._compiler.Source.compile = None\n"
PLACES = {
    "cache": {},
    "no cache": {"env": {"VNEURON_CACHE": "/dev/null/nowhere"}},
    "a cache of nothing": {"env": {"VNEURON_CACHE_MB": "0"}},
    "too small for the base": {"env": {"VNEURON_CACHE_MB": "1"}},
    "like NFS": {"env": {"LD_PRELOAD": str(MISHAPS), "MISHAP_NO_TMPFILE": "1"}},
    "no proc": {
        "within": after_mounting("mount -t tmpfs none /proc"),
        "env": {"LD_LIBRARY_PATH": str(PREFIX / "lib")},
    },
    "no standard input": {"within": ("sh", "-c", 'exec "$@" <&-', "sh")},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, private_machine):
    monkeypatch.chdir(tmp_path)
    for name, value in link_package(tmp_path / "site").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("VNEURON_CACHE", "cache")
    weights = [numpy_helper.from_array(W, "w")]
    save_model("m.onnx", [make_node("MatMul", "xw", "y")], [port("x", ["n", 1024])], "y", weights)


def printed(code, **options):
    return [int(word) for word in python(PREAMBLE + code, **options).stdout.split()]


def entries():
    return sorted(Path("cache/compiled").glob("*.vneff"), key=lambda path: -path.stat().st_size)


def cache_size():
    return sum(path.stat().st_size for path in Path("cache").rglob("*.*"))


@pytest.mark.parametrize(
    "place",
    [
        pytest.param(name, marks=[pytest.mark.system] if name == "no proc" else [])
        for name in PLACES
    ],
)
def test_the_weights_are_there_once(place):
    first, last = printed("print(call(2), call(*range(1, 10), 2, 1))", **PLACES[place])
    assert W.nbytes <= first <= last < 1.05 * W.nbytes
    assert cache_size() < 1.05 * W.nbytes


def test_shapes_that_creep_upwards_seldom_take_new_room():
    nodes = [make_node("MatMul", "xw", "h"), make_node("MatMul", "hw", "y")]
    save_model("m.onnx", nodes, [port("x", ["n", 1024])], "y", [numpy_helper.from_array(W, "w")])
    code = """
for rows in (1000, 1010, 1100, 1200):
    model(np.ones((rows, 1024), "f"))
    print(vneuron.devices()[0].memory_used)
"""
    first, second, _, last = printed(code)
    assert second - first > 4 << 20
    assert last - second < 3 << 20


def test_a_shape_with_a_plan_can_follow_one_without():
    """The host reads a plan's flags, so their scratch must be one that it has mapped."""
    save("""(float[n,1] x) => (float[] y) <int64 many = {100}, float zero = {0}> {
        t = Transpose(x)  d = Sub(x, t)  u = Transpose(d)  m = MatMul(u, x)
        n = Size(x)  few = Less(n, many)  s = ReduceSum<keepdims=0>(x)  c = Greater(s, zero)
        y = If<else_branch = e () => (float[] a) { a = Exp(m) },
               then_branch = t () => (float[] b) { b = If<
                   then_branch = p () => (float[] i) { i = Cos(m) },
                   else_branch = q () => (float[] j) { j = Sin(m) }>(c) }>(few) }""")
    assert printed('print(*(int(model(np.ones((n, 1), "f")).sum()) for n in (100, 90)))') == [
        100,
        90,
    ]


def test_a_process_may_start_with_any_shape():
    printed("call(1, 2)")
    before = entries()
    assert printed(NO_COMPILER + "print(call(2))")[0] < 1.05 * W.nbytes
    printed("call(3, 1, 2); model.detach(); call(2, 4)")
    printed(NO_COMPILER + "call(4, 3, 2, 1)")
    assert entries()[0] == before[0] and cache_size() < 1.05 * W.nbytes


@pytest.mark.parametrize("victim", [0, 1], ids=["base", "borrower"])
@pytest.mark.parametrize("harm", ["removed", "truncated", "its tables", "its end"])
@pytest.mark.slow
def test_a_spoilt_entry_is_made_again(victim, harm):
    printed("call(1, 2)")
    path = entries()[victim]
    data = bytearray(path.read_bytes())
    data[{"its tables": 300, "its end": -1}.get(harm, 0)] ^= 1
    path.write_bytes(data[1:] if harm == "truncated" else data)
    if harm == "removed":
        path.unlink()
    printed("call(2, 1, 3)")
    printed(NO_COMPILER + "call(2, 1, 3)")
    assert cache_size() < 1.05 * W.nbytes


@pytest.mark.parametrize("text", ["", "[]", "{}", json.dumps({"external_data": 3})])
def test_so_is_a_spoilt_note(text):
    printed("call(1, 2)")
    for path in Path("cache/compiled").glob("*.json"):
        path.write_text(text)
    printed("call(2, 1)")


def test_a_loaded_base_lends_after_its_file_is_gone_or_replaced():
    code = """
call(1)
shutil.rmtree("cache")
print(call(2))
vneuron.Model("m.onnx")(np.ones((5, 1024), "f"))
print(call(3, 5, 1))
model.detach()
print(call(3, 2, 1))
"""
    assert max(printed(code)) < 1.05 * W.nbytes
    assert cache_size() < 1.05 * W.nbytes


def test_a_base_is_trimmed_after_its_borrowers(monkeypatch):
    monkeypatch.setenv("VNEURON_CACHE_MB", "9")
    for name in ("b.onnx", "c.onnx"):
        shutil.copy("m.onnx", name)
    other = "vneuron.Model('{}')(np.ones((1, 1024), 'f'))\n".format
    printed("call(1)\n" + other("b.onnx") + "call(2)\n" + other("c.onnx"))
    printed(NO_COMPILER + "call(1, 2)")
    assert cache_size() <= 9 << 20


def save_attention():
    """Its activations grow with the square of its input."""
    nodes = [
        make_node("Transpose", "x", "t"),
        make_node("Sub", "xt", "d"),
        make_node("Softmax", "d", "s"),
        # Across the rows, or a few of them at a time would do.
        make_node("Transpose", "s", "u"),
        make_node("MatMul", "ux", "y"),
    ]
    save_model("m.onnx", nodes, [port("x", ["n", 1])], "y")


USE = """
def use(*counts):
    for count in counts:
        model(np.ones((count, 1), "f"))
    print(vneuron.devices()[0].memory_used)
"""


def test_many_shapes_stay_loaded_and_share_their_room():
    save_attention()
    code = """
use(3000)
use(*range(2999, 2988, -1))
model.detach()
use(*range(3001, 3013))
use(*range(1, 53))
shutil.rmtree("cache")
"""
    again = NO_COMPILER + "use(*range(3001, 3013), *range(1, 53))"
    one, falling, rising, _, _ = printed(USE + code + again)
    assert falling < 1.1 * one
    assert rising < 2.6 * one


def test_but_only_a_few_that_have_large_constants_of_their_own():
    save("""(float[n, 1] x) => (float[] y) <int64 zero = {0}, int64 one = {1}, int64[1] a = {1}> {
        n = Size(x)  r = Range(zero, n, one)  f = Cast<to=1>(r)  c = Unsqueeze(f, a)
        table = Mul(c, f)  y = MatMul(table, x) }""")
    one, many = printed(USE + "use(3000); use(*range(3001, 3013))")
    assert round(many / one) == 9  # the first lends, and so stays


def test_a_small_shape_does_not_keep_the_room_of_a_large_one():
    save_attention()
    code = """
model(np.ones((3000, 1), "f"))
print(vneuron.devices()[0].memory_used)
model.detach()
model(np.ones((1000, 1), "f"))
print(vneuron.devices()[0].memory_used)
"""
    large, small = printed(code)
    assert small < large / 4


def test_a_shape_that_is_too_large_for_the_device_spoils_no_other():
    save_attention()
    code = """
for _ in range(2):
    try:
        model(np.ones((47000, 1), "f"))
    except vneuron.Error as error:
        print(error.errno)
    print(int(model(np.ones((2, 1), "f")).sum()))
"""
    assert printed(code) == [errno.ENOSPC, 2] * 2


def test_loading_holds_the_weights_once():
    table = np.ones((1 << 14, 1 << 10), np.float32)
    weights = [numpy_helper.from_array(table, "w")]
    inputs = [port("i", ["n"], TensorProto.INT64)]
    save_model("g.onnx", [make_node("Gather", "wi", "y")], inputs, "y", weights)
    code = """
def memory(name):
    return int(pathlib.Path("/proc/self/status").read_text().split(name)[1].split()[0]) << 10

before = memory("VmRSS:")
model = vneuron.Model("g.onnx")
model([1]), model([1, 2])
print(memory("VmHWM:") - before)
"""
    for _ in ("compiled", "cached"):
        assert printed(code)[0] < 1.1 * table.nbytes
