# SPDX-License-Identifier: MIT
"""The Containerfile and its recipe for CI, under Debian's Podman with a store of its own."""

import pytest

from demo import assert_demo_is_right
from pages import blocks
from roots import bootstrap
from support import need_packages, run

pytestmark = pytest.mark.full

# These also work inside another container.
ENGINE = """
[containers]
netns = "host"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "{folder}/tmp"
"""
STORAGE = '[storage]\ndriver = "vfs"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"\n'
IN_PYTHON = """
import os, sys, numpy, vneuron
assert os.getuid() and "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
numpy.save("/out/y.npy", vneuron.Model("/demo/fashion.onnx")(numpy.load("/demo/x.npy")))
"""


@pytest.fixture
def podman(tmp_path_factory, monkeypatch):
    need_packages("podman", "runc")
    folder = tmp_path_factory.mktemp("p")
    for name, text in (("CONTAINERS_CONF", ENGINE), ("CONTAINERS_STORAGE_CONF", STORAGE)):
        (folder / name).write_text(text.format(folder=folder))
        monkeypatch.setenv(name, str(folder / name))
    monkeypatch.setenv("BUILDAH_LAYERS", "false")
    # With the base image at hand, no registry is asked.
    run("sh", "-c", 'tar -C "$0" -c . | podman import - debian:12-slim', bootstrap("container"))
    yield
    run("podman", "rmi", "--all", "--force")


def test_the_recipe(podman, clone, demo_data, tmp_path):
    (recipe,) = blocks("containers.md", heading="Without the module")
    output = run("sh", "-ec", recipe, cwd=clone, timeout=1800).stdout
    assert "inf2.48xlarge" in output and "runs: 10," in output

    tmp_path.chmod(0o777)
    options = ["--cap-drop=all", "--network=none", f"-v={demo_data}:/demo", f"-v={tmp_path}:/out"]
    run("podman", "run", "--rm", *options, "vneuron", "python3", "-c", IN_PYTHON)
    assert_demo_is_right(tmp_path / "y.npy", demo_data)
    every_tool = "for p in /opt/aws/neuron/bin/*; do $p --version; done"
    run("podman", "run", "--rm", *options, "vneuron", "sh", "-ec", every_tool)
