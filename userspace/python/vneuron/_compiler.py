# SPDX-License-Identifier: MIT
"""The compiler, as a process of its own: Ctrl-C ends it at once, and its memory goes with it."""

import contextlib
import hashlib
import io
import json
import signal
import subprocess
import threading
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _cache
from ._library import PREFIX, CompileError
from ._tensor import Array

COMMAND = PREFIX / "bin/vneuron"
# Everything travels through pipes, which need no room on any disk and leave nothing behind.
STDIN, STDOUT = "/dev/fd/0", "/dev/fd/1"


@dataclass(frozen=True)
class Port:
    """An input as the model declares it. A size is a number, a name, or None if it is open."""

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Ctrl-C in the middle of Popen() would lose the child's id, and leave it running."""
    usual = signal.default_int_handler
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return
    caught: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if caught:
            raise KeyboardInterrupt


def vneuron(*arguments: str | Path, constants: Mapping[str, Array]) -> bytes:
    stdin = archive_of(constants) if constants else b""
    with contextlib.ExitStack() as cleanup:
        with interrupts_deferred():
            pipe = subprocess.PIPE
            process = subprocess.Popen([COMMAND, *arguments], stdin=pipe, stdout=pipe, stderr=pipe)
            cleanup.enter_context(process)
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
        answer, complaint = process.communicate(stdin)
    if process.returncode == 0:
        return answer
    if process.returncode < 0:
        raise CompileError(
            f"signal {-process.returncode} ended the compiler; it may have run out of memory"
        )
    try:
        failure = json.loads(answer.splitlines()[-1])["error"]
    except (IndexError, ValueError):
        # It did not get as far as a report.
        raise CompileError(complaint.decode(errors="backslashreplace").strip()) from None
    raise CompileError(advice_on(failure, constants))


def advice_on(failure: Mapping[str, Any], constants: Mapping[str, Array]) -> str:
    """A caller has no --const, and has never seen the archive that its constants went into."""
    kind, message = failure["kind"], str(failure["message"])
    if kind == "freeze":
        count = len(failure["inputs"])
        items = ", ".join(f"{name!r}: ..." for name in [*constants, *failure["inputs"]])
        remedy = "make it a constant of the model, or freeze it"
        if count > 1:
            remedy = (
                f"{count} inputs decide shapes or branches, so make them constants of the model, "
                "or freeze them"
            )
        return f"{message}; {remedy} with constants={{{items}}} in Model(), not in the call"
    if "constant" not in failure:
        return message.replace(STDIN, "constants")
    subject = f"constants[{failure['constant']!r}]"
    if kind == "constant_type":
        return f"{subject} {message}; pass array.astype(numpy.{failure['dtype']})"
    if kind == "constant_value":
        return f"{subject} {message}"
    if constants[failure["constant"]].dtype.kind in "biufc":
        return f"{subject}: {message}"
    return f"{subject}: {message}; pass an array of numbers"


def archive_of(arrays: Mapping[str, Array]) -> bytes:
    """As numpy.savez() makes it, but for any names."""
    memory = io.BytesIO()
    with zipfile.ZipFile(memory, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return memory.getvalue()


def stamp(path: Path) -> tuple[int, ...] | None:
    """Differs once a file has been written or replaced. Reading it all would take too long."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class Source:
    """A model's file, and all that decides how it compiles but the shapes."""

    def __init__(self, path: Path, options: Sequence[str]) -> None:
        self.path, self.options, self.stamp = path, options, stamp(path)
        self.constants: Mapping[str, Array] = {}
        interface = json.loads(vneuron("inspect", "--interface", "--json", path, constants={}))
        self.is_compiled: bool = interface["compiled"]
        self.outputs = tuple(port["name"] for port in interface["outputs"])
        self.inputs = tuple(
            Port(
                port["name"], port["dtype"], None if port["shape"] is None else tuple(port["shape"])
            )
            for port in interface["inputs"]
        )

    def check_unchanged(self) -> None:
        if stamp(self.path) != self.stamp:
            raise CompileError(
                f"{str(self.path)!r} has changed since it was opened; make a new Model"
            )

    def compiled(self, shapes: Mapping[str, tuple[int, ...]], *, anew: bool = False) -> bytes:
        self.check_unchanged()
        if self.is_compiled:
            return self.path.read_bytes()
        constants = [
            (name, x.dtype.str, x.shape, x.tobytes()) for name, x in self.constants.items()
        ]
        key = digest(stamp(COMMAND), self.path.parent, self.stamp, self.options, constants, shapes)
        cache = _cache.Cache()
        if not anew and (vneff := self.look_up(cache, key)):
            return vneff
        with cache.turn(key):
            return (not anew and self.look_up(cache, key)) or self.compile(cache, key, shapes)

    def entry(self, key: str, data_files: Sequence[str]) -> str:
        return digest(key, [stamp(self.path.parent / name) for name in data_files]) + ".vneff"

    def look_up(self, cache: _cache.Cache, key: str) -> bytes | None:
        """Which files of external data matter is known only from an earlier compilation."""
        try:
            return cache.read(self.entry(key, json.loads(cache.read(f"{key}.json") or "")))
        except ValueError:
            return None

    def compile(
        self, cache: _cache.Cache, key: str, shapes: Mapping[str, tuple[int, ...]]
    ) -> bytes:
        options = ["-o", STDOUT, "--json", *self.options]
        for name, shape in shapes.items():
            options.append(f"--shape={name}={'x'.join(map(str, shape)) or 'scalar'}")
        # To the command, an archive with only this array is one that has no names.
        if list(self.constants) == ["arr_0"]:
            options.append(f"--const=arr_0={STDIN}")
        elif self.constants:
            options.append(f"--const={STDIN}")
        answer = vneuron("compile", self.path, *options, constants=self.constants)
        self.check_unchanged()

        # The report follows the model.
        end = answer.rindex(b'{"external_data"')
        vneff, data_files = answer[:end], json.loads(answer[end:])["external_data"]
        cache.add(self.entry(key, data_files), vneff)
        cache.add(f"{key}.json", json.dumps(data_files).encode())
        return vneff
