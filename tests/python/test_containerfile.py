# SPDX-License-Identifier: MIT
"""The Containerfile and its recipe for CI."""

import pytest

from demo import assert_demo_is_right
from pages import blocks
from support import run

pytestmark = pytest.mark.full

IN_PYTHON = """
import os, sys, numpy, vneuron
assert os.getuid() and "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
numpy.save("/out/y.npy", vneuron.Model("/demo/fashion.onnx")(numpy.load("/demo/x.npy")))
"""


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
