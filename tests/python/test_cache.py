# SPDX-License-Identifier: MIT
"""Python gives its answers whatever becomes of the disk under its cache."""

import fcntl
import os
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.helper import make_node

from command import port, save_model
from linked import MISHAPS, after_mounting, link_package, python

# A megabyte of weights, and as much of a constant.
W = np.arange(1 << 18, dtype=np.float32)
NODES = [make_node("Mul", "xw", "p"), make_node("Add", "pc", "y")]
CALL = """
w = np.arange(1 << 18, dtype="f")
print(np.array_equal(vneuron.Model("m.onnx", constants={"c": w})([3.0]), 4 * w))
"""
LIST = """
import pathlib
print([p for p in pathlib.Path("disk/cache").rglob("*.*") if p.suffix not in (".lock", ".json")])
"""
FILL = "cat /dev/zero >disk/filler 2>/dev/null || true"
DISKS = {
    "too small": "mount -t tmpfs -o size=256k none disk",
    "too small, like NFS": "mount -t tmpfs -o size=256k none disk\n"
    f"export LD_PRELOAD='{MISHAPS}' MISHAP_NO_TMPFILE=1",
    "full": f"mount -t tmpfs -o size=4m none disk; {FILL}",
    "no inode for the folder": "mount -t tmpfs -o nr_inodes=1 none disk",
    "no inode for the lock": "mount -t tmpfs -o nr_inodes=3 none disk",
    "no inode for the entry": "mount -t tmpfs -o nr_inodes=4 none disk",
    "read-only": "mount -t tmpfs -o ro none disk",
    "a limit on sizes": "ulimit -f 1024",
}
# Or Python would go on from a full TMPDIR to /tmp.
NO_OTHER_TMPDIR = "import tempfile; tempfile.tempdir = 'disk'\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, private_machine):
    monkeypatch.chdir(tmp_path)
    Path("disk").mkdir()
    for name, value in link_package(tmp_path / "site").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("VNEURON_CACHE", "disk/cache")
    inputs = [port("x", [1]), port("c", W.shape)]
    save_model("m.onnx", NODES, inputs, "y", [numpy_helper.from_array(W, "w")])


def entries():
    return list(Path("disk/cache/compiled").glob("*.vneff"))


@pytest.mark.parametrize("disk", DISKS)
def test_it_runs_uncached_with_no_room_in_the_cache_or_tmpdir(disk):
    result = python(NO_OTHER_TMPDIR + CALL + LIST, within=after_mounting(DISKS[disk]))
    assert (result.stdout, result.stderr) == ("True\n[]\n", "")


@pytest.mark.parametrize("disk", DISKS)
def test_and_so_do_further_shapes(disk):
    code = """
w = np.arange(1 << 18, dtype="f")
model = vneuron.Model("m.onnx", constants={"c": w})
print(all((model(np.full((n, 1), 3.0)) == 4 * w).all() for n in (1, 2, 3, 1)))
"""
    inputs = [port("x", ["n", 1]), port("c", W.shape)]
    save_model("m.onnx", NODES, inputs, "y", [numpy_helper.from_array(W, "w")])
    result = python(NO_OTHER_TMPDIR + code, within=after_mounting(DISKS[disk]))
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_a_read_only_cache_is_still_read():
    python(CALL)
    no_compiler = "vneuron._compiler.Source.compile = None\n"
    within = after_mounting("mount --bind -o ro disk disk")
    assert python(no_compiler + CALL, within=within).stdout == "True\n"


def test_the_cache_is_deleted_while_the_compiler_runs():
    code = """
import shutil, sys

def delete(event, arguments):
    if event == "subprocess.Popen" and "compile" in arguments[1]:
        shutil.rmtree("disk/cache")

sys.addaudithook(delete)
"""
    assert (python(code + CALL).stdout, entries()) == ("True\n", [])
    assert (python(CALL).stdout, len(entries())) == ("True\n", 1)


def test_a_holder_that_never_gives_up_its_lock_is_passed_by():
    Path("disk/cache/compiled").mkdir(parents=True)
    with ExitStack() as locks:
        for number in range(256):
            lock = locks.enter_context(open(f"disk/cache/compiled/{number:02x}.lock", "w"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        result = python("vneuron._cache.PATIENCE_SECONDS = 0.1" + CALL, timeout=60)
    assert (result.stdout, len(entries())) == ("True\n", 1)


def test_temporaries_that_outlived_a_crash_are_removed():
    folder = Path("disk/cache/compiled")
    (folder / "folder.tmp").mkdir(parents=True)
    for name in ("folder.tmp/model.vneff", "file.tmp", "in-use.tmp"):
        (folder / name).touch()
    for name in ("folder.tmp", "file.tmp"):
        os.utime(folder / name, (0, 0))
    python(CALL)
    assert [path.name for path in folder.glob("*.tmp")] == ["in-use.tmp"]
