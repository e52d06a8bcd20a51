# SPDX-License-Identifier: MIT
"""AWS's PyTorch interface for Inf1, on vneuron's virtual devices. It is in torch.neuron."""

import sys

import vneuron_torch

vneuron_torch.refuse_to_shadow()

import torch

from vneuron import __version__
from vneuron_torch import exposure, native
from vneuron_torch.inf1 import analyze_model, trace
from vneuron_torch.native import module
from vneuron_torch.parallel import DataParallel

__all__ = ["DataParallel", "__version__", "analyze_model", "trace"]

native.register()
exposure.expose(__name__)
torch.neuron = sys.modules["torch.neuron"] = module
vars(module).update({name: globals()[name] for name in (*__all__, "experimental")}, __path__=[])
sys.modules["torch.neuron.experimental"] = sys.modules[f"{__name__}.experimental"]
