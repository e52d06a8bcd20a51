# SPDX-License-Identifier: MIT
"""Real models with their real weights, through libnrt, against ONNX Runtime."""

from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import onnx
import pytest

import nrt
from graphs import Graph, describe, reference
from support import BUILD, PREFIX, TOP, VNEURON, only_full, run
from workloads import TOLERANCE, Exported, Reference, Workload, relative_error

pytestmark = pytest.mark.system

INPUTS = 4


@pytest.mark.parametrize(
    ("name", "batch", "tokens"),
    [
        ("minilm", 1, 16),
        ("minilm", 3, 37),
        only_full("minilm", 8, 128),
        only_full("distilbert", 1, 128),
        only_full("distilbert", 3, 21),
        only_full("resnet18", 1, 0),
        only_full("resnet18", 3, 0),
        only_full("resnet50", 1, 0),
        only_full("resnet50", 2, 0),
        only_full("mobilenet", 1, 0),
        only_full("mobilenet", 5, 0),
        only_full("vit", 1, 0),
        only_full("distilgpt2", 1, 32),
        only_full("whisper", 1, 0),
    ],
)
def test_matches_onnx_runtime_on_any_number_of_threads(name, batch, tokens, tmp_path):
    workload = Workload(name, batch, tokens)
    vneff = workload.compile(PREFIX, tmp_path)
    inputs = [workload.inputs(seed) for seed in range(INPUTS)]
    expected = list(map(Reference(workload, threads=1).run, inputs))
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


def root_mean_square(difference):
    return float(np.sqrt(np.mean(np.square(difference, dtype=np.float64))))


@pytest.mark.parametrize(
    ("name", "twin", "nearness"),
    [
        ("minilm_int8", "minilm", 0.5),
        only_full("resnet50-qlinear", "resnet50", 0.5),
        only_full("resnet50-qdq", "resnet50", 1),
        only_full("mobilenet-qdq", "mobilenet", 1),
    ],
)
def test_a_quantised_model_is_as_near_as_rounding_allows(tmp_path, name, twin, nearness):
    """One value that rounds to the other step moves all later ones, so 1e-4 cannot hold."""
    workload = Workload(name, 2, 24)
    quantised, exact = Reference(workload, 1), Reference(Workload(twin, 2, 24), 1)
    with nrt.loaded(PREFIX, workload.compile(PREFIX, tmp_path), 2) as model:
        for inputs in map(workload.inputs, range(INPUTS)):
            ours, theirs, ideal = (
                side.run(inputs)[exact.names[0]] for side in (model, quantised, exact)
            )
            noise = root_mean_square(theirs - ideal)
            apart, astray = (root_mean_square(ours - other) / noise for other in (theirs, ideal))
            print(f"{apart:.2f} and {astray:.2f} of the noise")
            assert apart < nearness
            assert astray < 1.1


def same_on_one_thread_and_two(vneff, inputs):
    outputs = []
    for threads in (1, 2):
        with nrt.loaded(PREFIX, vneff, threads) as model:
            outputs.append(model.run(inputs))
    assert relative_error(*outputs) == 0
    return outputs[0]


@pytest.mark.parametrize(
    ("name", "options", "digits"),
    [
        ("minilm-fp16", [], 11),
        ("minilm", ["--precision=bf16"], 8),
        only_full("minilm-bf16", [], 8),
        only_full("resnet50-fp16", [], 11),
    ],
)
def test_16_bits_stay_near_float32_on_any_number_of_threads(tmp_path, name, options, digits):
    workload = Workload(name, 1, 24)
    vneff, inputs = workload.compile(PREFIX, tmp_path, *options), workload.inputs(0)
    outputs = same_on_one_thread_and_two(vneff, inputs)
    error = relative_error(outputs, Reference(Workload(workload.family, 1, 24), 1).run(inputs))
    print(f"largest error: {error * 2**digits:.1f} of the last digit")
    assert 0 < error < 8 * 2.0**-digits


@pytest.mark.full
def test_a_bfloat16_file_is_exact_but_for_its_own_casts(tmp_path):
    """Random weights magnify their own rounding, so the reference must have the file's."""
    workload = Workload("mobilenet-bf16", 1, 0)
    model, inputs = onnx.load(workload.folder / "model.onnx"), workload.inputs(0)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.BFLOAT16:
            widened = onnx.numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(onnx.numpy_helper.from_array(widened, tensor.name))
    for node in model.graph.node:
        if node.op_type == "Cast":
            node.attribute[0].i = onnx.TensorProto.FLOAT
    onnx.save(model, tmp_path / "model.onnx")
    rounded = {"x": inputs["x"].astype(ml_dtypes.bfloat16).astype(np.float32)}
    expected = Reference(Exported(tmp_path), 1).run(rounded)

    outputs = same_on_one_thread_and_two(workload.compile(PREFIX, tmp_path), inputs)
    assert 0 < relative_error(outputs, expected) < 2.0**-8


def test_a_float16_classifier_is_within_two_of_its_last_digits(tmp_path):
    g = Graph()

    def layer(x, inputs, outputs):
        spread = {"dtype": "float16", "low": -(inputs**-0.5), "high": inputs**-0.5}
        return g.Gemm(x, g.w(outputs, inputs, **spread), g.w(outputs, **spread), transB=1)

    logits = layer(g.Relu(layer(g.x(64, 784, dtype="float16", low=0, high=1), 784, 128)), 128, 10)
    expected = reference(g, [logits])
    onnx.save(g.model([describe(logits, expected[logits])]), tmp_path / "m.onnx")
    run(VNEURON, "compile", "m.onnx", "-o", "m.vneff", cwd=tmp_path)
    with nrt.loaded(PREFIX, tmp_path / "m.vneff", 2) as model:
        error = relative_error(model.run(g.feeds), expected)
    print(f"largest error: {error:.1e} of the largest value")
    assert error <= 2 * 2.0**-10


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


def test_the_benchmark_draws_a_chart(tmp_path):
    arguments = (
        "minilm",
        "minilm_int8",
        "--tokens",
        16,
        "--rounds",
        2,
        "--chart",
        tmp_path / "c.svg",
    )
    run(TOP / "scripts/bench", *arguments, env={"BUILD": str(BUILD)})
    assert {"minilm_int8", "OpenVINO"} <= set(
        ElementTree.parse(tmp_path / "c.svg").getroot().itertext()
    )


@pytest.mark.full
@pytest.mark.parametrize("arguments", [("--halves", "minilm"), ("--sweep", "googlenet")])
def test_the_other_benchmarks_print_a_row(arguments):
    command = (TOP / "scripts/bench", *arguments, "--threads", 1, "--rounds", 2)
    result = run(*command, env={"BUILD": str(BUILD)}, timeout=1800)
    assert result.stdout.splitlines()[1].split()[0] == arguments[1]


@pytest.mark.full
def test_the_benchmark_of_costs_prints_each_kind():
    command = (TOP / "scripts/bench", "--costs", "--rounds", 2)
    result = run(*command, env={"BUILD": str(BUILD)}, timeout=1800)
    kinds = {line.split(",")[0] for line in result.stdout.splitlines()[1:]}
    assert kinds == {
        "round trip",
        "threads",
        "buckets",
        "Python",
        "peak memory",
        "state",
        "latency",
        "load",
        "compile",
        "memory",
        "batch",
        "depth",
        "nodes",
        "device plugin",
        "neuron-ls",
        "neuron-rtd",
        "system calls",
    }
