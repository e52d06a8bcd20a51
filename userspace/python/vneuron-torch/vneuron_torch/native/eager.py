# SPDX-License-Identifier: MIT
"""The device's kernels, for operators that are called one at a time. Importing it adds them."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ..graph import tensors_in
from ..views import View, view_of
from . import NAME, autocast, cores, library, memory, missing, module, storages, tensors
from .executable import Executable, Recent
from .fallback import device_of, fall_back, fallback_for
from .tensors import AS_ON_CPU

aten = torch.ops.aten
KEPT_LAYOUTS = 4096
FIRST = torch.device(NAME, 0)

PRODUCTS = (aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.addbmm, aten.addmv, aten.dot)
CONVOLUTIONS = (aten.convolution, aten.convolution_backward)
VIEWS = (
    *(aten.as_strided, aten.view, aten._reshape_alias, aten.unfold),
    *(aten.view_as_real, aten.view_as_complex, aten.is_set_to),
)
# PyTorch would make these of many others, or has no kernel but for the devices that it knows.
WHOLE = (aten.native_layer_norm, aten.native_group_norm)

kernels = library("aten")
products = Recent(256)


def add(operator: Any, kernel: Callable[..., Any], key: str = "PrivateUse1") -> None:
    # Or torch.compile would take the kernel for the user's code, beside a break in its graph.
    kernels.impl(operator, torch._disable_dynamo(kernel), key)


def kernel_of(operator: Any) -> Callable[[Callable[..., Any]], None]:
    return functools.partial(add, operator)


@functools.lru_cache(KEPT_LAYOUTS)
def laid_out(shape: tuple[int, ...], dtype: torch.dtype, memory_format: Any) -> View:
    return view_of(torch.empty(shape, dtype=dtype, memory_format=memory_format, device="meta"))


@kernel_of(aten.empty.memory_format)
def empty(size: list[int], *, dtype: Any = None, device: Any = None, **options: Any) -> Any:
    view = laid_out(tuple(size), dtype or torch.get_default_dtype(), options.get("memory_format"))
    return tensors.empty(view, device)


@kernel_of(aten.empty_strided.default)
def empty_strided(size: list[int], stride: list[int], **options: Any) -> Any:
    if len(size) != len(stride) or min(size + stride, default=0) < 0:
        raise RuntimeError(f"a tensor cannot have the sizes {size} and the strides {stride}")
    view = View(tuple(size), tuple(stride), 0, options.get("dtype") or torch.get_default_dtype())
    return tensors.empty(view, options.get("device"))


@kernel_of(aten._copy_from.default)
def copy_from(source: torch.Tensor, target: torch.Tensor, non_blocking: bool = False) -> Any:
    return tensors.copy(target, source)


@kernel_of(aten._to_copy.default)
def to_copy(tensor: torch.Tensor, **options: Any) -> Any:
    """To copy without blocking, PyTorch would ask for pinned memory."""
    if options.get("device") == FIRST != tensor.device and cores.is_rank():
        # PyTorch has put 0 for the current device, which it cannot learn from Python.
        options["device"] = torch.device(NAME, module.current_device())
    composite = torch._C.DispatchKey.CompositeExplicitAutograd
    return aten._to_copy.default._op_dk(composite, tensor, **options | {"non_blocking": False})


@kernel_of(aten.set_.source_Storage_storage_offset)
def set_storage(tensor: Any, storage: Any, offset: int, size: list[int], stride: Any = ()) -> Any:
    view = laid_out(tuple(size), tensor.dtype, None)._replace(offset=offset)
    view = view._replace(strides=stride or view.strides)
    if 0 not in size and view.end * tensor.itemsize > storage.nbytes():
        memory.resize(storage, view.end * tensor.itemsize)
    return tensors.set_storage.redispatch(AS_ON_CPU, tensor, storage, offset, size, view.strides)


@kernel_of(aten.set_.source_Storage)
def set_whole_storage(tensor: torch.Tensor, storage: torch.UntypedStorage) -> Any:
    return tensor.set_(storage, 0, [storage.nbytes() // tensor.itemsize], [1])


@kernel_of(aten.set_.source_Tensor)
def set_tensor(tensor: torch.Tensor, other: torch.Tensor) -> Any:
    return tensor.set_(other.untyped_storage(), other.storage_offset(), other.shape, other.stride())


@kernel_of(aten.set_.default)
def set_nothing(tensor: torch.Tensor) -> Any:
    return tensor.set_(tensor.new_empty(0))


@kernel_of(aten.resize_.default)
def resize(tensor: torch.Tensor, size: list[int], *, memory_format: Any = None) -> Any:
    if list(tensor.shape) == size and memory_format is None:
        return tensor
    strides = laid_out(tuple(size), tensor.dtype, memory_format).strides
    return tensor.set_(tensor.untyped_storage(), tensor.storage_offset(), size, strides)


def can_take_data(*pair: torch.Tensor) -> bool:
    """Or Module.to() would make new parameters, and untie those that are shared."""
    is_dense = all(x.layout is torch.strided and not (x.is_quantized or x.is_nested) for x in pair)
    return is_dense and {tensor.device.type for tensor in pair} <= {"cpu", NAME}


@kernel_of(aten.record_stream.default)
def record_stream(tensor: torch.Tensor, stream: Any) -> None:
    """There is only one."""


def described(argument: Any) -> Any:
    if isinstance(argument, torch.Tensor):
        return argument.shape, argument.stride(), argument.dtype
    return argument


def on_chip(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    device = device_of(operator, dict(zip(fallback_for(operator).names, args, strict=False)))
    inputs = list(tensors_in(args))
    if not all(tensor.is_floating_point() and tensor.numel() for tensor in inputs):
        return fall_back(operator, *args, **kwargs)

    def call(*stand_ins: torch.Tensor) -> list[Any]:
        rest = iter(stand_ins)
        filled = [next(rest) if isinstance(each, torch.Tensor) else each for each in args]
        result = operator(*filled, **kwargs)
        return list(result) if isinstance(result, tuple) else [result]

    key = operator, repr([list(map(described, args)), kwargs])
    executable = products.get(key, lambda: Executable(operator._opname, call, inputs))
    results = executable(device.index, inputs)
    return results[0] if len(results) == 1 else tuple(results)


def into(operator: Any, /, *args: Any, out: torch.Tensor, **kwargs: Any) -> torch.Tensor:
    result = operator(*args, **kwargs)
    return tensors.copy(out.resize_(result.shape), result)


for packet in VIEWS:
    add(packet.default, functools.partial(packet.default.redispatch, AS_ON_CPU))
for packet in (*PRODUCTS, *CONVOLUTIONS):
    add(packet.default, functools.partial(on_chip, packet.default))
for packet in PRODUCTS:
    add(packet.out, functools.partial(into, packet.default))
for packet in WHOLE:
    add(packet.default, functools.partial(fall_back, packet.default))
for key in ("PrivateUse1", "AutogradPrivateUse1"):
    add(aten._has_compatible_shallow_copy_type.default, can_take_data, key)
    # Above autograd too, which then finds their gradients by itself.
    for packet, function in missing.KERNELS.items():
        add(packet.default, function, key)
for key in ("Conjugate", "Negative"):
    # PyTorch would resolve them by a copy, and so without end.
    kernels.impl(aten._copy_from.default, torch.library.fallthrough_kernel, key)
library("_").fallback(torch._disable_dynamo(fall_back), "PrivateUse1")
autocast.install()
storages.install()
