# SPDX-License-Identifier: MIT
"""The traced model, as scripts hold it."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

import torch

from . import archive, batches
from .compiled import Bucket, Program
from .graph import TensorType
from .placement import Cores, Loader, Placement, defaults
from .replica import Replica
from .residents import Residents, States, Weights
from .structure import TENSOR, gather, unflatten


def check_inputs(types: Sequence[TensorType], tensors: Sequence[torch.Tensor]) -> None:
    for index, (shape, dtype) in enumerate(types):
        tensor = tensors[index]
        if tensor.shape != shape:
            raise RuntimeError(
                f"Incorrect tensor shape at input tensor #{index}: received {list(tensor.shape)}, "
                f"expected {list(shape)}. A traced model keeps the shapes of its example: pad the "
                "input, trace again, or use dynamic_batch() or DataParallel for another batch size"
            )
        if tensor.dtype is not dtype:
            raise RuntimeError(
                f"Incorrect tensor type at input tensor #{index}: received {tensor.dtype}, "
                f"expected {dtype}. Convert it with .to({dtype})"
            )
        if not tensor.is_cpu or tensor.layout is not torch.strided:
            raise RuntimeError(f"Incorrect input tensor #{index}: pass a dense one, on the CPU")


class NeuronModule(torch.nn.Module):  # type: ignore[misc]
    """Call it as the model was called, by position. It takes a core at its first call."""

    def __init__(self, contents: archive.Contents) -> None:
        super().__init__()
        self.original_name, self.buckets = contents.name, contents.buckets
        self.bucket_kernel, self.settings = contents.bucket_kernel, contents.settings
        self.residents = Residents(contents.residents, contents.weight_names)
        self.states = States(slot.tensor for slot in self.residents.states)
        self.weights = Weights(
            [(name.replace(".", "->"), slot.tensor) for name, slot in self.residents.weights()]
        )
        stages = [stage for bucket in self.buckets for stage in bucket.stages]
        self.loader = Loader([stage for stage in stages if isinstance(stage, Program)])
        self.placement = Placement(self.loader, defaults[-1])
        # Whether a call gives the states themselves, and not copies of them.
        self.is_on_device = False
        self.eval()

    @property
    def cores(self) -> tuple[int, ...]:
        """Those that it is loaded on, counted from 0 among the process's."""
        chooser = self.placement.chooser
        replicas = chooser.replicas if chooser else ()
        return tuple(replica.core for replica in replicas if replica.runtime.is_open)

    @property
    def cpu_operators(self) -> list[str]:
        """Those that the partitioner left on the CPU."""
        stages = (stage for stage in self.buckets[0].stages if not isinstance(stage, Program))
        return sorted({step.kind for stage in stages for step in stage.steps})

    def forward(self, *inputs: Any, **named: Any) -> Any:
        if named or torch._C._get_tracing_state():
            raise misuse(named)
        bucket, tensors = self.bind(inputs)
        if self.settings.dynamic_batch:
            results = batches.run_in_pieces(bucket, tensors, self.runner(self.placement, bucket))
        else:
            results = self.run(self.placement, bucket, tensors)
        form = bucket.output_form
        return results[0] if form is TENSOR else unflatten(form, iter(results))

    def bind(self, inputs: Sequence[Any]) -> tuple[Bucket, list[torch.Tensor]]:
        tensors: list[torch.Tensor] = []
        gather(self.buckets[0].input_form, inputs, tensors)
        if not self.bucket_kernel:
            return self.buckets[0], tensors
        tensors, index = self.bucket_kernel.choose(tensors, self.buckets)
        return self.buckets[index], tensors

    def runner(self, placement: Placement, bucket: Bucket) -> batches.Run:
        return lambda tensors: self.run(placement, bucket, tensors)

    def run(
        self, placement: Placement, bucket: Bucket, tensors: Sequence[torch.Tensor]
    ) -> list[torch.Tensor]:
        check_inputs(bucket.input_types, tensors)
        chooser = placement.load()
        run_on = self.run_with_residents if self.residents.slots else self.run_stages
        if len(chooser.replicas) == 1:
            return run_on(chooser.replicas[0], bucket, tensors)
        index = chooser.take()
        try:
            return run_on(chooser.replicas[index], bucket, tensors)
        finally:
            chooser.give(index, chooser.replicas[index].is_broken)

    def run_stages(
        self, replica: Replica, bucket: Bucket, tensors: Sequence[torch.Tensor]
    ) -> list[Any]:
        values = dict(enumerate(tensors))
        for stage in bucket.stages:
            operands = [values[number] for number in stage.inputs]
            if isinstance(stage, Program):
                results = replica.execute(stage, operands)
            else:
                results = stage.run_on_cpu(operands)
            values.update(zip(stage.outputs, results, strict=True))
        return [values.get(number) for number in bucket.outputs]

    def run_with_residents(
        self, replica: Replica, bucket: Bucket, tensors: Sequence[torch.Tensor]
    ) -> list[torch.Tensor]:
        residents = self.residents
        if not residents.states:
            with residents.lock:
                residents.send(replica)
            return self.run_stages(replica, bucket, tensors)
        with residents.lock:
            # A state that is also an input is read first, since that counts as a change.
            tensors = [each.clone() if type(each) is not torch.Tensor else each for each in tensors]
            residents.send(replica)
            try:
                results = self.run_stages(replica, bucket, tensors)
            finally:
                residents.renewed_on(replica)
            for position, number in enumerate(bucket.outputs):
                if number < 0:
                    slot = residents.states[~number]
                    results[position] = slot.tensor if self.is_on_device else slot.copy()
            return results

    def place(self, cores: Cores) -> None:
        """At once. If that fails, it stays where it was."""
        placement = Placement(self.loader, cores)
        placement.load()
        with self.residents.lock:
            self.residents.send(placement.load().replicas[0])
            self.placement = placement

    def contents(self) -> archive.Contents:
        with self.residents.lock:
            tensors = [slot.fetch() for slot in self.residents.slots]
        weights = self.residents.weight_names
        return archive.Contents(
            self.original_name, self.buckets, tensors, weights, self.bucket_kernel, self.settings
        )

    def save(
        self, f: str | os.PathLike[str] | IO[bytes], _extra_files: Mapping[str, Any] | None = None
    ) -> None:
        archive.save(self.contents(), f, _extra_files or {})

    def save_to_buffer(self, _extra_files: Mapping[str, Any] | None = None) -> bytes:
        buffer = io.BytesIO()
        self.save(buffer, _extra_files)
        return buffer.getvalue()

    def __prepare_scriptable__(self) -> None:
        raise misuse({})

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.save_to_buffer(),)

    def _apply(self, function: Callable[..., Any], recurse: bool = True) -> "NeuronModule":
        """to(), half() and the like change nothing that has been compiled."""
        return self

    def extra_repr(self) -> str:
        return f"original_name={self.original_name}"


def misuse(named: Mapping[str, Any]) -> Exception:
    if named:
        return TypeError(
            f"a traced model takes its inputs by position, and was given {', '.join(named)} by "
            "name; pass them in the order of the example"
        )
    return RuntimeError(
        "TorchScript cannot hold a Neuron model, and a trace would freeze its result; "
        "keep the module around it in Python, and save the Neuron model by itself"
    )


def from_bytes(data: bytes) -> NeuronModule:
    with archive.damage_named(file := io.BytesIO(data)):
        return NeuronModule(archive.load(file, {}))


def traced(model: object, function: str) -> NeuronModule:
    if not isinstance(model, NeuronModule):
        raise TypeError(
            f"{function} needs what trace() or torch.jit.load() gave, "
            f"and not a {type(model).__name__}"
        )
    return model
