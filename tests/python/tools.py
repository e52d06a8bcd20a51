# SPDX-License-Identifier: MIT
"""A known load, the tools that watch it, and reading what they print."""

import json
import math
import os
import re
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from support import PLAIN, SANITIZED_TOOLS, SANITIZED_VNEURON, run

LS, MONITOR, TOP_TOOL = (SANITIZED_TOOLS / f"neuron-{name}" for name in ("ls", "monitor", "top"))
TENANT = PLAIN / "tests/device/tenant"

RUNTIME_GROUPS = [
    "neuroncore_counters",
    "execution_stats",
    "memory_used",
    "neuron_runtime_vcpu_usage",
]
SYSTEM_GROUPS = ["vcpu_usage", "memory_info", "neuron_hw_counters"]

# Quotes, a backslash, a newline, an escape code, a byte that is no UTF-8, and one that is.
HOSTILE = b'a"b\\c\nd\x1b[2Je\xff%sf \xc3\xa9'
HOSTILE_AS_TEXT = 'a"b\\c\\x0ad\\x1b[2Je\\xff%sf é'


def everything_each(period):
    return {
        "period": period,
        "neuron_runtimes": [{"metrics": [{"type": name} for name in RUNTIME_GROUPS]}],
        "system_metrics": [{"type": name} for name in SYSTEM_GROUPS],
    }


class Tenant(subprocess.Popen):
    """Holds cores until its block ends. See tests/device/tenant.c."""

    def __init__(self, *cores, model="model.vneff", command="tenant", tag=""):
        super().__init__(
            [command, model, *map(str, cores)],
            executable=TENANT,
            env=os.environb | {b"NEURON_PROCESS_TAG": os.fsencode(tag)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.infer(0)

    def infer(self, count):
        """Gives the inferences so far, and their running time in ns."""
        self.stdin.write(b"%d\n" % count)
        return tuple(map(int, self.stdout.readline().split()))

    def __exit__(self, *exception):
        self.kill()
        super().__exit__(*exception)


@contextmanager
def monitoring(config, *options, tool=MONITOR):
    """A running neuron-monitor, which must end cleanly."""
    Path("monitor.json").write_text(json.dumps(config))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([tool, "-c", "monitor.json", *options], **pipes) as monitor:
        try:
            yield monitor
        finally:
            monitor.terminate()
            complaints = monitor.communicate(timeout=60)[1]
    assert (monitor.returncode, complaints) == (0, b"")


def next_report(monitor):
    return json.loads(monitor.stdout.readline())


def first_report(config=None):
    with monitoring(config or everything_each("1h")) as monitor:
        return next_report(monitor)


def port_of(exporter):
    announcement = rb"neuron-monitor: serving http://127\.0\.0\.1:(\d+)/metrics\n"
    return int(re.fullmatch(announcement, exporter.stderr.readline())[1])


def get(port, path="/metrics"):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", path)
        return connection.getresponse().read().decode()
    finally:
        connection.close()


def samples(exposition, name, **labels):
    """The values of a metric's series that have these labels."""
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    lines = [line for line in exposition.splitlines() if line.startswith(name + "{")]
    return [float(line.split()[-1]) for line in lines if all(part in line for part in wanted)]


def boxed_rows(table):
    """The cells of neuron-ls's table, by their headings."""
    rows = [line.split("|")[1:-1] for line in table.splitlines() if line.startswith("|")]
    headings = [
        " ".join(f"{upper} {lower}".split()) for upper, lower in zip(*rows[:2], strict=True)
    ]
    return [dict(zip(headings, map(str.strip, row), strict=True)) for row in rows[2:]]


def break_core(core):
    run(SANITIZED_VNEURON, "fault", "add", "uncorrected-memory", "--core", core)
    assert (
        run(SANITIZED_VNEURON, "bench", "model.vneff", "--core", core, check=False).returncode == 1
    )


def size_text(size):
    return f"{size / 2**20:.1f} MiB" if size >= 2**20 else f"{size / 2**10:.1f} KiB"


def device_memory_of(model="model.vneff", batch=64):
    """What a tenant takes on each core: the demo's model, and its input in whole pages."""
    planned = int(re.search(r"\((\d+) bytes\)", run(SANITIZED_VNEURON, "inspect", model).stdout)[1])
    return planned + math.ceil(batch * 28 * 28 * 4 / 4096) * 4096


def assert_tools_agree(pid, inferences, running_ns, memory, ls, status, report):
    """For a tenant that holds cores 5 and 6 of an inf1.6xlarge, with @memory on each."""
    assert [[p["pid"] for p in device["neuron_processes"]] for device in ls] == [[], [pid], [], []]

    assert [device["cores_used"] for device in status["devices"]] == [0, 2, 0, 0]
    assert [device["memory_used"] for device in status["devices"]] == [0, 2 * memory, 0, 0]
    (process,) = status["processes"]
    assert (process["pid"], process["device"], process["cores"]) == (pid, 1, [5, 6])
    assert process["memory"] == 2 * memory

    (runtime,) = report["neuron_runtime_data"]
    groups = runtime["report"]
    assert (runtime["pid"], runtime["neuron_runtime_tag"]) == (pid, str(pid))
    outcomes = groups["execution_stats"]["execution_summary"]
    assert outcomes["completed"] == sum(outcomes.values()) == inferences
    used = groups["memory_used"]["neuron_runtime_used_bytes"]
    assert (used["neuron_device"], used["host"]) == (2 * memory, process["host_memory"])
    assert sum(used["usage_breakdown"]["host"].values()) == used["host"]
    by_core = used["usage_breakdown"]["neuroncore_memory_usage"]
    assert {core: sum(uses.values()) for core, uses in by_core.items()} == {
        "5": memory,
        "6": memory,
    }

    # Each core's share is of the time since its own claim, and the period is the longer of those.
    counters = groups["neuroncore_counters"]
    shares = [
        core["neuroncore_utilization"] / 100 for core in counters["neuroncores_in_use"].values()
    ]
    assert 0 < running_ns <= sum(shares) * counters["period"] * 1e9 * (1 + 1e-6)


def findings(examination):
    """The doctor's verdict and text for each check."""
    lines = (line.split(None, 2) for line in examination.splitlines())
    return {check: (verdict, text) for verdict, check, text in lines}
