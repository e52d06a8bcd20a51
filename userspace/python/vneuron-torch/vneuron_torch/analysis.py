# SPDX-License-Identifier: MIT
"""Which of a model's operators the device can run."""

import linecache
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import vneuron

from .capture import capture, name_of
from .graph import Graph, Step
from .support import Verdict
from .tracing import Workdir, compiler_for


def failure_of(graph: Graph, step: Step, reason: str) -> dict[str, str]:
    file, line = step.place.rsplit(":", 1)
    operands = ", ".join(f"{graph.types[n].dtype}{list(graph.types[n].shape)}" for n in step.reads)
    return {
        "kind": step.kind,
        "failureAt": reason,
        "call": f"{file}({line}): {linecache.getline(file, int(line)).strip()}",
        "opGraph": f"{step.kind}({operands})",
    }


def analyze(
    func: Callable[..., Any],
    example_inputs: Any,
    compiler_workdir: Workdir = None,
    additional_ignored_ops: Iterable[str] = (),
    max_workers: int = 4,
    is_hf_transformers: bool = False,
    cleanup: bool = False,
) -> dict[str, Any]:
    """Counts the operators that depend on the inputs. The rest become constants."""
    compiler = compiler_for(name_of(func), "fp32", compiler_workdir)
    with compiler.progress:
        graph = capture(func, example_inputs, {}).graph
        reasons = Verdict(compiler, graph).found()
    ignored = set(additional_ignored_ops or ())
    steps = {index: step for index, step in enumerate(graph.steps) if step.kind not in ignored}
    supported = Counter(step.kind for index, step in steps.items() if index not in reasons)
    return {
        "torch_neuronx_version": vneuron.__version__,
        "neuronx_cc_version": vneuron.__version__,
        "support_percentage": f"{supported.total() / len(steps) if steps else 1:.2%}",
        "supported_operators": dict(supported),
        "unsupported_operators": [
            failure_of(graph, step, reasons[index])
            for index, step in steps.items()
            if index in reasons
        ],
    }
