# SPDX-License-Identifier: MIT
"""What neuron-device-plugin costs on a trn1.32xlarge, beside a stand-in for the kubelet."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from figures import Row, figure
from kubelet import CORES, Kubelet, pack, plugin, repeated

IDLE_SECONDS = 30


def cpu_ns(pid: int) -> int:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def rows(prefix: Path, rounds: int) -> Iterator[Row]:
    settings = os.environ | {"VNEURON_PROFILE": "trn1.32xlarge", "VNEURON_STATE_DIR": ""}
    program = prefix / "bin/neuron-device-plugin"
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        Kubelet(Path(folder)) as kubelet,
        plugin(program, kubelet, env=settings, stderr=subprocess.DEVNULL) as process,
    ):
        devices = kubelet.offers()[0]
        # Eight of all sixteen is the hardest choice.
        choice = pack((1, pack(*repeated(1, range(16)), (3, 8))))
        selection = pack((1, pack(*repeated(1, range(8)))))
        times = []
        for _ in range(rounds):
            start = time.perf_counter()
            devices.call("GetPreferredAllocation", choice)
            devices.call("Allocate", selection)
            times.append(time.perf_counter() - start)
        yield (
            "device plugin, choosing and allocating 8 devices, ms",
            statistics.median(times) * 1e3,
            10,
        )

        kubelet.pods = {f"pod-{core}": (CORES, [core]) for core in range(32)}
        time.sleep(2)
        before = cpu_ns(process.pid)
        time.sleep(IDLE_SECONDS)
        yield (
            "device plugin, idle: % of a CPU",
            (cpu_ns(process.pid) - before) / IDLE_SECONDS / 1e7,
            0.1,
        )
        status = Path(f"/proc/{process.pid}/status").read_bytes()
        yield "device plugin, idle: MB", figure(rb"VmRSS:\s+(\d+)", status) * 1024 / 1e6, 10
