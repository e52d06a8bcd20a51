# SPDX-License-Identifier: MIT
"""torch.neuron is torch_neuron."""

import torch_neuron  # noqa: F401
