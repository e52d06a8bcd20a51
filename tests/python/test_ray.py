# SPDX-License-Identifier: MIT
"""Ray as it is published, only ever inside the namespaces of scripts/cluster."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from tokenizers import Tokenizer

from pages import blocks
from support import CACHE, TOP, fetch_model, run_shell_library

pytestmark = pytest.mark.full

CORES = {
    "inf1.xlarge": 4,
    "inf1.2xlarge": 4,
    "inf1.6xlarge": 16,
    "inf1.24xlarge": 64,
    "inf2.xlarge": 2,
    "inf2.8xlarge": 2,
    "inf2.24xlarge": 12,
    "inf2.48xlarge": 24,
    "trn1.2xlarge": 2,
    "trn1.32xlarge": 32,
    "trn1n.32xlarge": 32,
}


def play(cluster, scene):
    page = "".join(blocks("ray.md", "python"))
    return cluster.run("python", TOP / "tests/python/ray_scenes.py", scene, page)


@pytest.mark.parametrize("profile", CORES)
def test_ray_counts_the_cores(cluster, profile):
    cluster.up("ray", 1, profile)
    assert play(cluster, "count") == f"{CORES[profile]}\n"


def embedding(folder, sentences):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for tokens in map(tokenizer.encode, sentences):
        ids = np.array([tokens.ids[: sum(tokens.attention_mask)]])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        yield session.run(None, inputs)[0][0].mean(0)


def test_minilm_on_four_actors_of_two_nodes(cluster):
    sentences = [f"Ticket {i}: the café's {'very ' * i}slow." for i in range(17)] + ["", "Done"]
    Path("sentences.txt").write_text("\r\n".join(sentences), "utf-8-sig")
    output = cluster.follow(blocks("ray.md", heading="An example")[0])
    places = re.findall(r"^[1-9] sentences on core (\d) of node(\d)$", output, re.M)
    assert sorted(places) == [("0", "1"), ("0", "2"), ("1", "1"), ("1", "2")]
    expected = np.array(list(embedding(fetch_model("minilm"), sentences)))
    np.testing.assert_allclose(np.load("vectors.npy"), expected, atol=1e-4 * expected.max(), rtol=0)


def test_a_killed_actors_cores_are_reused(cluster):
    cluster.up("ray", 1, "inf1.xlarge")
    play(cluster, "reuse")


def test_a_task_survives_a_fault(cluster):
    cluster.up("ray", 1, "inf1.xlarge")
    play(cluster, "retry")
    assert cluster.run("vneuron", "fault", "list").count("spent, 1 strike") == 2


OLD_RAY = """
import ray
from ray._private.accelerators import TPUAcceleratorManager
ray.init("local", include_dashboard=False, object_store_memory=10**8)
resources = ray.cluster_resources()
print(TPUAcceleratorManager.get_current_node_num_accelerators(), resources["neuron_cores"])
assert "TPU" not in resources
"""
WITH_ACCEL_FOLDER = """
    mkdir -p dev && mount -t tmpfs dev dev && mkdir dev/accel dev/shm
    cp -a /dev/null /dev/urandom /dev/fd dev && mount --move dev /dev
"""


def test_the_pages_settings_keep_an_old_ray_from_its_tpu(cluster, tmp_path):
    (tmp_path / "requirements.txt").write_text("ray==2.54.0\n")
    run_shell_library('need_venv old-ray "$1"', tmp_path / "requirements.txt")
    cluster.up("ray", 1, "inf2.24xlarge")
    (settings,) = blocks("ray.md", heading="Ray's calls to the outside")
    python = CACHE / "venv-old-ray/bin/python"
    script = f"""{WITH_ACCEL_FOLDER}
        unset ${{!RAY_*}} && export HOME=$PWD RAY_TMPDIR=/run
        {settings}
        for seed in 1 2 3 4; do PYTHONHASHSEED=$seed {python} -c "$0"; done
    """
    assert cluster.run("unshare", "--mount", "bash", "-ec", script, OLD_RAY) == "1 12.0\n" * 4
