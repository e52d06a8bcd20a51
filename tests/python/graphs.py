# SPDX-License-Identifier: MIT
"""Small ONNX graphs, run by vneuron under the sanitizers and by ONNX Runtime."""

import functools
import re

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from support import SANITIZED_VNEURON, run

TOLERANCE = 1e-4
MICROSOFT = "com.microsoft"


class Graph:
    """Builds a graph: g.Relu(g.x(2, 3)) adds an input and a node, and names the result.

    An operand that is not a name becomes a constant, with Python's floats as
    float32, and None leaves one out. With `constant`, so does every input.
    g.ms_Gelu is ONNX Runtime's own operator of that name.
    """

    def __init__(self, opset=17, constant=False):
        self.opset = opset
        self.constant = constant
        self.random = np.random.default_rng(0)
        self.nodes = []
        self.constants = []
        self.feeds = {}

    def __getattr__(self, operator):
        return functools.partial(self.node, operator)

    def node(self, operator, *operands, outputs=1, **attributes):
        inputs = [self.operand(operand) for operand in operands]
        if operator.startswith("ms_"):
            operator, attributes["domain"] = operator[3:], MICROSOFT
        names = [f"{operator}{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names if outputs > 1 else names[0]

    def operand(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(as_array(value), name))
        return name

    def input(self, value):
        if self.constant:
            return self.operand(value)
        name = f"input{len(self.feeds)}"
        self.feeds[name] = as_array(value)
        return name

    def values(self, *shape, dtype="float32", low=-2, high=2):
        if dtype == "bool":
            return np.asarray(self.random.random(shape) < 0.5)
        if np.issubdtype(dtype, np.integer):
            return np.asarray(self.random.integers(low, high, shape, endpoint=True), dtype)
        return np.asarray(self.random.uniform(low, high, shape), dtype)

    def x(self, *shape, **options):
        """A random input."""
        return self.input(self.values(*shape, **options))

    def w(self, *shape, **options):
        """A random constant."""
        return self.operand(self.values(*shape, **options))

    def model(self, outputs):
        inputs = [describe(name, value) for name, value in self.feeds.items()]
        graph = helper.make_graph(self.nodes, "test", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        if any(node.domain for node in self.nodes):
            opsets.append(helper.make_opsetid(MICROSOFT, 1))
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def as_array(value):
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def describe(name, array):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
    )


def empty_shapes(graph):
    """Options that make each 0 mean none, so that it reaches the operator."""
    weights = {weight.name for weight in graph.initializer}
    for port in graph.input:
        sizes = [dim.dim_param or str(dim.dim_value) for dim in port.type.tensor_type.shape.dim]
        if "0" in sizes and len(sizes) <= 8 and port.name not in weights:
            yield f"--shape={port.name}={'x'.join(sizes)}"


def reference(graph, names):
    options = onnxruntime.SessionOptions()
    # Its own fusions would stand between the graph and its meaning.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    model = graph.model([helper.make_empty_tensor_value_info(name) for name in names])
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return dict(zip(names, session.run(names, graph.feeds), strict=True))


def assert_matches(actual, expected, name):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    if np.issubdtype(expected.dtype, np.floating):
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE * largest, err_msg=name)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=name)


def check(folder, build, opset=17, constant=False):
    """Compares the outputs that `build` returns, and gives the model's file."""
    graph = Graph(opset, constant)
    outputs = build(graph)
    expected = reference(graph, [outputs] if isinstance(outputs, str) else list(outputs))
    return check_against(folder, graph, expected)


def check_against(folder, graph, expected):
    """Likewise, with the right outputs by their names."""
    for name, actual in results(folder, graph, expected).items():
        assert_matches(actual, expected[name], name)
    return folder / "model.onnx"


def results(folder, graph, expected):
    """What vneuron gives for outputs like those. It leaves model.onnx in the folder."""
    path = folder / "model.onnx"
    onnx.save(graph.model([describe(name, value) for name, value in expected.items()]), path)
    command = [SANITIZED_VNEURON, "run", path]
    for name, value in graph.feeds.items():
        np.save(folder / f"{name}.npy", value)
        command += ["--input", f"{name}={folder / name}.npy"]
    for name in expected:
        command += ["--output", f"{name}={folder / name}.out.npy"]
    run(*command)
    return {name: np.load(folder / f"{name}.out.npy") for name in expected}


def count_instructions(path):
    return int(
        re.search(r"^instructions: (\d+)", run(SANITIZED_VNEURON, "inspect", path).stdout, re.M)[1]
    )


def listing(path, *options, after="placing"):
    """A line for each instruction."""
    command = "compile", path, "--print-after", after, *options
    return run(SANITIZED_VNEURON, *command).stdout.splitlines()


def opcodes(path, *options):
    return [line.split()[0] for line in listing(path, *options)]


class Cases(dict):
    """Graph builders by name, each with its opset."""

    def add(self, name, build, opset=17):
        assert name not in self
        self[name] = (build, opset)

    def each(self, prefix, build, opset=17, **variants):
        """Adds build(g, variant) for each variant."""
        for name, variant in variants.items():
            self.add(f"{prefix}-{name}", lambda g, variant=variant: build(g, variant), opset)

    def one(self, operator, name, *operands, opset=17, **attributes):
        """Adds a single node. A tuple among the operands is the shape of a random input."""

        def build(g):
            inputs = [g.x(*item) if isinstance(item, tuple) else item for item in operands]
            return g.node(operator, *inputs, **attributes)

        self.add(f"{operator}-{name}", build, opset)


def blockwise(g, x, depth, columns, bits=4, block=32, zero_points=False, bias=None, **options):
    """MatMulNBits with random weights, which are about as large as 1 / sqrt(depth)."""
    blocks, dtype = -(-depth // block), options.pop("dtype", "float32")
    codes = g.w(columns, blocks, block * bits // 8, dtype="uint8", low=0, high=255)
    most = 4 / 2**bits / depth**0.5
    scales = g.w(columns, blocks, dtype=dtype, low=-most, high=most)
    if zero_points is True:
        zero_points = g.w(columns, -(-blocks * bits // 8), dtype="uint8", low=0, high=255)
    rest = [zero_points or None, None, bias] if bias else [zero_points] if zero_points else []
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return g.ms_MatMulNBits(x, codes, scales, *rest, **sizes, **options)


def every_kernel(g):
    """A graph in which no size is a multiple of any vector's."""
    x = g.Relu(g.Conv(g.x(1, 3, 27, 27), g.w(37, 3, 5, 5), g.w(37), strides=[2, 2], pads=[2] * 4))
    x = g.Conv(g.Tanh(g.Div(x, 9.0)), g.w(37, 37, 3, 3), pads=[1] * 4)
    x = g.Conv(g.Erf(g.Div(x, 20.0)), g.w(37, 1, 3, 3), group=37, pads=[1] * 4)
    x = g.Reshape(g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), [37, 49])
    x = g.LayerNormalization(x, g.w(49), g.w(49))
    scores = g.Softmax(g.Div(g.MatMul(x, g.Transpose(x)), 49.0))
    y = g.Add(g.Gelu(g.MatMul(scores, x)), g.ReduceMean(g.Sigmoid(x), [1]))
    return g.Add(y, g.Div(g.MatMul(g.Transpose(g.Reshape(y, [49, 37])), g.w(49, 49)), 49.0))
