# SPDX-License-Identifier: MIT
"""torch_neuronx against eager PyTorch, for scripts/bench --torch."""

import argparse
import os
import statistics
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import architectures
import torch_neuronx
from tensor_error import error_of
from timing import medians, private_machine

CALLS = 20_000


def latency(name: str, rounds: int) -> float:
    model, inputs = architectures.build(name)
    traced: Any = torch_neuronx.trace(model, inputs())
    given = inputs()
    with torch.inference_mode():
        error = error_of(traced(*given), model(*given))
        ours, eager = medians([partial(traced, *given), partial(model, *given)], rounds)
    row = f"| {name} | {error:.1e} | {ours * 1e3:.1f} | {eager * 1e3:.1f} | {eager / ours:.2f} |"
    print(row, flush=True)
    return eager / ours


def microseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=CALLS, repeat=5)) / CALLS * 1e6


def call_cost() -> None:
    module, x = torch.nn.ReLU(), torch.ones(1)
    traced: Any = torch_neuronx.trace(module, x)
    whole, eager = microseconds(partial(traced, x)), microseconds(partial(module, x))
    (replica,) = traced.placement.load().replicas
    ((program, handle),) = replica.handles.items()
    sets = (each.handle for each in replica.spare[program][0])
    execution = microseconds(partial(replica.runtime.c.nrt_execute, handle, *sets))
    print(
        f"A call takes {whole:.1f} µs, {whole - execution:.1f} beyond nrt_execute; a one-operator "
        f"module takes {eager:.1f}. Over twice that plus 10: "
        f"{(whole - execution) / (2 * eager + 10):.2f}"
    )


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def trace_cost(folder: str) -> None:
    model, inputs = architectures.build("bert")
    given = inputs()
    # The first export of a process imports the exporter.
    torch.onnx.export(torch.nn.ReLU().eval(), (torch.ones(1),), verbose=False)
    export = seconds(partial(torch.onnx.export, model, given, f"{folder}/m.onnx", verbose=False))
    os.environ["VNEURON_CACHE"] = folder
    first, second = (seconds(partial(torch_neuronx.trace, model, given)) for _ in range(2))
    print(
        f"Tracing BERT-base takes {first:.1f} s, {first / export:.2f} of torch.onnx.export's time, "
        f"and {second:.1f} s from the cache"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --torch")
    parser.add_argument("models", nargs="*")
    parser.add_argument("--threads", type=int, default=2, metavar="N")
    parser.add_argument("--rounds", type=int, default=15, metavar="N")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(architectures.NAMES):
        parser.error(
            f"unknown model '{min(unknown)}'; choose from {', '.join(architectures.NAMES)}"
        )
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    torch.set_num_threads(arguments.threads)
    with private_machine(arguments.threads) as folder:
        print(
            "| Model | Error | Traced, ms | Eager, ms | Eager over traced |\n|---|---|---|---|---|"
        )
        ratios = [
            latency(name, arguments.rounds) for name in arguments.models or architectures.NAMES
        ]
        print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")
        if not arguments.models:
            call_cost()
            trace_cost(folder)


if __name__ == "__main__":
    main()
