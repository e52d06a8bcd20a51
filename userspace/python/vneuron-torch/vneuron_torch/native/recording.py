# SPDX-License-Identifier: MIT
"""One run of a function on the CPU, as a graph whose ports are the memory of its tensors.

A port has its tensor's axes in the order in which they lie. Results that share memory share a port.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map_only

from ..graph import Graph, Step, call
from ..operators import may_be_random
from ..recorder import Recorder
from ..support import plain_reason
from ..views import View, view_of
from . import gradients, tensors

COLLECTIVES = ("_c10d_functional::", "_c10d_functional_autograd::", "_dtensor::")


class Result(NamedTuple):
    """A view of a value's memory."""

    number: int
    view: View


@dataclass
class Recording:
    graph: Graph
    inputs: list[int]
    views: list[View]  # how each input must lie
    results: list[Any]  # a Result for each tensor
    renewals: dict[int, int]  # for each input that changes, its new value


class Renewal(NamedTuple):
    """Among a function's results, the new contents of the input at that position."""

    position: int
    tensor: torch.Tensor


class RankRecorder(Recorder):
    def __init__(self) -> None:
        super().__init__(gradients.REWRITES)
        self.has_met_lists = False

    def rewritten(self, operator: Any, arguments: dict[str, Any]) -> Any:
        self.has_met_lists |= operator._schema.name.startswith("aten::_foreach_")
        return super().rewritten(operator, arguments)

    def compute(self, operator: Any, arguments: dict[str, Any]) -> Any:
        """The other ranks may not be recording, so a collective only gives zeroes of its shape."""
        if not operator._schema.name.startswith(COLLECTIVES):
            return call(operator, arguments)
        result = call(operator, tree_map_only(torch.Tensor, lambda x: x.to("meta"), arguments))
        return tree_map_only(torch.Tensor, lambda x: torch.zeros(x.shape, dtype=x.dtype), result)


def in_memory_order(tensor: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    order = tensors.order_of(strides)
    return tensor if order == sorted(order) else tensor.permute(order)


def in_own_order(port: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    order = tensors.order_of(strides)
    return port if order == sorted(order) else port.permute([*map(order.index, sorted(order))])


def result_of(recorder: Recorder, tensor: torch.Tensor, ports: dict[Any, int]) -> Result:
    storage = tensor.untyped_storage()
    memory = recorder.memories.get(storage)
    whole = memory.whole.on(storage) if memory else None
    if whole is None or whole.storage_offset() or not tensors.is_dense(whole):
        view = tensors.dense_view(tensor)
        with recorder:
            port = in_memory_order(tensor, view.strides)
        return Result(recorder.add_output(recorder.number_of(port)), view)
    if storage not in ports:
        with recorder:
            port = in_memory_order(whole, whole.stride())
        ports[storage] = recorder.add_output(recorder.number_of(port))
    return Result(ports[storage], view_of(tensor))


def is_for_cpu(graph: Graph, step: Step) -> bool:
    """The compiler need not be asked about these."""
    is_known = step.kind.startswith(("aten::", "prims::")) and not may_be_random(step.operator)
    return not is_known or bool(plain_reason(graph, step))


def depth_first(graph: Graph) -> list[Step]:
    """All for one output before the next, but with what the CPU does in its order.

    An optimiser takes all its tensors through each operator, and so each through the cache often.
    """
    makers = {number: index for index, step in enumerate(graph.steps) for number in step.writes}
    in_order = [index for index, step in enumerate(graph.steps) if is_for_cpu(graph, step)]
    pending = [*in_order, *map(makers.__getitem__, graph.outputs)][::-1]
    done: dict[int, Step] = {}
    while pending:
        step = graph.steps[pending[-1]]
        missing = [makers[x] for x in step.reads if x in makers and makers[x] not in done]
        if missing:
            pending += missing[::-1]
        else:
            done.setdefault(pending.pop(), step)
    return list(done.values())


def record(function: Callable[..., Sequence[Any]], examples: Sequence[torch.Tensor]) -> Recording:
    recorder, views = RankRecorder(), [tensors.dense_view(tensor) for tensor in examples]
    copies = [
        tensors.copy(torch.empty_strided(view.shape, view.strides, dtype=view.dtype), tensor)
        for tensor, view in zip(examples, views, strict=True)
    ]
    stand_ins = [in_memory_order(tensor, tensor.stride()) for tensor in copies]
    inputs = [recorder.add_input(tensor) for tensor in stand_ins]
    ports = {x.untyped_storage(): number for x, number in zip(stand_ins, inputs, strict=True)}
    results, renewals = [], {}
    with torch.no_grad(), torch._C._AutoDispatchBelowAutograd(), torch.random.fork_rng([]):
        with recorder:
            given = function(*map(in_own_order, stand_ins, (view.strides for view in views)))
        for each in given:
            if isinstance(each, Renewal):
                with recorder:
                    port = in_memory_order(each.tensor, views[each.position].strides)
                renewals[inputs[each.position]] = recorder.add_output(recorder.number_of(port))
            else:
                is_tensor = isinstance(each, torch.Tensor)
                results.append(result_of(recorder, each, ports) if is_tensor else each)
    graph = recorder.graph.pruned().detached()
    if renewals and recorder.has_met_lists:
        graph.steps = depth_first(graph)
    graph.types |= {number: recorder.graph.types[number] for number in inputs}
    return Recording(graph, inputs, views, results, renewals)
