# SPDX-License-Identifier: MIT
"""Models of 16 bits, and --precision, against their float32 twins."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import nrt
from timing import medians
from workloads import Workload

KINDS = ("fp16", "bf16")
TITLES = ["model", "threads", "float32 ms"]
TITLES += [f"{way} {kind}" for way in ("file of", "--precision") for kind in KINDS]
ROW = "{:<12} {:>7}" + " {:>16}" * (len(TITLES) - 2)


def report(
    build: Path, folder: Path, workloads: Iterable[Workload], threads: Sequence[int], rounds: int
) -> None:
    """Prints each latency over the float32 model's."""
    prefix = build / "bench"
    print(ROW.format(*TITLES))
    for twin in workloads:
        narrow = [Workload(f"{twin.name}-{kind}", twin.batch, twin.tokens) for kind in KINDS]
        files = [workload.compile(prefix, folder) for workload in (twin, *narrow)]
        files += [twin.compile(prefix, folder, f"--precision={kind}") for kind in KINDS]
        for count in threads:
            with nrt.runtime(prefix, count) as library, ExitStack() as cleanup:
                models = [nrt.Model(library, vneff, cleanup) for vneff in files]
                for model in models:
                    model.run(twin.inputs(0))
                wide, *others = medians([model.execute for model in models], rounds)
            cells = [f"{wide * 1e3:.2f}", *(f"{seconds / wide:.2f}" for seconds in others)]
            print(ROW.format(twin.name, count, *cells), flush=True)
        for vneff in files:
            vneff.unlink()
