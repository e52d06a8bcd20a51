# SPDX-License-Identifier: MIT
"""neuron-rtd under many clients, and under bad ones."""

import os
import re
import struct
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest
from onnx import helper, numpy_helper

import daemon as d
from command import port, save_model
from daemon import ADDRESS, assert_refused, assert_works
from raw_client import GRPC, RawClient, framed
from rtd import inline, shared
from support import PLAIN, TOP, VNEURON, eventually, only_full, run

pytestmark = pytest.mark.usefixtures("folder")

INFER, SESSION = "/nrt.nmgr_v1/infer", "/nrt.nmgr_session_manager/session_monitor"
LIST = "/nrt.nmgr_v1/list_egs"
RESOURCE_EXHAUSTED, UNIMPLEMENTED, INTERNAL = 8, 12, 13


@pytest.mark.parametrize(
    ("body", "end", "status"),
    [
        (struct.pack(">BI", 0, (256 << 20) + 1), False, RESOURCE_EXHAUSTED),
        (b"\1" + framed(b"")[1:], False, INTERNAL),
        (framed(b"\xff\xff\xff"), True, INTERNAL),
        (framed(b"abc")[:-1], True, INTERNAL),
        (b"", True, INTERNAL),
    ],
    ids=["too-large", "compressed-with-nothing", "not-protobuf", "cut-short", "empty"],
)
def test_a_bad_message_ends_its_call_and_not_the_connection(client, body, end, status):
    with RawClient() as raw:
        assert raw.call(INFER, body, end) == (status, b"")
        assert raw.call(LIST, framed(b""))[0] == 0


def test_another_content_type_gets_http_415(client):
    with RawClient() as raw:
        for metadata in [("content-type", "application/json")], [("content-type", "app")], []:
            assert raw.call(LIST, framed(b""), metadata=metadata) == (INTERNAL, b"")
            assert raw.headers[b":status"] == b"415"
        for kind in "application/grpc", "application/grpc+proto", "application/grpc; charset=utf-8":
            assert raw.call(LIST, framed(b""), metadata=[("content-type", kind)])[0] == 0
            assert raw.headers[b":status"] == b"200"


def test_an_unknown_compression_is_told_what_is_accepted(client):
    with pytest.raises(grpc.RpcError, match="only encoding here is 'identity'") as refusal:
        client.channel.unary_unary(INFER)(bytes(1000), compression=grpc.Compression.Gzip)
    assert refusal.value.code() == grpc.StatusCode.UNIMPLEMENTED
    compressed = b"\1" + framed(b"")[1:]
    snappy, identity = ([*GRPC, ("grpc-encoding", name)] for name in ("snappy", "identity"))
    with RawClient() as raw:
        assert raw.call(LIST, compressed, metadata=snappy) == (UNIMPLEMENTED, b"")
        assert raw.headers[b"grpc-accept-encoding"] == b"identity"
        assert raw.call(LIST, compressed, metadata=identity) == (INTERNAL, b"")
        # Clients leave a message as it is if compressing would not shrink it.
        assert raw.call(LIST, framed(b""), metadata=snappy)[0] == 0


def test_a_message_of_countless_fields_is_refused(client):
    with pytest.raises(grpc.RpcError, match="too many fields"):
        client.channel.unary_unary(INFER)(b"\x12\x00" * 10_000_000)


@pytest.mark.full
def test_a_result_that_is_too_large_to_send_can_still_be_shared(client):
    shape = numpy_helper.from_array(np.array([23_000_000, 3]), "s")
    save_model("m.onnx", [helper.make_node("Expand", "xs", "y")], [port("x", [3])], "y", [shape])
    run(VNEURON, "compile", "m.onnx", "-o", "m.vneff")
    cookie = d.post(client, client.load(Path("m.vneff").read_bytes())).cookie
    with pytest.raises(grpc.RpcError, match="shared memory"):
        client.call("infer_wait", cookie=cookie)
    name, y = client.share(23_000_000 * len(d.X))
    client.must("infer_wait", cookie=cookie, shm_ofmap=[shared("y", name)])
    assert y[-len(d.X) :] == d.X


def test_the_257th_stream_is_refused(client):
    with RawClient() as raw:
        streams = [raw.open(SESSION, end=False) for _ in range(257)]
        raw.pump_until(lambda: raw.statuses)
        assert raw.statuses == {streams[-1]: "REFUSED_STREAM"}


def test_results_that_nobody_collects_are_limited(client, vneff):
    model = client.load(vneff, model_params=d.with_limits(ninfer=1024))
    stub = client.stub("infer_post")
    request = client.request("infer_post", h_nn=model, ifmap=[inline("x", d.X)])
    # A post is refused while the model's own queue is full.
    cookies = [eventually(lambda: stub(request).cookie) for _ in range(2048)]
    assert_refused(stub(request), d.QUEUE_FULL, "has 2048 cookies")
    client.must("infer_wait", cookie=cookies[0])
    assert stub(request).cookie


def test_a_client_that_never_reads_holds_up_no_other(client, vneff):
    model = client.load(vneff)
    with RawClient() as raw:
        raw.socket.settimeout(1)
        with pytest.raises((TimeoutError, ConnectionError)):
            while True:
                raw.http.ping(bytes(8))
                raw.flush()
        assert_works(client, model)


def test_an_inference_that_is_left_behind_does_not_hold_up_the_cores_next_holder(client, vneff):
    model = client.load(vneff, model_params=d.with_limits())
    d.slow_down(milliseconds=500_000)
    cookie = d.post(client, model).cookie
    eventually(lambda: "spent" in run(VNEURON, "fault", "list").stdout)
    client.must("unload", h_nn=model)
    assert_works(client, client.load(vneff))
    assert_refused(client.call("infer_wait", cookie=cookie), d.CANCELLED, "reset")


def footprint(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    maps = Path(f"/proc/{pid}/maps").read_text()
    kib = int(re.search(r"RssAnon:\s+(\d+)", status)[1])
    return len(os.listdir(f"/proc/{pid}/fd")), maps.count("/dev/shm/"), kib


def rabble(client, model, seed, deaths):
    """Returns once the daemon holds what it did before."""
    before = d.holdings(client), footprint(client.daemon.pid)[:2]
    script = Path(__file__).with_name("rabble.py")
    env = {"PYTHONPATH": str(TOP / "tests/lib")}
    run(sys.executable, script, "m.vneff", model.id, seed, deaths, env=env)
    eventually(lambda: (d.holdings(client), footprint(client.daemon.pid)[:2]) == before)
    assert_works(client, model)


@pytest.mark.slow
@pytest.mark.parametrize("deaths", [150, only_full(1000)])
def test_200_unruly_clients_get_right_answers_and_leave_nothing(client, vneff, deaths):
    """The sanitizers watch, and report any leak at the daemon's end."""
    Path("m.vneff").write_bytes(vneff)
    rabble(client, client.load(vneff, model_params=d.with_limits(ninfer=64)), 1, deaths)


@pytest.mark.full
def test_memory_stays_flat_under_them(vneff):
    Path("m.vneff").write_bytes(vneff)
    with d.serving("-g", ADDRESS, tool=PLAIN / "userspace/daemon/neuron-rtd") as client:
        model = client.load(vneff, model_params=d.with_limits(ninfer=64))
        rabble(client, model, 1, 600)
        warm = footprint(client.daemon.pid)[2]
        rabble(client, model, 2, 1200)
        assert footprint(client.daemon.pid)[2] <= warm + 2048
