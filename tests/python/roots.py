# SPDX-License-Identifier: MIT
"""Clean Debian systems in folders, to install packages into and to boot."""

import os
import shutil
import tempfile
from pathlib import Path

from record import Record
from support import CACHE, TOP, need_packages, run

SERVER = "systemd-sysv,udev,dbus,procps,initramfs-tools"


def with_kernel(suite, flavour, other_suite=None):
    """A system with DKMS, and with the kernel of its own suite or of another."""
    origin = f"/{other_suite}" if other_suite else ""
    packages = ",".join(f"linux-{part}-{flavour}{origin}" for part in ("image", "headers"))
    add_suite = f"""sed -n '1s/ {suite} / {other_suite} /p' "$1/etc/apt/sources.list" """
    hooks = [f'--setup-hook={add_suite} >"$1/etc/apt/sources.list.d/kernel.list"']
    return [f"--include={SERVER},{packages},dkms", *(hooks if other_suite else []), suite]


SYSTEMS = {
    "container": ["bookworm"],
    "server": [f"--include={SERVER},linux-image-6.12-amd64,linux-headers-6.12-amd64", "bookworm"],
    "unstable-container": ["unstable"],
    "oldstable": ["--include=python3-pip", "bullseye"],
    "cloud": with_kernel("bookworm", "cloud-amd64"),
    # Debian 11's kernel below Debian 12's programs, which the tests' own need.
    "oldest": with_kernel("bookworm", "amd64", "bullseye"),
    # Either of these two may have the newest kernel.
    "unstable": with_kernel("unstable", "amd64"),
    "backports": with_kernel("trixie", "amd64", "trixie-backports"),
}
# Emulated, depmod would take minutes over drivers that no guest has a use for.
UNUSED = """sound drivers/net drivers/media drivers/scsi drivers/iio drivers/usb drivers/infiniband
    drivers/staging drivers/hwmon drivers/input drivers/hid drivers/comedi drivers/ata
    drivers/gpu/drm/*"""
OPTIONS = [
    "--variant=apt",
    *(f"--dpkgopt=path-exclude=*/lib/modules/*/kernel/{folder}/*" for folder in UNUSED.split()),
    # A mirror may be a snapshot, older than its indexes allow. Signatures are still checked.
    '--aptopt=Acquire::Check-Valid-Until "false"',
    '--setup-hook=mkdir -p "$1/etc/initramfs-tools/conf.d"',
    # With every driver, an initramfs takes a minute to make and as long to unpack in the guest.
    '--setup-hook=echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small"',
    r'--setup-hook=printf "%s\n" virtio_pci virtio_blk ext4 >"$1/etc/initramfs-tools/modules"',
]
ENTER = """
    root=$1 && shift
    mount -t proc proc "$root/proc" && mount -t sysfs -o ro sysfs "$root/sys"
    mount --bind "$1" "$root/var/cache/apt/archives" && shift
    exec chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \\
        DEBIAN_FRONTEND=noninteractive bash -euo pipefail -c "$@"
"""


def bootstrap(system):
    folder = CACHE / "roots" / system
    if not folder.exists():
        need_packages("mmdebstrap")
        folder.parent.mkdir(parents=True, exist_ok=True)
        staged = tempfile.mkdtemp(dir=folder.parent)
        os.chmod(staged, 0o755)
        run("mmdebstrap", *OPTIONS, *SYSTEMS[system], staged, timeout=1800)
        os.rename(staged, folder)
    return folder


class Root:
    """A copy of one of the SYSTEMS, or of another Root."""

    def __init__(self, origin, folder):
        self.path = Path(folder)
        source = origin.path if isinstance(origin, Root) else bootstrap(origin)
        run("cp", "-a", "--reflink=auto", source, self.path)
        # Debian's packages are fetched once for all the roots.
        self.downloads = CACHE / "roots/downloads"
        (self.downloads / "partial").mkdir(parents=True, exist_ok=True)

    def __truediv__(self, path):
        return self.path / path

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.path)

    def sh(self, script, *arguments, check=True):
        """Runs bash inside. Whatever that starts ends with it, and its mounts too."""
        enter = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER, "-"]
        inside = [script, "bash", *arguments]
        return run(*enter, self.path, self.downloads, *inside, check=check, timeout=1800)

    def install(self, *packages):
        return self.sh(
            'apt-get update -qq && apt-get install -y --no-install-recommends "$@"', *packages
        )

    def put(self, source, folder):
        (self / folder).mkdir(parents=True, exist_ok=True)
        run("cp", "-rL", source, self / folder)

    def files(self):
        """Every path inside."""
        return set(run("find", ".", "-printf", "/%P\\n", cwd=self.path).stdout.splitlines())

    def boot(self, steps, share, *options):
        """Boots a copy under systemd, and runs a script of steps in the shared folder."""
        share.mkdir(exist_ok=True)
        script = (TOP / "tests/python/record.sh").read_text() + steps
        options = ["--root", self.path, "--share", share, "--timeout", 3000, *options]
        run(TOP / "scripts/vm", *options, "--", "bash", "-c", script, cwd=share, timeout=3600)
        return Record(share)
