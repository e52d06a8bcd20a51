# SPDX-License-Identifier: MIT
"""The commands that pip puts on the PATH. Each becomes the program of its name in the package."""

import os
import signal
import sys
from pathlib import Path

from ._library import PREFIX


def main() -> None:
    # Python ignores these two, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PREFIX / "bin" / Path(sys.argv[0]).name, sys.argv)
