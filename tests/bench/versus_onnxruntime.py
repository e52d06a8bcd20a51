# SPDX-License-Identifier: MIT
"""Time nrt_execute, on the embedded backend, against ONNX Runtime.

The two take turns, so that a change in the machine's speed falls on both. Times are
medians, with the interquartile range as a share of them. A ratio above 1 means that
vneuron is the faster. The error is the largest, over the largest output value.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import nrt
from workloads import MODELS, TOLERANCE, Reference, Workload, relative_error

WARM_UP_ROUNDS = 3
# Far longer than either side's workers spin after a run.
SETTLE_SECONDS = 0.002
ROW = "{:<11} {:>5} {:>7} {:>18} {:>18} {:>6} {:>8}"


def alternate(contenders: Sequence[Callable[[], object]], rounds: int) -> list[list[float]]:
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(WARM_UP_ROUNDS + rounds):
        for contender, own in zip(contenders, times, strict=True):
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            contender()
            own.append(time.perf_counter() - start)
    return [own[WARM_UP_ROUNDS:] for own in times]


def summary(times: Sequence[float]) -> str:
    low, median, high = statistics.quantiles(times, n=4, method="inclusive")
    return f"{median * 1e3:.2f} ({(high - low) / median:.1%})"


def compare(workload: Workload, prefix: Path, vneff: Path, threads: int, rounds: int) -> str:
    inputs, reference = workload.inputs(0), Reference(workload, threads)
    with nrt.loaded(prefix, vneff, threads) as model:
        error = relative_error(model.run(inputs), reference.run(inputs))
        if not error <= TOLERANCE:
            sys.exit(f"{workload.name} is wrong: its error is {error:.1e}, over {TOLERANCE:.0e}")
        ours, theirs = alternate([model.execute, lambda: reference.run(inputs)], rounds)
    ratio = statistics.median(theirs) / statistics.median(ours)
    figures = summary(ours), summary(theirs), f"{ratio:.2f}", f"{error:.1e}"
    return ROW.format(workload.name, workload.batch, threads, *figures)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet50"], help=", ".join(MODELS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N")
    parser.add_argument("--batch", type=int, default=1, metavar="N")
    parser.add_argument("--tokens", type=int, default=128, metavar="N", help="for text models")
    parser.add_argument("--rounds", type=int, default=40, metavar="N")
    parser.add_argument("--prefix", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"unknown model '{min(unknown)}'; choose from {', '.join(MODELS)}")
    if min(arguments.batch, *arguments.threads) < 1 or min(arguments.tokens, arguments.rounds) < 2:
        parser.error("--batch and --threads must be at least 1, --tokens and --rounds at least 2")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    print(
        ROW.format("model", "batch", "threads", "vneuron ms", "ONNX Runtime ms", "ratio", "error")
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(VNEURON_BACKEND="embedded", VNEURON_STATE_DIR=f"{scratch}/state")
        for name in arguments.models:
            workload = Workload(name, arguments.batch, arguments.tokens)
            vneff = workload.compile(arguments.prefix, Path(scratch))
            for threads in arguments.threads:
                row = compare(workload, arguments.prefix, vneff, threads, arguments.rounds)
                print(row, flush=True)


if __name__ == "__main__":
    main()
