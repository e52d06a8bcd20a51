# SPDX-License-Identifier: MIT
"""Inf1's scripts import torch.neuron for what importing torch_neuron does."""

import torch_neuron  # noqa: F401
