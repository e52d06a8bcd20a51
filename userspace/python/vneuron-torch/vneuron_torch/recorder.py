# SPDX-License-Identifier: MIT
"""Runs a model once on real tensors, and records what depends on its inputs as a Graph.

The rest PyTorch computes as usual, and it becomes constants. So any Python is allowed, and
branches are frozen, as on AWS. An operator that changes a tensor gives a new value.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from . import operators
from .graph import Graph, Step, call, encoded, tensors_in, type_of, written_by
from .places import FROZEN, KEPT, Warner, place_in_model
from .rewrites import REWRITES, Rewrite
from .views import Memory, View, view_of, whole_storage

aten = torch.ops.aten


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, more_rewrites: Mapping[str, Rewrite] | None = None) -> None:
        super().__init__()
        self.graph, self.rewrites = Graph(), REWRITES | dict(more_rewrites or {})
        self.dynamic: set[int] = set()
        # These three are by storage, and let it go when the model does.
        self.memories: dict[Any, Memory] = WeakIdKeyDictionary()
        self.constants: dict[Any, dict[View, int]] = WeakIdKeyDictionary()
        self.temporaries: dict[Any, bool] = WeakIdKeyDictionary()
        # The storage of each input, state and separate weight, with a copy once it is changed.
        self.inputs: dict[Any, Any] = {}
        self.warn = Warner()
        self.rewriting: set[str] = set()

    def add_input(self, tensor: torch.Tensor) -> int:
        number = self.new_value(tensor)
        self.memories[tensor.untyped_storage()] = Memory(view_of(tensor), number)
        self.inputs[tensor.untyped_storage()] = None
        self.graph.inputs.append(number)
        return number

    def add_output(self, source: int) -> int:
        """Each is a step's result, and no other output, even if its source is a constant."""
        graph = self.graph
        if source in graph.inputs or source in graph.constants or source in graph.outputs:
            shape, dtype = self.graph.types[source]
            result = torch.empty(shape, dtype=dtype, device="meta")
            (source,) = self.add_step(aten.clone.default, {"self": {"value": source}}, [result])
        self.graph.outputs.append(source)
        return source

    def restore_inputs(self) -> None:
        for storage, original in self.inputs.items():
            if original is not None:
                storage.copy_(original)

    def varies(self, tensor: torch.Tensor) -> bool:
        # Only the lookout meets those of vmap, which have no storage of their own.
        while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            tensor = torch._C._functorch.get_unwrapped(tensor)
        return tensor.layout == torch.strided and tensor.untyped_storage() in self.memories

    def is_dynamic(self, tensor: torch.Tensor) -> bool:
        return bool(self.dynamic) and self.varies(tensor) and self.number_of(tensor) in self.dynamic

    def guard(self, number: int) -> None:
        if number in self.dynamic:
            self.graph.guards.setdefault(number, place_in_model())

    def new_value(self, tensor: torch.Tensor) -> int:
        self.graph.types[len(self.graph.types)] = type_of(tensor)
        return len(self.graph.types) - 1

    def number_of(self, tensor: torch.Tensor) -> int:
        storage, view = tensor.untyped_storage(), view_of(tensor)
        if memory := self.memories.get(storage):
            if view not in memory.values:
                memory.values[view] = self.take_from_whole(memory, view)
            return memory.values[view]
        numbers = self.constants.setdefault(storage, {})
        if view not in numbers:
            numbers[view] = self.new_value(tensor)
            self.graph.constants[numbers[view]] = view.on(storage).detach()
            if view.is_conjugate:
                self.graph.constants[numbers[view]] = tensor.resolve_conj()
        return numbers[view]

    def add_step(
        self, operator: Any, arguments: dict[str, Any], results: list[Any], dynamic: bool = False
    ) -> list[Any]:
        numbers = [None if each is None else self.new_value(each) for each in results]
        step = Step(
            operator._schema.name, operator._overloadname, arguments, numbers, place_in_model()
        )
        step.is_dynamic = dynamic or not self.dynamic.isdisjoint(step.reads)
        self.dynamic.update(each for each in step.writes if not self.graph.is_fixed(step, each))
        self.graph.steps.append(step)
        return numbers

    def add_own_step(
        self, operator: Any, source: int, shape: tuple[int, ...], /, **arguments: Any
    ) -> int:
        """One that the model did not call, and that relies on the shape of its source."""
        self.guard(source)
        result = torch.empty(shape, dtype=self.graph.types[source].dtype, device="meta")
        return int(self.add_step(operator, {"self": {"value": source}} | arguments, [result])[0])

    def reshaped(self, source: int, shape: tuple[int, ...]) -> int:
        if self.graph.types[source].shape == shape:
            return source
        return self.add_own_step(aten.reshape.default, source, shape, shape=list(shape))

    def flattened(self, source: int) -> int:
        return self.reshaped(source, (torch.Size(self.graph.types[source].shape).numel(),))

    def take_from_whole(self, memory: Memory, view: View) -> int:
        whole = memory.values[memory.whole]
        if view.is_reshape_of(memory.whole) and view[3:] == memory.whole[3:]:
            return self.reshaped(whole, view.shape)
        index = encoded(view.positions_in(memory.whole).flatten(), self.number_of)
        count = torch.Size(view.shape).numel()
        flat = self.flattened(whole)
        taken = self.add_own_step(aten.index_select.default, flat, (count,), dim=0, index=index)
        return self.reshaped(taken, view.shape)

    def put_in_whole(self, memory: Memory, view: View, number: int) -> None:
        whole = number
        if view != memory.whole:
            if not (view.is_reshape_of(memory.whole) and view[3:] == memory.whole[3:]):
                flat = self.flattened(memory.values[memory.whole])
                whole = self.add_own_step(
                    aten.index_put.default,
                    flat,
                    self.graph.types[flat].shape,
                    indices=encoded([view.positions_in(memory.whole).flatten()], self.number_of),
                    values={"value": self.flattened(number)},
                )
            whole = self.reshaped(whole, memory.whole.shape)
        memory.values = {memory.whole: whole, view: number}

    def before_change(self, tensor: torch.Tensor, will_vary: bool) -> None:
        storage = tensor.untyped_storage()
        if storage in self.inputs:
            if self.inputs[storage] is None:
                self.inputs[storage] = storage.clone()
        elif storage not in self.temporaries:
            self.warn(KEPT)
        if storage in self.memories:
            return
        whole = whole_storage(tensor)
        number = self.number_of(whole.on(storage)) if will_vary else None
        for each in self.constants.pop(storage, {}).values():
            self.graph.constants[each] = self.graph.constants[each].clone()
        if number is not None:
            self.memories[storage] = Memory(whole, number)

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        names = (each.name for each in operator._schema.arguments)
        arguments = dict(zip(names, args, strict=False)) | dict(kwargs)
        varies = any(map(self.varies, tensors_in(list(arguments.values()))))
        if varies and (result := self.rewritten(operator, arguments)) is not NotImplemented:
            return result
        if operators.reads_only_a_shape(operator) and not self.is_dynamic(args[0]):
            varies = False
        varies = varies or operators.may_be_random(operator)
        written = list(tensors_in([arguments.get(name) for name in written_by(operator)]))
        changed = [] if torch.Tag.inplace_view in operator.tags else written
        for tensor in changed:
            self.before_change(tensor, varies)
        known = {each.untyped_storage() for each in strided(list(arguments.values()))}
        if varies:
            return self.record(operator, arguments, known, written, changed)
        result = call(operator, arguments)
        for tensor in strided(result):
            if tensor.untyped_storage() not in known or operator is aten.lift_fresh.default:
                self.temporaries[tensor.untyped_storage()] = True
            if operators.leaves_garbage(operator):
                # Or no two traces would be equal, and a saved one would hold what was there.
                tensor.zero_()
        return result

    def rewritten(self, operator: Any, arguments: dict[str, Any]) -> Any:
        """A rewrite may call its own operator, which is then recorded as it is."""
        kind = operator._schema.name
        if kind not in self.rewrites or kind in self.rewriting:
            return NotImplemented
        self.rewriting.add(kind)
        try:
            with self:
                return self.rewrites[kind](self.varies, operator, arguments)
        finally:
            self.rewriting.remove(kind)

    def record(
        self,
        operator: Any,
        arguments: dict[str, Any],
        known: set[Any],
        written: list[torch.Tensor],
        changed: list[torch.Tensor],
    ) -> Any:
        dynamic = operators.shape_follows_data(operator, arguments, self.varies)
        recorded = {name: encoded(each, self.number_of) for name, each in arguments.items()}
        result = self.compute(operator, arguments)
        if not written and result is not None and not any(True for _ in tensors_in(result)):
            if not operators.reads_only_metadata(operator):
                self.warn(FROZEN)
            return result
        given = [
            each if self.is_news(each, known, written) else None for each in tensors_in(result)
        ]
        if operators.depends_on_layout(operator) or not (written or any_tensor(given)):
            return result
        operator, recorded = operators.free_of_layout(operator, recorded)
        numbers = self.add_step(operator, recorded, given + written, dynamic)
        for tensor, number in zip(given + written, numbers, strict=True):
            if tensor is None:
                continue
            storage, view = tensor.untyped_storage(), view_of(tensor)
            if storage not in known:
                self.temporaries[storage] = True
            if storage not in self.memories:
                self.memories[storage] = Memory(view, number)
            elif any(tensor is each for each in changed):
                self.put_in_whole(self.memories[storage], view, number)
            else:
                self.memories[storage].values[view] = number
        return result

    def compute(self, operator: Any, arguments: dict[str, Any]) -> Any:
        return call(operator, arguments)

    def is_news(self, result: torch.Tensor, known: set[Any], written: list[torch.Tensor]) -> bool:
        """It is not, if it is a view of a constant, or one whose value is known."""
        storage = result.untyped_storage()
        if any(result is each for each in written):
            return False
        if memory := self.memories.get(storage):
            return view_of(result) not in memory.values
        return storage not in known


def any_tensor(items: list[Any]) -> bool:
    return any(each is not None for each in items)


def strided(value: object) -> Iterator[torch.Tensor]:
    return (each for each in tensors_in(value) if each.layout == torch.strided)
