# SPDX-License-Identifier: MIT
"""scripts/vm itself: the guest tests mean something only if it reports faithfully."""

import os
import select
import shutil
import signal
import subprocess

import pytest

from support import TOP, VM, run

pytestmark = pytest.mark.system

PLANTED_MODULE = """
#include <linux/module.h>
#include <linux/slab.h>
void *lost;
static int __init plant(void) {{ {mistake}; return 0; }}
module_init(plant);
MODULE_DESCRIPTION("Makes a mistake when it is loaded");
MODULE_LICENSE("Dual MIT/GPL");
"""
WARNING = 'WARN(1, "a planted warning")'
# Many, since a stale pointer on some stack can hide one.
LEAK = "for (int i = 0; i < 32; i++) WRITE_ONCE(lost, kmalloc(64, GFP_KERNEL))"
USE_AFTER_FREE = "lost = kmalloc(8, GFP_KERNEL); kfree(lost); READ_ONCE(*(long *)lost)"
BUILD_MODULE = """
. "$1/scripts/lib/common.sh" && . "$1/scripts/lib/kernel.sh" && need_kernel "$2" &&
make -C "$kernel_headers" M="$PWD" modules
"""


def test_arguments_streams_folder_and_status_pass_through(tmp_path):
    words = ["two words", "", "$HOME", "*", 'it\'s "so"', "a\nb", "--", "\\", "é=1"]
    shared = tmp_path / "odd, name"
    shared.mkdir()
    script = """
        printf '[%s]' "$@"; pwd >/dev/stderr
        echo kept >kept; echo lost >../lost
        sleep 9999 &
        exit 42
    """
    command = ["sh", "-c", script, "sh", *words]
    result = run(VM, "--share", ".", "--", *command, cwd=shared, check=False, timeout=1800)
    assert result.returncode == 42, result.stderr
    assert result.stdout == "".join(f"[{word}]" for word in words)
    assert result.stderr.endswith(f"{shared}\n")
    assert (shared / "kept").read_text() == "kept\n"
    assert not (tmp_path / "lost").exists()


@pytest.mark.parametrize(
    ("kernel", "mistake", "report"),
    [
        pytest.param("6.12", WARNING, "a planted warning", id="warning"),
        pytest.param("debug", LEAK, "unreferenced object", id="leak", marks=pytest.mark.full),
        pytest.param("debug", USE_AFTER_FREE, "KASAN", id="freed", marks=pytest.mark.full),
    ],
)
def test_a_kernel_report_fails_a_command_that_succeeded(tmp_path, kernel, mistake, report):
    (tmp_path / "planted.c").write_text(PLANTED_MODULE.format(mistake=mistake))
    (tmp_path / "Kbuild").write_text("obj-m := planted.o\n")
    run("bash", "-c", BUILD_MODULE, "bash", TOP, kernel, cwd=tmp_path, timeout=3600)
    command = ["sh", "-c", "/sbin/insmod planted.ko && echo loaded"]
    result = run(VM, "--kernel", kernel, "--", *command, cwd=tmp_path, check=False, timeout=1800)
    assert (result.returncode, result.stdout) == (125, "loaded\n"), result.stderr
    assert report in result.stderr
    assert "kernel warned" in result.stderr


def test_the_guest_does_not_outlive_a_killed_script(tmp_path):
    command = [VM, "--", "sh", "-c", "echo up; exec sleep 9999"]
    # A killed script cannot remove its files.
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as vm:
        assert vm.stdout.readline() == b"up\n"
        qemu = os.pidfd_open(int(run("pgrep", "--parent", vm.pid, "qemu").stdout))
        vm.kill()
    has_ended = select.select([qemu], [], [], 60)[0]
    if not has_ended:
        signal.pidfd_send_signal(qemu, signal.SIGKILL)
    os.close(qemu)
    assert has_ended


CRASHES_ONCE = """#!/bin/sh
mkdir crashed 2>/dev/null || exec {qemu} "$@"
for word; do
    case $word in
    file:*) echo "Oops: int3: 0000 Modules linked in: {module}" >"${{word#file:}}" ;;
    esac
done
"""


@pytest.mark.full
@pytest.mark.parametrize(("module", "status"), [("drm", 0), ("vneuron", 125)])
def test_a_boot_is_repeated_only_if_it_crashed_without_the_module(tmp_path, module, status):
    qemu = tmp_path / "qemu-system-x86_64"
    qemu.write_text(CRASHES_ONCE.format(qemu=shutil.which(qemu.name), module=module))
    qemu.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = run(VM, "--", "true", cwd=tmp_path, env=path, check=False)
    assert result.returncode == status, result.stderr


@pytest.mark.full
def test_shell_survives_ctrl_c_and_passes_on_its_status():
    terminal, far_end = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], far_end)
    vm = subprocess.Popen(["timeout", "600", "setsid", "--ctty", "--wait", VM], **streams)
    os.close(far_end)
    for prompt, keys in [
        (b"# ", b"sh -c 'echo $((6 * 7))nd; exec sleep 9999'\n"),
        (b"42nd", b"\x03"),
        (b"# ", b"exit $(($? - 100))\n"),
    ]:
        screen = b""
        while prompt not in screen:
            screen += os.read(terminal, 4096)
        os.write(terminal, keys)
    assert vm.wait() == 128 + signal.SIGINT - 100
    os.close(terminal)


@pytest.mark.full
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--timeout", "1", "--", "sleep", "9999"], 124, "raise --timeout"),
        (["--timeout", "2", "--", "sleep", "9999"], 124, "nanosleep: sleep 9999"),
        (["--profile", "inf9.tiny", "--", "true"], 125, "choose from inf1.xlarge"),
        (["--", "sh", "-c", "echo c >/proc/sysrq-trigger"], 125, "Kernel panic"),
        (["--", "no-such-command"], 127, "not found"),
    ],
    ids=["timeout", "threads", "profile", "panic", "command"],
)
def test_failure_in_the_guest_is_reported(arguments, status, message):
    result = run(VM, *arguments, check=False, timeout=1800)
    assert result.returncode == status, result.stderr
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--kernel", "5.4", "--", "true"], "choose 6.1, 6.12 or debug"),
        (["--kernel"], "needs a value"),
        (["true"], "put -- before the command"),
        (["--timeout", "soon", "--", "true"], "number of seconds"),
        (["--share", "/no/such/folder", "--", "true"], "there is no folder"),
        ([], "needs a terminal"),
    ],
)
def test_bad_usage_is_refused(arguments, message):
    result = run(VM, *arguments, check=False, input="")
    assert result.returncode == 1
    assert message in result.stderr
