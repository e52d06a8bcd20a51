# SPDX-License-Identifier: MIT
import os
import subprocess
import sys

import torch

import torch_neuronx
import vneuron
from tensor_error import error_of


class Net(torch.nn.Module):
    """Equal each time, so that most tests find it in the cache."""

    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.first, self.norm = torch.nn.Linear(8, 16), torch.nn.BatchNorm1d(16)
        self.second = torch.nn.Linear(16, 4)
        self.norm.running_mean.normal_()
        self.eval()

    def forward(self, x):
        return self.second(self.norm(self.first(x)).relu())


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.nn.Parameter(torch.full([3], 10.0), requires_grad=False)

    def forward(self, x):
        total = self.total + x
        return total.sum(), total


def traced_net(**options):
    return torch_neuronx.trace(Net(), torch.zeros(2, 8), **options)


def traced_counter():
    counter = Counter()
    return torch_neuronx.trace(counter, torch.ones(3), input_output_aliases={counter.total: 1})


def assert_agree(got, expected):
    assert error_of(got, expected) <= 1e-4


def holders():
    return {holder.pid: holder.cores for device in vneuron.devices() for holder in device.holders}


def run(*command, **settings):
    result = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=900, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def python(code, **settings):
    return run(sys.executable, "-c", code, **settings)


def tool(*arguments):
    return run(vneuron.PREFIX / "bin/vneuron", *arguments)
