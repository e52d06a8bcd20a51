# SPDX-License-Identifier: MIT
"""The compiler, as a process of its own: Ctrl-C ends it at once, and its memory goes with it."""

from __future__ import annotations

import contextlib
import json
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ._constants import STDIN, Constants
from ._files import renumbered
from ._library import PREFIX, CompileError

COMMAND = PREFIX / "bin/vneuron"


class HostError(CompileError):
    """The fault is not the model's, and another try may succeed."""


class OutputError(HostError):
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


@contextlib.contextmanager
def started(
    arguments: Sequence[str | Path], constants: Constants, descriptors: Sequence[int], stderr: int
) -> Iterator[subprocess.Popen[bytes]]:
    with contextlib.ExitStack() as cleanup:
        with interrupts_deferred():
            process = subprocess.Popen(
                [COMMAND, *arguments, *constants.options, "--json"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                pass_fds=descriptors,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
        yield process


def check_ending(status: int, answer: bytes, complaint: bytes, constants: Constants) -> None:
    if status == 0:
        return
    if status < 0:
        raise HostError(f"signal {-status} ended the compiler; it may have run out of memory")
    try:
        failure = json.loads(answer)["error"]
    except ValueError:
        # It did not get as far as a report.
        raise CompileError(complaint.decode(errors="backslashreplace").strip()) from None
    if failure["kind"] == "output":
        raise OutputError(failure["message"])
    raise (HostError if failure["kind"] == "system" else CompileError)(
        advice_on(failure, constants)
    )


def vneuron(*arguments: str | Path, constants: Constants, files: Sequence[BinaryIO] = ()) -> bytes:
    """Gives its standard output. It has the descriptors of `files` too."""
    descriptors = [file.fileno() for file in files]
    with started(arguments, constants, descriptors, subprocess.PIPE) as process:
        answer, complaint = process.communicate(constants.archive)
    check_ending(process.returncode, answer, complaint, constants)
    return answer


def read_report(process: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
    """And the last line of text before it, as both come down one pipe, which cannot then fill."""
    complaint = b""
    for line in process.stdout or ():
        if line.startswith(b"{"):
            return line, complaint
        complaint = line
    return b"", complaint


def ask(channel: socket.socket, news: bytes, output: BinaryIO, lender: BinaryIO | None) -> None:
    """If the compiler has ended, its output says why."""
    with contextlib.suppress(ConnectionError):
        if lender:
            socket.send_fds(channel, [b"B"], [lender.fileno()])
        socket.send_fds(channel, [b"F", news], [output.fileno()])


class Compiler:
    """Compiles the parts of one call. After any but the last, its process stays for the next."""

    def __init__(self, constants: Constants) -> None:
        self.constants = constants
        self.cleanup = contextlib.ExitStack()
        self.waiting: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        # What that process has been told.
        self.arguments: Sequence[str | Path] = ()
        self.findings = b""

    def dismiss(self) -> None:
        """Once the call is over. Even a process that is ending takes some milliseconds to."""
        self.waiting = None
        self.cleanup.close()

    def compile(
        self,
        arguments: Sequence[str | Path],
        findings: bytes,
        output: BinaryIO,
        lender: BinaryIO | None,
    ) -> Any:
        """Gives the report."""
        if not (
            self.waiting and arguments == self.arguments and findings.startswith(self.findings)
        ):
            self.dismiss()
        news = findings[len(self.findings) :]
        self.arguments, self.findings = arguments, findings
        waiting, self.waiting = self.waiting, None
        with self.cleanup.pop_all() as cleanup:
            if waiting:
                process, channel = waiting
                ask(channel, news, output, lender)
            else:
                process, channel = self.start(cleanup, output, lender)
            answer, complaint = read_report(process)
            if not (answer.startswith(b'{"external_data"') and answer.endswith(b"\n")):
                check_ending(process.wait(), answer, complaint, self.constants)
            report, self.cleanup = json.loads(answer), cleanup.pop_all()
        if report.pop("stays", False):
            self.waiting = process, channel
        return report

    def start(
        self, cleanup: contextlib.ExitStack, output: BinaryIO, lender: BinaryIO | None
    ) -> tuple[subprocess.Popen[bytes], socket.socket]:
        channel, their_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        cleanup.enter_context(channel)
        with socket.socket(fileno=renumbered(their_end.detach())) as theirs:
            numbers = {"--stay=": theirs.fileno(), "--output=/dev/fd/": output.fileno()}
            numbers |= {"--borrow=/dev/fd/": lender.fileno()} if lender else {}
            options = [f"{option}{number}" for option, number in numbers.items()]
            arguments = [*self.arguments, f"--findings={self.findings.hex()}", *options]
            run = started(arguments, self.constants, [*numbers.values()], subprocess.STDOUT)
            process = cleanup.enter_context(run)
        assert process.stdin
        with contextlib.suppress(BrokenPipeError), process.stdin:
            process.stdin.write(self.constants.archive)
        return process, channel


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
