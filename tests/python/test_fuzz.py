# SPDX-License-Identifier: MIT
"""The fuzz targets, on their seeds and on every input that has ever broken one."""

import re

import pytest

from fuzz_seeds import write_seeds
from support import SANITIZED, TOP, run

TARGETS = ["files", "framing", "instruction", "kubelet", "npy", "onnx", "rendezvous", "ring"]
TARGETS += ["transport", "vneff", "words"]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    write_seeds(folder)
    return folder


@pytest.mark.parametrize("target", TARGETS)
def test_replay(seeds, target):
    folders = [seeds / target, *TOP.glob(f"tests/fuzz/findings/{target}")]
    count = sum(len(list(folder.iterdir())) for folder in folders)
    assert count >= 10
    assert run(SANITIZED / "tests/fuzz" / target, *folders).stdout == f"{count} inputs\n"


@pytest.mark.full
def test_each_target_breeds_new_inputs(tmp_path):
    options = ["--inputs", 1000, "--corpus", tmp_path]
    report = run(TOP / "scripts/fuzz", *options, timeout=1800).stdout
    assert [line.split(":")[0] for line in report.splitlines()] == TARGETS
    for target in TARGETS:
        assert any(not file.name.startswith("seed") for file in (tmp_path / target).iterdir())

    coverage = run(TOP / "scripts/fuzz", "--coverage", "--corpus", tmp_path, timeout=1800).stdout
    shares = dict(re.findall(r"^(\w+): ([\d.]+)% of", coverage, re.MULTILINE))
    assert list(shares) == TARGETS
    assert float(shares["instruction"]) >= 90
    assert min(map(float, shares.values())) >= 50
