# SPDX-License-Identifier: MIT
"""Trn2's cores, singly and in pairs; and a process that is given only some devices."""

import json

import pytest

from support import SANITIZED_VNEURON, run
from tools import LS, Tenant, boxed_rows, first_report

pytestmark = pytest.mark.usefixtures("fleet")
SINGLY = {"NEURON_LOGICAL_NC_CONFIG": "1"}


@pytest.fixture
def trn2(fleet, monkeypatch):
    monkeypatch.setenv("VNEURON_PROFILE", "trn2.48xlarge")


def vneuron(*arguments, **options):
    return run(SANITIZED_VNEURON, *arguments, **options)


def bench(core, **options):
    return vneuron("bench", "model.vneff", "--runs", 1, "--core", core, **options)


def listing(**options):
    return json.loads(run(LS, "--json-output", **options).stdout)


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({}, 2),
        ({"NEURON_LOGICAL_NC_CONFIG": ""}, 2),
        ({"NEURON_LOGICAL_NC_CONFIG": "2", "NEURON_RT_VIRTUAL_CORE_SIZE": "1"}, 2),
        (SINGLY, 1),
        ({"NEURON_RT_VIRTUAL_CORE_SIZE": "1"}, 1),
    ],
)
def test_the_setting_says_how_many_cores_there_are(trn2, settings, size):
    last = listing(env=settings)[-1]
    assert (last["nc_count"], last["logical_neuroncore_config"]) == (8 // size, size)
    assert last["neuroncore_ids"][-1] == 128 // size - 1
    assert f"\nlogical-neuroncore-config: {size}\n" in run(LS, env=settings).stdout
    bench(128 // size - 1, env=settings)
    assert f"0 to {128 // size - 1}" in bench(128 // size, env=settings, check=False).stderr


def test_another_size_is_refused_where_it_would_count(monkeypatch):
    monkeypatch.setenv("NEURON_LOGICAL_NC_CONFIG", "4")
    assert listing()[0]["nc_count"] == 4
    assert "logical_neuroncore_config" not in listing()[0]
    result = run(LS, env={"VNEURON_PROFILE": "trn2.3xlarge"}, check=False)
    assert "NEURON_LOGICAL_NC_CONFIG is '4'" in result.stderr


def test_a_logical_core_is_both_of_its_physical_ones(trn2):
    with Tenant(5) as tenant:
        for core in (10, 11):
            assert f"PID {tenant.pid}" in bench(core, env=SINGLY, check=False).stderr
        for core in (9, 12):
            bench(core, env=SINGLY)
        assert f"PID {tenant.pid}" in bench(5, check=False).stderr
        bench(4)


def test_half_of_a_pair_keeps_the_whole_from_others_and_shows_as_it(trn2, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("NEURON_LOGICAL_NC_CONFIG", "1")
        tenant = Tenant(3)
    with tenant:
        tenant.infer(2)
        assert f"PID {tenant.pid}" in bench(1, check=False).stderr
        report = first_report()["neuron_runtime_data"][0]["report"]
        assert list(report["neuroncore_counters"]["neuroncores_in_use"]) == ["1"]
        assert report["execution_stats"]["execution_summary"]["completed"] == 2


def test_the_monitor_names_both_cores_of_a_pair(trn2):
    with Tenant(5) as tenant:
        tenant.infer(3)
        whole = first_report()
    hardware, report = whole["neuron_hardware_info"], whole["neuron_runtime_data"][0]["report"]
    assert list(hardware.values()) == ["trainium2", "v4", "v3d", 16, 96 << 30, 4, 2, ""]
    core = report["neuroncore_counters"]["neuroncores_in_use"]["5"]
    assert list(core["v3d"]) == ["nc_v3.10", "nc_v3.11"]
    assert core["effective_flops"] == core["flops"] > 0
    assert report["execution_stats"]["execution_summary"]["completed"] == 3
    used = report["memory_used"]
    assert used["neuron_runtime_used_bytes"]["usage_breakdown"]["neuroncore_memory_usage"]["5"][
        "constants"
    ]
    subgraph = used["loaded_models"][0]["subgraphs"]["sg_00"]
    assert (subgraph["neuron_device_index"], subgraph["neuroncore_index"]) == (1, 1)


def test_the_monitor_calls_an_inf2_as_aws_does(monkeypatch):
    monkeypatch.setenv("VNEURON_PROFILE", "inf2.xlarge")
    with Tenant(0):
        whole = first_report()
    assert list(whole["neuron_hardware_info"].values())[:3] == ["inferentia2", "v3", "v2"]
    (model,) = whole["neuron_runtime_data"][0]["report"]["memory_used"]["loaded_models"]
    assert model["subgraphs"]["sg_00"]["v2"] == "nc_v2.0"


def test_faults_resets_and_evictions_are_by_logical_core(trn2):
    vneuron("fault", "add", "dma-abort", "--core", 6)
    bench(7)
    assert "DMA" in bench(6, check=False).stderr
    assert "core 6" in vneuron("fault", "list").stdout
    assert "core 12" in vneuron("fault", "list", env=SINGLY).stdout
    vneuron("reset", "--core", 6)
    with Tenant(6):
        vneuron("reset", "--core", 6, "--evict")
        bench(13, env=SINGLY)
        bench(6)


def test_a_process_with_some_devices_counts_their_cores_from_zero(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("VNEURON_VISIBLE_DEVICES", " 3, 1")
        seen = [(device["neuron_device"], device["neuroncore_ids"][0]) for device in listing()]
        assert seen == [(1, 0), (3, 4)]
        assert "0 to 7" in bench(8, check=False).stderr
        tenant = Tenant(5)
    with tenant:
        assert [row["PID"] for row in boxed_rows(run(LS).stdout)][3] == str(tenant.pid)
        assert f"PID {tenant.pid}" in bench(13, check=False).stderr
        bench(5)


@pytest.mark.parametrize(
    ("text", "cause"), [("4", "0 to 3"), ("one", "neither a device"), (" ", "name a device")]
)
def test_devices_that_are_not_there_are_refused(text, cause):
    complaint = run(LS, env={"VNEURON_VISIBLE_DEVICES": text}, check=False).stderr
    assert f"VNEURON_VISIBLE_DEVICES is '{text}'" in complaint
    assert cause in complaint
