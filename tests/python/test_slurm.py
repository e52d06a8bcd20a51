# SPDX-License-Identifier: MIT
"""Debian's Slurm, on the virtual nodes of scripts/cluster."""

import re
from pathlib import Path

import pytest

from clusters import assert_each_core_is_right
from demo import assert_demo_is_right
from pages import blocks
from support import PLAIN, eventually, run

pytestmark = pytest.mark.system

EACH_CORE = f"{PLAIN}/tests/nrt/each_core one.vneff one.raw"
CORES = ["printenv", "NEURON_RT_VISIBLE_CORES"]


def test_the_pages_commands(cluster, demo_data):
    output = cluster.follow(blocks("slurm.md", heading="Running a job")[0])
    assert output.startswith("0,1,2,3\n")
    for node in ("node1", "node2"):
        assert_demo_is_right(Path(f"{node}.npy"), demo_data)

    output = cluster.follow(blocks("cluster.md")[0])
    assert "16 gpu:neuron:16\n" in output and "lost" in output


def test_jobs_infer_on_all_512_cores_and_sum_over_all_nodes(cluster, demo_data):
    cluster.up("slurm", 16, "trn1.32xlarge")
    # All hold their cores until each has an answer, which nodes with one machine could not.
    Path("gate").touch()
    task = f"exec {EACH_CORE} $SLURMD_NODENAME gate"
    submit(cluster, "--nodes=16", "--gres=gpu:neuron:16", script=f"srun sh -c '{task}'")
    eventually(lambda: len(list(Path().glob("node?")) + list(Path().glob("node??"))) == 16, 300)
    Path("gate").unlink()
    eventually(lambda: not cluster.run("squeue", "--noheader"))
    assert Path("slurm-1.out").read_text() == ""
    for number in range(1, 17):
        assert_each_core_is_right(f"node{number}", 32, demo_data)

    output = cluster.follow(blocks("collectives.md", heading="Under Slurm")[0])
    assert re.search(r"1048576 +262144 +fp32 .*\nAvg bus bandwidth", output)


def submit(cluster, *options, script):
    return cluster.run("sbatch", "--parsable", *options, "--wrap", script).strip()


def hold(cluster, name, devices):
    Path("gate").touch()
    script = f"printenv NEURON_RT_VISIBLE_CORES >{name}.cores; exec {EACH_CORE} {name} gate"
    return submit(cluster, f"--gres=gpu:neuron:{devices}", script=script)


def cores_of(name):
    eventually(Path(name).exists)
    return Path(f"{name}.cores").read_text().strip()


def test_jobs_share_a_node_wait_for_it_and_give_it_back(cluster, demo_data):
    cluster.up("slurm", 1, "inf2.24xlarge")
    first, second = hold(cluster, "first", 2), hold(cluster, "second", 4)
    assert (cores_of("first"), cores_of("second")) == ("0,1,2,3", "4,5,6,7,8,9,10,11")

    third = hold(cluster, "third", 2)
    state = ("squeue", "--noheader", "--format=%T %r", "--jobs", third)
    eventually(lambda: cluster.run(*state) == "PENDING Resources\n")
    cluster.run("scancel", first)
    assert cores_of("third") == "0,1,2,3"
    for name, cores in (("first", 4), ("second", 8), ("third", 4)):
        assert_each_core_is_right(name, cores, demo_data)

    cluster.run("scancel", second, third)
    cluster.run("srun", "--gres=gpu:neuron:6", *EACH_CORE.split(), "whole")
    assert_each_core_is_right("whole", 12, demo_data)


def test_devices_with_a_gap_and_other_ways_to_ask(cluster, demo_data):
    cluster.up("slurm", 1, "inf2.24xlarge")
    first = hold(cluster, "first", 1)
    cores_of("first")
    hold(cluster, "second", 1)
    assert cores_of("second") == "2,3"
    cluster.run("scancel", first)
    eventually(lambda: not cluster.run("squeue", "--noheader", "--jobs", first))
    hold(cluster, "gap", 2)
    assert cores_of("gap") == "0,1,4,5"
    assert_each_core_is_right("gap", 4, demo_data)
    cluster.run("scancel", "--partition=neuron")
    eventually(lambda: not cluster.run("squeue", "--noheader"))

    assert cluster.run("srun", *CORES) == "\n"
    assert sorted(cluster.run("srun", "-n2", "--gpus-per-task=1", *CORES).split()) == ["0,1", "2,3"]
    assert "leave the type out" in cluster.run("srun", "--gpus-per-task=neuron:1", "-n2", *CORES)
    # A step has only what it asked for, whatever its batch script has.
    steps = "; ".join(f"srun --gres={gres} {' '.join(CORES)}" for gres in ("gpu:1", "none"))
    submit(cluster, "--wait", "--gres=gpu:3", "--output=steps", script=steps)
    assert Path("steps").read_text() == "0,1\n\n"


def test_a_cluster_has_no_way_out_and_leaves_no_process(cluster):
    cluster.up("slurm", 2, "inf1.xlarge")
    assert re.findall(r"^\d+: (\w+)", cluster.run("ip", "link"), re.M) == ["lo"]
    assert cluster.run("ip", "route") == ""
    namespace = cluster.run("readlink", "/proc/self/ns/pid").strip()
    for arguments, complaint in (
        (["up", "ray"], "a cluster is up in"),
        (["run", "--node", "3", "--", "true"], "the cluster has no node 3"),
    ):
        assert complaint in cluster(*arguments, check=False).stderr
    assert cluster("run", "--", "sh", "-c", "exit 7", check=False).returncode == 7

    def processes():
        return run("ps", "-eo", "pidns").stdout.split().count(re.search(r"\d+", namespace)[0])

    assert processes() > 4
    cluster("down")
    eventually(lambda: processes() == 0)
    assert "no cluster is up" in cluster("run", "--", "true", check=False).stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "up, run or down"),
        ("up", "slurm, ray or kubernetes"),
        ("up pbs", "does not take 'pbs'"),
        ("up ray --nodes", "--nodes needs a value"),
        ("up ray --nodes 0", "from 1 to 256"),
        ("up ray --nodes 257", "from 1 to 256"),
        ("up slurm --profile inf9", "inf1.xlarge"),
        ("up slurm --folder .", "something other than a cluster"),
    ],
)
def test_mistakes(cluster, arguments, complaint):
    result = cluster(*arguments.split(), check=False)
    assert result.returncode == 1 and complaint in result.stderr
    assert "no cluster is up" in cluster("run", "--", "true", check=False).stderr
