# SPDX-License-Identifier: MIT
"""The module under QEMU. A boot is slow, so one runs guest_steps.sh and the tests read its record.

scripts/vm fails on any kernel warning, and so then does every test of that boot.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from support import DEMO_MODEL, PLAIN, PREFIX, TOP, VNEURON, fetch_model, run

VM = TOP / "scripts/vm"
MINILM_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def prepare_model(folder, name, onnx, dims, inputs, output):
    """Leaves NAME.vneff, NAME.arguments for `vneuron run`, and the answer in NAME-embedded.npy."""
    run(VNEURON, "compile", onnx, "-o", folder / f"{name}.vneff", *(f"--dim={d}" for d in dims))
    arguments = [f"{name}.vneff", "--output", f"{output}={name}.npy"]
    for port, values in inputs.items():
        np.save(folder / f"{name}-{port}.npy", values)
        arguments += ["--input", f"{port}={name}-{port}.npy"]
    (folder / f"{name}.arguments").write_text("\n".join(arguments) + "\n")

    # A session's fixtures come before the one that clears the environment.
    settings = {"VNEURON_BACKEND": "embedded", "VNEURON_ISA": "", "VNEURON_STATE_DIR": "state"}
    run(VNEURON, "run", *arguments, cwd=folder, env=settings)
    (folder / f"{name}.npy").rename(folder / f"{name}-embedded.npy")
    return arguments


@pytest.fixture(scope="session")
def material(tmp_path_factory):
    folder = tmp_path_factory.mktemp("material")
    random = np.random.default_rng(1)
    images = {"image": random.random((2, 1, 28, 28), np.float32)}
    prepare_model(folder, "demo", DEMO_MODEL, ["batch=2"], images, "probabilities")

    ids = random.integers(1000, 30000, (1, 16))
    tokens = dict(zip(MINILM_INPUTS, [ids, np.ones_like(ids), np.zeros_like(ids)], strict=True))
    dims = ["batch_size=1", "sequence_length=16"]
    minilm = fetch_model("minilm") / "model.onnx"
    prepare_model(folder, "minilm", minilm, dims, tokens, "last_hidden_state")

    source = TOP / "userspace/examples/rings.c"
    run("cc", "-Wall", "-Werror", "-I", PREFIX / "include", source, "-o", folder / "rings")
    return folder


@dataclass
class Guest:
    kernel: str
    folder: Path

    def outcome(self, step):
        status, stdout, stderr = (
            (self.folder / f"{step}.{part}").read_text() for part in ("status", "stdout", "stderr")
        )
        return int(status), stdout, stderr

    def output(self, step):
        """All that a step printed, which must have succeeded."""
        status, stdout, stderr = self.outcome(step)
        assert status == 0, f"{step}: exit {status}\n{stdout}{stderr}"
        return stdout + stderr

    def complaint(self, step):
        """The message of a step that must have failed."""
        status, stdout, stderr = self.outcome(step)
        assert status != 0, f"{step} succeeded\n{stdout}{stderr}"
        return stderr


@pytest.fixture(scope="session", params=["6.12", "6.1"])
def guest(request, material, tmp_path_factory):
    folder = tmp_path_factory.mktemp(f"guest-{request.param}-")
    shutil.copytree(material, folder, copy_function=os.link, dirs_exist_ok=True)
    run(
        *(VM, "--kernel", request.param, "--share", folder, "--timeout", 600, "--"),
        *(Path(__file__).with_name("guest_steps.sh"), folder, PLAIN / "tests/device"),
        env={"PATH": f"{VNEURON.parent}:{os.environ['PATH']}:/usr/sbin:/sbin"},
        timeout=1800,
    )
    return Guest(request.param, folder)


def assert_ran_in_hugepages(report, inputs, output):
    assert "backend: kernel" in report
    for name in inputs:
        assert f"input {name}: hugepages, DMA-mapped" in report
    assert f"output {output}: hugepages, DMA-mapped" in report


def assert_same_bytes(path, expected):
    values = np.load(expected)
    assert np.isfinite(values).all() and np.ptp(values) > 0
    assert path.read_bytes() == expected.read_bytes()


def test_node_is_of_the_kernels_class(guest):
    node = {"6.12": "/dev/accel/accel0", "6.1": "/dev/dri/renderD128"}[guest.kernel]
    assert guest.output("release").startswith(guest.kernel + ".")
    assert guest.output("nodes").split() == [node]


@pytest.mark.parametrize("suite", ["device-suite", "module-suite"])
def test_suite(guest, suite):
    assert "Failures: 0, Errors: 0" in guest.output(suite)


def test_uapi_example(guest):
    assert "y = [321, 0]" in guest.output("example")


@pytest.mark.parametrize(
    ("model", "inputs", "output"),
    [("demo", ["image"], "probabilities"), ("minilm", MINILM_INPUTS, "last_hidden_state")],
    ids=["demo", "minilm"],
)
def test_model_gives_the_embedded_bytes_from_hugepages(guest, model, inputs, output):
    assert_ran_in_hugepages(guest.output(model), inputs, output)
    assert_same_bytes(guest.folder / f"{model}-kernel.npy", guest.folder / f"{model}-embedded.npy")


def test_reset_fails_the_job_and_the_next_load_works(guest):
    guest.output("reset")
    assert "core 0 was reset" in guest.complaint("interrupted")
    assert "backend: kernel" in guest.output("after-reset")
    assert_same_bytes(guest.folder / "demo-after-reset.npy", guest.folder / "demo-embedded.npy")


def test_unload_leaves_the_hugepages_as_they_were(guest):
    guest.output("unload")
    guest.output("last-unload")
    assert guest.output("nodes-unloaded").split() == []
    before = guest.output("pool-before")
    assert int(before.split()[1]) > 0
    assert guest.output("pool-after") == before
    assert guest.output("pool-at-end") == before


def test_load_makes_the_nodes_of_the_profile(guest):
    guest.output("load")
    assert len(guest.output("nodes-loaded").split()) == 4


def test_unknown_profile_is_refused(guest):
    assert "inf9.tiny" in guest.complaint("unknown-profile")
    assert "Invalid argument" in guest.complaint("unknown-profile-modprobe")
    assert guest.output("nodes-refused").split() == []


@pytest.mark.full
def test_resnet50_gives_the_embedded_bytes_from_hugepages(tmp_path):
    inputs = {"pixel_values": np.random.default_rng(2).standard_normal((1, 3, 224, 224), "f")}
    onnx = fetch_model("resnet50") / "model.onnx"
    arguments = prepare_model(tmp_path, "resnet50", onnx, ["batch=1"], inputs, "logits")
    command = [VNEURON, "run", "--verbose", *arguments]
    result = run(VM, "--share", ".", "--", *command, cwd=tmp_path, timeout=3600)
    assert_ran_in_hugepages(result.stderr, inputs, "logits")
    assert_same_bytes(tmp_path / "resnet50.npy", tmp_path / "resnet50-embedded.npy")
