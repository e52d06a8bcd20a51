# SPDX-License-Identifier: MIT
"""Published architectures with random weights, for the tests and the benchmark of torch_neuronx."""

from collections.abc import Callable
from typing import Any

import timm
import torch
import torchvision
import transformers

TOKENS = 128
Inputs = Callable[[], tuple[torch.Tensor, ...]]

# Each with the side of its image.
TORCHVISION = dict.fromkeys(
    (
        *("alexnet", "vgg11", "resnet50", "resnext50_32x4d", "densenet121", "squeezenet1_1"),
        *("googlenet", "mobilenet_v2", "mobilenet_v3_large", "shufflenet_v2_x1_0", "mnasnet1_0"),
        *("efficientnet_b0", "regnet_y_400mf", "convnext_tiny", "vit_b_32", "swin_t"),
        "lraspp_mobilenet_v3_large",
    ),
    224,
) | {"inception_v3": 299}
TIMM = dict.fromkeys(
    (
        *("deit_tiny_patch16_224", "mixer_s32_224", "ghostnet_100", "repvgg_a0", "levit_128s"),
        *("poolformer_s12", "pvt_v2_b0", "resnest14d", "tf_efficientnetv2_b0", "dla34"),
    ),
    224,
) | {"mobilevit_xxs": 256}

SMALL = {"num_hidden_layers": 4, "hidden_size": 512, "num_attention_heads": 8, "vocab_size": 8000}
DECODER = SMALL | {"intermediate_size": 1376, "num_key_value_heads": 4, "use_cache": False}
ENCODER = SMALL | {"intermediate_size": 2048}
TEXT, TEXT_TO_TEXT, IMAGE, SOUND = "text", "text to text", "image", "sound"
# Each with its kind of input, and how it differs from the library's default size.
TRANSFORMERS: dict[str, tuple[str, dict[str, Any]]] = {
    "bert": (TEXT, {}),
    "distilbert": (TEXT, {}),
    "roberta": (TEXT, ENCODER),
    "albert": (TEXT, ENCODER),
    "electra": (TEXT, {}),
    "deberta-v2": (TEXT, ENCODER),
    "mpnet": (TEXT, ENCODER),
    "gpt2": (TEXT, {"n_layer": 6, "use_cache": False}),
    "llama": (TEXT, DECODER),
    "qwen2": (TEXT, DECODER),
    "t5": (TEXT_TO_TEXT, {"use_cache": False}),
    "clip_vision_model": (IMAGE, {}),
    "segformer": (IMAGE, {}),
    "wav2vec2": (SOUND, ENCODER),
}
NAMES = [*TORCHVISION, *TIMM, *TRANSFORMERS]


class ByPosition(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module, *names: str) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def images(side: int) -> Inputs:
    return lambda: (torch.randn(1, 3, side, side),)


def text() -> tuple[torch.Tensor, ...]:
    length = int(torch.randint(TOKENS // 2, TOKENS, ()))
    return torch.randint(5, 8000, (1, TOKENS)), (torch.arange(TOKENS) < length).long()[None]


def from_transformers(name: str) -> tuple[torch.nn.Module, Inputs]:
    kind, changes = TRANSFORMERS[name]
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **changes))
    if kind == IMAGE:
        return ByPosition(model, "pixel_values"), images(224)
    if kind == SOUND:
        return ByPosition(model, "input_values"), lambda: (torch.randn(1, 32000),)
    if kind == TEXT:
        return ByPosition(model, "input_ids", "attention_mask"), text
    names = "input_ids", "attention_mask", "decoder_input_ids"
    return ByPosition(model, *names), lambda: (*text(), text()[0])


def untrained(name: str) -> tuple[torch.nn.Module, Inputs]:
    if name in TRANSFORMERS:
        return from_transformers(name)
    if name in TIMM:
        return timm.create_model(name), images(TIMM[name])
    extras: dict[str, Any] = {}
    if name.startswith("lraspp"):
        extras = {"weights_backbone": None}
    elif name in ("googlenet", "inception_v3"):
        extras = {"init_weights": False, "aux_logits": False}
    return torchvision.models.get_model(name, **extras), images(TORCHVISION[name])


@torch.no_grad()  # type: ignore[untyped-decorator]
def build(name: str) -> tuple[torch.nn.Module, Inputs]:
    """The model, and what makes inputs for it. Its outputs depend on all of its layers."""
    torch.manual_seed(0)
    model, inputs = untrained(name)
    # Heads and the ends of residual branches often start as zeroes.
    for parameter in model.parameters():
        if not parameter.any():
            parameter.normal_(0, 0.05)
    # Or the signal would die out on its way through a deep network.
    norms = [each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    model.eval()
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        model(*(torch.cat(batch) for batch in zip(*(inputs() for _ in range(4)), strict=True)))
    return model.eval(), inputs
