# SPDX-License-Identifier: MIT
"""What torch.accelerator asks of a device, and PyTorch lets only one in C++ answer."""

from typing import Any

import torch

from . import NAME, library, module


def exchange(index: int) -> int:
    previous = module.current_device()
    module.set_device(index)
    return previous


def as_pinned(tensor: torch.Tensor) -> torch.Tensor:
    """Only in name, as the device reaches any memory. FSDP relies on pinning a tensor only once."""
    tensor.untyped_storage().counts_as_pinned = True
    return tensor


def pinned_copy(tensor: torch.Tensor, device: Any = None) -> torch.Tensor:
    return as_pinned(tensor.clone())


def is_pinned(tensor: torch.Tensor, device: Any = None) -> bool:
    return hasattr(tensor.untyped_storage(), "counts_as_pinned")


def install() -> None:
    current = torch.accelerator.current_accelerator()
    if current is None or current.type != NAME:
        return
    answers = {
        "getDeviceIndex": module.current_device,
        "setDeviceIndex": module.set_device,
        "exchangeDevice": exchange,
        "maybeExchangeDevice": exchange,
        "synchronizeDevice": module.synchronize,
        "getStream": module.current_stream,
        "setStream": module.set_stream,
        "isAllocatorInitialized": module.is_initialized,
        "emptyCache": module.empty_cache,
        "getDeviceStats": module.memory_stats_as_nested_dict,
        "resetPeakStats": module.reset_peak_memory_stats,
        "getDefaultGenerator": lambda index: module.generator,
    }
    for name, function in answers.items():
        setattr(torch._C, f"_accelerator_{name}", function)
    kernels = library("aten")
    kernels.impl("_pin_memory", pinned_copy, "CPU")
    kernels.impl("is_pinned", is_pinned, "CPU")
