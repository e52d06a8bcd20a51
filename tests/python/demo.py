# SPDX-License-Identifier: MIT
"""The demo's model and images, and its right answers."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from support import DEMO_MODEL, TOP, VNEURON, need_packages, run


def first_test_images(count):
    """Those of Fashion-MNIST, as bytes, and their labels."""
    need_packages("dataset-fashion-mnist")

    def read(name, header, size):
        data = gzip.decompress(Path(f"/usr/share/datasets/fashion-mnist/{name}").read_bytes())
        return np.frombuffer(data, "u1", size, header)

    images = read("t10k-images-idx3-ubyte.gz", 16, count * 28 * 28)
    return images.reshape(count, 1, 28, 28), read("t10k-labels-idx1-ubyte.gz", 8, count)


def reference_for(images):
    """The model's input, and what ONNX Runtime makes of it."""
    pixels = images.astype(np.float32) / 255
    session = onnxruntime.InferenceSession(DEMO_MODEL, providers=["CPUExecutionProvider"])
    return pixels, session.run(None, {"image": pixels})[0]


@pytest.fixture(scope="session")
def demo_data(tmp_path_factory):
    """The model, images and labels for classify.c, and the line that it must print for them."""
    folder = tmp_path_factory.mktemp("data") / "demo"
    folder.mkdir()

    images, labels = first_test_images(50)
    images.tofile(folder / "images")
    labels.tofile(folder / "labels")
    shutil.copy(DEMO_MODEL, folder)
    shutil.copy(TOP / "userspace/examples/classify.c", folder)

    pixels, expected = reference_for(images)
    np.save(folder / "x.npy", pixels)
    np.save(folder / "expected.npy", expected)
    pixels[0].tofile(folder / "one.raw")
    run(VNEURON, "compile", DEMO_MODEL, "-o", folder / "one.vneff", "--dim", "batch=1")
    (folder / "score").write_text(f"({(expected.argmax(1) == labels).sum()} of 50)")
    return folder


# In a copy of demo_data. The loader is told of no library: each way of installing sees to that.
RUN_DEMO = "vneuron run fashion.onnx --input image=x.npy --output probabilities=y.npy"
BUILD_CLASSIFY = """
    cc classify.c $(pkg-config --cflags --libs nrt) "$@" -o classify
    vneuron compile fashion.onnx -o fashion.vneff --dim batch=1
    ./classify fashion.vneff images labels | grep -F "$(cat score)"
"""


def assert_demo_is_right(answer, demo_data):
    """And removes the answer, so that it cannot serve twice."""
    expected = np.load(demo_data / "expected.npy")
    np.testing.assert_allclose(np.load(answer), expected, rtol=0, atol=1e-4 * expected.max())
    answer.unlink()
