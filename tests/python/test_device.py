# SPDX-License-Identifier: MIT
"""The device suite and the profiles, embedded. test_guest.py runs the suite on the module."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support import PLAIN, SANITIZED, TOP, only_full, run

DESCRIBE = PLAIN / "tests/device/describe"

# Family, cores of a device, and its memory in GiB.
INF1, TRN1, INF2 = (1, 4, 8), (2, 2, 32), (3, 2, 32)
ALONE = [[]]
TORUS = [
    *([12, 3, 4, 1], [13, 0, 5, 2], [14, 1, 6, 3], [15, 2, 7, 0]),
    *([0, 7, 8, 5], [1, 4, 9, 6], [2, 5, 10, 7], [3, 6, 11, 4]),
    *([4, 11, 12, 9], [5, 8, 13, 10], [6, 9, 14, 11], [7, 10, 15, 8]),
    *([8, 15, 0, 13], [9, 12, 1, 14], [10, 13, 2, 15], [11, 14, 3, 12]),
]
# The chip, the first device's PCI slot, and each device's links.
PROFILES = {
    "inf1.xlarge": (INF1, 0x1E, ALONE),
    "inf1.2xlarge": (INF1, 0x1E, ALONE),
    "inf1.6xlarge": (INF1, 0x1C, [[1], [2, 0], [3, 1], [2]]),
    "inf1.24xlarge": (INF1, 0x10, [[1], *([i + 1, i - 1] for i in range(1, 15)), [14]]),
    "inf2.xlarge": (INF2, 0x1E, ALONE),
    "inf2.8xlarge": (INF2, 0x1E, ALONE),
    "inf2.24xlarge": (INF2, 0x1A, [[1], [0, 2], [1, 3], [2, 4], [3, 5], [4]]),
    "inf2.48xlarge": (INF2, 0x14, [[11, 1], *([i - 1, i + 1] for i in range(1, 11)), [10, 0]]),
    "trn1.2xlarge": (TRN1, 0x1E, ALONE),
    "trn1.32xlarge": (TRN1, 0x10, TORUS),
    "trn1n.32xlarge": (TRN1, 0x10, TORUS),
}


@pytest.mark.parametrize(
    ("build", "threads"),
    [(PLAIN, "1"), (SANITIZED, "3"), only_full(PLAIN, "3"), only_full(SANITIZED, "1")],
    ids=["plain-1", "sanitized-3", "plain-3", "sanitized-1"],
)
def test_device_suite(build, threads):
    result = run(build / "tests/device/device-suite", env={"VNEURON_THREADS": threads})
    assert "Failures: 0, Errors: 0" in result.stdout


@pytest.mark.parametrize("name", PROFILES)
def test_profile(name):
    (family, cores, gibibytes), first_slot, links = PROFILES[name]
    lines = run(DESCRIBE, env={"VNEURON_PROFILE": name}, input="").stdout.splitlines()
    devices = [json.loads(line) for line in lines]
    assert len({device.pop("serial") for device in devices}) == len(links)
    assert devices == [
        {
            "index": index,
            "profile": name,
            "family": family,
            "cores": cores,
            "memory": gibibytes << 30,
            "banks": 2,
            "address": f"0000:00:{first_slot + index:02x}.0",
            "links": neighbours,
        }
        for index, neighbours in enumerate(links)
    ]
    row = rf"`{name}`.* \| {len(links)} \| {cores} \| {len(links) * cores} \| {gibibytes} GiB"
    assert re.search(row, (TOP / "docs/profiles.md").read_text())


def test_an_unknown_profile_lists_the_known_ones():
    result = run(DESCRIBE, env={"VNEURON_PROFILE": "inf9.tiny"}, input="", check=False)
    assert result.returncode == 1
    assert re.findall(r"\b(?:inf|trn)\w+\.\w+", result.stderr) == ["inf9.tiny", *PROFILES]


def test_the_largest_profile_idles_in_little_memory_and_no_thread(monkeypatch):
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.24xlarge")
    monkeypatch.setenv("VNEURON_THREADS", "8")
    with subprocess.Popen([DESCRIBE], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert all(process.stdout.readline() for _ in range(16))
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    assert int(status["VmHWM"].split()[0]) * 1024 < 32e6
    assert int(status["Threads"]) == 1
