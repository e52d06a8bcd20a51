# SPDX-License-Identifier: MIT
"""Jobs under torchrun, each in a network of its own: PyTorch's store listens on every address."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.native

JOBS = Path(__file__).parent / "jobs"
ISOLATED = (
    "unshare",
    "--net",
    "sh",
    "-ec",
    'PATH=$PATH:/usr/sbin ip link set lo up; exec "$@"',
    "sh",
)


def torchrun(ranks, script, *arguments, check=True):
    command = [
        *ISOLATED,
        sys.executable,
        "-m",
        "torch.distributed.run",
        f"--nproc-per-node={ranks}",
    ]
    command += ["--master-addr=127.0.0.1", "--master-port=29500", script, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert (result.returncode == 0) == check, result.stdout + result.stderr
    return result.stdout if check else result.stderr


def test_every_collective():
    torchrun(3, JOBS / "collectives.py")


@pytest.mark.full
def test_four_ranks_learn_as_one_cpu_does():
    ways = ["ddp", "compiled", "unused", "fsdp2", "offloaded", "fsdp1", "tensors"]
    report = torchrun(4, JOBS / "parallel.py", *ways)
    print(report)
    assert report.split()[::2] == ways


HANGS = """
import datetime, os, time, torch, torch.distributed as dist
dist.init_process_group("neuron", timeout=datetime.timedelta(seconds=60))
dist.group.WORLD.set_timeout(datetime.timedelta(seconds=1))
assert os.environ["NEURON_RT_VISIBLE_CORES"] == "23"[dist.get_rank()]
time.sleep(60 * dist.get_rank())
dist.all_reduce(torch.ones(4, device="neuron"))
"""


@pytest.mark.full
def test_a_hung_rank_is_named_and_ranks_share_out_a_schedulers_cores(monkeypatch):
    monkeypatch.setitem(os.environ, "NEURON_RT_VISIBLE_CORES", "2,3")
    Path("hangs.py").write_text(HANGS)
    report = torchrun(2, "hangs.py", check=False)
    assert re.search(r"DistBackendError: A collective failed on rank 0 status=5 .*rank 1", report)


@pytest.mark.full
def test_more_ranks_than_cores(monkeypatch):
    monkeypatch.setenv("NEURON_RT_VISIBLE_CORES", "0-1")
    report = torchrun(3, JOBS / "collectives.py", check=False)
    assert "LOCAL_RANK is 2, and this node has 2 cores for the job" in report
