# SPDX-License-Identifier: MIT
"""Long runs, over which a process's memory, descriptors and threads must stay flat."""

import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np

SECONDS = int(os.environ.get("SOAK_SECONDS", "120"))


def holdings(proc):
    """KiB that no file backs, descriptors and threads, from a process's folder in /proc."""
    status = dict(re.findall(r"(\w+):\s+(\d+)", (proc / "status").read_text()))
    memory = int(status["RssAnon"]) + int(status["RssShmem"])
    return memory, len(os.listdir(proc / "fd")), int(status["Threads"])


def assert_flat(name, step, proc, slack_kib):
    """`step` does some work, and says how much. The first quarter of the time warms up."""
    samples, done, end = [], 0, time.monotonic() + SECONDS
    while time.monotonic() < end or len(samples) < 8:
        done += step()
        samples.append(holdings(proc))
    quarters = np.array_split(np.array(samples), 4)
    early, late = (np.median(quarters[index], axis=0) for index in (1, 3))
    print(f"{done} {name} in {SECONDS} s; KiB, descriptors and threads:", *early, "and", *late)
    assert (late <= early + np.array([slack_kib, 0, 0])).all()


def assert_script_is_flat(name, python, code, slack_kib, **options):
    """`code` defines step(), which runs in a process of its own."""
    loop = "\nimport sys\nfor _ in sys.stdin:\n    print(step(), flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-c", code + loop], **pipes, **options) as process:

        def step():
            print(file=process.stdin, flush=True)
            return int(process.stdout.readline())

        assert_flat(name, step, Path(f"/proc/{process.pid}"), slack_kib)
    assert process.returncode == 0
