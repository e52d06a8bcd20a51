# SPDX-License-Identifier: MIT
"""The compiler, as a process of its own: Ctrl-C ends it at once, and its memory goes with it."""

import contextlib
import hashlib
import io
import json
import os
import re
import shlex
import signal
import subprocess
import threading
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import _cache
from ._library import PREFIX, CompileError
from ._tensor import Array

COMMAND = PREFIX / "bin/vneuron"
# Everything travels through pipes, which need no room on any disk and leave nothing behind.
STDIN, STDOUT = "/dev/fd/0", "/dev/fd/1"
# The end of a refusal that freezing would cure. Its names are quoted for a shell.
FREEZE_ONE = re.compile(r" --const (\$'(?:[^'\\]|\\.)*'|(?:[^' =$\\]|'[^']*'|\\')*)=FILE\.npy")
FREEZE_ALL = re.compile(rf" with((?:{FREEZE_ONE.pattern})+)$")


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


def vneuron(*arguments: str | Path, stdin: bytes = b"") -> bytes:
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
    message = complaint.decode().strip().split("\n")[-1].removeprefix("vneuron: ")
    raise CompileError(message.removesuffix(f"; see 'vneuron {arguments[0]} --help'"))


def unquoted(word: str) -> str:
    if not word.startswith("$'"):
        return shlex.split(word)[0] if word else ""
    return os.fsdecode(word[2:-1].encode().decode("unicode_escape").encode("latin-1"))


def in_terms_of_constants(message: str, frozen: Sequence[str]) -> str:
    """A caller has no --const, and has never seen the archive that its constants went into."""
    if STDIN in message:
        blamed = [f"constants[{name!r}]" for name in frozen if f" '{name}'" in message]
        before, _, after = message.partition(STDIN)
        after = re.sub(r"^: array '.*'(?=: it )|, or name each array .*", "", after)
        return before + (blamed[0] if blamed else "constants") + after.replace("; save ", "; pass ")
    advice = FREEZE_ALL.search(message)
    if not advice:
        return message
    names = [unquoted(word) for word in FREEZE_ONE.findall(advice[1])]
    items = ", ".join(f"{name!r}: ..." for name in [*frozen, *names])
    return f"{message[: advice.start()]} with constants={{{items}}} in Model(), not in the call"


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
        interface = json.loads(vneuron("inspect", "--interface", path))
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
        constants = archive_of(self.constants) if self.constants else b""
        try:
            answer = vneuron("compile", self.path, *options, stdin=constants)
        except CompileError as error:
            raise CompileError(in_terms_of_constants(str(error), list(self.constants))) from None
        self.check_unchanged()

        # The report follows the model.
        end = answer.rindex(b'{"external_data"')
        vneff, data_files = answer[:end], json.loads(answer[end:])["external_data"]
        cache.add(self.entry(key, data_files), vneff)
        cache.add(f"{key}.json", json.dumps(data_files).encode())
        return vneff
