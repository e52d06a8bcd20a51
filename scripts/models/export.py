# SPDX-License-Identifier: MIT
"""Download one model from Hugging Face and leave it in a folder as model.onnx.

PyTorch is imported only by the models that need exporting.
"""

import shutil
import sys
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


def piper(folder: Path) -> None:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium"
    for suffix, own in ((".onnx", "model.onnx"), (".onnx.json", "voice.json")):
        shutil.copy(hf_hub_download("rhasspy/piper-voices", voice + suffix), folder / own)


def kokoro(folder: Path) -> None:
    name = "onnx-community/Kokoro-82M-v1.0-ONNX"
    shutil.copy(hf_hub_download(name, "onnx/model.onnx"), folder / "model.onnx")


def trace(model: Any, inputs: dict[str, Any], outputs: list[str], path: Path) -> None:
    """With the TorchScript exporter, which wrote most of the files that people have."""
    import torch

    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        opset_version=17,
        dynamo=False,
    )


def detr(folder: Path) -> None:
    import torch
    from transformers import AutoConfig, AutoModelForObjectDetection

    name = "facebook/detr-resnet-50"
    config = AutoConfig.from_pretrained(name, use_pretrained_backbone=False)
    model = AutoModelForObjectDetection.from_pretrained(name, config=config)
    inputs = {"pixel_values": torch.zeros(1, 3, 320, 416)}
    torch.onnx.export(
        model.eval(), kwargs=inputs, f=folder / "model.onnx", external_data=False, verbose=False
    )


def detector(folder: Path) -> None:
    """Faster R-CNN with random weights: proposals, RoiAlign, and both suppressions."""
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None, num_classes=5
    )
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 320, 320)], model.backbone)
    inputs = {"images": torch.rand(1, 3, 240, 320)}
    trace(model, inputs, ["boxes", "labels", "scores"], folder / "model.onnx")


def transcriber(folder: Path) -> None:
    """Whisper-tiny from 30 seconds of audio on, and as decoder.onnx the rest, without a cache."""
    import torch
    from transformers import AutoProcessor, WhisperForConditionalGeneration

    whole = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    processor = AutoProcessor.from_pretrained("openai/whisper-tiny")
    filters = torch.from_numpy(processor.feature_extractor.mel_filters.T).float()

    class Listener(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.encoder = whole.model.encoder

        def forward(self, audio: Any) -> Any:
            parts = torch.stft(audio, 400, 160, window=window, return_complex=False)
            levels = (filters @ parts[:, :, :-1].square().sum(-1)).clamp(min=1e-10).log10()
            return self.encoder((levels.maximum(levels.max() - 8) + 4) / 4).last_hidden_state

    class Writer(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.decoder, self.head = whole.model.decoder, whole.proj_out

        def forward(self, tokens: Any, heard: Any) -> Any:
            states = self.decoder(tokens, encoder_hidden_states=heard, use_cache=False)
            return self.head(states.last_hidden_state[:, -1])

    window = torch.hann_window(400)
    processor.tokenizer.backend_tokenizer.save(str(folder / "words.json"))
    trace(Listener(), {"audio": torch.zeros(1, 480000)}, ["heard"], folder / "model.onnx")
    torch.onnx.export(
        Writer().eval(),
        (torch.ones(1, 4, dtype=torch.long), torch.zeros(1, 1500, 384)),
        folder / "decoder.onnx",
        input_names=["tokens", "heard"],
        dynamic_shapes=({1: torch.export.Dim("count", max=447)}, None),
        external_data=False,
        verbose=False,
    )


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
        piper,
        kokoro,
        detr,
        detector,
        transcriber,
    )
}


if __name__ == "__main__":
    MODELS[sys.argv[1]](Path(sys.argv[2]))
