# SPDX-License-Identifier: MIT
"""Makes the names that scripts use beyond the two modules themselves."""

import sys
import types
from typing import Any

import torch

from . import controls, jit

PLACEMENT = {
    name: getattr(controls, name)
    for name in ("set_neuron_cores", "set_multicore", "neuron_cores_context", "multicore_context")
}


def add_module(name: str, contents: dict[str, Any]) -> None:
    """So that a single file has modules within it."""
    parent, _, child = name.rpartition(".")
    vars(sys.modules[parent]).setdefault("__path__", [])
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(contents)
    setattr(sys.modules[parent], child, sys.modules[name])


def expose(name: str) -> None:
    jit.install()
    torch.classes.neuron = types.SimpleNamespace(Runtime=controls.Runtime)
    add_module(f"{name}.experimental", PLACEMENT)
    add_module(f"{name}.experimental.placement", PLACEMENT)
