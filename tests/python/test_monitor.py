# SPDX-License-Identifier: MIT
"""neuron-monitor's reports and its configuration file."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from advice import save
from support import SANITIZED_VNEURON, VNEURON, run
from tools import (
    MONITOR,
    RUNTIME_GROUPS,
    SYSTEM_GROUPS,
    Tenant,
    everything_each,
    first_report,
    monitoring,
    next_report,
)

pytestmark = pytest.mark.usefixtures("fleet")


def each(kind, names):
    return dict.fromkeys(names.split(), kind)


def group(**keys):
    return {"period": float, **keys, "error": str}


PERCENTILES = each(float, "p0 p1 p25 p50 p75 p99 p100")
ON_HOST = each(int, "application_memory constants dma_buffers tensors")
OF_MODEL = each(int, "constants model_code runtime_memory tensors")
OF_CORE = OF_MODEL | {"model_shared_scratchpad": int}
CPU_STATES = each(float, "user nice system idle io_wait irq soft_irq")
OUTCOMES = """completed completed_with_err completed_with_num_err timed_out incorrect_input
    failed_to_queue"""
ECC = "mem_ecc_corrected mem_ecc_uncorrected sram_ecc_corrected sram_ecc_uncorrected"
INSTANCE = """instance_name instance_id instance_type instance_availability_zone
    instance_availability_zone_id instance_region ami_id subnet_id error"""
SUBGRAPH = each(int, "neuroncore_index neuron_device_index") | {
    "v1": str,
    "memory_used_bytes": each(int, "host neuron_device")
    | {"usage_breakdown": {"host": ON_HOST, "neuron_device": OF_MODEL}},
}
MODEL = each(str, "name uuid") | {"model_id": int, "is_running": bool}
RUNTIME_REPORT = {
    "neuroncore_counters": group(
        neuroncores_in_use={
            "N": {"neuroncore_utilization": float, "flops": int, "effective_flops": int}
        }
    ),
    "execution_stats": group(
        error_summary=each(int, "generic numerical transient model runtime hardware"),
        execution_summary=each(int, OUTCOMES),
        latency_stats={"total_latency": PERCENTILES, "device_latency": PERCENTILES},
    ),
    "memory_used": group(
        neuron_runtime_used_bytes=each(int, "host neuron_device")
        | {"usage_breakdown": {"host": ON_HOST, "neuroncore_memory_usage": {"N": OF_CORE}}},
        loaded_models=[MODEL | {"subgraphs": {"sg_00": SUBGRAPH}}],
    ),
    "neuron_runtime_vcpu_usage": group(vcpu_usage=each(float, "user system")),
}
REPORT = {
    "neuron_runtime_data": [
        {"pid": int, "neuron_runtime_tag": str, "error": str, "report": RUNTIME_REPORT}
    ],
    "system_data": {
        "vcpu_usage": group(
            average_usage=CPU_STATES, usage_data={"N": CPU_STATES}, context_switch_count=int
        ),
        "memory_info": group(
            **each(int, "memory_total_bytes memory_used_bytes swap_total_bytes swap_used_bytes")
        ),
        "neuron_hw_counters": group(neuron_devices=[each(int, f"neuron_device_index {ECC}")]),
    },
    "instance_info": each(str, INSTANCE),
    "neuron_hardware_info": each(str, "neuron_device_type neuron_device_version neuroncore_version")
    | each(int, "neuron_device_count neuron_device_memory_size neuroncore_per_device_count")
    | {"logical_neuroncore_config": int, "error": str},
}

CLEAN = """{
  "period": "1h",
  "neuron_runtimes": [
    {"tag_filter": "^web", "metrics": [{"type": "memory_used"}]}
  ],
  "system_metrics": [
    {"type": "memory_info", "period": "1m30s"}
  ]
}
"""


def shape_of(value):
    if isinstance(value, dict):
        return {"N" if key.isdigit() else key: shape_of(item) for key, item in value.items()}
    return [shape_of(item) for item in value[:1]] if isinstance(value, list) else type(value)


def first_line(*options):
    with subprocess.Popen([MONITOR, *options], stdout=subprocess.PIPE) as monitor:
        line = monitor.stdout.readline()
        monitor.terminate()
    return json.loads(line)


def test_default_report_has_the_keys_and_types_of_aws():
    with Tenant(0) as tenant:
        tenant.infer(1)
        report = first_line()
    assert shape_of(report) == REPORT
    assert list(report["neuron_runtime_data"][0]["report"]) == RUNTIME_GROUPS
    assert list(report["system_data"]) == SYSTEM_GROUPS
    assert first_line()["neuron_runtime_data"] == []


def test_each_inference_is_reported_once():
    with Tenant(0) as tenant, monitoring(everything_each("10ms")) as monitor:
        next_report(monitor)
        tenant.infer(50)
        counted, quiet = 0, 0
        while counted < 50 or quiet < 3:
            stats = next_report(monitor)["neuron_runtime_data"][0]["report"]["execution_stats"]
            completed = stats["execution_summary"]["completed"]
            counted, quiet = counted + completed, 0 if completed else quiet + 1
    assert counted == 50
    assert stats["latency_stats"] == {"total_latency": None, "device_latency": None}


def test_groups_keep_their_own_periods():
    groups = [{"type": "memory_info"}, {"type": "vcpu_usage", "period": "1h"}]
    with monitoring({"period": "10ms", "system_metrics": groups}) as monitor:
        reported = [set(next_report(monitor)["system_data"]) for _ in range(3)]
    assert reported == [{"memory_info", "vcpu_usage"}, {"memory_info"}, {"memory_info"}]


def test_memory_errors_are_reported_in_their_period_alone():
    def corrected():
        devices = next_report(monitor)["system_data"]["neuron_hw_counters"]["neuron_devices"]
        return devices[1]["mem_ecc_corrected"]

    with monitoring(everything_each("50ms")) as monitor:
        assert corrected() == 0
        run(SANITIZED_VNEURON, "fault", "add", "corrected-memory", "--core", "4")
        while not (count := corrected()):
            pass
        assert (count, corrected()) == (1, 0)


def test_an_execution_that_gives_a_nan_is_counted_once():
    save("(float[4] x) => (float[4] y) { y = Div(x, x) }")
    run(VNEURON, "compile", "m.onnx", "-o", "m.vneff")
    with Tenant(0, model="m.vneff") as tenant:
        tenant.infer(3)
        (runtime,) = first_report()["neuron_runtime_data"]
    counts = runtime["report"]["execution_stats"]["execution_summary"]
    assert {name: count for name, count in counts.items() if count} == {"completed_with_num_err": 3}


def test_the_first_entry_that_covers_a_process_decides():
    entry = {"metrics": [{"type": "execution_stats"}]}
    with Tenant(0) as tenant:
        tenant.infer(3)
        (runtime,) = first_report({"neuron_runtimes": [entry, entry]})["neuron_runtime_data"]
    assert runtime["report"]["execution_stats"]["execution_summary"]["completed"] == 3


@pytest.mark.parametrize(
    "text",
    [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), "\ufeff" + CLEAN.replace("\n", "\r\n")],
    ids=["clean", "bom", "crlf", "both"],
)
def test_configuration_chooses_groups_and_processes(text):
    Path("c.json").write_bytes(text.encode())
    with Tenant(0, tag="web-1"), Tenant(1, tag="batch-web"):
        report = first_line("--config-file", "c.json")
    (runtime,) = report["neuron_runtime_data"]
    assert (runtime["neuron_runtime_tag"], list(runtime["report"])) == ("web-1", ["memory_used"])
    assert list(report["system_data"]) == ["memory_info"]


@pytest.mark.parametrize("prefix", ["", "\ufeff"], ids=["lf", "bom-crlf"])
@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('"1h"', "5", "2: a period is a string with a unit"),
        ('"1m30s"', '"90"', "7: a period is a string with a unit"),
        ('"1h",', '"1h"', "3: this is not JSON"),
        ('"^web"', '"(web"', r"4: tag_filter '\(web' is not a regular expression"),
        ('"tag_filter"', '"tag"', "4: unknown key 'tag'; this object takes metrics, tag_filter"),
        ('"memory_used"', '"memory"', "4: 'memory' is no type of runtime metric; choose from"),
        ('"memory_info"', '"memory_used"', "7: 'memory_used' is no type of system metric"),
        ('[{"type": "memory_used"}]', "null", "4: metrics must be an array"),
        ('{"type": "memory_used"}', "\n{}", "5: a metric needs a type"),
        ('"period": "1m30s"', '\n"type": "x"', "8: this is not JSON: duplicate"),
        (CLEAN, "{}", "1: this asks for no metrics"),
        (CLEAN, "", "1: this is not JSON"),
    ],
)
def test_a_wrong_configuration_gives_file_line_and_cause(old, new, says, prefix):
    text = prefix + CLEAN.replace(old, new)
    Path("c.json").write_bytes(text.replace("\n", "\r\n" if prefix else "\n").encode())
    result = run(MONITOR, "-c", "c.json", check=False, timeout=60)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(f"neuron-monitor: c.json:{says}[^\n]*\n", result.stderr)
