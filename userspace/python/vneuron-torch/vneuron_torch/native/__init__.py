# SPDX-License-Identifier: MIT
"""The device "neuron", with its backend for torch.compile and its process group.

`import torch` runs register(), which only tells PyTorch the names. The rest comes at first use.
"""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

import torch

NAME = "neuron"
# PyTorch holds its kernels only for as long as these live.
libraries: list[Any] = []


def lazily(module: str, name: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return getattr(importlib.import_module(f".{module}", __name__), name)(*args, **kwargs)

    return torch._disable_dynamo(call)  # type: ignore[no-any-return]


def library(namespace: str) -> Any:
    libraries.append(torch.library.Library(namespace, "IMPL"))
    return libraries[-1]


def is_wanted() -> bool:
    """PyTorch has room for one device of this kind, and AWS's package must keep its own."""
    spec = importlib.util.find_spec("torch_neuronx")
    return (
        hasattr(torch.UntypedStorage, "_swap_data_ptr_")
        and torch._C._get_privateuse1_backend_name() == "privateuseone"
        and not (spec and spec.submodule_search_locations)
    )


def register() -> None:
    if not is_wanted():
        return
    from . import accelerator, module

    torch.utils.backend_registration._setup_privateuseone_for_python_backend(NAME, module)
    # Or `import torch.neuron` would not bring Inf1's part of it.
    del sys.modules["torch.neuron"]
    accelerator.install()
    torch.set_autocast_dtype(NAME, torch.bfloat16)
    # PyTorch's own would ask for an allocator, which it takes only from C++.
    torch.serialization.register_package(19, lambda _: None, restore)
    if torch.distributed.is_available():
        torch.distributed.Backend.register_backend(
            NAME, lazily("group", "create"), extended_api=True, devices=[NAME, "cpu"]
        )


def restore(storage: torch.UntypedStorage, location: str) -> Any:
    if location.partition(":")[0] != NAME:
        return None
    return torch.empty(0, dtype=torch.uint8).set_(storage).to(location).untyped_storage()
