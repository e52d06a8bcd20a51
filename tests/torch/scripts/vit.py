# SPDX-License-Identifier: MIT
"""A Hugging Face output is read as a dict."""

import torch
from transformers import ViTForImageClassification

import torch_neuronx
from tensor_error import error_of

model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224").eval()
traced = torch_neuronx.trace(
    model,
    (torch.zeros(1, 3, 224, 224),),
    compiler_workdir="work",
    compiler_args=["--model-type=transformer", "--auto-cast=none"],
)
traced.save("vit.pt")

image = torch.rand(1, 3, 224, 224)
assert error_of(torch.jit.load("vit.pt")(image)["logits"], model(image).logits) <= 1e-4
