# SPDX-License-Identifier: MIT
"""Claiming core 0 through any copy of libvneuron. Tests run this text in processes of their own."""

import ctypes


def open_machine(path):
    """Gives the library, and the machine or the refusal."""
    library, machine = ctypes.CDLL(path), ctypes.c_void_p()
    library.vneuron_error.restype = ctypes.c_char_p
    failed = library.vneuron_open(ctypes.byref(machine))
    return library, library.vneuron_error().decode() if failed else machine


def claim(library, machine):
    if isinstance(machine, str):
        return machine
    failed = library.vneuron_claim(machine, ctypes.byref(ctypes.c_uint(0)), 1)
    return library.vneuron_error().decode() if failed else "claimed"
