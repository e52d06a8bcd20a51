# SPDX-License-Identifier: MIT
"""What a model does with a tensor without calling an operator, and the modes that it runs in."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._export.utils import _compiling_state_context
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from .export import lock
from .graph import tensors_in
from .operators import name_of
from .places import FROZEN, place_in_model
from .recorder import Recorder

DATA = frozenset({"numpy", "tolist", "__array__", "__dlpack__", "__float__", "__index__"})
SHAPE = frozenset({"shape", "size", "numel", "__len__", "__iter__", "unbind", "split", "chunk"})
FROM_LISTS = frozenset({"tensor", "as_tensor", "asarray", "new_tensor", "new"})


class Lookout(TorchFunctionMode):  # type: ignore[misc]
    """That there is such a mode also keeps PyTorch's transformer layers off their fused paths."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, recorder, kwargs = name_of(function), self.recorder, kwargs or {}
        if name in FROM_LISTS:
            lists = [each for each in (*args, *kwargs.values()) if isinstance(each, list | tuple)]
            if any(map(recorder.varies, tensors_in(lists))):
                recorder.warn(FROZEN)
        elif args and isinstance(args[0], torch.Tensor) and recorder.varies(args[0]):
            if name in DATA:
                recorder.warn(FROZEN)
            elif name == "__deepcopy__":
                return args[0].clone()
            elif name == "data_ptr":
                raise RuntimeError(
                    f"{place_in_model()} hands a tensor's memory to code that cannot be traced, "
                    "such as a model that is traced already; trace the parts one by one"
                )
            elif recorder.dynamic and (
                name in SHAPE or (name == "__getitem__" and has_an_end(args[1]))
            ):
                with _disable_current_modes():
                    recorder.guard(recorder.number_of(args[0]))
        return function(*args, **kwargs)


def has_an_end(index: object) -> bool:
    """PyTorch leaves out a slice that is as long as its tensor, which another may not be."""
    indices = index if isinstance(index, tuple) else (index,)
    return any(isinstance(each, slice) and each.stop is not None for each in indices)


@contextlib.contextmanager
def as_an_export() -> Iterator[None]:
    """Libraries then skip their shortcuts on the data. A scripted method would fail, if told."""
    original = torch.ScriptMethod.__call__

    def call(*args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(torch.compiler, "is_exporting", lambda: False):
            return original(*args, **kwargs)

    with _compiling_state_context(), mock.patch.object(torch.ScriptMethod, "__call__", call):
        yield


@contextlib.contextmanager
def recording(recorder: Recorder) -> Iterator[None]:
    # Below autograd, an operator such as linear or lstm has not yet been taken apart.
    below_autograd = torch._C._AutoDispatchBelowAutograd
    try:
        with lock, as_an_export(), torch.no_grad(), below_autograd(), Lookout(recorder), recorder:
            yield
    finally:
        recorder.restore_inputs()
