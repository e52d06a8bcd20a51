# SPDX-License-Identifier: MIT
"""torch.compile(backend="neuron"). PyTorch finds the gradients, and each graph is compiled for
the shapes that it is called with."""

import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import default_partition
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import CheckpointPolicy

from . import NAME, gradients, memory, module
from .convolutions import channels_last
from .executable import Executable, Recent
from .recording import Renewal, in_memory_order, in_own_order

aten = torch.ops.aten


def hindrance(graph: fx.Graph) -> str | None:
    """What no straight list of operators on fixed shapes can stand for."""
    for node in graph.nodes:
        if node.op != "call_function":
            continue
        if isinstance(node.target, torch._ops.HigherOrderOperator):
            return f"it has {node.target.name()}"
        is_operator = isinstance(node.target, torch._ops.OpOverload)
        if is_operator and "as_strided" in node.target.name():
            return "it has as_strided"
        values = [x for x in tree_leaves(node.meta.get("val")) if not isinstance(x, str)]
        if is_operator and (
            torch.Tag.data_dependent_output in node.target.tags or free_unbacked_symbols(values)
        ):
            return f"{node.target.name()} gives a number or a shape that depends on the data"
    return None


def order_in(value: torch.Tensor) -> list[int]:
    return [each if isinstance(each, int) else each.node.hint for each in value.stride()]


class Replay(fx.Interpreter):  # type: ignore[misc]
    """Runs a graph on the CPU, with images channels-last, as the chip has them."""

    def __init__(self, graph: fx.GraphModule, arguments: Sequence[Any]) -> None:
        super().__init__(graph)
        self.extra_traceback, self.arguments = False, arguments
        self.renewals: list[Renewal] = []
        self.inputs: Sequence[torch.Tensor] = ()

    def get_attr(self, target: Any, args: Any, kwargs: Any) -> Any:
        with torch.utils._python_dispatch._disable_current_modes():
            return super().get_attr(target, args, kwargs).cpu()

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = tree_map_only(torch.device, lambda _: memory.CPU, (args, dict(kwargs)))
        if target in (aten.view.default, aten._unsafe_view.default):
            return args[0].reshape(args[1])
        if target is aten.copy_.default:
            position = [each is args[0] for each in self.inputs].index(True)
            self.renewals.append(Renewal(position, args[1].to(args[0].dtype).expand_as(args[0])))
            return self.renewals[-1].tensor
        result = target(*args, **kwargs)
        return channels_last(result) if target is aten.convolution.default else result

    def __call__(self, *inputs: torch.Tensor) -> list[Any]:
        self.inputs, rest = inputs, iter(inputs)
        given = [next(rest) if isinstance(x, torch.Tensor) else x for x in self.arguments]
        results = list(self.run(*given))
        # Those that only the backward pass will see may lie as they like.
        for position, value in enumerate(promised(self.module)):
            if isinstance(value, torch.Tensor):
                port = in_memory_order(results[position], order_in(value))
                results[position] = in_own_order(port.contiguous(), order_in(value))
        return [*results, *self.renewals]


def promised(graph: fx.GraphModule) -> list[Any]:
    """What PyTorch expects of the results that a program's other code will see."""
    results = graph.graph.output_node().args[0][: graph.meta.get("visible")]
    return [each.meta.get("val") if isinstance(each, fx.Node) else each for each in results]


class Compiled:
    def __init__(self, name: str, graph: fx.GraphModule) -> None:
        self._boxed_call = True
        self.name, self.graph = name, graph
        self.executables = Recent(64)
        values = [node.meta.get("val") for node in graph.graph.nodes if node.op == "placeholder"]
        self.is_static = all(
            isinstance(x, torch.Tensor) and all(isinstance(size, int) for size in x.shape)
            for x in values
        )
        self.on_cpu = [
            position
            for position, value in enumerate(promised(graph))
            if isinstance(value, torch.Tensor) and value.is_cpu
        ]

    def __call__(self, arguments: list[Any]) -> list[Any]:
        inputs = [each for each in arguments if isinstance(each, torch.Tensor)]
        key = self.is_static or tuple(getattr(each, "shape", each) for each in arguments)
        executable = self.executables.get(
            key, lambda: Executable(self.name, Replay(self.graph, arguments), inputs)
        )
        device = next((each.device for each in inputs if not each.is_cpu), None)
        arguments.clear()
        results = executable(module.index_of(device), inputs)
        for position in self.on_cpu:
            results[position] = results[position].cpu()
        return results


def compile_graph(name: str, graph: fx.GraphModule) -> Callable[..., Any]:
    if reason := hindrance(graph.graph):
        warnings.warn(f"a compiled graph runs one operator at a time, as {reason}", stacklevel=1)
        return torch._functorch.aot_autograd.make_boxed_func(graph.forward)  # type: ignore[no-any-return]
    return Compiled(name, graph)


def split(joint: fx.GraphModule, inputs: Any, **options: Any) -> tuple[Any, Any]:
    """Into the two passes. Only a checkpoint is computed twice, as the chip would fuse nothing."""
    for node in joint.graph.nodes:
        # PyTorch can replay the random numbers of a checkpoint only on the devices that it knows.
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            for each in (node, *(x for x in node.users if x.target is operator.getitem)):
                each.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    forward, backward = default_partition(joint, inputs, **options)
    if not hindrance(backward.graph):
        forward.meta["visible"] = options["num_fwd_outputs"]
    return forward, backward


def neuron(graph: fx.GraphModule, examples: Sequence[Any], **ignored: Any) -> Callable[..., Any]:
    module.init()
    compiler = aot_autograd(
        fw_compiler=lambda graph, _: compile_graph("forward", graph),
        bw_compiler=lambda graph, _: compile_graph("backward", graph),
        inference_compiler=lambda graph, _: compile_graph("compiled", graph),
        partition_fn=split,
        decompositions=gradients.BEFORE_THE_SPLIT,
        keep_inference_input_mutations=True,
    )
    # For the CPU's tensors, PyTorch would choose a kernel that only the CPU has.
    with sdpa_kernel(SDPBackend.MATH):
        compiled = compiler(graph, examples)
    is_all_on_cpu = all(each.is_cpu for each in examples if isinstance(each, torch.Tensor))
    if not is_all_on_cpu or graph.compile_subgraph_reason.graph_break:
        return compiled  # type: ignore[no-any-return]
    return lambda *inputs: tree_map_only(
        torch.Tensor, operator.methodcaller("to", NAME), compiled(*inputs)
    )
