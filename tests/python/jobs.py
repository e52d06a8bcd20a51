# SPDX-License-Identifier: MIT
"""Jobs whose ranks are started one by one, each by an nccom-test of its own."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support import PREFIX, SANITIZED_TOOLS, eventually

NCCOM = PREFIX / "bin/nccom-test"
SANITIZED_NCCOM = SANITIZED_TOOLS / "nccom-test"
ENDLESS = ("-b", "100K", "-e", "100K", "-d", "fp32", "-w", "10000000", "allr")
BRIEF = ("-b", "100K", "-e", "100K", "-d", "fp32", "--check", "allr")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Job:
    def __init__(self, cleanup):
        self.cleanup, self.port, self.started = cleanup, free_port(), 0

    def start(self, rank, size, *words, within=(), tool=SANITIZED_NCCOM, **settings):
        """Each takes the next core."""
        settings = {
            "NEURON_RT_ROOT_COMM_ID": f"127.0.0.1:{self.port}",
            "NEURON_RT_VISIBLE_CORES": str(self.started % 32),
        } | settings
        self.started += 1
        command = [*within, tool, "-r", size, "-N", size, "--node-rank", rank, *words]
        process = subprocess.Popen(
            [str(word) for word in command],
            env=os.environ | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process


@pytest.fixture
def job(monkeypatch, private_machine):
    monkeypatch.setenv("VNEURON_PROFILE", "trn1.32xlarge")
    with contextlib.ExitStack() as cleanup:
        yield Job(cleanup)


def pid_of(launcher):
    """The rank's own process."""
    children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children")
    return int(eventually(children.read_text))


def await_memory(launchers):
    """Until each has met the others."""
    for pid in map(pid_of, launchers):
        eventually(lambda pid=pid: "vneuron-collectives" in Path(f"/proc/{pid}/maps").read_text())


def kill_rank(launcher, number=signal.SIGKILL):
    pid = pid_of(launcher)
    os.kill(pid, number)
    return pid


def complaint(process):
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 1, errors
    return errors


def assert_pass(processes):
    for process in processes:
        _, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors
