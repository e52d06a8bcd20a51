# SPDX-License-Identifier: MIT
"""A small UNet of Stable Diffusion's kind, with each half of a guided step on its own core."""

import torch
from diffusers import UNet2DConditionModel

import torch_neuronx
from tensor_error import error_of

torch.manual_seed(0)
unet = UNet2DConditionModel(
    block_out_channels=(32, 64),
    layers_per_block=1,
    down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
    up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
    cross_attention_dim=48,
).eval()


class Step(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.unet = unet

    def forward(self, sample, timestep, text):
        return self.unet(sample, timestep, text, return_dict=False)


def inputs(batch, timestep):
    return torch.randn(batch, 4, 32, 32), torch.full([batch], timestep), torch.randn(batch, 7, 48)


traced = torch_neuronx.trace(
    Step(), inputs(1, 999.0), compiler_args=["--model-type=unet-inference"]
)
torch_neuronx.async_load(traced)
torch_neuronx.lazy_load(traced)
torch.jit.save(traced, "unet.pt")

parallel = torch_neuronx.DataParallel(torch.jit.load("unet.pt"), [0, 1], set_dynamic_batching=False)
given = inputs(2, 421.0)
assert error_of(parallel(*given), Step()(*given)) <= 1e-4
