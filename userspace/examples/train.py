# SPDX-License-Identifier: MIT
"""Train a 784-128-10 classifier on the device, on Fashion-MNIST (Zalando Research).

One step of training, gradients and Adam included, is an ONNX graph. The weights and the
optimiser's moments are its state: they stay on the device, where each call renews them.

Usage: python train.py [FOLDER]

It needs the packages vneuron and onnx. FOLDER has the data set's four .gz files; the default
is where Debian's dataset-fashion-mnist puts them.
"""

import gzip
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

import vneuron

EPOCHS, BATCH = 5, 100
RATE, DECAYS, EPSILON = 1e-3, (0.9, 0.999), 1e-8
WEIGHTS = {"w1": (784, 128), "b1": (128,), "w2": (128, 10), "b2": (10,)}
STATE = {
    f"{name}{moment}": shape for name, shape in WEIGHTS.items() for moment in ("", ".m", ".v")
} | {"step": ()}


class Graph:
    """g("Relu", x) adds a node and names its result. A number or a list becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def __call__(self, operator: str, *operands: object, **attributes: Any) -> str:
        inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: object) -> str:
        array = np.array(value)
        return self(
            "Constant",
            value=numpy_helper.from_array(array.astype("f") if array.dtype.kind == "f" else array),
        )

    def save(
        self, path: Path, inputs: Sequence[onnx.ValueInfoProto], outputs: Mapping[str, str]
    ) -> Path:
        renames = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes + renames, path.stem, inputs, ports)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
        return path


def ports(floats: Mapping[str, Sequence[int]]) -> list[onnx.ValueInfoProto]:
    images = helper.make_tensor_value_info("images", TensorProto.UINT8, ["batch", 784])
    return [
        images,
        *(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in floats.items()
        ),
    ]


def forward(g: Graph) -> tuple[str, str, str]:
    x = g("Div", g("Cast", "images", to=TensorProto.FLOAT), 255.0)
    hidden = g("Relu", g("Gemm", x, "w1", "b1"))
    return x, hidden, g("Gemm", hidden, "w2", "b2")


def adam(g: Graph, name: str, gradient: str, step: str) -> dict[str, str]:
    moments, unbiased = {}, []
    for moment, decay, news in zip(
        "mv", DECAYS, (gradient, g("Mul", gradient, gradient)), strict=True
    ):
        mean = g("Add", g("Mul", f"{name}.{moment}", decay), g("Mul", news, 1 - decay))
        moments[f"{name}.{moment}"] = mean
        unbiased.append(g("Div", mean, g("Sub", 1.0, g("Pow", decay, step))))
    change = g("Div", unbiased[0], g("Add", g("Sqrt", unbiased[1]), EPSILON))
    return moments | {name: g("Sub", name, g("Mul", change, RATE))}


def training_step(path: Path) -> Path:
    g = Graph()
    x, hidden, logits = forward(g)
    wanted = g("OneHot", "labels", 10, [0.0, 1.0])
    d_logits = g("Div", g("Sub", g("Softmax", logits), wanted), float(BATCH))
    d_hidden = g("Where", g("Greater", hidden, 0.0), g("Gemm", d_logits, "w2", transB=1), 0.0)
    gradients = {
        "w1": g("Gemm", x, d_hidden, transA=1),
        "b1": g("ReduceSum", d_hidden, [0], keepdims=0),
        "w2": g("Gemm", hidden, d_logits, transA=1),
        "b2": g("ReduceSum", d_logits, [0], keepdims=0),
    }
    state = {"step": g("Add", "step", 1.0)}
    for name, gradient in gradients.items():
        state |= adam(g, name, gradient, state["step"])
    labels = helper.make_tensor_value_info("labels", TensorProto.UINT8, ["batch"])
    loss = g("Div", g("ReduceSum", g("Mul", g("LogSoftmax", logits), wanted)), -float(BATCH))
    renewals = {f"next {name}": value for name, value in state.items()}
    return g.save(path, [labels, *ports(STATE)], {"loss": loss} | renewals)


def classifier(path: Path) -> Path:
    g = Graph()
    return g.save(path, ports(WEIGHTS), {"labels": g("ArgMax", forward(g)[2], axis=1, keepdims=0)})


def read(folder: Path, split: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    return images[16:].reshape(-1, 784), labels[8:]


def main(data: Path, scratch: Path) -> None:
    (images, labels), (test_images, test_labels) = read(data, "train"), read(data, "t10k")
    renewals = {name: f"next {name}" for name in STATE}
    step = vneuron.Model(training_step(scratch / "step.onnx"), state=renewals, cores=0)
    classify = vneuron.Model(classifier(scratch / "classify.onnx"), cores=0)

    # The rest of the state starts as zeroes.
    random = np.random.default_rng(0)
    for name in ("w1", "w2"):
        step.state[name] = random.normal(0, (2 / WEIGHTS[name][0]) ** 0.5, WEIGHTS[name])

    for epoch in range(1, EPOCHS + 1):
        batches = random.permutation(len(images)).reshape(-1, BATCH)
        loss = np.mean([step(images=images[batch], labels=labels[batch]) for batch in batches])
        guesses = classify(test_images, **{name: step.state[name] for name in WEIGHTS})
        print(
            f"epoch {epoch}: test accuracy {np.mean(guesses == test_labels):.1%}, loss {loss:.3f}"
        )


if __name__ == "__main__":
    dataset = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist")
    if not (dataset / "train-images-idx3-ubyte.gz").exists():
        sys.exit(
            f"{dataset} has no Fashion-MNIST; install dataset-fashion-mnist, or name its folder"
        )
    with tempfile.TemporaryDirectory() as folder:
        main(dataset, Path(folder))
