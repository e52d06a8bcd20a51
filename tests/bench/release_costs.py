# SPDX-License-Identifier: MIT
"""Today's times over those of release 0.1, each with its own compiler and runtime."""

import statistics
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from figures import Row, seconds_for_each
from workloads import MODELS, TOP, Workload

RELEASE = "69d56a1bee4b8882903508dd9fb8370fca111d50"
SECONDS_FOR_A_TURN = 0.4


def released_prefix() -> Path:
    script = 'set -e; . scripts/lib/common.sh; . scripts/lib/release.sh; need_release "$1"'
    folder = subprocess.check_output(["bash", "-c", script, "bench", RELEASE], cwd=TOP, text=True)
    return Path(folder.strip(), "prefix")


def ratio(sides: Sequence[tuple[Path, Path]], threads: int, rounds: int) -> float:
    """The median over pairs of processes, which go first by turns."""
    runs = max(3, round(SECONDS_FOR_A_TURN / seconds_for_each(*sides[0], 3, threads)))
    ratios = []
    for turn in range(rounds):
        order = sides[::-1] if turn % 2 else sides
        times = {side: seconds_for_each(*side, runs, threads) for side in order}
        ratios.append(times[sides[0]] / times[sides[1]])
    return statistics.median(ratios)


def rows(prefix: Path, folder: Path, small: Path, rounds: int) -> Iterator[Row]:
    sides = [(prefix, folder / "today.vneff"), (released_prefix(), folder / "released.vneff")]
    rounds = min(rounds, 15)
    for own, vneff in sides:
        subprocess.check_output([own / "bin/vneuron", "compile", small, "-o", vneff])
    yield "round trip, over release 0.1's", ratio(sides, 1, rounds), 0.7
    for name in MODELS:
        for side in sides:
            subprocess.check_output(Workload(name, 1, 128).compile_command(*side))
        yield f"latency, {name}, over release 0.1's", ratio(sides, 2, rounds), 1.03
