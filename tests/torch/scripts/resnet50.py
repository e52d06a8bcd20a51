# SPDX-License-Identifier: MIT
"""Trace, save and load; then a batch over all the cores, as on Inf2 and as on Inf1."""

import timm
import torch
import torch.neuron

import torch_neuronx
from tensor_error import error_of

model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
image, batch = torch.zeros(1, 3, 224, 224), torch.rand(5, 3, 224, 224)

torch.jit.save(torch_neuronx.trace(model, image), "resnet50.pt")
parallel = torch_neuronx.DataParallel(torch.jit.load("resnet50.pt"))
assert error_of(parallel(batch), model(batch)) <= 1e-4

assert torch.neuron.analyze_model(model, example_inputs=[image])["unsupported_operators"] == []
torch.neuron.trace(model, example_inputs=[image], dynamic_batch_size=True).save("inf1.pt")
# Inf1 computes in bfloat16, so PyTorch's own loss in that is the measure.
with torch.autocast("cpu"):
    rounded = model(batch).float()
loss = error_of(rounded, model(batch))
assert 1e-4 < error_of(torch.jit.load("inf1.pt")(batch), model(batch)) < 2 * loss
