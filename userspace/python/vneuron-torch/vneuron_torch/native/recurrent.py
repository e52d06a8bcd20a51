# SPDX-License-Identifier: MIT
"""The gates of recurrent layers, which PyTorch leaves to every device but the CPU."""

from typing import Any

import torch

aten = torch.ops.aten


def biased(gates: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return gates if bias is None else gates + bias


def lstm_cell(inputs: Any, hiddens: Any, cell: Any, bias: Any = None, more: Any = None) -> Any:
    enter, forget, news, leave = (biased(inputs, bias) + biased(hiddens, more)).chunk(4, 1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * news.tanh()
    return leave.sigmoid() * cell.tanh(), cell, inputs.new_empty(0)


def gru_cell(inputs: Any, hiddens: Any, hidden: Any, bias: Any = None, more: Any = None) -> Any:
    inputs, hiddens = biased(inputs, bias).chunk(3, 1), biased(hiddens, more).chunk(3, 1)
    reset, keep = (inputs[0] + hiddens[0]).sigmoid(), (inputs[1] + hiddens[1]).sigmoid()
    news = (inputs[2] + reset * hiddens[2]).tanh()
    return news + keep * (hidden - news), hidden.new_empty(0)


# They stand above autograd, which then finds their gradients by itself.
CELLS = {aten._thnn_fused_lstm_cell.default: lstm_cell, aten._thnn_fused_gru_cell.default: gru_cell}
