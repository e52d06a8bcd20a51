# SPDX-License-Identifier: MIT
"""The command line of scripts/bench, which explains it."""

import argparse
import os
import tempfile
from pathlib import Path

import costs
import latency
from workloads import MODELS, Workload

ALSO_AT_BATCH_8 = ("resnet18", "minilm")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("models", nargs="*")
    parser.add_argument("--costs", action="store_true")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N")
    parser.add_argument("--batch", type=int, default=1, metavar="N")
    parser.add_argument("--tokens", type=int, default=128, metavar="N")
    parser.add_argument("--rounds", type=int, default=40, metavar="N")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"unknown model '{min(unknown)}'; choose from {', '.join(MODELS)}")
    if min(arguments.batch, *arguments.threads) < 1 or min(arguments.tokens, arguments.rounds) < 2:
        parser.error("--batch and --threads must be at least 1, --tokens and --rounds at least 2")
    if arguments.costs and arguments.models:
        parser.error("--costs has models of its own; name none")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    cases = [(name, arguments.batch) for name in arguments.models or MODELS]
    if not arguments.models and arguments.batch == 1:
        cases += [(name, 8) for name in ALSO_AT_BATCH_8]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(VNEURON_BACKEND="embedded", VNEURON_STATE_DIR=f"{scratch}/state")
        if arguments.costs:
            costs.report(build, Path(scratch), arguments.rounds)
        else:
            workloads = (Workload(name, batch, arguments.tokens) for name, batch in cases)
            latency.report(build, Path(scratch), workloads, arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
