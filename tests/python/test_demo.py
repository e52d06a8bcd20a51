# SPDX-License-Identifier: MIT
"""scripts/demo, as a new user runs it."""

import re

import pytest

from demo import first_test_images, reference_for
from support import BUILD, DEMO_MODEL, PLAIN, TOP, run

CLASSES = [
    "T-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
]
SAMPLE = 500


def demo(*arguments):
    """The rows of (predicted, certainty, true), the number right, and the backend."""
    text = run(TOP / "scripts/demo", *arguments, env={"BUILD": str(BUILD)}, timeout=1800).stdout
    assert re.search(r"^latency: +\d+\.\d+ ms", text, re.MULTILINE)
    return (
        re.findall(r"^ *\d+  (.+?) +(\d+)%  (.+)$", text, re.MULTILINE),
        int(re.search(rf"^accuracy: .*\((\d+) of {SAMPLE}\)$", text, re.MULTILINE)[1]),
        re.search(r"^backend: +(\w+)", text, re.MULTILINE)[1],
    )


@pytest.mark.system
def test_demo_gives_the_labels_of_onnx_runtime():
    rows, right, backend = demo()

    images, labels = first_test_images(SAMPLE)
    expected = reference_for(images)[1].argmax(axis=1)

    assert backend == "embedded"
    assert [(predicted, true) for predicted, _, true in rows] == [
        (CLASSES[expected[i]], CLASSES[labels[i]]) for i in range(16)
    ]
    assert right == (expected == labels).sum()
    assert right >= 0.9 * SAMPLE
    files = DEMO_MODEL, BUILD / "demo/images", BUILD / "demo/labels"
    assert sum(file.stat().st_size for file in files) < 1_000_000


@pytest.mark.system
def test_demo_gives_the_same_through_the_driver():
    rows, right, _ = demo()
    assert demo("--kernel") == (rows, right, "kernel")


@pytest.mark.parametrize(
    ("model", "pixels", "complaint"),
    [
        (DEMO_MODEL, 28 * 28, "vneuron compile"),
        (DEMO_MODEL, 27 * 27, "784 bytes for each label"),
        ("absent.vneff", 28 * 28, "absent.vneff: No such file"),
    ],
    ids=["uncompiled", "short", "absent"],
)
def test_the_example_explains_bad_files(model, pixels, complaint, tmp_path):
    (tmp_path / "images").write_bytes(bytes(pixels))
    (tmp_path / "labels").write_bytes(bytes(1))
    classify = PLAIN / "userspace/examples/classify"
    result = run(classify, model, "images", "labels", cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr
