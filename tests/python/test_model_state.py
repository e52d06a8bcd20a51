# SPDX-License-Identifier: MIT
"""A model's state, through libnrt, the command and the daemon."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import daemon as d
import nrt
from command import port, refused, save_model
from rtd import inline, shared
from support import PREFIX, SANITIZED_VNEURON, run

pytestmark = pytest.mark.usefixtures("folder")

ONES = np.ones(3, np.float32)
INVALID = 2


@pytest.fixture
def adder(folder):
    """Adds x to the state, and gives what that held before as y."""
    nodes = [
        helper.make_node("Add", ["sum", "x"], ["next"]),
        helper.make_node("Identity", ["sum"], "y"),
    ]
    save_model("m.onnx", nodes, [port("sum", [3]), port("x", [3])], ["next", "y"])
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff", "--state", "sum=next")
    np.save("x.npy", ONES)
    np.save("sum.npy", 10 * ONES)
    return Path("m.vneff")


@pytest.mark.parametrize("model", [["m.vneff"], ["m.onnx", "--state=sum=next"]])
def test_the_command_takes_it_from_a_file_and_saves_it(adder, model):
    printed = run(SANITIZED_VNEURON, "run", *model, "-i", "x.npy").stdout
    assert printed == "y: float32 3: 0 0 0\nnext: float32 3: 1 1 1\n"
    run(SANITIZED_VNEURON, "run", *model, "-i", "x=x.npy", "-i", "sum=sum.npy", "-o", "out.npz")
    assert {name: x[0] for name, x in np.load("out.npz").items()} == {"y": 10, "next": 11}


def test_the_command_refuses_a_state_of_another_shape(adder):
    np.save("sum.npy", np.ones(4, np.float32))
    refused(
        "run", adder, "-i", "x.npy", "-i", "sum=sum.npy", says="shape 4, and input 'sum' needs 3"
    )


def resized(model, inputs, outputs):
    """The same model, with sets that have further or other tensors, of so many floats."""

    def tensors(lengths):
        infos = {name: nrt.TensorInfo(size=4 * n, dtype=10) for name, n in lengths.items()}
        return {
            name: nrt.Tensor(model._allocate(info).handle, "float32", (lengths[name],))
            for name, info in infos.items()
        }

    other = copy.copy(model)
    other.inputs, other.outputs = tensors({"x": 3} | inputs), tensors({"y": 3} | outputs)
    other.sets = model._set_of(other.inputs), model._set_of(other.outputs)
    return other


def test_libnrt_keeps_it_unless_the_sets_name_it(adder, capfd):
    with nrt.runtime(PREFIX, 1) as library, ExitStack() as cleanup:
        model = nrt.Model(library, adder, cleanup)
        assert ([*model.inputs], [*model.outputs]) == (["x"], ["y"])
        assert [model.run({"x": ONES})["y"][0] for _ in range(3)] == [0, 1, 2]
        library.call("nrt_execute_repeat", model.handle, *model.sets, 4)

        with pytest.raises(RuntimeError, match="NRT_INVALID"):
            resized(model, {}, {"next": 4}).execute()
        assert "state 'next' has 12 bytes, and its tensor 16" in capfd.readouterr().err
        with pytest.raises(RuntimeError, match="NRT_INVALID"):
            resized(model, {"sum": 3, "x": 4}, {}).execute()
        assert resized(model, {}, {"next": 3}).run({"x": ONES})["next"][0] == 8
        assert resized(model, {"sum": 3}, {}).run({"x": ONES, "sum": 20 * ONES})["y"][0] == 20


def test_threads_of_libnrt_may_each_pass_their_own(adder):
    with nrt.runtime(PREFIX, 1) as library, ExitStack() as cleanup:
        model = nrt.Model(library, adder, cleanup)
        callers = [resized(model, {"sum": 3}, {"next": 3}) for _ in range(2)]

        def count(caller, start):
            total = start * ONES
            for _ in range(300):
                total = caller.run({"x": ONES, "sum": total})["next"]
            return total[0]

        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(count, callers, (0, 1000))) == [300, 1300]


def test_a_framework_loads_a_file_and_reaches_its_state(adder):
    with nrt.runtime(PREFIX, 1) as library, adder.open("rb") as file:
        library.c.nrt_vneuron_error.restype = c_char_p
        model, core, total = c_void_p(), c_int(-1), np.zeros(3, np.float32)

        def state(verb, name, array):
            data = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
            return getattr(library.c, f"nrt_vneuron_state_{verb}")(model, name, *data)

        library.call("nrt_vneuron_load_file", file.fileno(), byref(core), None, byref(model))
        assert (state("write", b"sum", 5 * ONES), state("read", b"sum", total)) == (0, 0)
        assert (core.value, total.tolist()) == (0, [5, 5, 5])
        assert state("read", b"sum", total[:2]) == state("write", None, total) == INVALID
        assert state("read", b"next", total) == INVALID
        assert b"no state 'next'" in library.c.nrt_vneuron_error()
        for arguments in ((-1, byref(core)), (file.fileno(), None)):
            assert library.c.nrt_vneuron_load_file(*arguments, None, byref(model)) == INVALID


@pytest.mark.parametrize("state_at", [32, 36], ids=["in place", "misaligned"])
def test_a_framework_keeps_the_state_in_a_tensor_of_its_own(adder, state_at):
    with nrt.runtime(PREFIX, 1) as library, adder.open("rb") as file:
        c, model, tensor = library.c, c_void_p(), c_void_p()
        c.nrt_vneuron_error.restype = c_char_p
        library.call("nrt_vneuron_load_file", file.fileno(), byref(c_int(0)), None, byref(model))
        library.call("nrt_tensor_allocate", 0, 0, c_size_t(48), b"all", byref(tensor))
        floats = np.arange(12, dtype=np.float32)
        whole = c_void_p(floats.ctypes.data), c_size_t(0), c_size_t(48)
        library.call("nrt_tensor_write", tensor, *whole)

        def execute(*offsets):
            places = np.array([(tensor.value, offset) for offset in offsets], np.uint64)
            return c.nrt_vneuron_execute_at(
                model, c_void_p(places.ctypes.data), c_size_t(len(places))
            )

        assert execute(0, 16, state_at) == 0
        library.call("nrt_vneuron_state_drop", model)
        assert execute(0, 16, state_at) == 0
        library.call("nrt_tensor_read", tensor, *whole)
        x, first = np.arange(3), np.arange(3) + state_at // 4
        assert (floats[4:7].tolist(), floats[first].tolist()) == ([*first + x], [*first + 2 * x])

        assert execute(0, 16) == execute(0, 16, 40) == INVALID
        assert b"'sum': 12 bytes at offset 40 do not fit" in c.nrt_vneuron_error()
        assert c.nrt_vneuron_state_read(model, b"sum", whole[0], c_size_t(12)) == INVALID
        assert b"state has been dropped" in c.nrt_vneuron_error()
        library.call("nrt_tensor_free", byref(tensor))


def test_libnrt_refuses_replicas_of_it(adder, capfd):
    data = adder.read_bytes()
    with nrt.runtime(PREFIX, 1) as library, pytest.raises(RuntimeError, match="NRT_INVALID"):
        library.call("nrt_load", data, c_size_t(len(data)), 0, 2, byref(c_void_p()))
    assert "2 replicas cannot share" in capfd.readouterr().err


def test_the_daemon_keeps_it_for_each_model_unless_a_request_names_it(adder, client):
    first, second = (client.load(adder.read_bytes()) for _ in range(2))
    for model, before in ((first, 0), (first, 1), (second, 0)):
        assert d.outputs(d.infer(client, model)) == {"y": d.floats(before, 2 * before, 3 * before)}

    response = d.infer(client, first, shm_ofmap=[{"name": "next"}])
    assert d.outputs(response) == {"y": d.floats(2, 4, 6), "next": d.floats(3, 6, 9)}
    name, memory = client.share(12)
    ifmap = [inline("x", d.X), inline("sum", d.floats(5, 5, 5))]
    response = client.call("infer", h_nn=first, ifmap=ifmap, shm_ofmap=[shared("next", name)])
    assert (d.outputs(response), memory[:]) == ({"y": d.floats(5, 5, 5)}, d.floats(6, 7, 8))
    ifmap[1] = inline("sum", b"")
    d.assert_refused(
        client.call("infer", h_nn=first, ifmap=ifmap), d.BAD_INPUT, "'sum' has 0 bytes"
    )


def test_neuron_cli_writes_and_saves_it_by_name(adder, client):
    model = run(d.CLI, "load", adder).stdout.strip()
    assert "state out" in run(d.CLI, "list-model", model).stdout
    run(d.CLI, "infer", model, "-i", "x=x.npy", "-i", "sum=sum.npy")
    assert run(d.CLI, "infer", model, "-i", "x.npy").stdout == "y: float32 3: 11 11 11\n"
    run(d.CLI, "infer", model, "-i", "x.npy", "-o", "next=next.npy")
    assert np.load("next.npy").tolist() == [13, 13, 13]
