# SPDX-License-Identifier: MIT
"""A line on the terminal that shows that a long trace is at work."""

import sys
import threading
import time

QUIET_SECONDS = 1.0
ERASE = "\r\x1b[K"


class Progress:
    def __init__(self, name: str) -> None:
        self.name, self.activity = name, "running it"
        # The exporter will be given another meanwhile.
        self.terminal = sys.stderr
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.show, daemon=True)

    def __enter__(self) -> "Progress":
        if self.terminal and self.terminal.isatty():
            self.thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.done.set()
        if self.thread.is_alive():
            self.thread.join()

    def show(self) -> None:
        start, is_shown = time.monotonic(), False
        while not self.done.wait(QUIET_SECONDS):
            line = f"tracing {self.name}: {self.activity} ({time.monotonic() - start:.0f} s)"
            print(ERASE + line, end="", file=self.terminal, flush=True)
            is_shown = True
        if is_shown:
            print(ERASE, end="", file=self.terminal, flush=True)
