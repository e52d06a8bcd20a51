# SPDX-License-Identifier: MIT
"""Run ONNX models on a virtual AWS Inferentia.

>>> model = vneuron.Model("model.onnx")
>>> logits = model(images)
"""

from ._compiler import Port
from ._decoder import Decoder
from ._devices import Device, Holder, devices
from ._library import PREFIX, BusyError, CompileError, Error, Notice, version
from ._model import Model
from ._state import State
from ._tensor import Tensor

__version__ = version()
__all__ = [
    "PREFIX",
    "BusyError",
    "CompileError",
    "Decoder",
    "Device",
    "Error",
    "Holder",
    "Model",
    "Notice",
    "Port",
    "State",
    "Tensor",
    "devices",
]
