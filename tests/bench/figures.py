# SPDX-License-Identifier: MIT
"""Reading figures from what the commands print."""

import os
import re
import subprocess
from pathlib import Path

# A title, the figure, and the most that it should be.
Row = tuple[str, float, float]


def figure(pattern: bytes, text: bytes) -> float:
    match = re.search(pattern, text)
    if not match:
        raise ValueError(f"found no {pattern!r} in {text!r}")
    return float(match[1])


def seconds_for_each(prefix: Path, vneff: Path, runs: int, threads: int) -> float:
    """On a machine of its own, as releases may differ in their ledgers."""
    command = [f"{prefix}/bin/vneuron", "bench", str(vneff), f"--runs={runs}"]
    settings = {"VNEURON_THREADS": str(threads), "VNEURON_STATE_DIR": f"{vneff}.state"}
    text = subprocess.check_output(command, env=os.environ | settings)
    return 1 / figure(rb"([\d.]+) a second", text)
