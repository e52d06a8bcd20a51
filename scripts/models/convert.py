# SPDX-License-Identifier: MIT
"""Make MODEL-FORM from a float32 model, with the tools that people deploy with."""

import shutil
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel


class Images(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Patches of colour under noise, as the benchmark has."""

    def __init__(self, name: str) -> None:
        random = np.random.default_rng(0)
        patches = random.normal(size=(8, 1, 3, 7, 7)).repeat(32, 3).repeat(32, 4)
        images = (patches + random.normal(scale=0.3, size=patches.shape)).astype(np.float32)
        self.feeds = ({name: image} for image in images)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self.feeds, None)


def quantise(source: Path, target: Path, form: object) -> None:
    """Unsigned activations and signed weights, which ONNX Runtime is fastest with."""
    quantization.quantize_static(
        source,
        target,
        Images(onnx.load(source).graph.input[0].name),
        quant_format=form,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )


def in_float16(source: Path) -> onnx.ModelProto:
    model = OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=True))
    model.topological_sort()
    del model.model.graph.value_info[:]
    result: onnx.ModelProto = model.model
    return result


def in_bfloat16(source: Path) -> onnx.ModelProto:
    model = in_float16(source)
    attributes = [(node.op_type, each) for node in model.graph.node for each in node.attribute]
    for operator, attribute in attributes:
        if (operator, attribute.name, attribute.i) == ("Cast", "to", TensorProto.FLOAT16):
            attribute.i = TensorProto.BFLOAT16
    for tensor in (*model.graph.initializer, *(each.t for _, each in attributes)):
        if tensor.data_type == TensorProto.FLOAT16:
            array = numpy_helper.to_array(tensor).astype(ml_dtypes.bfloat16)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    return model


def main(name: str, folder: Path, source: Path) -> None:
    form = name.rpartition("-")[2]
    shutil.copytree(source, folder, dirs_exist_ok=True)
    files = source / "model.onnx", folder / "model.onnx"
    if form == "qdq":
        quantise(*files, quantization.QuantFormat.QDQ)
    elif form == "qlinear":
        quantise(*files, quantization.QuantFormat.QOperator)
    else:
        onnx.save((in_float16 if form == "fp16" else in_bfloat16)(files[0]), files[1])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
