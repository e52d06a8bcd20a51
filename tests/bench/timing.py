# SPDX-License-Identifier: MIT
"""Timing contenders in turns, so that a change in the machine's speed falls on all of them."""

import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence

WARM_UP_ROUNDS = 3
NAP_SECONDS = 0.002


@contextlib.contextmanager
def private_machine(threads: int) -> Iterator[str]:
    """So that nothing else competes for its cores. Gives a folder that lasts as long."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            VNEURON_BACKEND="embedded",
            VNEURON_STATE_DIR=f"{folder}/state",
            VNEURON_THREADS=str(threads),
        )
        yield folder


def settle() -> None:
    """Returns once no thread of this process spins, so that none takes the CPU from the next."""
    for _ in range(1000):
        before = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - before < NAP_SECONDS / 4:
            return
    raise RuntimeError("some thread never stops spinning, so the times would be unfair")


def alternate(contenders: Sequence[Callable[[], object]], rounds: int) -> list[list[float]]:
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(WARM_UP_ROUNDS + rounds):
        for contender, own in zip(contenders, times, strict=True):
            settle()
            start = time.perf_counter()
            result = contender()
            own.append(time.perf_counter() - start)
            # Only now, as freeing it is not part of the work.
            del result
    return [own[WARM_UP_ROUNDS:] for own in times]


def medians(contenders: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    return [statistics.median(times) for times in alternate(contenders, rounds)]


def summary(times: Sequence[float]) -> str:
    """The median in milliseconds, and the interquartile range as a share of it."""
    low, median, high = statistics.quantiles(times, n=4, method="inclusive")
    return f"{median * 1e3:.2f} ({(high - low) / median:.0%})"
