# SPDX-License-Identifier: MIT
"""Three networks that people train, each with a batch. The benchmark times these too."""

import torch
import torchvision
from torch import nn

from train_gpt import Gpt


class Loss(nn.Module):  # type: ignore[misc]
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(self.network(x), labels)


Job = tuple[nn.Module, tuple[torch.Tensor, torch.Tensor]]


def mlp(batch: int = 256) -> Job:
    layers = nn.Linear(784, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10)
    return Loss(nn.Sequential(*layers)), (torch.randn(batch, 784), torch.randint(10, [batch]))


def resnet18(batch: int = 8, side: int = 224) -> Job:
    images = torch.randn(batch, 3, side, side)
    return Loss(torchvision.models.resnet18()), (images, torch.randint(1000, [batch]))


def gpt(batch: int = 8, length: int = 128, width: int = 256, words: int = 4096) -> Job:
    ids = torch.randint(words, [batch, length + 1])
    return Loss(Gpt(words, length, width)), (ids[:, :-1].contiguous(), ids[:, 1:].flatten())
