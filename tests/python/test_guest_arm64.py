# SPDX-License-Identifier: MIT
"""The module for arm64: built with every warning on, and run in a guest of that kind."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from graphs import check, every_kernel
from support import (
    ARM64,
    TOP,
    VNEURON,
    assert_suites_passed,
    build_for_arm64,
    need_packages,
    run,
    run_shell_library,
)

pytestmark = pytest.mark.full

PROGRAMS = [
    "tests/device/device-suite",
    "tests/device/module-suite",
    "userspace/tools/vneuron",
    "userspace/libvneuron/libvneuron.so.1",
]
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc && mount -t sysfs sysfs /sys && mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
export VNEURON_BACKEND=kernel
for module in /modules/*; do insmod $module; done
insmod /vneuron.ko profile=inf1.6xlarge exec_timeout=1800
/device-suite
/module-suite
/vneuron run m.vneff -i input0.npy -o y.npy && sha256sum y.npy
rmmod vneuron && echo taint $(cat /proc/sys/kernel/tainted)
poweroff -f
"""


def pack_initramfs(root, kernel, release):
    libraries = build_for_arm64(*PROGRAMS)
    for name in ("bin", "dev", "lib", "modules", "proc", "sys", "tmp"):
        (root / name).mkdir()
    shutil.copy(libraries / "bin/busybox", root / "bin")
    for name in PROGRAMS:
        shutil.copy(ARM64 / name, root / "lib" if ".so" in name else root)
    folders = [Path("/usr/aarch64-linux-gnu/lib"), *libraries.glob("**/lib/aarch64-linux-gnu")]
    run("cp", "-d", *(file for folder in folders for file in folder.glob("*.so.*")), root / "lib")

    needed = run("/sbin/modprobe", "-d", kernel, "-S", release, "--show-depends", "drm").stdout
    for order, file in enumerate(re.findall(r"^insmod (\S+)", needed, re.M)):
        run("sh", "-c", 'xz -dcf "$0" >"$1"', file, root / f"modules/{order}.ko")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    run("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs", cwd=root)


@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_it_passes_its_suites_and_gives_the_same_bytes(series, tmp_path):
    need_packages("qemu-system-arm", "cpio")
    script = 'need_arm64; need_arm64_kernel "$1"; echo "$kernel_headers"'
    headers = Path(run_shell_library(script, series))
    kernel, release = headers.parents[2], headers.name.removeprefix("linux-headers-")
    build = run(
        *("make", "-s", "-j2", "module", f"BUILD={tmp_path}", f"KDIR={headers}", "W=1"),
        *("ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-", "CONFIG_DEBUG_INFO_BTF_MODULES="),
        cwd=TOP,
    )
    assert build.stderr == ""

    root = tmp_path / "root"
    root.mkdir()
    shutil.copy(tmp_path / "module" / headers.name / "vneuron.ko", root)
    run(VNEURON, "compile", check(root, every_kernel, opset=20), "-o", root / "m.vneff")
    run(VNEURON, "run", "m.vneff", "-i", "input0.npy", "-o", "../y.npy", cwd=root)
    assert np.ptp(np.load(tmp_path / "y.npy")) > 0
    pack_initramfs(root, kernel, release)

    console = run(
        *("qemu-system-aarch64", "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot"),
        *("-machine", "virt", "-cpu", "cortex-a72", "-smp", 2, "-m", "3G", "-serial", "stdio"),
        *("-kernel", kernel / f"boot/vmlinuz-{release}", "-initrd", tmp_path / "initramfs"),
        *("-append", "console=ttyAMA0 panic=-1 oops=panic hugepages=128"),
        input="",
        timeout=1800,
    ).stdout
    assert "computing with neon" in console
    assert_suites_passed(console, 2)
    assert run("sha256sum", "y.npy", cwd=tmp_path).stdout.strip() in console
    assert "taint 12288" in console and "Call trace" not in console, console
