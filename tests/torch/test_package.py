# SPDX-License-Identifier: MIT
"""The wheel as a user meets it, and PyTorch's tensors in vneuron.Model."""

import re
import sys
from pathlib import Path

import onnx
import pytest
import torch

import vneuron
import vneuron_torch
from helpers import python

TOP = Path(__file__).parents[2]


def test_the_readme_and_then_another_process():
    script = re.search(r"```python\n(.*?)```", (TOP / "README.md").read_text(), re.S)[1]
    assert "torch_neuronx.trace" in script
    python(f"{script}\ntorch.save((x, model(x)), 'expected.pt')")
    python(
        "import torch, torch.neuron, torch.neuron.experimental\n"
        "x, y = torch.load('expected.pt')\n"
        "with torch.neuron.experimental.multicore_context():\n"
        "    torch.testing.assert_close(torch.jit.load('model.pt')(x), y)"
    )


def test_the_manual():
    examples = re.findall(r"```python\n(.*?)```", (TOP / "docs/pytorch.md").read_text(), re.S)
    assert len(examples) == 3
    with pytest.warns(UserWarning, match="run on the CPU"):
        exec("".join(examples), {})


@pytest.mark.parametrize(
    "file", ["torch_neuronx/__init__.py", "torch_neuron-1.13.dist-info/METADATA"]
)
def test_it_will_not_shadow_aws(file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text("Name: torch-neuron\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    with pytest.raises(ImportError, match=f"AWS's torch-neuronx? is installed in {tmp_path}"):
        vneuron_torch.refuse_to_shadow()


def save(graph):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {graph}')
    onnx.save(model, "model.onnx")


@pytest.mark.parametrize("name", ["bfloat16", "float16", "int64", "bool"])
def test_dlpack(name):
    save(f"g ({name}[2, 3] x) => ({name}[3, 2] y) {{ y = Transpose(x) }}")
    x = (torch.arange(6).view(3, 2).t() * 1.5).to(getattr(torch, name))
    with vneuron.Model("model.onnx") as model:
        for value in (x, model.to_device(x)):
            y = torch.from_dlpack(model.run_on_device({"x": value})["y"])
            torch.testing.assert_close(y, x.t(), rtol=0, atol=0)


def test_bfloat16_widens():
    save("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    with vneuron.Model("model.onnx") as model:
        assert model(torch.tensor([1.5, -3], dtype=torch.bfloat16)).tolist() == [-1.5, 3]
