# SPDX-License-Identifier: MIT
"""Formatters, linters, the layers, and the module's size and its build with every warning on."""

import ast
import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
import tomllib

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
MAX_MODULE_LINES = 12_000
# From the top down. A folder may include from its own row and from those below.
LAYERS = [
    ["userspace/tools", "userspace/daemon", "userspace/kubernetes", "userspace/python"],
    ["userspace/libnrt", "userspace/protocol"],
    ["userspace/rpc"],
    ["userspace/compiler"],
    ["userspace/libvneuron"],
    ["userspace/collectives"],
    ["userspace/model"],
    ["userspace/common", "userspace/host"],
    ["driver"],
    ["uapi"],
]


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


@pytest.mark.system
def test_clang_format():
    run("clang-format", "--dry-run", "--Werror", *sources("*.c", "*.h", "*.cc", "*.cpp"), cwd=TOP)


@pytest.mark.system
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


@pytest.mark.system
def test_shellcheck():
    files = sorted({*sources("*.sh", "dkms.conf"), *scripts_for(rb"(ba)?sh")})
    assert "scripts/test" in files
    run("shellcheck", "--external-sources", *files, cwd=TOP)


@pytest.mark.system
def test_ruff_check():
    run(sys.executable, "-m", "ruff", "check", *python_files(), cwd=TOP)


@pytest.mark.system
def test_ruff_format():
    run(sys.executable, "-m", "ruff", "format", "--diff", *python_files(), cwd=TOP)


@pytest.mark.system
def test_mypy():
    untyped = ("tests/python/", "tests/torch/")
    files = [name for name in python_files() if not name.startswith(untyped)]
    options = ("--scripts-are-modules", "--cache-dir", BUILD / "mypy")
    run(sys.executable, "-m", "mypy", *options, *files, cwd=TOP)


def files_for_python_3_9():
    settings = tomllib.loads((TOP / "pyproject.toml").read_text())
    assert settings["project"]["requires-python"] == ">=3.9"
    return sources(*settings["tool"]["ruff"]["per-file-target-version"])


@pytest.mark.system
def test_vermin():
    """Ruff holds the syntax and the annotations to 3.9, and this the standard library."""
    vermin = [sys.executable, "-c", "import vermin; vermin.main()", "--no-tips", "--violations"]
    run(*vermin, "--target=3.9-", *files_for_python_3_9(), cwd=TOP)


def test_no_union_of_types_is_evaluated():
    """Neither linter sees an `A | B` in an alias or in isinstance(), where 3.9 would fail."""
    for name in files_for_python_3_9():
        module = ast.parse((TOP / name).read_text())
        aliases = [node for node in module.body if isinstance(node, ast.Assign)]
        calls = [node for node in ast.walk(module) if isinstance(node, ast.Call)]
        checks = [call for call in calls if ast.unparse(call.func) in ("isinstance", "issubclass")]
        for node in aliases + checks:
            is_union = any(isinstance(part, ast.BitOr) for part in ast.walk(node))
            assert not is_union, f"{name}:{node.lineno}: use typing.Union, or a tuple"


def includes_of(name):
    """The project's files that it includes, found as the compiler would, whatever the #ifs say."""
    folders = [Path(name).parent, "userspace", "driver", "uapi"]
    found = set()
    for header in re.findall(r'^#\s*include ["<](.+)[">]', (TOP / name).read_text(), re.MULTILINE):
        paths = [os.path.normpath(Path(folder, header)) for folder in folders]
        found.update([path for path in paths if (TOP / path).is_file()][:1])
    return found


def test_no_include_points_up():
    depth = {f"{folder}/": row for row, folders in enumerate(LAYERS) for folder in folders}

    def depth_of(name):
        return next(row for folder, row in depth.items() if name.startswith(folder))

    upward = [
        f"{name} includes {header}"
        for name in sources(*(f"{folder}*.[ch]" for folder in depth))
        for header in includes_of(name)
        if depth_of(header) < depth_of(name)
    ]
    assert not upward


def chip_symbols():
    """What the object of each of the chip's sources defines, and what it needs."""
    defined, needed = {}, {}
    for entry in json.loads((PLAIN / "compile_commands.json").read_text()):
        source = Path(entry["directory"], entry["file"]).resolve()
        if not source.is_relative_to(TOP / "driver/chip"):
            continue
        unit = str(source.relative_to(TOP).with_suffix(""))
        listing = run("nm", "--extern-only", "--portability", PLAIN / entry["output"]).stdout
        symbols = [line.split()[:2] for line in listing.splitlines()]
        defined[unit] = {symbol for symbol, kind in symbols if kind != "U"}
        needed[unit] = {symbol for symbol, kind in symbols if kind == "U"}
    return defined, needed


def test_the_chip_has_no_cycle():
    defined, needed = chip_symbols()
    uses = {unit: {other for other in defined if defined[other] & needed[unit]} for unit in needed}
    assert "driver/chip/ops/step" in uses["driver/chip/job"]
    # Includes count too, with a source and its header as one. Not so in the subfolders, where a
    # header describes a table of functions that its source gathers from those who include it.
    for name in sources(":(glob)driver/chip/*.[ch]"):
        uses.setdefault(name[:-2], set()).update({h[:-2] for h in includes_of(name)} - {name[:-2]})
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        pytest.fail("a cycle: " + " uses ".join(reversed(error.args[1])), pytrace=False)


def test_the_module_stays_small():
    """Counts every line, blank or not, of the sources that are compiled into the module for x86-64
    and of each file of ours that they include, the uAPI's too. The kernel's headers do not count.
    """
    files, pending = set(), set(sources("driver/*.c")) - NOT_IN_THE_X86_MODULE
    while pending:
        files |= pending
        pending = set().union(*map(includes_of, pending)) - files
    assert {"driver/vneuron_host.h", "uapi/vneuron_accel.h"} <= files
    assert sum((TOP / name).read_text().count("\n") for name in files) <= MAX_MODULE_LINES


def kernel_headers(series):
    return Path(run_shell_library('need_kernel "$1" && echo "$kernel_headers"', series))


@pytest.mark.system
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
