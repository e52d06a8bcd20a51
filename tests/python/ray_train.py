# SPDX-License-Identifier: MIT
"""For test_torch.py, inside a cluster: Ray Train, with a rank on each core of two nodes."""

import os

import ray
import torch
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer


def train():
    rank = torch.distributed.get_rank()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).to("neuron"))
    model(torch.full([1, 2], float(rank), device="neuron")).sum().backward()
    assert model.module.weight.grad.tolist() == [[1.5, 1.5]]
    places = [None] * 4
    place = os.environ["VNEURON_STATE_DIR"], os.environ["NEURON_RT_VISIBLE_CORES"]
    torch.distributed.all_gather_object(places, place)
    assert len(set(places)) == 4, places


ray.init("auto")
TorchTrainer(
    train,
    torch_config=TorchConfig(backend="neuron"),
    scaling_config=ScalingConfig(num_workers=4, resources_per_worker={"neuron_cores": 1}),
    run_config=RunConfig(storage_path=os.path.abspath("results")),
).fit()
