# SPDX-License-Identifier: MIT
"""Small models for the vneuron command, and what a good refusal looks like."""

import re
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from support import SANITIZED_VNEURON, run


def port(name, shape, element_type=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element_type, shape)


def save_model(path, nodes, inputs, outputs, weights=(), opset=17):
    graph = helper.make_graph(nodes, "test", inputs, [port(n, None) for n in outputs], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), path)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def refused(*arguments, says, status=1, tool=SANITIZED_VNEURON, **options):
    """One line with a cause and then a remedy, the right status, and no file touched."""
    before = contents()
    result = run(tool, *arguments, check=False, **options)
    assert result.returncode == status, result.stderr
    assert re.fullmatch(rf"{tool.name}: [^\n]+\n", result.stderr), result.stderr
    assert re.search(says, result.stderr), result.stderr
    assert result.stdout == ""
    assert contents() == before
