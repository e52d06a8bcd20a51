# SPDX-License-Identifier: MIT
"""For test_torch.py, inside a cluster: a deployment with a traced model in each replica."""

import json
import os
import urllib.request

import ray
import torch
from ray import serve

import torch_neuronx

PATH = os.path.abspath("model.pt")


@serve.deployment(
    num_replicas=4, ray_actor_options={"num_cpus": 0, "resources": {"neuron_cores": 1}}
)
class Classifier:
    def __init__(self):
        import torch_neuronx  # noqa: F401

        self.model = torch.jit.load(PATH)

    async def __call__(self, request):
        logits = self.model(torch.tensor(await request.json()))["logits"]
        return {"logits": logits.tolist(), "core": os.environ["NEURON_RT_VISIBLE_CORES"]}


def ask(x):
    with urllib.request.urlopen("http://127.0.0.1:8000/", json.dumps(x.tolist()).encode()) as reply:
        return json.load(reply)


layer = torch.nn.Linear(8, 3)
torch_neuronx.trace(lambda x: {"logits": layer(x)}, torch.zeros(1, 8)).save(PATH)
ray.init("auto")
serve.run(Classifier.bind())

cores = set()
for x in torch.randn(200, 1, 8):
    answer = ask(x)
    torch.testing.assert_close(torch.tensor(answer["logits"]), layer(x))
    cores.add(answer["core"])
assert cores == {"0", "1", "2", "3"}, cores
