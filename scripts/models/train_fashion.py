# SPDX-License-Identifier: MIT
"""Train a small convolutional classifier on Fashion-MNIST and export it to ONNX."""

import gzip
import sys
from pathlib import Path

import onnx
import torch
from torch import nn

EPOCHS = 8
BATCH = 128


def read_idx(path: Path, header_size: int) -> torch.Tensor:
    data = bytearray(gzip.decompress(path.read_bytes())[header_size:])
    return torch.frombuffer(data, dtype=torch.uint8)


def read_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = read_idx(folder / f"{split}-images-idx3-ubyte.gz", 16)
    labels = read_idx(folder / f"{split}-labels-idx1-ubyte.gz", 8)
    return images.reshape(-1, 1, 28, 28) / 255, labels.long()


def stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
        nn.MaxPool2d(2),
    )


def train(images: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    model = nn.Sequential(
        stage(1, 16),
        stage(16, 32),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(32 * 7 * 7, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )
    optimizer = torch.optim.AdamW(model.parameters())
    steps = EPOCHS * -(-len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps)
    for epoch in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}")
    return nn.Sequential(model, nn.Softmax(dim=1)).eval()


def export(model: nn.Module, path: Path) -> None:
    program = torch.onnx.export(
        model,
        (torch.zeros(2, 1, 28, 28),),
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_shapes=({0: torch.export.Dim("batch")},),
        verbose=False,
    )
    proto = program.model_proto
    # The exporter records stack traces, which hold the paths of this machine.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    onnx.save(proto, path)


def main(data: Path, output: Path) -> None:
    torch.manual_seed(0)
    model = train(*read_split(data, "train"))
    images, labels = read_split(data, "t10k")
    with torch.no_grad():
        accuracy = (model(images).argmax(1) == labels).float().mean().item()
    print(f"test accuracy {accuracy:.1%}")
    export(model, output)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
