# SPDX-License-Identifier: MIT
"""The device suite and the profiles, embedded. test_guest.py runs the suite on the module."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from profiles import PROFILES
from support import PLAIN, SANITIZED, TOP, assert_suites_passed, only_full, run, slow

DESCRIBE = PLAIN / "tests/device/describe"


@pytest.mark.parametrize(
    ("build", "threads"),
    [(PLAIN, "1"), slow(SANITIZED, "3"), only_full(PLAIN, "3"), only_full(SANITIZED, "1")],
    ids=["plain-1", "sanitized-3", "plain-3", "sanitized-1"],
)
def test_device_suite(build, threads):
    result = run(build / "tests/device/device-suite", env={"VNEURON_THREADS": threads})
    assert_suites_passed(result.stdout)


@pytest.mark.slow
def test_embedded_suite():
    assert_suites_passed(run(SANITIZED / "tests/device/embedded-suite").stdout)


@pytest.mark.parametrize("name", PROFILES)
def test_profile(name):
    (family, cores, _, gibibytes, banks), first_slot, links = PROFILES[name]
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
            "banks": banks,
            "address": f"0000:{first_slot >> 8:02x}:{first_slot % 256 + index:02x}.0",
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
