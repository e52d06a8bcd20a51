# SPDX-License-Identifier: MIT
"""Real models with their real weights, through libnrt, against ONNX Runtime."""

import numpy as np
import pytest

import nrt
from support import BUILD, PREFIX, TOP, run
from workloads import TOLERANCE, Reference, Workload, relative_error

INPUTS = 4


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("name", "batch", "tokens"),
    [
        ("minilm", 1, 16),
        ("minilm", 3, 37),
        full("minilm", 8, 128),
        full("distilbert", 1, 128),
        full("distilbert", 3, 21),
        full("resnet18", 1, 0),
        full("resnet18", 3, 0),
        full("resnet50", 1, 0),
        full("resnet50", 2, 0),
        full("mobilenet", 1, 0),
        full("mobilenet", 5, 0),
        full("vit", 1, 0),
    ],
)
def test_matches_onnx_runtime_on_any_number_of_threads(name, batch, tokens, tmp_path):
    workload = Workload(name, batch, tokens)
    vneff = workload.compile(PREFIX, tmp_path)
    inputs = [workload.inputs(seed) for seed in range(INPUTS)]
    reference = Reference(workload, threads=1)
    expected = [reference.run(each) for each in inputs]
    # Otherwise a stale output could pass.
    assert all(relative_error(other, expected[0]) > 100 * TOLERANCE for other in expected[1:])

    outputs = {}
    for threads in (1, 2):
        with nrt.loaded(PREFIX, vneff, threads) as model:
            outputs[threads] = [model.run(each) for each in inputs]

    error = np.max(list(map(relative_error, outputs[1], expected)))
    print(f"largest error: {error:.1e} of the largest value")
    assert error <= TOLERANCE
    for one, two in zip(outputs[1], outputs[2], strict=True):
        assert [key for key in one if one[key].tobytes() != two[key].tobytes()] == []


@pytest.mark.full
def test_distilbert_tells_love_from_hate(tmp_path):
    negative, positive = 0, 1
    workload = Workload("distilbert", batch=2, tokens=8)
    with nrt.loaded(PREFIX, workload.compile(PREFIX, tmp_path), threads=2) as model:
        logits = model.run(workload.encode(["I love you.", "I hate you!"]))["logits"]
    assert logits.argmax(axis=1).tolist() == [positive, negative]


def test_the_benchmark_prints_a_row_for_each_thread_count():
    arguments = ("minilm", "--tokens", 16, "--rounds", 3)
    result = run(TOP / "scripts/bench", *arguments, env={"BUILD": str(BUILD)})
    rows = [line.split()[:3] for line in result.stdout.splitlines()]
    assert rows[:3] == [["model", "batch", "threads"], ["minilm", "1", "1"], ["minilm", "1", "2"]]
    assert rows[3] == ["geometric", "mean", "of"]


@pytest.mark.full
def test_the_benchmark_of_costs_prints_each_kind():
    result = run(TOP / "scripts/bench", "--costs", "--rounds", 2, env={"BUILD": str(BUILD)})
    kinds = {line.split(",")[0] for line in result.stdout.splitlines()[1:]}
    assert kinds == {"round trip", "load", "compile", "memory", "batch", "depth", "system calls"}
