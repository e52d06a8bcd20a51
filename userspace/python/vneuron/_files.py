# SPDX-License-Identifier: MIT
"""Writing a file so that no end of the process leaves a part of it, as common/file.c does."""

import os
import subprocess
import uuid
from pathlib import Path

# Removes $0 at the end of its input, which comes with the end of this process at the latest.
JANITOR = 'trap "" HUP INT TERM; read -r _; rm -f -- "$0"'


def write_whole(path: Path, contents: bytes) -> None:
    """A file that was there may be missing for a moment, or be gone after a failure."""
    if not write_nameless(path, contents):
        write_under_watch(path, contents)


def write_nameless(path: Path, contents: bytes) -> bool:
    """False where that cannot be done, as on NFS and 9p, or without /proc."""
    try:
        descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError:
        return False
    with open(descriptor, "wb") as file:
        name = f"/proc/self/fd/{descriptor}"
        if not os.path.exists(name):
            return False
        file.write(contents)
        file.flush()
        path.unlink(missing_ok=True)
        # Any src_dir_fd makes Python call linkat(), which alone can follow that link.
        os.link(name, path, src_dir_fd=descriptor, follow_symlinks=True)
    return True


def write_under_watch(path: Path, contents: bytes) -> None:
    temporary = path.with_name(f"{uuid.uuid4().hex}.tmp")
    command = ["/bin/sh", "-c", JANITOR, str(temporary)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as janitor:
        try:
            temporary.write_bytes(contents)
            temporary.replace(path)
        finally:
            # Closing would not do, if another thread has forked meanwhile.
            janitor.communicate(b"\n")
