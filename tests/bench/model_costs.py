# SPDX-License-Identifier: MIT
"""What is saved by having weights once, and state in place."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import nrt
import speech
from figures import Row, seconds_for_each
from workloads import MODELS, TOP, Workload, fetch

FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64

TWO_SHAPES = """
import sys, time, numpy, vneuron
model = vneuron.Model(sys.argv[1])
for archive in sys.argv[2:]:
    inputs, times = dict(numpy.load(archive)), []
    for _ in range(4):
        start = time.perf_counter()
        model.run(inputs)
        times.append(time.perf_counter() - start)
    print(times[0] - min(times[1:]))
"""
NEW_SENTENCES = """
import sys, time, warnings, numpy, onnxruntime, vneuron
warnings.simplefilter("ignore", vneuron.Notice)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 2
options.add_session_config_entry("session.force_spinning_stop", "1")
theirs, ours = onnxruntime.InferenceSession(sys.argv[1], options), vneuron.Model(sys.argv[1])
for archive in sys.argv[2:]:
    inputs, start = dict(numpy.load(archive)), time.perf_counter()
    theirs.run(None, inputs)
    middle = time.perf_counter()
    ours.run(inputs)
    print((time.perf_counter() - middle) / (middle - start))
"""
ONE_CALL = """
import sys, numpy, vneuron
vneuron.Model(sys.argv[1])(numpy.zeros((1, 2048), "float32"))
"""


def save(
    path: Path,
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    weights: Sequence[onnx.TensorProto] = (),
) -> None:
    """Its output is that of the last node."""
    output = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    onnx.save(helper.make_model(helper.make_graph(nodes, "bench", inputs, [output], weights)), path)


def python_settings(prefix: Path, folder: Path) -> dict[str, str]:
    """For the package on this installation, with an empty cache."""
    package = folder / "site/vneuron"
    if not package.exists():
        shutil.copytree(TOP / "userspace/python/vneuron", package)
        for part in ("bin", "lib"):
            (package / part).symlink_to(prefix / part)
    shutil.rmtree(folder / "cache", ignore_errors=True)
    return os.environ | {"PYTHONPATH": f"{folder}/site", "VNEURON_CACHE": f"{folder}/cache"}


def buckets(prefix: Path, folder: Path) -> Iterator[Row]:
    source, vneff = Workload("distilbert", 1, 128).folder / "model.onnx", folder / "buckets.vneff"
    batch, length = onnx.load(source).graph.input[0].type.tensor_type.shape.dim
    sizes = []
    for lengths in ("128", "16,32,64,128"):
        dims = [f"--dim={batch.dim_param}=1", f"--dim={length.dim_param}={lengths}"]
        subprocess.check_output([f"{prefix}/bin/vneuron", "compile", source, "-o", vneff, *dims])
        with nrt.loaded(prefix, vneff, 2) as model:
            sizes.append((vneff.stat().st_size, model.library.weight_memory()))
    for title, one, four in zip(("file", "weights on the device"), *sizes, strict=True):
        yield f"buckets, distilbert, {title}, four over one", four / one, 1.05


def lending(prefix: Path, folder: Path, rounds: int) -> Row:
    """The price of filters that serve every batch, on the model that pays the most."""
    vneffs = [folder / "alone.vneff", folder / "lends.vneff"]
    for vneff, options in zip(vneffs, ([], ["--lend"]), strict=True):
        subprocess.check_output(
            Workload("resnet18", 8, 128).compile_command(prefix, vneff) + options
        )
    turns = [[seconds_for_each(prefix, vneff, 5, 2) for vneff in vneffs] for _ in range(rounds)]
    ratio = statistics.median(lends / alone for alone, lends in turns)
    return "latency, resnet18 at batch 8, with --lend over without", ratio, 1.15


def further_shape(prefix: Path, folder: Path, name: str, rounds: int) -> Row:
    """Half the tokens, or twice the images."""
    first = Workload(name, 1, 128)
    archives = [folder / "first.npz", folder / "further.npz"]
    further = Workload(name, 1, 64) if first.is_text else Workload(name, 2, 128)
    for archive, workload in zip(archives, (first, further), strict=True):
        np.savez(archive, allow_pickle=False, **workload.inputs(0))
    command = [sys.executable, "-c", TWO_SHAPES, f"{first.folder}/model.onnx", *map(str, archives)]
    ratios = []
    for _ in range(min(rounds, 5)):
        times = subprocess.check_output(command, env=python_settings(prefix, folder)).split()
        ratios.append(float(times[1]) / float(times[0]))
    return f"Python, {name}, a further shape over the first", statistics.median(ratios), 0.2


def new_sentences(prefix: Path, folder: Path, rounds: int) -> Iterator[Row]:
    """Each has a length of its own. The first, which loads the weights too, does not count."""
    voice = fetch("piper")
    for repeats in (1, 2, 4):
        archives = [folder / f"sentence-{turn}.npz" for turn in range(1 + min(rounds, 9))]
        for turn, archive in enumerate(archives):
            inputs = speech.piper_inputs(voice, speech.PHONEMES * repeats + "a" * turn)
            np.savez(archive, allow_pickle=False, **inputs)
        command = [sys.executable, "-c", NEW_SENTENCES, f"{voice}/model.onnx", *map(str, archives)]
        settings = python_settings(prefix, folder) | {"VNEURON_THREADS": "2"}
        ratios = subprocess.check_output(command, env=settings).split()[1:]
        title = f"Python, Piper, a new sentence of {9 * repeats} words, over ORT's"
        yield title, statistics.median(map(float, ratios)), 1.25


def peak_memory(prefix: Path, folder: Path) -> Iterator[Row]:
    layers, width = 64, 2048
    source, vneff, tool = folder / "large.onnx", folder / "large.vneff", f"{prefix}/bin/vneuron"
    matrix = np.random.default_rng(0).standard_normal((width, width), np.float32) / width
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
    save(
        source,
        nodes,
        [helper.make_tensor_value_info("x0", FLOAT, (1, width))],
        # They differ, or they would be stored once.
        [numpy_helper.from_array(np.roll(matrix, i), f"w{i}") for i in range(layers)],
    )

    def peak(*command: str | Path) -> float:
        """Through a small parent, since a child's peak starts from its parent's size."""
        timed = ["/usr/bin/time", "--format=%M", f"--output={folder}/peak", *map(str, command)]
        subprocess.check_output(timed, env=python_settings(prefix, folder))
        return int((folder / "peak").read_text()) * 1024 / (layers * matrix.nbytes)

    title = "peak memory, over 1 GiB of weights"
    yield f"{title}, compiling", peak(tool, "compile", source, "-o", vneff), 1.5
    yield f"{title}, loading", peak(tool, "bench", vneff, "--runs=1"), 1.1
    yield f"{title}, both in Python", peak(sys.executable, "-c", ONE_CALL, source), 1.1

    # Each weight is widened, and looked at for each bucket. It compiles to the same size.
    halves = [np.roll(matrix, i).astype(np.float16) for i in range(layers)]
    save(
        source,
        nodes,
        [helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT16, ("n", width))],
        [numpy_helper.from_array(half, f"w{i}") for i, half in enumerate(halves)],
    )
    buckets = peak(tool, "compile", source, "-o", vneff, "--dim=n=1,2,3,4")
    yield f"{title}, four buckets from float16", buckets, 1.5
    source.unlink()
    vneff.unlink()


def state(prefix: Path, folder: Path, rounds: int) -> Row:
    """Each step replaces one row of 4 KiB."""
    vneffs = [folder / f"state-{megabytes}.vneff" for megabytes in (1, 256)]
    for vneff, rows in zip(vneffs, (256, 65536), strict=True):
        inputs = [
            helper.make_tensor_value_info("past", FLOAT, (rows, 1024)),
            helper.make_tensor_value_info("position", INT64, (1, 1)),
            helper.make_tensor_value_info("row", FLOAT, (1, 1024)),
        ]
        node = helper.make_node("ScatterND", ["past", "position", "row"], ["present"])
        save(folder / "state.onnx", [node], inputs)
        command = [f"{prefix}/bin/vneuron", "compile", f"{folder}/state.onnx", "-o", str(vneff)]
        subprocess.check_output([*command, "--state=past=present"])
    turns = [
        [seconds_for_each(prefix, vneff, 20_000, 2) for vneff in vneffs] for _ in range(rounds)
    ]
    ratio = statistics.median(large / small for small, large in turns)
    return "state, a step that changes 4 KiB of 256 MiB, over of 1 MiB", ratio, 1.5


def rows(prefix: Path, folder: Path, rounds: int) -> Iterator[Row]:
    yield from buckets(prefix, folder)
    yield lending(prefix, folder, min(rounds, 9))
    for name in MODELS:
        yield further_shape(prefix, folder, name, rounds)
    yield from new_sentences(prefix, folder, rounds)
    yield from peak_memory(prefix, folder)
    yield state(prefix, folder, min(rounds, 9))
