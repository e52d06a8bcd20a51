# SPDX-License-Identifier: MIT
"""The benchmark's ratios as a picture."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from latency import PEERS, Result

BAR = 0.38


def draw(results: Sequence[Result], path: Path) -> None:
    counts = sorted({result.threads for result in results})
    figure = Figure(figsize=(8, 1 + 0.3 * len(results) / len(counts)), layout="constrained")
    panels = figure.subplots(ncols=len(counts), sharex=True, sharey=True, squeeze=False)[0]
    for axes, count in zip(panels, counts, strict=True):
        rows = [result for result in results if result.threads == count]
        for offset, peer in zip((-BAR / 2, BAR / 2), PEERS, strict=True):
            bars = {
                y + offset: row.ratios[peer] for y, row in enumerate(rows) if peer in row.ratios
            }
            drawn = axes.barh(list(bars), list(bars.values()), BAR, label=peer)
            axes.bar_label(drawn, fmt="%.2f", padding=2, fontsize=7)
        names = [row.name + f", batch {row.batch}" * (row.batch > 1) for row in rows]
        axes.set_yticks(range(len(rows)), names)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_title(f"{count} thread{'s' * (count > 1)}")
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.margins(x=0.12)
    panels[-1].legend(loc="lower right", fontsize=8)
    figure.supxlabel("the peer's latency over vneuron's", fontsize=10)
    # Text as text, and no random names: the file is small, and changes only with the figures.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(
            path, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
