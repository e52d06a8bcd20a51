# SPDX-License-Identifier: MIT
"""The compiler, as a process of its own: Ctrl-C ends it at once, and its memory goes with it."""

from __future__ import annotations

import contextlib
import json
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ._constants import STDIN, Constants
from ._library import PREFIX, CompileError

COMMAND = PREFIX / "bin/vneuron"


class OutputError(CompileError):
    """The model compiles, but cannot be written where it was to go."""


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


def vneuron(*arguments: str | Path, constants: Constants, files: Sequence[BinaryIO] = ()) -> bytes:
    """Gives its standard output. It has the descriptors of `files` too."""
    with contextlib.ExitStack() as cleanup:
        with interrupts_deferred():
            process = subprocess.Popen(
                [COMMAND, *arguments, *constants.options, "--json"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[file.fileno() for file in files],
            )
            cleanup.enter_context(process)
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
        answer, complaint = process.communicate(constants.archive)
    if process.returncode == 0:
        return answer
    if process.returncode < 0:
        raise CompileError(
            f"signal {-process.returncode} ended the compiler; it may have run out of memory"
        )
    try:
        failure = json.loads(answer)["error"]
    except ValueError:
        # It did not get as far as a report.
        raise CompileError(complaint.decode(errors="backslashreplace").strip()) from None
    if failure["kind"] == "output":
        raise OutputError(failure["message"])
    raise CompileError(advice_on(failure, constants))


def advice_on(failure: Mapping[str, Any], constants: Constants) -> str:
    """A caller has no --const, and has never seen the archive that its constants went into."""
    kind, message = failure["kind"], str(failure["message"])
    if kind == "freeze":
        count = len(failure["inputs"])
        items = ", ".join(f"{name!r}: ..." for name in [*constants.shapes, *failure["inputs"]])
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
    if failure["constant"] in constants.numeric:
        return f"{subject}: {message}"
    return f"{subject}: {message}; pass an array of numbers"
