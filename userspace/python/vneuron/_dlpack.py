# SPDX-License-Identifier: MIT
"""DLPack, by NumPy's. That has no bfloat16, so a capsule's type is changed on its way through."""

import ctypes
from typing import Any

import numpy as np

CPU = (1, 0)
UNSIGNED, BFLOAT = 1, 4
# Of the type's code in a DLTensor: after the data, the device and the rank.
CODE_OFFSET = 20
OLD_NUMPY = f"DLPack needs NumPy 1.23 or later, and this is {np.__version__}; upgrade it"

pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def type_code(capsule: object) -> ctypes.c_uint8:
    return ctypes.c_uint8.from_address(pointer_in(capsule, b"dltensor") + CODE_OFFSET)


def capsule_of(array: np.ndarray) -> object:
    """The device has no uint16, so those are the bits of bfloat16."""
    if not hasattr(array, "__dlpack__"):
        raise BufferError(f"{OLD_NUMPY}, or call numpy()")
    capsule = array.__dlpack__()
    if array.dtype == np.uint16:
        type_code(capsule).value = BFLOAT
    return capsule


class Bits:
    """Shows NumPy another library's bfloat16 as uint16."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.is_bfloat16 = tensor, False

    def __dlpack__(self, **_: object) -> Any:
        capsule = self.tensor.__dlpack__()
        code = type_code(capsule)
        if code.value == BFLOAT:
            code.value, self.is_bfloat16 = UNSIGNED, True
        return capsule

    def __dlpack_device__(self) -> Any:
        return self.tensor.__dlpack_device__()


def array_of(value: Any) -> tuple[np.ndarray, bool]:
    """And whether it holds the bits of bfloat16, from a library that NumPy cannot ask for them."""
    is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
    is_bfloat16 = is_foreign and str(getattr(value, "dtype", "")).endswith("bfloat16")
    if is_bfloat16 or (is_foreign and not hasattr(value, "__array__")):
        if not hasattr(np, "from_dlpack"):
            raise BufferError(f"{OLD_NUMPY}, or pass an array")
        bits = Bits(value)
        return np.from_dlpack(bits), bits.is_bfloat16
    return np.asarray(value), False
