# SPDX-License-Identifier: MIT
"""From what a caller passes to what a model takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Union

import numpy as np
from numpy.typing import ArrayLike

from ._compiler import Port
from ._dlpack import array_of
from ._tensor import Array, Tensor, numpy_type

Value = Union[ArrayLike, Tensor]


def widens(given: np.dtype, wanted: str) -> bool:
    """Integers are not taken for reals: they are mostly pixels that have yet to be scaled."""
    if given.name in ("float16", "bfloat16"):
        return wanted == "float32"
    if given.kind in "iu":
        return wanted in ("int32", "int64") and np.can_cast(given, wanted)
    return given.kind == "b"


def cast(array: Array, dtype: str) -> Array:
    """bfloat16 is the upper half of float32, rounded to the nearest and else to the even."""
    if dtype != "bfloat16":
        return array.astype(dtype)
    # Rounding could carry another NaN's bits into the sign.
    bits = np.where(np.isnan(array), np.nan, array.astype(np.float32)).astype("f").view(np.uint32)
    return np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) >> 16, np.uint16)


def from_bfloat16(bits: Array | Tensor) -> Array:
    return np.asarray(np.asarray(bits, np.uint32) << 16, np.uint32).view(np.float32)


def type_of(port: Port) -> str:
    if port.dtype is None:
        raise TypeError(
            f"input {port.name!r} has a type that the device lacks; export with float32"
        )
    return port.dtype


def converted(port: Port, value: Value) -> Array | Tensor:
    """Widens a narrower type, and converts float64 and int64, which are NumPy's defaults."""
    array, is_bfloat16 = (value, False) if isinstance(value, Tensor) else array_of(value)
    dtype = type_of(port)
    if is_bfloat16 and dtype != "bfloat16":
        if dtype != "float32":
            raise TypeError(f"input {port.name!r} is given bfloat16, and needs {dtype}; convert it")
        return from_bfloat16(array)
    wanted = numpy_type(dtype)
    if array.dtype.name == wanted.name:
        return array
    if array.dtype.name == dtype:
        return np.asarray(array).view(wanted)
    if widens(array.dtype, dtype):
        return cast(np.asarray(array), dtype)
    if array.dtype.name not in ("float64", "int64"):
        raise TypeError(
            f"input {port.name!r} is given {array.dtype}, and needs {dtype}; convert it"
        )

    array = np.asarray(array)
    with np.errstate(all="ignore"):
        result = cast(array, dtype)
        numbers = from_bfloat16(result) if dtype == "bfloat16" else result
        if array.dtype.kind == numbers.dtype.kind == "f":
            lost = np.isfinite(array) & ~np.isfinite(numbers)
        else:
            lost = numbers.astype(np.longdouble) != array.astype(np.longdouble)
    if lost.any():
        raise ValueError(
            f"input {port.name!r} is given {array[lost][0]}, which would be lost in its "
            f"{dtype}; correct the array"
        )
    return result


def check_shape(port: Port, shape: tuple[int, ...]) -> None:
    if port.shape is None:
        return
    if len(shape) != len(port.shape) or any(
        isinstance(size, int) and size != given for size, given in zip(port.shape, shape)
    ):
        raise ValueError(f"input {port.name!r} is given the shape {shape}, and needs {port.shape}")


def check_names(ports: Sequence[Port], names: Sequence[str]) -> None:
    known = [port.name for port in ports]
    for name in names:
        if name not in known:
            raise TypeError(f"the model has no input {name!r}; its inputs are {known}")


def as_bits(value: Value) -> Value:
    """The device has uint64 as the same bits in int64."""
    return (
        value.view(np.int64)
        if isinstance(value, np.ndarray) and value.dtype == np.uint64
        else value
    )


def bind(
    ports: Sequence[Port], values: Mapping[str, Value], declared: Mapping[tuple[str, str], str]
) -> list[Array | Tensor]:
    """A value for each port, in their order."""
    check_names(ports, list(values))
    if missing := [port.name for port in ports if port.name not in values]:
        raise TypeError(f"the model needs the inputs {missing} too")
    values = {
        name: as_bits(x) if declared.get((name, "int64")) == "uint64" else x
        for name, x in values.items()
    }
    return [converted(port, values[port.name]) for port in ports]
