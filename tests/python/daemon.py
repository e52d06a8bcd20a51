# SPDX-License-Identifier: MIT
"""Fixtures for the tests of neuron-rtd: a small model, a sanitized daemon and a client."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from command import port, save_model
from rtd import Client, Daemon, inline
from support import PREFIX, SANITIZED, SANITIZED_TOOLS, VNEURON, run

RTD = SANITIZED / "userspace/daemon/neuron-rtd"
CLI = SANITIZED_TOOLS / "neuron-cli"
ADDRESS = "unix:rtd.sock"

OK, FAIL, INVALID, INVALID_HANDLE, RESOURCE, TIMEOUT, HW_ERROR, QUEUE_FULL = range(8)
FAILED_STATE, RESOURCE_NC, UNSUPPORTED_VERSION = range(8, 11)
PENDING, CANCELLED, BAD_INPUT, NUM_ERR, WITH_ERR = range(1000, 1005)


def floats(*values):
    return np.array(values, np.float32).tobytes()


X = floats(1, 2, 3)
DOUBLE, NEGATIVE = floats(2, 4, 6), floats(-1, -2, -3)


@pytest.fixture(scope="session")
def vneff(tmp_path_factory):
    """Gives "double" and "negative" of the three floats in "x"."""
    path = tmp_path_factory.mktemp("daemon") / "small"
    nodes = [helper.make_node("Add", "xx", ["double"]), helper.make_node("Neg", "x", ["negative"])]
    save_model(f"{path}.onnx", nodes, [port("x", [3])], ["double", "negative"])
    run(VNEURON, "compile", f"{path}.onnx", "-o", path)
    return path.read_bytes()


def lookup_vneff():
    table = numpy_helper.from_array(np.zeros(4, np.float32), "table")
    node = helper.make_node("Gather", ["table", "x"], "y")
    save_model("lookup.onnx", [node], [port("x", [1], TensorProto.INT64)], "y", [table])
    run(VNEURON, "compile", "lookup.onnx", "-o", "lookup.vneff")
    return Path("lookup.vneff").read_bytes()


@pytest.fixture
def folder(tmp_path, monkeypatch, private_machine):
    """Sockets get relative paths, since a test's folder can be too long for one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.6xlarge")
    monkeypatch.setenv("VNEURON_HUGEPAGES", "off")
    monkeypatch.setenv("NEURON_RTD_ADDRESS", ADDRESS)


@contextmanager
def serving(*options, tool=RTD):
    with Daemon(tool, *options) as process, Client(PREFIX, process.address) as client:
        client.daemon = process
        yield client


@pytest.fixture
def client(folder):
    with serving("-g", ADDRESS) as client:
        yield client


# The daemon learns who a client is from its connection, so this makes one for that user.
RELAY = """
import os, socket, sys, threading
source, target, uid, *groups = sys.argv[1:]
listener = socket.create_server(source, family=socket.AF_UNIX)
os.setgroups([0, *map(int, groups)]), os.setgid(int(uid)), os.setuid(int(uid))
outer = socket.socket(socket.AF_UNIX)
outer.connect(target)
print(flush=True)
inner = listener.accept()[0]

def pump(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    os._exit(0)

threading.Thread(target=pump, args=(outer, inner)).start()
pump(inner, outer)
"""


@pytest.fixture
def public(folder):
    """A folder that every user can enter."""
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        os.chmod(path, 0o755)
        yield Path(path)


@contextmanager
def as_user(socket, uid, *groups, wrapper=()):
    name = tempfile.mktemp(dir=".")
    command = [*wrapper, sys.executable, "-c", RELAY, name, socket, uid, *groups]
    with subprocess.Popen(map(str, command), stdout=subprocess.PIPE) as relay:
        try:
            assert relay.stdout.readline()
            with Client(PREFIX, f"unix:{name}") as client:
                yield client
        finally:
            relay.kill()


def start_load(client, path, **first):
    """By path. Gives a future."""
    items = [*({name: value} for name, value in first.items()), {"neff_file": str(path)}]
    requests = [client.request("load", **item) for item in items]
    return client.stub("load").future(iter(requests), timeout=120)


def infer(client, model, x=X, **fields):
    return client.call("infer", h_nn=model, ifmap=[inline("x", x)], **fields)


def post(client, model):
    return client.call("infer_post", h_nn=model, ifmap=[inline("x", X)])


def outputs(response, code=OK):
    assert response.status.code == code, response.status.details
    return {io.name: io.buf for io in response.ofmap}


def assert_works(client, model):
    assert outputs(infer(client, model)) == {"double": DOUBLE, "negative": NEGATIVE}


def assert_refused(response, code, says):
    assert (response.status.code, says in response.status.details.decode()) == (code, True), (
        response
    )


def holdings(client):
    """How many groups and models the daemon has, and how many bytes on the devices."""
    devices = json.loads(run(VNEURON, "status", "--json").stdout)["devices"]
    memory = sum(device["memory_used"] for device in devices)
    return len(client.must("list_egs").eg_info), len(client.call("List").models), memory


def slow_down(core=0, milliseconds=60_000):
    """The next execution there pauses, until that time has passed or the core is reset."""
    run(VNEURON, "fault", "add", "slow", "--core", core, "--on", 1, "--delay", milliseconds)


def with_limits(timeout=600, ninfer=4):
    return {"timeout": {"data": timeout}, "ninfer": {"data": ninfer}}
