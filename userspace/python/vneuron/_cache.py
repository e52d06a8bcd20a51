# SPDX-License-Identifier: MIT
"""Compiled models on disk, shared between processes.

An entry appears by a rename and is never changed, so a reader needs no lock. The locks only
keep several processes from doing the same work.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ._library import Error

DEFAULT_MEGABYTES = 4096
# A workshop this old belongs to a process that was killed.
ABANDONED_SECONDS = 3600


def size_limit() -> int:
    text = os.environ.get("VNEURON_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not (text.isascii() and text.isdigit()):
        raise Error(f"VNEURON_CACHE_MB is {text!r}; set it to a whole number of MiB")
    return int(text) << 20


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder, self.limit = folder, size_limit()

    def read(self, name: str) -> bytes | None:
        try:
            os.utime(self.folder / name)
            return (self.folder / name).read_bytes()
        except FileNotFoundError:
            return None

    @contextlib.contextmanager
    def workshop(self, key: str) -> Iterator[Path]:
        """A folder to make the entries for `key` in, which one process has at a time."""
        # Keys share a few locks, as a lock file can never be removed safely.
        with open(self.folder / f"{key[:2]}.lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                with tempfile.TemporaryDirectory(".tmp", dir=self.folder) as path:
                    yield Path(path)
            finally:
                # Closing would not do, if another thread has forked meanwhile.
                fcntl.flock(lock, fcntl.LOCK_UN)
        self.trim()

    def add(self, name: str, file: Path) -> None:
        if file.stat().st_size <= self.limit:
            file.replace(self.folder / name)

    def trim(self) -> None:
        """Removes what was used longest ago. Other processes may be at it too."""
        entries = []
        for path in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                if path.suffix in (".vneff", ".json"):
                    entries.append((status.st_mtime_ns, status.st_size, path))
                elif path.suffix == ".tmp" and time.time() - status.st_mtime > ABANDONED_SECONDS:
                    shutil.rmtree(path, ignore_errors=True)
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self.limit:
                path.unlink(missing_ok=True)


@contextlib.contextmanager
def opened() -> Iterator[Cache]:
    """The user's cache, or a passing one where that cannot be written, as in many containers."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("VNEURON_CACHE") or f"{home}/vneuron", "compiled")
    with contextlib.suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.is_dir() and os.access(folder, os.W_OK):
        yield Cache(folder)
        return
    with tempfile.TemporaryDirectory() as passing:
        yield Cache(Path(passing))
