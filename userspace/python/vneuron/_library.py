# SPDX-License-Identifier: MIT
"""libvneuron, through ctypes, which releases the GIL for each call."""

import ctypes
import errno
import inspect
import traceback
import warnings
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from itertools import takewhile
from pathlib import Path
from typing import Any

PREFIX = Path(__file__).resolve().parent
"""The folder that holds the package's own bin, lib and include."""

INPUT, OUTPUT, STATE_INPUT = 0, 1, 2
ON_DEVICE, ON_HOST = 0, 1
FOREVER = -1
NO_EVENTFD = -1
DTYPES = ("", "float32", "float16", "bfloat16", "int8", "uint8", "int32", "int64", "bool")


class Error(RuntimeError):
    """The message names the cause and the remedy. `errno` is the library's code, or 0."""

    errno = 0


class BusyError(Error):
    """Other processes hold the cores. The message says which."""


class CompileError(Error):
    """The model is damaged, beyond the compiler, or does not fit its inputs."""


class Notice(UserWarning):
    """The model runs, but not quite as it is written: in float32, say, or in parts."""


def notify(text: str) -> None:
    """Blames the line that called the package, however deep in it this is."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    ours = takewhile(lambda frame: frame.f_globals.get("__package__") == __package__, frames)
    warnings.warn(text, Notice, stacklevel=len(list(ours)) + 1)


class PortRecord(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("shape", POINTER(c_uint32)),
        ("size", c_uint64),
        ("rank", c_uint32),
        ("dtype", c_uint32),
    )


class ShapeRecord(ctypes.Structure):
    _fields_ = (("dim", POINTER(c_uint32)), ("rank", c_uint32))


# The result, and then the arguments.
SIGNATURES: dict[str, list[Any]] = {
    "version": [c_char_p],
    "error": [c_char_p],
    "open": [c_int, c_void_p],
    "close": [None, c_void_p],
    "backend": [c_char_p, c_void_p],
    "device_count": [c_uint, c_void_p],
    "query": [c_int, c_void_p, c_uint, c_uint, c_void_p, c_size_t, c_uint],
    "visible_cores": [c_int, c_void_p, c_void_p, c_uint],
    "claim": [c_int, c_void_p, c_void_p, c_uint],
    "claim_any": [c_int, c_void_p, c_void_p],
    "release": [c_int, c_void_p, c_uint],
    "check_core": [c_int, c_void_p, c_uint],
    "reset_core": [c_int, c_void_p, c_uint],
    "tensor_alloc": [c_int, c_void_p, c_uint, c_int, c_size_t, c_void_p],
    "tensor_free": [None, c_void_p],
    "tensor_check": [c_int, c_void_p],
    "tensor_data": [c_void_p, c_void_p],
    "model_load": [c_int, c_void_p, c_uint, c_char_p, c_size_t, c_void_p],
    "model_load_file": [c_int, c_void_p, c_uint, c_int, c_void_p, c_void_p],
    "model_unload": [None, c_void_p],
    "model_set_timeout": [None, c_void_p, c_uint32],
    "model_bucket_count": [c_uint, c_void_p],
    "bucket_port": [POINTER(PortRecord), c_void_p, c_uint, c_int, c_uint],
    "bucket_of_shapes": [c_int, c_void_p, c_void_p, c_void_p],
    "state_read": [c_int, c_void_p, c_uint, c_void_p, c_size_t],
    "state_write": [c_int, c_void_p, c_uint, c_void_p, c_size_t],
    "state_clear": [c_int, c_void_p],
    "replicas_create": [c_int, c_uint, c_void_p],
    "replicas_free": [None, c_void_p],
    "replicas_take": [c_uint, c_void_p],
    "replicas_give": [None, c_void_p, c_uint, c_int],
    "submit_bucket": [c_int, c_void_p, c_uint, c_void_p, c_void_p, c_int, c_void_p],
    "answer": [c_int64, c_void_p, c_void_p, c_void_p],
    "wait": [c_int, c_void_p, c_int64, c_void_p],
}

c = ctypes.CDLL(str(PREFIX / "lib/libvneuron.so.1"))
for _name, (_result, *_arguments) in SIGNATURES.items():
    _function = getattr(c, f"vneuron_{_name}")
    _function.restype, _function.argtypes = _result, _arguments


def error_of(code: int, message: str) -> Error:
    """A frame that had it in a variable as it raised it would keep itself, and its model, alive."""
    error = (BusyError if code == errno.EBUSY else Error)(message)
    error.errno = code
    return error


def check(result: int) -> int:
    if result < 0:
        raise error_of(-result, c.vneuron_error().decode())
    return result


def open_machine() -> c_void_p:
    machine = c_void_p()
    check(c.vneuron_open(ctypes.byref(machine)))
    return machine


def version() -> str:
    return str(c.vneuron_version().decode())
