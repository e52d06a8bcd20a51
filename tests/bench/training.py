# SPDX-License-Identifier: MIT
"""Compiled training steps, against PyTorch on the CPU: scripts/bench --training."""

import argparse
import copy
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import training_models
from tensor_error import error_of
from timing import medians, private_machine

OPTIMIZERS: dict[str, Callable[[Any], Any]] = {
    "mlp": torch.optim.AdamW,
    "resnet18": lambda parameters: torch.optim.SGD(parameters, 0.01, momentum=0.9),
    "gpt": torch.optim.AdamW,
}
SEEDS = 5


def step_of(name: str, backend: str | None, *sizes: int) -> Callable[[], None]:
    """Forward, backward and the optimiser."""
    torch.manual_seed(0)
    model, batch = getattr(training_models, name)(*sizes)
    device = "neuron" if backend == "neuron" else "cpu"
    optimizer = OPTIMIZERS[name](model.to(device).parameters())
    batch, renew = [tensor.to(device) for tensor in batch], optimizer.step
    if backend:
        model, renew = (torch.compile(each, backend=backend) for each in (model, renew))

    def step() -> None:
        optimizer.zero_grad()
        model(*batch).backward()
        renew()

    return step


def errors(name: str, seed: int) -> tuple[float, float]:
    """Of our gradients against the CPU's, and of those against the CPU's in float64."""
    torch.manual_seed(seed)
    model, batch = getattr(training_models, name)()

    def gradients(device: str, dtype: torch.dtype) -> list[torch.Tensor]:
        twin = copy.deepcopy(model).to(device, dtype)
        inputs = [x.to(device, dtype if x.is_floating_point() else x.dtype) for x in batch]
        run = torch.compile(twin, backend="neuron") if device == "neuron" else twin
        grads = torch.autograd.grad(run(*inputs), [*twin.parameters()])
        return [each.cpu().float() for each in grads]

    on_cpu = gradients("cpu", torch.float32)
    ours, exact = gradients("neuron", torch.float32), gradients("cpu", torch.float64)
    return error_of(ours, on_cpu), error_of(on_cpu, exact)


def compare(name: str, rounds: int) -> float:
    torch.compiler.reset()
    steps = [step_of(name, backend) for backend in ("neuron", None, "inductor")]
    ours, eager, inductor = medians(steps, rounds)
    torch.neuron.cpu_operators(reset=True)
    steps[0]()
    left = torch.neuron.cpu_operators()
    sides = zip(*(errors(name, seed) for seed in range(SEEDS)), strict=True)
    cells = [f"{ours * 1e3:.1f}", f"{eager / ours:.2f}", f"{inductor / ours:.2f}", str(left)]
    cells += [" ".join(f"{error:.0e}" for error in side) for side in sides]
    print(f"| {name} |", " | ".join(cells), "|", flush=True)
    return eager / ours


def growth() -> float:
    """Of the process's resident memory, which the device's is part of."""
    step, pages = step_of("gpt", "neuron", 2, 32, 64, 256), []
    for count in (100, 900):
        for _ in range(count):
            step()
        pages.append(int(Path("/proc/self/statm").read_text().split()[1]))
    return pages[1] / pages[0]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --training")
    parser.add_argument("--threads", type=int, default=2, metavar="N")
    parser.add_argument("--rounds", type=int, default=15, metavar="N")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    torch.set_num_threads(arguments.threads)
    with private_machine(arguments.threads):
        print(f"memory after 1,000 steps over that after 100: {growth():.3f}\n")
        print(
            "| Model | Step, ms | Eager's over ours | Inductor's | On the CPU | Errors | "
            "The CPU's own |\n|---|---|---|---|---|---|---|"
        )
        ratios = [compare(name, arguments.rounds) for name in OPTIMIZERS]
        print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
