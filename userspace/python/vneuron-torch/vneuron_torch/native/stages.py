# SPDX-License-Identifier: MIT
"""A recording as programs for the chip, with what only the CPU can do between them."""

import dataclasses
from collections.abc import Iterator, Mapping

from .. import options, partition, support
from ..compiled import Program
from ..compiler import Compiler
from ..graph import Graph
from .recording import Recording, is_for_cpu

MAX_PORTS = 1022


@dataclasses.dataclass
class ChipStage:
    program: Program
    states: list[tuple[int, int]]  # an input of the graph, and the value that takes its place


def within_limit(stage: Graph) -> Iterator[Graph]:
    if len(stage.inputs) + len(stage.outputs) <= MAX_PORTS or len(stage.steps) == 1:
        yield stage
        return
    half = len(stage.steps) // 2
    wanted = set(stage.outputs)
    later = stage.part(stage.steps[half:], [])
    for steps, needed in ((stage.steps[:half], wanted | {*later.inputs}), (later.steps, wanted)):
        made = (number for step in steps for number in step.writes)
        yield from within_limit(stage.part(steps, filter(needed.__contains__, made)))


def cut(graph: Graph, on_cpu: set[int]) -> list[tuple[Graph, bool]]:
    stages = partition.stages(graph, on_cpu) if graph.steps else ()
    return [
        (part, is_on_chip)
        for stage, is_on_chip in stages
        for part in (within_limit(stage) if is_on_chip else [stage])
    ]


def compiled(
    compiler: Compiler, graph: Graph, renewals: Mapping[int, int], on_cpu: set[int]
) -> list[ChipStage | Graph]:
    """An input is renewed in place by a stage after which nothing reads either value."""
    stages: list[ChipStage | Graph] = []
    read_later: set[int] = set()
    for part, is_on_chip in reversed(cut(graph, on_cpu)):
        made = set(part.outputs) - read_later
        states = [(old, new) for old, new in renewals.items() if new in made]
        states = [(old, new) for old, new in states if old not in read_later]
        part.types |= {old: graph.types[old] for old, _ in states}
        stages.append(ChipStage(compiler.program(part, states), states) if is_on_chip else part)
        read_later.update(part.inputs)
    return stages[::-1]


def stages_of(compiler: Compiler, recording: Recording) -> list[ChipStage | Graph]:
    graph = recording.graph
    verdict = support.Verdict(compiler, graph)
    on_cpu = {index for index, step in enumerate(graph.steps) if is_for_cpu(graph, step)}
    try:
        return compiled(compiler, graph, recording.renewals, on_cpu | {*verdict.known()})
    except support.REFUSALS:
        on_cpu |= {*verdict.found()}
    try:
        return compiled(compiler, graph, recording.renewals, on_cpu)
    except support.REFUSALS as error:
        raise options.failure(str(error)) from error
