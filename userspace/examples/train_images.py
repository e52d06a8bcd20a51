# SPDX-License-Identifier: MIT
"""Train a small convolutional network on Fashion-MNIST (Zalando Research), on several ranks.

Usage: torchrun --nproc-per-node 2 train_images.py [FOLDER]

FOLDER has the data set's four .gz files; the default is where Debian's dataset-fashion-mnist
puts them.
"""

import gzip
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

EPOCHS, BATCH, RATE = 2, 100, 3e-3


def read(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    files = (folder / f"{split}-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1"))
    images, labels = (
        torch.frombuffer(bytearray(gzip.decompress(x.read_bytes())), dtype=torch.uint8)
        for x in files
    )
    return images[16:].view(-1, 1, 28, 28) / 255, labels[8:].long()


def stage(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU())


def main(folder: Path) -> None:
    dist.init_process_group("neuron")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    (images, labels), (test_images, test_labels) = read(folder, "train"), read(folder, "t10k")

    # So every rank also shuffles alike, and takes its share of each batch.
    torch.manual_seed(0)
    head = nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)
    network = nn.Sequential(stage(1, 16), stage(16, 32), *head).to("neuron")
    model = nn.parallel.DistributedDataParallel(torch.compile(network, backend="neuron"))
    # As a tensor, the rate can change without another compilation.
    optimizer = torch.optim.Adam(network.parameters(), torch.tensor(RATE))
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, EPOCHS * len(images) // BATCH)
    step = torch.compile(optimizer.step, backend="neuron")

    for epoch in range(1, EPOCHS + 1):
        model.train()
        for batch in torch.randperm(len(images)).view(-1, BATCH)[:, rank::ranks]:
            scores = model(images[batch].to("neuron"))
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores, labels[batch].to("neuron")).backward()
            step()
            schedule.step()

        model.eval()
        with torch.no_grad():
            parts = test_images[rank::ranks].to("neuron").split(500)
            guesses = torch.cat([model(part).argmax(1) for part in parts])
        right = (guesses == test_labels[rank::ranks].to("neuron")).sum()
        dist.all_reduce(right)
        if not rank:
            print(f"epoch {epoch}: test accuracy {right.item() / len(test_labels):.1%}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    dataset = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist")
    if not (dataset / "train-images-idx3-ubyte.gz").exists():
        sys.exit(
            f"{dataset} has no Fashion-MNIST; install dataset-fashion-mnist, or name its folder"
        )
    main(dataset)
