# SPDX-License-Identifier: MIT
"""neuron-device-plugin, the monitor and the tools, beside a stand-in for the kubelet."""

import json
import os
import re
import subprocess
import tempfile
from itertools import combinations
from pathlib import Path

import grpc
import pytest

from kubelet import CORES, DEVICES, Kubelet, Offer, pack, plugin, repeated
from profiles import TORUS
from support import PREFIX, SANITIZED, VNEURON, eventually, run
from tools import (
    LS,
    Tenant,
    boxed_rows,
    everything_each,
    get,
    monitoring,
    next_report,
    port_of,
    samples,
)

PLUGIN = SANITIZED / "userspace/kubernetes/neuron-device-plugin"
Code = grpc.StatusCode


@pytest.fixture
def kubelet(fleet, monkeypatch):
    """In a folder whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, Kubelet(Path(folder)) as kubelet:
        monkeypatch.setenv("VNEURON_POD_LIST", f"{folder}/vneuron/pods/list")
        yield kubelet


@pytest.fixture
def offers(kubelet, request, monkeypatch):
    monkeypatch.setenv("VNEURON_PROFILE", getattr(request, "param", "inf1.6xlarge"))
    with plugin(PLUGIN, kubelet):
        yield kubelet.offers()


def on(profile):
    return pytest.mark.parametrize("offers", [profile], indirect=True)


def refusal(call, *arguments):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments)
    return caught.value.code(), caught.value.details()


def as_pod(grant):
    """The variables of a process that has the grant, with its mounts where the host has them."""
    settings = grant.variables.copy()
    for inside, on_host in (grant.writable | grant.read_only).items():
        settings = {name: value.replace(inside, on_host) for name, value in settings.items()}
    return settings


@pytest.mark.parametrize(
    ("offers", "devices", "cores"),
    [("inf2.xlarge", 1, 2), ("trn2.48xlarge", 16, 64)],
    indirect=["offers"],
)
def test_both_resources_are_offered(offers, devices, cores):
    for offer, count in zip(offers, (devices, cores), strict=True):
        assert offer.has_preferences
        assert offer.next_list() == dict.fromkeys(range(count), "Healthy")
        assert offer.call("PreStartContainer", b"") == b""


def test_a_pod_sees_only_its_devices_and_computes_on_its_cores(offers):
    grant = offers[1].allocate(12, 11)
    assert grant.nodes == {"/dev/neuron2": "/dev/null", "/dev/neuron3": "/dev/null"}
    assert grant.variables["NEURON_RT_VISIBLE_CORES"] == "3,4"
    assert "VNEURON_ALLOW_CORE_GAPS" not in grant.variables
    listing = json.loads(run(LS, "-j", env=as_pod(grant)).stdout)
    assert [device["neuron_device"] for device in listing] == [2, 3]

    with Tenant(11) as tenant:
        bench = [VNEURON, "bench", "model.vneff", "--runs=1"]
        run(*bench, env=as_pod(grant))
        assert f"PID {tenant.pid}" in run(*bench, "--core=3", env=as_pod(grant), check=False).stderr

    whole = offers[0].allocate(1)
    assert whole.variables["VNEURON_VISIBLE_DEVICES"] == "1"
    assert "NEURON_RT_VISIBLE_CORES" not in whole.variables
    run(*bench, env=as_pod(offers[1].allocate(0, 2)))


def test_a_pod_gets_copies_of_the_tools_and_a_machine_that_any_user_can_share(kubelet, monkeypatch):
    monkeypatch.delenv("VNEURON_STATE_DIR")
    with plugin(PREFIX / "bin/neuron-device-plugin", kubelet, umask=0o077):
        grant = kubelet.offers()[0].allocate(0)
    stock = kubelet.folder / "vneuron"
    assert all(
        Path(path).is_relative_to(stock) for path in (grant.read_only | grant.writable).values()
    )
    for inside, original in {
        "/opt/aws/neuron/bin/neuron-ls": "bin/neuron-ls",
        "/usr/local/bin/nccom-test": "bin/nccom-test",
        "/usr/lib/libnrt.so.1": "lib/libnrt.so.1",
    }.items():
        assert Path(grant.read_only[inside]).read_bytes() == (PREFIX / original).read_bytes()
    modes = {"": 0o700, "machine": 0o1777, "machine/ledger": 0o666, "files/vneuron": 0o755}
    assert {name: (stock / name).stat().st_mode & 0o7777 for name in modes} == modes


@on("trn1.32xlarge")
def test_devices_are_preferred_as_aws_places_them(offers):
    def prefer(taken, count, *required):
        return offers[0].prefer(set(range(16)) - set(taken), count, required)

    assert prefer([], 4) == [0, 1, 2, 3]
    assert prefer([1], 4) == [4, 5, 6, 7]
    assert prefer([1], 8) == list(range(8, 16))
    assert prefer([], 4, 9) == [8, 9, 10, 11]
    assert prefer([], 16) == list(range(16))
    # The gap is filled, and the rows stay whole.
    assert prefer([0, 1, 2, 4, 5, 6, 7, 9], 1) == [3]
    # Neither 3 and 4 nor 7 and 8 are neighbours.
    assert offers[0].prefer([3, 4, 8], 2) == [4, 8]
    assert prefer([0, 5, 10, 15], 13) == []
    for taken in combinations(range(0, 16, 3), 3):
        chosen = prefer(taken, 5)
        assert all(set(TORUS[device]) & set(chosen) for device in chosen), (taken, chosen)


def test_cores_are_preferred_in_a_row_and_on_a_device_that_is_begun(offers):
    def prefer(taken, count, *required):
        return offers[1].prefer(set(range(16)) - set(taken), count, required)

    assert prefer([], 2) == [0, 1]
    assert prefer([8], 1) == [9]
    assert prefer([8], 3) == [9, 10, 11]
    assert prefer([8], 4) == [0, 1, 2, 3]
    assert prefer([1, 6], 6) == [8, 9, 10, 11, 12, 13]
    assert prefer([], 3, 14) == [12, 13, 14]
    assert offers[1].prefer([0, 2, 9], 2) == [0, 2]


def test_what_one_resource_has_given_the_other_cannot(kubelet, offers):
    devices, cores = offers
    kubelet.pods = {"whole": (DEVICES, [0]), "part": (CORES, [5]), "gpu": ("example.com/gpu", [2])}
    assert cores.prefer(set(range(16)) - {5}, 2) == [6, 7]
    assert devices.prefer([1, 2, 3], 1) == [2]
    code, text = refusal(cores.allocate, 3, 4)
    assert code == Code.FAILED_PRECONDITION and "pod team/whole has all of device 0" in text
    assert "pod team/part has a core of device 1" in refusal(devices.allocate, 1)[1]
    assert "pod team/part has a core of device 1" in refusal(cores.allocate, 5)[1]
    assert "pod team/whole has all of device 0" in refusal(devices.allocate, 0)[1]
    assert cores.prefer([5, 9], 1) == [9]
    cores.await_unhealthy(0, 1, 2, 3)
    devices.await_unhealthy(1)

    kubelet.pods = {}
    devices.allocate(1)
    cores.await_unhealthy()


@pytest.mark.full
def test_a_listing_that_hangs_does_not_hold_it_for_ever(kubelet, offers):
    kubelet.answers.clear()
    with pytest.raises(grpc.RpcError, match="does not list its pods"):
        offers[0].allocate(0)
    kubelet.answers.set()


def test_what_only_the_kubelets_checkpoint_has_is_not_given_either(kubelet, offers):
    devices, cores = offers
    entries = [
        {"ResourceName": DEVICES, "DeviceIDs": {"-1": ["2", "x", 7, "99"]}},
        {"ResourceName": CORES, "DeviceIDs": {"-1": ["5"]}},
        {"ResourceName": "example.com/gpu", "DeviceIDs": {"0": ["3"]}},
        {"ResourceName": CORES},
    ]
    checkpoint = kubelet.folder / "device-plugins/kubelet_internal_checkpoint"
    checkpoint.write_text(json.dumps({"Data": {"PodDeviceEntries": entries}}))
    assert "a pod that is starting" in refusal(cores.allocate, 9)[1]
    devices.await_unhealthy(1)
    # The list keeps coming, so that the kubelet drops what is out of date.
    for _ in range(2):
        cores.await_unhealthy(8, 9, 10, 11)
    checkpoint.write_text("{")
    cores.allocate(9)


def test_a_core_that_no_pod_accounts_for_is_not_given(kubelet, offers):
    with Tenant(6):
        assert "a process holds a core of device 1" in refusal(offers[1].allocate, 6)[1]
        offers[1].await_unhealthy(6)
        kubelet.pods = {"its": (CORES, [6])}
        offers[1].await_unhealthy()


def test_it_gives_nothing_while_the_kubelet_cannot_say_what_is_free(kubelet, offers):
    kubelet.refusals = [Code.RESOURCE_EXHAUSTED] * 5
    offers[0].allocate(0)
    kubelet.refusals = [Code.INTERNAL] * 1000
    assert refusal(offers[0].allocate, 0)[0] == Code.UNAVAILABLE
    (kubelet.folder / "pod-resources/kubelet.sock").unlink()
    assert refusal(offers[0].allocate, 0)[0] == Code.UNAVAILABLE


@pytest.mark.parametrize(
    ("harm", "cure"),
    [
        ("unplug --device 1", "plug --device 1"),
        ("fault add uncorrected-memory --core 5", "reset --all"),
    ],
)
def test_health_follows_the_device(offers, harm, cure):
    run(VNEURON, *harm.split())
    assert re.search("device 1 is (lost|broken)", refusal(offers[1].allocate, 7)[1])
    offers[0].await_unhealthy(1)
    offers[1].await_unhealthy(4, 5, 6, 7)
    # With no call to prompt it.
    run(VNEURON, *cure.split())
    offers[0].await_unhealthy()
    offers[1].await_unhealthy()


def test_either_side_can_restart(kubelet):
    kubelet.pods = {"old": (DEVICES, [2])}
    with plugin(PLUGIN, kubelet) as first:
        kubelet.offers()
        first.kill()
        first.wait()
    with plugin(PLUGIN, kubelet):
        kubelet.offers()[1].await_unhealthy(8, 9, 10, 11)
        kubelet.__exit__()
        kubelet.__enter__()
        kubelet.offers()[1].await_unhealthy(8, 9, 10, 11)
    assert [path.name for path in (kubelet.folder / "device-plugins").iterdir()] == ["kubelet.sock"]


@pytest.mark.slow
def test_it_comes_back_to_a_kubelet_that_drops_it(kubelet, offers):
    for offer in offers:
        offer.next_list()
        offer.channel.close()
    assert kubelet.offers()[0].next_list()


def test_with_no_device_it_waits_and_says_why(kubelet):
    settings = {"env": os.environ | {"VNEURON_BACKEND": "kernel", "VNEURON_VISIBLE_DEVICES": "63"}}
    with plugin(PLUGIN, kubelet, stderr=subprocess.PIPE, text=True, **settings) as process:
        assert kubelet.offers()[0].next_list() == {}
        assert re.search("module is not loaded|none of the devices", process.stderr.readline())


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["--kubelet-dir=/nowhere"], {}, "--kubelet-dir is '/nowhere': No such file"),
        (["--kubelet-dir=."], {"VNEURON_PROFILE": "inf9"}, "VNEURON_PROFILE is 'inf9'"),
    ],
)
def test_a_wrong_setting_ends_it(fleet, arguments, settings, cause):
    result = run(PLUGIN, *arguments, env=settings, check=False)
    assert result.returncode == 1 and cause in result.stderr


def test_bad_requests_get_errors_and_harm_nothing(offers):
    def selection(*ids):
        return pack((1, pack(*repeated(1, ids))))

    cores = offers[1]
    for method, request, code, cause in [
        ("Allocate", b"\xff\xff\xff", Code.INTERNAL, "the message is no"),
        ("Allocate", selection("0" * (1 << 20)), Code.RESOURCE_EXHAUSTED, "limit of 64.0 KiB"),
        ("Allocate", selection(16), Code.INVALID_ARGUMENT, "has no aws.amazon.com/neuroncore '16'"),
        ("Allocate", selection("-1\n"), Code.INVALID_ARGUMENT, r"'-1\x0a'"),
        ("Allocate", selection(""), Code.INVALID_ARGUMENT, "has no"),
        ("Allocate", selection(3, 3), Code.INVALID_ARGUMENT, "named twice"),
        ("Allocate", selection(), Code.INVALID_ARGUMENT, "asks for nothing"),
        ("Allocate", selection(1) + selection(1), Code.INVALID_ARGUMENT, "named twice"),
        ("Allocate", selection(1) * 500, Code.INVALID_ARGUMENT, "500 containers"),
        ("GetPreferredAllocation", pack((1, pack((3, -1)))), Code.INVALID_ARGUMENT, "a set of -1"),
        ("Free", b"", Code.UNIMPLEMENTED, "no such method"),
    ]:
        found, text = refusal(cores.call, method, request)
        assert found == code and cause in text, (method, request[:20], text)
    assert cores.prefer(range(16), 2**31 - 1) == []
    assert Offer(cores.socket).allocate(0).variables["NEURON_RT_VISIBLE_CORES"] == "0"


def test_the_listing_and_a_refusal_name_the_pod(kubelet, offers):
    kubelet.pods = {"web-1": (CORES, [5])}
    with Tenant(5), Tenant(9):
        eventually(lambda: "team/web-1" in run(LS).stdout)
        assert [row["POD"] for row in boxed_rows(run(LS).stdout)] == ["", "team/web-1", "", ""]
        (process,) = json.loads(run(LS, "-j").stdout)[1]["neuron_processes"]
        assert (process["namespace"], process["pod"]) == ("team", "web-1")
        complaint = run(VNEURON, "bench", "model.vneff", "--core=5", check=False).stderr
        assert "holds core 5 of pod team/web-1; wait" in complaint


def test_the_monitor_labels_each_pods_series(kubelet):
    kubelet.pods = {"web-1": (CORES, [5]), "batch": (DEVICES, [2])}
    options = [f"--kubelet-dir={kubelet.folder}"]
    # As in pods, where each is process 1.
    with Tenant(5, tag="1") as web, Tenant(8, 9, tag="1") as batch, Tenant(0, tag="1"):
        web.infer(2), batch.infer(3)
        with monitoring(everything_each("1h"), *options) as monitor:
            info = next_report(monitor)["neuron_k8s_info"]
        with monitoring(everything_each("1h"), *options, "--prometheus=0") as exporter:
            exposition = get(port_of(exporter))

    entry = {"pod_name": "batch", "namespace": "team", "container_name": ["main"]}
    assert info["neurondevices_k8s_info"] == {"2": entry} and info["error"] == ""
    assert list(info["neuroncores_k8s_info"]) == ["5", "8", "9", "10", "11"]
    labels = {"namespace": "team", "container": "main"}
    (busy,) = samples(
        exposition, "neuroncore_utilization_ratio", pod="web-1", neuroncore=5, **labels
    )
    assert busy > 0
    done = {"status_type": "completed"}
    assert samples(exposition, "execution_status_total", pod="batch", **done) == [6]
    assert sorted(samples(exposition, "execution_status_total", **done)) == [0, 2, 6]


def test_the_monitor_goes_on_without_its_kubelet(fleet):
    with monitoring(everything_each("1h"), "--kubelet-dir=gone") as monitor:
        assert "cannot reach kubelet" in next_report(monitor)["neuron_k8s_info"]["error"]
