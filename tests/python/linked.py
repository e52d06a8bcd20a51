# SPDX-License-Identifier: MIT
"""Running the Python package without building a wheel, and in hard places."""

import shutil
import sys

from support import PLAIN, PREFIX, TOP, run

MISHAPS = PLAIN / "tests/lib/mishaps.so"


def link_package(folder, source=TOP, prefix=PREFIX):
    """Puts the package of one tree into a folder, on the programs and libraries of any prefix."""
    package = shutil.copytree(source / "userspace/python/vneuron", folder / "vneuron")
    for part in ("bin", "lib"):
        (package / part).symlink_to(prefix / part)
    return {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}


def python(code, *, within=(), **options):
    """`within` is a command that runs the rest of its arguments."""
    preamble = "import numpy as np, vneuron\n"
    return run(*within, sys.executable, "-c", preamble + code, **options)


def after_mounting(script):
    """For `within`: a mount namespace, in which this shell script has run."""
    return ("unshare", "--mount", "sh", "-ec", f'{script}\nexec "$@"', "sh")
