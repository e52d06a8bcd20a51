# SPDX-License-Identifier: MIT
"""vneuron compile --cores: one model on several cores."""

import ctypes
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import nrt
from command import refused
from graphs import Graph, every_kernel
from support import PREFIX, SANITIZED_VNEURON, VNEURON, run

LAYERS, WIDTH = 8, 256


@pytest.fixture(autouse=True)
def six_devices(tmp_path, monkeypatch, private_machine):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VNEURON_PROFILE", "inf2.24xlarge")


def layers(g):
    """With an input that is read late, an output that is written early, and shared weights."""
    x, shared = g.x(16, WIDTH), g.w(WIDTH)
    ys = [x]
    for _ in range(LAYERS):
        ys.append(g.Tanh(g.Add(g.MatMul(ys[-1], g.w(WIDTH, WIDTH, low=-0.1, high=0.1)), shared)))
    return [ys[1], g.Add(g.Add(ys[-1], x), ys[2])]


def save(build, opset=20):
    graph = Graph(opset)
    outputs = build(graph)
    outputs = [outputs] if isinstance(outputs, str) else outputs
    onnx.save(graph.model(map(helper.make_empty_tensor_value_info, outputs)), "m.onnx")
    np.savez("in", **graph.feeds)
    return graph.feeds


def outputs_of(*words):
    run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "in.npz", "-o", "out.npz", *words)
    return {name: x.tobytes() for name, x in np.load("out.npz").items()}


@pytest.mark.parametrize("build", [layers, every_kernel, lambda g: g.Relu(g.x(3))])
def test_it_gives_the_bytes_of_the_whole(build):
    save(build)
    whole = outputs_of()
    for cores in (2, 3, 12):
        assert outputs_of(f"--cores={cores}", "--trace=t.json") == whole
    assert json.loads(Path("t.json").read_text())


def test_each_stage_has_an_even_share_and_only_its_weights():
    save(layers)
    listing = run(VNEURON, "inspect", "m.onnx", "--cores=4").stdout
    assert [stage.count(" matmul ") for stage in listing.split("to the next core")] == [2] * 4
    sizes = re.findall(r"stage \d of 4: weights ([\d.]+) KiB", listing)
    assert len(sizes) == 4 and all(512 < float(size) <= 640 for size in sizes)


def test_requests_stream_through():
    save(layers)
    output = run(SANITIZED_VNEURON, *("bench", "m.onnx", "--cores=5", "-n40", "--in-flight=8"))
    assert "runs: 40," in output.stdout


def test_a_fault_names_the_core_of_its_stage():
    save(layers)
    run(VNEURON, "fault", "add", "dma-abort", "--core=3")
    result = run(SANITIZED_VNEURON, "bench", "m.onnx", "--cores=4", "--core=1", check=False)
    assert "a DMA abort halted core 3" in result.stderr


def test_libnrt_gives_it_its_cores(monkeypatch):
    feeds = save(layers)
    run(VNEURON, "compile", "m.onnx", "-o", "whole.vneff")
    run(VNEURON, "compile", "m.onnx", "-o", "m.vneff", "--cores=3")
    data, handle, count = Path("m.vneff").read_bytes(), ctypes.c_void_p(), ctypes.c_uint32()
    monkeypatch.setenv("NEURON_RT_VISIBLE_CORES", "0-2,5,7,9")
    monkeypatch.setenv("VNEURON_ALLOW_CORE_GAPS", "1")
    with nrt.runtime(PREFIX, 2) as library, ExitStack() as cleanup:

        def load(core, cores):
            size = ctypes.c_size_t(len(data))
            return library.c.nrt_load(data, size, core, cores, ctypes.byref(handle))

        assert [load(4, -1), load(0, 2), load(0, 4), load(0, 6)] == [9, 9, 2, 0]
        for function, expected in (("nc_count", 6), ("instance_count", 2)):
            library.call(f"nrt_get_model_{function}", handle, ctypes.byref(count))
            assert count.value == expected

        whole, *models = (
            nrt.Model(library, Path(name), cleanup) for name in ["whole.vneff"] + ["m.vneff"] * 4
        )
        inputs = [{name: x * (i + 1) for name, x in feeds.items()} for i in range(4)]

        def repeat(model, given):
            return [model.run(given) for _ in range(20)]

        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(repeat, models, inputs))
        for given, outputs in zip(inputs, results, strict=True):
            np.testing.assert_equal(outputs, [whole.run(given)] * 20)


def test_refusals(monkeypatch):
    save(layers)
    refused("bench", "m.onnx", "--cores=13", says="pipeline of 13 cores, and got 12")
    refused("bench", "m.onnx", "--cores=65", says="--cores", status=2)
    command = ("compile", "m.onnx", "-o", "m.vneff", "--cores=2")
    refused(*command, "--dim=n=1,2", says="one set of shapes")
    refused(*command, "--state=a=b", says="has no state")
    run(VNEURON, *command)
    refused("bench", "m.vneff", "--cores=2", says="compiled already; drop --cores")
    save(lambda g: g.AllReduce(g.x(3), domain="vneuron"))
    refused(*command, says="cannot branch, loop or have collectives")
