# SPDX-License-Identifier: MIT
"""A user who does just what a refusal says, knowing only the message and the model's arrays."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import TensorProto, helper

from support import SANITIZED_VNEURON, run


def parsed(text, opset=18):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}, "own" : 1]>\ng {text}'
    )


def save(text, opset=18, names=None):
    """Writes m.onnx from ONNX's own notation. `names` replaces those that it cannot spell."""
    model = parsed(text, opset)
    names = names or {}
    for port in model.graph.input:
        port.name = names.get(port.name, port.name)
        for dim in port.type.tensor_type.shape.dim:
            if dim.dim_param in names:
                dim.dim_param = names[dim.dim_param]
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    onnx.save(model, "m.onnx")


def refusal(*command):
    result = run(SANITIZED_VNEURON, *command, check=False)
    assert result.returncode in (1, 2), result.stderr
    assert re.fullmatch(r"vneuron: [^\n]+; [^\n]+\n", result.stderr), result.stderr
    return result.stderr.removesuffix("\n")


def options_in(message):
    """The pairs of words that a shell makes of the options at the message's end."""
    pasted = re.search(r"; .*?(?:with|pass) (--.*)", message)
    assert pasted, message
    words = run("bash", "-c", rf"printf '%s\0' {pasted[1]}").stdout.split("\0")[:-1]
    return list(zip(words[::2], words[1::2], strict=True))


def file_of(arrays, name):
    path = f"{list(arrays).index(name)}.npy"
    np.save(path, arrays[name])
    return path


def size_called(name, arrays):
    return next(
        np.shape(arrays[port.name])[axis]
        for port in onnx.load("m.onnx").graph.input
        for axis, dim in enumerate(port.type.tensor_type.shape.dim)
        if dim.dim_param == name
    )


def filled_in(option, word, arrays):
    """Replaces the placeholders, and nothing else."""
    name, value = word.rsplit("=", 1)
    assert name != value
    if option == "--dim":
        assert value in ("N", "SIZE")
        return f"{name}={size_called(name, arrays)}"
    if option == "--shape":
        sizes = [str(size) for size in np.shape(arrays[name])]
        if value != "AxBx...":
            parts = zip(value.split("x"), sizes, strict=True)
            sizes = [part if part.isdigit() else size for part, size in parts]
        return f"{name}={'x'.join(sizes)}"
    assert value == "FILE.npy"
    return f"{name}={file_of(arrays, name)}"


def pasted(message, arrays):
    return [f"{option}={filled_in(option, word, arrays)}" for option, word in options_in(message)]


# Each of these changes a model as a message says, given the groups of its pattern.


def element_type(name):
    return helper.np_dtype_to_tensor_dtype(np.dtype(name))


def node_called(model, name):
    return next(node for node in model.graph.node if node.output[0] == name)


def retype(model, new):
    for port in model.graph.input:
        port.type.tensor_type.elem_type = element_type(new)


def cast_operands(model, name, wanted="floating point"):
    node, to = (
        node_called(model, name),
        TensorProto.FLOAT if "float" in wanted else TensorProto.INT32,
    )
    inputs = {port.name for port in model.graph.input}
    for operand in inputs.intersection(node.input):
        model.graph.node.append(helper.make_node("Cast", [operand], [f"{operand}'"], to=to))
    node.input[:] = [f"{operand}'" if operand in inputs else operand for operand in node.input]


def drop_attribute(model, name, attribute):
    attributes = node_called(model, name).attribute
    attributes.remove(next(each for each in attributes if each.name == attribute))


def drop_output(model, name, index):
    del node_called(model, name).output[int(index)]


def set_opset(model, version):
    model.opset_import[0].version = int(version)


EDITS = {
    r"the type \w+ is not supported; export with (\w+)": retype,
    r"'(\w+)': it is supported on (.*) and not on \w+; cast its operand": cast_operands,
    r"'(\w+)': it (?:takes|scales|interpolates) .*; cast its operand": cast_operands,
    r"'(\w+)': its attribute '(\w+)' .*; export without it": drop_attribute,
    r"'(\w+)': its output (\d+) .*; export without it": drop_output,
    r"; export it with opset (\d+)": set_opset,
}


def edit_model(message):
    model = onnx.load("m.onnx")
    (edit, groups), *_ = [
        (edit, found.groups())
        for pattern, edit in EDITS.items()
        if (found := re.search(pattern, message))
    ]
    edit(model, *groups)
    Path("m.onnx").write_bytes(model.SerializeToString())
