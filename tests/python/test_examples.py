# SPDX-License-Identifier: MIT
"""The examples and the exports in the docs, run as a user would: outside the checkout."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from onnx import helper

from command import port, save_model
from pages import blocks
from support import CACHE, PREFIX, TOP, VNEURON, fetch_model, need_packages, run, run_shell_library

EXAMPLES = TOP / "userspace/examples"


@pytest.fixture
def settings(site, tmp_path):
    return {"PYTHONPATH": str(site), "VNEURON_CACHE": str(tmp_path / "cache")}


@pytest.mark.parametrize("count", [0, 3, 4, 50])
def test_the_pipeline_built_as_its_comment_says(count, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "pipeline.c", ".")
    build = re.search(r"\t(cc .*?) \*\t\./", (EXAMPLES / "pipeline.c").read_text(), re.S)[1]
    run("sh", "-c", build.replace(" *", ""), env={"PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig"})
    save_model("m.onnx", [helper.make_node("Add", "xx", "y")], [port("x", [5])], "y")
    run(VNEURON, "compile", "m.onnx", "-o", "m.vneff")
    inputs = np.arange(count * 5, dtype=np.float32)
    outputs = subprocess.check_output(["./pipeline", "m.vneff"], input=inputs.tobytes())
    assert outputs == (2 * inputs).tobytes()


@pytest.mark.system
def test_training_reaches_85_percent(settings, tmp_path):
    need_packages("dataset-fashion-mnist")
    shutil.copy(EXAMPLES / "train.py", tmp_path)
    report = run(sys.executable, "train.py", cwd=tmp_path, env=settings).stdout
    print(report)
    assert float(re.search(r"epoch 5: test accuracy ([\d.]+)%", report)[1]) >= 85


@pytest.mark.full
def test_the_notebook(settings, tmp_path, monkeypatch):
    # Here, as a quick run has not installed them.
    import nbclient
    import nbformat

    (tmp_path / "distilbert").symlink_to(fetch_model("distilbert"))
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.read(EXAMPLES / "sentiment.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    printed = [
        "".join(output.get("text", "") for output in cell.outputs)
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]
    _, verdicts, attached, detached, again = printed

    assert [line.split()[0] for line in verdicts.splitlines()] == ["positive", "negative"] * 2
    assert re.search(r"free cores \[1, 2, 3\]\n  PID \d+ holds \[0\] and 2\d\d MiB", attached)
    assert detached == "device 0 (inf1.xlarge): free cores [0, 1, 2, 3]\n"
    assert again.startswith("positive") and "holds [0]" in again
    assert len(list(tmp_path.glob("cache/compiled/*.vneff"))) == 1


@pytest.mark.full
def test_the_exports_from_pytorch(settings, tmp_path):
    run_shell_library("need_venv torch scripts/models/requirements.txt")
    python = CACHE / "venv-torch/bin/python"
    exports = blocks("exporting.md", "python")
    assert len(exports) == 3
    for block in exports:
        assert "assert_close" in block
        (tmp_path / "export.py").write_text(block)
        run(python, "export.py", cwd=tmp_path, env=settings)
