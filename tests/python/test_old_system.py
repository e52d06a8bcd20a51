# SPDX-License-Identifier: MIT
"""Building and installing on Debian 11, whose libraries and tools are no later than those of EL 9,
Amazon Linux 2023 and Ubuntu 22.04: protobuf-c 1.3, libmicrohttpd 0.9.72, DKMS 2.8, binutils 2.35.
"""

import sys

import pytest

from demo import RUN_DEMO, assert_demo_is_right
from roots import Root
from support import VERSION, run, run_shell_library

pytestmark = pytest.mark.full

# Ubuntu 22.04's, which is the oldest of the three. Debian 11's own is older still.
MESON = "0.61.2"
INSTALL_MESON = """
    cd /root && mkdir -p meson/{DEBIAN,usr/bin}
    printf '%s\\n' '#!/usr/bin/python3' 'from mesonbuild.mesonmain import main' \\
        'raise SystemExit(main())' >meson/usr/bin/meson && chmod +x meson/usr/bin/meson
    printf '%s\\n' 'Package: meson' "Version: $1" 'Architecture: all' \\
        'Maintainer: test' 'Description: Meson' >meson/DEBIAN/control
    dpkg-deb --build meson && dpkg --install meson.deb
"""
BUILD = "PATH=/opt/binutils:$PATH /vneuron/scripts/package deb /root/debs"
SCRAPE = """
    neuron-monitor --prometheus 127.0.0.1:0 2>/root/log >/dev/null &
    timeout 60 sh -c 'until grep -q serving /root/log; do sleep 0.1; done'
    curl --max-time 60 --silent "$(grep -o 'http://.*' /root/log)"
"""


@pytest.fixture(scope="module")
def root(clone, tmp_path_factory):
    with Root("oldstable", tmp_path_factory.mktemp("old") / "root") as root:
        root.put(clone, ".")
        modules = root / "root/meson/usr/lib/python3/dist-packages"
        run(sys.executable, "-m", "pip", "install", "--target", modules, f"meson=={MESON}")
        root.sh(INSTALL_MESON, MESON)
        yield root


@pytest.fixture(scope="module")
def built(root):
    """With a later assembler, as EL 9 has one in its gcc-toolset."""
    assembler = run_shell_library('use_portable_toolchain; echo "${CC%gcc}as"')
    (root / "opt/binutils").mkdir()
    run("cp", assembler, root / "opt/binutils/as")
    root.sh(BUILD)
    return root


def test_an_assembler_that_is_too_old_is_named(root):
    result = root.sh("/vneuron/scripts/package deb /root/debs", check=False)
    assert result.returncode and "use binutils 2.36 or later" in result.stderr


def test_the_tools_work(built, demo_data):
    built.put(demo_data, "home")
    built.sh("apt-get install -y curl /root/debs/{libvneuron1,vneuron-tools}_*.deb")
    built.sh(f"cd /home/demo && {RUN_DEMO}")
    assert_demo_is_right(built / "home/demo/y.npy", demo_data)
    assert "neuron_hardware_info{" in built.sh(SCRAPE).stdout


def test_the_python_package_links_to_them(built):
    """It is unpacked and not installed, since this system's NumPy is older than any of theirs."""
    built.sh("""
        for deb in /root/debs/{libvneuron1,vneuron-tools,python3-vneuron}_*.deb; do
            dpkg-deb --extract "$deb" /root/unpacked
        done
    """)
    package = built / "root/unpacked/usr/lib/python3/dist-packages/vneuron"
    assert (package / "bin/vneuron").samefile(built / "root/unpacked/usr/bin/vneuron")
    assert (package / "lib/libvneuron.so.1").is_file()


def test_a_kernel_that_is_left_out_does_not_fail_the_installation(built):
    built.install("linux-headers-amd64")
    (version,) = (built / "usr/src").glob("linux-headers-*/include/generated/uapi/linux/version.h")
    real = version.read_text()
    version.write_text(f"#define LINUX_VERSION_CODE {5 << 16 | 4 << 8}\n")
    result = built.sh("apt-get install -y --no-install-recommends /root/debs/vneuron-dkms_*.deb")
    assert "Linux 5.4 is too old" in result.stdout + result.stderr
    assert built.sh("dkms status").stdout == f"vneuron, {VERSION}: added\n"

    version.write_text(real)
    built.sh("dpkg-reconfigure vneuron-dkms")
    assert built.sh("dkms status").stdout.endswith(": installed\n")
