# SPDX-License-Identifier: MIT
"""Files that no end of the process leaves a part of, as in common/file.c."""

import contextlib
import ctypes
import fcntl
import os
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

# Removes $0 at the end of its input, which comes with the end of this process at the latest.
JANITOR = 'trap "" HUP INT TERM; read -r _; rm -f -- "$0"'
MFD_CLOEXEC = 1

# A Python that was built for an old C library has no os.memfd_create().
libc = ctypes.CDLL(None, use_errno=True)


def renumbered(descriptor: int) -> int:
    """A child could not be handed it under the number of a standard stream that was closed."""
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    finally:
        os.close(descriptor)


def file_of(descriptor: int) -> BinaryIO:
    return open(renumbered(descriptor), "r+b")


def memory_file() -> BinaryIO:
    descriptor = libc.memfd_create(b"vneuron", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return file_of(descriptor)


def nameless_file(folder: Path) -> BinaryIO:
    """NFS and 9p have none."""
    return file_of(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666))


def give_name(file: BinaryIO, path: Path) -> None:
    """A file that was there may be missing for a moment, or be gone after a failure."""
    path.unlink(missing_ok=True)
    try:
        # Any src_dir_fd makes Python call linkat(), which alone can follow that link.
        name = f"/proc/self/fd/{file.fileno()}"
        os.link(name, path, src_dir_fd=file.fileno(), follow_symlinks=True)
    except OSError:
        # It is in memory, or there is no /proc.
        file.seek(0)
        with replacing(path) as copy:
            shutil.copyfileobj(file, copy)


@contextlib.contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, and keeps that one's mode."""
    temporary = path.with_name(f"{uuid.uuid4().hex}.tmp")
    command = ["/bin/sh", "-c", JANITOR, str(temporary)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as janitor:
        try:
            with temporary.open("wb") as file:
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(path, temporary)
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            # Closing would not do, if another thread has forked meanwhile.
            janitor.communicate(b"\n")
