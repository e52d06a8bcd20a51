# SPDX-License-Identifier: MIT
"""The command line of scripts/bench, which explains it."""

import argparse
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import chart
import costs
import halves
import latency
from workloads import MODELS, Exported, Workload

REALS = (*MODELS, "whisper")
QUANTISED = ("resnet50-qdq", "resnet50-qlinear", "mobilenet-qdq", "minilm_int8")
ALSO_AT_BATCH_8 = ("resnet18", "minilm")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", allow_abbrev=False)
    parser.add_argument("models", nargs="*")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--costs", action="store_true")
    kind.add_argument("--halves", action="store_true")
    kind.add_argument("--sweep", action="store_true")
    parser.add_argument("--avx2", action="store_true")
    parser.add_argument("--chart", type=Path, metavar="FILE")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N")
    parser.add_argument("--batch", type=int, default=1, metavar="N")
    parser.add_argument("--tokens", type=int, default=128, metavar="N")
    parser.add_argument("--rounds", type=int, default=40, metavar="N")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--exports", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    known = list(MODELS if arguments.halves else REALS + QUANTISED)
    if arguments.sweep:
        known = sorted(folder.name for folder in arguments.exports.iterdir())
    if unknown := set(arguments.models) - set(known):
        parser.error(f"unknown model '{min(unknown)}'; choose from {', '.join(known)}")
    if min(arguments.batch, *arguments.threads) < 1 or min(arguments.tokens, arguments.rounds) < 2:
        parser.error("--batch and --threads must be at least 1, --tokens and --rounds at least 2")
    if arguments.costs and arguments.models:
        parser.error("--costs has models of its own; name none")
    if arguments.chart and (arguments.costs or arguments.halves):
        parser.error("--chart draws ratios to other engines, and this run has none")
    arguments.cases = [(name, arguments.batch) for name in arguments.models or known]
    if not (arguments.models or arguments.sweep or arguments.halves) and arguments.batch == 1:
        arguments.cases += [(name, 8) for name in ALSO_AT_BATCH_8]
    return arguments


def measure(arguments: argparse.Namespace, build: Path, folder: Path) -> list[latency.Result]:
    def among(names: Iterable[str]) -> list[Workload]:
        return [Workload(name, n, arguments.tokens) for name, n in arguments.cases if name in names]

    if arguments.costs:
        costs.report(build, folder, arguments.rounds)
        return []
    if arguments.halves:
        halves.report(build, folder, among(MODELS), arguments.threads, arguments.rounds)
        return []
    tables: list[tuple[list[Workload], bool]]
    if arguments.sweep:
        tables = [([Exported(arguments.exports / name) for name, _ in arguments.cases], False)]
    else:
        tables = [(among(REALS), True), (among(QUANTISED), False)]
    return [
        result
        for workloads, with_openvino in tables
        if workloads
        for result in latency.report(
            build, folder, workloads, arguments.threads, arguments.rounds, with_openvino
        )
    ]


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(VNEURON_BACKEND="embedded", VNEURON_STATE_DIR=f"{scratch}/state")
        results = measure(arguments, arguments.build.resolve(), Path(scratch))
    if arguments.chart:
        chart.draw(results, arguments.chart)


if __name__ == "__main__":
    main()
