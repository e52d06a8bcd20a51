# SPDX-License-Identifier: MIT
"""Compiled models on disk, shared between processes.

An entry appears whole and is never changed, so a reader needs no lock. The locks only keep
several processes from doing the same work.

The folder may be full, read-only or gone at any moment. Then a file cannot be opened, and an
entry is not kept; nothing else here fails for its sake.
"""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from ._files import give_name, memory_file, nameless_file
from ._library import Error

DEFAULT_MEGABYTES = 4096
# A temporary this old outlived a crash of its machine.
ABANDONED_SECONDS = 3600
# For a lock, whose holder may be stopped.
PATIENCE_SECONDS = 30.0
POLL_SECONDS = 0.02
# Trimming looks at every entry, so a process first adds this share of the limit again.
TRIMS_PER_LIMIT = 256

# By folder, since this process last trimmed it. Threads may lose a count, which only delays that.
_bytes_added: dict[Path, int] = {}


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

    def open(self, name: str) -> BinaryIO:
        self.touch([name])
        return (self.folder / name).open("rb")

    def new_file(self) -> BinaryIO:
        """One that add() need not copy."""
        return nameless_file(self.folder) if self.limit else memory_file()

    def touch(self, names: Iterable[str]) -> None:
        for name in names:
            with contextlib.suppress(OSError):
                os.utime(self.folder / name)

    def discard(self, names: Iterable[str]) -> None:
        for name in names:
            with contextlib.suppress(OSError):
                (self.folder / name).unlink()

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
        if _bytes_added.get(self.folder, self.limit) >= self.limit // TRIMS_PER_LIMIT:
            _bytes_added[self.folder] = 0
            with contextlib.suppress(OSError):
                self.trim()

    def add(self, name: str, file: BinaryIO) -> bool:
        """Whether it was kept."""
        with contextlib.suppress(OSError):
            if (size := os.fstat(file.fileno()).st_size) <= self.limit:
                give_name(file, self.folder / name)
                _bytes_added[self.folder] = _bytes_added.get(self.folder, self.limit) + size
                return True
        return False

    def add_text(self, name: str, text: str) -> None:
        for new_file in (self.new_file, memory_file):
            with contextlib.suppress(OSError), new_file() as file:
                file.write(text.encode())
                file.flush()
                self.add(name, file)
                return

    def trim(self) -> None:
        """Removes what was used longest ago. Other processes may be at it too."""
        entries = []
        for entry in list(os.scandir(self.folder)):
            with contextlib.suppress(FileNotFoundError):
                name, status = entry.name, entry.stat()
                if name.endswith((".vneff", ".json")):
                    entries.append((status.st_mtime_ns, status.st_size, name))
                elif name.endswith(".tmp") and time.time() - status.st_mtime > ABANDONED_SECONDS:
                    remove(self.folder / name)
        total = 0
        for _, size, name in sorted(entries, reverse=True):
            total += size
            if total > self.limit:
                self.discard([name])


def remove(temporary: Path) -> None:
    """Those of release 0.1 are folders."""
    if temporary.is_dir():
        shutil.rmtree(temporary, ignore_errors=True)
    else:
        temporary.unlink()
