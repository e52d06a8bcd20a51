# SPDX-License-Identifier: MIT
"""neuron-ls, status and watch, and that all the tools tell one story."""

import json
import os
import re
import signal
import socket
import subprocess

import pytest

from command import refused
from profiles import PROFILES
from support import SANITIZED_VNEURON, TOP, VERSION, eventually, run
from tools import (
    HOSTILE,
    HOSTILE_AS_TEXT,
    LS,
    Tenant,
    assert_tools_agree,
    boxed_rows,
    break_core,
    device_memory_of,
    everything_each,
    first_report,
    get,
    monitoring,
    next_report,
    port_of,
    samples,
    size_text,
)

pytestmark = pytest.mark.usefixtures("fleet")


IDLE_TABLE = """\
+--------+--------+----------+--------+-----------+--------------+----------+------+
| NEURON | NEURON |  NEURON  | NEURON | CONNECTED |     PCI      |   CPU    | NUMA |
| DEVICE | CORES  | CORE IDS | MEMORY |  DEVICES  |     BDF      | AFFINITY | NODE |
+--------+--------+----------+--------+-----------+--------------+----------+------+
| 0      | 4      | 0-3      | 8 GB   | 1         | 0000:00:1c.0 | """


def status(*options):
    return json.loads(run(SANITIZED_VNEURON, "status", "--json", *options).stdout)


def watch(*options):
    return [
        line.split() for line in run(SANITIZED_VNEURON, "watch", *options).stdout.splitlines()[1:]
    ]


def test_table_says_that_the_devices_are_virtual():
    result = run(LS)
    kind, identity, origin, table = result.stdout.split("\n", 3)
    assert kind == "instance-type: inf1.6xlarge"
    assert identity.startswith("instance-id: virtual-")
    assert origin == f"virtual-devices: vneuron {VERSION}, embedded backend"
    assert table.startswith(IDLE_TABLE)
    assert [row["CONNECTED DEVICES"] for row in boxed_rows(table)] == ["1", "2, 0", "3, 1", "2"]
    assert result.stderr == ""


def test_legacy_table():
    rows = boxed_rows(run(LS, "--legacy").stdout)
    assert rows[0] == {
        "PCI BDF": "0000:00:1c.0",
        "LOGICAL ID": "0",
        "NEURON CORES": "4",
        "MEMORY CHANNEL 0": "4096 MB",
        "MEMORY CHANNEL 1": "4096 MB",
        "EAST": "0",
        "WEST": "1",
    }
    assert [row["EAST"] + row["WEST"] for row in rows] == ["01", "11", "11", "10"]


@pytest.mark.parametrize("name", PROFILES)
def test_json_has_the_keys_types_and_layout_of_aws(name):
    chip, first_slot, links = PROFILES[name]
    cores, gibibytes = chip.cores, chip.gibibytes
    with open("/sys/devices/system/cpu/online") as file:
        cpus = file.read().strip()
    expected = [
        {
            "neuron_device": index,
            "bdf": f"0000:{first_slot >> 8:02x}:{first_slot % 256 + index:02x}.0",
            "cpu_affinity": cpus,
            "numa_node": "-1",
            "connected_to": neighbours or None,
            "nc_count": cores,
            **({"logical_neuroncore_config": 2} if cores != chip.physical_cores else {}),
            "memory_size": gibibytes << 30,
            "neuroncore_ids": list(range(index * cores, (index + 1) * cores)),
            "neuron_processes": [],
        }
        for index, neighbours in enumerate(links)
    ]
    printed = run(LS, "--json-output", env={"VNEURON_PROFILE": name}).stdout
    assert printed == json.dumps(expected, indent=4)


@pytest.mark.parametrize("name", PROFILES)
def test_topology_shows_every_link_and_no_other(name):
    drawing = run(LS, "-t", env={"VNEURON_PROFILE": name}).stdout.split("Topology\n")[1]
    lines = drawing.splitlines()
    shown = re.findall(r"(\d+)-(\d+)", drawing) + re.findall(r"(\d+) \]<-->\[ +(?=(\d+))", drawing)
    for row, line in enumerate(lines):
        for bar in re.finditer(r"\|", line):
            shown.append([lines[row + step][bar.start() - 1 : bar.end()] for step in (-1, 1)])
    links = PROFILES[name][2]
    expected = sorted([a, b] for a, neighbours in enumerate(links) for b in neighbours if a < b)
    assert sorted(sorted(map(int, link)) for link in shown) == expected


def test_holders_are_listed_and_long_commands_cut():
    with Tenant(0, 4) as first, Tenant(1, command="x" * 100) as second:
        narrow, wide = (boxed_rows(run(LS, *options).stdout) for options in ([], ["-w"]))
    assert [(row["NEURON DEVICE"], row["PID"]) for row in narrow] == [
        ("0", str(first.pid)),
        ("", str(second.pid)),
        ("1", str(first.pid)),
        ("2", ""),
        ("3", ""),
    ]
    assert (narrow[0]["COMMAND"], narrow[0]["RUNTIME VERSION"]) == (
        "tenant model.vneff 0 4",
        "2.30.0",
    )
    assert (narrow[1]["COMMAND"], wide[1]["COMMAND"]) == ("x" * 37 + "...", "x" * 77 + "...")


def test_all_processes_include_neuron_ls_itself():
    (process,) = json.loads(run(LS, "-a", "-j").stdout)[0]["neuron_processes"]
    assert (process["command"], process["neuron_runtime_version"]) == (f"{LS} -a -j", "NA")


@pytest.mark.parametrize(
    ("options", "env", "cause"),
    [
        (["--jsn"], {}, "--jsn"),
        (["-j"], {"VNEURON_PROFILE": "inf9.tiny"}, "inf9.tiny"),
    ],
)
def test_neuron_ls_fails_with_status_1_and_an_empty_stdout(options, env, cause):
    result = run(LS, *options, env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(f"neuron-ls: [^\n]*{cause}[^\n]*\n", result.stderr)


def test_all_tools_agree_under_a_known_load():
    memory = device_memory_of()
    with Tenant(5, 6) as tenant:
        inferences, running_ns = tenant.infer(21)
        assert inferences == 42
        listing = json.loads(run(LS, "-j").stdout)
        assert_tools_agree(
            tenant.pid, inferences, running_ns, memory, listing, status(), first_report()
        )
        table = run(SANITIZED_VNEURON, "status").stdout
        with monitoring(everything_each("1h"), "--prometheus", "0") as exporter:
            metrics = get(port_of(exporter))
    assert samples(metrics, "execution_status_total", status_type="completed") == [42]
    on_device = samples(
        metrics, "neuron_runtime_memory_used_bytes", memory_location="neuron_device"
    )
    assert on_device == [2 * memory]
    size = re.escape(size_text(2 * memory))
    assert re.search(
        rf"^1 +0000:00:1d.0 +[0-9a-f]{{16}} +ok +2 / 4 +0% +{size} / 8.0 GiB", table, re.M
    )
    assert re.search(
        rf"^{tenant.pid} .* tenant model.vneff 5 6 +\d+ s +1 +5-6 +{size}$", table, re.M
    )
    assert [device["memory_used"] for device in status()["devices"]] == [0] * 4


def test_utilisation_is_the_running_time_over_the_period():
    with Tenant(0) as tenant:
        running_ns = tenant.infer(20)[1]
        groups = first_report()["neuron_runtime_data"][0]["report"]
    counters = groups["neuroncore_counters"]
    percent = counters["neuroncores_in_use"]["0"]["neuroncore_utilization"]
    assert percent / 100 * counters["period"] == pytest.approx(running_ns / 1e9, rel=1e-6)
    latencies = groups["execution_stats"]["latency_stats"]
    assert latencies["device_latency"]["p0"] / 1.07 <= running_ns / 1e9 / 20
    assert latencies["device_latency"]["p100"] * 1.07 >= running_ns / 1e9 / 20
    assert latencies["total_latency"]["p50"] >= latencies["device_latency"]["p50"]


def test_utilisation_follows_the_load():
    def monitored():
        groups = next_report(monitor)["neuron_runtime_data"][0]["report"]
        return groups["neuroncore_counters"]["neuroncores_in_use"]["2"]["neuroncore_utilization"]

    def watched():
        return [int(row[2]) for row in watch("-i", "0", "-s", "a", "-n", "1")]

    with Tenant(2) as tenant, monitoring(everything_each("100ms")) as monitor:
        assert (monitored(), watched()) == (0, [0, 0, 0, 0])
        tenant.infer(-1)
        eventually(lambda: monitored() > 80)
        eventually(lambda: [percent > 80 for percent in watched()] == [False, False, True, False])
        eventually(lambda: 20 < status()["devices"][0]["busy_percent"] <= 25)
        tenant.infer(0)
        assert (watched(), status()["devices"][0]["busy_percent"]) == ([0, 0, 0, 0], 0)
        eventually(lambda: monitored() == 0)


def test_a_hung_core_with_a_stopped_owner_blocks_no_tool():
    run(SANITIZED_VNEURON, "fault", "add", "hang", "--core", "0")
    with Tenant(0) as tenant:
        tenant.infer(-1)
        eventually(lambda: watch("-c", "0", "-s", "a", "-n", "1") == [["0", "0", "100"]])
        tenant.send_signal(signal.SIGSTOP)
        assert boxed_rows(run(LS).stdout)[0]["PID"] == str(tenant.pid)
        assert status()["processes"][0]["pid"] == tenant.pid
        assert first_report()["neuron_runtime_data"][0]["pid"] == tenant.pid


def test_broken_devices_show():
    break_core(1)
    run(SANITIZED_VNEURON, "unplug", "--device", "2")
    assert [device["health"] for device in status()["devices"]] == ["faulty", "ok", "lost", "ok"]
    listing = run(LS, "-j")
    assert len(json.loads(listing.stdout)) == 4
    assert "device 2 is lost" in listing.stderr
    assert watch("-i", "2", "-c", "0", "-s", "am", "-n", "1") == [["2", "0", "NA", "NA"]]
    devices = first_report()["system_data"]["neuron_hw_counters"]["neuron_devices"]
    assert [device["mem_ecc_uncorrected"] for device in devices] == [1, 0, 0, 0]


def test_status_has_a_line_for_each_process_and_device():
    assert run(SANITIZED_VNEURON, "status", "--no-card-info").stdout == "No process holds a core.\n"
    with Tenant(3, 4, 6) as tenant:
        heading, *lines = run(SANITIZED_VNEURON, "status", "--no-card-info").stdout.splitlines()
        document = status("--no-card-info")
    assert " ".join(heading.split()) == "PID USER HOST COMMAND ATTACHED DEVICE CORES MEMORY"
    assert [line.split()[-4:-2] for line in lines] == [["0", "3"], ["1", "4,6"]]
    assert {(line.split()[0], line.split()[2]) for line in lines} == {
        (str(tenant.pid), socket.gethostname())
    }
    assert "devices" not in document


def test_watch_prints_what_is_not_measured_as_na():
    with Tenant(5):
        heading, *rows = run(SANITIZED_VNEURON, "watch", "-c5", "-d0.1", "-n2").stdout.splitlines()
    assert [heading[at : at + 12].strip() for at in range(0, 96, 12)] == [
        *("NpuID(Idx)", "ChipId(Idx)", "Pwr(W)", "Temp(C)"),
        *("AI Core(%)", "AI Cpu(%)", "Ctrl Cpu(%)", "Memory(%)"),
    ]
    assert [row.split() for row in rows] == [["1", "1", "NA", "NA", "0", "NA", "NA", "1", "NA"]] * 2


def test_watch_flushes_each_sample():
    with subprocess.Popen(
        [SANITIZED_VNEURON, "watch", "-c0", "-d100"], stdout=subprocess.PIPE
    ) as watcher:
        lines = [watcher.stdout.readline() for _ in range(2)]
        watcher.kill()
    assert lines[1].split()[:2] == [b"0", b"0"]


@pytest.mark.parametrize(
    ("options", "says", "code"),
    [
        ("-s ax", "letters ptaicmb, not 'ax'", 2),
        ("-d 0", "seconds from 0.1 to 100", 2),
        ("-d nan", "seconds from 0.1 to 100", 2),
        ("-i 4", "there is no device 4", 1),
        ("-i 1 -c 4", "cores count from 0 to 3", 1),
        ("-c 16", "sees cores 0 to 15", 1),
    ],
)
def test_watch_refuses(options, says, code):
    refused("watch", *options.split(), says=says, status=code)


def test_hostile_text_stays_text():
    os.symlink(TOP / "userspace/examples/fashion.onnx", HOSTILE + b".onnx")
    run(
        SANITIZED_VNEURON,
        "compile",
        os.fsdecode(HOSTILE + b".onnx"),
        "-o",
        "m.vneff",
        "--dim",
        "batch=1",
    )
    with Tenant(0, model="m.vneff", command=HOSTILE, tag=HOSTILE):
        tables = [
            subprocess.check_output(c).decode() for c in ([LS, "-w"], [SANITIZED_VNEURON, "status"])
        ]
        listing = json.loads(subprocess.check_output([LS, "-j"]))
        (process,) = status()["processes"]
        (runtime,) = first_report()["neuron_runtime_data"]
    for table in tables:
        assert HOSTILE_AS_TEXT in table
        assert table.replace("\n", "").isprintable()
    assert len({len(line) for line in tables[0].splitlines()[3:]}) == 1
    command = HOSTILE_AS_TEXT + " m.vneff 0"
    assert listing[0]["neuron_processes"][0]["command"] == process["command"] == command
    assert process["tag"] == runtime["neuron_runtime_tag"] == HOSTILE_AS_TEXT
    assert HOSTILE_AS_TEXT in runtime["report"]["memory_used"]["loaded_models"][0]["name"]


def test_json_keeps_valid_text_exactly():
    tag = 'größe "1"\n\x1b[0m\u2028\x7f'
    with Tenant(0, tag=tag):
        printed = run(SANITIZED_VNEURON, "status", "--json").stdout
    assert json.loads(printed)["processes"][0]["tag"] == tag
    assert "\x1b" not in printed
