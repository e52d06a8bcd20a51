# SPDX-License-Identifier: MIT
"""Cutting a graph into stages, some for the device and the rest for the CPU."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .graph import Graph, Step


@dataclass
class PartitionerConfig:
    """Leaves on the CPU the operators that the device cannot run, and those that it names."""

    _: KW_ONLY
    trace_kwargs: Mapping[str, Any] | None = None
    model_support_percentage_threshold: float = 0.5
    min_subgraph_size: int = -1
    max_subgraph_count: int = -1
    ops_to_partition: Iterable[str] | None = None
    analyze_parameters: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.model_support_percentage_threshold <= 1:
            raise ValueError("model_support_percentage_threshold is a fraction from 0 to 1")
        for name in ("min_subgraph_size", "max_subgraph_count"):
            if getattr(self, name) < 1 and getattr(self, name) != -1:
                raise ValueError(f"{name} is {getattr(self, name)}; give 1 or more, or -1 for any")

    def check(self, sizes: list[int], total: int, report: str) -> None:
        """`sizes` counts the operators in each of the device's stages."""
        if sum(sizes) < self.model_support_percentage_threshold * total:
            problem = (
                f"the device can run {sum(sizes)} of the model's {total} operators, under "
                f"model_support_percentage_threshold={self.model_support_percentage_threshold}"
            )
        elif sizes and min(sizes) < self.min_subgraph_size:
            problem = (
                f"a subgraph has {min(sizes)} operators, "
                f"under min_subgraph_size={self.min_subgraph_size}"
            )
        elif 0 < self.max_subgraph_count < len(sizes):
            problem = (
                f"there are {len(sizes)} subgraphs, "
                f"over max_subgraph_count={self.max_subgraph_count}"
            )
        else:
            return
        raise ValueError(f"{problem}; relax that, or do without these:\n{report}")


def turns(graph: Graph, on_cpu: Collection[int]) -> dict[int, list[Step]]:
    """The device has the even ones. Each step goes as early as it can, which makes the fewest."""
    made_in: dict[int, int] = {}
    steps: dict[int, list[Step]] = {}
    for index, step in enumerate(graph.steps):
        turn = max((made_in.get(number, 0) for number in step.reads), default=0)
        turn += (turn + (index in on_cpu)) % 2
        made_in |= dict.fromkeys(step.writes, turn)
        steps.setdefault(turn, []).append(step)
    return dict(sorted(steps.items()))


def stages(graph: Graph, on_cpu: Collection[int]) -> Iterator[tuple[Graph, bool]]:
    """Each, and whether it is the device's."""
    steps = turns(graph, on_cpu)
    last_read = {number: turn for turn in steps for step in steps[turn] for number in step.reads}
    last_read |= dict.fromkeys(graph.outputs, max(steps) + 1)
    for turn, own in steps.items():
        made = (number for step in own for number in step.writes)
        outputs = [number for number in made if last_read.get(number, 0) > turn]
        yield graph.part(own, outputs), turn % 2 == 0
