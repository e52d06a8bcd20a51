# SPDX-License-Identifier: MIT
"""The operators of the domain vneuron, on four ranks, against NumPy."""

import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

from command import refused
from graphs import Graph
from jobs import free_port
from support import PREFIX, SANITIZED_VNEURON, TOP, VNEURON, run

RANKS = 4
PAIRS = {"group_size": 2, "ranks": [3, 1, 0, 2]}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, graph, outputs):
    for node in graph.nodes:
        if node.op_type in ("AllReduce", "AllGather", "ReduceScatter", "AllToAll"):
            node.domain = "vneuron"
    onnx.save(graph.model([helper.make_empty_tensor_value_info(x) for x in outputs]), path)


def data_of(rank, dtype="float32"):
    return np.random.default_rng(rank).integers(-9, 9, (4, 6, 8)).astype(dtype)


def group_of(rank, group_size=RANKS, ranks=range(RANKS)):
    groups = np.reshape(ranks, (-1, group_size)).tolist()
    return next(group for group in groups if rank in group)


def cases(g, rank):
    """Each output, and what it must be."""
    x, everyone = g.input(data_of(rank)), [data_of(r) for r in range(RANKS)]
    total = sum(everyone)
    for groups in ({"group_size": RANKS}, {"group_size": 2}, PAIRS):
        group = group_of(rank, **groups)
        parts, size, place = [data_of(r) for r in group], len(group), group.index(rank)
        yield g.AllReduce(x, reduction="max", **groups), np.max(parts, 0)
        yield g.AllGather(x, axis=1, **groups), np.concatenate(parts, 1)
        yield g.ReduceScatter(x, axis=-1, **groups), np.split(sum(parts), size, -1)[place]
        dealt = [np.split(part, size, 2)[place] for part in parts]
        yield g.AllToAll(x, split_axis=2, **groups), np.concatenate(dealt)
    for dtype in ("float16", "int8", "int64", "bool"):
        least = np.min([data_of(r, dtype) for r in range(RANKS)], 0)
        yield g.AllReduce(g.input(data_of(rank, dtype)), reduction="min"), least
    # A constant, a view, a value that is used again, and one whose result is not wanted.
    yield g.AllReduce(data_of(rank)), total
    yield g.AllReduce(g.Transpose(x)), total.T
    doubled = g.Add(x, x)
    g.AllReduce(doubled)
    yield g.Sub(g.AllReduce(g.AllReduce(doubled)), doubled), 8 * total - 2 * everyone[rank]
    yield doubled, 2 * everyone[rank]


def test_each_gives_what_its_definition_does():
    settings, ranks = os.environ | {"NEURON_RT_ROOT_COMM_ID": f"localhost:{free_port()}"}, []
    for rank in range(RANKS):
        graph = Graph()
        expected = dict(cases(graph, rank))
        save(f"{rank}.onnx", graph, expected)
        np.savez(f"in{rank}", **graph.feeds)
        words = f"run {rank}.onnx -i in{rank}.npz -o {rank}.npz --rank {rank} --world-size {RANKS}"
        ranks.append(
            (subprocess.Popen([SANITIZED_VNEURON, *words.split()], env=settings), expected)
        )
    assert [process.wait() for process, _ in ranks] == [0] * RANKS
    for rank, (_, expected) in enumerate(ranks):
        results = np.load(f"{rank}.npz")
        for name, array in expected.items():
            np.testing.assert_array_equal(results[name], array, name, strict=True)


def test_the_plan_shows_them():
    graph = Graph()
    save("m.onnx", graph, [graph.Relu(graph.AllGather(graph.x(2, 3), group_size=4))])
    assert "step 1: all-gather of 6 float32" in run(VNEURON, "inspect", "m.onnx").stdout
    for stage in ("import", "placing"):
        listing = run(SANITIZED_VNEURON, "compile", "m.onnx", f"--print-after={stage}").stdout
        assert "all-gather" in listing


REFUSED = {
    "needs a group_size": lambda g: g.AllGather(g.x(4)),
    "3 ranks do not divide 4": lambda g: g.ReduceScatter(g.x(4), group_size=3),
    "no whole groups": lambda g: g.AllReduce(g.x(4), group_size=2, ranks=[0, 1, 2]),
    "have 1 twice": lambda g: g.AllReduce(g.x(4), group_size=2, ranks=[1, 1]),
    "product": lambda g: g.AllReduce(g.x(4), reduction="product"),
    "axis": lambda g: g.AllToAll(g.x(4), group_size=2, concat_axis=1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    graph = Graph()
    save("m.onnx", graph, [REFUSED[message](graph)])
    refused("compile", "m.onnx", "-o", "m.vneff", says=message)


def test_a_model_needs_a_world_that_fits(monkeypatch):
    graph = Graph()
    save("m.onnx", graph, [graph.AllReduce(graph.x(4), **PAIRS)])
    monkeypatch.setenv("NEURON_RT_ROOT_COMM_ID", f"localhost:{free_port()}")
    refused("bench", "m.onnx", says="runs only as a rank")
    refused("bench", "m.onnx", "--rank=0", says="together", status=2)
    refused("bench", "m.onnx", "--rank=0", "--world-size=1", says="groups of 2 ranks")
    refused("bench", "m.onnx", "--rank=0", "--world-size=2", says="that a world of 2 lacks")
    refused("bench", "m.onnx", "--rank=4", "--world-size=5", says="no group with rank 4")


def test_a_block_split_over_ranks_equals_the_whole():
    example = TOP / "userspace/examples/tensor_parallel.py"
    output = run(sys.executable, example, env={"PATH": f"{PREFIX}/bin"}).stdout
    assert "equal bytes on every rank: True" in output
    assert float(re.search(r"unsplit block: (.*)", output)[1]) < 1e-5
