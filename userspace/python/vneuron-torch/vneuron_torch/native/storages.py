# SPDX-License-Identifier: MIT
"""What a storage would do through an allocator, which PyTorch takes only from C++."""

from typing import Any

import torch

from . import NAME, memory, module

Base = torch._C.StorageBase


def is_ours(storage: torch.UntypedStorage) -> bool:
    return hasattr(storage, "lease")


def new(cls: Any, *args: Any, **kwargs: Any) -> Any:
    device = kwargs.get("device")
    if isinstance(device, str | torch.device) and torch.device(device).type == NAME:
        return memory.pool_of(module.index_of(device)).storage(*args or [0])
    return Base.__new__(cls, *args, **kwargs)


def resize(storage: torch.UntypedStorage, size: int) -> Any:
    """FSDP frees a layer's parameters in this way."""
    if not is_ours(storage):
        return Base.resize_(storage, size)
    memory.resize(storage, size)
    return storage


def write_file(storage: torch.UntypedStorage, *args: Any) -> Any:
    """For pickle, as is the next."""
    return Base._write_file(storage.cpu() if is_ours(storage) else storage, *args)


def set_from_file(storage: torch.UntypedStorage, *args: Any) -> Any:
    Base._set_from_file(memory.on_cpu(storage) if is_ours(storage) else storage, *args)
    return storage


def install() -> None:
    storage = torch.UntypedStorage
    storage.__new__, storage.resize_ = staticmethod(new), resize
    storage._write_file, storage._set_from_file = write_file, set_from_file
