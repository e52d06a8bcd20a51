# SPDX-License-Identifier: MIT
import os

import pytest


@pytest.fixture(autouse=True)
def private_machine(tmp_path, monkeypatch):
    """Each test gets an embedded machine of its own, whatever this host has loaded or set."""
    for name in list(os.environ):
        if name.startswith(("VNEURON_", "NEURON_")) and name != "VNEURON_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("VNEURON_BACKEND", "embedded")
    monkeypatch.setenv("VNEURON_STATE_DIR", str(tmp_path / "state"))
