# SPDX-License-Identifier: MIT
"""Tensors that stay on the device from call to call: states, and weights that are not inlined.

Each has a copy on the host, which is what PyTorch sees. Whatever uses that fetches it first if the
device has a newer one, and has it sent back before the next call, since it may have changed it.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, SupportsIndex

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from .operators import name_of
from .replica import Replica

NO_CONTENTS = frozenset(
    {
        *("shape", "size", "dim", "ndim", "numel", "__len__", "stride", "is_contiguous", "nbytes"),
        *("dtype", "element_size", "is_floating_point", "device", "is_cpu", "layout", "is_neg"),
        *("requires_grad", "requires_grad_", "grad", "grad_fn", "is_leaf", "__hash__"),
    }
)
OVERWRITE = frozenset({"copy_", "zero_", "fill_"})


class Slot:
    """One of them. The lock of its Residents guards it."""

    def __init__(self, lock: Any, index: int, initial: torch.Tensor) -> None:
        self.lock, self.index = lock, index
        with torch.inference_mode(False):
            self.host = initial.detach().clone(memory_format=torch.contiguous_format)
            self.tensor = resident(self.host, self)
        # The replica that has newer contents than the host, if one has.
        self.newest: Replica | None = None
        # Counts the changes of its contents, so that a replica can tell whether it has the last.
        self.version = 0

    def fetch(self) -> torch.Tensor:
        with self.lock:
            if self.newest:
                self.newest.read_state(self.index, self.host)
                self.newest = None
            return self.host

    def copy(self) -> torch.Tensor:
        """Straight from the device."""
        assert self.newest
        tensor = torch.empty_like(self.host)
        self.newest.read_state(self.index, tensor)
        return tensor

    def touch(self) -> None:
        with self.lock:
            self.newest = None
            self.version += 1


class Resident(torch.nn.Parameter):  # type: ignore[misc]
    """A slot's copy on the host, or a view of that."""

    slot: Slot

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, name_of(function)
        if name == "data" and len(args) == 2:
            # To give it other memory would cut it off from the device.
            return assign(args[0], args[1])
        with torch._C.DisableTorchFunctionSubclass():
            if name in NO_CONTENTS:
                return function(*args, **kwargs)
            used = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Resident)]
            # That needs no fetch, and so works even if what the device had is lost.
            target = args[0] if name in OVERWRITE and is_whole(args[0]) else None
            for each in used[1:] if target is not None else used:
                each.slot.fetch()
            result = function(*args, **kwargs)
            for each in used:
                each.slot.touch()
            slots = {each.slot.host.untyped_storage(): each.slot for each in used}

            def tied(tensor: torch.Tensor) -> torch.Tensor:
                slot = tensor.layout == torch.strided and slots.get(tensor.untyped_storage())
                return resident(tensor, slot) if slot and type(tensor) is torch.Tensor else tensor

            return tree_map_only(torch.Tensor, tied, result)

    def __repr__(self) -> str:
        return repr(self.clone())

    def __deepcopy__(self, memo: object) -> torch.Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self.clone().__reduce_ex__(protocol)


def resident(tensor: torch.Tensor, slot: Slot) -> Resident:
    result: Resident = torch.Tensor._make_subclass(Resident, tensor, False)
    result.slot = slot
    return result


def is_whole(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, Resident) and tensor.slot.tensor is tensor


def assign(target: torch.Tensor, source: torch.Tensor) -> None:
    if source.shape != target.shape:
        raise RuntimeError(
            f"Incorrect tensor shape for a state or weight: received {list(source.shape)}, "
            f"expected {list(target.shape)}. Trace the model again for another shape"
        )
    if source is not target:
        target.copy_(source.detach())


class Assigning:
    """To put another tensor in the place of a resident one copies it there."""

    _parameters: dict[str, torch.Tensor]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_parameters", ()):
            assign(self._parameters[name], value)
        else:
            super().__setattr__(name, value)


class States(Assigning, torch.nn.ParameterList):  # type: ignore[misc]
    pass


class Weights(Assigning, torch.nn.ParameterDict):  # type: ignore[misc]
    pass


class Residents:
    """The states come first, and then the weights, which have names."""

    def __init__(self, tensors: Sequence[torch.Tensor], weight_names: Sequence[str]) -> None:
        # Guards the slots and the replicas' versions. A call that renews states holds it all along.
        self.lock = threading.RLock()
        self.slots = [Slot(self.lock, index, tensor) for index, tensor in enumerate(tensors)]
        self.weight_names = list(weight_names)
        self.states = self.slots[: len(tensors) - len(weight_names)]

    def weights(self) -> Iterator[tuple[str, Slot]]:
        return zip(self.weight_names, self.slots[len(self.states) :], strict=True)

    def send(self, replica: Replica) -> None:
        for slot in self.slots:
            if replica.versions.get(slot.index) != slot.version:
                replica.write_state(slot.index, slot.fetch())
                replica.versions[slot.index] = slot.version

    def renewed_on(self, replica: Replica) -> None:
        for slot in self.states:
            slot.version += 1
            slot.newest, replica.versions[slot.index] = replica, slot.version
