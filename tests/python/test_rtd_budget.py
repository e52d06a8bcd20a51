# SPDX-License-Identifier: MIT
"""neuron-rtd's one limit on the messages and models in transit."""

import os
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np
import pytest
from h2.settings import SettingCodes
from onnx import helper, numpy_helper

import daemon as d
from command import port, save_model
from daemon import assert_refused, assert_works, start_load
from raw_client import RawClient, framed
from rtd import inline, shared
from support import PLAIN, VNEURON, eventually, run

pytestmark = pytest.mark.usefixtures("folder")

KIB, MIB, BUDGET = 1 << 10, 1 << 20, 4 << 30
FULL = "past the daemon's limit of 4.0 GiB"
PLAIN_RTD = PLAIN / "userspace/daemon/neuron-rtd"
RESOURCE_EXHAUSTED = 8


@contextmanager
def sparse_file(size):
    """On a tmpfs, where reading a hole fills no cache."""
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        os.ftruncate(file.fileno(), size)
        yield file.name


def stall(client, vneff):
    """Gives a group of core 0, and a model whose inference holds that up until a reset."""
    group = client.must("create_eg", nc_count=1).h_eg
    model = client.load(vneff, h_eg=group, model_params=d.with_limits())
    client.must("start", h_nn=model)
    d.slow_down(milliseconds=500_000)
    d.post(client, model)
    return group, model


@pytest.fixture
def crowded(client, vneff):
    """Makes a load by path take all of the budget but so many bytes. A second is refused."""
    group, client.stalled_model = stall(client, vneff)
    loads = []

    def leave(room):
        with sparse_file(BUDGET - room) as path:
            loads.extend(start_load(client, path, h_eg=group) for _ in range(2))
            (refused,) = eventually(lambda: [load for load in loads if load.done()], 30)
        assert_refused(refused.result(), d.RESOURCE, FULL)
        return next(load for load in loads if load is not refused)

    yield leave
    for load in loads:
        load.cancel()
    client.must("unload_all")
    client.channel.close()
    run(VNEURON, "reset", "--core", 0)


def test_a_file_counts_until_its_load_has_ended(client, vneff, crowded):
    load = crowded(MIB + 32 * KIB)
    chunks = [{"neff_chunk": {"chunk": bytes(64 * KIB)}}] * 32
    try:
        assert_refused(client.load_items({"neff_size": 2 * MIB}, *chunks), d.RESOURCE, FULL)
    except grpc.RpcError as error:
        # A read ended within the chunk that does not fit, so the transport saw that first.
        assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED and FULL in error.details()
    load.cancel()
    run(VNEURON, "reset", "--core", 0)
    eventually(lambda: client.try_load(bytes(2 * MIB)).status.code == d.INVALID)


def test_a_file_or_a_path_past_its_limit_is_refused_at_once(client):
    with sparse_file(BUDGET + 1) as path:
        assert_refused(start_load(client, path).result(), d.RESOURCE, "past the limit of 4.0 GiB")
    assert_refused(start_load(client, "/" * 4096).result(), d.INVALID, "at most 4095")


def test_a_spent_budget_stops_no_small_call(client, vneff, crowded):
    model = client.load(vneff)
    crowded(0)
    assert_works(client, model)
    client.must("unload", h_nn=model)


def test_a_chunk_too_small_for_the_transport_to_refuse_counts_in_its_model(client, crowded):
    crowded(0)
    chunk = {"neff_chunk": {"chunk": bytes(100)}}
    assert_refused(client.load_items({"neff_size": 100}, chunk), d.RESOURCE, FULL)


def test_refusals_that_wait_behind_an_inference_count(client, crowded):
    crowded(64 * KIB)
    models = [client.stalled_model] + [{"id": 1}] * 100
    requests = (client.request("infer", h_nn=m, ifmap=[inline("x", d.X)]) for m in models)
    with pytest.raises(grpc.RpcError, match=FULL):
        list(client.stub("infer_stream")(requests, timeout=30))


def test_a_response_counts_in_full_until_its_last_byte_is_read(client, crowded):
    shape = numpy_helper.from_array(np.array([5000, 3]), "s")
    save_model("m.onnx", [helper.make_node("Expand", "xs", "y")], [port("x", [3])], "y", [shape])
    run(VNEURON, "compile", "m.onnx", "-o", "m.vneff")
    model = client.load(Path("m.vneff").read_bytes())
    request = client.request("infer", h_nn=model, ifmap=[inline("x", d.X)])
    window = len(framed(client.stub("infer")(request).SerializeToString())) - 1
    crowded(100 * KIB)
    with RawClient() as raw:
        raw.http.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: window})
        raw.http.increment_flow_control_window(MIB)
        raw.grants_window = False
        first = raw.open("/nrt.nmgr_v1/infer", framed(request.SerializeToString()))
        raw.pump_until(lambda: len(raw.data[first]) == window)
        second = raw.open("/nrt.nmgr_v1/infer", framed(request.SerializeToString()))
        raw.pump_until(lambda: raw.statuses or raw.data[second])
        assert raw.statuses == {second: RESOURCE_EXHAUSTED}


def kib(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_a_waiting_call_keeps_no_copy_of_its_request(vneff):
    with d.serving("-g", d.ADDRESS, tool=PLAIN_RTD) as client:
        model = client.load(vneff, model_params=d.with_limits(ninfer=100))
        name, _ = client.share(12)
        d.slow_down(milliseconds=500_000)
        cookies = [d.post(client, model).cookie for _ in range(100)]
        before = kib(client.daemon.pid, "RssAnon")
        outputs, waits = [shared("double", name)] * 10_000, []
        for cookie in cookies:
            request = client.request("infer_wait", cookie=cookie, shm_ofmap=outputs)
            waits.append(client.stub("infer_wait").future(request))
            while client.call("infer_poll", cookie=cookie).status.code == d.PENDING:
                pass
        grown = kib(client.daemon.pid, "RssAnon") - before
        run(VNEURON, "reset", "--core", 0)
        assert {wait.result().status.code for wait in waits} == {d.CANCELLED}
    assert grown * KIB < 32 * MIB


def test_a_model_in_chunks_is_held_once():
    size = 256 * MIB
    with d.serving("-g", d.ADDRESS, tool=PLAIN_RTD) as client:
        before = kib(client.daemon.pid, "VmHWM")
        assert client.try_load(bytes(size)).status.code == d.INVALID
        assert (kib(client.daemon.pid, "VmHWM") - before) * KIB < 1.25 * size
