# SPDX-License-Identifier: MIT
"""These run in PyTorch's environment, on the two wheels: tests/python/test_torch.py starts them."""

import os

import pytest
import torch

import torch_neuronx  # noqa: F401

pytest.register_assert_rewrite("helpers")


@pytest.fixture(autouse=True)
def private_machine(tmp_path, monkeypatch):
    """Each test starts with no runtime, on four cores of its own."""
    for name in list(os.environ):
        if name.startswith("NEURON_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("VNEURON_BACKEND", "embedded")
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.xlarge")
    monkeypatch.setenv("VNEURON_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("VNEURON_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    yield
    torch.classes.neuron.Runtime().unsafe_close()
