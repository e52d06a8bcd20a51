# SPDX-License-Identifier: MIT
"""Download one model from Hugging Face and leave it in a folder as model.onnx.

PyTorch is imported only by the models that need exporting.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download


def export(model: Any, inputs: dict[str, Any], free_axes: dict[int, str], folder: Path) -> None:
    import torch

    axes = {axis: torch.export.Dim(name) for axis, name in free_axes.items()}
    torch.onnx.export(
        model.eval(),
        kwargs=inputs,
        f=folder / "model.onnx",
        input_names=list(inputs),
        output_names=["logits"],
        dynamic_shapes=dict.fromkeys(inputs, axes),
        external_data=False,
        verbose=False,
    )


def two_images() -> Any:
    """The exporter takes a dimension of size 1 for a constant, so trace with 2."""
    import torch

    return torch.zeros(2, 3, 224, 224)


def resnet50(folder: Path) -> None:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    export(model, {"pixel_values": two_images()}, {0: "batch"}, folder)


def resnet18(folder: Path) -> None:
    import timm

    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    export(model, {"x": two_images()}, {0: "batch"}, folder)


def mobilenet(folder: Path) -> None:
    """MobileNetV2, with random weights."""
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.mobilenet_v2()
    # With untrained statistics the activations fade into subnormals, which are slow and all alike.
    torch.optim.swa_utils.update_bn([torch.randn(8, 3, 224, 224)], model)
    export(model, {"x": two_images()}, {0: "batch"}, folder)


def vit(folder: Path) -> None:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export(model, {"pixel_values": two_images()}, {0: "batch"}, folder)


def minilm(folder: Path) -> None:
    for name in ("onnx/model.onnx", "tokenizer.json"):
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), folder / Path(name).name)


def distilbert(folder: Path) -> None:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    tokens = tokenizer(["short", "a longer sentence"], padding=True, return_tensors="pt")
    inputs = {key: tokens[key] for key in ("input_ids", "attention_mask")}
    model = AutoModelForSequenceClassification.from_pretrained(name)
    export(model, inputs, {0: "batch", 1: "sequence"}, folder)


def distilgpt2(folder: Path) -> None:
    """The logits of 32 tokens, without a cache of keys."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    AutoTokenizer.from_pretrained(name).backend_tokenizer.save(str(folder / "tokenizer.json"))
    model = AutoModelForCausalLM.from_pretrained(name, use_cache=False)
    tokens = {key: torch.ones(1, 32, dtype=torch.long) for key in ("input_ids", "attention_mask")}
    export(model, tokens, {}, folder)


def whisper(folder: Path) -> None:
    """The encoder of Whisper-tiny."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained("openai/whisper-tiny").encoder
    export(model, {"input_features": torch.zeros(1, 80, 3000)}, {}, folder)


def minilm_int8(folder: Path) -> None:
    """As its publisher quantised it, with DynamicQuantizeLinear and MatMulInteger."""
    for name, own in (("onnx/model_quantized.onnx", "model.onnx"), ("tokenizer.json",) * 2):
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), folder / own)


MODELS: dict[str, Callable[[Path], None]] = {
    model.__name__: model
    for model in (
        resnet50,
        resnet18,
        mobilenet,
        vit,
        minilm,
        distilbert,
        distilgpt2,
        whisper,
        minilm_int8,
    )
}


def main(name: str, folder: Path) -> None:
    # The folder appears whole or not at all: its presence means "done".
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch, name)
        staged.mkdir()
        MODELS[name](staged)
        staged.rename(folder)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
