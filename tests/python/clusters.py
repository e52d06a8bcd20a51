# SPDX-License-Identifier: MIT
"""scripts/cluster, which keeps Slurm and Ray in namespaces of their own."""

import shutil

import numpy as np
import pytest

from support import BUILD, TOP, run

CLUSTER = TOP / "scripts/cluster"


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.settings = {"BUILD": str(BUILD), "VNEURON_CLUSTER": str(folder)}

    def __call__(self, *arguments, **options):
        return run(CLUSTER, *arguments, env=self.settings, **options)

    def up(self, scheduler, nodes, profile):
        self("up", scheduler, "--nodes", nodes, "--profile", profile)

    def run(self, *command, node=1, **options):
        return self("run", "--node", node, "--", *command, **options).stdout

    def follow(self, commands):
        """Runs a page's commands, which take the working folder for a checkout."""
        return run("sh", "-ec", commands, env=self.settings, timeout=1800).stdout


@pytest.fixture
def cluster(tmp_path, monkeypatch, demo_data):
    """Not yet up. The working folder has the demo's model and data."""
    work = shutil.copytree(demo_data, tmp_path / "work")
    for name in ("scripts", "userspace"):
        (work / name).symlink_to(TOP / name)
    shutil.copy(work / "fashion.onnx", work / "model.onnx")
    monkeypatch.chdir(work)
    cluster = Cluster(tmp_path / "a cluster's $folder")
    yield cluster
    cluster("down")


def assert_each_core_is_right(file, cores, demo_data):
    """What tests/nrt/each_core.c wrote for the first of the demo's images."""
    expected = np.tile(np.load(demo_data / "expected.npy")[0], cores)
    np.testing.assert_allclose(np.fromfile(file, "f4"), expected, rtol=0, atol=1e-4)
