# SPDX-License-Identifier: MIT
"""torch.neuron, which is to this device what torch.cuda is to a GPU.

Every operator has ended when it returns, so there is one stream, and nothing to wait for.
"""

import collections
import contextlib
import importlib
import threading
import time
import types
from collections.abc import Iterator
from typing import Any, TypeAlias

import torch

from . import NAME, lazily

Device: TypeAlias = torch.device | str | int | None
INF1_NAMES = ("trace", "analyze_model", "DataParallel", "experimental")

# The device's random numbers come from the CPU, but do not disturb the CPU's own.
generator = torch.Generator().manual_seed(torch.initial_seed())
fallbacks: collections.Counter[str] = collections.Counter()
state = types.SimpleNamespace(device=0, has_started=False)


def __getattr__(name: str) -> Any:
    if name == "_initialized":
        # By which checkpoint() knows to replay the random numbers.
        return state.has_started
    if name not in INF1_NAMES:
        raise AttributeError(f"module 'torch.neuron' has no attribute {name!r}")
    return getattr(importlib.import_module("torch_neuron"), name)


def _lazy_init() -> None:
    """PyTorch calls this before it makes the first tensor. It takes no core yet."""
    importlib.import_module(".eager", __package__)
    state.has_started = True


init = _lazy_init


def is_initialized() -> bool:
    return bool(state.has_started)


def is_available() -> bool:
    """Always, as the embedded backend needs nothing."""
    return True


def _is_in_bad_fork() -> bool:
    return False


def device_count() -> int:
    """The cores that this process holds, or would take."""
    return int(lazily("cores", "count")())


def current_device() -> int:
    return int(state.device)


def index_of(device: Device) -> int:
    if isinstance(device, int):
        return device
    named = torch.device(device or NAME)
    if named.type != NAME:
        raise ValueError(f"{device} is not a neuron device")
    return current_device() if named.index is None else int(named.index)


def set_device(device: Device) -> None:
    if index_of(device) >= 0:
        lazily("cores", "check")(index_of(device))
        state.device = index_of(device)


class device:
    """Makes one the current device for a while."""

    def __init__(self, device: Device) -> None:
        self.index = index_of(device)

    def __enter__(self) -> None:
        self.previous = current_device()
        set_device(self.index)

    def __exit__(self, *exception: object) -> None:
        set_device(self.previous)


def get_device_name(device: Device = None) -> str:
    return "virtual NeuronCore"


def synchronize(device: Device = None) -> None:
    index_of(device)


class Stream(torch.Stream):  # type: ignore[misc]
    def __new__(cls, device: Device = None, priority: int = 0, **ignored: Any) -> Any:
        kind = int(torch._C._autograd.DeviceType.PrivateUse1.value)
        return super().__new__(cls, stream_id=0, device_index=index_of(device), device_type=kind)

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: object) -> None:
        pass


class Event:
    def __init__(self, *, enable_timing: bool = False, **ignored: Any) -> None:
        self.seconds: float | None = None

    def record(self, stream: object = None) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        if self.seconds is None or end.seconds is None:
            raise ValueError("both events must have been recorded")
        return (end.seconds - self.seconds) * 1000

    def query(self) -> bool:
        return True

    def wait(self, stream: object = None) -> None:
        pass

    def synchronize(self) -> None:
        pass


def current_stream(device: Device = None) -> Any:
    return Stream(device)


default_stream = current_stream


def set_stream(stream: object) -> None:
    pass


def stream(stream: object) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


def manual_seed(seed: int) -> None:
    generator.manual_seed(seed)


def seed() -> None:
    generator.seed()


manual_seed_all, seed_all = manual_seed, seed


def initial_seed() -> int:
    return int(generator.initial_seed())


def get_rng_state(device: Device = None) -> torch.Tensor:
    return generator.get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = None) -> None:
    generator.set_state(new_state.cpu())


# Guards the CPU's generator while it has our state.
standing_in = threading.RLock()


@contextlib.contextmanager
def own_random_numbers() -> Iterator[None]:
    """Not every operator takes a generator, so ours stands in for the CPU's."""
    cpu = torch.default_generator
    with standing_in:
        state = cpu.get_state()
        cpu.set_state(generator.get_state())
        try:
            yield
        finally:
            generator.set_state(cpu.get_state())
            cpu.set_state(state)


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.bfloat16, torch.float16]


def is_bf16_supported() -> bool:
    return True


def memory_stats_as_nested_dict(device: Device = None) -> dict[str, Any]:
    return dict(lazily("memory", "statistics")(index_of(device)))


def memory_stats(device: Device = None) -> dict[str, int]:
    return {
        f"{name}.all.{moment}": size
        for name, pools in memory_stats_as_nested_dict(device).items()
        for moment, size in pools["all"].items()
    }


def memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["allocated_bytes.all.current"]


def max_memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["allocated_bytes.all.peak"]


def memory_reserved(device: Device = None) -> int:
    return memory_stats(device)["reserved_bytes.all.current"]


def max_memory_reserved(device: Device = None) -> int:
    return memory_stats(device)["reserved_bytes.all.peak"]


def reset_peak_memory_stats(device: Device = None) -> None:
    lazily("memory", "reset_peaks")(index_of(device))


def empty_cache() -> None:
    """Gives back the memory that no tensor uses, and unloads the programs until they next run."""
    lazily("memory", "empty_caches")()


def cpu_operators(*, reset: bool = False) -> dict[str, int]:
    """How often each operator on the device's tensors has run on the CPU. Only vneuron has this."""
    counts = dict(fallbacks.most_common())
    if reset:
        fallbacks.clear()
    return counts
