# SPDX-License-Identifier: MIT
"""Inf1's trace and analyze_model, which differ in their arguments and defaults."""

import warnings
from collections.abc import Callable
from typing import Any

from . import options
from .analysis import analyze
from .controls import dynamic_batch
from .module import NeuronModule
from .partition import PartitionerConfig
from .tracing import UnsupportedError, Workdir, trace_model

# They tune AWS's compiler and partitioner, or go to torch.jit.trace.
WITHOUT_EFFECT = {
    *("compiler_timeout", "minimum_segment_size", "single_fusion_ratio_threshold", "optimizations"),
    *("subgraph_builder_function", "separate_weights", "verbose", "op_whitelist"),
    *("strict", "check_trace", "check_inputs", "check_tolerance", "optimize"),
}


def trace(
    model: Callable[..., Any],
    example_inputs: Any,
    *,
    compiler_args: options.Arguments = None,
    compiler_workdir: Workdir = None,
    dynamic_batch_size: bool = False,
    fallback: bool = True,
    **others: Any,
) -> NeuronModule:
    """Products are in bfloat16 unless told otherwise, and unsupported operators on the CPU."""
    if unknown := sorted(others.keys() - WITHOUT_EFFECT):
        warnings.warn(f"trace() ignores {', '.join(unknown)}", stacklevel=2)
    try:
        traced = trace_model(
            model,
            example_inputs,
            precision=options.precision_of(compiler_args, "bf16"),
            workdir=compiler_workdir,
            config=PartitionerConfig(model_support_percentage_threshold=0) if fallback else None,
            aliases={},
            inline_weights=True,
            cores=options.cores_of(compiler_args),
        )
    except UnsupportedError as error:
        operators = str(error).rpartition("\n")[0]
        raise AttributeError(f"{operators}\nTo leave them on the CPU, pass fallback=True") from None
    return dynamic_batch(traced) if dynamic_batch_size else traced


def analyze_model(model: Callable[..., Any], example_inputs: Any, **_: Any) -> dict[str, Any]:
    return analyze(model, example_inputs)
