# SPDX-License-Identifier: MIT
"""For test_ray.py, inside a cluster: runs the function that is named, in the demo's folder."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import ray

import vneuron

MODEL = Path("model.onnx").resolve()
X, EXPECTED = np.load("x.npy"), np.load("expected.npy")
# The Python in docs/ray.md
page = {}


def assert_is_right(answer):
    np.testing.assert_allclose(answer, EXPECTED, rtol=0, atol=1e-4)


@ray.remote(num_cpus=0)
class Holder:
    def infer(self):
        """On each of its cores, which it then keeps."""
        cores = sorted(map(int, os.environ["NEURON_RT_VISIBLE_CORES"].split(",")))
        self.models = [vneuron.Model(MODEL, cores=i) for i in range(len(cores))]
        for model in self.models:
            assert_is_right(model(X))
        return cores


def holder(**options):
    actor = Holder.options(**options or {"resources": {"neuron_cores": 1}}).remote()
    return ray.get(actor.infer.remote()), actor


def count():
    print(int(ray.cluster_resources()["neuron_cores"]))


def reuse():
    """On one node of four cores."""
    actors = {cores[0]: actor for cores, actor in (holder() for _ in range(4))}
    assert sorted(actors) == [0, 1, 2, 3]
    ray.kill(actors[2])
    cores, actors[2] = holder()
    assert cores == [2]

    ray.kill(actors[0])
    ray.kill(actors[2])
    strict = Holder.options(resources={"neuron_cores": 2}).remote()
    try:
        ray.get(strict.infer.remote())
        raise AssertionError("a gap was accepted")
    except vneuron.Error as error:
        assert "set VNEURON_ALLOW_CORE_GAPS=1" in str(error)
    ray.kill(strict)
    cores, gapped = holder(**page["two_cores"])
    assert cores == [0, 2]
    ray.kill(actors[1])
    ray.kill(actors[3])
    assert holder(**page["two_cores"])[0] == [1, 3]
    assert ray.get(gapped.infer.remote()) == [0, 2]


def retry():
    """On one node. Without the retry the same fault is fatal."""
    fault = ["vneuron", "fault", "add", "uncorrected-memory", "--device", "0", "--on", "1"]
    subprocess.run(fault, check=True)
    try:
        ray.get(page["infer"].options(retry_exceptions=False).remote(MODEL, X))
        raise AssertionError("the fault did not strike")
    except vneuron.Error as error:
        assert "uncorrected memory error" in str(error)
    subprocess.run(fault, check=True)
    assert_is_right(ray.get(page["infer"].remote(MODEL, X)))


exec(sys.argv[2], page)
ray.init("auto")
globals()[sys.argv[1]]()
