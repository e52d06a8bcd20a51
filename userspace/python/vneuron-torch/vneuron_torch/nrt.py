# SPDX-License-Identifier: MIT
"""libnrt, through ctypes, which releases the GIL for each call. It keeps the hardware's rules."""

import _ctypes
import ctypes
import os
import threading
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from typing import Any

import vneuron

PYTORCH = 3  # NRT_FRAMEWORK_TYPE_PYTORCH
ON_DEVICE, ON_HOST = 0, 1  # NRT_TENSOR_PLACEMENT_*
ALLOCATION_FAILURE = 4
NUMERICAL_ERROR = 1003
MESSAGES = {
    1: "Non-specific failure",
    2: "Invalid",
    3: "Invalid Handle",
    ALLOCATION_FAILURE: "Allocation Failure",
    5: "Timeout",
    6: "Hardware Error",
    9: "Not Enough NeuronCores",
    10: "Unsupported NEFF Version",
    14: "Closed",
    101: "Unrecoverable Execution Unit",
    NUMERICAL_ERROR: "Numerical Error",
    1006: "Out-Of-Bounds Access",
    1200: "Collectives Error",
    1201: "Uncorrectable Memory Error",
    1203: "DMA Abort",
    1206: "Network Failure",
}
# After these, nothing more will run on that core until the model is loaded again.
BROKEN = (6, 101, 1201, 1203)

LOADING, EXECUTING = "Could not load the model", "Failed to execute the model"

# The result, and then the arguments.
SIGNATURES: dict[str, list[Any]] = {
    "init": [c_int, c_int, c_char_p, c_char_p],
    "close": [None],
    "get_visible_vnc_count": [c_int, c_void_p],
    "unload": [c_int, c_void_p],
    "execute": [c_int, c_void_p, c_void_p, c_void_p],
    "tensor_allocate": [c_int, c_int, c_int, c_size_t, c_char_p, c_void_p],
    "tensor_get_va": [c_void_p, c_void_p],
    "tensor_read": [c_int, c_void_p, c_void_p, c_size_t, c_size_t],
    "tensor_free": [None, c_void_p],
    "allocate_tensor_set": [c_int, c_void_p],
    "destroy_tensor_set": [None, c_void_p],
    "add_tensor_to_tensor_set": [c_int, c_void_p, c_char_p, c_void_p],
    "vneuron_collective": [c_int, c_int, c_uint32, c_uint32, c_void_p],
    "vneuron_execute_at": [c_int, c_void_p, c_void_p, c_size_t],
    "vneuron_state_drop": [c_int, c_void_p],
    "vneuron_error": [c_char_p],
    "vneuron_load_file": [c_int, c_int, c_void_p, c_void_p, c_void_p],
    "vneuron_state_read": [c_int, c_void_p, c_char_p, c_void_p, c_size_t],
    "vneuron_state_write": [c_int, c_void_p, c_char_p, c_void_p, c_size_t],
}


class Runtime:
    """From nrt_init() until nrt_close() or a fork. Its handles mean nothing after that."""

    def __init__(self) -> None:
        self.c = ctypes.CDLL(str(vneuron.PREFIX / "lib/libnrt.so.1"))
        for name, (result, *arguments) in SIGNATURES.items():
            function = getattr(self.c, f"nrt_{name}")
            function.restype, function.argtypes = result, arguments
        self.pid, self.is_open = os.getpid(), False
        try:
            self.check_start(self.c.nrt_init(PYTORCH, b"", b""))
            count = c_uint32()
            self.check_start(self.c.nrt_get_visible_vnc_count(byref(count)))
        except BaseException:
            self.unlink()
            raise
        self.core_count, self.is_open = count.value, True

    @property
    def is_inherited(self) -> bool:
        return self.pid != os.getpid()

    def unlink(self) -> None:
        _ctypes.dlclose(self.c._handle)

    @property
    def explanation(self) -> str:
        return str(self.c.nrt_vneuron_error().decode(errors="backslashreplace"))

    def check_start(self, status: int) -> None:
        if status:
            raise RuntimeError(
                f"The PyTorch Neuron Runtime could not be initialized: {self.explanation}"
            )

    def check(self, status: int, failure: str) -> None:
        if status:
            message = MESSAGES.get(status, "Unknown Failure")
            raise RuntimeError(f"{failure} status={status} message={message}: {self.explanation}")


class Process:
    def __init__(self) -> None:
        # Guards the one below.
        self.lock = threading.Lock()
        self.runtime: Runtime | None = None

    def start(self) -> Runtime:
        """Only now are NEURON_RT_* read, and the cores taken."""
        with self.lock:
            if not self.runtime or not self.runtime.is_open:
                if self.runtime and self.runtime.is_inherited:
                    # libnrt refuses a child of its process, until it is loaded afresh.
                    self.runtime.unlink()
                    self.runtime = None
                previous, self.runtime = self.runtime, Runtime()
                if previous:
                    previous.unlink()
            return self.runtime

    def close(self) -> None:
        with self.lock:
            if self.runtime and self.runtime.is_open:
                self.runtime.is_open = False
                self.runtime.c.nrt_close()

    def disown(self) -> None:
        self.lock = threading.Lock()
        if self.runtime:
            self.runtime.is_open = False


process = Process()
os.register_at_fork(after_in_child=process.disown)
