# SPDX-License-Identifier: MIT
"""Which steps of a graph the device cannot run. The compiler is asked, so no list can go stale."""

import dataclasses
import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

from vneuron import CompileError
from vneuron._cache import Cache
from vneuron._compiler import digest
from vneuron._process import HostError

from .compiler import Compiler, fingerprint
from .export import DEVICE_TYPES, ExportError, on_device
from .graph import Graph, Step, mapped

REFUSALS = (ExportError, CompileError)
# Steps in one trial, each of which brings ports of its own.
TRIAL_SIZE = 128
Reasons = dict[int, str]  # by the index of the step


def signature(graph: Graph, step: Step) -> str:
    """Steps that agree in this share one fate."""

    def described(argument: dict[str, Any]) -> object:
        number = argument.get("value")
        return argument if number is None else (graph.types[number], number in graph.constants)

    arguments = {name: mapped(each, described) for name, each in step.arguments.items()}
    return repr((step.kind, step.overload, arguments, [each is None for each in step.results]))


def side_by_side(graph: Graph, steps: Sequence[Step]) -> Graph:
    """No step reads another's result, so no step can be blamed for another."""
    types, fresh = dict(graph.types), itertools.count(max(graph.types) + 1)
    apart = []
    for step in steps:
        results = [None if number is None else next(fresh) for number in step.results]
        for old, new in zip(step.results, results, strict=True):
            if old is not None and new is not None:
                types[new] = types[old]
        apart.append(dataclasses.replace(step, results=results))
    outputs = [number for step in apart for number in step.writes]
    return dataclasses.replace(graph, types=types).part(apart, outputs)


def plain_reason(graph: Graph, step: Step) -> str | None:
    if step.is_dynamic:
        return "a shape depends on the data"
    for number in (*step.reads, *step.writes):
        if on_device(graph.types[number].dtype) not in DEVICE_TYPES:
            return f"the device has no {graph.types[number].dtype}"
    return None


def cause_of(error: Exception) -> str:
    """Without the path and the advice, which are about an ONNX file that the user never sees."""
    return re.sub(r"(?s)^.*?\.onnx: ", "", str(error)).partition("\n")[0].partition("; ")[0]


def search(compiler: Compiler, graph: Graph, indices: Sequence[int]) -> Reasons:
    try:
        compiler.check(side_by_side(graph, [graph.steps[index] for index in indices]))
    except HostError:
        raise
    except REFUSALS as error:
        if len(indices) == 1:
            return {indices[0]: cause_of(error)}
        half = len(indices) // 2
        return search(compiler, graph, indices[:half]) | search(compiler, graph, indices[half:])
    return {}


def find(compiler: Compiler, graph: Graph) -> Reasons:
    reasons: Reasons = {}
    alike: dict[str, list[int]] = {}
    for index, step in enumerate(graph.steps):
        if reason := plain_reason(graph, step):
            reasons[index] = reason
        else:
            alike.setdefault(signature(graph, step), []).append(index)
    # Those of one kind tend to fail together, and then should lie together.
    groups = {alike[key][0]: alike[key] for key in sorted(alike)}
    firsts = list(groups)
    for start in range(0, len(firsts), TRIAL_SIZE):
        for first, reason in search(compiler, graph, firsts[start : start + TRIAL_SIZE]).items():
            reasons |= dict.fromkeys(groups[first], reason)
    return dict(sorted(reasons.items()))


class Verdict:
    """On one graph. It is kept in the cache, as the search takes long."""

    def __init__(self, compiler: Compiler, graph: Graph) -> None:
        self.compiler, self.graph, self.cache = compiler, graph, Cache()
        self.key = digest("unsupported", fingerprint(graph), compiler.precision)

    def known(self) -> Reasons:
        try:
            with self.cache.open(f"{self.key}.json") as file:
                return dict(json.load(file))
        except (OSError, ValueError):
            return {}

    def found(self) -> Reasons:
        with self.cache.turn(self.key):
            reasons = self.known() or find(self.compiler, self.graph)
            if reasons:
                self.cache.add_text(f"{self.key}.json", json.dumps(list(reasons.items())))
        return reasons


def report(graph: Graph, reasons: Reasons) -> str:
    """A line for each operator and place."""
    lines = {
        f"  {graph.steps[index].kind} at {graph.steps[index].place}: {reason}": None
        for index, reason in reasons.items()
    }
    return "\n".join(lines)
