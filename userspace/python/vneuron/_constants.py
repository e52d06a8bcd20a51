# SPDX-License-Identifier: MIT
"""The inputs that a model freezes, as the compiler takes them."""

import hashlib
import io
import zipfile
from collections.abc import Mapping

import numpy as np

from ._tensor import Array

# They travel through a pipe, which needs no room on any disk and leaves nothing behind.
STDIN = "/dev/fd/0"


def archive_of(arrays: Mapping[str, Array]) -> bytes:
    """As numpy.savez() makes it, but for any names, and with no time in it."""
    memory = io.BytesIO()
    with zipfile.ZipFile(memory, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array)
    return memory.getvalue()


class Constants:
    """Packed and hashed once, for all shapes."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.shapes = {name: array.shape for name, array in arrays.items()}
        self.numeric = {name for name, array in arrays.items() if array.dtype.kind in "biufc"}
        self.archive = archive_of(arrays) if arrays else b""
        self.digest = hashlib.sha256(self.archive).hexdigest()

    @property
    def options(self) -> list[str]:
        # To the command, an archive with only this array is one that has no names.
        if list(self.shapes) == ["arr_0"]:
            return [f"--const=arr_0={STDIN}"]
        return [f"--const={STDIN}"] if self.shapes else []
