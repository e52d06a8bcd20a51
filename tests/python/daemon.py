# SPDX-License-Identifier: MIT
"""Fixtures for the tests of neuron-rtd: a small model, a sanitized daemon and a client."""

import json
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
