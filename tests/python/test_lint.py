# SPDX-License-Identifier: MIT
"""Formatters, linters, and the module's build with every warning on."""

import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import support
from support import BUILD, PLAIN, PREFIX, TOP, run_shell_library

# At the lowest priority, the linters take as long as the other tests let them.
run = partial(support.run, timeout=None)
CPUS = len(os.sched_getaffinity(0))
NOT_IN_THE_X86_MODULE = {
    "driver/chip/kernels/avx512.c",
    "driver/chip/kernels/neon.c",
    "driver/fpu_arm64.c",
    "driver/probes.c",
}


def sources(*patterns):
    """The project's files, committed or not, that match any pattern."""
    listing = run(
        *("git", "-c", f"safe.directory={TOP}", "ls-files", "-z"),
        *("--cached", "--others", "--exclude-standard", "--", *patterns),
        cwd=TOP,
    )
    files = sorted({name for name in listing.stdout.split("\0") if (TOP / name).is_file()})
    assert files
    return files


def scripts_for(interpreter):
    """Files whose first line names an interpreter that matches."""
    shebang = re.compile(rb"#!.*\b" + interpreter + rb"\b")
    return [name for name in sources() if shebang.match((TOP / name).read_bytes()[:80])]


def python_files():
    return sorted({*sources("*.py"), *scripts_for(rb"python3?")})


def test_clang_format():
    run("clang-format", "--dry-run", "--Werror", *sources("*.c", "*.h", "*.cc", "*.cpp"), cwd=TOP)


def test_clang_tidy():
    commands = json.loads((PLAIN / "compile_commands.json").read_text())
    compiled = {Path(entry["directory"], entry["file"]).resolve() for entry in commands}
    # The module's Linux side is left to sparse, and generated code is not among the sources.
    files = [name for name in sources("*.c") if TOP / name in compiled or "/examples/" in name]
    assert "driver/chip/kernels/avx2.c" in files

    def tidy(name):
        flags = ("-p", PLAIN) if TOP / name in compiled else ("--", f"-I{PREFIX}/include")
        return run("clang-tidy", "--quiet", name, *flags, check=False, cwd=TOP)

    with ThreadPoolExecutor(CPUS) as pool:
        failures = [result for result in pool.map(tidy, files) if result.returncode]
    if failures:
        pytest.fail("".join(result.stdout or result.stderr for result in failures), pytrace=False)


def test_shellcheck():
    files = sorted({*sources("*.sh", "dkms.conf"), *scripts_for(rb"(ba)?sh")})
    assert "scripts/test" in files
    run("shellcheck", "--external-sources", *files, cwd=TOP)


def test_ruff_check():
    run(sys.executable, "-m", "ruff", "check", *python_files(), cwd=TOP)


def test_ruff_format():
    run(sys.executable, "-m", "ruff", "format", "--diff", *python_files(), cwd=TOP)


def test_mypy():
    files = [name for name in python_files() if not name.startswith("tests/python/")]
    options = ("--scripts-are-modules", "--cache-dir", BUILD / "mypy")
    run(sys.executable, "-m", "mypy", *options, *files, cwd=TOP)


def kernel_headers(series):
    return Path(run_shell_library('need_kernel "$1" && echo "$kernel_headers"', series))


@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_module_builds_without_warnings(series, tmp_path):
    headers = kernel_headers(series)
    result = run(
        *("make", f"-j{CPUS}", "module", f"BUILD={tmp_path}", f"KDIR={headers}", "W=1", "C=2"),
        # Or kbuild remarks that the headers come without a vmlinux to take types from.
        "CONFIG_DEBUG_INFO_BTF_MODULES=",
        cwd=TOP,
    )
    assert result.stderr == ""

    checked = set(re.findall(r"^\s*CHECK\s.*?/(driver/\S+\.c)$", result.stdout, re.MULTILINE))
    assert checked == set(sources("driver/*.c")) - NOT_IN_THE_X86_MODULE
