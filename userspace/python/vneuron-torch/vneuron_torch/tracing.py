# SPDX-License-Identifier: MIT
"""From the user's model to a traced one."""

import os
import shlex
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import torch

from vneuron._files import replacing

from . import options, partition, support
from .archive import Contents
from .capture import Aliases, Capture, capture, module_of, name_of
from .compiled import Bucket, Program
from .compiler import Compiler
from .graph import Graph, type_of
from .kernels import BucketKernel
from .module import NeuronModule
from .partition import PartitionerConfig
from .progress import Progress

Workdir = str | os.PathLike[str] | None


class UnsupportedError(RuntimeError):
    """Some operators cannot run on the device."""


def compiler_for(name: str, precision: str, workdir: Workdir) -> Compiler:
    if workdir:
        os.makedirs(workdir, exist_ok=True)
    return Compiler(name, precision, Progress(name), Path(workdir).absolute() if workdir else None)


def refusal(
    func: Callable[..., Any], graph: Graph, reasons: support.Reasons, advice: str
) -> Exception:
    module = module_of(func)
    is_random = any("dropout" in graph.steps[index].kind for index in reasons)
    if is_random and module is not None and any(each.training for each in module.modules()):
        advice = "The model is in training mode; call its eval() first"
    cause = f"the device cannot run these operators:\n{support.report(graph, reasons)}\n{advice}"
    return UnsupportedError(*options.failure(cause).args)


def whole_or_reasons(
    compiler: Compiler, captured: Capture, **sharing: Any
) -> Program | support.Reasons:
    graph = captured.graph
    verdict = support.Verdict(compiler, graph)
    if any(step.is_dynamic for step in graph.steps) or verdict.known():
        return verdict.found()
    try:
        return compiler.program(graph, captured.renewals, **sharing)
    except support.REFUSALS as error:
        if reasons := verdict.found():
            return reasons
        raise options.failure(str(error)) from error


def partitioned(
    compiler: Compiler, graph: Graph, reasons: support.Reasons, config: PartitionerConfig
) -> list[Program | Graph]:
    stages = list(partition.stages(graph, reasons))
    sizes = [len(stage.steps) for stage, is_on_device in stages if is_on_device]
    report = support.report(graph, reasons)
    config.check(sizes, len(graph.steps), report)
    try:
        compiled = [compiler.program(x) if on_device else x.detached() for x, on_device in stages]
    except support.REFUSALS as error:
        raise options.failure(str(error)) from error
    warnings.warn(
        f"{len(reasons)} of the {len(graph.steps)} operators of {compiler.name} run on the CPU:\n"
        f"{report}",
        stacklevel=5,
    )
    return compiled


def stages_of(
    compiler: Compiler,
    func: Callable[..., Any],
    captured: Capture,
    config: PartitionerConfig | None,
) -> list[Program | Graph]:
    graph = captured.graph
    named = set(config.ops_to_partition or ()) if config else set()
    reasons = {i: "it was asked for" for i, step in enumerate(graph.steps) if step.kind in named}
    if reasons:
        reasons |= support.Verdict(compiler, graph).found()
    elif isinstance(outcome := whole_or_reasons(compiler, captured), Program):
        return [outcome]
    else:
        reasons = outcome
    if captured.renewals:
        advice = "A model with input_output_aliases or separate weights cannot be partitioned"
        raise refusal(func, graph, reasons, advice)
    if not config:
        advice = (
            "To leave them on the CPU, pass partitioner_config=torch_neuronx.PartitionerConfig()"
        )
        raise refusal(func, graph, reasons, advice)
    return partitioned(compiler, graph, reasons, config)


def bucket_of(captured: Capture, stages: list[Program | Graph]) -> Bucket:
    return Bucket(
        captured.input_form, captured.input_types, stages, captured.output_form, captured.outputs
    )


def finish(compiler: Compiler, contents: Contents) -> NeuronModule:
    """Leaves in the working folder what scripts look for there."""
    model = NeuronModule(contents)
    if compiler.workdir:
        for index, program in enumerate(model.loader.programs):
            with replacing(compiler.workdir / f"graph{index or ''}.neff") as file:
                file.writelines(program.chunks())
        command = ["vneuron", "compile", f"{compiler.name}.onnx", "--precision", compiler.precision]
        with replacing(compiler.workdir / "command.txt") as file:
            file.write(f"{shlex.join(command)} -o graph.neff\n".encode())
    return model


def trace_model(
    func: Callable[..., Any],
    example_inputs: Any,
    *,
    precision: str,
    workdir: Workdir,
    config: PartitionerConfig | None,
    aliases: Aliases,
    inline_weights: bool,
    cores: int = 1,
) -> NeuronModule:
    compiler = compiler_for(name_of(func), precision, workdir)
    compiler.cores = cores
    with compiler.progress:
        captured = capture(func, example_inputs, aliases, inline_weights)
        buckets = [bucket_of(captured, stages_of(compiler, func, captured, config))]
    return finish(
        compiler, Contents(compiler.name, buckets, captured.residents, captured.weight_names)
    )


def trace(
    func: Callable[..., Any],
    example_inputs: Any,
    *_: Any,
    input_output_aliases: Aliases | None = None,
    compiler_workdir: Workdir = None,
    compiler_args: options.Arguments = None,
    partitioner_config: PartitionerConfig | None = None,
    inline_weights_to_neff: bool = True,
    cpu_backend: bool = False,
    enable_aliasing: bool = False,
    **unknown: Any,
) -> NeuronModule:
    """Compiles a module or a function for the shapes of its example. It takes no core."""
    if unknown or _:
        ignored = ", ".join(unknown) or "all but its first two positional arguments"
        warnings.warn(f"trace() ignores {ignored}", stacklevel=2)
    given = (partitioner_config.trace_kwargs if partitioner_config else None) or {}
    return trace_model(
        func,
        example_inputs,
        precision=options.precision_of(given.get("compiler_args", compiler_args), "fp32"),
        workdir=given.get("compiler_workdir", compiler_workdir),
        config=partitioner_config,
        aliases=input_output_aliases or {},
        inline_weights=inline_weights_to_neff,
    )


@dataclass
class BucketModelConfig:
    """`bucket_kernel()` gives a scripted function from a call's tensors to (tensors, bucket)."""

    bucket_kernel: Callable[..., Any]
    _: KW_ONLY
    shared_state_buffer: Sequence[torch.Tensor] | None = None
    shared_state_buffer_preprocessor: Callable[..., Any] | None = None
    func_kwargs: Sequence[Mapping[str, Any]] | None = None


def bucket_model_trace(
    func: Callable[..., Any],
    example_inputs: Iterable[Any],
    bucket_config: BucketModelConfig,
    compiler_workdir: Workdir = None,
    compiler_args: options.Arguments = None,
) -> NeuronModule:
    """`func()` gives (model, aliases). Each example's bucket shares the weights and state."""
    examples, precision = list(example_inputs), options.precision_of(compiler_args, "fp32")
    keywords = bucket_config.func_kwargs or [{}] * len(examples)
    if not examples or len(keywords) != len(examples):
        raise ValueError(
            f"there are {len(examples)} examples and {len(keywords)} func_kwargs; "
            "give one of each for every bucket"
        )
    if bucket_config.shared_state_buffer_preprocessor:
        raise NotImplementedError(
            "vneuron has no shared_state_buffer_preprocessor; give the state one shape in all "
            "buckets, and let each model take the part that it needs"
        )
    kernel = BucketKernel.of(bucket_config.bucket_kernel())
    states = list(bucket_config.shared_state_buffer or ())
    buckets: list[Bucket] = []
    programs: list[Program] = []
    for example, arguments in zip(examples, keywords, strict=True):
        model, aliases = func(**arguments)
        if not programs:
            compiler = compiler_for(name_of(model), precision, compiler_workdir)
        compiler.progress = Progress(f"{compiler.name}, bucket {len(buckets)}")
        with compiler.progress:
            captured = capture(model, example, aliases or {})
            states = states if states or programs else captured.residents
            if list(map(type_of, captured.residents)) != list(map(type_of, states)):
                raise ValueError(f"bucket {len(buckets)} has other states than the rest")
            sharing = {"lender": programs[0]} if programs else {"lends": True}
            outcome = whole_or_reasons(compiler, captured, **sharing)
        if not isinstance(outcome, Program):
            raise refusal(model, captured.graph, outcome, "Buckets cannot be partitioned")
        programs.append(outcome)
        buckets.append(bucket_of(captured, [outcome]))
    return finish(compiler, Contents(compiler.name, buckets, states, [], kernel))
