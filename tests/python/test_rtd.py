# SPDX-License-Identifier: MIT
"""neuron-rtd's protocol, from a stock grpcio client."""

import math
import os
import queue
from pathlib import Path

import grpc
import numpy as np
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

import daemon as d
import nrt
from daemon import ADDRESS, DOUBLE, NEGATIVE, X, assert_refused, assert_works, infer, outputs, post
from rtd import Client, inline, methods, shared, shared_object
from support import DEMO_MODEL, PREFIX, VERSION, VNEURON, eventually, run

pytestmark = pytest.mark.usefixtures("folder")

# Each field as NUMBER:NAME, from AWS's published definitions.
WIRE = {
    "status": "1:code 2:details",
    "h_nn": "1:id",
    "h_eg": "1:id",
    "u32": "1:data",
    "create_eg_request": "1:nc_count 2:session_id",
    "create_eg_response": "1:status 2:h_eg 3:nc_count",
    "out_list_egs": "1:eg_info 2:mla_count 3:nc_count 4:status",
    "eg_info": "1:eg 2:vnc_start_index 3:nc_count 4:mla_start_index 5:nc_start_index",
    "load_request": "1:h_eg 2:model_params 3:neff_size 4:neff_chunk 5:neff_file 6:session_id",
    "load_response": "1:status 2:h_nn",
    "model_params": """1:timeout 2:ninfer 3:enable_tracing 4:io_data_host 5:fmap_in_huge_tlb
        6:enable_node_profiling""",
    "infer_io": "1:buf 2:buf_shm 3:name",
    "infer_request": "1:h_nn 2:ifmap 3:shm_ofmap 4:loop_end_value",
    "infer_response": "1:status 3:ofmap",
    "infer_post_response": "1:status 2:cookie",
    "infer_wait_request": "1:cookie 2:shm_ofmap",
    "shm_map_request": "1:path 3:path_hugetlb 2:mmap_prot 4:session_id",
    "shm_unmap_request": "1:path 2:mmap_prot",
    "session_monitor_response": "1:session_id 2:runtime_version",
    "read_all_counters_response": "2:nc_counters 4:nmgr_counters 5:system_counters 6:status",
    "metric": "2:metric_type 3:data 4:overflow",
}


def test_fields_have_the_numbers_of_aws():
    types = methods(PREFIX)["load"].input_type.file.message_types_by_name
    found = {name: {f"{f.number}:{f.name}" for f in types[name].fields} for name in WIRE}
    assert found == {name: set(fields.split()) for name, fields in WIRE.items()}


def test_every_method_is_served(client):
    for name, method in client.methods.items():
        request = client.request(name)
        answer = client.stub(name)(iter([request]) if method.client_streaming else request)
        answers = list(answer) if method.server_streaming else [answer]
        assert [each.DESCRIPTOR for each in answers] == [method.output_type]
    with pytest.raises(grpc.RpcError) as error:
        client.channel.unary_unary("/nrt.nmgr_v1/other")(b"")
    assert error.value.code() == grpc.StatusCode.UNIMPLEMENTED


@pytest.mark.parametrize("in_shared_memory", [False, True], ids=["inline", "shared"])
@pytest.mark.parametrize("address", [ADDRESS, "0"], ids=["unix", "tcp"])
def test_tensorflows_call_order_gives_the_bytes_of_libnrt(address, in_shared_memory):
    run(VNEURON, "compile", DEMO_MODEL, "-o", "m.vneff", "--dim", "batch=500")
    image = np.random.default_rng(0).random((500, 1, 28, 28), np.float32)
    with nrt.loaded(PREFIX, Path("m.vneff"), 2) as model:
        expected = model.run({"image": image})["probabilities"].tobytes()

    with d.serving("-g", address) as client, Client(PREFIX, client.daemon.address) as monitor:
        (probe,) = monitor.stub("session_monitor")(iter([]))
        assert probe.session_id
        with monitor.session() as session:
            client.must("shm_unmap", path=client.share(16, session_id=session)[0], mmap_prot=3)
            group = client.must("create_eg", nc_count=1, session_id=session).h_eg
            first = {"h_eg": group, "session_id": session, "model_params": d.with_limits()}
            model = client.load(Path("m.vneff").read_bytes(), **first)
            tensors = {"ifmap": [inline("image", image.tobytes())], "shm_ofmap": []}
            if in_shared_memory:
                (x_name, x), (y_name, y) = map(client.share, (image.nbytes, len(expected)))
                x[:] = image.tobytes()
                tensors["ifmap"] = [shared("image", x_name)]
                tensors["shm_ofmap"] = [shared("probabilities", y_name)]
            client.must("start", h_nn=model)
            cookie = client.must("infer_post", h_nn=model, **tensors).cookie
            result = outputs(
                client.call("infer_wait", cookie=cookie, shm_ofmap=tensors["shm_ofmap"])
            )
            if in_shared_memory:
                assert (result, y[:]) == ({}, expected)
            else:
                assert result == {"probabilities": expected}
            client.must("stop", h_nn=model)
            client.must("unload", h_nn=model)
            client.must("destroy_eg", h_eg=group)
            assert d.holdings(client) == (0, 0, 0)


def test_groups_are_contiguous_and_exclusive(client):
    first, second, third = (client.must("create_eg", nc_count=n).h_eg for n in (3, 6, 2))
    client.must("destroy_eg", h_eg=second)
    assert_refused(client.call("create_eg", nc_count=7), d.RESOURCE_NC, "longest free run is 6")
    longest = client.must("create_eg")
    listing = client.must("list_egs")
    assert (longest.nc_count, listing.mla_count, listing.nc_count) == (6, 4, 16)
    assert [
        (g.eg.id, g.vnc_start_index, g.nc_count, g.mla_start_index, g.nc_start_index)
        for g in listing.eg_info
    ] == [(first.id, 0, 3, 0, 0), (third.id, 9, 2, 2, 1), (longest.h_eg.id, 3, 6, 0, 3)]
    assert_refused(client.call("destroy_eg", h_eg=second), d.INVALID_HANDLE, "no group")


def test_a_group_runs_one_model_at_a_time(client, vneff):
    group = client.must("create_eg", nc_count=1).h_eg
    first, second = (client.load(vneff, h_eg=group) for _ in range(2))
    assert_refused(infer(client, first), d.FAIL, "is not started")
    for _ in range(2):
        client.must("start", h_nn=first)
    assert_refused(client.call("start", h_nn=second), d.FAIL, f"stop model {first.id} first")
    assert_refused(client.call("unload", h_nn=first), d.FAIL, "stop it first")
    assert_refused(client.call("destroy_eg", h_eg=group), d.FAIL, "unload them first")
    client.must("stop", h_nn=first)
    client.must("start", h_nn=second)
    assert_works(client, second)
    client.must("unload_all")
    assert d.holdings(client) == (0, 0, 0)
    assert_refused(infer(client, second), d.INVALID_HANDLE, "no model")


def test_a_model_without_a_group_gets_one_and_takes_it_along(client, vneff):
    models = [client.load(vneff) for _ in range(16)]
    assert_refused(client.try_load(vneff), d.RESOURCE_NC, "longest free run is 0")
    for model in models:
        assert_works(client, model)
        client.must("unload", h_nn=model)
    assert d.holdings(client) == (0, 0, 0)


def test_bad_loads_leave_nothing(client, vneff):
    chunk, size = {"neff_chunk": {"chunk": vneff}}, {"neff_size": len(vneff)}
    damaged = vneff[:-1] + bytes([vneff[-1] ^ 1])
    newer = vneff[:8] + b"\x63" + vneff[9:]
    for response, code, says in [
        (client.load_items(), d.INVALID, "0 bytes came"),
        (client.load_items(chunk), d.INVALID, "send that first"),
        (client.load_items(size, chunk, chunk), d.INVALID, "more than neff_size"),
        (client.load_items({"neff_size": len(vneff) + 1}, chunk), d.INVALID, "the whole model"),
        (client.load_items({"neff_size": 1 << 40}), d.RESOURCE, "past the limit of 4.0 GiB"),
        (client.try_load(damaged), d.INVALID, "checksum"),
        (client.try_load(newer), d.UNSUPPORTED_VERSION, "99"),
        (client.try_load(vneff, h_eg={"id": 99}), d.INVALID_HANDLE, "no group 99"),
        (client.try_load(vneff, session_id=99), d.INVALID_HANDLE, "no session 99"),
        (client.try_load(vneff, model_params=d.with_limits(1, 1025)), d.INVALID, "at most 1024"),
    ]:
        assert_refused(response, code, says)
    assert d.holdings(client) == (0, 0, 0)


def test_bad_tensors_are_named(client, vneff):
    model = client.load(vneff)
    (small, _), (read_only, _) = client.share(11), client.share(12, mmap_prot=1)
    x = inline("x", X)
    for ifmap, shm_ofmap, says in [
        ([], [], "input 'x' is missing"),
        ([x, x], [], "given twice"),
        ([inline("y\n\x1b", X)], [], "no input 'y\\x0a\\x1b'"),
        ([inline("x", X[:8])], [], "has 8 bytes, and needs 12 (float32 3)"),
        ([{"name": "x"}], [], "has 0 bytes"),
        ([shared("x", "/other")], [], "call shm_map first"),
        ([shared("x", small)], [], "had 11 bytes when it was mapped, and needs 12"),
        ([x], [shared("double", read_only)], "mapped read-only"),
        ([x], [shared("triple", read_only)], "no output 'triple'"),
        ([x], [inline("double", X)], "without a buf_shm"),
    ]:
        response = client.call("infer", h_nn=model, ifmap=ifmap, shm_ofmap=shm_ofmap)
        assert_refused(response, d.BAD_INPUT, says)
    assert_works(client, model)


def test_a_nan_comes_with_its_outputs_and_a_bad_index_without(client, vneff):
    result = outputs(infer(client, client.load(vneff), d.floats(math.nan, 1, 2)), d.NUM_ERR)
    assert result["double"][4:] == d.floats(2, 4)
    lookup = client.load(d.lookup_vneff())
    assert outputs(infer(client, lookup, np.int64(4).tobytes()), d.WITH_ERR) == {}
    assert outputs(infer(client, lookup, np.int64(3).tobytes())) == {"y": d.floats(0)}


def test_outputs_may_be_sent_to_shared_memory_as_late_as_the_wait(client, vneff):
    name, memory = client.share(12)
    cookie = post(client, client.load(vneff)).cookie
    wrong = client.call("infer_wait", cookie=cookie, shm_ofmap=[shared("double", "/other")])
    assert_refused(wrong, d.BAD_INPUT, "not mapped")
    response = client.call("infer_wait", cookie=cookie, shm_ofmap=[shared("double", name)])
    assert (outputs(response), memory[:]) == ({"negative": NEGATIVE}, DOUBLE)
    assert_refused(client.call("infer_wait", cookie=cookie), d.INVALID_HANDLE, "its result once")


@pytest.mark.parametrize("role", ["input", "output"])
def test_shrinking_a_mapped_object_fails_only_that_inference(client, vneff, role):
    model = client.load(vneff)
    with shared_object(12) as (name, _):
        client.must("shm_map", path=name, mmap_prot=3)
        os.truncate(f"/dev/shm{name}", 0)
    if role == "input":
        response = client.call("infer", h_nn=model, ifmap=[shared("x", name)])
    else:
        response = infer(client, model, shm_ofmap=[shared("double", name)])
    assert_refused(response, d.BAD_INPUT, "has shrunk")
    assert_works(client, model)


def test_a_wait_may_name_shared_memory_while_the_inference_runs(client, vneff):
    name, memory = client.share(12)
    model = client.load(vneff, model_params=d.with_limits())
    d.slow_down(milliseconds=300)
    cookie = post(client, model).cookie
    wrong = [shared("negative", name), shared("double", "/other")]
    assert_refused(client.call("infer_wait", cookie=cookie, shm_ofmap=wrong), d.BAD_INPUT, "/other")
    response = client.call("infer_wait", cookie=cookie, shm_ofmap=[shared("double", name)])
    assert (outputs(response), memory[:]) == ({"negative": NEGATIVE}, DOUBLE)


def test_an_output_that_could_not_be_written_is_not_lost(client, vneff):
    cookie = post(client, client.load(vneff)).cookie
    with shared_object(12) as (name, _):
        client.must("shm_map", path=name, mmap_prot=3)
        os.truncate(f"/dev/shm{name}", 0)
    failed = client.call("infer_wait", cookie=cookie, shm_ofmap=[shared("double", name)])
    assert_refused(failed, d.BAD_INPUT, "has shrunk")
    again = client.call("infer_wait", cookie=cookie)
    assert outputs(again) == {"double": DOUBLE, "negative": NEGATIVE}


def test_a_full_queue_refuses_at_once_and_other_cores_go_on(client, vneff):
    model, other = client.load(vneff, model_params=d.with_limits(ninfer=2)), client.load(vneff)
    d.slow_down()
    cookies = [post(client, model).cookie for _ in range(2)]
    assert_refused(post(client, model), d.QUEUE_FULL, "has 2 unfinished inferences")
    assert_refused(client.call("infer_poll", cookie=cookies[0]), d.PENDING, "ask again")
    assert_works(client, other)
    done = post(client, other).cookie
    asked = [*cookies, done]
    eventually(lambda: list(client.must("infer_check_completion", cookie=asked).cookie) == [done])
    assert outputs(client.call("infer_poll", cookie=done))["double"] == DOUBLE

    client.must("unload", h_nn=model)
    run(VNEURON, "reset", "--core", 0)
    assert [client.call("infer_wait", cookie=c).status.code for c in cookies] == [d.CANCELLED] * 2


def test_the_stream_answers_in_order_across_cores(client, vneff):
    slow, fast = (client.load(vneff, model_params=d.with_limits(ninfer=64)) for _ in range(2))
    d.slow_down(milliseconds=300)
    models = [slow, fast, {"id": 1}] * 20
    requests = (
        client.request("infer_stream", h_nn=model, ifmap=[inline("x", d.floats(i, 0, 0))])
        for i, model in enumerate(models)
    )
    responses = list(client.stub("infer_stream")(requests))
    assert [response.status.code for response in responses] == [0, 0, d.INVALID_HANDLE] * 20
    answers = [response.ofmap[0].buf for response in responses if response.ofmap]
    assert answers == [d.floats(2 * i, 0, 0) for i in range(60) if i % 3 < 2]


@pytest.mark.parametrize("ending", ["half-close", "disconnect"])
def test_a_sessions_end_frees_all_that_it_held_and_no_more(client, vneff, ending):
    kept = client.load(vneff)
    before = d.holdings(client)
    with Client(PREFIX, ADDRESS) as mortal:
        requests = queue.Queue()
        responses = mortal.stub("session_monitor")(iter(requests.get, None))
        session = next(responses).session_id
        group = client.must("create_eg", nc_count=2, session_id=session).h_eg
        client.load(vneff, h_eg=group)
        client.load(vneff, session_id=session)
        name, _ = client.share(12, session_id=session)
        assert d.holdings(client)[:2] == (3, 3)
        if ending == "half-close":
            requests.put(None)
            assert list(responses) == []
            assert d.holdings(client) == before
    requests.put(None)
    eventually(lambda: d.holdings(client) == before)
    assert_refused(client.call("shm_unmap", path=name), d.INVALID_HANDLE, "has not mapped")
    assert_works(client, kept)


def test_results_go_with_the_connection_that_posted_them(client, vneff):
    model = client.load(vneff)
    with Client(PREFIX, ADDRESS) as poster:
        collected, left = (post(poster, model).cookie for _ in range(2))
        assert outputs(client.call("infer_wait", cookie=collected))["double"] == DOUBLE
    eventually(
        lambda: client.call("infer_check_completion", cookie=[left]).status.code == d.INVALID_HANDLE
    )


@pytest.mark.parametrize(
    ("fault", "code"),
    [("hang", d.TIMEOUT), ("uncorrected-memory", d.HW_ERROR), ("dma-abort", d.HW_ERROR)],
)
def test_after_a_fault_the_model_has_failed_and_loading_again_works(client, vneff, fault, code):
    model = client.load(vneff, model_params=d.with_limits(timeout=1))
    run(VNEURON, "fault", "add", fault, "--core", 0, "--on", 1)
    assert_refused(infer(client, model), code, "core 0")
    assert_refused(infer(client, model), d.FAILED_STATE, "unload it and load it again")
    client.must("unload", h_nn=model)
    assert_works(client, client.load(vneff))


def test_health_is_the_standard_service_and_fails_with_a_device(client):
    health = HealthStub(client.channel)
    for service in ("", "nrt.nmgr_v1"):
        assert (
            health.Check(HealthCheckRequest(service=service)).status == HealthCheckResponse.SERVING
        )
    with pytest.raises(grpc.RpcError) as error:
        health.Check(HealthCheckRequest(service="other"))
    assert error.value.code() == grpc.StatusCode.NOT_FOUND

    watch = health.Watch(HealthCheckRequest(), timeout=60)
    assert next(watch).status == HealthCheckResponse.SERVING
    run(VNEURON, "unplug", "--device", 2)
    assert next(watch).status == HealthCheckResponse.NOT_SERVING
    assert "device 2 was lost" in client.daemon.stderr.readline()


def test_a_core_that_is_taken_back_fails_its_model_and_gets_no_other(client, vneff):
    model = client.load(vneff)
    run(VNEURON, "reset", "--core", 0, "--evict")
    assert "core 0 was taken from this process" in client.daemon.stderr.readline()
    assert "core 0 was taken" in infer(client, model).status.details.decode()
    client.must("unload_all")
    assert_works(client, client.load(vneff))
    health = HealthStub(client.channel).Check(HealthCheckRequest())
    assert health.status == HealthCheckResponse.SERVING

    watch = HealthStub(client.channel).Watch(HealthCheckRequest(), timeout=60)
    assert next(watch).status == HealthCheckResponse.SERVING
    for device in range(4):
        run(VNEURON, "reset", "--device", device, "--evict")
    assert next(watch).status == HealthCheckResponse.NOT_SERVING


def test_counters_count_and_what_silicon_has_is_unset(client, vneff):
    model = client.load(vneff)
    for _ in range(5):
        assert_works(client, model)
    infer(client, model, b"")
    run(VNEURON, "fault", "add", "corrected-memory", "--core", 5)

    counters = client.must("read_all_counters")
    own = counters.nmgr_counters
    assert own == client.call("read_inference_counters").nmgr_counters
    assert (own.infer_count, own.model_load_count, own.neff_size_bytes_max) == (6, 1, len(vneff))
    assert [count.count for count in own.infer_status_counts] == [5, 0, 0, 1, 0]
    assert [core.macs_count for core in counters.nc_counters] == [15] + [0] * 15
    core = client.must("read_nc_counters", vnc_id=0).nc_counters
    assert [field.name for field, _ in core.ListFields()] == ["macs_count"]
    memory = counters.system_counters.memory_counters
    assert [device.mem_used_infa_0 for device in memory] == [d.holdings(client)[2], 0, 0, 0]
    assert_refused(client.call("read_nc_counters", vnc_id=16), d.INVALID, "are 0 to 15")

    latency, on_device = (
        m.data[0].value_agg for m in client.must("read_all_metrics").nmgr_metrics[:2]
    )
    assert latency.count == on_device.count == 5
    assert 0 < on_device.min <= on_device.max <= latency.max
    busy = client.must("read_nc_time_in_use", vnc_id=0).nc_time_in_use.time_in_use
    assert busy == pytest.approx(on_device.sum, abs=1)

    assert [c.mem_ecc_corr for c in client.must("get_all_hw_counters").counters] == [0, 1, 0, 0]
    assert client.must("get_hw_counters", bdf="0000:00:1d.0").counters.device_index == 1
    assert client.must("get_hw_counters", device_id=3).counters.bdf == "0000:00:1f.0"
    version = client.call("get_version").runtime_version
    assert version.full_version == VERSION
    assert version.full_version.startswith(f"{version.major_num}.{version.minor_num}.")
