# SPDX-License-Identifier: MIT
"""What of neuron-rtd needs a machine of its own: a hugetlbfs, and systemd."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import daemon as d
from support import PREFIX, TOP, run

pytestmark = pytest.mark.system

CLIENT = """
import mmap, os, subprocess, sys
from pathlib import Path
from rtd import *

prefix = Path(sys.argv[1])
subprocess.run("mkdir /run/huge && mount -t hugetlbfs none /run/huge", shell=True, check=True)
file = os.open("/run/huge/tensor", os.O_RDWR | os.O_CREAT)
memory = mmap.mmap(file, os.ftruncate(file, 2 << 20) or 2 << 20)
memory[:12] = bytes.fromhex(sys.argv[2])
with Daemon(prefix / "bin/neuron-rtd") as daemon, Client(prefix, daemon.address) as client:
    client.must("shm_map", path_hugetlb={"path": "/run/huge/tensor", "size": 12}, mmap_prot=3)
    request = dict(
        h_nn=client.load(Path("m.vneff").read_bytes()),
        ifmap=[shared("x", "/run/huge/tensor")],
        shm_ofmap=[shared("double", "/run/huge/tensor")],
    )
    client.must("infer", **request)
    print(memory[:12].hex())
    os.ftruncate(file, 0)
    print(client.call("infer", **request).status.code)
"""


@pytest.mark.full
def test_a_hugetlb_object_serves_and_may_shrink(folder, vneff, tmp_path):
    (tmp_path / "m.vneff").write_bytes(vneff)
    command = ["env", f"PYTHONPATH={TOP}/tests/lib", sys.executable, "-c", CLIENT]
    result = run(TOP / "scripts/vm", "--share", os.curdir, "--", *command, PREFIX, d.X.hex())
    assert result.stdout.split() == [d.DOUBLE.hex(), str(d.BAD_INPUT)]


@pytest.mark.full
def test_the_units_serve_from_run_without_privilege_and_survive_a_crash(folder, vneff):
    Path("m.vneff").write_bytes(vneff)
    np.save("x.npy", np.frombuffer(d.X, np.float32))
    steps = Path(__file__).with_name("systemd_steps.sh")
    options = ["--profile", "inf1.6xlarge", "--share", os.curdir, "--timeout", 400]
    result = run(TOP / "scripts/vm", *options, "--", steps, PREFIX, check=False)
    serving = [
        "srw-rw---- vneuron vneuron",
        *("CapPrm: 0000000000000000", "CapAmb: 0000000000000000", "Seccomp: 2"),
        *("double: float32 3: 2 4 6", "negative: float32 3: -1 -2 -3"),
    ]
    expected = [*serving, '"hugepages_used": 128', *serving, "Result=success", *serving]
    assert Path("findings").read_text().splitlines() == expected, result.stderr
    assert result.returncode == 0, result.stderr
