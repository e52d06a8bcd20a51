# SPDX-License-Identifier: MIT
"""Where things are, and running commands."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
# scripts/test builds these three: plain with the C suites, the same under ASan and
# UBSan, and an installation of the first.
BUILD = Path(os.environ.get("VNEURON_TEST_BUILD", TOP / "build"))
PLAIN = BUILD / "test"
SANITIZED = BUILD / "sanitize"
PREFIX = BUILD / "prefix"
ARM64 = BUILD / "arm64"
CACHE = Path(
    os.environ.get("VNEURON_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "vneuron")
)

VERSION = (TOP / "VERSION").read_text().strip()
VNEURON = PREFIX / "bin/vneuron"
SANITIZED_TOOLS = SANITIZED / "userspace/tools"
SANITIZED_VNEURON = SANITIZED_TOOLS / "vneuron"
VM = TOP / "scripts/vm"
DEMO_MODEL = TOP / "userspace/examples/fashion.onnx"
# With gcc-12-multilib. The package that adds asm/ to it conflicts with the compiler for arm64.
M32 = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]


def only_full(*values, **options):
    """A set of parameters that only scripts/test --full includes."""
    return pytest.param(*values, marks=pytest.mark.full, **options)


def slow(*values, **options):
    """A set of parameters that scripts/test --quick leaves out."""
    return pytest.param(*values, marks=pytest.mark.slow, **options)


def run(*command, check=True, env=None, timeout=600, **options):
    """Runs a command with extra environment, and fails with its output unless told not to check."""
    result = subprocess.run(
        [str(word) for word in command],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        errors="backslashreplace",
        timeout=timeout,
        check=False,
        **options,
    )
    if check:
        assert result.returncode == 0, f"exit {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def eventually(function, seconds=60):
    """The first true value that it gives. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := function()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def assert_suites_passed(output, count=1):
    """Those of Check."""
    assert (
        len(re.findall(r"100%: Checks: [1-9]\d*, Failures: 0, Errors: 0", output, re.M)) == count
    ), output


def run_shell_library(script, *arguments):
    """Runs bash with the functions of scripts/lib, and gives what it prints."""
    prelude = (
        "set -euo pipefail; for l in common kernel arm64 portable; do . scripts/lib/$l.sh; done\n"
    )
    command = ["bash", "-c", prelude + script, "test", *arguments]
    return run(*command, cwd=TOP, timeout=3600).stdout.strip()


def need_packages(*packages):
    run_shell_library('need_packages "$@"', *packages)


def build_for_arm64(*targets):
    """Builds them under ARM64, and gives the folder of arm64's libraries."""
    script = """
        need_arm64
        [[ -f $1/build.ninja ]] || meson setup "$1" --cross-file "$arm64_root/meson.ini" \\
            -Dtests=true -Dwerror=true -Dmonitors=false -Ddaemon=false >&2
        ninja -C "$@" >&2
        echo "$arm64_root"
    """
    return Path(run_shell_library(script, ARM64, *targets))


def fetch_model(name):
    """The folder that holds a real model's model.onnx."""
    # Whatever cache the test has given the product.
    settings = {"VNEURON_CACHE": str(CACHE)}
    return Path(run(TOP / "scripts/fetch-models", name, env=settings, timeout=3600).stdout.strip())
