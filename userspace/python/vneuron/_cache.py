# SPDX-License-Identifier: MIT
"""Compiled models on disk, shared between processes.

An entry appears whole and is never changed, so a reader needs no lock. The locks only keep
several processes from doing the same work.

Nothing here fails for the folder's sake. It may be full, read-only or gone at any moment, and
then an entry is not found, or not kept.
"""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ._files import write_whole
from ._library import Error

DEFAULT_MEGABYTES = 4096
# A temporary this old outlived a crash of its machine.
ABANDONED_SECONDS = 3600
# For a lock, whose holder may be stopped.
PATIENCE_SECONDS = 30.0
POLL_SECONDS = 0.02


def size_limit() -> int:
    text = os.environ.get("VNEURON_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not (text.isascii() and text.isdigit()):
        raise Error(f"VNEURON_CACHE_MB is {text!r}; set it to a whole number of MiB")
    return int(text) << 20


def try_to_lock(file: BinaryIO) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(POLL_SECONDS)


class Cache:
    def __init__(self) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self.folder = Path(os.environ.get("VNEURON_CACHE") or f"{home}/vneuron", "compiled")
        self.limit = size_limit()

    def read(self, name: str) -> bytes | None:
        with contextlib.suppress(OSError):
            os.utime(self.folder / name)
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            return None

    @contextlib.contextmanager
    def turn(self, key: str) -> Iterator[None]:
        """For making the entries of `key`, which one process does at a time if it can be had."""
        with contextlib.ExitStack() as cleanup:
            with contextlib.suppress(OSError):
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                # Keys share a few locks, as a lock file can never be removed safely.
                lock = cleanup.enter_context(open(self.folder / f"{key[:2]}.lock", "ab"))
                try_to_lock(lock)
                # Closing would not do, if another thread has forked meanwhile.
                cleanup.callback(fcntl.flock, lock, fcntl.LOCK_UN)
            yield
        with contextlib.suppress(OSError):
            self.trim()

    def add(self, name: str, contents: bytes) -> None:
        if len(contents) <= self.limit:
            with contextlib.suppress(OSError):
                write_whole(self.folder / name, contents)

    def trim(self) -> None:
        """Removes what was used longest ago. Other processes may be at it too."""
        entries = []
        for path in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                if path.suffix in (".vneff", ".json"):
                    entries.append((status.st_mtime_ns, status.st_size, path))
                elif path.suffix == ".tmp" and time.time() - status.st_mtime > ABANDONED_SECONDS:
                    remove(path)
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self.limit:
                path.unlink(missing_ok=True)


def remove(temporary: Path) -> None:
    """Those of release 0.1 are folders."""
    if temporary.is_dir():
        shutil.rmtree(temporary, ignore_errors=True)
    else:
        temporary.unlink()
