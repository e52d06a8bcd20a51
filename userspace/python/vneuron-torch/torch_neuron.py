# SPDX-License-Identifier: MIT
"""AWS Neuron's PyTorch interface for Inf1, on vneuron's virtual devices. It is torch.neuron too."""

import sys

import vneuron_torch

vneuron_torch.refuse_to_shadow()

import torch

from vneuron import __version__
from vneuron_torch import exposure
from vneuron_torch.inf1 import analyze_model, trace
from vneuron_torch.parallel import DataParallel

__all__ = ["DataParallel", "__version__", "analyze_model", "trace"]

exposure.expose(__name__)
torch.neuron = sys.modules["torch.neuron"] = sys.modules[__name__]
sys.modules["torch.neuron.experimental"] = sys.modules[f"{__name__}.experimental"]
