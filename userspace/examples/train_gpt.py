# SPDX-License-Identifier: MIT
"""Train a small GPT on the bytes of a text, on any number of ranks, with checkpoints.

Usage: torchrun [OPTION]... train_gpt.py TEXT [--steps N] [--checkpoint FILE]

It goes on from the checkpoint, if there is one.
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

LENGTH, WIDTH, HEADS = 64, 64, 4
ROWS = 4  # of each rank, in each step
STEPS_BETWEEN_CHECKPOINTS = 10


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.before, self.between = nn.LayerNorm(width), nn.LayerNorm(width)
        self.split, self.join = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.split(self.before(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(*parts, is_causal=True)
        x = x + self.join(mixed.transpose(1, 2).flatten(2))
        return x + self.narrow(nn.functional.gelu(self.widen(self.between(x))))


class Gpt(nn.Module):  # type: ignore[misc]
    """Gives a row of scores for the token after each."""

    def __init__(self, words: int, length: int, width: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(length, width)
        self.blocks = nn.Sequential(Block(width), Block(width), nn.LayerNorm(width))
        self.head = nn.Linear(width, words, bias=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        x = self.words(ids) + self.places(torch.arange(ids.shape[1], device=ids.device))
        return self.head(self.blocks(x)).flatten(0, 1)


def batch_of(text: torch.Tensor, step: int) -> torch.Tensor:
    """It follows from the step, so a job that starts again needs no more than that."""
    generator = torch.Generator().manual_seed(step)
    starts = torch.randint(
        len(text) - LENGTH, [dist.get_world_size(), ROWS, 1], generator=generator
    )
    return text[starts[dist.get_rank()] + torch.arange(LENGTH + 1)].long().to("neuron")


def save(state: dict[str, object], path: Path) -> None:
    """The job may be killed at any moment, and the last checkpoint must outlive that."""
    unfinished = path.with_name(f"{path.name}.new")
    with unfinished.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def say(message: str) -> None:
    if not dist.get_rank():
        print(message, flush=True)


def train(text: torch.Tensor, steps: int, checkpoint: Path) -> None:
    torch.manual_seed(0)
    model = Gpt(256, LENGTH, WIDTH).to("neuron")
    optimizer, done = torch.optim.AdamW(model.parameters(), 3e-3), 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]
    say(f"starting after step {done}, on {dist.get_world_size()} ranks")

    shared = nn.parallel.DistributedDataParallel(torch.compile(model, backend="neuron"))
    for step in range(done + 1, steps + 1):
        ids = batch_of(text, step)
        loss = nn.functional.cross_entropy(shared(ids[:, :-1]), ids[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % STEPS_BETWEEN_CHECKPOINTS and step < steps:
            continue
        if not dist.get_rank():
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            save(state | {"step": step}, checkpoint)
        say(f"saved step {step}, with a loss of {loss.item():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--checkpoint", type=Path, default=Path("gpt.pt"))
    arguments = parser.parse_args()
    if not arguments.text.is_file() or arguments.text.stat().st_size <= LENGTH:
        parser.error(f"{arguments.text} is not a file of more than {LENGTH} bytes")
    text = torch.frombuffer(bytearray(arguments.text.read_bytes()), dtype=torch.uint8)
    dist.init_process_group("neuron")
    train(text, arguments.steps, arguments.checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
